"""The theme, titles, axes, tooltips and data serialisation that all charts share.

User text enters a specification only through this module, and only as a value: never as a field
name or an expression, where dots, brackets and quotes are syntax.
"""

import json
import math
import re
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import astuple
from itertools import batched
from typing import Any

import altair as alt
import polars as pl

from morphdb.datasets.pair_set import MIN_PAIRS
from morphdb.formatting import escape_control_characters, format_range
from morphdb.reporting.charts.selection import ChartSelection
from morphdb.reporting.palette import ModelStyle

TEXT_COLOUR, GREY, LIGHT_GREY = "#1f2933", "#616e7c", "#cbd2d9"
BAR_SHAPE, CROSS_SHAPE = "M0,-1.4V1.4", "M-.9,-.9L.9,.9M-.9,.9L.9,-.9"
ROW_HEIGHT = 17  # pixels per row of a dot plot
MAX_ROWS = 60  # rows that fit on a page
SUBTITLE_WIDTH = 105  # characters
LABEL_LIMIT = 640  # pixels; tag bundles often differ only at their end
FEW_PAIRS_NOTE = f"Pale marks are based on fewer than {MIN_PAIRS} pairs."
# Vega fails on a title that equals a property of JavaScript's Object.prototype.
PROTOTYPE_PROPERTY = re.compile(
    r"constructor|hasOwnProperty|isPrototypeOf|propertyIsEnumerable|to(Locale)?String|valueOf"
    r"|__(define|lookup)[GS]etter__"
)
THEME = {
    "font": "Helvetica, Arial, Liberation Sans, sans-serif",
    "view": {"stroke": None},
    "mark": {"aria": False},  # Vega-Lite would build descriptions as expressions, from axis titles
    "title": {"color": TEXT_COLOUR, "subtitleColor": GREY, "anchor": "start"},
    "axis": {
        "labelColor": TEXT_COLOUR,
        "labelFontSize": 11,
        "labelLimit": LABEL_LIMIT,
        "titleColor": TEXT_COLOUR,
        "titleFontSize": 11,
        "titleFontWeight": "normal",
        "domainColor": LIGHT_GREY,
        "tickColor": LIGHT_GREY,
        "gridColor": "#edf0f3",
    },
    "legend": {"labelFontSize": 11, "labelLimit": LABEL_LIMIT, "titleFontWeight": "normal"},
}
COLUMN_LABELS = {  # (title, d3 number format); the format of a text column is empty
    **{name: (name.title(), "") for name in ("model", "relation", "solver", "verdict")},
    **{name: (name.title(), "") for name in ("root", "tag", "word")},
    **{name: (name.title(), ".1%") for name in ("accuracy", "learned", "score", "share")},
    "coverage": ("Coverage", ".0%"),
    "derived": ("Derived word", ""),
    "epoch": ("Epoch", "d"),
    "error_reduction": ("Error reduction", ".1%"),
    "k": ("Neighbours", ","),
    "lookalike_score": ("Score of the spelling control", ".1%"),
    "loss": ("Loss per token", ".3f"),
    "mean_distance": ("Mean Hamming distance", ".3f"),
    "mean_offset_accuracy": ("Found by the mean offset", ".1%"),
    "n_pairs": ("Pairs", ","),
    "n_questions": ("Questions", ","),
    "n_relations": ("Relations", ","),
    "n_tokens": ("Tokens", ","),
    "nearest_accuracy": ("Found by the nearest word", ".1%"),
    "offset_concentration": ("Mean cosine of two offsets", ".3f"),
    "perplexity": ("Perplexity", ",.1f"),
    "spearman": ("Spearman correlation", ".2f"),
    "spelling_accuracy": ("Accuracy of the spelling baseline", ".1%"),
    "twin_score": ("Score of the untrained baseline", ".1%"),
    "untrained_accuracy": ("Accuracy of the untrained baseline", ".1%"),
}
COLUMN_LABELS |= {
    f"{name}_{bound}": (title, COLUMN_LABELS[name][1])
    for name in ("accuracy", "error_reduction", "learned", "mean_distance", "score", "spearman")
    for bound, title in (("low", "95% interval from"), ("high", "95% interval to"))
}


type Panel = alt.TopLevelMixin


class ScriptSafeJSON(json.JSONEncoder):
    """A JSON encoder that escapes `<`, so that its output can't close a script element."""

    def encode(self, value: Any) -> str:
        return super().encode(value).replace("<", "\\u003c")


class Figure(alt.VConcatChart):
    """An Altair chart whose notebook output escapes words such as `</script>`."""

    def _repr_mimebundle_(self, *args: Any, **options: Any) -> Any:
        renderer = alt.renderers.get()
        if isinstance(renderer, alt.utils.display.HTMLRenderer):
            spec = self.to_dict(context={"pre_transform": False})
            return renderer(spec, json_kwds={"cls": ScriptSafeJSON})
        return super()._repr_mimebundle_(*args, **options)


def create_figure(selection: ChartSelection, rows: list[Any], title: str, *notes: str) -> Figure:
    """Return `rows` stacked under `title`, with `notes` and the selection's notes as subtitle."""
    heading = alt.Title(
        wrap_text(title, SUBTITLE_WIDTH * 2 // 3),
        subtitle=wrap_text(" ".join([*notes, *selection.notes]), SUBTITLE_WIDTH),
        fontSize=16,
        subtitleFontSize=11.5,
        subtitleLineHeight=15,
        subtitlePadding=6,
        offset=16,
    )
    return Figure(vconcat=rows, title=heading, config=THEME, padding=14, spacing=22)


def merge_figures(figures: Sequence[Figure]) -> Figure:
    """Append the other figures to the first and return it. A repeated subtitle is omitted."""
    first, *others = figures
    for other in others:
        if other.title["subtitle"] == first.title["subtitle"]:
            other.title["subtitle"] = alt.Undefined
        layout = {name: other[name] for name in ("title", "spacing", "resolve")}
        first.vconcat.append(alt.vconcat(*other.vconcat, **layout))
    return first


def group_panels(panels: Sequence[Any], column_count: int) -> list[alt.HConcatChart]:
    return [alt.hconcat(*row, spacing=24) for row in batched(panels, column_count, strict=False)]


def create_panel_title(text: str, *details: str, width: int) -> alt.Title:
    """Return a title, with `details` as subtitle, wrapped for a panel of `width` pixels."""
    subtitle = [line for detail in details for line in wrap_text(detail, max(32, width // 5))]
    return alt.Title(
        wrap_text(text, max(32, width // 7)),
        subtitle=subtitle or alt.Undefined,
        fontSize=12,
        subtitleFontSize=10.5,
        frame="group",
        offset=6,
    )


def create_chart(frame: pl.DataFrame) -> alt.Chart:
    """Return a chart of `frame` as inline values, which Altair's 5,000-row limit doesn't cover."""
    rows = [{key: _serialize_value(row[key]) for key in row} for row in frame.to_dicts()]
    return alt.Chart({"values": rows})


def draw_baseline(chart: alt.Chart, label: str, **text_position: Any) -> list[alt.Chart]:
    """Return the layers of a dashed rule at the value that `chart` encodes, and of its `label`."""
    rule = chart.mark_rule(color=GREY, strokeDash=[3, 3])
    return [rule, chart.mark_text(text=label, color=GREY, **text_position)]


def create_scale(names: Iterable[str], values: Sequence[Any] | None = None) -> alt.Scale:
    """Return a categorical scale with `names`, in order, as its domain and `values` as range."""
    domain = list(map(escape_control_characters, names))
    return alt.Scale(domain=domain, range=values or alt.Undefined)


def encode_models(models: Sequence[ModelStyle], column: str = "model") -> dict[str, Any]:
    """Return the `color` and `shape` channels for `column`, which has the names of `models`."""
    names, colours, shapes = zip(*map(astuple, models), strict=True)
    legend = alt.Legend(title="Model", symbolLimit=0)
    return {
        "color": alt.Color(f"{column}:N", legend=legend, scale=create_scale(names, colours)),
        "shape": alt.Shape(f"{column}:N", legend=legend, scale=create_scale(names, shapes)),
    }


def encode_percentage[Channel: (alt.X, alt.Y)](
    channel: type[Channel], column: str, values: Iterable[float | None] = ()
) -> Channel:
    """Return a position channel for `column`, from 0% or the lowest of `values` to 100%."""
    minimum = min([0, *filter(None, values)])
    step = 0.25 * math.ceil(max(1, (1 - minimum) / 1.5))
    ticks = [step * index for index in range(math.ceil(minimum / step), int(1 / step) + 1)]
    axis = alt.Axis(format="%", values=ticks, labelFlush=False)
    title, scale = COLUMN_LABELS[column][0], alt.Scale(domain=[minimum, 1], nice=False)
    return channel(field=column, type="quantitative", title=title, scale=scale, axis=axis)


def add_relation_labels(frame: pl.DataFrame) -> pl.DataFrame:
    """Return `frame` with a column `label`: the relation and the range of its pair counts."""
    sizes = frame.group_by("relation").agg("n_pairs").rows()
    labels = {relation: f"{relation}  ({format_range(counts)})" for relation, counts in sizes}
    return frame.with_columns(label=pl.col("relation").replace_strict(labels))


def encode_rows(labels: Iterable[str], title: str | None, *, grid: bool = True) -> alt.Y:
    """Return the y channel for the column `label`. If `title` is None, the labels are hidden."""
    axis = alt.Axis(
        title=title or " ",  # a blank title keeps the titles of adjacent panels aligned
        labels=title is not None,
        grid=grid,
        ticks=False,
        domain=False,
        labelPadding=8,
        titleAngle=0,
        titleAlign="right",
        titleBaseline="bottom",
        titleColor=GREY,
        titleX=-8,
        titleY=-4,
    )
    return alt.Y("label:N", scale=create_scale(labels), axis=axis)


def create_tooltips(*columns: str, **extra_labels: str | tuple[str, str]) -> list[alt.Tooltip]:
    """Return tooltips for `columns` of COLUMN_LABELS, then for each title or (title, format)."""
    tooltips = []
    for name, label in ({name: COLUMN_LABELS[name] for name in columns} | extra_labels).items():
        title, number_format = (label, "") if isinstance(label, str) else label
        shorthand = f"{name}:{'Q' if number_format else 'N'}"
        tooltips.append(alt.Tooltip(shorthand, title=title, format=number_format or alt.Undefined))
    return tooltips


def wrap_text(text: str, width: int) -> list[str]:
    lines = textwrap.wrap(escape_control_characters(text), width, break_on_hyphens=False)
    return [f"{line} " if PROTOTYPE_PROPERTY.fullmatch(line) else line for line in lines]


def _serialize_value(value: Any) -> Any:
    if isinstance(value, float):
        return float(f"{value:.6g}") if math.isfinite(value) else None  # JSON has no NaN
    return escape_control_characters(value) if isinstance(value, str) else value
