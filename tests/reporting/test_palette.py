"""The assignment of colours and shapes to models."""

from morphdb.reporting.palette import assign_model_styles


def test_ten_models_get_distinct_colours_despite_gaps_in_ordinals():
    ordinals = [0, 1, 2, 3, 10, 11, 17, 20, 30, 31]
    styles = assign_model_styles({f"m{ordinal}": ordinal for ordinal in ordinals})
    assert len({style.colour for style in styles.values()}) == 10


def test_twenty_models_get_distinct_styles():
    styles = assign_model_styles({f"m{ordinal}": ordinal for ordinal in range(20)})
    assert len({(style.colour, style.shape) for style in styles.values()}) == 20
