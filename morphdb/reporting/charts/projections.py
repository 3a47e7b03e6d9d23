"""The `offsets` and `tags` charts, which show words projected to two dimensions."""

from typing import TYPE_CHECKING

import altair as alt
import polars as pl

from morphdb.formatting import format_count
from morphdb.reporting.charts import figure
from morphdb.reporting.charts.figure import Figure, create_chart, create_figure, create_tooltips
from morphdb.reporting.charts.point_labels import draw_point_labels
from morphdb.reporting.charts.selection import (
    ChartSelection,
    create_coverage_error,
    describe_test_set,
)
from morphdb.reporting.intervals import format_column

if TYPE_CHECKING:
    from morphdb.commands.projections import TagSample

# Okabe and Ito's colours, which differ from the models' since they denote tags.
TAG_COLOURS = "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#000000", "#d9cb1e"
ARROWHEAD = "M0,0L.7,2L-.7,2Z"  # the tip is at the origin
HELD_OUT, TRAINED = "tags not used in training", "tags used in training"
TRAINED_NOTE = "Faint marks are words whose tags were used in training, so they are no fair test."


def draw_offsets(selection: ChartSelection) -> Figure:
    """Return a panel per model with arrows from roots to derived words, projected by PCA."""
    from morphdb.commands.projections import project_offsets

    summary, models = selection.fetch_single_relation("affix_summary"), selection.models
    pairs, language = selection.fetch_results("pair_norms"), selection.filters["language"]
    arrows, retained_shares = project_offsets(
        selection.study, language, selection.model_names, pairs
    )
    size = selection.get_square_size(480 if len(models) == 1 else 330)
    panels = []
    for model in models:
        model_arrows, model_summary = (
            arrows.filter(model=model.name),
            summary.filter(model=model.name),
        )
        pair_count, concentration = model_summary.select("n_pairs", "offset_concentration").row(0)
        details = [
            f"{len(model_arrows)} of {format_count(pair_count, 'pair')}; "
            f"the plane keeps {retained_shares[model.name]:.0%} of the offsets"
        ]
        if concentration is not None:
            details.append(f"mean cosine of two offsets, in full: {concentration:.2f}")
        title = figure.create_panel_title(selection.labels[model.name], *details, width=size)
        panels.append(_draw_arrows(model_arrows, model.colour, size).properties(title=title))
    return create_figure(
        selection,
        figure.group_panels(panels, 2 if len(models) == 4 else 3),
        f"From root to derived word: {summary['relation'][0]}",
        "The first two principal components of the relation's words, fitted for each model."
        " Arrows can look more parallel here than they are, since the plane keeps only part of"
        " their squared length.",
    )


def _draw_arrows(arrows: pl.DataFrame, colour: str, size: int) -> figure.Panel:
    # Centre both axes and give them one scale, which preserves angles.
    for start, end in ("x", "x2"), ("y", "y2"):
        values = [*arrows[start], *arrows[end]]
        arrows = arrows.with_columns(pl.col(start, end) - (min(values) + max(values)) / 2)
    segments = arrows.select("x", "y", "x2", "y2")
    limit = 1.35 * (abs(segments.to_numpy()).max() or 1)
    x, y = _encode_axes(
        alt.Scale(domain=[-limit, limit], nice=False), "First component", "Second component"
    )
    angle = pl.arctan2(pl.col("x2") - pl.col("x"), pl.col("y2") - pl.col("y")).degrees()
    heads = create_chart(arrows.with_columns(x="x2", y="y2", angle=angle))
    heads = heads.encode(x, y, angle=alt.Angle("angle:Q", scale=None))
    shafts = create_chart(arrows).encode(x, y, tooltip=create_tooltips("root", "derived"))
    direction = pl.when(pl.col("x2") >= pl.col("x")).then(1).otherwise(-1)
    roots = arrows.select("x", "y", text="root", side=-direction)
    words = pl.concat([roots, arrows.select(x="x2", y="y2", text="derived", side=direction)])
    words = words.unique("text", keep="first", maintain_order=True)
    return alt.layer(
        shafts.mark_rule(color=colour, strokeWidth=1.3, opacity=0.7).encode(x2="x2:Q", y2="y2:Q"),
        shafts.mark_circle(color=figure.GREY, size=18, opacity=1),
        heads.mark_point(shape=ARROWHEAD, filled=True, color=colour, size=70, opacity=1),
        draw_point_labels(words, -limit, limit, size, segments.rows()),
        view=alt.ViewBackground(stroke=figure.LIGHT_GREY),
    ).properties(width=size, height=size)


def draw_tags(selection: ChartSelection) -> Figure:
    """Return a panel per model with a sample of the lexicon's words, projected by t-SNE."""
    from morphdb.commands.projections import MIN_WORDS, sample_tagged_words

    language, lexicon = selection.filters["language"], selection.filters["lexicon"]
    test_sets = selection.split_test_sets(selection.fetch_results("held_out_tag_accuracy"))
    if len(test_sets) > 1:  # a trained model's test set also has the models of the main one
        test_sets.pop(None, None)
    samples = sample_tagged_words(selection.study, language, lexicon, max_tags=len(TAG_COLOURS))
    test_sets = {
        name: scores for name, scores in test_sets.items() if len(samples[name].words) >= MIN_WORDS
    }
    if not test_sets:
        raise create_coverage_error(lexicon)
    selection.filter_models(pl.concat(test_sets.values())["model"], "no scores")
    return create_figure(
        selection,
        [_draw_tag_maps(selection, samples[name], scores) for name, scores in test_sets.items()],
        "Do words with the same tag lie together?",
        "t-SNE keeps neighbours together; distances between clusters mean little. Tag accuracy is"
        " how often a word's neighbours give its tag, with a 95% interval; suffix lookup uses no"
        " vectors.",
        *[TRAINED_NOTE] * (None not in test_sets),
    ).resolve_scale(color="independent", shape="independent")


def _draw_tag_maps(
    selection: ChartSelection, sample: TagSample, scores: pl.DataFrame
) -> alt.VConcatChart:
    """Return the panels of one test set, given its rows of `held_out_tag_accuracy`."""
    from morphdb.commands.projections import project_words

    language, lexicon = selection.filters["language"], selection.filters["lexicon"]
    names = [name for name in selection.model_names if name in scores["model"]]
    size = selection.get_square_size(440 if len(names) == 1 else 290)
    all_held_out = sample.words["untagged"].all()
    training = pl.when("untagged").then(pl.lit(HELD_OUT)).otherwise(pl.lit(TRAINED))
    tag_legend = alt.Legend(
        title="Most frequent tag of the word",
        symbolOpacity=1,
        orient="bottom",
        direction="vertical",
    )
    word_legend = alt.Legend(title="Words", orient="bottom", direction="vertical")
    shapes = figure.create_scale([HELD_OUT, TRAINED], ["circle", "cross"])
    channels = (
        *_encode_axes(alt.Scale(zero=False, nice=False, padding=10), "t-SNE 1", "t-SNE 2"),
        alt.Color("tag:N", scale=figure.create_scale(sample.tags, TAG_COLOURS), legend=tag_legend),
        alt.Shape("training:N", scale=shapes, legend=None if all_held_out else word_legend),
    )
    panels = []
    for name in names:
        points = project_words(selection.study, language, lexicon, name, sample.words)
        chart = create_chart(points.with_columns(training=training)).encode(
            *channels,
            opacity=alt.condition("datum.untagged", alt.value(0.9), alt.value(0.2)),
            tooltip=create_tooltips("word", "tag", training="In training"),
        )
        (accuracy,) = format_column(scores.filter(model=name), "accuracy")
        detail = f"tag accuracy {accuracy}; suffix lookup {scores['suffix_baseline'][0]:.0%}"
        title = figure.create_panel_title(selection.labels[name], detail, width=size)
        view = alt.ViewBackground(stroke=figure.LIGHT_GREY)
        chart = chart.properties(width=size, height=size, title=title, view=view)
        panels.append(chart.mark_point(filled=True, size=30))
    title = figure.create_panel_title(
        describe_test_set(format_count(scores["n_words"][0], "word"), scores["test_set"][0]),
        f"The maps share a sample of {len(sample.words):,} of the {sample.population_size:,} words"
        f" whose tag is among the {len(sample.tags)} most frequent of {sample.tag_count:,}.",
        width=2 * size,
    )
    return alt.vconcat(*figure.group_panels(panels, 2 if len(names) == 4 else 3), title=title)


def _encode_axes(scale: alt.Scale, x_title: str, y_title: str) -> tuple[alt.X, alt.Y]:
    """Return the channels of the columns `x` and `y`, with axes that show only a title."""
    x_axis, y_axis = (
        alt.Axis(
            title=title, titleColor=figure.GREY, labels=False, ticks=False, grid=False, domain=False
        )
        for title in (x_title, y_title)
    )
    return alt.X("x:Q", scale=scale, axis=x_axis), alt.Y("y:Q", scale=scale, axis=y_axis)
