"""Writers of a query result as CSV, JSON, Markdown, LaTeX or Parquet."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

from morphdb.datasets.tables import FORMULA, escape_formula
from morphdb.errors import MorphDBError, create_unknown_name_error
from morphdb.filesystem import write_atomically
from morphdb.formatting import format_cell, is_numeric
from morphdb.storage.user_query import QueryResult

TEXT_FORMATS = ("csv", "json", "markdown", "latex")
TABLE_FORMATS = (*TEXT_FORMATS, "parquet")
FORMATS_BY_SUFFIX = {"md": "markdown", "tex": "latex"}
MAX_TYPESET_ROWS = 100_000
MARKDOWN_SPECIAL = re.compile(r"[\\`*_\[\]<>|~&$]")
# LaTeX would parse a leading [ or * as an option of the preceding line break.
LATEX_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    | {'"': r"\texttt{\char34}", "`": r"\textasciigrave{}"}
)
LATEX_LIGATURE = re.compile(r"([-',])(?=\1)")  # TeX would print -- as a dash


def write_table_file(result: QueryResult, path: Path, format: str | None) -> None:
    """Write `result` to `path`. If `format` is None, the suffix of `path` selects it."""
    suffix = path.suffix.lower().removeprefix(".")
    format = format or FORMATS_BY_SUFFIX.get(suffix, suffix)
    if format not in TABLE_FORMATS:
        raise create_unknown_name_error("table format", format, TABLE_FORMATS)
    with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        if format in TEXT_FORMATS:
            write_table_text(result, file, format, for_spreadsheet=True)
        else:
            _write_parquet(result, file)


def write_table_text(
    result: QueryResult, file: BinaryIO, format: str, *, for_spreadsheet: bool = False
) -> None:
    """Write `result` in one of TEXT_FORMATS. `for_spreadsheet` affects only CSV."""
    if format == "csv":
        _write_csv(result, file, for_spreadsheet=for_spreadsheet)
    elif format == "json":
        _write_json(result, file)
    elif len(rows := result.fetch_first_rows(MAX_TYPESET_ROWS + 1)) <= MAX_TYPESET_ROWS:
        file.write(typeset_table(result.columns, rows, format).encode())
    else:
        raise MorphDBError(
            f"Format {format!r} supports at most {MAX_TYPESET_ROWS:,} rows. Add a LIMIT clause, "
            "or use csv."
        )


def typeset_table(columns: Sequence[str], rows: Sequence[Sequence[object]], format: str) -> str:
    """Return a Markdown or LaTeX table, with numbers rounded as in the terminal and NULL blank."""
    right_aligned = [is_numeric(row[index] for row in rows) for index in range(len(columns))]
    cells = [
        ["" if value is None else format_cell(value) for value in row] for row in (columns, *rows)
    ]
    if format == "markdown":
        header, *body = ([MARKDOWN_SPECIAL.sub(r"\\\g<0>", cell) for cell in row] for row in cells)
        separator = ["---:" if is_right else "---" for is_right in right_aligned]
        return "".join(f"| {' | '.join(row)} |\n" for row in (header, separator, *body))
    lines = (" & ".join(cell.translate(LATEX_ESCAPES) for cell in row) for row in cells)
    header_line, *body_lines = (LATEX_LIGATURE.sub(r"\1{}", line) + r" \\" for line in lines)
    begin = rf"\begin{{tabular}}{{{''.join('lr'[is_right] for is_right in right_aligned)}}}"
    end = "\\end{tabular}\n"
    return "\n".join([begin, r"\hline", header_line, r"\hline", *body_lines, r"\hline", end])


def _write_csv(result: QueryResult, file: BinaryIO, *, for_spreadsheet: bool) -> None:
    """Write CSV. `for_spreadsheet` adds a byte order mark and escapes formulas in text cells."""
    import polars as pl

    header = [escape_formula(name) if for_spreadsheet else name for name in result.columns]
    pl.DataFrame([header], orient="row").write_csv(
        file, include_header=False, include_bom=for_spreadsheet
    )
    escaped_columns = pl.nth(
        [index for index, is_text in enumerate(result.is_text) if is_text and for_spreadsheet]
    )
    for batch in result.iter_text_batches():
        rows = pl.DataFrame(batch.rename_columns([str(index) for index in range(len(header))]))
        rows = rows.with_columns(escaped_columns.str.replace(f"^(?:{FORMULA.pattern})", "'$0"))
        # Given the file itself, polars would suppress a BrokenPipeError.
        file.write(rows.write_csv(include_header=False).encode())


def _write_json(result: QueryResult, file: BinaryIO) -> None:
    file.write(b"[")
    for index, row in enumerate(result.iter_json_rows()):
        file.write(f"{',' if index else ''}\n{row}".encode())
    file.write(b"\n]\n")


def _write_parquet(result: QueryResult, file: BinaryIO) -> None:
    from pyarrow.parquet import ParquetWriter

    batches = result.iter_batches()
    with ParquetWriter(file, batches.schema) as writer:
        for batch in batches:
            writer.write_batch(batch)
