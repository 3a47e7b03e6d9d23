"""The summary printed after `ingest`: verdicts, word scores, the rankings and next commands."""

import shlex
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import polars as pl

from morphdb.commands.leaderboard_metrics import ANALOGY, PROBE
from morphdb.formatting import VERDICT_DESCRIPTIONS, format_cell, format_range
from morphdb.reporting import terminal
from morphdb.reporting.labels import load_model_labels
from morphdb.reporting.leaderboard import Leaderboard, load_base_models, load_leaderboards
from morphdb.reporting.leaderboard_table import print_leaderboard_tables, print_unscored_models
from morphdb.reporting.terminal import print_paragraph, shorten_name
from morphdb.reporting.word_scores import print_word_scores
from morphdb.storage.scripts import load_query
from morphdb.storage.store import Store
from morphdb.storage.study import Study

MAX_RELATIONS, MAX_MODELS = 6, 4  # in the table of verdicts


class RelationKey(NamedTuple):
    language: str
    pair_set: str
    relation: str


def print_summary(study: Study, study_path: Path | None) -> None:
    """Print the summary. The suggested commands get `--db study_path` unless that is None."""
    analogies, probes = (load_leaderboards(study, metric.name) for metric in (ANALOGY, PROBE))
    preferred = analogies[0].key if analogies else ("", "")
    largest = study.store.fetch_row(RelationKey, load_query("largest_relation"), *preferred)
    models = _select_models(study, [*analogies, *probes])
    if largest and models["language"].n_unique() == 1:
        _print_verdicts(study.store, largest.language, largest.pair_set, models)
    print_word_scores(study, models)
    print_leaderboard_tables(study, analogies)
    print(end="\n" * bool(analogies and probes))
    print_leaderboard_tables(study, probes)  # last, where the terminal still shows it
    if len(models) and not (analogies or probes):
        print_paragraph(
            "There is no leaderboard yet: it needs a treebank, or a relation of ten or more pairs. "
            "Add one with `ingest --treebank`, `--pairs` or `--contrasts`."
        )
    print_unscored_models(study)
    program = "python cli.py" if Path(sys.argv[0]).name == "cli.py" else "morphdb"
    db_option = f" --db {shlex.quote(str(study_path))}" if study_path else ""
    print("\nNext:")
    commands = list(_iter_next_commands(study.store, probes, analogies, largest))
    for command in commands or ["status"]:
        print(format_cell(f"  {program} {command}{db_option}"))


def _select_models(study: Study, leaderboards: Sequence[Leaderboard]) -> pl.DataFrame:
    """Return `language, model, label, base_label` in rank order, with one layer per base model."""
    models = study.store.fetch_frame("SELECT language, model FROM models")
    ranked = [entry.frame.remove("is_baseline").select(models.columns) for entry in leaderboards]
    return (
        pl.concat([*ranked, models])
        .join(load_base_models(study), "model", maintain_order="left")
        .unique(["language", "base_model", "is_layer"], keep="first", maintain_order=True)
        .with_columns(label=pl.col("model").replace(load_model_labels(study)))
        .select(
            *("language", "model", "label"),
            base_label=pl.when("is_layer").then("base_model").otherwise("label"),
        )
    )


def _print_verdicts(store: Store, language: str, pair_set: str, ranked: pl.DataFrame) -> None:
    # A trained model's figures would include its training pairs.
    query = (
        "SELECT model FROM ranking_scores WHERE language = ? AND pair_set = ? AND test_set <> ''"
    )
    trained = store.fetch_column(query, language, pair_set)
    labels = dict(ranked.remove(pl.col("model").is_in(trained))["model", "label"].rows())
    models = list(labels)[:MAX_MODELS]
    rows = store.fetch_frame(load_query("summary_verdicts"), language, pair_set, models)
    if not (relations := rows["relation"].unique(maintain_order=True).to_list()[:MAX_RELATIONS]):
        return
    rows = rows.filter(pl.col("relation").is_in(relations))
    texts = {}
    for model, relation, verdict, offset, nearest, _ in rows.rows():
        accuracies = "" if offset is None else f" {offset:4.0%} / {nearest:.0%}"
        texts[model, relation] = f"{verdict:9}{accuracies}"
    pair_counts = (rows.filter(relation=relation)["n_pairs"] for relation in relations)
    columns = [
        ["relation", *map(shorten_name, relations)],
        ["pairs", *(format_range(counts, separator="-") for counts in pair_counts)],
    ]
    for model in models:
        cells = (texts.get((model, name), "") for name in relations)
        columns.append([shorten_name(labels[model]), *cells])
    header, *body = zip(*columns[: max(3, terminal.count_fitting_columns(columns))], strict=True)
    title = f"The largest relations of the set {pair_set}, in the first models of the ranking:"
    print_paragraph(title)
    terminal.print_table(header, body)
    print()
    verdicts = rows.filter(pl.col("model").is_in(models[: len(header) - 2]))["verdict"]
    legend = [f"{name}: {text}." for name, text in VERDICT_DESCRIPTIONS.items() if name in verdicts]
    print_paragraph(
        "The figures are the derived words found by adding the mean offset (derived word minus "
        "root) / by the root's nearest word, among all of a model's words, so they don't rank "
        f"models. {' '.join(legend)}"
    )
    print()


def _iter_next_commands(
    store: Store,
    probes: list[Leaderboard],
    analogies: list[Leaderboard],
    largest: RelationKey | None,
) -> Iterator[str]:
    def format_options(**options: str) -> str:
        """Return `options` as flags, omitting any for which the study has only one value."""
        return "".join(
            f" --{name.replace('_', '-')}={shlex.quote(value)}"
            for name, value in options.items()
            if store.fetch_value(f"SELECT count(DISTINCT {name}) > 1 FROM {name}s")
        )

    def format_dataset(leaderboard: Leaderboard) -> str:
        dataset = {leaderboard.metric.dataset_column: leaderboard.dataset}
        return format_options(language=leaderboard.language, **dataset)

    if probes:
        yield f"chart probe{format_dataset(probes[0])}"
    elif analogies:
        yield "chart leaderboard"
    if layered := next((entry for entry in (*probes, *analogies) if entry.has_folded_layers), None):
        metric_option = f" --metric={layered.metric.name}" if probes and analogies else ""
        yield f"chart layers{metric_option}{format_dataset(layered)}"
    if largest:
        options = format_options(language=largest.language, pair_set=largest.pair_set)
        yield f"chart --affix={shlex.quote(largest.relation)}{options}"
    query = "SELECT language, lexicon FROM held_out_tag_counts WHERE n_words > 20 ORDER BY ALL"
    for language, lexicon in (lexicons := store.fetch_frame(query).rows()[:1]):
        yield f"chart tags{format_options(language=language, lexicon=lexicon)}"
    if largest:
        yield 'sql "from affix_verdicts"'
    if largest or lexicons or probes:
        yield "report"
