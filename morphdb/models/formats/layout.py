"""Detection of the header, encoding and dimension of a word2vec, GloVe or CSV file."""

import codecs
import re
from dataclasses import dataclass
from itertools import islice

from morphdb.errors import MorphDBError
from morphdb.models.embedding import MAX_LINE_BYTES, validate_shape
from morphdb.models.formats import columns

SAMPLE_ROWS = 50
SAMPLE_BYTES = 1 << 16
HEADER = re.compile(rb"\s*+(\d{1,30})[ \t]++(\d{1,30})[ \t\r]*+(?:\n|\Z)")
NONBLANK_LINE = re.compile(rb"\S[^\n]*")
LITERAL_QUOTE_ROW = re.compile(rb'\n"[ \t]++[-+.\d]')
CONTROL_BYTE = re.compile(rb"[\x00-\x08\x0e-\x1f]")


@dataclass(frozen=True)
class Layout:
    dim: int
    offset: int  # the byte offset of the first row
    first_line: int  # the line number at `offset`
    dialect: columns.Dialect  # unused if `is_binary`
    is_binary: bool = False
    n_rows: int | None = None  # according to the header
    notes: tuple[str, ...] = ()


def detect_layout(head: bytes, label: str) -> Layout:
    """Return the layout of a file whose `head` is the whole file or exceeds MAX_LINE_BYTES."""
    offset = len(codecs.BOM_UTF8) if head.startswith(codecs.BOM_UTF8) else 0
    if not (header := HEADER.match(head, offset)):
        return _detect_table_layout(head, offset, label)
    offset, n_rows, dim = header.end(), int(header[1]), int(header[2])
    validate_shape(f"{label}, header", n_rows, dim)
    first_line = head.count(b"\n", 0, offset) + 1
    lines = [match[0] for match in islice(NONBLANK_LINE.finditer(head, offset), SAMPLE_ROWS)]
    dialect = columns.Dialect()
    value_counts = [dialect.count_values(line) for line in lines]
    is_numeric = 2 * sum(count >= min(dim, 2) for count in value_counts) > len(lines)
    is_binary = not is_numeric and not _is_text(head)
    if not is_binary and lines and min(value_counts) > dim:
        raise MorphDBError(
            f"{label}, line {first_line}: {value_counts[0]} values, but the header declares "
            f"dimension {dim}. Correct or remove the header."
        )
    dialect = columns.detect_quoting(dialect, [] if is_binary else lines, dim, may_quote=False)
    return Layout(dim, offset, first_line, dialect, is_binary=is_binary, n_rows=n_rows)


def _detect_table_layout(head: bytes, offset: int, label: str) -> Layout:
    """Return the layout of text that has no `count dim` header."""
    matches = list(islice(NONBLANK_LINE.finditer(head, offset), SAMPLE_ROWS))
    if not (lines := [match[0] for match in matches]):
        raise MorphDBError(f"{label} is empty, or starts with only blank lines.")
    if len(lines[0]) > MAX_LINE_BYTES - offset:
        raise create_line_length_error(label, 1)
    if len(lines) > 1 and matches[-1].end() > MAX_LINE_BYTES:
        lines.pop()  # `head` ends inside this line
    dialect, dim = columns.detect_dialect(lines)
    if dim < 2 and CONTROL_BYTE.search(head, 0, SAMPLE_BYTES):
        raise MorphDBError(
            f"{label} is a binary file in an unsupported format. Export the model as "
            "word2vec text or binary."
        )
    if dim < 2:
        content = "words with one number each, such as counts" if dim else "text, but not vectors"
        raise MorphDBError(
            f"{label}, line 1 ({lines[0].strip()[:60].decode(errors='replace')!r}): the file "
            f"contains {content}. Each line must be a word followed by its values."
        )
    validate_shape(label, 0, dim)
    notes: tuple[str, ...] = ()
    if columns.has_column_names(lines, dialect, dim, label):
        offset, names_line = matches[0].end(), lines.pop(0)
        if dialect.count_values(names_line) >= dim and dialect.split_row(names_line, dim)[0]:
            notes = ("The first line counts up by one, so it was read as the columns' names.",)
    columns.validate_word_column(lines, dialect, dim, label)
    # A writer that quotes words would have escaped the word `"`.
    may_quote = not LITERAL_QUOTE_ROW.search(b"\n" + head)
    dialect = columns.detect_quoting(dialect, lines, dim, may_quote=may_quote)
    return Layout(dim, offset, head.count(b"\n", 0, offset) + 1, dialect, notes=notes)


def create_line_length_error(label: str, line_number: int) -> MorphDBError:
    return MorphDBError(
        f"{label}, line {line_number}: longer than the limit of {MAX_LINE_BYTES >> 20} MiB. "
        "A vector file has one word and its values on each line."
    )


def _is_text(head: bytes) -> bool:
    sample = head[:SAMPLE_BYTES]
    try:
        codecs.getincrementaldecoder("utf-8")().decode(sample)
    except UnicodeDecodeError:
        return False
    return not CONTROL_BYTE.search(sample)
