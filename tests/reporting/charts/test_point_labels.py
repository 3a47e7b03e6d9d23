"""The placement of labels beside points."""

import polars as pl

from morphdb.reporting.charts.point_labels import FONT_SIZE, draw_point_labels


def test_labels_of_coincident_points_get_distinct_positions_or_are_omitted():
    texts = [f"word{index}" for index in range(9)]
    points = pl.DataFrame({"text": texts, "x": 0.5, "y": 0.5, "side": 1})
    labels = draw_point_labels(points, 0, 1, 300).data["values"]
    assert labels[0]["text"] == "word0"
    assert labels[0]["x"] > 0.5
    assert 1 < len({(label["x"], label["y"]) for label in labels}) == len(labels) < 9


def test_label_avoids_line():
    point = pl.DataFrame({"text": ["word"], "x": 0.5, "y": 0.5, "side": 1})
    (label,) = draw_point_labels(point, 0, 1, 300, [(0.5, 0.5, 1, 0.5)]).data["values"]
    assert abs(label["y"] - 0.5) * 300 > FONT_SIZE / 2
