"""Metrics that take arrays and return polars frames. No module here accesses the database."""
