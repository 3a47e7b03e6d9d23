"""Exact analogy search over a model's whole vocabulary."""
