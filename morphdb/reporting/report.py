"""The self-contained HTML report. Its templates, styles and scripts are in `page/`."""

import base64
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from operator import attrgetter
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import jinja2
import polars as pl
from markupsafe import Markup

from morphdb import formatting, version
from morphdb.commands.leaderboard_metrics import ANALOGY, PROBE
from morphdb.commands.names import resolve_models
from morphdb.commands.rebuild import build_rebuild_commands, get_portable_file_names
from morphdb.commands.status import InputStatus, build_input_query, list_input_statuses
from morphdb.filesystem import write_atomically
from morphdb.reporting import findings, intervals, leaderboard_columns, leaderboard_text, palette
from morphdb.reporting.adaptation_table import build_adaptation_rows
from morphdb.reporting.labels import load_model_labels
from morphdb.reporting.leaderboard import Leaderboard, load_base_models, load_leaderboards
from morphdb.reporting.leaderboard_notes import list_model_notes
from morphdb.reporting.leaderboard_table import WINNER_NOTE
from morphdb.reporting.report_data import Titles, encode_grid_data, read_asset
from morphdb.reporting.word_scores import select_test_set
from morphdb.storage.dataset_kinds import LEXICONS, SIMILARITY_SETS
from morphdb.storage.scripts import load_query
from morphdb.storage.study import Study

type Frames = Mapping[str, pl.DataFrame]  # results, by the name of the query

# The page prints each query below the section that was built from its rows.
LONG_QUERIES = ("summary", "verdicts", "agreement", "tags", "layers", "settings")  # in sql/queries
SHORT_QUERIES = {
    "adaptations": "FROM adaptations",
    "similarity": "FROM held_out_word_similarity",
    "morphosim": "SELECT * EXCLUDE (key) FROM held_out_morphosim ORDER BY ALL",
}
PAIR_SETS_QUERY = "SELECT language, pair_set FROM pair_sets ORDER BY 1, source = 'rule', 2"


def write_report(study: Study, path: Path) -> None:
    resolve_models(study)  # raises if the study has no model
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(_render_report(study), "utf-8")


def _render_report(study: Study) -> str:
    queries = {name: load_query(f"report_{name}") for name in LONG_QUERIES} | SHORT_QUERIES
    frames = {name: study.store.fetch_frame(query) for name, query in queries.items()}
    labels = load_model_labels(study)
    probes, analogies = (load_leaderboards(study, metric.name) for metric in (PROBE, ANALOGY))
    main_analogies = [entry for entry in analogies if not entry.held_out_model]
    is_multilingual = study.store.fetch_value("SELECT count(*) > 1 FROM languages")
    title_format = "{1} ({0})" if is_multilingual else "{1}"
    pair_sets = study.store.fetch_frame(PAIR_SETS_QUERY)
    titles = {key: title_format.format(*key) for key in pair_sets.rows()}
    layers = frames["layers"].join(load_base_models(study), "model", maintain_order="left")
    adaptations = frames["adaptations"].partition_by("language", "model", "parent", as_dict=True)
    return _load_template().render(
        style=Markup(read_asset("page.css")),
        script=Markup(read_asset("evidence.js") + read_asset("grid.js")),
        data=len(frames["verdicts"]) and encode_grid_data(study, frames["verdicts"], titles),
        queries=queries | {"inputs": build_input_query()},
        model_styles=palette.get_model_styles(study),
        titles=titles,
        verdict_colours=palette.VERDICT_COLOURS,
        verdict_descriptions=formatting.VERDICT_DESCRIPTIONS,
        version=version.VERSION,
        labels=labels,
        probes=probes,
        probe_charts=dict(_iter_probe_charts(study, probes)),
        analogies=analogies,
        main_analogies=main_analogies,
        layer_tables=_load_layer_tables(study, [*probes, *analogies]),
        layer_curves=list(_iter_layer_curves(layers, main_analogies, titles)),
        adaptations={key: build_adaptation_rows(rows) for key, rows in adaptations.items()},
        pair_sets=list(_iter_pair_set_sections(frames, titles, labels)),
        lexicons=list(_iter_lexicon_sections(study, frames, title_format, labels)),
        similarity=list(_iter_similarity_sections(study, frames["similarity"])),
        inputs=_iter_portable_inputs(study),
        commands=build_rebuild_commands(study, portable=True),
        settings=_to_rows(frames["settings"])[0],
    )


def _load_template() -> jinja2.Template:
    def to_filter(formatter: Callable[..., str]) -> Callable[..., str]:
        return lambda row, name: formatter(*attrgetter(*intervals.list_interval_columns(name))(row))

    def escape_value(value: object) -> object:
        return formatting.escape_control_characters(value) if type(value) is str else value

    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(read_asset),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=escape_value,  # runs on every printed value, before HTML escaping
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "format_count": formatting.format_count,
        "format_list": formatting.format_list,
        "format_number": format,
        "format_share": intervals.format_percentage,
        "format_percentage": to_filter(intervals.format_percentage),
        "format_correlation": to_filter(intervals.format_correlation),
        # A shell would take a leading SQL comment for an option. Markup keeps the line breaks.
        "format_sql": lambda query: Markup.escape(re.sub(r"(?m)^--.*\n", "", query).strip()),
    }
    environment.globals |= {
        "leaderboard_text": leaderboard_text,
        "leaderboard_columns": leaderboard_columns,
        "winner_note": WINNER_NOTE,
    }
    return environment.get_template("page.html")


def _to_rows(frame: pl.DataFrame) -> list[SimpleNamespace]:
    """Return the rows of `frame` with the columns as attributes, for the templates only."""
    return [SimpleNamespace(row) for row in frame.iter_rows(named=True)]


def _group_rows(frame: pl.DataFrame, *columns: str) -> dict[Any, list[SimpleNamespace]]:
    return {key: _to_rows(rows) for key, rows in frame.partition_by(columns, as_dict=True).items()}


def _load_layer_tables(study: Study, leaderboards: Sequence[Leaderboard]) -> list[Leaderboard]:
    """Return the unfolded version of each of `leaderboards` that has folded layers."""
    metrics = dict.fromkeys(entry.metric.name for entry in leaderboards if entry.has_folded_layers)
    tables = (load_leaderboards(study, metric, all_layers=True) for metric in metrics)
    return [
        entry
        for entry in chain.from_iterable(tables)
        if len(entry.compared_rows) < len(entry.model_rows) and not entry.held_out_model
    ]


def _iter_probe_charts(
    study: Study, probes: Sequence[Leaderboard]
) -> Iterator[tuple[tuple[str, str], dict[str, str]]]:
    """Yield each probe set's key, with its charts as base64 SVG by their descriptions."""
    for leaderboard in probes:
        if leaderboard.held_out_model or not leaderboard.compared_rows:
            continue
        from morphdb.reporting.charts import make_chart, render_svg

        draw_chart = partial(
            make_chart, study, language=leaderboard.language, probe_set=leaderboard.dataset
        )
        charts = {"Probe accuracy by task": draw_chart("probe")}
        if leaderboard.has_folded_layers:
            curves = draw_chart("layers", metric=PROBE.name)
            charts = {"Probe accuracy by layer": curves} | charts
        images = {
            name: base64.b64encode(render_svg(chart).encode()) for name, chart in charts.items()
        }
        yield leaderboard.key, {name: image.decode() for name, image in images.items()}


def _iter_layer_curves(
    layers: pl.DataFrame, leaderboards: Sequence[Leaderboard], titles: Titles
) -> Iterator[SimpleNamespace]:
    """Yield a curve for each pair set and each `layer_series` that has several layers."""
    for leaderboard in leaderboards:
        scores = layers.filter(language=leaderboard.language, pair_set=leaderboard.dataset)
        title = titles[leaderboard.key]
        baseline = next((row.score for row in leaderboard.rows if row.is_baseline), None)
        for (name,), rows in _group_rows(scores, "layer_series").items():
            if len(rows) > 1:
                yield SimpleNamespace(name=name, title=title, rows=rows, spelling_score=baseline)


def _iter_pair_set_sections(
    frames: Frames, titles: Titles, labels: Mapping[str, str]
) -> Iterator[SimpleNamespace]:
    label = pl.col("model").replace(labels)
    for (language, pair_set), title in titles.items():
        summary, verdicts, agreement = (
            frames[name].filter(language=language, pair_set=pair_set)
            for name in ("summary", "verdicts", "agreement")
        )
        if len(summary):
            yield SimpleNamespace(
                title=title,
                findings=findings.describe_pair_set(
                    summary.with_columns(label), verdicts.with_columns(label), agreement
                ),
                summary=_to_rows(summary),
                agreement=_to_rows(agreement),
            )


def _iter_lexicon_sections(
    study: Study, frames: Frames, title_format: str, labels: Mapping[str, str]
) -> Iterator[SimpleNamespace]:
    """Yield the tag scores of each lexicon and test set, with other scores for comparison."""

    def index_rows(frame: pl.DataFrame, language: str, test_set: str | None) -> dict[str, dict]:
        groups = _group_rows(select_test_set(frame.filter(language=language), test_set), "dataset")
        return {name: {row.model: row for row in rows} for (name,), rows in groups.items()}

    if frames["tags"].is_empty():
        return
    learned = study.store.fetch_frame(load_query("learned_by_test_set"))
    tags = frames["tags"].with_columns(label=pl.col("model").replace(labels))
    morphosim = _group_rows(frames["morphosim"], "language", "lexicon", "test_set", "model")
    for key, scores in tags.partition_by("language", "lexicon", "test_set", as_dict=True).items():
        language, lexicon, test_set = key
        notes = list_model_notes(study, LEXICONS, language, lexicon, scores["model"])
        yield SimpleNamespace(
            title=title_format.format(language, lexicon),
            findings=findings.describe_tag_accuracy(scores) + notes,
            rows=_to_rows(scores),
            morphosim={model: morphosim.get((*key, model), []) for model in scores["model"]},
            learned=index_rows(learned, language, test_set),
            similarity=index_rows(frames["similarity"], language, test_set),
        )


def _iter_similarity_sections(study: Study, scores: pl.DataFrame) -> Iterator[SimpleNamespace]:
    for (language, name, _), rows in _group_rows(scores, "language", "dataset", "test_set").items():
        notes = list_model_notes(
            study, SIMILARITY_SETS, language, name, [row.model for row in rows]
        )
        yield SimpleNamespace(language=language, name=name, rows=rows, notes=notes)


def _iter_portable_inputs(study: Study) -> Iterator[InputStatus]:
    """Yield the inputs without local directory names, which a shared report must not disclose."""
    file_names = get_portable_file_names(study)
    directories = {path.removesuffix(name) for path, name in file_names.items()} - {"/", ""}
    for row in list_input_statuses(study):
        source, notes = row.source or "", row.notes
        for directory in sorted(directories, key=len, reverse=True):
            notes = [note.replace(directory, "") for note in notes]
        yield replace(row, source=file_names.get(source, source), notes=notes)
