"""The `distributions` chart: the analogy paper's Figure 1, with a baseline in the last panel."""

from typing import Any

import altair as alt
import polars as pl

from morphdb.formatting import format_count
from morphdb.reporting.charts import figure
from morphdb.reporting.charts.figure import Figure, create_chart, create_figure, create_tooltips
from morphdb.reporting.charts.selection import ChartSelection
from morphdb.reporting.palette import ModelStyle

WIDTH = 250
MAX_NAME_LENGTH = 20
MIN_PAIRS_FOR_NARROW_BARS = 100
TAIL_SHARE = 0.005
AXIS_TITLES = {"diff_norm": "Length of the offset", "diff_of_diffs": "Distance between two offsets"}
SUMMARY = """affix_summary JOIN (
    SELECT language, model, mean_diff_norm AS random_diff_norm,
        mean_diff_of_diffs AS random_diff_of_diffs
    FROM random_baseline
) USING (language, model)"""


def draw_distributions(selection: ChartSelection) -> Figure:
    """Return a row of histograms per model. Several models are divided by their random means."""
    summary = selection.fetch_single_relation(SUMMARY)
    as_ratios = len(selection.models) > 1
    units = pl.concat(
        summary.select(
            "model",
            measure=pl.lit(measure),
            unit=pl.col(f"random_{measure}").replace(0, 1) if as_ratios else pl.lit(1.0),
        )
        for measure in AXIS_TITLES
    )
    bars = (
        merge_bins(selection.fetch_results("distributions"), min(summary["n_pairs"]))
        .join(units, ["model", "measure"], maintain_order="left")
        .with_columns(pl.col("start", "end") / pl.col("unit"))
        .with_columns(limit=pl.max("end").over("measure") if as_ratios else pl.max("end"))
    )
    rows = [
        _draw_row(selection, model, bars.filter(model=model.name), summary.filter(model=model.name))
        for model in selection.models
    ]
    return create_figure(
        selection,
        rows,
        f"Offsets of {summary['relation'][0]}, beside those of random word pairs",
        "An offset is the derived word's vector minus its root's. Shorter or more"
        " parallel offsets lie closer to each other than random ones do (right)."
        " Grey is random; lines mark means; the last bar includes all longer values.",
    )


def merge_bins(bins: pl.DataFrame, pair_count: int) -> pl.DataFrame:
    """Return rows of `distributions` as bars: `model, relation, measure, share, start, end`.

    A small `pair_count` gives wider bars. The last bar includes the upper tail, so that an
    outlier does not stretch the axis of every panel.
    """
    bins_per_bar = 2 if pair_count >= MIN_PAIRS_FOR_NARROW_BARS else 4
    histogram = ["model", "relation", "measure"]
    width = pl.col("bin_end") - pl.col("bin_start")  # a fixed fraction of the model's random norm
    bars = bins.sort("bin_start").with_columns(
        bar=(pl.col("bin_start") / width).round().cast(pl.Int64) // bins_per_bar,
        width=width.first().over("model") * bins_per_bar,
        share=pl.col("n") / pl.sum("n").over(histogram),
    )
    below_tail = (pl.col("share").cum_sum() - pl.col("share")).over(histogram) < 1 - TAIL_SHARE
    start, end = pl.col("bar") * pl.col("width"), (pl.col("bar") + 1) * pl.col("width")
    return (
        bars.with_columns(pl.col("bar").clip(upper_bound=pl.col("bar").filter(below_tail).max()))
        .group_by(*histogram, "bar", "width", maintain_order=True)
        .agg(pl.sum("share"))
        .select(*histogram, "share", start=start, end=end)
    )


def _draw_row(
    selection: ChartSelection, model: ModelStyle, bars: pl.DataFrame, summary: pl.DataFrame
) -> alt.HConcatChart:
    """Return the three panels of `model`, from its `bars` and its one row of SUMMARY."""
    as_ratios = len(selection.models) > 1
    width, height = selection.get_panel_size(WIDTH, 105 if as_ratios else 190)
    y_scale = alt.Scale(domain=[0, max(bars["share"]) * 1.05], nice=False)

    def draw_histogram(measure: str, *, is_random: bool) -> list[alt.Chart]:
        rows = bars.filter(pl.col("relation").is_null() == is_random, measure=measure)
        if rows.is_empty():
            return []
        title = AXIS_TITLES[measure] + " ÷ random mean" * as_ratios
        x_scale = alt.Scale(domain=[0, rows["limit"][0]], nice=False)
        # Only the first panel labels the shared y scale: labels dominate the time to render a PNG.
        is_first = is_random and measure == "diff_norm"
        y_axis = alt.Axis(
            format="%", tickCount=3, labels=is_first, title="Share" if is_first else None
        )
        histogram = create_chart(rows.select("start", "end", "share")).encode(
            x=alt.X("start:Q", scale=x_scale, title=title, axis=alt.Axis(grid=False, tickCount=3)),
            x2="end:Q",
            y=alt.Y("share:Q", scale=y_scale, axis=y_axis),
            y2=alt.datum(0),
            tooltip=create_tooltips(
                "share", start=(f"{title}, from", ".3~g"), end=("Up to", ".3~g")
            ),
        )
        mean = summary[f"{'random' if is_random else 'mean'}_{measure}"].item() / rows["unit"][0]
        rule = create_chart(pl.DataFrame({"start": [mean]})).encode(x="start:Q")
        if is_random:
            histogram = histogram.mark_rect(color=figure.LIGHT_GREY, opacity=1)
            return [histogram, rule.mark_rule(color=figure.GREY, strokeDash=[3, 3])]
        histogram = histogram.mark_rect(color=model.colour, opacity=0.8)
        return [histogram, rule.mark_rule(color=figure.TEXT_COLOUR, strokeDash=[1, 0])]

    def create_panel(layers: list[alt.Chart], *titles: str) -> Any:
        title = figure.create_panel_title(*titles, width=width)
        return alt.layer(*layers, title=title, width=width, height=height)

    relation, pair_count, random_mean = summary.select(
        "relation", "n_pairs", "random_diff_norm"
    ).row(0)
    relation = relation if len(relation) <= MAX_NAME_LENGTH else "This relation"
    relation_title = f"{relation}: {format_count(pair_count, 'pair')}"
    random_norms = draw_histogram("diff_norm", is_random=True)
    norms = draw_histogram("diff_norm", is_random=False)
    distances = draw_histogram("diff_of_diffs", is_random=True)
    distances += draw_histogram("diff_of_diffs", is_random=False)
    return alt.hconcat(
        create_panel(
            random_norms, selection.labels[model.name], f"random pairs: mean {random_mean:.3g}"
        ),
        create_panel(norms, relation_title, _describe_mean(summary, "diff_norm")),
        create_panel(
            distances, "Differences of differences", _describe_mean(summary, "diff_of_diffs")
        ),
        spacing=18,
    )


def _describe_mean(summary: pl.DataFrame, measure: str) -> str:
    mean, ratio = summary.select(f"mean_{measure}", f"{measure}_ratio").row(0)
    if mean is None:
        return "needs two pairs"
    return f"mean {mean:.3g}" + (f", or {ratio:.2f} × random" if ratio is not None else "")
