"""The `probe` chart: a heat map of tasks by layers or models, beside the spelling baseline."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import altair as alt
import polars as pl

from morphdb.errors import MorphDBError
from morphdb.formatting import format_list
from morphdb.reporting.charts import figure
from morphdb.reporting.charts.figure import Figure, create_chart, create_figure, create_tooltips
from morphdb.reporting.charts.layers import join_series, load_series
from morphdb.reporting.charts.selection import ChartSelection

CELL_WIDTH, MAX_COLUMNS = 30, 32  # pixels; columns in a row of panels
MIN_COLOUR_RANGE = 0.1
ALL_TASKS = "All tasks"
SCORE_COLUMNS = (
    "language, probe_set, model, test_set, n_tokens, accuracy, accuracy_low, accuracy_high, "
    "spelling_accuracy, lead_over_spelling_low, untrained_accuracy, is_baseline"
)
SCORES = f"""(
    SELECT {SCORE_COLUMNS}, task FROM probe_accuracy WHERE NOT is_baseline
    UNION ALL SELECT {SCORE_COLUMNS}, NULL FROM probe_leaderboard WHERE NOT is_baseline
)"""


class HeatMap(NamedTuple):
    """The cells of one panel: the layers of a transformer, or the static models."""

    title: str
    cells: pl.DataFrame  # `column` identifies a cell's column, and `heading` is its label
    has_layers: bool

    @property
    def column_count(self) -> int:
        return self.cells["column"].n_unique()


def draw_probe(selection: ChartSelection) -> Figure:
    """Return a panel per transformer and one for static models, separately for each test set."""
    scores = selection.fetch_results(SCORES).drop_nulls("accuracy")
    if scores.is_empty():
        raise MorphDBError(
            f"None of {format_list(selection.model_names)} is probed on {selection.dataset_name}. "
            "`status` shows why a model was skipped, and `ingest` resumes an interrupted analysis."
        )
    selection.filter_models(scores["model"], "no score")
    selection.add_dataset_notes()
    scores = join_series(scores, load_series(selection)).with_columns(
        label=pl.format("{}  ({})", pl.col("task").fill_null(ALL_TASKS), "n_tokens")
    )
    leads = scores["accuracy"] - scores["spelling_accuracy"]
    limit = max(MIN_COLOUR_RANGE, *leads.abs())
    rows = []
    for test_set, part in selection.split_test_sets(scores).items():
        labels = part.sort("task")["label"].unique(maintain_order=True).to_list()
        for heat_maps in _pack_rows(list(_iter_heat_maps(part))):
            panels: list[Any] = [
                _draw_heat_map(selection, heat_map, labels, limit, test_set, is_first=not index)
                for index, heat_map in enumerate(heat_maps)
            ]
            rows.append(alt.hconcat(*panels, spacing=18))
    return create_figure(
        selection,
        rows,
        "Which features can a tagger read from each model?",
        "A cell is the accuracy in percent of a linear classifier on a token's vector. Its colour"
        " is the lead over the spelling baseline, the same classifier on the word's letters. It is"
        " bold if the paired 95% interval of that lead lies above 0.",
        *["An untrained baseline has the same tokens, random weights and at most one layer."]
        * scores["untrained_accuracy"].is_not_null().any(),
    )


def _iter_heat_maps(scores: pl.DataFrame) -> Iterator[HeatMap]:
    """Yield the panels of one test set. Each starts with the columns of the baselines."""
    is_static = pl.col("layer").is_null()
    for rows in scores.filter(~is_static).sort("ordinal").partition_by("series"):
        rows = rows.sort("order")
        columns = [
            _select_baseline(rows, "spelling", "spelling"),
            _select_baseline(rows, "untrained", "untrained"),
            rows.with_columns(heading="layer"),
        ]
        yield HeatMap(rows["series"][0], _merge_columns(columns), has_layers=True)
    if len(rows := scores.filter(is_static)):
        columns = [_select_baseline(rows, "spelling", "spelling")]
        for model_rows in rows.partition_by("model"):
            heading = f"{model_rows['model'][0]}, untrained"
            columns.append(model_rows.with_columns(heading="series"))
            columns.append(_select_baseline(model_rows, "untrained", heading))
        yield HeatMap("Static models", _merge_columns(columns), has_layers=False)


def _select_baseline(rows: pl.DataFrame, name: str, heading: str) -> pl.DataFrame:
    """Return a cell per task with the `<name>_accuracy` of the first model, if it has one."""
    baseline = rows.group_by("label", maintain_order=True).agg(
        pl.first("spelling_accuracy"), accuracy=pl.first(f"{name}_accuracy")
    )
    return baseline.drop_nulls("accuracy").with_columns(heading=pl.lit(heading))


def _merge_columns(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Return the cells of `frames` with the index of their column. A heading may be repeated."""
    columns = [column for frame in frames for column in frame.partition_by("heading")]
    cells = pl.concat(
        (column.with_columns(column=index) for index, column in enumerate(columns)), how="diagonal"
    )
    return cells.select(
        *("column", "heading", "label", "^accuracy.*$", "spelling_accuracy"),
        model=pl.coalesce("model", "heading"),
        lead=pl.col("accuracy") - pl.col("spelling_accuracy"),
        percentage=100 * pl.col("accuracy"),
        is_clear=(pl.col("lead_over_spelling_low") > 0).fill_null(False),
    )


def _pack_rows(heat_maps: Sequence[HeatMap]) -> list[list[HeatMap]]:
    """Return `heat_maps` in rows of up to MAX_COLUMNS columns."""
    rows: list[list[HeatMap]] = []
    for heat_map in heat_maps:
        if rows and sum(other.column_count for other in [*rows[-1], heat_map]) <= MAX_COLUMNS:
            rows[-1].append(heat_map)
        else:
            rows.append([heat_map])
    return rows


def _draw_heat_map(
    selection: ChartSelection,
    heat_map: HeatMap,
    labels: Sequence[str],
    limit: float,
    test_set: str | None,
    *,
    is_first: bool,
) -> figure.Panel:
    """Return a panel whose colours span leads from -`limit` to `limit`."""
    width, height = selection.get_panel_size(alt.Step(CELL_WIDTH), alt.Step(figure.ROW_HEIGHT + 2))
    x = alt.X("column:O", axis=None)
    tooltips = create_tooltips(
        *("model", "accuracy", "accuracy_low", "accuracy_high", "spelling_accuracy"), label="Task"
    )
    y = figure.encode_rows(labels, "Task (tokens)" if is_first else None, grid=False)
    cells = create_chart(heat_map.cells).encode(x, y, tooltip=tooltips)
    fill = alt.Fill("lead:Q", title=["Lead over", "spelling"]).legend(format="+~%", tickCount=5)
    fill = fill.scale(scheme="redblue", domain=[-limit, limit], clamp=True)
    white, dark = alt.value("white"), alt.value(figure.TEXT_COLOUR)
    texts = cells.encode(
        text=alt.Text("percentage:Q", format=".0f"),
        color=alt.when(f"abs(datum.lead) > {0.6 * limit}").then(white).otherwise(dark),
    )
    # Text marks and not an axis, since two columns may have one heading.
    headings = heat_map.cells.select("column", "heading").unique(maintain_order=True)
    is_number = pl.col("heading").str.contains(r"^\d+$") & heat_map.has_layers
    numbers, names = (
        create_chart(headings.filter(mask)).encode(x, text="heading:N")
        for mask in (is_number, ~is_number)
    )
    style: dict[str, Any] = {"y": "height", "color": figure.TEXT_COLOUR}
    details = ["by layer"] * heat_map.has_layers + [f"held out from {test_set}"] * bool(test_set)
    title_width = selection.width or CELL_WIDTH * heat_map.column_count
    return alt.layer(
        cells.mark_rect(stroke="white", strokeWidth=1.5).encode(fill=fill),
        texts.mark_text(fontSize=10.5, fontWeight="bold").transform_filter("datum.is_clear"),
        texts.mark_text(fontSize=10.5).transform_filter("!datum.is_clear"),
        numbers.mark_text(dy=11, **style),
        names.mark_text(angle=270, align="right", dx=-6, **style),
        title=figure.create_panel_title(heat_map.title, ", ".join(details), width=title_width),
    ).properties(width=width, height=height)
