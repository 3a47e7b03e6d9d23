"""The registry of chart kinds, and the export of charts to files that work offline."""

import html
import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import altair as alt
import vl_convert
from altair.utils.schemapi import debug_mode

from morphdb.datasets.language_codes import normalize_language_code
from morphdb.errors import MorphDBError, create_unknown_name_error, validate_integer
from morphdb.filesystem import get_cache_directory, write_atomically
from morphdb.reporting.charts.accuracy import draw_accuracy
from morphdb.reporting.charts.agreement import draw_agreement
from morphdb.reporting.charts.curves import draw_morphosim, draw_training
from morphdb.reporting.charts.distributions import draw_distributions
from morphdb.reporting.charts.figure import Figure, ScriptSafeJSON, merge_figures
from morphdb.reporting.charts.layers import draw_layers
from morphdb.reporting.charts.leaderboard import draw_leaderboard
from morphdb.reporting.charts.probe import draw_probe
from morphdb.reporting.charts.projections import draw_offsets, draw_tags
from morphdb.reporting.charts.relations import draw_ranks, draw_verdicts
from morphdb.reporting.charts.selection import ChartSelection, select_dataset, select_models
from morphdb.settings import METRICS
from morphdb.storage.study import Study


class ChartKind(NamedTuple):
    draw_figure: Callable[[ChartSelection], Figure]
    options: tuple[str, ...]  # the accepted options, besides those that every kind accepts
    figure_per_affix: bool = False


AFFIX_OPTIONS = "affix", "pair_set"
METRIC_OPTIONS = "metric", "probe_set"
CHARTS = {
    "distributions": ChartKind(draw_distributions, AFFIX_OPTIONS, figure_per_affix=True),
    "leaderboard": ChartKind(draw_leaderboard, ("pair_set", *METRIC_OPTIONS)),
    "layers": ChartKind(draw_layers, AFFIX_OPTIONS + METRIC_OPTIONS, figure_per_affix=True),
    "probe": ChartKind(draw_probe, ("probe_set",)),
    "ranks": ChartKind(draw_ranks, AFFIX_OPTIONS),
    "accuracy": ChartKind(draw_accuracy, AFFIX_OPTIONS),
    "verdicts": ChartKind(draw_verdicts, AFFIX_OPTIONS),
    "agreement": ChartKind(draw_agreement, ("pair_set",)),
    "offsets": ChartKind(draw_offsets, AFFIX_OPTIONS, figure_per_affix=True),
    "tags": ChartKind(draw_tags, ("lexicon",)),
    "morphosim": ChartKind(draw_morphosim, ("lexicon",)),
    "training": ChartKind(draw_training, ()),
}

# The metrics in which one of the models $1 has a score, in the language $2 unless that is NULL.
SCORED_METRICS = """
    SELECT DISTINCT metric FROM (
        SELECT 'probe' AS metric, language, model FROM probe_leaderboard WHERE NOT is_baseline
        UNION ALL SELECT 'analogy', language, model FROM leaderboard WHERE NOT is_baseline
    )
    WHERE list_contains($1, model) AND language = coalesce($2, language) ORDER BY metric DESC
"""
MIN_PANEL_PIXELS, MAX_PANEL_PIXELS = 50, 2000
VEGA_LITE_VERSION = ".".join(alt.VEGALITE_VERSION.split(".")[:2])
PNG_SCALE = 2
HTML_TEMPLATE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<link rel="icon" href="data:,">
<style>#chart, #chart svg.marks {{box-sizing: border-box; max-width: 100%; height: auto}}</style>
<div id="chart"></div>
<script>{bundle}</script>
<script>
const actions = {{export: true, source: false, compiled: false, editor: false}};
const file = decodeURIComponent(location.pathname.split("/").pop()).replace(/\\.html$/i, "");
const options = {{renderer: "svg", actions, downloadFileName: file || "morphdb", scaleFactor: 2}};
vegaEmbed("#chart", {spec}, options).catch(console.error);
</script>
</html>
"""


def make_chart(
    study: Study,
    kind: str,
    *,
    models: str | Sequence[str] | None = None,
    language: str | None = None,
    width: int | None = None,
    height: int | None = None,
    affix: str | Sequence[str] | None = None,
    pair_set: str | None = None,
    lexicon: str | None = None,
    probe_set: str | None = None,
    metric: str | None = None,
) -> Figure:
    """Return the chart named `kind`. `width` and `height` are those of one panel, in pixels."""
    options = {"affix": affix, "pair_set": pair_set, "lexicon": lexicon, "probe_set": probe_set}
    _validate_options(study, kind, options | {"metric": metric})
    chart_kind, selection = CHARTS[kind], select_models(study, models)
    selection.width = _validate_panel_size("width", width)
    selection.height = _validate_panel_size("height", height)
    if "metric" in chart_kind.options:
        metrics = _list_metrics(selection, metric, language, options)
    else:
        metrics = ["probe" if kind == "probe" else "analogy"]
    selection.metric = metrics[0]
    if kind == "leaderboard":  # may show both metrics, and several languages and datasets
        filters = {"language": language, "dataset": probe_set or pair_set}
        selection.filters = {column: value for column, value in filters.items() if value}
    elif selection.metric == "probe":
        select_dataset(selection, "probe_set", probe_set or pair_set, language, None)
    elif "pair_set" in chart_kind.options:
        select_dataset(selection, "pair_set", pair_set, language, affix)
    elif "lexicon" in chart_kind.options:
        select_dataset(selection, "lexicon", lexicon, language, affix)
    selections = selection.split_by_affix() if chart_kind.figure_per_affix else [selection]
    if kind == "leaderboard":
        selections = [replace(selection, metric=name) for name in metrics]
    with debug_mode(False):  # in debug mode, Altair validates every object on construction
        return merge_figures(list(map(chart_kind.draw_figure, selections)))


def _list_metrics(
    selection: ChartSelection, metric: str | None, language: str | None, options: dict[str, Any]
) -> list[str]:
    """Return the metric that the options imply, or else those with scores, the probe first."""
    if metric is not None and metric not in METRICS:
        raise create_unknown_name_error("metric", str(metric), METRICS)
    has_affix, has_pair_set, has_probe_set = (
        options[name] is not None for name in ("affix", "pair_set", "probe_set")
    )
    if has_probe_set and (has_affix or has_pair_set or metric == "analogy"):
        raise MorphDBError(
            "--probe-set selects the probe, but --affix, --pair-set and --metric analogy select "
            "analogies. Draw each chart alone."
        )
    if has_affix and metric == "probe":
        raise MorphDBError("The probe has no affixes. Omit --affix, or use --metric analogy.")
    if metric or has_affix or has_pair_set or has_probe_set:
        return [metric or ("probe" if has_probe_set else "analogy")]
    params = selection.model_names, language and normalize_language_code(language)
    return selection.study.store.fetch_column(SCORED_METRICS, *params) or ["analogy"]


def _validate_options(study: Study, kind: str, options: dict[str, object]) -> None:
    if kind not in CHARTS:
        query = "SELECT 1 FROM affix_pairs WHERE trim(relation, '-') = trim(?, '-')"
        if study.store.fetch_value(query, kind):
            raise MorphDBError(f"{kind!r} is an affix, not a kind of chart. Use --affix={kind}.")
        raise create_unknown_name_error("chart", kind, CHARTS)
    for option, value in options.items():
        if value is not None and option not in CHARTS[kind].options:
            accepting_kinds = ", ".join(name for name in CHARTS if option in CHARTS[name].options)
            raise MorphDBError(
                f"The {kind} chart does not accept --{option.replace('_', '-')}. "
                f"Omit the option, or draw one of {accepting_kinds}."
            )


def _validate_panel_size(name: str, pixels: int | None) -> int | None:
    if pixels is None:
        return None
    if (pixels := validate_integer(name, pixels, MIN_PANEL_PIXELS)) > MAX_PANEL_PIXELS:
        raise MorphDBError(f"{name} must be at most {MAX_PANEL_PIXELS:,} pixels; got {pixels:,}.")
    return pixels


def save_chart(chart: alt.TopLevelMixin, path: Path) -> None:
    """Write `chart` as HTML, PNG, SVG, PDF or Vega-Lite JSON, according to the suffix of `path`."""
    render = RENDERERS.get(path.suffix.lower())
    if render is None:
        raise MorphDBError(f"Unknown chart format of {path}. Use a suffix: {', '.join(RENDERERS)}.")
    with write_atomically(path) as temporary_path:
        # Schema validation would take most of the time, and the tests validate every kind.
        content = render(chart.to_dict(validate=False))
        temporary_path.write_bytes(content.encode() if isinstance(content, str) else content)


def render_svg(chart: alt.TopLevelMixin) -> str:
    return _render_svg(chart.to_dict(validate=False))


def _render_html(spec: dict[str, Any]) -> str:
    title, spec_json = " ".join(spec["title"]["text"]), json.dumps(spec, cls=ScriptSafeJSON)
    return HTML_TEMPLATE.format(title=html.escape(title), bundle=_load_bundle(), spec=spec_json)


def _load_bundle() -> str:
    """Return the Vega libraries as one script, which is cached since bundling takes seconds."""
    name = f"vega-lite-{VEGA_LITE_VERSION}-{vl_convert.__version__}.js"  # type: ignore[attr-defined]
    with suppress(OSError, UnicodeError, MorphDBError):
        return (get_cache_directory("charts") / name).read_text("utf-8")
    script = vl_convert.javascript_bundle(vl_version=VEGA_LITE_VERSION)  # type: ignore[call-arg]
    with suppress(OSError, MorphDBError):  # the cache is optional
        cache_path = get_cache_directory("charts") / name
        with write_atomically(cache_path) as temporary_path:
            temporary_path.write_text(script, "utf-8")
    return script


def _render_svg(spec: dict[str, Any]) -> str:
    svg = vl_convert.vegalite_to_svg(spec, VEGA_LITE_VERSION)
    if "<text" not in svg:  # on an error, Vega only logs it and returns an empty image
        raise MorphDBError("Vega rendered an empty chart. Try other models, or save it as .json.")
    return svg


RENDERERS: dict[str, Callable[[dict[str, Any]], str | bytes]] = {
    ".html": _render_html,
    ".png": lambda spec: vl_convert.svg_to_png(_render_svg(spec), PNG_SCALE),
    ".svg": _render_svg,
    ".pdf": lambda spec: vl_convert.svg_to_pdf(_render_svg(spec)),
    ".json": json.dumps,
}
