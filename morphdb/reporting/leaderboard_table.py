"""The command `leaderboard`: either metric's ranking as terminal tables, or for a paper."""

import sys
from collections.abc import Iterator, Sequence

from morphdb.commands.leaderboard_metrics import ANALOGY, METRICS_BY_NAME, PROBE, get_metric
from morphdb.commands.names import build_leaderboard_query
from morphdb.commands.table_writers import typeset_table
from morphdb.datasets.language_codes import normalize_language_code
from morphdb.errors import MorphDBError
from morphdb.formatting import format_list
from morphdb.reporting import command_output, terminal
from morphdb.reporting.labels import INPUT_EMBEDDINGS_SUFFIX, load_model_labels
from morphdb.reporting.leaderboard import Leaderboard, load_leaderboards
from morphdb.reporting.leaderboard_columns import (
    COMPARISON_HEADER,
    COMPARISON_TITLE,
    build_comparison_rows,
    build_headings,
    format_grid_cell,
    select_columns,
)
from morphdb.reporting.leaderboard_text import (
    FOLDED_LAYERS_NOTE,
    QUESTIONS,
    describe_leaderboard,
    describe_test_set,
)
from morphdb.reporting.terminal import GridCell, print_paragraph, print_table, shorten_name
from morphdb.storage.scripts import load_query
from morphdb.storage.study import Study
from morphdb.storage.user_query import run_query

type Table = tuple[Sequence[str], Sequence[Sequence[object]]]  # the header and the rows

WINNER_NOTE = "* marks the models that no other is clearly ahead of."
BASELINE_NOTE = "The baseline sees only letters, and brackets hold 95% intervals."


def print_leaderboard(
    study: Study,
    *,
    metric: str | None = None,
    language: str | None = None,
    pair_set: str | None = None,
    probe_set: str | None = None,
    all_layers: bool = False,
    format: str = "table",
) -> None:
    """Print the leaderboards of `metric`. CSV and JSON are never folded.

    Without `metric`, `pair_set` or `probe_set`, the terminal gets each metric that the study has.
    """
    command_output.validate_format(format)
    if probe_set and (pair_set or (metric and get_metric(metric) is not PROBE)):
        raise MorphDBError("--probe-set selects the probe. Omit --pair-set and --metric analogy.")
    dataset, names = probe_set or pair_set, [metric or (PROBE if probe_set else ANALOGY).name]
    if format == "table" and not (metric or dataset):
        names = _list_ranked_metrics(study, language) or names
    for index, name in enumerate(names):
        leaderboards = load_leaderboards(
            study, name, language=language, dataset=dataset, all_layers=all_layers
        )
        if not leaderboards:
            build_leaderboard_query(study, language, dataset, name)  # raises, naming the cause
        if format == "table":
            print(end="\n" * (index > 0))
            print_leaderboard_tables(study, leaderboards)
            continue
        if format in ("csv", "json"):
            query = build_leaderboard_query(study, language, dataset, name, by_test_set=True)
            with run_query(study.store, query) as result:
                command_output.print_query_result(result, format)
        else:
            tables = (typeset_table(*table, format) for table in _iter_paper_tables(leaderboards))
            sys.stdout.buffer.write("\n".join(tables).encode())
            test_sets = "; ".join(map(describe_test_set, leaderboards))
            study.progress.say(
                f"Metric: {name}. {QUESTIONS[name]} Scored on {test_sets}. Brackets hold 95% "
                "intervals."
            )
        for leaderboard in leaderboards:
            for note in leaderboard.notes:
                study.progress.say(f"{leaderboard.dataset} ({leaderboard.language}): {note}")
    if format == "table":
        print_unscored_models(study)


def print_leaderboard_tables(study: Study, leaderboards: Sequence[Leaderboard]) -> None:
    """Print one metric's question and terms, then each table with its sentences.

    For analogies in several languages, one table of models by languages replaces the main tables.
    """
    if not leaderboards:
        return
    metric = leaderboards[0].metric
    main_tables = [entry for entry in leaderboards if not entry.held_out_model]
    has_grid = metric is ANALOGY and len({entry.language for entry in main_tables}) > 1
    print(f"{metric.name.upper()}. {QUESTIONS[metric.name]}")
    if metric is ANALOGY:
        has_probe = study.store.fetch_value("SELECT true FROM probe_sets LIMIT 1")
        remedy = "" if has_probe else " (`ingest --treebank`)"
        print_paragraph(f"This does not say which model to tag with: the probe does{remedy}.")
    for column in select_columns(leaderboards):
        print_paragraph(f"{column.heading}: {column.definition}.", indent=2, hanging_indent=4)
    print_paragraph(" ".join([BASELINE_NOTE, *_iter_option_hints(study, leaderboards)]))
    if has_grid:
        _print_language_grid(main_tables)
    for leaderboard in leaderboards:
        if has_grid and not leaderboard.held_out_model:
            continue
        print()
        print_paragraph(f"Leaderboard on {describe_test_set(leaderboard)}:")
        header, rows = _build_table([leaderboard])
        print_table(header, [[rank, shorten_name(str(name)), *rest] for rank, name, *rest in rows])
        _print_comparisons(leaderboard, COMPARISON_TITLE)
        print()
        print_paragraph(" ".join(describe_leaderboard(leaderboard)))


def print_unscored_models(study: Study) -> None:
    if rows := study.store.fetch_frame(load_query("unscored_models")).rows():
        labels = load_model_labels(study)
        models = [f"{labels[model]} ({languages})" for model, languages in rows]
        print()
        print_paragraph(f"Not scored: {format_list(models, 10)}. `status` says why.")


def _list_ranked_metrics(study: Study, language: str | None) -> list[str]:
    """Return the metrics that rank `language`; if none does, those that rank any language."""
    languages = {
        name: study.store.fetch_column(f"SELECT DISTINCT language FROM {metric.view}")
        for name, metric in METRICS_BY_NAME.items()
    }
    code = language and normalize_language_code(language)
    names = [name for name, codes in languages.items() if codes]
    return [name for name in names if code in languages[name]] or names


def _build_table(leaderboards: Sequence[Leaderboard]) -> Table:
    """Return the header and the rows. Several leaderboards add the language and the dataset."""
    columns, key_count = select_columns(leaderboards), 2 * (len(leaderboards) > 1)
    key_headings = ["language", leaderboards[0].metric.dataset_kind.noun][:key_count]
    rows = [
        [
            *leaderboard.key[:key_count],
            *(row.rank or "", row.label),
            *(column.format_cell(row) for column in columns),
        ]
        for leaderboard in leaderboards
        for row in leaderboard.rows
    ]
    return [*key_headings, "rank", "model", *(column.heading for column in columns)], rows


def _iter_paper_tables(leaderboards: Sequence[Leaderboard]) -> Iterator[Table]:
    """Yield the main table, then tables whose header names the items or candidates they use."""
    if main_tables := [entry for entry in leaderboards if not entry.held_out_model]:
        yield _build_table(main_tables)
    for leaderboard in leaderboards:
        scope = f"on {describe_test_set(leaderboard)}"
        if leaderboard.held_out_model:
            (rank, model, *headings), rows = _build_table([leaderboard])
            yield [rank, f"{model}, {scope}", *headings], rows
        if rows := build_comparison_rows(leaderboard):
            model, *headings = COMPARISON_HEADER
            yield [f"{model}, among the candidates that both have, {scope}", *headings], rows


def _print_comparisons(leaderboard: Leaderboard, title: str) -> None:
    if rows := build_comparison_rows(leaderboard):
        print()
        print_paragraph(f"{title}:")
        print_table(COMPARISON_HEADER, [list(map(shorten_name, row)) for row in rows])


def _print_language_grid(leaderboards: Sequence[Leaderboard]) -> None:
    headings = build_headings([entry.key for entry in leaderboards]).values()
    cells = []
    for leaderboard, heading in zip(leaderboards, headings, strict=True):
        for row in leaderboard.model_rows:
            group = row.base_label if leaderboard.has_folded_layers else row.label
            cells.append(GridCell(group, row.label, heading, format_grid_cell(leaderboard, row)))
    print("\nLeaderboard, as learned in each language:")
    terminal.print_grid(cells)
    for leaderboard, heading in zip(leaderboards, headings, strict=True):
        _print_comparisons(leaderboard, f"{COMPARISON_TITLE}, in {heading}")
    print()
    for leaderboard, heading in zip(leaderboards, headings, strict=True):
        if sentences := describe_leaderboard(leaderboard):
            print_paragraph(f"{heading}: {' '.join(sentences)}", hanging_indent=2)
    has_winners = any(cell.text.endswith("*") for cell in cells)
    print_paragraph(
        f"{WINNER_NOTE} " * has_winners + "`leaderboard --language CODE` adds the other columns."
    )


def _iter_option_hints(study: Study, leaderboards: Sequence[Leaderboard]) -> Iterator[str]:
    rows = [row for leaderboard in leaderboards for row in leaderboard.model_rows]
    if any(leaderboard.has_folded_layers for leaderboard in leaderboards):
        yield f"{FOLDED_LAYERS_NOTE} `leaderboard --layers` shows them all."
    if any(row.label == row.model + INPUT_EMBEDDINGS_SUFFIX for row in rows):
        yield "Input embeddings are only a transformer's first step: `ingest --layers all` runs it."
    if leaderboards[0].metric is PROBE or study.settings.ignore_case:
        return
    labels = {row.model: row.label for row in rows}
    parameters = list(labels), [entry.language for entry in leaderboards]
    shares = study.store.fetch_frame(load_query("case_variant_errors"), *parameters)
    if models := [f"{labels[model]} ({share:.0%})" for model, share in shares.rows()]:
        yield (
            f"Most wrong answers of {format_list(models, 3)} are case variants, such as Walk for "
            "walk. `ingest --ignore-case` counts those as one word."
        )
