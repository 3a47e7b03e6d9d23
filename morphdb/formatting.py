"""Text formatting shared by the command line, the charts and the report."""

import re
from collections.abc import Iterable, Sequence
from numbers import Number

VERDICT_DESCRIPTIONS = {  # in descending order of verdict level
    "analogy": "the offsets share a direction, and their mean beats the nearest word",
    "direction": "the offsets point the same way",
    "spelling": "the offsets agree only because the words share letters or tokens",
    "proximity": "root and derived word are only closer than chance",
    "absent": "they are no closer than chance",
    "too few pairs": "a verdict needs ten",
}
VERDICTS = tuple(VERDICT_DESCRIPTIONS)

# Terminal control codes, code points that XML or the PNG renderer rejects, and bidi overrides.
UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def escape_control_characters(text: str) -> str:
    """Return `text` with each control character replaced by an escape such as `\\x07`."""
    return UNPRINTABLE.sub(lambda match: repr(match[0])[1:-1], text)


def format_cell(value: object, max_items: int | None = None) -> str:
    """Return `value` as the text of a table cell. A list is truncated to `max_items` items."""
    if isinstance(value, float):
        if 0 < abs(value) < 1e-3:
            return f"{value:.1e}"
        return f"{value:.4f}" if abs(value) < 1e3 else f"{value:.7g}"
    if isinstance(value, list | tuple):
        items = [format_cell(item, max_items) for item in value[:max_items]]
        return f"[{', '.join(items)}{f', ... {len(value)} in all' * (len(items) < len(value))}]"
    return "NULL" if value is None else escape_control_characters(str(value))


def is_numeric(values: Iterable[object]) -> bool:
    """Return whether a column of `values` contains a number, and is therefore right-aligned."""
    return any(isinstance(value, Number) for value in values)


def format_count(count: int, noun: str) -> str:
    """Return a count with its noun, such as `1 pair` or `3,453 pairs`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_range(values: Iterable[float], format_spec: str = ",", separator: str = "–") -> str:
    """Return the range of `values` as `380–421`, or as `421` if both bounds format equally."""
    ordered = sorted(values)
    bounds = (format(bound, format_spec) for bound in (ordered[0], ordered[-1]))
    return separator.join(dict.fromkeys(bounds))


def format_list(names: Sequence[str], max_items: int = 5) -> str:
    """Return `names` as `a, b and c`, or as `a, b and 7 more` if they exceed `max_items`."""
    if len(names) > max_items + 1:
        names = [*names[:max_items], f"{len(names) - max_items:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
