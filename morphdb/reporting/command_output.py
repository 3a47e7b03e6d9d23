"""Terminal output of the commands `sql`, `neighbours`, `status` and `reproduce`."""

import re
import sys
from itertools import groupby
from typing import TYPE_CHECKING

from morphdb.errors import create_unknown_name_error
from morphdb.formatting import escape_control_characters, format_list
from morphdb.reporting.terminal import print_paragraph, print_table

if TYPE_CHECKING:
    import polars as pl

    from morphdb.storage.user_query import QueryResult

MAX_ROWS = 1000


def validate_format(format: str) -> None:
    from morphdb.commands.table_writers import TEXT_FORMATS

    if format not in (formats := ("table", *TEXT_FORMATS)):
        raise create_unknown_name_error("format", format, formats)


def print_query_result(result: QueryResult, format: str) -> None:
    from morphdb.commands.table_writers import write_table_text

    validate_format(format)
    if format != "table":
        write_table_text(result, sys.stdout.buffer, format)
        return
    rows = result.fetch_first_rows(MAX_ROWS + 1)
    print_table(result.columns, rows[:MAX_ROWS])
    if len(rows) > MAX_ROWS:
        print(f"Only the first {MAX_ROWS} rows. --format csv gives them all.", file=sys.stderr)


def print_neighbours(neighbours: pl.DataFrame) -> None:
    """Print a table per word and model, with all tables of one word adjacent."""
    header = ["rank", "neighbour", "cosine", *["tags"] * any(neighbours["tags"])]
    for word_rows in neighbours.partition_by("word"):
        for (word, model), rows in word_rows.group_by("word", "model", maintain_order=True):
            print_paragraph(f"Nearest to {word} in {model}:")
            print_table(header, rows.select(header).fill_null("").rows())
            print()


def print_status(status: pl.DataFrame) -> None:
    """Print one row per input for all its languages, each distinct note once, and the commands."""
    languages: dict[tuple[str, ...], list[str]] = {}
    names_by_note: dict[str, list[str]] = {}
    commands = []
    for kind, name, language, size, source, notes in status.rows():
        if kind == "commands":
            commands += notes
            continue
        if kind != "settings":
            languages.setdefault((kind, name, size, source), []).append(language)
        for note in notes:
            generic_note = re.sub(rf"(^|(?<=\. )){re.escape(name)}(?= (is|has) )", "It", note)
            names_by_note.setdefault(generic_note, []).append(name)
    print_table(
        ["kind", "name", "language", "size", "source"],
        [[*key[:2], ", ".join(codes), *key[2:]] for key, codes in languages.items()],
    )
    print()
    for note, names in names_by_note.items():
        subjects = []
        groups = groupby(dict.fromkeys(names), lambda name: name.rpartition("@")[0] or name)
        for base_model, (first, *others) in groups:
            subjects.append(f"{1 + len(others)} layers of {base_model}" if others else first)
        print_paragraph(f"{format_list(subjects, len(subjects))}: {note}", hanging_indent=2)
    if commands:
        print("\nTo build this study again, run these in a directory that has no study:")
        print("\n".join(f"  {escape_control_characters(command)}" for command in commands))


def print_claims(claims: pl.DataFrame) -> None:
    outcomes = {True: "HOLDS", False: "DOES NOT HOLD", None: "CAN'T TELL"}
    for (section, claim), rows in claims.group_by("section", "claim", maintain_order=True):
        print_paragraph(f"{section}. {claim}")
        results = rows.select("model", "holds", "measured", "details").rows()
        for model, holds, measured, details in results:
            print_paragraph(f"{model}: {outcomes[holds]}. {measured}", indent=2, hanging_indent=4)
            for detail in details:
                print_paragraph(detail, indent=6, hanging_indent=8)
        print()
