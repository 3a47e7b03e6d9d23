"""Reader for vocabulary files: word lists, and tables of words with counts or ranks."""

import re
from itertools import pairwise
from pathlib import Path

from morphdb.datasets import tables
from morphdb.datasets.pair_set import Vocabulary
from morphdb.datasets.tables import HEADER_ROWS, Row, Table
from morphdb.errors import MorphDBError

MAX_WORDS = 3_000_000
WORD_NAMES = ("word", "words", "token", "tokens", "term", "form", "lemma", "vocabulary", "vocab")
ORDER_NAMES = ("count", "counts", "frequency", "freq", "n", "occurrences", "rank")


def read_vocabulary(path: Path, language: str) -> Vocabulary:
    """Return the words in `path`, ordered by their counts or ranks, or else as in the file."""
    table = Table(Path(path), language, max_rows=MAX_WORDS)
    rows = list(table)
    if not (rows and tables.normalize_heading(" ".join(rows[0].cells)) in WORD_NAMES):
        rows = tables.split_at_spaces(rows)
    if header := _find_header(rows):
        rows = list(tables.iter_data_rows(rows, header))
        column, n_named = tables.find_column(header, WORD_NAMES) or 0, len(header.cells)
    else:
        rows = _skip_titles(rows)
        column, n_named = _find_word_column(path, rows), 0
    for row in rows:
        unnamed_cells = (row.cells[i] for i in range(n_named, len(row.cells)) if i != column)
        if len(row.cells) > 1 and any(map(tables.is_text, unnamed_cells)):
            remedy = "Correct the row, or name every column in a header."
            raise table.create_row_error(row, "one word and an optional count", remedy)
    if _has_total_row(rows):
        rows.pop()
    words = dict.fromkeys(row.get_cell(column) for row in _sort_rows(path, rows, header, column))
    words.pop("", None)
    if not words:
        raise MorphDBError(f"{path} has no words. Put one word on each line.")
    return Vocabulary(words=list(words), source=str(Path(path).absolute()))


def _sort_rows(path: Path, rows: list[Row], header: Row | None, word_column: int) -> list[Row]:
    """Sort by the column that is named as counts or ranks, or else by the largest numbers."""
    if header and (column := tables.find_column(header, ORDER_NAMES)) is not None:
        numbers = _parse_column(rows, column)
        is_rank = tables.normalize_heading(header.get_cell(column)) == "rank"
    else:
        # Unnamed numbers may be anything, such as lengths, so they reorder only alphabetical lists.
        initials = [row.get_cell(word_column)[:1].lower() for row in rows]
        if 10 * sum(a > b for a, b in pairwise(initials)) >= len(set(initials)):
            return rows
        numeric = [i for i, cell in enumerate(rows[0].cells) if _parse_number(cell) is not None]
        columns = [_parse_column(rows, index) for index in numeric if index != word_column]
        if not (columns := [c for c in columns if not _is_consecutive(list(c.values()))]):
            return rows
        numbers = max(columns, key=lambda column: max(column.values()))
        is_rank = _is_consecutive(sorted(numbers.values()))
    if list(numbers.values()) == sorted(numbers.values(), reverse=not is_rank):
        return rows
    tables.raise_errors(
        f"{path}, line {row.line}: {row.cells[:5]} has no number to sort by. Add a count or rank."
        for row in rows
        if row.line not in numbers
    )
    return sorted(rows, key=lambda row: numbers[row.line], reverse=not is_rank)


def _parse_column(rows: list[Row], column: int) -> dict[int, float]:
    """Return the numbers in `column`, by line number."""
    return {row.line: n for row in rows if (n := _parse_number(row.get_cell(column))) is not None}


def _is_consecutive(values: list[float]) -> bool:
    return values in (list(range(len(values))), list(range(1, len(values) + 1)))


def _parse_number(cell: str) -> float | None:
    """Return 1500 for `1,500`, `1.500` and `1 500`, but a fraction for `1,5` and `0.150`."""
    cell = re.sub(r"[\s'’%]", "", cell)
    if grouped := re.fullmatch(r"([1-9]\d{0,2}([.,])\d{3}(?:\2\d{3})*)([.,]\d+)?", cell):
        cell = grouped[1].replace(grouped[2], "") + (grouped[3] or "")
    try:
        return float(cell.replace(",", ".")) if tables.is_number(cell) else None
    except ValueError:
        return None


def _has_number(row: Row) -> bool:
    return any(map(tables.is_number, row.cells))


def _find_header(rows: list[Row]) -> Row | None:
    """Return the header row. Below an entry or next to a count, `word` is an ordinary entry."""
    width = tables.estimate_width(rows)
    has_counts = width > 1 and _has_number(rows[-1])
    for row in rows[:HEADER_ROWS]:
        if tables.find_column(row, WORD_NAMES) is not None and not _has_number(row):
            return row
        if not (tables.is_title(row, width) or (has_counts and not _has_number(row))):
            break
    return None


def _skip_titles(rows: list[Row]) -> list[Row]:
    width = tables.estimate_width(rows)
    head = list(enumerate(rows[:HEADER_ROWS]))
    if width > 1:  # above a column of counts, a row without a count is a header in any language
        return rows[next((i for i, row in head if row.width > 1 and _has_number(row)), 0) :]
    body = rows[next((i for i, row in head if not tables.is_title(row, width)), 0) :]
    # If later entries are phrases, a leading phrase is an entry too.
    return rows if any(" " in row.cells[-1] for row in body) else body


def _find_word_column(path: Path, rows: list[Row]) -> int:
    columns = tables.find_text_columns(rows)
    if len(columns) > 1:
        raise MorphDBError(
            f"{path}, line {rows[0].line}: {len(columns)} columns contain text; expected 1. Put "
            "one word on each line, or add a header that names the column of words `word`."
        )
    if rows and not columns and not any(tables.is_text(row.cells[0]) for row in rows[1:]):
        raise MorphDBError(f"{path} has no column of words. Put one word on each line.")
    return columns[0] if columns else 0


def _has_total_row(rows: list[Row]) -> bool:
    """Return whether the last row is a spreadsheet's sum: `Total`, with the largest count."""
    if len(rows) < 2 or rows[-1].cells[0] not in ("Total", "TOTAL"):
        return False
    counts = [row.get_cell(1) for row in rows]
    return counts[-1].isdecimal() and max(counts, key=lambda n: (len(n), n)) == counts[-1]
