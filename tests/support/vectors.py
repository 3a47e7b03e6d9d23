"""Inputs for the metrics, built directly from arrays and word lists."""

import numpy as np
import polars as pl

from morphdb.datasets.pair_set import PairSet, group_by_root
from morphdb.metrics.matching import match_pairs
from morphdb.metrics.vectors import LoadedVectors, Relation
from morphdb.metrics.word_index import NO_ALIASES, WordIndex

NO_SKIPPED_WORDS = pl.DataFrame(schema={"word": pl.String, "reason": pl.String})


def make_loaded_vectors(vectors, groups=None):
    rows = np.arange(len(vectors))
    return LoadedVectors(
        rows=rows,
        vectors=vectors,
        groups=rows if groups is None else groups,
        vocabulary_rows=rows,
        iter_blocks=lambda: iter(np.array_split(vectors, 3)),
    )


def make_relation(roots, answers, name="r"):
    answers = np.reshape(answers, (len(roots), -1))
    return Relation(
        pair_set="p",
        name=name,
        pairs=np.arange(len(roots), dtype=np.int32),
        roots=roots,
        derived=answers[:, 0],
        answers=answers,
        root_answers=roots[:, None],
    )


def make_index(words, language="en", *, ignore_case=False):
    return WordIndex(pl.Series(words), NO_ALIASES, language=language, ignore_case=ignore_case)


def make_match(index, pairs, **options):
    """Return the match of one relation, whose `pairs` are written as `walk:walked,go:went`."""
    triples = [("r", *pair.split(":")) for pair in pairs.split(",")]
    return match_pairs("p", PairSet(group_by_root(triples)), index, NO_SKIPPED_WORDS, **options)
