"""The HTTP service over a fleet's folder: forecasts and pages out, new data in."""
