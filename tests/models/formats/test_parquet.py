"""Parquet files written by other programs."""

import polars as pl
import pytest
from support.vector_files import MATRIX, WORDS, get_read_error, read_model


@pytest.mark.parametrize(
    "columns",
    [
        {"token": WORDS, "embedding": MATRIX},
        {"model": ["m"] * 4, "word": WORDS, "position": range(4), "vector": MATRIX.tolist()},
        {"key": pl.Series(WORDS, dtype=pl.Categorical), **dict(zip("xyz", MATRIX.T, strict=True))},
    ],
    ids=["array", "list among others", "wide"],
)
def test_parquet_column_layouts_are_read(tmp_path, columns):
    pl.DataFrame(columns).write_parquet(tmp_path / "m.data")
    read_model(tmp_path / "m.data").assert_equal()


@pytest.mark.parametrize(
    ("columns", "expected_message"),
    [
        ({"word": ["a", "b"], "vector": [[1.0, 2.0], [1.0]]}, "row 2"),
        ({"word": ["a", "b"], "vector": [[1.0, 2.0], None]}, "row 2"),
        ({"word": ["a", "b"], "vector": [None, [1.0, 2.0]]}, "row 1"),
        ({"word": ["a", "b"], "vector": [[1.0, 2.0], [1.0, None]]}, "row 2"),
        ({"word": ["a"], "count": [1]}, "columns word, count"),
    ],
)
def test_invalid_parquet_is_rejected(tmp_path, columns, expected_message):
    pl.DataFrame(columns).write_parquet(tmp_path / "m.parquet")
    assert expected_message in get_read_error(tmp_path / "m.parquet")
