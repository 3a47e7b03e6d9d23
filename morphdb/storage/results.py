"""The stored results, each filed under the key of the run that computed it."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

from morphdb.storage.schema import delete_results
from morphdb.storage.store import Store

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True, kw_only=True)
class RunRecord:
    """A row of `runs`, whose comments describe the fields."""

    task: str
    key: str
    seconds: float
    version: str
    language: str | None = None
    model: str | None = None
    pair_set: str | None = None
    lexicon: str | None = None
    dataset: str | None = None
    warning: str | None = None
    fingerprint: str | None = None


class ResultRepository:
    def __init__(self, store: Store) -> None:
        self._store = store

    def list_runs(self, **column_values: str | None) -> list[RunRecord]:
        """Return the runs whose columns equal `column_values`, ordered by key."""
        condition = " AND ".join(f"{name} IS NOT DISTINCT FROM ?" for name in column_values)
        query = f"FROM runs WHERE {condition or 'true'} ORDER BY key"
        return self._store.fetch_rows(RunRecord, query, *column_values.values())

    def list_skipped_datasets(self) -> list[tuple[str, str, str, str]]:
        """Return (language, model, kind, name) of each dataset that a model can't be scored on."""
        return self._store.fetch_column(
            "SELECT (language, model, kind, name) FROM skipped_datasets"
        )

    def save(self, run: RunRecord, tables: Mapping[str, pl.DataFrame]) -> None:
        """Store `run` and its rows. A column that a frame lacks is filled from the run's field."""
        for table, rows in tables.items():
            self._store.append_rows(table, rows, **asdict(run))
        self._store.insert_row("runs", **asdict(run))

    def delete(self, keys: list[str]) -> None:
        delete_results(self._store, keys)

    def get_version(self) -> str | None:
        """Return the morphdb version that last completed all results, or None if some are due."""
        return self._store.fetch_value("SELECT results_version FROM morphdb_format")

    def save_version(self, version: str | None) -> None:
        if version != self.get_version():
            self._store.update_rows("morphdb_format", {}, results_version=version)
