from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from morphdb.metrics.leaderboard import Outcomes, compute_learned, rank_models

PAIRS = pl.DataFrame(
    {"relation": ["a"] * 10 + ["b"] * 20, "pair": range(30), "root": [f"w{i}" for i in range(30)]}
)


def make_outcomes(
    correct, covered=range(30), *, baseline=None, control=None, training=(), **fields
):
    """Return `Outcomes`. The arguments before `fields` hold pair ids."""
    pair_ids = {"correct": correct, "twin_correct": baseline, "control_correct": control}
    answers = pl.DataFrame({"pair": covered}, {"pair": pl.Int64}).with_columns(
        pl.col("pair").is_in(list(ids)).alias(column)
        for column, ids in pair_ids.items()
        if ids is not None
    )
    return Outcomes(answers=answers, training_pairs=np.array(training, int), **fields)


def rank_outcomes(**outcomes):
    scores, differences = rank_models(PAIRS, outcomes, seed=0)
    return (
        scores.rows_by_key("model", named=True, unique=True),
        differences.rows_by_key(["model_a", "model_b"], named=True, unique=True),
    )


def test_rank_models_measures_equal_definitions():
    outcomes = make_outcomes(range(15), range(20), baseline=range(4), control=range(2))
    row = rank_outcomes(m=outcomes)[0]["m"]
    expected = {"score": 0.625, "covered_score": 0.75, "coverage": 0.75, "n_pairs": 30}
    expected |= {"twin_score": 0.2, "lookalike_score": 0.1, "learned": 0.425 / 0.8}
    assert {name: row[name] for name in expected} == pytest.approx(expected)
    assert 0 < row["learned_low"] < row["learned"] < row["learned_high"] < 1


def test_difference_excludes_training_pairs_of_both_models():
    scores, differences = rank_outcomes(
        adapted=make_outcomes(range(20), training=range(10, 20)),
        base=make_outcomes([*range(5), *range(10, 15)]),
    )
    assert (scores["adapted"]["score"], scores["adapted"]["n_pairs"]) == (pytest.approx(0.5), 20)
    assert scores["base"]["score"] == pytest.approx(0.375)
    forward, backward = differences["adapted", "base"], differences["base", "adapted"]
    assert forward["difference"] == forward["score_difference"] == pytest.approx(0.25)
    assert forward["difference_low"] == pytest.approx(-backward["difference_high"])


def test_model_scores_are_independent_of_other_models():
    outcomes = make_outcomes(range(17), control=[0])
    scores, _ = rank_outcomes(a=make_outcomes([1], training=[2]), m=outcomes)
    assert scores["m"] == rank_outcomes(m=outcomes)[0]["m"]


def test_degenerate_measures_are_null_or_zero_and_never_nan():
    scores, differences = rank_outcomes(
        empty=make_outcomes([], []),
        trained=make_outcomes(range(30), training=range(30)),
        spelling=make_outcomes(range(30), control=range(30)),
        untrained=make_outcomes(range(30), baseline=range(30)),
        perfect=make_outcomes(range(30)),
    )
    assert [row["learned"] for row in scores.values()] == pytest.approx([0, None, 0, 0, 1])
    assert scores["empty"]["covered_score"] is scores["empty"]["lookalike_score"] is None
    assert scores["perfect"]["score_low"] < 0.95
    assert differences["trained", "perfect"]["difference"] is None
    values = [value for row in [*scores.values(), *differences.values()] for value in row.values()]
    assert not np.isnan([value for value in values if value is not None]).any()


@pytest.mark.parametrize(
    "score, control, expected",
    [(0.6, 0.2, 0.5), (0.1, 0.2, -0.125), (0.96, 0.95, 0.04), (0.72, 0.9, -0.2), (0, 1, -1)],
)
def test_compute_learned_keeps_the_sign_and_bounds_the_divisor(score, control, expected):
    assert compute_learned(np.array(score), np.array(control)) == pytest.approx(expected)


def test_only_spelling_requires_a_control_that_explains_the_score():
    scores, _ = rank_outcomes(
        below=make_outcomes(range(5), control=range(8)),
        above=make_outcomes(range(30), control=range(8)),
        uncertain=make_outcomes([0], control=[]),
    )
    assert [row["only_spelling"] for row in scores.values()] == [True, False, False]
    assert scores["below"]["learned"] == pytest.approx(-0.25)


def test_control_error_widens_the_interval_of_learned():
    outcomes = make_outcomes(range(20), control=range(10))
    scores, _ = rank_outcomes(exact=outcomes, fitted=replace(outcomes, control_error=1.0))
    assert scores["fitted"]["learned"] == scores["exact"]["learned"]
    assert scores["fitted"]["learned_low"] < scores["exact"]["learned_low"] - 0.05


def test_difference_ignores_competitors_that_one_model_lacks():
    words = pl.DataFrame({"word": ["shared", "deleted"], "row": [0, 1]})
    full = make_outcomes([], control=[], candidates=words)
    answers = full.answers.with_columns(
        competitors=pl.Series([[1]] * 10 + [[0, 1]] * 10 + [None] * 10),
        control_competitors=pl.Series([[1]] * 4 + [[0]] * 26),
    )
    scores, differences = rank_outcomes(
        full=replace(full, answers=answers),
        trimmed=make_outcomes(range(10), control=range(4), candidates=words.head(1)),
    )
    assert (scores["full"]["score"], scores["trimmed"]["score"]) == (0, 0.5)
    row = differences["full", "trimmed"]
    assert row["learned_a"] == row["learned_b"] == pytest.approx(0.3 / 0.8)
    assert row["difference"] == 0 and not row["same_candidates"]


def test_model_without_required_baseline_has_no_learned_and_no_differences():
    scores, differences = rank_outcomes(
        adapted=make_outcomes(range(30), lacks_baseline=True), base=make_outcomes(range(5))
    )
    assert (scores["adapted"]["learned"], scores["adapted"]["score"]) == (None, 1)
    assert not differences
