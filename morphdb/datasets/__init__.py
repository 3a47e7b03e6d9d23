"""Readers for vocabularies, pair sets, lexicons and corpora, and rules that generate pairs."""
