"""Affix rules, and the vectors that relatives predict."""

import numpy as np
import polars as pl

from morphdb.metrics.vectors import normalize_vectors
from morphdb.training.relatives import RelativeGraph, find_relatives


def test_find_relatives_requires_three_examples_per_rule():
    examples = [(f"{stem}y", f"{stem}ies") for stem in ("cit", "bab", "lad")]
    examples += [(stem, f"un{stem}") for stem in ("fit", "tie", "lock")] + [("cat", "cats")]
    words = pl.Series(["pony", "ponies", "kind", "unkind", "dog", "dogs", "fly", "flies"])
    examples = pl.DataFrame(examples, ["word", "relative"], orient="row")
    links = find_relatives(words, words[:3], examples)
    assert links["row", "relative"].rows() == [(0, 1), (1, 0), (3, 2)]
    assert links["rule"].n_unique() == 3


def test_predict_vectors_shifts_relatives_by_the_rule_offset():
    rng = np.random.default_rng(0)
    stems = pl.Series(sorted(set(map("".join, rng.choice(list("bcdfhklmnpr"), (400, 6))))))
    singulars = normalize_vectors(rng.standard_normal((len(stems), 48)))
    plurals = singulars + np.eye(48)[0] / 2
    vectors = normalize_vectors(np.vstack([singulars, plurals]).astype("float32"))
    examples = pl.DataFrame({"word": stems, "relative": stems + "os"})[:3]
    graph = RelativeGraph(pl.concat([stems, stems + "os"]), vectors, examples)
    predicted = normalize_vectors(graph.predict_vectors(slice(0, len(vectors)), vectors))
    word_cosines = (predicted * vectors).sum(axis=1)
    relative_cosines = (predicted * np.roll(vectors, len(stems), axis=0)).sum(axis=1)
    assert word_cosines.min() > 0.98 and relative_cosines.mean() < 0.92
