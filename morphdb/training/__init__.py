"""Training and adaptation: datasets in, a model out. No module here accesses the database."""
