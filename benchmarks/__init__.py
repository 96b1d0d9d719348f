"""Benchmarks against other implementations. Run `python -m benchmarks --help`."""
