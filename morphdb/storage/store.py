"""The gateway through which all SQL reaches an open study."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import duckdb

if TYPE_CHECKING:
    import polars as pl
    import pyarrow as pa

BLOCK_ROWS = 250_000
STREAMING_MEGABYTES = 400
DIMENSIONS_PER_MEGABYTE = 8  # leaves memory for several row groups of wide vectors


def quote_literal(text: str) -> str:
    """Return `text` as a string literal, for the few statements that accept no parameters."""
    return "'" + text.replace("'", "''") + "'"


def quote_identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


class Store:
    """A connection to a study. Users' text must be passed as parameters, never as SQL."""

    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self.connection = connection
        self.has_committed = False
        self._memory_limit_megabytes = 0

    def reserve_memory(self, megabytes: int = 0, *, dim: int = 0) -> None:
        """Raise DuckDB's memory limit to `megabytes`, and to what vectors of `dim` need.

        The limit is kept low, because DuckDB fills it with cached blocks.
        """
        required = max(megabytes, STREAMING_MEGABYTES, dim // DIMENSIONS_PER_MEGABYTE)
        if required > self._memory_limit_megabytes:
            self._memory_limit_megabytes = required
            self.execute(f"SET memory_limit = '{required}MB'")

    def execute(self, query: str, *params: object) -> None:
        self.connection.execute(query, params)

    @contextmanager
    def open_second_connection(self) -> Iterator[Store]:
        """Yield a store with a separate transaction, which can read while this store writes."""
        with self.connection.cursor() as connection:
            connection.execute("USE study")
            yield Store(connection)

    def commit(self) -> None:
        """Commit the current transaction and begin the next."""
        self.execute("COMMIT")
        self.has_committed = True
        self.execute("BEGIN")

    def fetch_rows[T](self, record_type: Callable[..., T], query: str, *params: object) -> list[T]:
        """Return each result row as a `record_type`, with the columns as keyword arguments."""
        result = self.connection.execute(query, params)
        columns = [description[0] for description in result.description]
        return [record_type(**dict(zip(columns, row, strict=True))) for row in result.fetchall()]

    def fetch_row[T](self, record_type: Callable[..., T], query: str, *params: object) -> T | None:
        return next(iter(self.fetch_rows(record_type, query, *params)), None)

    def fetch_column(self, query: str, *params: object) -> list[Any]:
        return [row[0] for row in self.connection.execute(query, params).fetchall()]

    def fetch_value(self, query: str, *params: object) -> Any:
        """Return the first column of the first row, or None if the result is empty."""
        return next(iter(self.fetch_column(query, *params)), None)

    def fetch_frame(self, query: str, *params: object) -> pl.DataFrame:
        return self.connection.sql(query, params=params).pl()

    def iter_frames(self, query: str, *params: object) -> Iterator[pl.DataFrame]:
        """Yield the result in at least one block. No other query may run until the last block."""
        import polars as pl

        with self.connection.sql(query, params=params).to_arrow_reader(BLOCK_ROWS) as reader:
            yield pl.DataFrame(reader.schema.empty_table())
            yield from map(pl.DataFrame, reader)

    def insert_row(self, table: str, **values: object) -> None:
        placeholders = ", ".join("?" * len(values))
        query = f"INSERT INTO {table} ({', '.join(values)}) VALUES ({placeholders})"
        self.execute(query, *values.values())

    def append_rows(self, table: str, rows: pl.DataFrame | pa.Table, **constants: object) -> None:
        """Insert `rows`. A column of `table` that `rows` lacks is filled from `constants`."""
        import pyarrow as pa

        for start in range(0, len(rows), BLOCK_ROWS):
            block = rows.slice(start, BLOCK_ROWS)
            arrow_block = block if isinstance(block, pa.Table) else block.to_arrow()
            columns = {
                name: arrow_block[name]
                if name in arrow_block.column_names
                else pa.repeat(constants.get(name), len(block))
                for name in self.connection.table(table).columns
            }
            # `register` would keep every block alive until the transaction ends.
            self.connection.from_arrow(pa.table(columns)).insert_into(table)

    def update_rows(self, table: str, where: Mapping[str, object], **values: object) -> None:
        assignments = ", ".join(f"{name} = ?" for name in values)
        query = f"UPDATE {table} SET {assignments} WHERE {_build_condition(where)}"
        self.execute(query, *values.values(), *where.values())

    def delete_rows(self, *tables: str, **where: object) -> None:
        for table in tables:
            self.execute(f"DELETE FROM {table} WHERE {_build_condition(where)}", *where.values())


def _build_condition(where: Mapping[str, object]) -> str:
    """Return a condition that each column equals its value, or is in it for a list value."""
    conditions = (
        f"{name} IN (SELECT unnest(?))" if isinstance(value, list) else f"{name} = ?"
        for name, value in where.items()
    )
    return " AND ".join(conditions) or "true"
