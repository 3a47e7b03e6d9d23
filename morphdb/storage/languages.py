"""The languages of a study, each with its vocabulary and its choice of pair rule."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from morphdb.filesystem import compute_digest
from morphdb.storage.dataset_kinds import DATASET_KINDS, PAIR_SETS, RULE_SOURCE
from morphdb.storage.store import Store

if TYPE_CHECKING:
    from morphdb.datasets.pair_set import Vocabulary

RECORDS = "SELECT * RENAME (lender_digest AS source_digest) FROM languages"
FALLBACK_VOCABULARY_SIZE = 10_000  # words taken from an input, in place of a word list


@dataclass(frozen=True, kw_only=True)
class LanguageRecord:
    """A row of `languages`, whose comments describe the fields."""

    language: str
    rule: str | None
    affixes: list[str] | None
    affixes_source: str | None
    vocabulary_source: str | None
    vocabulary_fingerprint: str | None
    folded: bool
    vocabulary_digest: str | None
    source_digest: str | None  # of the model or dataset that the vocabulary was taken from


class LanguageRepository:
    def __init__(self, store: Store) -> None:
        self._store = store

    def get(self, language: str) -> LanguageRecord:
        query = f"{RECORDS} WHERE language = ?"
        return self._store.fetch_rows(LanguageRecord, query, language)[0]

    def list_records(self) -> list[LanguageRecord]:
        return self._store.fetch_rows(LanguageRecord, f"{RECORDS} ORDER BY language")

    def list_codes(self) -> list[str]:
        return self._store.fetch_column("SELECT language FROM languages ORDER BY language")

    def list_codes_with_inputs(self) -> list[str]:
        """Return the languages that have a model, or a dataset that no rule generated."""
        queries = [
            f"SELECT language FROM {kind.table} WHERE source <> '{RULE_SOURCE}'"
            for kind in DATASET_KINDS.values()
        ]
        query = " UNION ".join(["SELECT language FROM model_languages", *queries])
        return self._store.fetch_column(f"{query} ORDER BY 1")

    def add(self, language: str) -> None:
        if language not in self.list_codes():
            self._store.insert_row("languages", language=language, folded=False)

    def update(self, language: str, **columns: object) -> None:
        self._store.update_rows("languages", {"language": language}, **columns)

    def delete(self, language: str) -> None:
        """Delete a language that has no inputs, with its vocabulary and its generated pairs."""
        tables = "languages", "vocabulary", PAIR_SETS.table, *PAIR_SETS.row_tables
        self._store.delete_rows(*tables, language=language)

    def load_vocabulary(self, language: str) -> Vocabulary:
        from morphdb.datasets.pair_set import Vocabulary

        record = self.get(language)
        query = "SELECT word FROM vocabulary WHERE language = ? ORDER BY rank"
        words = self._store.fetch_column(query, language)
        return Vocabulary(words=words, source=record.vocabulary_source or "", folded=record.folded)

    def save_vocabulary(
        self,
        language: str,
        vocabulary: Vocabulary | None,
        *,
        fingerprint: str | None = None,
        source_digest: str | None = None,
    ) -> None:
        """Replace the vocabulary, or clear it if `vocabulary` is None.

        `fingerprint` is set for a user's word list, and `source_digest` for a vocabulary that was
        taken from a model or dataset.
        """
        import polars as pl

        self._store.delete_rows("vocabulary", language=language)
        if vocabulary:
            words = pl.DataFrame({"word": vocabulary.words}, {"word": pl.String})
            self._store.append_rows(
                "vocabulary", words.with_row_index("rank", 1), language=language
            )
        self.update(
            language,
            vocabulary_source=vocabulary and vocabulary.source,
            vocabulary_fingerprint=fingerprint,
            folded=bool(vocabulary and vocabulary.folded),
            vocabulary_digest=vocabulary and compute_vocabulary_digest(vocabulary),
            lender_digest=source_digest,
        )


def compute_vocabulary_digest(vocabulary: Vocabulary) -> str:
    return compute_digest(list(vocabulary.words), vocabulary.folded)
