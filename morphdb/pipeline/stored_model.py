"""A stored model as analyses read it: an index of words and their vectors, in one language.

An encoder has stored vectors for every word of the study, in the order of their encoding. A view
contains only the model's own rows and the requested words, so other inputs can't affect a result.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from morphdb.datasets.orthography import compute_folded_keys, strip_reading_aids
from morphdb.datasets.pair_set import PairSet
from morphdb.metrics.scaling import fit_standardisation
from morphdb.metrics.vector_view import VectorView
from morphdb.metrics.vectors import MISSING, split_chunks
from morphdb.metrics.word_index import WordIndex
from morphdb.models.embedding import Array
from morphdb.models.encoder import Encoder
from morphdb.models.metadata import TrainingData
from morphdb.storage.pairs import StoredPairSet
from morphdb.storage.study import Study
from morphdb.storage.vectors import VectorTable

ENCODED_BLOCK_ROWS = 50_000
MIN_STANDARDIZATION_ROWS = 100

type VectorTransform = Callable[[Array], Array]


class QueryWords(NamedTuple):
    """Words to look up in a model. `folded` means case-folded, as wordfreq's lists are."""

    words: pl.Series
    folded: bool = False

    @classmethod
    def from_pair_set(cls, pair_set: PairSet) -> QueryWords:
        return cls(pair_set.words, pair_set.folded)

    def find_rows(self, index: WordIndex) -> Array:
        """Return the row of each word in `index`, or MISSING."""
        return index.find_rows(self.words, folded=self.folded)


def load_vocabulary_words(study: Study, language: str) -> QueryWords:
    vocabulary = study.languages.load_vocabulary(language)
    return QueryWords(pl.Series(vocabulary.words, dtype=pl.String), vocabulary.folded)


def merge_word_lists(word_lists: Sequence[QueryWords], language: str) -> pl.Series:
    """Return the distinct words, without a folded `haus` if an earlier list has `Haus`."""
    merged = pl.Series("word", [], pl.String)
    for words, folded in word_lists:
        if folded:
            merged_keys = compute_folded_keys(merged, language).implode()
            words = words.filter(~compute_folded_keys(words, language).is_in(merged_keys))
        merged = pl.concat([merged, words.alias("word")])
    return merged.unique(maintain_order=True)


class StoredModel:
    def __init__(self, study: Study, name: str, language: str) -> None:
        self._study, self.name, self.language = study, name, language
        self.record = study.models.get(name)
        self._table = VectorTable(study.store, name)
        baseline_name = self.record.untrained_baseline or ""
        self._baseline_table = VectorTable(study.store, baseline_name, is_baseline=True)
        self.own_index = WordIndex(
            self._table.load_words(self.record.n_own_words),
            study.models.load_aliases(name),
            language=language,
            ignore_case=study.settings.ignore_case,
        )

    @cached_property
    def skipped_words(self) -> pl.DataFrame:
        return self._study.models.load_skipped_words(self.name)

    @cached_property
    def training_data(self) -> TrainingData:
        return self._study.models.load_training_data(self.name)

    def open_encoder(self) -> Encoder:
        """Return the model's encoder. The model must have one."""
        return self._study.open_encoder(self.record)

    def load_relevant_pairs(self, pair_set: StoredPairSet) -> PairSet:
        """Return the rows of `pair_set` that can affect this model's results."""
        if self.record.encoder_spec or self.training_data:
            return pair_set.all_pairs
        index, skipped_words = self.own_index, self.skipped_words["word"].implode()
        return pair_set.load_covered_subset(
            lambda words: (
                index.can_match(words, folded=pair_set.folded) | words.is_in(skipped_words)
            )
        )

    def list_words_to_encode(self, query: QueryWords) -> pl.Series:
        """Return the distinct words of `query` that the model's own rows lack.

        A word list is searched with case variants. A token list is searched exactly, because a
        transformer tokenizes `Haus` independently of whether `haus` is a token.
        """
        query = query._replace(words=self.normalize_spelling(query.words))
        is_own = query.words.is_in(self.own_index.words.implode())
        if len(self.own_index.words) and (query.folded or self.record.has_word_list):
            is_own = pl.Series(query.find_rows(self.own_index) != MISSING)
        return query.words.filter(~is_own).unique(maintain_order=True)

    def normalize_spelling(self, words: pl.Series) -> pl.Series:
        """Return `words` as they are passed to the encoder.

        A transformer gets no stress or vowel marks, which would fragment a word into tokens.
        """
        if not (self.record.encoder_class and self.record.encoder_class.strips_reading_aids):
            return words
        is_token = words.is_in(self.own_index.words.implode())
        return words.zip_with(is_token, strip_reading_aids(words, self.language))

    def create_view(self, *queries: QueryWords) -> VectorView:
        """Return the model's own rows, followed by its encoded vectors for `queries`."""
        return self._create_raw_view(queries).transform_vectors(self.standardize)

    def create_full_view(self) -> VectorView:
        """Return the model's own rows, followed by every encoded word in sorted order."""
        return self.create_view(QueryWords(self._encoded_words["word"].sort()))

    def get_word_vectors(self, words: pl.Series) -> Array:
        """Return the vectors of `words`, which must be spelled as the model stores them."""
        positions = self._table.find_positions(words)
        return self.standardize(self._table.load_vectors(positions, self.record.dim))

    def standardize(self, vectors: Array) -> Array:
        """Return `vectors` as analysed: a numbered layer is standardised over the vocabulary."""
        return self._standardization(vectors) if self.record.is_standardized else vectors

    def get_baseline_vectors(self, words: pl.Series) -> Array:
        """Return the untrained baseline's vectors of `words`, standardised like the model's."""
        vectors = self._load_baseline_vectors(words)
        return self._baseline_standardization(vectors) if self.record.is_standardized else vectors

    def get_token_boundaries(self, words: pl.Series) -> pl.Series:
        """Return the character offsets between each word's tokens; null without a tokenizer."""
        encoded = pl.concat([self._encoded_words, self._baseline_words]).drop_nulls("cuts")
        rows = words.to_frame("word")
        return rows.join(encoded.unique("word"), "word", "left", maintain_order="left")["cuts"]

    @cached_property
    def _encoded_words(self) -> pl.DataFrame:
        return self._table.load_encoded_words().drop_nulls("position")

    @cached_property
    def _baseline_words(self) -> pl.DataFrame:
        return self._baseline_table.load_encoded_words().drop_nulls("position")

    def _create_raw_view(self, queries: Sequence[QueryWords]) -> VectorView:
        index, own_count = self.own_index, len(self.own_index.words)
        positions = np.arange(own_count, dtype=np.int32)
        if self.record.encoder_spec and queries:
            missing = [query._replace(words=self.list_words_to_encode(query)) for query in queries]
            index, encoded_positions = self._extend_index(merge_word_lists(missing, self.language))
            positions = np.concatenate([positions, encoded_positions])

        def get_vectors(rows: Array) -> Array:
            return self._table.load_vectors(positions[rows], self.record.dim)

        def iter_blocks() -> Iterator[Array]:
            if own_count:
                yield from self._table.iter_blocks(own_count)
            encoded_rows = np.arange(own_count, len(positions))
            yield from map(get_vectors, split_chunks(encoded_rows, ENCODED_BLOCK_ROWS))

        return VectorView(index, get_vectors, iter_blocks)

    def _extend_index(self, words: pl.Series) -> tuple[WordIndex, Array]:
        """Return the own index extended by the encoded `words`, and the new rows' positions.

        Among words with equal token sequences, the first is a row and the others are aliases.
        """
        encoded = words.to_frame("word").join(self._encoded_words, "word", maintain_order="left")
        own_rows = self.own_index.words.to_frame("reads_as").with_row_index("row")
        added = encoded.join(own_rows, "reads_as", "anti", maintain_order="left")
        added = added.unique("reads_as", keep="first", maintain_order=True)
        rows = pl.concat([own_rows, added.select("reads_as").with_row_index("row", len(own_rows))])
        aliases = encoded.join(added, "word", "anti").join(rows, "reads_as")
        aliases = aliases.select("word", position=pl.col("row").cast(pl.Int32)).sort("word")
        index = self.own_index.with_encoded_words(added["word"], aliases)
        return index, added["position"].to_numpy()

    def _load_baseline_vectors(self, words: pl.Series) -> Array:
        rows = words.to_frame("word").join(
            self._baseline_words, "word", "left", maintain_order="left"
        )
        positions = rows["position"].fill_null(MISSING).to_numpy()
        return self._baseline_table.load_vectors(positions, self._baseline_table.get_dim() or 1)

    @cached_property
    def _vocabulary_rows(self) -> tuple[VectorView, Array]:
        """A view, and its rows over which the vectors are standardised."""
        vocabulary = load_vocabulary_words(self._study, self.language)
        view = self._create_raw_view([vocabulary])
        rows = np.arange(len(view.index.words))
        # An exported layer also has rows for the words of its first study's datasets.
        if not self.record.encoder_spec:
            matched_rows = np.setdiff1d(
                vocabulary._replace(folded=False).find_rows(view.index), [MISSING]
            )
            rows = (
                matched_rows
                if len(matched_rows) >= min(MIN_STANDARDIZATION_ROWS, len(vocabulary.words))
                else rows
            )
        return view, rows

    @cached_property
    def _standardization(self) -> VectorTransform:
        view, rows = self._vocabulary_rows
        return _fit_transform(view.get_vectors(rows))

    @cached_property
    def _baseline_standardization(self) -> VectorTransform:
        view, rows = self._vocabulary_rows
        vectors = self._load_baseline_vectors(view.index.words.gather(rows))
        return _fit_transform(vectors[vectors.any(axis=1)])


def _fit_transform(vectors: Array) -> VectorTransform:
    return fit_standardisation(vectors).transform_vectors if len(vectors) > 1 else np.asarray
