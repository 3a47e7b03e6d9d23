"""The `layers` chart: every model's scores by layer in one panel, with the baselines."""

from collections.abc import Sequence
from typing import Any

import altair as alt
import polars as pl

from morphdb.errors import MorphDBError
from morphdb.formatting import format_count, format_list
from morphdb.reporting.charts import figure
from morphdb.reporting.charts.figure import Figure, create_chart, create_figure, create_tooltips
from morphdb.reporting.charts.metrics import (
    METRIC_DISPLAYS,
    SINGLE_RELATION,
    SPELLING_LABEL,
    UNTRAINED_LABEL,
    MetricDisplay,
)
from morphdb.reporting.charts.selection import ChartSelection, describe_test_set
from morphdb.reporting.intervals import list_interval_columns
from morphdb.reporting.leaderboard import load_base_models
from morphdb.reporting.palette import ModelStyle, assign_model_styles

WIDTH, HEIGHT = 380, 280
MAX_TICKS = 14
# In pixels: the distance between the intervals of two models, and the width of a named column.
DODGE_STEP, COLUMN_WIDTH = 4, 40
LINE_DASHES: dict[str, Any] = {
    SPELLING_LABEL: [5, 3],
    UNTRAINED_LABEL: [1.5, 2.5],
    "spelling control": [7, 3, 1.5, 3],
}
OUTPUT_COLUMN, STATIC_COLUMN = "output", "static"
TITLES = {"probe": "Which layer should a tagger read?", "analogy": "Derived words found by layer"}


def draw_layers(selection: ChartSelection) -> Figure:
    """Return a row per test set, with a panel for each measure of the selection's metric."""
    relation, series = selection.filters.get("relation"), load_series(selection)
    display = SINGLE_RELATION if relation else METRIC_DISPLAYS[selection.metric]
    if series.filter(pl.col("model").is_in(selection.model_names))["layer"].is_null().all():
        raise MorphDBError(
            f"There are no layers among {format_list(selection.model_names)}. Add a transformer's "
            "layers with `ingest hf:ORG/NAME --layers all`."
        )
    scores = selection.fetch_with_baseline(display.test_sets).drop_nulls(display.raw_measure)
    scores = join_series(scores, series)
    if scores["layer"].is_null().all():
        raise MorphDBError(
            f"No layer is scored on {relation or selection.dataset_name}. `status` shows why a "
            f'model was skipped, and `sql "from {display.metric.view}"` lists the scores.'
        )
    selection.filter_models(scores["model"], "no score")
    selection.add_dataset_notes()
    names = series.sort("ordinal")["series"].unique(maintain_order=True)
    styles = assign_model_styles({name: index for index, name in enumerate(names)})
    rows = []
    for test_set, part in selection.split_test_sets(scores).items():
        shown_styles = [style for style in styles.values() if style.name in part["series"]]
        panels: list[Any] = [
            _draw_panel(selection, display, part, m, shown_styles) for m in display.measures
        ]
        items = format_count(max(part[display.metric.count_column]), display.metric.item_noun)
        title = figure.create_panel_title(describe_test_set(items, test_set), width=2 * WIDTH)
        rows.append(alt.hconcat(*panels, title=title, spacing=24))
    has_static_models = scores.filter(~pl.col("is_baseline"))["layer"].has_nulls()
    return create_figure(
        selection,
        rows,
        TITLES[selection.metric] + (f": {relation}" if relation else ""),
        display.note,
        "Bars are 95% intervals.",
        *["A static model has no layers, and is a horizontal line."] * has_static_models,
    ).resolve_scale(color="independent", shape="independent", strokeDash="independent")


def load_series(selection: ChartSelection) -> pl.DataFrame:
    """Return `model, series, layer, ordinal` for every model, with layers in order of depth.

    `series` is the label that all layers of a transformer share, or a static model's own label.
    """
    models = selection.study.store.fetch_frame(
        "SELECT model, layer, ordinal FROM stored_models "
        "ORDER BY try_cast(layer AS INTEGER) NULLS LAST, ordinal"
    )
    models = models.join(load_base_models(selection.study), "model", maintain_order="left")
    label = pl.col("model").replace(selection.labels)
    series = pl.when(pl.col("layer").is_null()).then(label).otherwise("layer_series")
    # A static model may have the name of a transformer whose layers are in the study.
    is_ambiguous = pl.col("layer").is_null() & (pl.len().over("series") > 1)
    return models.select("model", "layer", "ordinal", series=series).with_columns(
        series=pl.when(is_ambiguous).then(pl.col("series") + " (static)").otherwise("series")
    )


def join_series(scores: pl.DataFrame, series: pl.DataFrame) -> pl.DataFrame:
    """Return `scores` with the columns of `series`, in its order. A baseline's are null."""
    scores = scores.drop("layer", strict=False)
    series = series.with_columns(is_baseline=False).with_row_index("order")
    return scores.join(series, ["model", "is_baseline"], "left").sort("order", maintain_order=True)


def _draw_panel(
    selection: ChartSelection,
    display: MetricDisplay,
    scores: pl.DataFrame,
    measure: str,
    styles: Sequence[ModelStyle],
) -> figure.Panel:
    width, height = selection.get_panel_size(WIDTH, HEIGHT)
    rows, x = _assign_positions(scores.filter(~pl.col("is_baseline")), width)
    is_raw = measure == display.raw_measure
    controls = display.controls if is_raw else {}
    columns = list_interval_columns(measure)
    rows = rows.select(
        "model", "series", "layer", "x", *columns, *controls, display.metric.count_column
    )
    # Accuracy has a floor far above 0, so its axis starts at the lowest mark.
    y_scale = alt.Scale(zero=measure != "accuracy", nice=False, padding=10)
    y = alt.Y(field=measure, type="quantitative", title=figure.COLUMN_LABELS[measure][0])
    y = y.scale(y_scale).axis(format="~%", tickCount=6)
    channels = figure.encode_models(styles, "series")
    colour, is_static = channels["color"], pl.col("layer").is_null()
    curves = rows.filter(pl.col("layer") != OUTPUT_COLUMN)  # `output` is not a deeper layer
    points = create_chart(rows).encode(
        x, y, tooltip=create_tooltips("model", *columns, *controls, display.metric.count_column)
    )
    if is_raw:
        spelling = scores.filter("is_baseline").select("model", value=measure)
        layers = _draw_baselines(rows, spelling, controls, x, y.field("value"), colour)
    else:
        zero = create_chart(pl.DataFrame({measure: [0.0]})).encode(y=y)
        layers = [zero.mark_rule(color=figure.TEXT_COLOUR, strokeDash=LINE_DASHES[SPELLING_LABEL])]
    layers += [
        create_chart(rows.filter(is_static)).mark_rule(opacity=0.7).encode(y, colour),
        create_chart(curves).mark_line(strokeWidth=1.8).encode(x, y, colour),
        points.mark_rule(strokeWidth=1.4).encode(
            y=y.field(f"{measure}_low"), y2=f"{measure}_high:Q", color=colour
        ),
        points.mark_point(filled=True, size=42, opacity=1).encode(**channels),
    ]
    return alt.layer(*layers, width=width, height=height)


def _draw_baselines(
    rows: pl.DataFrame,
    spelling: pl.DataFrame,
    labels: dict[str, str],
    x: alt.X,
    y: alt.Y,
    colour: alt.Color,
) -> list[alt.Chart]:
    """Return the spelling baseline in grey, and each model's controls as lines in its colour."""
    controls = rows.unpivot(list(labels), index=["model", "series", "layer", "x"])
    controls = controls.drop_nulls("value").with_columns(
        mark=pl.col("variable").replace(labels),
        is_curve=pl.col("layer").ne_missing(OUTPUT_COLUMN) & pl.col("layer").is_not_null(),
    )
    controls = controls.with_columns(
        pl.col("is_curve") & (pl.sum("is_curve").over("series", "mark") > 1)
    )
    marks = [SPELLING_LABEL, *controls["mark"].unique(maintain_order=True)]
    dashes = alt.StrokeDash(
        "mark:N",
        scale=figure.create_scale(marks, [LINE_DASHES[mark] for mark in marks]),
        legend=alt.Legend(title="Baselines", symbolStrokeColor=figure.GREY, symbolSize=500),
    )
    tooltips = create_tooltips("model", mark="Control", value=("Its value", ".1%"))
    curves = create_chart(controls.filter("is_curve")).encode(x, y, colour, dashes)
    points = create_chart(controls.filter(~pl.col("is_curve"))).encode(x, y, colour, dashes)
    baseline = create_chart(spelling.with_columns(mark=pl.lit(SPELLING_LABEL))).encode(y, dashes)
    return [
        baseline.mark_rule(color=figure.TEXT_COLOUR).encode(tooltip=tooltips),
        curves.mark_line(strokeWidth=1.2),
        points.mark_rule(strokeWidth=1.2, xOffset=-12, x2Offset=12).encode(
            x2="x:Q", tooltip=tooltips
        ),
    ]


def _assign_positions(rows: pl.DataFrame, width: int) -> tuple[pl.DataFrame, alt.X]:
    """Return `rows` with the column `x`, and its channel.

    Numbered layers are at their depth, followed by a column for `output` and one for static
    models. Models that share a position are shifted, so that their intervals don't overlap.
    """
    column = pl.col("layer").fill_null(STATIC_COLUMN)
    rows = rows.with_columns(column=column, depth=pl.col("layer").cast(pl.Int64, strict=False))
    depths = rows["depth"].drop_nulls().unique().sort().to_list()
    first, last = (depths[0], depths[-1]) if depths else (0, 0)
    counts = dict(rows.filter(pl.col("depth").is_null()).group_by("column").len().rows())
    widths = {
        name: min(COLUMN_WIDTH + DODGE_STEP * counts[name], width / 4)
        for name in (OUTPUT_COLUMN, STATIC_COLUMN)
        if name in counts
    }
    span = last - first + 1
    pixel = span / (width - sum(widths.values()))  # in layers
    end, positions = last + 0.5, {}
    for name, column_width in widths.items():
        positions[name] = round(end + column_width * pixel / 2, 3)
        end += column_width * pixel
    column_width_pixels = pl.col("column").replace_strict(
        widths, default=1 / pixel, return_dtype=pl.Float64
    )
    step = (
        pl.min_horizontal(DODGE_STEP, 0.7 * column_width_pixels / pl.len().over("column")) * pixel
    )
    shift = (pl.int_range(pl.len()) - (pl.len() - 1) / 2).over("column") * step
    centre = pl.col("column").replace_strict(
        positions, default=pl.col("depth"), return_dtype=pl.Float64
    )
    ticks = depths[:: len(depths) // MAX_TICKS + 1]
    names = "".join(f"datum.value == {x} ? '{name}' : " for name, x in positions.items())
    axis = alt.Axis(
        values=[*ticks, *positions.values()], labelExpr=f"{names}datum.value", grid=False
    )
    scale = alt.Scale(domain=[first - 0.5, end], nice=False, zero=False, padding=6)
    return rows.with_columns(x=centre + shift), alt.X("x:Q", title="Layer", scale=scale, axis=axis)
