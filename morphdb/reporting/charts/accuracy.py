"""The `accuracy` chart: analogy accuracy and its control, in one panel per model."""

import altair as alt
import polars as pl

from morphdb.datasets.pair_set import MIN_PAIRS
from morphdb.formatting import format_count
from morphdb.reporting.charts import figure
from morphdb.reporting.charts.figure import Figure, create_chart, create_figure, create_tooltips
from morphdb.reporting.charts.selection import ChartSelection
from morphdb.settings import SOLVERS

WIDTH = 200
SOLVER_SHAPES = {"mean-offset": "circle", "3cosadd": "diamond", "nearest": figure.BAR_SHAPE}
INPUT_SHAPES = {"inputs excluded": "circle", "inputs allowed": figure.CROSS_SHAPE}
COLUMNS = "label", "mark", "relation", "solver", "n_pairs", "n_questions", "^accuracy.*$"
SCORED_RELATIONS = "(FROM analogy_accuracy WHERE n_questions > 0)"
CONTROL_NOTE = (
    "The control, nearest, answers with the root's nearest neighbour and uses no example."
)


def draw_accuracy(selection: ChartSelection) -> Figure:
    """Return a row per solver if one affix is selected, and otherwise a row per relation."""
    draw = _draw_by_solver if len(selection.affixes) == 1 else _draw_by_relation
    return draw(selection, selection.fetch_relations(SCORED_RELATIONS, "too few pairs"))


def _draw_by_relation(selection: ChartSelection, scores: pl.DataFrame) -> Figure:
    limit = figure.MAX_ROWS if len(selection.models) <= 5 else figure.MAX_ROWS // 2
    scores = selection.truncate_relations(
        scores.filter(pl.col("solver").is_in([*SOLVER_SHAPES])), limit
    )
    scores = figure.add_relation_labels(scores).with_columns(mark="solver")
    labels = scores.sort(-pl.max("n_pairs").over("relation"), "relation")["label"]
    shapes = {name: shape for name, shape in SOLVER_SHAPES.items() if name in scores["solver"]}
    return create_figure(
        selection,
        _draw_panels(selection, scores, labels.unique(maintain_order=True).to_list(), shapes),
        "How often an analogy finds the derived word, by relation",
        f"{CONTROL_NOTE} Lines are 95% intervals for mean-offset. {figure.FEW_PAIRS_NOTE}",
    )


def _draw_by_solver(selection: ChartSelection, scores: pl.DataFrame) -> Figure:
    scores = scores.with_columns(label="solver", mark=pl.lit("inputs excluded"))
    with_inputs = scores.with_columns(
        accuracy=pl.col("n_correct_inputs_allowed") / pl.col("n_questions"),
        mark=pl.lit("inputs allowed"),
    )
    labels = sorted(
        set(scores["solver"]), key=lambda name: (name == "nearest", SOLVERS.index(name))
    )
    return create_figure(
        selection,
        _draw_panels(selection, pl.concat([scores, with_inputs]), labels, INPUT_SHAPES),
        f"Analogy accuracy of each solver: {scores['relation'][0]}",
        f"{CONTROL_NOTE} It is also the dashed line. Solid lines are 95% intervals. With inputs"
        " allowed, a word of the question may be given as its answer.",
    )


def _draw_panels(
    selection: ChartSelection, scores: pl.DataFrame, labels: list[str], shapes: dict[str, str]
) -> list[alt.HConcatChart]:
    """Return a panel per model. The first mark in `shapes` has its colour and an interval."""
    models, by_solver = selection.models, shapes is INPUT_SHAPES
    column_count = len(models) if len(models) <= 5 else 4 if len(models) <= 8 else 5
    step = alt.Step(figure.ROW_HEIGHT + 7 * by_solver)
    width, height = selection.get_panel_size(WIDTH * 2 if len(models) == 1 else WIDTH, step)
    x = figure.encode_percentage(alt.X, "accuracy")
    legend = alt.Legend(title=None, orient="top")
    shape = alt.Shape(
        "mark:N", scale=figure.create_scale(shapes, [*shapes.values()]), legend=legend
    )
    opacity = alt.condition(f"datum.n_pairs < {MIN_PAIRS}", alt.value(0.3), alt.value(1))
    tooltips = create_tooltips("relation", "solver", "accuracy", "n_pairs", "n_questions")
    tooltips += create_tooltips(mark="Counted with") if by_solver else []
    interval_tooltips = (
        tooltips[:3] + create_tooltips("accuracy_low", "accuracy_high") + tooltips[3:]
    )
    axis_title = "Solver" if by_solver else "Relation (pairs)"
    is_primary = pl.col("mark") == next(iter(shapes))
    panels = []
    for index, model in enumerate(models):
        rows = scores.filter(model=model.name).select(COLUMNS)
        y = figure.encode_rows(labels, None if index % column_count else axis_title)
        primary = create_chart(rows.filter(is_primary)).encode(x=x, y=y, opacity=opacity)
        secondary = create_chart(rows.filter(~is_primary)).encode(x=x, y=y, opacity=opacity)
        intervals = primary.encode(x=x.field("accuracy_low"), x2="accuracy_high:Q")
        primary = primary.encode(shape=shape, tooltip=interval_tooltips)
        secondary = secondary.encode(shape=shape, tooltip=tooltips)
        layers = [
            intervals.mark_rule(color=model.colour, strokeWidth=2),
            # The first layer of points determines the style of the legend.
            secondary.mark_point(color=figure.TEXT_COLOUR, strokeWidth=1.2, size=85),
            primary.mark_point(color=model.colour, filled=True, size=55),
        ]
        details = []
        if by_solver:
            control = create_chart(rows.filter(is_primary, solver="nearest")).encode(x=x)
            layers.insert(0, control.mark_rule(color=figure.GREY, strokeDash=[3, 3]))
            details = [format_count(max(rows["n_pairs"]), "pair")]
        title = figure.create_panel_title(selection.labels[model.name], *details, width=width)
        panels.append(alt.layer(*layers, title=title, width=width, height=height))
    return figure.group_panels(panels, column_count)
