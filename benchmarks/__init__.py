"""Benchmarks of morphdb against other libraries. Run `python -m benchmarks --help`."""
