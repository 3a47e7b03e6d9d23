"""Folding of layers, and ranking of a subset of models."""

import polars as pl
import pytest

from morphdb.commands.leaderboard_metrics import PROBE
from morphdb.reporting.leaderboard import add_layer_columns, rank_subset

ACCURACIES = {"n@1": 0.7, "n@2+context": 0.69, "n@output": 0.6, "t@home": 0.5, "t@work": 0.49}
SCORES = pl.DataFrame(
    {
        "model": list(ACCURACIES),
        "accuracy": list(ACCURACIES.values()),
        "rank": [1, 1, 3, 4, 4],
        "base_model": ["n", "n", "n", "t@home", "t@work"],
        "is_layer": [True, True, True, False, False],
    }
).with_columns(is_baseline=False)
DIFFERENCES = (
    SCORES.join(SCORES, how="cross", suffix="_b")
    .filter(pl.col("model") != pl.col("model_b"))
    .select(
        "model_b", model_a="model", difference_low=pl.col("accuracy") - pl.col("accuracy_b") - 0.02
    )
)


def test_add_layer_columns_lists_the_layers_that_tie_with_the_best():
    marked = add_layer_columns(SCORES.reverse(), DIFFERENCES, PROBE).filter("is_best_layer")
    assert marked.select("model", "n_layers", "tied_layers").rows() == [
        ("n@1", 3, ["2+context"]),
        ("t@home", 1, []),
        ("t@work", 1, []),
    ]


@pytest.mark.parametrize(
    "expected",
    [
        {"n@1": 1, "n@2+context": 1, "n@output": 3, "t@home": 4, "t@work": 4},
        {"n@1": 1, "t@home": 2, "t@work": 2},
        {"t@work": 1},
        {},
    ],
)
def test_rank_subset_counts_only_leads_within_the_subset(expected):
    ranked, _ = rank_subset(SCORES.filter(pl.col("model").is_in(list(expected))), DIFFERENCES)
    assert ranked.select("model", "rank").rows() == list(expected.items())
