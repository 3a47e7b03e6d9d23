"""Loading of either metric's leaderboards, with one table for each dataset and test set."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from morphdb.commands.leaderboard_metrics import ANALOGY, PROBE, Metric, get_metric
from morphdb.commands.names import build_leaderboard_query
from morphdb.reporting.labels import load_model_labels
from morphdb.reporting.leaderboard_notes import list_dataset_notes
from morphdb.reporting.records import AnalogyRow, DifferenceRow, ProbeRow, RankedRow, to_records
from morphdb.storage.dataset_kinds import RULE_SOURCE
from morphdb.storage.study import Study

ROW_TYPES = {PROBE.name: ProbeRow, ANALOGY.name: AnalogyRow}


@dataclass(frozen=True)
class Leaderboard[Row: RankedRow = Any]:
    """Ranked models and the spelling baseline, all scored on the same items of one dataset."""

    metric: Metric
    language: str
    dataset: str
    frame: pl.DataFrame  # rows of the metric's view, with the columns of `RankedRow`
    differences: pl.DataFrame  # between the models of `frame`
    held_out_model: str | None = None  # the views' `test_set`; None if all items are scored
    trained_labels: Sequence[str] = ()  # the models that the scored items were held out from
    notes: Sequence[str] = ()

    @property
    def key(self) -> tuple[str, str]:
        return self.language, self.dataset

    @cached_property
    def rows(self) -> list[Row]:
        return to_records(ROW_TYPES[self.metric.name], self.frame)

    @property
    def model_rows(self) -> list[Row]:
        return [row for row in self.rows if not row.is_baseline]

    @property
    def compared_rows(self) -> list[Row]:
        """The ranked rows, with only the best layer of each base model."""
        return [row for row in self.rows if row.rank is not None and row.is_best_layer]

    @cached_property
    def differences_by_models(self) -> dict[tuple[str, str], DifferenceRow]:
        return {(r.model_a, r.model_b): r for r in to_records(DifferenceRow, self.differences)}

    @property
    def item_count(self) -> int:
        return max(self.frame[self.metric.count_column].fill_null(0))

    @property
    def has_folded_layers(self) -> bool:
        return all(row.is_best_layer for row in self.rows) and any(
            row.n_layers > 1 for row in self.rows
        )

    def is_ahead(self, row: Row, other: Row) -> bool:
        """Return whether the 95% interval of the lead of `row` over `other` is above 0."""
        lead = self.differences_by_models.get((row.model, other.model))
        return lead is not None and (lead.difference_low or 0) > 0


def load_leaderboards(
    study: Study,
    metric: str = ANALOGY.name,
    *,
    language: str | None = None,
    dataset: str | None = None,
    all_layers: bool = False,
    models: Sequence[str] = (),
) -> list[Leaderboard]:
    """Return a leaderboard per dataset, each followed by one per held-out test set.

    Only `models` are ranked, if any are given. An unranked `language` or `dataset` is an error.
    """
    ranking = get_metric(metric)
    has_filter = language or dataset
    query = build_leaderboard_query(study, language, dataset, metric) if has_filter else None
    scores = study.store.fetch_frame(query or f"FROM {ranking.view}")
    if scores.is_empty():
        return []
    if models:
        scores = scores.filter(pl.col("is_baseline") | pl.col("model").is_in(models))
    return list(_iter_leaderboards(study, ranking, scores, all_layers=all_layers))


def _iter_leaderboards(
    study: Study, metric: Metric, scores: pl.DataFrame, *, all_layers: bool
) -> Iterator[Leaderboard]:
    store, labels, base_models = study.store, load_model_labels(study), load_base_models(study)
    is_scored = pl.col(metric.score_column).is_not_null()
    test_sets = scores.filter(is_scored)["test_set"].drop_nulls()
    differences = store.fetch_frame(f"FROM {metric.differences_view}")
    held_out_scores, held_out_differences = scores.clear(), differences.clear()
    if len(test_sets):
        held_out_scores = store.fetch_frame(f"FROM {metric.held_out_view}").filter(is_scored)
        held_out_differences = store.fetch_frame(f"FROM {metric.held_out_differences_view}")
    datasets = store.fetch_frame(
        f"SELECT language, {metric.dataset_column} FROM {metric.dataset_kind.table} "
        "ORDER BY 1, source = ?, 2",  # the user's sets precede a rule's
        RULE_SOURCE,
    )
    for language, dataset in datasets.rows():
        key = {"language": language, metric.dataset_column: dataset}
        if (all_rows := scores.filter(**key)).remove("is_baseline").is_empty():
            continue
        notes = list_dataset_notes(study, metric, language, dataset, all_rows)
        # A model without a score has no test set to show, and stays in the main table.
        is_main = pl.col("test_set").is_null() | ~is_scored
        parts = {None: (all_rows.filter(is_main), differences)}
        for test_set in all_rows.remove(is_main)["test_set"].unique(maintain_order=True):
            rows = held_out_scores.filter(**key, test_set=test_set)
            rows = rows.join(all_rows, ["model", "is_baseline"], "semi", maintain_order="left")
            parts[test_set] = rows, held_out_differences.filter(test_set=test_set)
        for test_set, (rows, leads) in parts.items():
            if rows.remove("is_baseline").is_empty():
                continue
            leads = leads.filter(**key)
            rows = add_layer_columns(_add_model_columns(rows, labels, base_models), leads, metric)
            trained_labels = tuple(rows.filter("is_trained")["label"]) if test_set else ()
            rows, leads = rank_subset(rows.filter(pl.col("is_best_layer") | all_layers), leads)
            yield Leaderboard(
                metric, language, dataset, rows, leads, test_set, trained_labels, notes
            )
            notes = []


def _add_model_columns(
    scores: pl.DataFrame, labels: dict[str, str], base_models: pl.DataFrame
) -> pl.DataFrame:
    """Return `scores` with `label`, `base_model` and `is_layer`."""
    models = base_models.drop("layer_series").with_columns(
        label=pl.col("model").replace(labels),
        is_baseline=False,  # a model may have the baseline's name
    )
    return (
        scores.drop("base_model", strict=False)
        .join(models, ["model", "is_baseline"], "left", maintain_order="left")
        .with_columns(
            label=pl.coalesce("label", pl.col("model") + " (baseline)"),
            base_model=pl.coalesce("base_model", "model"),
        )
    )


def load_base_models(study: Study) -> pl.DataFrame:
    """Return `model, base_model, is_layer, layer_series`, with one row per stored model.

    `layer_series` is `base_model`, with the suffix `+context` for a layer computed in sentences.
    """
    context_suffix = pl.col("model").str.extract(r"(\+context)$").fill_null("")
    return study.store.fetch_frame(
        "SELECT model, base_model, layer IS NOT NULL AS is_layer FROM stored_models"
    ).with_columns(layer_series=pl.col("base_model") + context_suffix)


def add_layer_columns(
    scores: pl.DataFrame, differences: pl.DataFrame, metric: Metric
) -> pl.DataFrame:
    """Return one table's `scores`, best first, with `is_best_layer`, `n_layers` and `tied_layers`.

    `scores` has `base_model` and `is_layer`. A layer ties unless the best layer clearly leads it.
    """
    group = ["is_baseline", "is_layer", "base_model"]
    model, is_best = pl.col("model"), pl.col("is_best_layer")
    ties = differences.filter(pl.col("difference_low") <= 0)
    ties = ties.select(best_layer="model_a", model="model_b", is_tied=True)
    layer = model.str.strip_prefix(pl.col("base_model") + "@")
    return (
        scores.sort(metric.sort_columns, descending=True, nulls_last=True, maintain_order=True)
        .with_columns(best_layer=model.first().over(group), n_layers=pl.len().over(group))
        .join(ties, ["best_layer", "model"], "left", maintain_order="left")
        .with_columns(
            is_best_layer=model == pl.col("best_layer"),
            tied_layers=layer.filter("is_tied").implode().over(group),
        )
        .with_columns(tied_layers=pl.when(is_best).then("tied_layers").otherwise([]))
        .drop("best_layer", "is_tied")
    )


def rank_subset(
    scores: pl.DataFrame, differences: pl.DataFrame
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return `scores`, stably sorted by the rank among these rows, and their `differences`.

    As in the views, a rank is 1 plus the number of models that are clearly ahead. Null ranks stay.
    """
    competitors = scores.drop_nulls("rank")["model"].implode()
    differences = differences.filter(
        pl.all_horizontal(pl.col("model_a", "model_b").is_in(competitors))
    )
    trailing = differences.filter(pl.col("difference_low") > 0)["model_b"]
    ranks = [
        None if rank is None else 1 + (trailing == model).sum()
        for model, rank in scores["model", "rank"].rows()
    ]
    scores = scores.with_columns(rank=pl.Series(ranks, dtype=pl.Int64))
    return scores.sort("is_baseline", "rank", nulls_last=True, maintain_order=True), differences
