"""Formatting of a value with its 95% confidence interval."""

from collections.abc import Callable

import polars as pl


def format_percentage(
    value: float | None, low: float | None = None, high: float | None = None
) -> str:
    """Return proportions as `41% (38-44)`, `-3% (-6 to 1)`, `41%` or, without a value, `-`."""
    if value is None or low is None or high is None:
        return "-" if value is None else f"{value:z.0%}"
    low_text, high_text = f"{100 * low:z.0f}", f"{100 * high:z.0f}"
    separator = " to " if low_text.startswith("-") else "-"
    return f"{value:z.0%} ({low_text}{separator}{high_text})"


def format_correlation(value: float | None, low: float | None, high: float | None) -> str:
    """Return `.41 (.38 to .44)`, or `0.41` without bounds, or `-` if `value` is None."""
    if None in (numbers := (value, low, high)):
        return "-" if value is None else f"{value:.2f}"
    return "{} ({} to {})".format(*(f"{number:z.2f}".replace("0.", ".") for number in numbers))


def list_interval_columns(name: str) -> list[str]:
    return [name, f"{name}_low", f"{name}_high"]


def format_column(
    frame: pl.DataFrame, name: str, formatter: Callable[..., str] = format_percentage
) -> list[str]:
    """Return the column `name` with its interval, as one string per row of `frame`."""
    return [formatter(*row) for row in frame.select(list_interval_columns(name)).rows()]
