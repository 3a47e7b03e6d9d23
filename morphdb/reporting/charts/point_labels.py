"""Greedy placement of text labels beside the points of a square panel."""

import unicodedata
from collections.abc import Sequence

import altair as alt
import numpy as np
import polars as pl

from morphdb.formatting import escape_control_characters
from morphdb.reporting.charts.figure import TEXT_COLOUR, create_chart

FONT_SIZE, MARGIN = 10, 4  # pixels
DIRECTIONS = (1, 0), (1, 1), (1, -1), (0, 1), (0, -1), (-1, 0), (-1, 1), (-1, -1)  # best first

type Box = tuple[float, float, float, float]  # centre x, centre y, width and height, in pixels


def draw_point_labels(
    points: pl.DataFrame, low: float, high: float, size: int, lines: Sequence[Sequence[float]] = ()
) -> alt.LayerChart:
    """Return labels for `points` (x, y, text, side) in `size` pixels that span `low` to `high`.

    `side` is 1 to prefer the right and -1 the left. Labels are placed in row order, overlap no
    point or label, and minimise their overlap with `lines` (x, y, x2, y2). A label that has no
    free position, or null text, is omitted.
    """
    scale = size / (high - low)
    centres = [((x - low) * scale, (y - low) * scale) for x, y in points.select("x", "y").rows()]
    occupied: list[Box] = [(x, y, MARGIN, MARGIN) for x, y in centres]
    endpoints = (np.reshape(lines, (-1, 2, 2)) - low) * scale
    samples = np.linspace(endpoints[:, 0], endpoints[:, 1], size // 4).reshape(-1, 2)
    rows = []
    for text, side, (x, y) in zip(points["text"], points["side"], centres, strict=True):
        if text is None:
            continue
        width, height = _estimate_width(escape_control_characters(text)) + MARGIN, FONT_SIZE + 2
        candidates = (
            (x + dx * side * (width + MARGIN) / 2, y + dy * (height + MARGIN) / 2, width, height)
            for dx, dy in DIRECTIONS
        )
        if boxes := [box for box in candidates if _is_vacant(box, occupied, size)]:
            box = min(boxes, key=lambda box: (2 * abs(samples - box[:2]) < box[2:]).all(1).sum())
            occupied.append(box)
            rows.append((text, low + box[0] / scale, low + box[1] / scale))
    frame = pl.DataFrame(rows, ["text", "x", "y"], orient="row")
    labels = create_chart(frame).encode(x="x:Q", y="y:Q", text="text:N")
    halo = labels.mark_text(fontSize=FONT_SIZE, stroke="white", strokeWidth=3, strokeJoin="round")
    return alt.LayerChart(layer=[halo, labels.mark_text(fontSize=FONT_SIZE, color=TEXT_COLOUR)])


def _estimate_width(text: str) -> float:
    """Return an overestimate of the width of `text` in pixels, since the font is unknown."""

    def estimate_ems(letter: str) -> float:
        if unicodedata.east_asian_width(letter) in "WF" or letter in "mwMW@%шщжюыфШЩЖЮЫ":
            return 1
        return 0.32 if letter in "fijlrt.,'-| " else 0.76 if letter.isupper() else 0.59

    return FONT_SIZE * sum(map(estimate_ems, text))


def _is_vacant(box: Box, occupied: Sequence[Box], size: int) -> bool:
    """Return whether `box` lies in a panel of `size` pixels and overlaps none of `occupied`."""
    x, y, width, height = box
    is_inside = width / 2 <= x <= size - width / 2 and height / 2 <= y <= size - height / 2
    return is_inside and not any(
        abs(x - other_x) < (width + other_width) / 2
        and abs(y - other_y) < (height + other_height) / 2
        for other_x, other_y, other_width, other_height in occupied
    )
