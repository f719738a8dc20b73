"""The arithmetic of decisions, on plain arrays: scenarios, peaks, ramps and bids."""
