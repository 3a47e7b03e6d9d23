"""A linear classifier on labelled tokens: its folds, its baselines and its intervals."""
