"""The `leaderboard` chart: the ranking of one metric, with intervals and controls."""

import altair as alt
import polars as pl

from morphdb.commands.names import build_leaderboard_query
from morphdb.errors import MorphDBError
from morphdb.formatting import format_list
from morphdb.reporting.charts import figure
from morphdb.reporting.charts.figure import Figure, create_chart, create_figure, create_tooltips
from morphdb.reporting.charts.metrics import (
    METRIC_DISPLAYS,
    SPELLING_LABEL,
    UNTRAINED_LABEL,
    MetricDisplay,
)
from morphdb.reporting.charts.selection import ChartSelection
from morphdb.reporting.intervals import format_column, list_interval_columns
from morphdb.reporting.leaderboard import Leaderboard, load_leaderboards
from morphdb.reporting.leaderboard_text import (
    FOLDED_LAYERS_NOTE,
    describe_leaderboard,
    describe_test_set,
)

WIDTH = 290
CONTROL_SHAPES = {"spelling control": figure.BAR_SHAPE, UNTRAINED_LABEL: figure.CROSS_SHAPE}
TITLES = {
    "probe": "Which model is the best input for a tagger?",
    "analogy": "In which model are affixes most like directions?",
}


def draw_leaderboard(selection: ChartSelection) -> Figure:
    """Return a row of two panels per language, dataset and test set."""
    study, metric, names = selection.study, selection.metric, selection.model_names
    language, dataset = (selection.filters.get(key) for key in ("language", "dataset"))
    build_leaderboard_query(study, language, dataset, metric)  # raises if nothing is ranked
    leaderboards = load_leaderboards(
        study,
        metric,
        language=language,
        dataset=dataset,
        all_layers=selection.has_explicit_models,
        models=names,
    )
    if not leaderboards:
        raise MorphDBError(
            f"No leaderboard has a score for {format_list(names)}. See `leaderboard`."
        )
    return create_figure(
        selection,
        [_draw_ranking(selection, leaderboard) for leaderboard in leaderboards],
        TITLES[metric],
        METRIC_DISPLAYS[metric].note,
        "Lines are 95% intervals; models that can't be told apart share a rank.",
        *[FOLDED_LAYERS_NOTE] * any(leaderboard.has_folded_layers for leaderboard in leaderboards),
    ).resolve_scale(shape="independent")  # rows differ in their controls


def _draw_ranking(selection: ChartSelection, leaderboard: Leaderboard) -> alt.HConcatChart:
    display = METRIC_DISPLAYS[selection.metric]
    colours = {model.name: model.colour for model in selection.models}
    rank = pl.col("rank").cast(pl.String).fill_null("-")
    rows = leaderboard.frame.filter(~pl.col("is_baseline")).with_columns(
        label=pl.format("{}. {}", rank, "label"),
        colour=pl.col("model").replace_strict(colours),
    )
    width, height = selection.get_panel_size(WIDTH, alt.Step(figure.ROW_HEIGHT + 7))
    panels = []
    for index, measure in enumerate(display.measures):
        x = figure.encode_percentage(alt.X, measure, [*rows[measure], *rows[f"{measure}_low"]])
        y = figure.encode_rows(rows["label"], None if index else "Rank and model")
        layers = _draw_scores(rows, display, measure, x, y)
        if measure == display.raw_measure:
            spelling = leaderboard.frame.filter("is_baseline").select("model", measure)
            layers += figure.draw_baseline(create_chart(spelling).encode(x), SPELLING_LABEL, y=-7)
            layers.append(_draw_controls(rows, display, y))
        else:
            zero = create_chart(pl.DataFrame({measure: [0.0]})).encode(x)
            layers.insert(0, zero.mark_rule(color=figure.GREY, strokeDash=[3, 3]))
        panels.append(alt.layer(*layers, width=width, height=height))
    heading, subtitle = describe_test_set(leaderboard), " ".join(describe_leaderboard(leaderboard))
    title = figure.create_panel_title(heading[0].upper() + heading[1:], subtitle, width=2 * width)
    return alt.hconcat(*panels, title=title, spacing=24)


def _draw_scores(
    rows: pl.DataFrame, display: MetricDisplay, measure: str, x: alt.X, y: alt.Y
) -> list[alt.Chart]:
    """Return the layers that show the column `measure` as an interval, a dot and text."""
    columns = "model", *list_interval_columns(measure), "coverage", display.metric.count_column
    rows = rows.select(*columns, "label", "colour", text=pl.Series(format_column(rows, measure)))
    base = create_chart(rows).encode(y, tooltip=create_tooltips(*columns))
    colour = alt.Color("colour:N", scale=None)
    intervals = base.encode(x=x.field(f"{measure}_low"), x2=f"{measure}_high:Q", color=colour)
    return [
        intervals.mark_rule(strokeWidth=2),
        base.mark_circle(size=60, opacity=1).encode(x=x, color=colour),
        base.mark_text(x="width", dx=8, align="left", color=figure.TEXT_COLOUR).encode(
            text="text:N"
        ),
    ]


def _draw_controls(rows: pl.DataFrame, display: MetricDisplay, y: alt.Y) -> alt.Chart:
    measure = display.raw_measure
    controls = rows.unpivot(list(display.controls), index=["model", "label"]).drop_nulls("value")
    controls = controls.rename({"value": measure}).with_columns(
        mark=pl.col("variable").replace(display.controls)
    )
    marks = controls["mark"].unique(maintain_order=True).to_list()
    scale = figure.create_scale(marks, [CONTROL_SHAPES[mark] for mark in marks])
    legend = alt.Legend(title="A model's controls", orient="bottom") if marks else None
    chart = create_chart(controls).encode(
        y,
        x=f"{measure}:Q",
        shape=alt.Shape("mark:N", scale=scale, legend=legend),
        tooltip=create_tooltips("model", measure, mark="Control"),
    )
    return chart.mark_point(color=figure.TEXT_COLOUR, strokeWidth=1.2, size=60, opacity=1)
