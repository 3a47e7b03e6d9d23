"""Notes on what a table of scores leaves out or rests on: its models and its dataset."""

from collections.abc import Collection, Iterator
from typing import Any

import polars as pl

from morphdb.commands.leaderboard_metrics import ANALOGY, Metric
from morphdb.formatting import format_list
from morphdb.reporting.labels import format_model_label
from morphdb.storage.dataset_kinds import PROBE_SETS, DatasetKind
from morphdb.storage.models import ModelRecord
from morphdb.storage.pairs import StoredPairSet
from morphdb.storage.scripts import load_query
from morphdb.storage.study import Study

MAX_MODELS = 3  # named in one sentence
MAX_RELATIONS = 20


def format_subject(names: list[str], singular: str = "is", plural: str = "are") -> str:
    """Return `names` followed by the verb form that agrees, such as `a and b are`."""
    return f"{format_list(names, MAX_MODELS)} {singular if len(names) == 1 else plural}"


def list_dataset_notes(
    study: Study, metric: Metric, language: str, dataset: str, scores: pl.DataFrame
) -> list[str]:
    """Return the notes for a dataset, given its rows of the view of `metric` as `scores`."""
    scores, notes, noun = scores.remove("is_baseline"), [], metric.item_noun
    models = study.models.list_records(language)
    unscored = scores.filter(pl.col(metric.score_column).is_null())
    has_items = pl.col(metric.count_column) > 0
    trained = scores.drop_nulls(["test_set", metric.score_column])["model"]
    if labels := _list_labels(models, trained):
        subject = format_subject(labels, "was", "were")
        notes.append(f"{subject} trained on some of these {noun}s: see the held-out {noun}s below.")
    if labels := _list_labels(models, unscored.remove(has_items)["model"]):
        notes.append(f"{format_subject(labels)} not scored: no {noun} was held out.")
    if labels := _list_labels(models, unscored.filter(has_items)["model"]):
        notes.append(
            f"{format_subject(labels)} not ranked, because an earlier morphdb stored no untrained "
            "baseline. Run `adapt` again."
        )
    notes += _list_source_notes(
        study, metric.dataset_kind, (language, dataset), models, scores["model"]
    )
    if metric is ANALOGY:
        scored = set(scores["model"])
        models = [model for model in models if model.name in scored]
        notes += _iter_pair_set_notes(study, language, dataset, models)
    return notes


def list_model_notes(
    study: Study, kind: DatasetKind[Any], language: str, dataset: str, scored: Collection[str]
) -> list[str]:
    """Return notes on the models that a dataset skipped, and on unverified `scored` models."""
    models = study.models.list_records(language)
    return _list_source_notes(study, kind, (language, dataset), models, scored)


def _list_source_notes(
    study: Study,
    kind: DatasetKind[Any],
    key: tuple[str, str],
    models: list[ModelRecord],
    scored: Collection[str],
) -> list[str]:
    (language, dataset), notes = key, []
    skipped = study.store.fetch_column(
        "SELECT model FROM skipped_datasets WHERE language = ? "
        "AND (kind = 'vocabulary' OR (kind = ? AND name = ?))",
        *(language, kind.name, dataset),
    )
    if kind is PROBE_SETS:  # a layer needs its checkpoint for the sentences, not for new words
        runs = study.results.list_runs(task="probe", language=language, dataset=dataset)
        failed = {run.model for run in runs if run.warning}
        skipped += [model.name for model in models if model.reads_context and model.name in failed]
    if labels := _list_labels(models, skipped):
        notes.append(
            f"{format_subject(labels)} not scored on {dataset}: the source is gone, so its new "
            "words can't be encoded."
        )
    if labels := _list_labels([model for model in models if model.is_outdated], scored):
        notes.append(
            f"The vectors of {format_list(labels, MAX_MODELS)} are unverified: an earlier morphdb "
            "encoded them, and `ingest` checks them if the source is available."
        )
    return notes


def _list_labels(models: list[ModelRecord], names: Collection[str]) -> list[str]:
    name_set = set(names)
    return [format_model_label(model) for model in models if model.name in name_set]


def _iter_pair_set_notes(
    study: Study, language: str, pair_set: str, models: list[ModelRecord]
) -> Iterator[str]:
    functions = [
        model.name for model in models if getattr(model.encoder_spec, "kind", None) == "function"
    ]
    if functions:
        yield (
            f"A function has no untrained baseline, so if {format_list(functions, MAX_MODELS)} "
            "builds words from a tokenizer's subwords, learned is too high."
        )
    rule = study.store.fetch_frame(load_query("rule_vocabulary_model"), language, pair_set)
    if rule.is_empty():
        return
    yield (
        "A rule guessed these pairs from their spelling, so some are unrelated words. "
        "`ingest --treebank` gives annotated pairs."
    )
    pairs = StoredPairSet(study.store, language, pair_set)
    if left_out := sorted(
        {*pairs.tested_relations["relation"]} - {*pairs.ranked_relations["relation"]}
    ):
        yield (
            f"The rule is too often wrong on {format_list(left_out, MAX_RELATIONS)}, which the "
            "ranking leaves out."
        )
    if (vocabulary_model := rule.item()) and len(models) > 1:
        yield (
            f"The pairs were found among the words of {vocabulary_model}, which favours it; "
            "`--vocabulary` gives other words."
        )
