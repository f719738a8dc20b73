"""Measurements of skill and speed. `docs/benchmarks.md` lists the topics and their data."""
