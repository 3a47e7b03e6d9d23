"""The vectors of one model or untrained baseline, streamed into and out of the study."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl
import pyarrow as pa

from morphdb.errors import MorphDBError
from morphdb.models.embedding import Array
from morphdb.models.source import ModelReader, VectorBatch
from morphdb.storage.store import Store

BLOCK_ROWS = 4096
MAX_POSITION = 2**31 - 1
ALIAS_QUERY = """
    WITH token_keys AS (
        SELECT word, position, word AS reads_as FROM embeddings WHERE model = $1 AND position < $2
        UNION ALL
        SELECT word, position, reads_as FROM encoded_words WHERE model = $1 AND position IS NOT NULL
    )
    SELECT word, arg_min(word, position) OVER (PARTITION BY reads_as) AS row_word FROM token_keys
    QUALIFY word <> row_word
    UNION ALL
    SELECT aliases.word, embeddings.word FROM aliases JOIN embeddings USING (model, position)
    WHERE model = $1
    ORDER BY ALL
"""


class VectorTable:
    """The rows stored under `name`. A row's position is its index in the order of insertion."""

    def __init__(self, store: Store, name: str, *, is_baseline: bool = False) -> None:
        self._store, self.name = store, name
        self._table = "twin_embeddings" if is_baseline else "embeddings"

    def write_rows(self, reader: ModelReader) -> tuple[int, int]:
        """Store a new model's rows, aliases and skipped words. Return (row count, dimension)."""
        row_count = dim = 0
        for batch in _merge_alias_rows(reader):
            if len(batch.words):
                dim = batch.vectors.shape[1]
                self._append_vectors(batch.words, batch.vectors, row_count)
            if batch.aliases:
                aliases = pl.DataFrame(batch.aliases, ["word", "position"], orient="row")
                aliases = aliases.with_columns(pl.col("position") + row_count)
                self._store.append_rows("aliases", aliases, model=self.name)
            if batch.skipped:
                skipped = pl.DataFrame(batch.skipped, ["word", "reason"], orient="row")
                self._store.append_rows("skipped_words", skipped, model=self.name)
            row_count += len(batch.words)
        return row_count, dim

    def load_words(self, stop: int = MAX_POSITION) -> pl.Series:
        """Return the words at the positions below `stop`, in order."""
        query = f"SELECT word, position FROM {self._table} WHERE model = ? AND position < ?"
        return self._store.fetch_frame(query, self.name, stop).sort("position")["word"]

    def find_positions(self, words: pl.Series) -> Array:
        """Return the position of each of `words`, all of which the table must contain."""
        query = (
            f"SELECT word, position FROM {self._table} WHERE model = ? AND word IN (FROM unnest(?))"
        )
        stored = self._store.fetch_frame(query, self.name, words.unique().to_list())
        matched = words.to_frame("word").join(stored, "word", maintain_order="left")
        return matched["position"].to_numpy()

    def iter_blocks(self, stop: int = MAX_POSITION) -> Iterator[Array]:
        """Yield the vectors below position `stop`, in order. No other query may run meanwhile."""
        # DuckDB returns rows in the order of insertion; ORDER BY would load the whole model.
        last_position, row_count = -1, 0
        for positions, vectors in self._iter_rows("position < ?", stop):
            row_count += len(positions)
            # Positions may have gaps only among encoded words, which follow the model's own rows.
            has_gaps = stop != MAX_POSITION and positions[-1] != row_count - 1
            if has_gaps or (np.diff(positions, prepend=last_position) <= 0).any():
                raise MorphDBError(
                    f"The rows of {self.name!r} were edited. Remove the model and ingest it again."
                )
            last_position = positions[-1]
            yield vectors

    def iter_batches(self) -> Iterator[VectorBatch]:
        """Yield every stored vector with its word, in order."""
        words, start = self.load_words(), 0
        for block in self.iter_blocks():
            yield VectorBatch(words.slice(start, len(block)).to_list(), block)
            start += len(block)

    def load_matrix(self, n_words: int, dim: int) -> Array:
        """Return all vectors as one float32 matrix of shape (`n_words`, `dim`)."""
        matrix, start = np.empty((n_words, dim), np.float32), 0
        for block in self.iter_blocks():
            matrix[start : start + len(block)] = block
            start += len(block)
        return matrix

    def load_vectors(self, positions: Array, dim: int) -> Array:
        """Return the vectors at `positions`, which may repeat. An unused position gives zeros."""
        requested, inverse = np.unique(positions, return_inverse=True)
        vectors = np.zeros((len(requested), dim), np.float32)
        self._store.connection.register("requested", pa.table({"position": requested}))
        for stored_positions, block in self._iter_rows("position IN (FROM requested)"):
            vectors[np.searchsorted(requested, stored_positions)] = block
        self._store.connection.unregister("requested")
        return vectors if np.array_equal(requested, positions) else vectors[inverse]

    def get_dim(self) -> int | None:
        query = f"SELECT len(vector) FROM {self._table} WHERE model = ? LIMIT 1"
        return self._store.fetch_value(query, self.name)

    def load_encoded_words(self) -> pl.DataFrame:
        """Return `word, position, reads_as, cuts` of each word that was passed to the encoder."""
        query = "SELECT word, position, reads_as, cuts FROM encoded_words WHERE model = ?"
        return self._store.fetch_frame(query, self.name)

    def find_aliases(self, own_count: int) -> dict[str, str]:
        """Return each alias, and each word that reads as an earlier row, with that row's word."""
        rows = self._store.fetch_frame(ALIAS_QUERY, self.name, own_count)
        return dict(rows.iter_rows())

    def append_encoded_words(self, words: pl.DataFrame, vectors: Array) -> None:
        """Append an encoder's `vectors`, described by the frame `word, reads_as, cuts`."""
        query = f"SELECT coalesce(max(position) + 1, 0) FROM {self._table} WHERE model = ?"
        first_position = self._store.fetch_value(query, self.name)
        for indices in np.array_split(np.arange(len(words)), len(words) // BLOCK_ROWS + 1):
            block_words = words["word"].gather(indices).to_list()
            self._append_vectors(block_words, vectors[indices], first_position + int(indices[0]))
        rows = words.with_row_index("position", first_position)
        self._store.append_rows("encoded_words", rows, model=self.name)
        self._store.update_rows("stored_models", {"model": self.name}, dim=vectors.shape[1])

    def append_unknown_words(self, words: Sequence[str]) -> None:
        """Record that the encoder has no vector for `words`, so that they are not encoded again."""
        self._store.append_rows("encoded_words", pl.DataFrame({"word": words}), model=self.name)

    def delete_encoded_words(self, words: list[str]) -> None:
        self._store.delete_rows(self._table, "encoded_words", model=self.name, word=words)

    def update_row_count(self) -> None:
        row_count = "SELECT count(*) FROM embeddings WHERE model = $1"
        query = f"UPDATE stored_models SET n_words = ({row_count}) WHERE model = $1"
        self._store.execute(query, self.name)

    def _append_vectors(self, words: Sequence[str], vectors: Array, first_position: int) -> None:
        row_count, dim = vectors.shape
        self._store.reserve_memory(dim=dim)
        columns = {
            "word": pa.array(words, pa.string()),
            "position": np.arange(first_position, first_position + row_count, dtype=np.int32),
            "vector": pa.FixedSizeListArray.from_arrays(vectors.ravel(), dim),
        }
        halves = pa.table(columns).to_batches(max(BLOCK_ROWS, row_count // 2 + 1))  # two threads
        self._store.append_rows(self._table, pa.Table.from_batches(halves), model=self.name)

    def _iter_rows(self, condition: str, *params: object) -> Iterator[tuple[Array, Array]]:
        query = f"SELECT position, vector FROM {self._table} WHERE model = ? AND {condition}"
        relation = self._store.connection.sql(query, params=(self.name, *params))
        with relation.to_arrow_reader(BLOCK_ROWS) as reader:
            for block in filter(len, reader):
                vectors = block["vector"].flatten().to_numpy().reshape(len(block), -1)
                yield block["position"].to_numpy(), vectors


def _merge_alias_rows(reader: ModelReader) -> Iterator[VectorBatch]:
    """Yield the batches of `reader`, with the words in `metadata.aliases` as aliases, not rows."""
    aliases_by_word: defaultdict[str, list[str]] | None = None
    merged_words: set[str] = set()
    for batch in reader.iter_batches():
        if not reader.metadata.aliases:
            yield batch
            continue
        if aliases_by_word is None:
            aliases_by_word = defaultdict(list)
            for alias, word in reader.metadata.aliases.items():
                aliases_by_word[word].append(alias)
        kept_rows, aliases = list[int](), list[tuple[str, int]]()
        for row, word in enumerate(batch.words):
            if word not in merged_words:
                merged_words.update(row_aliases := aliases_by_word.get(word, ()))
                aliases += [(alias, len(kept_rows)) for alias in row_aliases]
                kept_rows.append(row)
        words = [batch.words[row] for row in kept_rows]
        yield replace(batch, words=words, vectors=batch.vectors[kept_rows], aliases=aliases)
