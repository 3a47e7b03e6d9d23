"""One module for each command. Commands change inputs; the pipeline derives the results."""
