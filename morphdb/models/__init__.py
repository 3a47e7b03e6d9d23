"""Readers, encoders and exporters of word vectors. This package imports no numeric library."""
