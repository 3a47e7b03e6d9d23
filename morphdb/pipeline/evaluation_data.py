"""One model matched with a vocabulary and pair sets. Only this module excludes training data."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import polars as pl

from morphdb.datasets.orthography import lowercase_words
from morphdb.datasets.pair_set import PairSet
from morphdb.metrics.matching import Match, match_pairs
from morphdb.metrics.scaling import diagnose_precision_loss
from morphdb.metrics.vector_view import VectorView
from morphdb.metrics.vectors import MISSING, LoadedVectors
from morphdb.metrics.word_index import WordIndex
from morphdb.models.embedding import Array
from morphdb.models.metadata import TrainingData
from morphdb.pipeline.stored_model import QueryWords, StoredModel, VectorTransform
from morphdb.storage.languages import FALLBACK_VOCABULARY_SIZE
from morphdb.storage.pairs import StoredPairSet

MIN_VOCABULARY_ROWS = 100
IN_TRAINING_DATA = "shown to the model"  # a value of `dropped_pairs.reason`
NO_SKIPPED_WORDS = pl.DataFrame(schema={"word": pl.String, "reason": pl.String})


class EvaluationData:
    """Holds the vectors of the vocabulary and pair sets in memory, and streams all other rows."""

    def __init__(
        self,
        view: VectorView,
        vocabulary: QueryWords,
        pair_sets: Mapping[str, PairSet],
        model: StoredModel | None = None,
    ) -> None:
        self.model, self.index, self.pair_sets = model, view.index, pair_sets
        self._pair_rows = {
            name: QueryWords.from_pair_set(pair_set).find_rows(view.index)
            for name, pair_set in pair_sets.items()
        }
        rows = pl.Series(vocabulary.find_rows(view.index))
        self._vocabulary_rows = rows.filter(rows != MISSING).unique(maintain_order=True).to_numpy()
        sample_rows = self._vocabulary_rows
        if len(sample_rows) < max(2, min(MIN_VOCABULARY_ROWS, len(rows) // 2)):
            row_count = min(len(view.index.words), FALLBACK_VOCABULARY_SIZE)
            sample_rows = np.arange(row_count, dtype=np.int32)
        used_rows = np.concatenate([sample_rows, rows, *self._pair_rows.values()])
        groups = view.index.groups
        is_loaded = np.isin(groups, groups[np.setdiff1d(used_rows, [MISSING])])
        loaded_rows = np.flatnonzero(is_loaded).astype(np.int32)
        self.vectors = LoadedVectors(
            rows=loaded_rows,
            vectors=view.get_vectors(loaded_rows),
            groups=groups,
            vocabulary_rows=sample_rows,
            iter_blocks=view.iter_blocks,
        )
        self._held_out_matches: dict[str, Match] = {}

    @classmethod
    def from_model(
        cls,
        model: StoredModel,
        vocabulary: QueryWords,
        stored_pair_sets: Mapping[str, StoredPairSet],
        transform: VectorTransform = np.asarray,
    ) -> EvaluationData:
        pair_sets = {name: model.load_relevant_pairs(s) for name, s in stored_pair_sets.items()}
        view = model.create_view(*map(QueryWords.from_pair_set, pair_sets.values()), vocabulary)
        return cls(view.transform_vectors(transform), vocabulary, pair_sets, model)

    @cached_property
    def warning(self) -> str | None:
        """The reason why the model can't be scored, or None."""
        cause = diagnose_precision_loss(self.vectors.get_vectors(self.vectors.vocabulary_rows))
        return f"{self.model.name} is not scored. {cause}" if cause and self.model else None

    @cached_property
    def words(self) -> pl.Series:
        """The word of each loaded row."""
        return self.index.words.gather(self.vectors.rows)

    @cached_property
    def baseline_vectors(self) -> LoadedVectors:
        """The untrained baseline's vectors of the loaded rows. The model must have a baseline."""
        assert self.model is not None
        return replace(self.vectors, vectors=self.model.get_baseline_vectors(self.words))

    def match_pairs(self, name: str, pair_set: PairSet) -> Match:
        """Return the match of every pair of `pair_set`, training pairs included."""
        skipped = self.model.skipped_words if self.model else NO_SKIPPED_WORDS
        return match_pairs(
            name, pair_set, self.index, skipped, get_vectors=self.vectors.get_vectors
        )

    def match_held_out_pairs(self, pair_set_name: str) -> Match:
        """Return the match of a pair set in which the model's training pairs count as missing."""
        if pair_set_name not in self._held_out_matches:
            pair_set = self.pair_sets[pair_set_name]
            is_training = pl.col("pair").is_in(self.find_training_pairs(pair_set_name))
            held_out = replace(pair_set, pairs=pair_set.pairs.filter(~is_training))
            match = self.match_pairs(pair_set_name, held_out)
            excluded = pair_set.pairs.filter(is_training, pl.col("pair").is_first_distinct())
            excluded = excluded.with_columns(word="derived", reason=pl.lit(IN_TRAINING_DATA))
            missing = pl.concat([match.missing_pairs, excluded.select(match.missing_pairs.columns)])
            self._held_out_matches[pair_set_name] = replace(match, missing_pairs=missing)
        return self._held_out_matches[pair_set_name]

    def find_training_pairs(self, pair_set_name: str) -> Array:
        """Return the numbers of the pairs that the model's training data contains.

        A pair counts in either order, and also if the tag of its derived word was trained on.
        """
        if not (self.model and self.model.training_data):
            return np.empty(0, np.int32)
        pairs, training_data = self.pair_sets[pair_set_name].pairs, self.model.training_data

        def to_keys(words: pl.Series | Sequence[str]) -> pl.Series:
            return lowercase_words(pl.Series("word", words, dtype=pl.String), self.index.language)

        derived_rows = self._pair_rows[pair_set_name][len(pairs) : 2 * len(pairs)]
        is_training = mask_tagged_words(pairs["derived"], derived_rows, self.index, training_data)
        tagged_keys = to_keys(sorted(training_data.tagged_words)).implode()
        is_training |= to_keys(pairs["derived"]).is_in(tagged_keys).to_numpy()
        roots, derived = (to_keys([pair[side] for pair in training_data.pairs]) for side in (0, 1))
        training_keys = pl.concat([roots + "\t" + derived, derived + "\t" + roots]).implode()
        pair_keys = to_keys(pairs["root"]) + "\t" + to_keys(pairs["derived"])
        return np.unique(
            pairs["pair"].filter(is_training | pair_keys.is_in(training_keys).to_numpy())
        )


def mask_tagged_words(
    words: pl.Series, rows: Array, index: WordIndex, training_data: TrainingData
) -> Array:
    """Return whether the training data has the tag of each word, or of a word in the same row."""
    tagged_words = pl.Series(sorted(training_data.tagged_words), dtype=pl.String)
    has_tagged_row = (rows != MISSING) & np.isin(rows, index.find_rows(tagged_words))
    return has_tagged_row | words.is_in(tagged_words.implode()).to_numpy()
