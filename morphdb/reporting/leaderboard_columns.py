"""The columns of a leaderboard and their definitions, for the terminal, papers and the report."""

from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

from morphdb.commands.leaderboard_metrics import ANALOGY, PROBE
from morphdb.reporting.intervals import format_percentage, list_interval_columns
from morphdb.reporting.leaderboard import Leaderboard
from morphdb.reporting.leaderboard_text import (
    find_deviating_difference,
    format_margin,
    has_ambiguous_forms,
    list_comparisons,
)
from morphdb.reporting.records import AnalogyRow, ProbeRow

MIN_FULL_COVERAGE = 0.995  # rounds to 100%
COMPARISON_TITLE = "Two models are compared among the candidates that both have"
COMPARISON_HEADER = "model", "learned", "other model", "its learned", "difference"


class Column(NamedTuple):
    heading: str
    definition: str
    format_cell: Callable[[Any], str]
    is_relevant: Callable[[Any], bool] = lambda row: True  # shown if true for any row


def _create_formatter(*names: str) -> Callable[[Any], str]:
    return lambda row: format_percentage(*(getattr(row, name) for name in names))


def _create_interval_formatter(name: str) -> Callable[[Any], str]:
    return _create_formatter(*list_interval_columns(name))


def _create_coverage_test(name: str) -> Callable[[Any], bool]:
    return lambda row: (value := getattr(row, name)) is not None and value < MIN_FULL_COVERAGE


def _format_error_reduction(row: ProbeRow) -> str:
    text = format_percentage(row.error_reduction, row.error_reduction_low, row.error_reduction_high)
    lacks_bounds = row.error_reduction is not None and row.error_reduction_low is None
    return f"{text} (no interval)" if lacks_bounds else text


def _format_control(row: AnalogyRow) -> str:
    controls = [score for score in (row.lookalike_score, row.twin_score) if score is not None]
    return format_percentage(max(controls, default=None))


COLUMNS = {  # the first column of a metric decides the rank
    PROBE.name: [
        Column(
            "accuracy",
            "how often a linear classifier on a token's vector gives a feature such as case or "
            "tense, on held-out tokens",
            _create_interval_formatter("accuracy"),
        ),
        Column(
            "error reduction",
            "the share of the spelling baseline's errors that go when the vectors are added to it",
            _format_error_reduction,
        ),
        Column(
            "ambiguous",
            "the accuracy on forms that have several labels",
            _create_interval_formatter("ambiguous_accuracy"),
            has_ambiguous_forms,
        ),
        Column(
            "untrained",
            "the accuracy of random vectors for the same subwords; for a layer, of a network with "
            "the same architecture, one layer and random weights",
            _create_formatter("untrained_accuracy"),
            lambda row: row.untrained_accuracy is not None,
        ),
        Column(
            "coverage",
            "the share of tokens that have a vector, which includes a layer's for an unknown token",
            _create_formatter("coverage"),
            _create_coverage_test("coverage"),
        ),
    ],
    ANALOGY.name: [
        Column(
            "learned",
            "how far the score gets from the control to 100%; 0 or less is nothing beyond spelling",
            _create_interval_formatter("learned"),
        ),
        Column(
            "score",
            "how often a root plus its relation's mean offset finds the derived word, as a mean "
            "over relations",
            _create_interval_formatter("score"),
        ),
        Column(
            "control",
            "the score of random vectors that follow spelling as closely as the model does, or of "
            "the untrained model if that is higher",
            _format_control,
        ),
        Column(
            "coverage",
            "the share of pairs that the model has; a missing pair is a miss",
            _create_formatter("coverage"),
        ),
        Column(
            "candidates",
            "the share of possible answers that the model has; fewer make its task easier",
            _create_formatter("candidate_coverage"),
            _create_coverage_test("candidate_coverage"),
        ),
    ],
}


def select_columns(leaderboards: Sequence[Leaderboard]) -> list[Column]:
    """Return the columns that are relevant to any row of `leaderboards`, which share a metric."""
    rows = [row for leaderboard in leaderboards for row in leaderboard.rows]
    columns = COLUMNS[leaderboards[0].metric.name]
    return [column for column in columns if any(map(column.is_relevant, rows))]


def build_comparison_rows(leaderboard: Leaderboard) -> list[list[str]]:
    """Return a row of COMPARISON_HEADER per comparison in the sentences that the table lacks."""
    return [
        [
            *(row.label, format_percentage(lead.learned_a)),
            *(other.label, format_percentage(lead.learned_b)),
            format_margin(*attrgetter(*list_interval_columns("difference"))(lead)),
        ]
        for row, others in list_comparisons(leaderboard)
        for other in others
        if (lead := find_deviating_difference(leaderboard, row, other))
    ]


def format_grid_cell(leaderboard: Leaderboard[AnalogyRow], row: AnalogyRow) -> str:
    """Return `learned`, with `*` if `row` ranks first among several and is clearly above 0."""
    is_winner = row.rank == 1 and row.learned_low > 0 and len(leaderboard.model_rows) > 1
    return format_percentage(row.learned, row.learned_low, row.learned_high) + "*" * is_winner


def build_headings(keys: Sequence[tuple[str, str]]) -> dict[tuple[str, str], str]:
    """Return a distinct heading per (language, dataset): the dataset, the language, or both."""
    languages = [language for language, _ in keys]
    if len(set(languages)) == 1:
        return {key: key[1] for key in keys}
    return {key: key[0] if languages.count(key[0]) == 1 else " ".join(key) for key in keys}
