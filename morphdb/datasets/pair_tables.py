"""Reader for tables of pairs: users' tables, morphdb's exports, and BATS files."""

import re
from collections.abc import Iterator, Sequence
from itertools import dropwhile
from typing import NamedTuple

import polars as pl

from morphdb.datasets import tables
from morphdb.datasets.pair_set import PairSet, group_by_root
from morphdb.datasets.tables import SAMPLE_ROWS, Row, Table
from morphdb.errors import MorphDBError
from morphdb.formatting import format_count

# Column names in order of precedence: in the header `word,root`, `word` is the derived word.
ROOT_NAMES = (
    "root", "root word", "lemma", "base", "base word", "base form", "stem", "source", "singular",
    "word1", "word 1",
)  # fmt: skip
DERIVED_NAMES = (
    "derived", "derived word", "derived form", "derivative", "inflected", "inflected form", "form",
    "target", "plural", "word2", "word 2", "word",
)  # fmt: skip
RELATION_NAMES = ("relation", "affix", "category", "tag", "features", "label", "section", "type")
EXPORT_NAMES = (["relation group"], ["pair set"], ["letter case"])
COMMENT_NAMES = ("note", "notes", "comment", "comments", "gloss", "meaning", "example")

AFFIX = re.compile(r"-\S+|\S+-")
ANSWER_SEPARATOR = re.compile(r"\s*(?:/|(?<!\d)[,;]|[,;](?!\d))\s*")
FRACTION = r"-?\d\d?[.,]\d+"
PLACEHOLDER = re.compile(r"[-–—?]+|N/A")


class ColumnIndices(NamedTuple):
    root: int
    derived: int
    relation: int | None = None
    group: int | None = None
    pair_set: int | None = None
    letter_case: int | None = None


def read_pair_table(table: Table, default_relation: str) -> PairSet:
    notes: list[str] = []
    rows = [row for row in table if len(row.cells) > 1 or not row.cells[0].startswith("# ")]
    if not rows:
        return PairSet(group_by_root([]))
    rows = _repair_delimiters(tables.split_at_spaces(rows), notes)
    if header_match := _find_header(rows):
        header, columns = header_match
        rows = list(tables.iter_data_rows(rows, header))
        if columns.relation is None:
            columns = columns._replace(relation=infer_relation_column(header, rows, columns, notes))
        notes += tables.describe_ignored_columns(header, rows, columns)
    else:
        header, width = Row(0, []), tables.estimate_width(rows)
        if table.frame is not None:
            rows = rows[1:] or rows
        rows = list(dropwhile(lambda row: tables.is_title(row, width), rows)) or rows
        columns = _infer_columns(table, rows)
        _reject_mixed_delimiters(table, rows, columns)
        notes += _describe_ambiguities(rows, columns)
    root_heading = tables.normalize_heading(header.get_cell(columns.root))
    if root_heading in ("", "word1", "word 1", "source"):
        _reject_similarity_set(table, rows, columns)
    errors = (_describe_row_error(table, row, columns, len(header.cells)) for row in rows)
    tables.raise_errors(filter(None, errors))

    # An export or a frame has one answer in each row, so a slash there is part of the word.
    is_verbatim = columns.pair_set is not None or table.frame is not None
    if not is_verbatim:
        n_rows = len(rows)
        rows = [row for row in rows if not PLACEHOLDER.fullmatch(row.cells[columns.derived])]
        if n_dropped := n_rows - len(rows):
            notes.append(f"Left out {format_count(n_dropped, 'row')} with a gap for a word.")
        n_separators = sum(row.cells[columns.derived].count(s) for row in rows for s in "/,;")
        if len(rows) + n_separators > tables.MAX_ROWS:
            raise tables.create_limit_error(table.name, f"{tables.MAX_ROWS:,} rows, one per answer")
    records = (
        (root, answer, relation or default_relation, group or None, *rest)
        for root, derived, relation, group, *rest in (map(row.get_cell, columns) for row in rows)
        for answer in ([derived] if is_verbatim else _split_answers(root, derived))
    )
    names = ("root", "derived", "relation", "relation_group", "pair_set", "letter_case")
    return _build_pair_set(tables.build_frame(records, **dict.fromkeys(names, str)), notes)


def _split_answers(root: str, derived: str) -> list[str]:
    """Split `dreamed/dreamt` or `dreamed, dreamt`, unless `root` contains a separator too."""
    if ANSWER_SEPARATOR.search(root):
        return [derived]
    return list(filter(None, ANSWER_SEPARATOR.split(derived))) or [derived]


def _build_pair_set(rows: pl.DataFrame, notes: list[str]) -> PairSet:
    # The `-ed` relations of two exported pair sets must stay separate.
    is_named = pl.col("pair_set") != ""
    is_shared = is_named & (pl.col("pair_set").filter(is_named).n_unique().over("relation") > 1)
    if rows.select(is_shared.any()).item():
        qualified = pl.format("{}: {}", "pair_set", "relation")
        rows = rows.with_columns(relation=pl.when(is_shared).then(qualified).otherwise("relation"))
        notes.append("Relations that are in several pair sets have the set's name in front.")
    folded = "folded" in rows["letter_case"] and "exact" not in rows["letter_case"]
    return PairSet(group_by_root(rows), notes=notes, folded=folded)


def _repair_delimiters(rows: list[Row], notes: list[str]) -> list[Row]:
    """Split the rows of a two-column table that have spaces for a tab, except a title."""
    if tables.estimate_width(rows) != 2:
        return rows
    lines = []
    for index, row in enumerate(rows):
        words = row.cells[0].split() if len(row.cells) == 1 else []
        if len(words) == 2 and (_are_similar(*words) or (index and words[0][0].islower())):
            rows[index] = Row(row.line, words)
            lines.append(row.line)
    if lines:
        count = format_count(len(lines), "line")
        notes.append(f"Split {count} at spaces, from line {lines[0]} on.")
    return rows


def _find_header(rows: Sequence[Row]) -> tuple[Row, ColumnIndices] | None:
    width = tables.estimate_width(rows)
    column_names = ROOT_NAMES, DERIVED_NAMES, RELATION_NAMES, *EXPORT_NAMES
    for index, row in enumerate(rows[: tables.HEADER_ROWS]):
        root, derived, *others = (tables.find_column(row, names) for names in column_names)
        if root is None and derived is not None:
            root = tables.find_column(row, ["word"])
        if root is not None and derived is not None and root != derived:
            # Below other pairs, `source,target` is a pair and not a header.
            is_first = all(tables.is_title(previous, width) for previous in rows[:index])
            if is_first or tables.normalize_heading(row.cells[root]) == "root":
                return row, ColumnIndices(root, derived, *others)
    return None


def infer_relation_column(
    header: Row, rows: Sequence[Row], used_columns: Sequence[int | None], notes: list[str]
) -> int | None:
    """Return the index of an unrecognised column of labels, whose relations must not merge."""
    for column in tables.find_text_columns(rows):
        name = header.get_cell(column)
        if column in used_columns or tables.normalize_heading(name) in COMMENT_NAMES:
            continue
        if _is_relation_column(rows, column) and len({row.get_cell(column) for row in rows}) > 1:
            hint = "If it is not, call it `note`."
            notes.append(f"The column {name!r} was read as the relation. {hint}")
            return column
    return None


def _infer_columns(table: Table, rows: Sequence[Row]) -> ColumnIndices:
    columns = tables.find_text_columns(rows)
    if len(columns) < 2:  # a sorted list starts with numerals: 4, 4th
        text_rows = [row for row in rows[1:] if sum(map(tables.is_text, row.cells)) > 1]
        if 10 * len(text_rows) > len(rows):
            columns = tables.find_text_columns(text_rows)
    first = rows[0]
    is_named = tables.find_column(first, ["root", "derived", "relation", "lemma"]) is not None
    if len(columns) == 2 and (not is_named or _are_similar(*map(first.get_cell, columns))):
        return ColumnIndices(columns[0], columns[1])
    if len(columns) == 3 and not is_named:
        label_columns = [column for column in columns if _is_relation_column(rows, column)]
        if len(label_columns) == 1:
            root, derived = (column for column in columns if column not in label_columns)
            return ColumnIndices(root, derived, label_columns[0])
    if len(columns) < 2:
        remedy = "Separate them with a comma, a semicolon or a tab."
        raise table.create_row_error(first, "a root and a derived word", remedy)
    raise MorphDBError(
        f"{table.format_location(first)}: can't identify the columns {first.cells[:6]}. Add a "
        "header with the names root, derived and, optionally, relation."
    )


def _is_relation_column(rows: Sequence[Row], column: int) -> bool:
    """Return whether the cells are affixes, or labels that repeat far more than words do."""
    cells = [row.get_cell(column) for row in rows]
    return 2 * len(set(cells)) <= len(cells) or all(map(AFFIX.fullmatch, cells))


def _are_similar(root: str, derived: str) -> bool:
    root, derived = root.lower(), derived.lower().partition("/")[0]
    return root[:3] in derived or root[-4:] in derived


def _reject_similarity_set(table: Table, rows: Sequence[Row], columns: ColumnIndices) -> None:
    """Raise if the rows are dissimilar words with a rating (not a count or a row number)."""
    sample = rows[1:SAMPLE_ROWS]
    if 2 * sum(_are_similar(*map(row.get_cell, columns[:2])) for row in sample) >= len(sample):
        return
    for column in range(len(sample[0].cells)):
        cells = [row.get_cell(column) for row in sample]
        pattern = rf"{FRACTION}|\d|10" if column > max(columns[:2]) else FRACTION
        n_ratings = sum(re.fullmatch(pattern, cell) is not None for cell in cells)
        if 10 * n_ratings >= 9 * len(cells) and len(set(cells)) > 1:
            raise MorphDBError(
                f"{table.name} has words with scores, not roots and derived words. Pass it as "
                "--similarity, or name its columns root and derived if the rows are such pairs."
            )


def _reject_mixed_delimiters(table: Table, rows: Sequence[Row], columns: ColumnIndices) -> None:
    """Raise for `walk walked V;PST` without tabs, which would pair `walk walked V` with `PST`."""
    roots = [row.get_cell(columns.root).split() for row in rows[:SAMPLE_ROWS]]
    if 2 * sum(len(w) > 1 and len(w[0]) > 2 and _are_similar(*w[:2]) for w in roots) > len(roots):
        raise MorphDBError(
            f"{table.format_location(rows[0])}: {rows[0].get_cell(columns.root)!r} looks like a "
            "root and its derived word in one column. Put a tab between the columns. If it is one "
            "root, name the columns root and derived in a header."
        )


def _describe_ambiguities(rows: Sequence[Row], columns: ColumnIndices) -> Iterator[str]:
    """Yield a note wherever a headerless table suggests other columns than the inferred ones."""
    sample = [tuple(map(row.get_cell, columns[:2])) for row in rows[:SAMPLE_ROWS]]
    is_similar = [_are_similar(*pair) for pair in sample]
    remedy = "a header that names the columns root, derived and relation"
    if not is_similar[0] and 2 * sum(is_similar) >= len(sample):
        yield (
            f"Line {rows[0].line} ({', '.join(sample[0])}) was read as a pair. If it is not one, "
            f"replace it with {remedy}."
        )
    if 2 * sum(derived in root and derived != root for root, derived in sample) > len(sample):
        yield f"The roots, on the left, contain their derived words. To swap them, add {remedy}."
    if columns.relation is not None and not AFFIX.fullmatch(rows[0].get_cell(columns.relation)):
        yield f"Column {columns.relation + 1} was read as the relation. If it is not, add {remedy}."


def _describe_row_error(table: Table, row: Row, columns: ColumnIndices, n_named: int) -> str | None:
    for name, column in zip(("root", "derived word", "relation"), columns, strict=False):
        if column is not None and not row.get_cell(column):
            location = table.format_location(row)
            return f"{location} has no {name}: {row.cells[:6]}. Add it, or remove the row."
        if row.get_cell(column).startswith(("#", "=") if name == "relation" else "#"):
            tables.reject_spreadsheet_error(row.get_cell(column), table.format_location(row))
    for column, cell in enumerate(row.cells[n_named:], n_named):
        if column not in columns and tables.is_text(cell):
            return (
                f"{table.format_location(row)} has {cell!r} in a column that other rows lack. Name "
                "that column in a header, or write further answers as dreamed/dreamt."
            )
    return None
