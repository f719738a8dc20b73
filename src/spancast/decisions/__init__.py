"""The arithmetic of decisions under uncertainty: scenarios, peaks, ramps and bids. It works on
arrays."""
