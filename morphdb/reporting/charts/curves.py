"""The `morphosim` and `training` charts, which have one line per model."""

import altair as alt

from morphdb.errors import MorphDBError
from morphdb.formatting import format_count, format_list
from morphdb.reporting.charts import figure
from morphdb.reporting.charts.figure import Figure, create_chart, create_figure, create_tooltips
from morphdb.reporting.charts.selection import (
    ChartSelection,
    create_coverage_error,
    describe_test_set,
)
from morphdb.reporting.intervals import list_interval_columns

WIDTH, HEIGHT = 290, 240
MEASURE_TITLES = {"perplexity": "Perplexity on held-out text", "loss": "Training loss"}
EPOCHS = "(FROM training_epochs WHERE coalesce(loss, perplexity) IS NOT NULL)"


def draw_morphosim(selection: ChartSelection) -> Figure:
    """Return the mean Hamming distance by number of neighbours, in one panel per test set."""
    scores = selection.fetch_results("held_out_morphosim")
    if scores.is_empty():
        raise create_coverage_error(selection.filters["lexicon"])
    selection.filter_models(scores["model"], "no scores")
    y_max = max(*scores["mean_distance_high"].drop_nulls(), *scores["mean_distance"], 0)
    y_scale = alt.Scale(domain=[0, max(y_max, *scores["random_distance"]) * 1.1 or 1])
    x_scale = alt.Scale(type="log", nice=False, padding=14)
    x_axis = alt.Axis(values=scores["k"].unique().sort().to_list(), grid=False)
    x = alt.X("k:Q", title="Nearest neighbours, k", scale=x_scale, axis=x_axis)
    y = alt.Y(field="mean_distance", type="quantitative", scale=y_scale).title(
        "Mean Hamming distance"
    )
    panels = []
    for test_set, rows in selection.split_test_sets(scores).items():
        random = create_chart(rows.head(1).select(mean_distance="random_distance")).encode(y=y)
        base = create_chart(selection.apply_labels(rows)).encode(x, y)
        intervals = base.mark_rule(strokeWidth=1.4).encode(
            figure.encode_models(selection.labelled_models)["color"],
            y=y.field("mean_distance_low"),
            y2="mean_distance_high:Q",
        )
        layers = figure.draw_baseline(random, "random neighbours", x=4, dy=-7, align="left")
        layers.append(intervals)
        layers += _draw_lines(selection, base, "k", *list_interval_columns("mean_distance"))
        title = describe_test_set(format_count(rows["n_words"][0], "word"), test_set)
        panels.append(_create_panel(selection, layers, title))
    return create_figure(
        selection,
        figure.group_panels(panels, 2),
        "MorphoSim: how far a word's tags are from its neighbours'",
        "The distance counts the sub-tags that differ, so lower is better. Bars are 95% intervals.",
    )


def draw_training(selection: ChartSelection) -> Figure:
    """Return one panel of held-out perplexity and one of training loss, by epoch."""
    epochs = selection.fetch_results(EPOCHS)
    if epochs.is_empty():
        raise MorphDBError(
            f"No loss was recorded for {format_list(selection.model_names)}. "
            "Only `train` with an LBL method records a loss."
        )
    selection.filter_models(epochs["model"], "no loss recorded")
    epochs = selection.apply_labels(epochs)
    last_epoch = max(epochs["epoch"])
    ticks = list(range(0, last_epoch + 1, last_epoch // 11 + 1))
    x_scale = alt.Scale(zero=False, nice=False, padding=12)
    x = alt.X("epoch:Q", title="Epoch", scale=x_scale).axis(values=ticks, format="d", grid=False)
    panels = []
    for measure, title in MEASURE_TITLES.items():
        if len(rows := epochs.drop_nulls(measure)):
            y = alt.Y(f"{measure}:Q", title=figure.COLUMN_LABELS[measure][0]).scale(zero=False)
            layers = _draw_lines(selection, create_chart(rows).encode(x, y), "epoch", measure)
            panels.append(_create_panel(selection, layers, title))
    return create_figure(
        selection,
        figure.group_panels(panels, 2),
        "Training, epoch by epoch",
        "Lower is better. Compare perplexities only on one corpus, and losses only within one"
        " method: Morph-LBL's includes its tags.",
    )


def _draw_lines(selection: ChartSelection, base: alt.Chart, *columns: str) -> list[alt.Chart]:
    """Return a layer of lines by model, and a layer of points whose tooltips show `columns`."""
    channels = figure.encode_models(selection.labelled_models)
    lines = base.mark_line(strokeWidth=1.8).encode(color=channels["color"])
    points = base.mark_point(filled=True, size=60, opacity=1)
    return [lines, points.encode(tooltip=create_tooltips("model", *columns), **channels)]


def _create_panel(selection: ChartSelection, layers: list[alt.Chart], *titles: str) -> figure.Panel:
    width, height = selection.get_panel_size(WIDTH, HEIGHT)
    title = figure.create_panel_title(*titles, width=width)
    return alt.layer(*layers, title=title, width=width, height=height)
