"""Transformer checkpoints, from the Hugging Face hub or a directory."""
