"""Whole studies with a known truth, run through the public API. `python benchmarks/studies`."""
