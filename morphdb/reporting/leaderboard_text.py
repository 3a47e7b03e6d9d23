"""Sentences that describe a leaderboard, for the terminal, the charts and the report."""

import math
from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

from morphdb.commands.leaderboard_metrics import ANALOGY, PROBE
from morphdb.formatting import format_count, format_list
from morphdb.reporting.intervals import format_percentage
from morphdb.reporting.leaderboard import Leaderboard
from morphdb.reporting.leaderboard_notes import MAX_MODELS, format_subject
from morphdb.reporting.records import AnalogyRow, DifferenceRow, ProbeRow, RankedRow

MIN_AMBIGUOUS_PREDICTIONS = 100
MIN_RANGE_LAYERS = 3  # fewer consecutive layers are listed
MIN_VISIBLE_DEVIATION = 0.005  # between a compared score and the table's
QUESTIONS = {
    PROBE.name: "Which model and layer should a tagger or parser use?",
    ANALOGY.name: "Is an affix a direction in the vector space?",
}
FOLDED_LAYERS_NOTE = (
    "A network's layers are folded into the one that scores highest. Selecting the best of many "
    "biases its score slightly upward."
)


class Comparison(NamedTuple):
    """One clause: `row` is ahead of the only row of `others`, or ties with all of them."""

    row: RankedRow
    others: Sequence[RankedRow]


class _Layer(NamedTuple):
    """The fields are in sort order."""

    suffix: str  # `context` in `6+context`
    depth: float  # infinite for a layer without a number, such as `output`
    name: str

    def is_successor_of(self, other: _Layer) -> bool:
        return self.suffix == other.suffix and self.depth - other.depth == 1


def describe_test_set(leaderboard: Leaderboard) -> str:
    """Return `the 146 pairs of the set NAME (de)`, and the models that they were held out from."""
    items = format_count(leaderboard.item_count, leaderboard.metric.item_noun)
    text = f"the {items} of the set {leaderboard.dataset} ({leaderboard.language})"
    if labels := leaderboard.trained_labels:
        return f"{text} that were held out from {format_list(labels, MAX_MODELS)}"
    return text


def describe_leaderboard(leaderboard: Leaderboard) -> list[str]:
    """Return sentences on which model leads and by what margin, followed by the notes."""
    describe_scores = _describe_probe if leaderboard.metric is PROBE else _describe_analogies
    return [
        *(describe_scores(leaderboard) if leaderboard.compared_rows else ()),
        *leaderboard.notes,
    ]


def format_margin(value: float, low: float, high: float) -> str:
    """Return `6 points (4 to 8)`, with one significant digit where rounding would give 0."""
    value_text, low_text, high_text = (
        format(100 * share, "z.1g" if abs(share) <= 0.005 else ".0f")
        for share in (value, low, high)
    )
    return f"{value_text} point{'s' * (value_text != '1')} ({low_text} to {high_text})"


def format_tied_layers(best_layer: str, tied_layers: Sequence[str]) -> str:
    """Return `layers 2, 6 to 12 and output`. `best_layer` appears only inside a range.

    Layers with a suffix, such as `6+context`, follow the others and form their own ranges.
    """
    runs: list[list[_Layer]] = []
    for layer in sorted(map(_parse_layer, {best_layer, *tied_layers})):
        if runs and layer.is_successor_of(runs[-1][-1]):
            runs[-1].append(layer)
        else:
            runs.append([layer])
    parts = []
    for run in runs:
        tied = [layer for layer in run if layer.name != best_layer]
        if len(tied) > 1 and tied[-1].depth - tied[0].depth + 1 >= MIN_RANGE_LAYERS:
            parts.append(f"{tied[0].name} to {tied[-1].name}")
        else:
            parts += [layer.name for layer in tied]
    return f"layer{'s' * (len(tied_layers) > 1)} {format_list(parts, len(parts))}"


def has_ambiguous_forms(row: ProbeRow) -> bool:
    """Return whether `row` has enough predictions on ambiguous forms to show their accuracy."""
    return (row.n_ambiguous or 0) >= MIN_AMBIGUOUS_PREDICTIONS


def list_comparisons(leaderboard: Leaderboard) -> list[Comparison]:
    """Return the ties and leads that explain the top of the ranking."""

    def find_ties(first: RankedRow, *others: RankedRow) -> list[RankedRow]:
        return [row for row in others if not leaderboard.is_ahead(first, row)]

    rows = leaderboard.compared_rows
    if len(rows) < 2:
        return []
    first, ties = rows[0], find_ties(*rows)
    comparisons = [Comparison(first, ties)] if ties else []
    trailing = [row for row in rows[1:] if row not in ties]
    leads = ((a, b) for a, b in product(rows, rows) if leaderboard.is_ahead(a, b))
    if lead := next(leads, None):  # of `first`, or else one that explains why the ranks differ
        comparisons.append(Comparison(lead[0], [lead[1]]))
    if not ties and len(trailing) > 1:
        comparisons.append(Comparison(trailing[0], find_ties(*trailing) or trailing[1:2]))
    return comparisons


def find_deviating_difference(
    leaderboard: Leaderboard, row: RankedRow, other: RankedRow
) -> DifferenceRow | None:
    """Return the difference of two models if their common candidates change their `learned`."""
    difference = leaderboard.differences_by_models.get((row.model, other.model))
    if not (difference and isinstance(row, AnalogyRow) and isinstance(other, AnalogyRow)):
        return None
    values = (difference.learned_a, row.learned), (difference.learned_b, other.learned)
    deviations = (abs(value - shown) for value, shown in values if value is not None)
    return difference if max(deviations, default=0) >= MIN_VISIBLE_DEVIATION else None


def _parse_layer(name: str) -> _Layer:
    number, _, suffix = name.partition("+")
    return _Layer(suffix, int(number) if number.isdecimal() else math.inf, name)


def _get_layer(row: RankedRow) -> str:
    return row.model.removeprefix(f"{row.base_model}@")


def _describe_comparisons(leaderboard: Leaderboard) -> Iterator[str]:
    clauses = []
    for row, others in list_comparisons(leaderboard):
        labels = format_list([other.label for other in others], MAX_MODELS)
        if leaderboard.is_ahead(row, others[0]):
            lead = leaderboard.differences_by_models[row.model, others[0].model]
            margin = format_margin(lead.difference, lead.difference_low, lead.difference_high)
            clause = f"{row.label} is ahead of {labels} by {margin}"
        elif len(others) == 1:
            clause = f"{row.label} and {labels} can't be told apart"
        else:
            clause = f"{row.label} can't be told apart from {labels}"
        differences = [find_deviating_difference(leaderboard, row, other) for other in others]
        if any(differences):
            clause += " among the candidates that both have"
        if len(differences) == 1 and (difference := differences[0]):
            values = map(format_percentage, (difference.learned_a, difference.learned_b))
            clause += f", with {' against '.join(values)}"
        clauses.append(clause)
    if clauses:
        yield "; ".join(clauses) + "."


def _describe_tied_layers(rows: Sequence[RankedRow]) -> Iterator[str]:
    for row in [row for row in rows if row.tied_layers][:MAX_MODELS]:
        layers = format_tied_layers(best_layer := _get_layer(row), row.tied_layers)
        yield f"In {row.base_model}, {layers} can't be told from layer {best_layer}."


def _describe_probe(leaderboard: Leaderboard[ProbeRow]) -> Iterator[str]:
    best, *others = leaderboard.compared_rows
    layer = _get_layer(best)
    subject = best.label if layer == best.model else f"{best.base_model} at layer {layer}"
    accuracy = format_percentage(best.accuracy, best.accuracy_low, best.accuracy_high)
    if best.error_reduction is None:
        effect = ", and spelling alone makes no error"
    elif best.error_reduction_low is None:
        effect = ", but there are too few lemmas to compare it with spelling alone"
    elif best.error_reduction_low > 0:
        effect = f" and removes {best.error_reduction:.0%} of the errors of spelling alone"
    else:
        effect = " and does not clearly reduce the errors of spelling alone"
    if best.tied_layers:
        effect += f"; {format_tied_layers(layer, best.tied_layers)} can't be told from it"
    yield f"{subject} tags {accuracy} of features correctly{effect}."
    if (best.lead_over_spelling_high or 0) < 0:
        yield f"Spelling alone is more accurate than the vectors, at {best.spelling_accuracy:.0%}."
    if has_ambiguous_forms(best):
        yield (
            f"On ambiguous forms, which only context can resolve, it gets "
            f"{best.ambiguous_accuracy:.0%} and spelling {best.ambiguous_spelling_accuracy:.0%}."
        )
    yield from _describe_comparisons(leaderboard)
    yield from _describe_tied_layers(others)


def _describe_analogies(leaderboard: Leaderboard[AnalogyRow]) -> Iterator[str]:
    rows = leaderboard.compared_rows
    first, insignificant = rows[0], [row.label for row in rows if row.learned_low <= 0]
    if len(insignificant) == len(rows):
        start = "No model clearly finds" if rows[1:] else f"{first.label} does not clearly find"
        yield f"{start} more derived words than spelling explains."
    else:
        yield from _describe_comparisons(leaderboard)
        if len(rows) == 1:
            yield f"{first.label} clearly finds more derived words than spelling explains."
        if insignificant:
            subject = format_subject(insignificant, "does", "do")
            yield f"{subject} not clearly find more derived words than spelling explains."
        yield from _describe_tied_layers([row for row in rows if row.learned_low > 0])
    yield from _describe_coverage(leaderboard, rows)
    if labels := [
        row.label
        for row in rows
        if row.score and row.lookalike_score is None and row.twin_score is None
    ]:
        subject = format_subject(labels, "has", "have")
        yield f"{subject} too few words for a control, so learned is the raw score."


def _describe_coverage(leaderboard: Leaderboard, rows: list[AnalogyRow]) -> Iterator[str]:
    """Yield a sentence on the top lead that reverses, or else halves, on the covered pairs."""
    max_ratios = {"decides the order of": 0, "makes most of the gap between": 0.5}
    for (effect, max_ratio), behind, ahead in product(max_ratios.items(), rows, rows):
        if not leaderboard.is_ahead(ahead, behind):
            continue
        lead = leaderboard.differences_by_models[ahead.model, behind.model]
        if lead.covered_difference is None or lead.score_difference <= 0:
            continue
        is_reduced = lead.covered_difference <= max_ratio * lead.score_difference
        if is_reduced and ahead.coverage > behind.coverage:
            yield (
                f"Coverage {effect} {ahead.label} and {behind.label}: they have "
                f"{ahead.coverage:.0%} and {behind.coverage:.0%} of the average relation's pairs, "
                f"and get {ahead.covered_score:.0%} and {behind.covered_score:.0%} of those right."
            )
            return
