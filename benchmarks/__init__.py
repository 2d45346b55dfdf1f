"""Benchmarks of Peerscope and its alternatives in one run: `python -m benchmarks --help`."""
