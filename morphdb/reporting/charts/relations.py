"""The `ranks` and `verdicts` charts, which have one row per relation."""

from collections.abc import Iterator
from typing import Any

import altair as alt
import polars as pl

from morphdb.datasets.pair_set import MIN_PAIRS
from morphdb.formatting import VERDICT_DESCRIPTIONS, VERDICTS
from morphdb.reporting.charts import figure
from morphdb.reporting.charts.figure import Figure, create_chart, create_figure, create_tooltips
from morphdb.reporting.charts.selection import ChartSelection, describe_test_set
from morphdb.reporting.palette import VERDICT_COLOURS

RANKS_WIDTH, CELL_WIDTH = 460, 84
RANKS = """affix_ranks JOIN (
    SELECT language, model, mean_diff_of_diffs AS random_diff_of_diffs FROM random_baseline
) USING (language, model)"""
VERDICT_COLUMNS = (
    *("relation", "verdict", "n_pairs", "offset_concentration"),
    *("mean_offset_accuracy", "nearest_accuracy"),
)
VERDICT_TEXT_COLOURS = "white", *[figure.TEXT_COLOUR] * 4, figure.GREY


def draw_ranks(selection: ChartSelection) -> Figure:
    """Return the analogy paper's Figure 2: a dot plot of the mean distance between offsets."""
    ranks = selection.truncate_relations(
        selection.fetch_relations(RANKS, "too few pairs"), figure.MAX_ROWS
    )
    title = "Mean distance between two offsets"
    column, baseline = "mean_diff_of_diffs", ranks["random_diff_of_diffs"][0]
    if len(selection.models) > 1:
        column, baseline, title = "diff_of_diffs_ratio", 1.0, f"{title} ÷ that of random pairs"
    ranks = ranks.with_columns(value=column, has_min_pairs=pl.col("n_pairs") >= MIN_PAIRS)
    extra_labels = {"value": (title, ".3~g"), "rank": ("Rank in this model", "~f")}
    x_scale = alt.Scale(domain=[0, max([baseline, *ranks["value"].drop_nulls()])], nice=True)
    random = create_chart(pl.DataFrame({"value": [baseline]})).encode(x="value:Q")
    control = figure.draw_baseline(random, "random pairs", y=-7)
    width, height = selection.get_panel_size(RANKS_WIDTH, alt.Step(figure.ROW_HEIGHT))
    panels = []
    for rows, panel_title in _split_panels(selection, ranks):
        labels = rows.group_by("label").agg(pl.mean("value")).sort("value", "label")["label"]
        dots = create_chart(rows).encode(
            x=alt.X("value:Q", title=f"{title} (lower is more regular)", scale=x_scale),
            y=figure.encode_rows(labels, "Relation (pairs)"),
            opacity=alt.condition("datum.has_min_pairs", alt.value(0.95), alt.value(0.35)),
            tooltip=create_tooltips("model", "relation", "n_pairs", **extra_labels),
            **figure.encode_models(selection.labelled_models),
        )
        layers = dots.mark_point(filled=True, size=55), *control
        panels.append(alt.layer(*layers, title=panel_title, width=width, height=height))
    return create_figure(
        selection,
        panels,
        "Relations, ranked by how alike their offsets are",
        "Offsets can be alike by being short, as well as by being parallel.",
        *[figure.FEW_PAIRS_NOTE] * (not ranks["has_min_pairs"].all()),
    )


def draw_verdicts(selection: ChartSelection) -> Figure:
    """Return a grid with the verdict of each relation in each model."""
    source = f"(SELECT language, model, pair_set, {', '.join(VERDICT_COLUMNS)} FROM affix_verdicts)"
    rows = selection.truncate_relations(selection.fetch_relations(source), figure.MAX_ROWS)
    rows = rows.sort(-pl.max("n_pairs").over("relation"), "relation")
    panels = [_draw_verdict_grid(selection, *panel) for panel in _split_panels(selection, rows)]
    verdicts = [name for name in VERDICTS if name in rows["verdict"]]
    notes = [f"{name.capitalize()}: {VERDICT_DESCRIPTIONS[name]}." for name in verdicts]
    notes.append("False discoveries are held to 5%.")
    return create_figure(selection, panels, "How far each model encodes each relation", *notes)


def _split_panels(
    selection: ChartSelection, rows: pl.DataFrame
) -> Iterator[tuple[pl.DataFrame, Any]]:
    """Yield the labelled rows and the title of each panel. A trained model has its own panel."""
    trained = selection.list_trained_models()
    parts = {None: rows.filter(~pl.col("model").is_in(trained))} | {
        name: rows.filter(model=name) for name in trained
    }
    for name, part in parts.items():
        if len(part):
            title = figure.create_panel_title(describe_test_set("pairs", name), width=RANKS_WIDTH)
            labelled = selection.apply_labels(figure.add_relation_labels(part))
            yield labelled, title if name else alt.Undefined


def _draw_verdict_grid(selection: ChartSelection, rows: pl.DataFrame, title: Any) -> figure.Panel:
    names = [model.name for model in selection.labelled_models if model.name in rows["model"]]
    axis = alt.Axis(orient="top", ticks=False, domain=False, labelPadding=6)
    has_long_names = max(map(len, names)) > CELL_WIDTH // 6
    axis["labelAngle"], axis["labelAlign"] = (-30, "left") if has_long_names else (0, "center")
    labels = rows["label"].unique(maintain_order=True)
    cells = create_chart(rows).encode(
        x=alt.X("model:N", scale=figure.create_scale(names), axis=axis, title=None),
        y=figure.encode_rows(labels, "Relation (pairs)", grid=False),
        tooltip=create_tooltips("model", *VERDICT_COLUMNS),
    )
    fill = alt.Fill("verdict:N", scale=figure.create_scale(VERDICTS, VERDICT_COLOURS), legend=None)
    colour = alt.Color("verdict:N", scale=figure.create_scale(VERDICTS, VERDICT_TEXT_COLOURS))
    width, height = selection.get_panel_size(alt.Step(CELL_WIDTH), alt.Step(figure.ROW_HEIGHT + 1))
    return alt.layer(
        cells.mark_rect(stroke="white", strokeWidth=1.5).encode(fill=fill),
        cells.mark_text(fontSize=10.5).encode(text="verdict:N", color=colour.legend(None)),
        title=title,
    ).properties(width=width, height=height)
