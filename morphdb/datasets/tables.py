"""Tolerant parsing of delimited text, Parquet files and frames into rows of strings."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import batched, islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from morphdb.datasets.lines import read_lines
from morphdb.datasets.orthography import normalize_nfc
from morphdb.errors import MorphDBError

if TYPE_CHECKING:
    import polars as pl

MAX_LINE_LENGTH = 100_000
MAX_ROWS = 5_000_000
MAX_CHARACTERS = 500_000_000
SAMPLE_ROWS = 200
HEADER_ROWS = 20  # the leading rows that are searched for a header
MAX_REPORTED_ERRORS = 10

# A quoted cell. In a tokenised sentence such as `" Yes ! "` the quotation marks are words.
QUOTED = re.compile(r'"(?! \S+ .* "$)((?:[^"]|"")*)"')
NUMBER = re.compile(r"[-+]?\d[\d.,'’\s]*(?:[eE][-+]?\d+)?%?")
SPACED_NUMBER = re.compile(r"(?<=[^,;]) \d+(?:,\d+)+\s*$")  # as in `the 5,021`
SPREADSHEET_ERROR = re.compile(r"#(?:NAME|NOM|NOMBRE|NOME|NAAM|ИМЯ)\?|#¿NOMBRE\?|#(?:ERROR|REF)!")
# Leading apostrophes match, so that `'-ed` is escaped too and differs from an escaped `-ed`.
FORMULA = re.compile(r"'*(?:[\t\r]|\s*[=+\-@＝＋－＠])")
PADDING = " \t\xa0\u200b\u202f\u3000"


class Row(NamedTuple):
    line: int
    cells: list[str]  # stripped; the last is never empty

    def get_cell(self, column: int | None) -> str:
        return self.cells[column] if column is not None and column < len(self.cells) else ""

    @property
    def width(self) -> int:
        """The number of non-empty cells."""
        return len(self.cells) - self.cells.count("")


class Table:
    """The non-empty rows of a file or frame. A frame's column names are its first row."""

    def __init__(self, source: Path | pl.DataFrame, language: str, *, max_rows: int = MAX_ROWS):
        self.name = str(source) if isinstance(source, Path) else "The frame"
        self.language = language
        if isinstance(source, Path) and source.suffix.lower() != ".parquet":
            self.path, self.frame = source, None
            self.delimiter = _detect_delimiter(self._sample_lines(max_rows))
        else:
            self.frame = self._load_string_frame(source, max_rows)
        self.head = list(islice(self, SAMPLE_ROWS))

    def __iter__(self) -> Iterator[Row]:
        for line_number, record in self._iter_records():
            cells = [cell.strip(PADDING) for cell in record]
            if self.frame is None and "'" in "".join(cells):
                cells = [unescape_formula(cell) for cell in cells]
            while cells and not cells[-1]:
                cells.pop()
            if cells and not (line_number == 1 and cells[0].startswith("sep=")):  # Excel's hint
                yield Row(line_number, cells)

    def format_location(self, row: Row) -> str:
        return f"{self.name}, {'line' if self.frame is None else 'row'} {max(row.line, 0)}"

    def create_row_error(self, row: Row, expected: str, remedy: str) -> MorphDBError:
        location = self.format_location(row)
        return MorphDBError(f"{location}: expected {expected}; got {row.cells[:8]}. {remedy}")

    def _iter_records(self) -> Iterator[tuple[int, Sequence[str]]]:
        if self.frame is not None:
            yield -1, self.frame.columns
            yield from enumerate(self.frame.iter_rows())
        elif self.delimiter == "\t":
            yield from enumerate(map(_split_tabs, self._iter_lines()), 1)
        else:
            lines = (re.sub(r'" +(?=\s*$)', '"', s) if '" ' in s else s for s in self._iter_lines())
            reader = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True, strict=True)
            line_number = 1
            try:
                for record in reader:
                    yield line_number, record
                    line_number = reader.line_num + 1
            except csv.Error as error:
                raise MorphDBError(
                    f"{self.name}, line {line_number}: a quotation mark is not closed at the end "
                    f'of its cell ({error}). Close it, or escape it inside quotes as "".'
                ) from error

    def _iter_lines(self) -> Iterator[str]:
        """Yield the lines without NUL padding and Markdown code fences."""
        lines = read_lines(self.path, self.language, max_length=MAX_LINE_LENGTH, keep_ends=True)
        for line in lines:
            yield "\n" if line.startswith("```") else line.replace("\0", "")

    def _sample_lines(self, max_rows: int) -> list[str]:
        """Return the first non-blank lines. Scans the rest to reject an oversized file early."""
        sample: list[str] = []
        n_rows = size = 0
        for line in self._iter_lines():
            is_blank = line.isspace()
            size += len(line) + 100 * is_blank  # bounds the number of blank lines too
            n_rows += not is_blank
            if len(sample) < SAMPLE_ROWS and not is_blank:
                sample.append(line.strip()[:500])
            if n_rows > max_rows or size > MAX_CHARACTERS:
                limit = f"{max_rows:,} rows or {MAX_CHARACTERS:,} characters"
                raise create_limit_error(self.name, limit)
        return sample

    def _load_string_frame(self, source: Path | pl.DataFrame, max_rows: int) -> pl.DataFrame:
        import polars as pl

        try:
            if isinstance(source, Path):
                source = pl.read_parquet(source, n_rows=max_rows + 1, glob=False)
            if source.height > max_rows:
                raise create_limit_error(self.name, f"{max_rows:,} rows")
            as_text = (~pl.selectors.nested()).cast(pl.String).fill_null("").str.normalize("NFC")
            return source.select(as_text).rename(normalize_nfc)
        except (pl.exceptions.PolarsError, OSError) as error:
            raise MorphDBError(f"{self.name} can't be read as a table: {error}") from error


def _detect_delimiter(sample: Sequence[str]) -> str:
    # UniMorph, MorphyNet and BATS are tab-separated, with many `;` and `,` inside cells.
    if 2 * sum("\t" in line for line in sample) >= len(sample):
        return "\t"
    # A plain word list may contain a few punctuation marks, or numbers such as 1,000.
    lines = [SPACED_NUMBER.sub("", line) for line in sample]
    candidates = [mark for mark in ",;" if 3 * sum(mark in line for line in lines) >= len(lines)]
    if len(candidates) < 2:
        return candidates[0] if candidates else "\t"
    from clevercsv import Detector

    dialect = Detector().detect("\n".join(sample), delimiters=candidates, method="consistency")
    return (dialect and dialect.delimiter) or ","


def _split_tabs(line: str) -> list[str]:
    """Return the cells. Only quotes around a whole cell are removed, since `"` can be a word."""
    cells = line.rstrip("\r\n").split("\t")
    if '"' not in line:
        return cells
    return [m[1].replace('""', '"') if (m := QUOTED.fullmatch(c.strip())) else c for c in cells]


def create_limit_error(source: object, limit: str) -> MorphDBError:
    return MorphDBError(f"{source} exceeds the limit of {limit}. Pass a subset.")


def raise_errors(errors: Iterable[str | MorphDBError]) -> None:
    """Raise one error that lists `errors`, if there are any, so that one edit can fix them all."""
    if messages := [str(error) for error in errors]:
        if len(messages) > MAX_REPORTED_ERRORS:
            n_omitted = len(messages) - MAX_REPORTED_ERRORS
            messages[MAX_REPORTED_ERRORS:] = [f"... and {n_omitted:,} more."]
        raise MorphDBError("\n".join(messages))


def build_frame(records: Iterable[Sequence[object]], **schema: type) -> pl.DataFrame:
    """Return a frame of `records`, built in batches because tuples take ten times the memory."""
    import polars as pl

    batches = (list(zip(*batch, strict=True)) for batch in batched(records, 1 << 16, strict=False))
    frames = [pl.DataFrame(columns, schema=schema, orient="col") for columns in batches]
    return pl.concat([pl.DataFrame(schema=schema), *frames], rechunk=True)


def escape_formula(text: str) -> str:
    """Return `text` with an apostrophe in front if a spreadsheet would evaluate it: `'-ed`."""
    return f"'{text}" if FORMULA.match(text) else text


def unescape_formula(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell


def normalize_heading(cell: str) -> str:
    """Return a column name in lower case without punctuation: `root word` for `# Root_Word:`."""
    return " ".join(re.findall(r"[^\W_]+", cell.lower()))


def find_column(header: Row, names: Sequence[str]) -> int | None:
    """Return the column index of the first of `names` that is in `header`."""
    headings = [normalize_heading(cell) for cell in header.cells]
    return next((headings.index(name) for name in names if name in headings), None)


def iter_data_rows(rows: Iterable[Row], header: Row) -> Iterator[Row]:
    """Yield the rows below `header`, except repetitions of the header."""
    return (row for row in rows if row.line > header.line and row.cells != header.cells)


def estimate_width(rows: Iterable[Row]) -> int:
    """Return the most frequent width of the first rows; in a tie, the larger."""
    widths = Counter(row.width for row in islice(rows, SAMPLE_ROWS))
    return max(widths, key=lambda width: (widths[width], width), default=0)


def split_at_spaces(rows: list[Row]) -> list[Row]:
    """Return `rows`, split into columns if most look like `walk walked` or `the: 5021`."""
    sample = rows[:SAMPLE_ROWS]
    if estimate_width(sample) > 1 or 2 * sum(" " in row.cells[-1] for row in sample) <= len(sample):
        return rows
    return [Row(row.line, re.sub(r"(?<=\w): ", " ", " ".join(row.cells)).split()) for row in rows]


def is_title(row: Row, width: int) -> bool:
    """Return whether a leading `row` of a table with `width` columns is a title or a comment."""
    text = next(cell for cell in row.cells if cell)
    is_phrase = " " in text or (len(text) > 2 and text.endswith(":"))
    return is_phrase if width == 1 else row.width < width and (is_phrase or row.width == 1)


def is_number(cell: str) -> bool:
    return NUMBER.fullmatch(cell) is not None


def is_text(cell: str) -> bool:
    """Return False for an empty cell, a number, or a symbol such as `->`."""
    return any(map(str.isalnum, cell)) and not is_number(cell)


def find_text_columns(rows: Iterable[Row]) -> list[int]:
    """Return the indices of the columns that hold text in more than half of the first rows."""
    sample = list(islice(rows, SAMPLE_ROWS))
    counts = Counter(i for row in sample for i, cell in enumerate(row.cells) if is_text(cell))
    return sorted(column for column, count in counts.items() if 2 * count > len(sample))


def reject_spreadsheet_error(cell: str, location: str) -> None:
    if SPREADSHEET_ERROR.fullmatch(cell) or (cell[:2] == "=-" and cell[2:].isalpha()):
        raise MorphDBError(
            f"{location}: {cell} means that a spreadsheet evaluated text such as -ed as a formula. "
            "Retype it with a leading apostrophe ('-ed), or format the column as text."
        )


def describe_ignored_columns(
    header: Row, rows: Iterable[Row], used_columns: Sequence[int | None]
) -> list[str]:
    """Return a note on the named text columns that are not in `used_columns`, or no note."""
    columns = find_text_columns(row for row in rows if row.line > header.line)
    names = [header.get_cell(column) for column in columns if column not in used_columns]
    return [f"Ignored the columns: {', '.join(filter(None, names))}."] if any(names) else []
