"""The `agreement` chart: the correlation between two models' rankings of the relations."""

from itertools import combinations

import altair as alt
import polars as pl

from morphdb.errors import MorphDBError
from morphdb.formatting import format_count, format_range
from morphdb.reporting.charts import figure
from morphdb.reporting.charts.figure import Figure, create_chart, create_figure, create_tooltips
from morphdb.reporting.charts.point_labels import draw_point_labels
from morphdb.reporting.charts.selection import ChartSelection

MAX_SCATTER_MODELS = 4  # five models would need ten panels
MAX_LABELS = 20
PANEL_SIZE, CELL_WIDTH = 270, 46
CORRELATIONS = """(
    SELECT *, model_a AS model FROM rank_agreement WHERE spearman IS NOT NULL AND n_relations > 2
)"""


def draw_agreement(selection: ChartSelection) -> Figure:
    """Return a scatter plot per pair of models or, for many models, a correlation matrix."""
    if len(selection.models) < 2:
        raise MorphDBError("The agreement chart needs two models of one language. Select another.")
    correlations = selection.fetch_results(CORRELATIONS).drop("model")
    correlations = correlations.filter(pl.col("model_b").is_in(selection.model_names))
    if correlations.is_empty():
        raise MorphDBError(
            f"No two models rank three relations of {selection.filters['pair_set']}, so there is "
            "no agreement to draw. Add a pair set with more relations of two or more pairs."
        )
    selection.filter_models(
        [*correlations["model_a"], *correlations["model_b"]], "too few relations"
    )
    # The view orders each pair of models by name; the chart follows the order of the selection.
    pair_columns = ["model_a", "model_b"]
    symmetric = pl.concat(
        [correlations, correlations.with_columns(model_a="model_b", model_b="model_a")]
    )
    model_pairs = pl.DataFrame(
        [*combinations(selection.model_names, 2)], pair_columns, orient="row"
    )
    correlations = model_pairs.join(symmetric, pair_columns, maintain_order="left")
    correlations = selection.apply_labels(correlations, *pair_columns)
    selection.add_trained_models_note()
    title = "Do models find the same relations regular?"
    if len(selection.models) > MAX_SCATTER_MODELS:
        note = (
            f"Spearman correlation over {format_range(correlations['n_relations'])} relations,"
            " ranked by the mean distance between their offsets."
        )
        return create_figure(selection, [_draw_matrix(selection, correlations)], title, note)
    ranks = selection.apply_labels(selection.fetch_results("affix_ranks"))
    size = selection.get_square_size(PANEL_SIZE)
    panels = [_draw_scatter(row, ranks, size) for row in correlations.iter_slices(1)]
    note = (
        "A dot is a relation, ranked by the mean distance between its offsets; 1 is the most"
        " regular. Larger dots have more pairs."
    )
    return create_figure(selection, figure.group_panels(panels, 3), title, note)


def _draw_scatter(correlation: pl.DataFrame, ranks: pl.DataFrame, size: int) -> figure.Panel:
    """Return a panel with the `ranks` in the two models of `correlation`, a frame of one row."""
    x_model, y_model = correlation.select("model_a", "model_b").row(0)
    points = ranks.filter(model=x_model).join(ranks.filter(model=y_model), "relation")
    pair_count = pl.min_horizontal("n_pairs", "n_pairs_right")
    points = points.select("relation", x="rank", y="rank_right", n_pairs=pair_count)
    points = points.sort(-pl.col("n_pairs"), "relation")
    max_rank = max(ranks["rank"])
    limits = 1 - max_rank / 15, max_rank + max_rank / 15
    scale = alt.Scale(domain=limits, nice=False, zero=False)
    axis = alt.Axis(tickCount=5, tickMinStep=1, format="d")
    area = alt.Scale(type="sqrt", domain=[0, max(ranks["n_pairs"])], range=[6, 130])
    x_title, y_title = (
        figure.wrap_text(f"Rank in {name}", max(20, size // 6)) for name in (x_model, y_model)
    )
    dots = create_chart(points).encode(
        x=alt.X("x:Q", scale=scale, axis=axis, title=x_title),
        y=alt.Y("y:Q", scale=scale, axis=axis, title=y_title),
        size=alt.Size("n_pairs:Q", scale=area, legend=None),
        tooltip=create_tooltips("relation", "n_pairs", x=("Rank, x", "~f"), y=("Rank, y", "~f")),
    )
    label_text = pl.when(pl.int_range(pl.len()) < MAX_LABELS).then("relation")
    labels = draw_point_labels(points.with_columns(text=label_text, side=1), *limits, size)
    spearman, low, high = correlation.select("spearman", "spearman_low", "spearman_high").row(0)
    subtitle = format_count(correlation["n_relations"].item(), "relation")
    if low is not None:
        subtitle += f"; 95% interval {low:.2f} to {high:.2f}"
    title = figure.create_panel_title(f"Spearman {spearman:.2f}", subtitle, width=size)
    layers = dots.mark_circle(color=figure.GREY, opacity=0.55), labels
    return alt.layer(*layers, title=title, width=size, height=size)


def _draw_matrix(selection: ChartSelection, correlations: pl.DataFrame) -> figure.Panel:
    names = [model.name for model in selection.labelled_models]
    width, height = selection.get_panel_size(alt.Step(CELL_WIDTH), alt.Step(CELL_WIDTH * 2 // 3))
    axis = alt.Axis(labelAngle=-35, ticks=False, domain=False, labelPadding=6)
    columns = "spearman", "spearman_low", "spearman_high", "n_relations"
    cells = create_chart(correlations.with_columns(label="model_b")).encode(
        x=alt.X("model_a:N", scale=figure.create_scale(names[:-1]), axis=axis, title=None),
        y=figure.encode_rows(names[1:], "Model", grid=False),
        tooltip=create_tooltips(*columns, model_a="Between", model_b="And"),
    )
    fill = alt.Fill("spearman:Q", title="Spearman").scale(scheme="redblue", domain=[-1, 1])
    white, dark = alt.value("white"), alt.value(figure.TEXT_COLOUR)
    colour = alt.when("abs(datum.spearman) > 0.6").then(white).otherwise(dark)
    return alt.layer(
        cells.mark_rect(stroke="white", strokeWidth=1.5).encode(fill=fill),
        cells.mark_text().encode(text=alt.Text("spearman:Q", format=".2f"), color=colour),
    ).properties(width=width, height=height)
