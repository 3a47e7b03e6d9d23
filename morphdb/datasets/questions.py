"""Reader for analogy questions of four words, in Google's format or as a table."""

from collections.abc import Iterable, Iterator, Sequence

import polars as pl

from morphdb.datasets import tables
from morphdb.datasets.pair_set import PairSet, assign_relation_groups
from morphdb.datasets.pair_tables import RELATION_NAMES, infer_relation_column
from morphdb.datasets.tables import Row, Table, build_frame

WORD_NAMES = (
    ("word1", "word 1", "word one", "word a", "w1", "a", "left1"),
    ("word2", "word 2", "word two", "word b", "w2", "b", "left2"),
    ("word3", "word 3", "word three", "word c", "w3", "c", "right1"),
    ("word4", "word 4", "word four", "word d", "w4", "d", "right2", "target", "answer", "expected"),
)
EXPECTED_ROW = "a question of four words, as in `walk walked jump jumped`"


def read_questions(table: Table, default_relation: str) -> PairSet | None:
    """Return exactly the questions in `table`, or None if it is not a list of questions."""
    head = table.head[: tables.HEADER_ROWS]
    first_line = next((row.line for row in head if _parse_section_name(row)), None)
    n_spaced = sum(len(row.cells) == 1 and len(_split_words(row)) == 4 for row in head)
    if first_line is not None or 2 * n_spaced > len(head):
        return _build_pair_set(_parse_sections(table, first_line or 0, default_relation))
    for header in head:
        word_columns = [tables.find_column(header, names) for names in WORD_NAMES]
        if None not in word_columns:
            columns = [tables.find_column(header, RELATION_NAMES), *word_columns]
            rows: Iterable[Row] = tables.iter_data_rows(table, header)
            notes: list[str] = []
            if columns[0] is None and tables.describe_ignored_columns(header, table.head, columns):
                rows = list(rows)
                columns[0] = infer_relation_column(header, rows, word_columns, notes)
            notes += tables.describe_ignored_columns(header, table.head, columns)
            return _build_pair_set(_parse_columns(table, rows, columns, default_relation), notes)
    # Without a header, four words could be a paradigm, but only a question file repeats its pairs.
    text_columns = tables.find_text_columns(table.head)
    if len(text_columns) in (4, 5) and all(tables.find_column(r, ["root"]) is None for r in head):
        pair_columns = text_columns[-4:-2], text_columns[-2:]
        pairs = [tuple(map(row.get_cell, pair)) for row in table.head for pair in pair_columns]
        if len(set(pairs)) <= len(table.head) and set(pairs[::2]) & set(pairs[1::2]):
            first_line, notes = _find_first_question(table, text_columns[-4:])
            rows = (row for row in table if row.width > 1 and row.line >= first_line)
            columns = [None, *text_columns][-5:]
            return _build_pair_set(_parse_columns(table, rows, columns, default_relation), notes)
    return None


def _find_first_question(table: Table, columns: Sequence[int]) -> tuple[int, list[str]]:
    """Return its line number, and notes. A first row whose words never recur is a header."""
    rows = (row for row in table if row.width > 1)
    first = next(rows)
    words = [first.get_cell(column) for column in columns]
    if any(row.get_cell(column) in words for row in rows for column in columns):
        return first.line, []
    return first.line + 1, [f"Took {', '.join(words)} for a header, since no other row has them."]


def _parse_sections(table: Table, first_line: int, relation: str) -> Iterator[Sequence[str]]:
    for row in table:
        words = _split_words(row)
        if section_name := _parse_section_name(row):
            relation = section_name
        elif len(words) == 4 and words[0] != "#":
            yield relation, *words
        elif row.line >= first_line and not words[0].startswith(("#", "//")):
            raise table.create_row_error(row, EXPECTED_ROW, "Correct or remove the line.")


def _parse_columns(
    table: Table, rows: Iterable[Row], columns: Sequence[int | None], default_relation: str
) -> Iterator[Sequence[str]]:
    for row in rows:
        relation, *words = map(row.get_cell, columns)
        if not all(words):
            raise table.create_row_error(row, EXPECTED_ROW, "Correct or remove the line.")
        yield relation or default_relation, *words


def _build_pair_set(questions: Iterable[Sequence[str]], notes: Sequence[str] = ()) -> PairSet:
    indices: dict[tuple[str, str, str], int] = {}
    index_pairs = (
        [indices.setdefault(pair, len(indices)) for pair in ((relation, a, b), (relation, c, d))]
        for relation, a, b, c, d in questions
    )
    question_frame = build_frame(index_pairs, example=pl.Int32, query=pl.Int32)
    rows = ((relation, i, root, derived) for (relation, root, derived), i in indices.items())
    pairs = build_frame(rows, relation=str, pair=pl.Int32, root=str, derived=str)
    return PairSet(assign_relation_groups(pairs), question_frame, notes)


def _parse_section_name(row: Row) -> str:
    text = " ".join(_split_words(row))
    is_heading = text.startswith(":") and (row.width == 1 or row.cells[0] == ":")
    return text[1:].strip() if is_heading else ""


def _split_words(row: Row) -> list[str]:
    return " ".join(row.cells).split() or [""]
