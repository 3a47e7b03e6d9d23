"""The sentences and the columns of a leaderboard."""

from dataclasses import replace
from itertools import permutations

import polars as pl
import pytest

from morphdb.commands.leaderboard_metrics import ANALOGY, PROBE
from morphdb.reporting.intervals import format_percentage
from morphdb.reporting.leaderboard import Leaderboard
from morphdb.reporting.leaderboard_columns import build_comparison_rows, select_columns
from morphdb.reporting.leaderboard_text import (
    describe_leaderboard,
    format_margin,
    format_tied_layers,
)

HALF_WIDTH = 0.02  # of every confidence interval


def make_interval(name, value):
    return {name: value, f"{name}_low": value - HALF_WIDTH, f"{name}_high": value + HALF_WIDTH}


def make_row(model, value):
    """Return the columns of both metrics, with `value` as `learned`, `score` and `accuracy`."""
    return (
        {"model": model, "label": model, "base_model": model.partition("@")[0], "rank": 1}
        | {"is_baseline": False, "is_best_layer": True, "n_layers": 1, "tied_layers": []}
        | make_interval("learned", value)
        | make_interval("score", value)
        | {"covered_score": value, "coverage": 1.0, "candidate_coverage": 1.0}
        | {"lookalike_score": 0.0, "twin_score": None, "untrained_accuracy": None}
        | make_interval("accuracy", value)
        | make_interval("error_reduction", 0.66)
        | make_interval("ambiguous_accuracy", 0.8)
        | {"spelling_accuracy": 0.7, "ambiguous_spelling_accuracy": 0.5, "n_ambiguous": 99}
        | make_interval("lead_over_spelling", value - 0.7)
    )


def make_leaderboard(values_by_model, metric=ANALOGY, **overrides_by_model):
    rows = {
        model: make_row(model, value) | overrides_by_model.get(model, {})
        for model, value in values_by_model.items()
    }
    differences = [
        {"model_a": a, "model_b": b, "score_difference": rows[a]["score"] - rows[b]["score"]}
        | make_interval("difference", values_by_model[a] - values_by_model[b])
        | {"learned_a": values_by_model[a], "learned_b": values_by_model[b]}
        | {"covered_difference": rows[a]["covered_score"] - rows[b]["covered_score"]}
        for a, b in permutations(rows, 2)
    ]
    return Leaderboard(
        metric, "en", "set", pl.DataFrame([*rows.values()]), pl.DataFrame(differences)
    )


def list_headings(leaderboard):
    return [column.heading for column in select_columns([leaderboard])]


@pytest.mark.parametrize(
    ("learned", "expected"),
    [
        ([0.5, 0.44, 0.43], "A is ahead of B by 6 points (4 to 8); B and C can't be told apart."),
        ([0.5, 0.49, 0.4], "A and B can't be told apart; A is ahead of C by 10 points (8 to 12)."),
        ([0.5, 0.5, 0.49], "A can't be told apart from B and C."),
        ([0.01, 0, -0.2], "No model clearly finds more derived words than spelling explains."),
    ],
)
def test_describe_leaderboard_reports_insignificant_differences_as_ties(learned, expected):
    leaderboard = make_leaderboard(dict(zip("ABC", learned, strict=True)))
    assert describe_leaderboard(leaderboard) == [expected]
    assert build_comparison_rows(leaderboard) == []


def test_describe_leaderboard_reports_another_lead_if_first_model_ties_with_all():
    leaderboard = make_leaderboard({"A": 0.6, "B": 0.5, "C": 0.4})
    differences = leaderboard.differences.remove(model_a="A")
    [sentence] = describe_leaderboard(replace(leaderboard, differences=differences))
    assert sentence.endswith("from B and C; B is ahead of C by 10 points (8 to 12).")


def test_describe_leaderboard_mentions_coverage_only_if_it_explains_the_lead():
    learned = {"A": 0.6, "B": 0.4}
    reversed_lead = make_leaderboard(learned, B={"coverage": 0.5, "covered_score": 0.8})
    _, sentence = describe_leaderboard(reversed_lead)
    assert sentence.startswith("Coverage decides the order of A and B: they have 100% and 50%")
    stable_lead = make_leaderboard(learned, B={"coverage": 0.9, "covered_score": 0.44})
    assert len(describe_leaderboard(stable_lead)) == 1


def test_describe_leaderboard_names_only_a_model_without_a_control():
    overrides = {"A": {"lookalike_score": 0.9}, "B": {"lookalike_score": None}}
    _, sentence = describe_leaderboard(make_leaderboard({"A": 0.6, "B": 0.4}, **overrides))
    assert sentence.startswith("B has too few words for a control")


def test_comparison_among_common_candidates_gets_its_own_figures():
    leaderboard = make_leaderboard(
        {"trimmed": 0.71, "full": 0.7},
        trimmed={"candidate_coverage": 0.2},
        full=make_interval("learned", 0.54),
    )
    assert describe_leaderboard(leaderboard) == [
        "trimmed and full can't be told apart among the candidates that both have, with 71% "
        "against 70%."
    ]
    assert build_comparison_rows(leaderboard) == [
        ["trimmed", "71%", "full", "70%", "1 point (-1 to 3)"]
    ]
    assert "candidates" in list_headings(leaderboard)
    assert "candidates" not in list_headings(make_leaderboard({"A": 0.5}))


def test_probe_sentence_names_the_best_layer_and_its_ties():
    overrides = {
        "net@10": {"tied_layers": ["12", "6", "7", "8", "9", "11"]},
        "net@9": {"is_best_layer": False},
        "old@3": {"tied_layers": ["4"]},
    }
    leaderboard = make_leaderboard({"net@10": 0.9, "net@9": 0.89, "old@3": 0.8}, PROBE, **overrides)
    assert describe_leaderboard(leaderboard) == [
        "net at layer 10 tags 90% (88-92) of features correctly and removes 66% of the errors of "
        "spelling alone; layers 6 to 12 can't be told from it.",
        "net@10 is ahead of old@3 by 10 points (8 to 12).",
        "In old, layer 4 can't be told from layer 3.",
    ]
    assert list_headings(leaderboard) == ["accuracy", "error reduction"]


def test_probe_sentence_claims_no_gain_for_a_model_below_spelling():
    overrides = make_interval("error_reduction", 0.01) | {"n_ambiguous": 100}
    leaderboard = make_leaderboard({"A": 0.6}, PROBE, A=overrides)
    first, spelling, ambiguous = describe_leaderboard(leaderboard)
    assert first.endswith("and does not clearly reduce the errors of spelling alone.")
    assert spelling.endswith("at 70%.") and ambiguous.endswith("gets 80% and spelling 50%.")
    assert "ambiguous" in list_headings(leaderboard)


def test_error_reduction_without_bounds_is_labelled():
    overrides = {"error_reduction_low": None, "error_reduction_high": None}
    leaderboard = make_leaderboard({"A": 0.9}, PROBE, A=overrides)
    _, column = select_columns([leaderboard])
    assert column.format_cell(leaderboard.rows[0]) == "66% (no interval)"


@pytest.mark.parametrize(
    ("accuracy", "lead_high", "is_below"), [(0.6, 0.01, False), (0.69, -0.001, True)]
)
def test_probe_sentence_compares_with_spelling_by_the_paired_interval(
    accuracy, lead_high, is_below
):
    leaderboard = make_leaderboard({"A": accuracy}, PROBE, A={"lead_over_spelling_high": lead_high})
    assert ("Spelling alone is more" in " ".join(describe_leaderboard(leaderboard))) == is_below


@pytest.mark.parametrize(
    ("best", "tied", "expected"),
    [
        ("12", "9 10 11", "layers 9 to 11"),
        ("10", "11 12", "layers 11 and 12"),
        ("9", "6 12", "layers 6 and 12"),
        ("5", "output 0 4 6 10", "layers 0, 4 to 6, 10 and output"),
        ("output", "3", "layer 3"),
        ("9", "11+context 12+context 6+context", "layers 6+context, 11+context and 12+context"),
        (
            "9+context",
            "10+context 8+context 7 output",
            "layers 7, output and 8+context to 10+context",
        ),
        ("3", "4 5 6+context 7+context", "layers 4, 5, 6+context and 7+context"),
    ],
)
def test_format_tied_layers_joins_only_consecutive_layers(best, tied, expected):
    assert format_tied_layers(best, tied.split()) == expected


def test_format_margin_does_not_round_a_positive_bound_to_zero():
    assert format_margin(0.03, 0.0003, 0.059) == "3 points (0.03 to 6)"


def test_format_percentage_keeps_the_sign():
    assert format_percentage(-0.03, -0.06, 0.01) == "-3% (-6 to 1)"
    assert format_percentage(-0.001, -0.004, 0.01) == "0% (0-1)"
