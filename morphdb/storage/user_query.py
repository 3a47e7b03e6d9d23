"""Running a user's read-only SQL."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import duckdb

from morphdb.errors import MorphDBError
from morphdb.storage.store import Store, quote_identifier

if TYPE_CHECKING:
    import polars as pl
    import pyarrow as pa

BATCH_ROWS = 8192
# sum() of integers is 128 bits wide, which would arrive as decimals; polars has no intervals.
FRAME_CONVERSIONS = {"HUGEINT": "{0}::BIGINT", "INTERVAL": "{0}::VARCHAR"}
JSON_CONVERSIONS = dict.fromkeys(["FLOAT", "DOUBLE"], "CASE WHEN isfinite({0}) THEN {0} END")
READ_ONLY_MESSAGE = (
    "`sql` only reads the study, with one SELECT. `ingest` and `remove` change the study, and "
    "--output writes a file. To join other files, open the study in DuckDB itself."
)


class QueryResult:
    """The rows of one query. They can be fetched once, by any one of the methods."""

    def __init__(self, relation: duckdb.DuckDBPyRelation) -> None:
        self._relation = relation
        self.columns: list[str] = relation.columns
        self.is_text = [str(type_) == "VARCHAR" or type_.id == "enum" for type_ in relation.types]

    def fetch_first_rows(self, max_rows: int) -> list[tuple[Any, ...]]:
        return list(self._relation.limit(max_rows).iter_rows())  # fetchall() would ignore Ctrl-C

    def fetch_frame(self) -> pl.DataFrame:
        return self._convert_columns(FRAME_CONVERSIONS).pl()

    def iter_batches(self) -> pa.RecordBatchReader:
        return self._convert_columns(FRAME_CONVERSIONS).to_arrow_reader(BATCH_ROWS)

    def iter_text_batches(self) -> pa.RecordBatchReader:
        """Return the rows with every value in DuckDB's text form, which loses no precision."""
        return self._relation.project("COLUMNS(*)::VARCHAR").to_arrow_reader(BATCH_ROWS)

    def iter_json_rows(self) -> Iterator[str]:
        relation = self._convert_columns(JSON_CONVERSIONS)
        rows = relation.project("to_json(struct_pack(*COLUMNS(*)))::VARCHAR")
        for batch in rows.to_arrow_reader(BATCH_ROWS):
            yield from batch.column(0).to_pylist()

    def _convert_columns(self, conversions: dict[str, str]) -> duckdb.DuckDBPyRelation:
        templates = (conversions.get(str(type_), "{0}") for type_ in self._relation.types)
        columns = [
            f"{template.format(f'#{index}')} AS {quote_identifier(name)}"
            for index, (name, template) in enumerate(zip(self.columns, templates, strict=True), 1)
        ]
        return self._relation.project(", ".join(columns))


@contextmanager
def run_query(store: Store, query: str, params: Any = None) -> Iterator[QueryResult]:
    """Yield the result of `query`, or raise `MorphDBError` if it is invalid or not read-only."""
    try:
        statements = store.connection.extract_statements(query)
        # Attaching the file read-only is not sufficient, since a statement could detach it.
        if not statements or not all(map(_is_read_only, statements)):
            raise MorphDBError(READ_ONLY_MESSAGE)
        yield QueryResult(store.connection.sql(query, params=params))
    except duckdb.PermissionException as error:
        raise MorphDBError(READ_ONLY_MESSAGE) from error
    except duckdb.InterruptException, duckdb.OutOfMemoryException:
        raise
    except duckdb.Error as error:
        raise MorphDBError(str(error)) from error


def _is_read_only(statement: duckdb.Statement) -> bool:
    if statement.type == duckdb.StatementType.EXPLAIN:  # EXPLAIN ANALYZE executes the statement
        return not re.search("analy[sz]e", statement.query, re.IGNORECASE)
    if statement.type == duckdb.StatementType.MULTI:  # any statement that contains a PIVOT
        return bool(re.match(r"[\s(]*(pivot|select|from|with)\b", statement.query, re.IGNORECASE))
    return statement.type == duckdb.StatementType.SELECT
