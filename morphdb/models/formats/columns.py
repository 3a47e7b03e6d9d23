"""Detection of the word and vector columns in text written by word2vec, pandas or R.

A CSV parser can't be used: in a plain vector file, `"` is a word and words have unquoted spaces.
"""

import re
from collections import Counter
from dataclasses import dataclass, replace
from itertools import pairwise, product, takewhile

from morphdb.errors import MorphDBError
from morphdb.models.embedding import MAX_DIM

NUMBER = re.compile(rb"[-+]?(?:(?:\d++\.?\d*+|\.\d++)(?:e[-+]?\d++)?|nan|inf|infinity)", re.I)
NUMERIC_FIELD = re.compile(rb'\s*+("?)%b\1\s*' % NUMBER.pattern, re.I)
TRAILING_FLOAT = re.compile(rb'[\s,;\[]"?[-+]?\d*+\.\d++(?:e[-+]?\d++)?"?\Z', re.I)
NUMBERED_NAME = re.compile(rb"(\D*+)(\d{1,9})")
MAX_INDEX_COLUMNS = 3  # a table gains one each time that it is loaded and saved
MIN_QUOTED_WORDS = 5  # fewer could all be words with literal quotes
WORD_COLUMN_NAMES = (b"word", b"words", b"token", b"term", b"key", b"index")

# Quoting rules: each pattern matches the tokens whose outer quotes are not part of the word.
QUOTE_NONE = re.compile(rb"(?!)")
QUOTE_ALL = re.compile(rb'".*"')
QUOTE_MINIMAL = re.compile(rb'(?=.*?(?:\s|""))"(?:[^"]|"")++"')  # pandas with sep=" "
DOUBLED_QUOTES = re.compile(rb'(?:[^"]|"")*+')


@dataclass(frozen=True, kw_only=True)
class Dialect:
    """The separator, column order and quoting of a text file."""

    separator: bytes | None = None  # None for any whitespace
    has_decimal_comma: bool = False
    is_word_last: bool = False
    index_count: int = 0  # leading columns of row numbers
    quoting: re.Pattern[bytes] = QUOTE_NONE

    @property
    def is_plain(self) -> bool:
        """Whether a line is a word followed by its values, separated by whitespace."""
        return replace(self, quoting=QUOTE_NONE) == Dialect()

    def split_row(self, line: bytes, dim: int) -> tuple[bytes | None, list[bytes]]:
        """Return the word's token, or None if `line` is too short, and the vector's fields."""
        line = line.rstrip()
        if self.separator:
            line = line.removesuffix(self.separator) if line.strip(self.separator) else b""
        if self.is_word_last:
            fields = line.split(self.separator, self.index_count + dim)[self.index_count :]
            fields = fields[-1:] + fields[:-1]
        else:
            fields = line.rsplit(self.separator, dim)  # only ASCII whitespace splits bytes
            if self.index_count and len(fields) > dim:
                fields[:1] = fields[0].split(self.separator, self.index_count)[self.index_count :]
        if len(fields) > dim:
            return fields[0].strip(), fields[1:]
        if len(fields) == dim and line[:1].isspace() and self.is_plain:
            return b"", fields
        return None, fields if line else []

    def extract_tokens(self, lines: list[bytes], dim: int) -> list[bytes]:
        return [token for line in lines if (token := self.split_row(line, dim)[0])]

    def join_values(self, fields: list[bytes]) -> bytes:
        """Return `fields` unquoted, with decimal points, and separated by single spaces."""
        text = b" ".join(fields)
        if self.separator and text.count(b" ") >= len(fields):
            text = b" ".join(field.strip().replace(b" ", b"_") for field in fields)
        text = text.replace(b'"', b"")
        return text.replace(b",", b".") if self.has_decimal_comma else text

    def decode_word(self, token: bytes) -> str:
        if token.startswith(b'"') and self.quoting.fullmatch(token):
            # An inner quote is doubled, except by R's write.table, which escapes it with `\`.
            inner = token[1:-1]
            token = inner.replace(b'""' if DOUBLED_QUOTES.fullmatch(inner) else b'\\"', b'"')
        return token.decode("utf-8", "surrogateescape")

    def split_fields(self, line: bytes) -> list[bytes]:
        """Return the fields of a `line` of unknown dimension, reversed if the word is last."""
        if self.separator:
            line = line.rstrip().removesuffix(self.separator)
        if self.is_word_last:
            return line.split(self.separator, MAX_DIM + 1)[::-1]
        return line.rsplit(self.separator, MAX_DIM + 1)

    def count_values(self, line: bytes) -> int:
        """Return the number of consecutive numeric fields, leaving one field for the word."""
        return sum(1 for _ in takewhile(self.is_number, self.split_fields(line)[:0:-1]))

    def is_number(self, field: bytes) -> bool:
        field = field.replace(b",", b".") if self.has_decimal_comma else field
        return bool(NUMERIC_FIELD.fullmatch(field))


def detect_dialect(lines: list[bytes]) -> tuple[Dialect, int]:
    """Return the dialect in which `lines` have the highest dimension, and that dimension."""
    candidates = [
        Dialect(separator=separator, has_decimal_comma=comma, is_word_last=last)
        for last, separator, comma in product((False, True), (None, b",", b";"), (False, True))
        if not (comma and separator == b",")
    ]
    dims = {dialect: _estimate_dimension(lines, dialect) for dialect in candidates}
    dialect, dim = max(dims.items(), key=lambda item: item[1])
    # The first line may be column names, so it is excluded.
    rows = [dialect.split_fields(line)[:: -1 if dialect.is_word_last else 1] for line in lines[1:]]
    count = 0
    while count < MAX_INDEX_COLUMNS and _is_index_column(rows, count, dim, dialect):
        count += 1
    return replace(dialect, index_count=count), dim - count * dialect.is_word_last


def _estimate_dimension(lines: list[bytes], dialect: Dialect) -> int:
    """Return the most frequent number of values in a line."""
    # A word such as `2 500` inflates the count, so a row that starts with a number weighs less.
    weights: Counter[int] = Counter()
    for line in lines:
        if not any(map(dialect.is_number, dialect.split_fields(line)[:1])):
            weights[dialect.count_values(line)] += 2
        elif not dialect.is_word_last:
            weights[dialect.count_values(line)] += 1
    # Ties go to the higher dimension: a short row is rejected, but a long one would be misread.
    return max(weights, key=lambda dim: (weights[dim], dim), default=0)


def _is_index_column(rows: list[list[bytes]], column: int, dim: int, dialect: Dialect) -> bool:
    """Return whether `column` has a distinct integer in each row, or duplicates the next column."""
    if len(rows) < 2 or min(map(len, rows)) < column + (3 if dialect.is_word_last else dim + 2):
        return False
    values = [row[column].strip(b' "') for row in rows]
    if dialect.is_word_last and all(_are_integers(row[:dim]) for row in rows):
        return False
    if not dialect.is_word_last and all(row[column] == row[column + 1] for row in rows[:2]):
        return True
    return all(map(bytes.isdigit, values)) and len(set(values)) == len(values)


def _are_integers(fields: list[bytes]) -> bool:
    return all(field.strip(b' "-').isdigit() for field in fields)


def has_column_names(lines: list[bytes], dialect: Dialect, dim: int, label: str) -> bool:
    """Return whether the first line is column names, such as `word,0,1,2` or `"V1" "V2" "V3"`."""
    first_line, *rows = lines
    names = [field.strip(b' "') for field in dialect.split_fields(first_line)]
    names = names[:1] + names[:0:-1] if dialect.is_word_last else names
    if not rows or not dim <= len(names) <= dim + 1 + dialect.index_count:
        return False
    unnumbered = [name for name in names[-dim:] if not NUMBERED_NAME.fullmatch(name)]
    numbers = [int(match[2]) for name in names[-dim:] if (match := NUMBERED_NAME.fullmatch(name))]
    is_sequence = {b - a for a, b in pairwise(numbers)} == {1} and numbers[0] <= 2
    if is_sequence and not unnumbered:
        word, fields = dialect.split_row(first_line, dim)
        if not word or word == b'""' or not all(map(NUMBER.fullmatch, fields)):
            return True
        # `word 0 1 2` could be a vector, but not if other rows have fractional values.
        min_dim = 5 if numbers[0] else 3
        is_likely = word.isdigit() or word.lower() in WORD_COLUMN_NAMES or dim >= min_dim
        return is_likely and not all(_are_integers(dialect.split_row(row, dim)[1]) for row in rows)
    # Other words that are unquoted and separated by spaces are prose, not column names.
    is_table = bool(dialect.separator) or b"\t" in first_line or b'"' in first_line
    if is_table and is_sequence and not dialect.is_number(name := unnumbered[0]):
        raise MorphDBError(
            f"{label}, line 1: the column {name.decode(errors='replace')[:40]!r} is numeric, but "
            "isn't named like the vector columns. Remove that column or the row of column names."
        )
    return is_table and len(set(names)) == len(names) and not any(map(dialect.is_number, names))


def detect_quoting(dialect: Dialect, lines: list[bytes], dim: int, *, may_quote: bool) -> Dialect:
    """Return `dialect` with its quoting rule. `may_quote` is False for word2vec-style output."""
    tokens = dialect.extract_tokens(lines, dim)
    has_enough_tokens = len(tokens) >= (1 if may_quote else MIN_QUOTED_WORDS)
    if dialect.separator or (has_enough_tokens and all(map(QUOTE_ALL.fullmatch, tokens))):
        return replace(dialect, quoting=QUOTE_ALL)
    return replace(dialect, quoting=QUOTE_MINIMAL) if may_quote else dialect


def validate_word_column(lines: list[bytes], dialect: Dialect, dim: int, label: str) -> None:
    """Raise if `dialect` leaves no words in `lines`, or merges another column into the words."""
    tokens = dialect.extract_tokens(lines, dim)
    hint = "Each line must be a word followed by its values, with one separator throughout."
    are_ids = len(set(tokens)) == len(tokens) and _are_integers(tokens)  # as in graph embeddings
    if len(tokens) > 1 and all(map(dialect.is_number, tokens)) and not are_ids:
        raise MorphDBError(
            f"{label}, line 1: the file contains numbers without words. {hint} With pandas or R, "
            "also save the index or the row names."
        )
    unquoted = [re.sub(rb'"(?:\\"|[^"])*+"', b"", token[:1000]) for token in tokens]
    separator = dialect.separator or b"\t"
    merged = [token for token in unquoted if separator in token or TRAILING_FLOAT.search(token)]
    if len(merged) > max(1, len(tokens) / 2):
        example = tokens[unquoted.index(merged[0])].decode(errors="replace")[:40]
        raise MorphDBError(f"{label}, line 1: the word {example!r} spans several columns. {hint}")
