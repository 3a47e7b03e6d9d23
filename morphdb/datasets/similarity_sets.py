"""Reader for word pairs with human scores, such as SimLex-999, WordSim-353, MEN and Rare Words."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from morphdb.datasets import tables
from morphdb.datasets.sources import DatasetSource, list_data_files
from morphdb.datasets.tables import Row, Table
from morphdb.errors import MorphDBError
from morphdb.formatting import format_count
from morphdb.progress import Progress

MAX_PAIRS = 100_000
SCORE_NAMES = (
    "score", "simlex999", "similarity", "sim", "human mean", "mean", "average score", "average",
    "relatedness", "rating",
)  # fmt: skip
WORD_NAMES = (("word1", "word 1", "word a"), ("word2", "word 2", "word b"))
NUMBER = re.compile(r"[-+]?(?:\d{1,9}[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d\d?)?")
WORD_CLASS_SUFFIX = r"-[nvj]$"  # MEN's lemma form: `sun-n`


@dataclass(frozen=True)
class SimilaritySet:
    pairs: pl.DataFrame  # `word_a`, `word_b`, `score` (Float64), in file order, with duplicates
    notes: Sequence[str] = ()


def read_similarity(dataset: DatasetSource, language: str, progress: Progress) -> SimilaritySet:
    notes: list[str] = []
    source, *other_sources = list_data_files(dataset, language, progress, notes)
    if other_sources:
        raise MorphDBError(f"{dataset.source} has several tables. Pass the file with the scores.")
    table = Table(source, language, max_rows=MAX_PAIRS)
    rows = tables.split_at_spaces(list(table))
    header = _find_header(rows[: tables.HEADER_ROWS], notes)
    rows = [row for row in tables.iter_data_rows(rows, header) if not row.cells[0].startswith("# ")]
    if not any(NUMBER.fullmatch(cell) for row in rows for cell in row.cells):
        raise MorphDBError(f"{table.name} has no scored pairs; expected rows like tiger,cat,7.35.")
    columns = _find_columns(table, header, rows, notes)
    records = [tuple(map(row.get_cell, columns)) for row in rows]
    tables.raise_errors(
        table.create_row_error(row, "two words and a score", "Correct or remove the row.")
        for row, (a, b, score) in zip(rows, records, strict=True)
        if not (a and b and NUMBER.fullmatch(score)) or _is_score_split(row, header, columns[2])
    )
    scored = ((a, b, float(score.replace(",", "."))) for a, b, score in records)
    pairs = tables.build_frame(scored, word_a=str, word_b=str, score=float)
    words = pl.col("word_a", "word_b")
    if pairs.select(pl.all_horizontal(words.str.contains(WORD_CLASS_SUFFIX)).all()).item():
        pairs = pairs.with_columns(words.str.replace(WORD_CLASS_SUFFIX, ""))
        notes.append("Took the word classes off the words, as in sun-n.")
    if pairs["score"].n_unique() < 2:
        count = format_count(len(pairs), "pair")
        raise MorphDBError(f"{table.name} has {count} and 1 distinct score; ranking needs 2.")
    return SimilaritySet(pairs, notes)


def _is_score_split(row: Row, header: Row, score_column: int) -> bool:
    """Return whether a decimal comma has split the last column, as in `tiger,cat,7,35`."""
    is_last = len(header.cells) == score_column + 1 == len(row.cells) - 1
    return is_last and all(map(str.isdecimal, row.cells[score_column:]))


def _find_header(rows: Sequence[Row], notes: list[str]) -> Row:
    """Return the row that names the word columns, or else the last row above the first score."""
    header = Row(-2, [])
    for row in rows:
        if tables.find_column(row, WORD_NAMES[0]) is not None:
            return row
    for row in rows:
        if row.width > 2 and any(map(NUMBER.fullmatch, row.cells)):
            break
        header = row
    if header.width > 1 and tables.find_column(header, SCORE_NAMES) is None:
        notes.append(f"Took {', '.join(header.cells[:4])} for a header, since it has no score.")
    return header


def _find_columns(table: Table, header: Row, rows: Sequence[Row], notes: list[str]) -> list[int]:
    """Return the column indices of the two words and the score."""
    words = [i for names in WORD_NAMES if (i := tables.find_column(header, names)) is not None]
    if len(words) < 2:  # other text columns, such as a part of speech, have fewer distinct values
        candidates = tables.find_text_columns(rows) or [0, 1]
        words = sorted(sorted(candidates, key=lambda i: -len({r.get_cell(i) for r in rows}))[:2])
    if len(words) == 2 and (score := tables.find_column(header, SCORE_NAMES)) is not None:
        return [*words, score]
    cells = rows[0].cells
    numeric = [i for i, cell in enumerate(cells) if i > words[-1] and NUMBER.fullmatch(cell)]
    if len(words) < 2 or not numeric or (numeric[1:] and header.width > 2):
        raise MorphDBError(
            f"{table.format_location(rows[0])}: can't identify the word and score columns. "
            "Name them word1, word2 and score in a header."
        )
    if numeric[1:]:  # as in Rare Words, where each rater's score follows the mean
        notes.append(f"Of several columns of numbers, column {numeric[0] + 1} is the score.")
    elif name := header.get_cell(numeric[0]):
        notes.append(f"The column {name!r} was read as the score.")
    return [*words, numeric[0]]
