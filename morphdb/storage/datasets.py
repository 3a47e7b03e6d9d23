"""The stored datasets: pair sets, lexicons, similarity sets and probe sets."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from morphdb.filesystem import compute_digest
from morphdb.storage.dataset_kinds import DATASET_KINDS, DatasetKind
from morphdb.storage.store import Store

if TYPE_CHECKING:
    import polars as pl

    from morphdb.datasets.lexicon import Lexicon


@dataclass(frozen=True, kw_only=True)
class DatasetProvenance:
    """The part of a dataset's record that the command which adds the dataset provides."""

    kind: DatasetKind[Any]
    language: str
    name: str
    reader: str  # a key of `kind.readers`, or RULE_SOURCE
    source: str
    fingerprint: str  # of the source

    @property
    def key_columns(self) -> dict[str, str]:
        return {"language": self.language, self.kind.name_column: self.name}


@dataclass(frozen=True, kw_only=True)
class DatasetRecord(DatasetProvenance):
    notes: list[str]
    digest: str  # of the stored rows


class DatasetRepository:
    def __init__(self, store: Store) -> None:
        self._store = store

    def list_records(
        self, kind: DatasetKind[Any] | None = None, language: str | None = None
    ) -> list[DatasetRecord]:
        """Return the datasets of `kind` and `language`, ordered by kind, language and name."""
        records = []
        for listed_kind in [kind] if kind else DATASET_KINDS.values():
            query = (
                f"SELECT * RENAME ({listed_kind.name_column} AS name) FROM {listed_kind.table} "
                "WHERE language = coalesce(?, language) ORDER BY language, name"
            )
            record_type = partial(DatasetRecord, kind=listed_kind)
            records += self._store.fetch_rows(record_type, query, language)
        return records

    def list_names(self, kind: DatasetKind[Any], language: str) -> list[str]:
        return [record.name for record in self.list_records(kind, language)]

    def find(self, kind: DatasetKind[Any], language: str, name: str) -> DatasetRecord | None:
        records = self.list_records(kind, language)
        return next((record for record in records if record.name == name), None)

    def save(self, provenance: DatasetProvenance, content: Any) -> None:
        """Store `content`, which a reader returned. It replaces a dataset of the same name."""
        self.delete(provenance)
        for table, rows in provenance.kind.to_frames(content).items():
            self._store.append_rows(table, rows, **provenance.key_columns)
        self._store.insert_row(
            provenance.kind.table,
            **provenance.key_columns,
            reader=provenance.reader,
            source=provenance.source,
            fingerprint=provenance.fingerprint,
            notes=list(content.notes),
            digest=self.compute_content_digest(provenance),
        )

    def update(self, dataset: DatasetProvenance, **columns: object) -> None:
        self._store.update_rows(dataset.kind.table, dataset.key_columns, **columns)

    def delete(self, dataset: DatasetProvenance) -> None:
        self._store.delete_rows(dataset.kind.table, *dataset.kind.row_tables, **dataset.key_columns)

    def compute_content_digest(self, dataset: DatasetProvenance) -> str:
        """Return a hash of the dataset's stored rows that is independent of their order."""
        condition = f"language = ? AND {dataset.kind.name_column} = ?"
        queries = (
            f"SELECT sum(hash(hash(content))) FROM {table} AS content WHERE {condition}"
            for table in dataset.kind.row_tables
        )
        key = dataset.language, dataset.name
        return compute_digest([self._store.fetch_value(query, *key) for query in queries])

    def load_tags(self, language: str, lexicon: str) -> pl.DataFrame:
        """Return a lexicon's `word, tag, count`, sorted by word and tag."""
        query = "SELECT word, tag, count FROM lexicon_tags WHERE language = ? AND lexicon = ?"
        return self._store.fetch_frame(query, language, lexicon).sort("word", "tag")

    def load_lexicon(self, language: str, name: str) -> Lexicon:
        from morphdb.datasets.lexicon import Lexicon

        query = "SELECT word, lemma, count FROM lexicon_lemmas WHERE language = ? AND lexicon = ?"
        lemmas = self._store.fetch_frame(query, language, name).sort("word", "lemma")
        return Lexicon(self.load_tags(language, name), lemmas=lemmas)

    def load_similarity_pairs(self, language: str, name: str) -> pl.DataFrame:
        """Return a similarity set's `word_a, word_b, score`, sorted."""
        query = "FROM similarity_pairs WHERE language = ? AND dataset = ? ORDER BY ALL"
        return self._store.fetch_frame(query, language, name)
