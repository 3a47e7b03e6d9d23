"""Rules that find (root, derived) pairs in a vocabulary. No rule reads an embedding."""
