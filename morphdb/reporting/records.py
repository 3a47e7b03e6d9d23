"""Typed rows of the views that reporting reads. docs/schema.md describes each column."""

from dataclasses import dataclass, fields
from typing import TYPE_CHECKING

import polars as pl

if TYPE_CHECKING:
    from _typeshed import DataclassInstance


@dataclass(frozen=True)
class RankedRow:
    """The columns that the rows of every leaderboard have after `add_layer_columns`."""

    model: str
    label: str
    base_model: str
    is_baseline: bool
    rank: int | None
    coverage: float
    is_best_layer: bool  # true for a model without layers too
    n_layers: int
    tied_layers: list[str]  # of a best layer: the other layers that it does not lead

    @property
    def base_label(self) -> str:
        """The label that all layers of a model share."""
        return self.label if self.model == self.base_model else self.base_model


@dataclass(frozen=True)
class AnalogyRow(RankedRow):
    """A row of `leaderboard`. The scores are None if no pair was held out from the model."""

    learned: float
    learned_low: float
    learned_high: float
    score: float
    score_low: float
    score_high: float
    covered_score: float
    candidate_coverage: float | None
    lookalike_score: float | None
    twin_score: float | None


@dataclass(frozen=True)
class ProbeRow(RankedRow):
    """A row of `probe_leaderboard`."""

    accuracy: float
    accuracy_low: float
    accuracy_high: float
    error_reduction: float | None
    error_reduction_low: float | None
    error_reduction_high: float | None
    spelling_accuracy: float
    lead_over_spelling_high: float | None
    untrained_accuracy: float | None
    ambiguous_accuracy: float | None
    ambiguous_accuracy_low: float | None
    ambiguous_accuracy_high: float | None
    ambiguous_spelling_accuracy: float | None
    n_ambiguous: int | None


@dataclass(frozen=True)
class DifferenceRow:
    """A paired difference. The fields with defaults exist only for the analogy leaderboard."""

    model_a: str
    model_b: str
    difference: float
    difference_low: float
    difference_high: float
    score_difference: float = 0.0
    covered_difference: float | None = None
    learned_a: float | None = None
    learned_b: float | None = None


@dataclass(frozen=True)
class TagAccuracyRow:
    label: str
    n_words: int
    accuracy: float
    accuracy_low: float
    accuracy_high: float
    suffix_baseline: float
    word_coverage: float


def to_records[Record: DataclassInstance](
    record_type: type[Record], frame: pl.DataFrame
) -> list[Record]:
    """Return a `record_type` per row of `frame`, filled from the columns named like its fields."""
    columns = [field.name for field in fields(record_type) if field.name in frame.schema]
    return [record_type(**row) for row in frame.select(columns).iter_rows(named=True)]
