"""Adagrad updates and embedding bags."""

import numpy as np
import polars as pl
import pytest

from morphdb.models.encoders.subwords import SubwordVocabulary
from morphdb.training.parameters import (
    Gradient,
    Parameter,
    apply_gradients,
    build_tag_bags,
    build_word_bags,
)


def test_apply_gradients_updates_only_listed_rows_with_decaying_steps():
    parameter = Parameter(np.zeros((3, 2), dtype=np.float32), learning_rate=0.5)
    gradient = Gradient(parameter, np.array([1]), np.array([[3, -4]], dtype=np.float32))
    apply_gradients(gradient, gradient)
    expected = -0.5 * gradient.values[0] * (26**-0.5 + 51**-0.5)
    np.testing.assert_allclose(parameter.values[1], expected, rtol=1e-5)
    assert not parameter.values[[0, 2]].any()


@pytest.mark.parametrize(("include_full_tag", "row_count"), [(False, 4), (True, 8)])
def test_build_tag_bags_shares_rows_of_common_subtags(include_full_tag, row_count):
    tags = ["VERB", "VERB|Past", "VERB|Sing", "NOUN|Sing"]
    bags = build_tag_bags(tags, include_full_tag=include_full_tag)
    indicators = bags.select(np.arange(len(tags))).apply(np.eye(row_count))
    assert bags.row_count == row_count
    assert (indicators @ indicators[2]).tolist() == [1, 1, 2 + include_full_tag, 1]


def test_build_word_bags_shares_rows_of_common_subwords():
    words = pl.Series(["walked", "jumped", "7"])
    bags = build_word_bags(words, SubwordVocabulary.from_words(words, "spelling", min_word_count=2))
    walked, jumped, seven = (set(bags.select(np.array([index])).rows) for index in range(3))
    assert len(walked & jumped) == 3  # the shape, -d and -ed
    assert (walked - jumped, seven) == ({0}, {2})
