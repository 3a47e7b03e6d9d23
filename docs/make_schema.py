"""Writes docs/schema.md from the comments in sql/."""

import tempfile
from pathlib import Path
from typing import NamedTuple

from morphdb.progress import Progress
from morphdb.storage.connection import open_for_write

PAGE = Path(__file__).with_name("schema.md")
HEADER = """# Schema

Generated from the comments in `sql/` by `python docs/make_schema.py`. Inside a study,
`duckdb_columns()` gives the same, with types. [Method](method.md) defines the measures.
"""
SECTION_QUERIES = {
    "Views": "SELECT view_name AS name, comment FROM duckdb_views()",
    "Tables": "SELECT table_name AS name, comment FROM duckdb_tables()",
}
COLUMN_QUERY = """
    SELECT column_name AS name, comment FROM duckdb_columns()
    WHERE database_name = 'study' AND table_name = ? ORDER BY column_index
"""


class CatalogEntry(NamedTuple):
    name: str
    comment: str | None


def render_page() -> str:
    parts = [HEADER]
    with (
        tempfile.TemporaryDirectory() as directory,
        open_for_write(Path(directory, "empty.duckdb"), Progress()) as store,
    ):
        for title, query in SECTION_QUERIES.items():
            parts.append(f"## {title}\n")
            condition = "WHERE database_name = 'study' ORDER BY name"
            for table in store.fetch_rows(CatalogEntry, f"{query} {condition}"):
                columns = store.fetch_rows(CatalogEntry, COLUMN_QUERY, table.name)
                names = ", ".join(f"`{column.name}`" for column in columns)
                parts.append(f"### `{table.name}`\n\n{table.comment}\n\n{names}\n")
                notes = "".join(f"- `{name}`: {comment}\n" for name, comment in columns if comment)
                parts += [notes] if notes else []
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(render_page(), "utf-8")
