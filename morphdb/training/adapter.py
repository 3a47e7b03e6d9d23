"""The fitted transformation of `adapt`: one function of a word's vector, spelling and relatives.

It whitens a vector, moves it toward the word's relatives, and appends the word's predicted tag.
"""

from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from morphdb.metrics.vectors import normalize_vectors
from morphdb.models.embedding import Array, split_row_ranges
from morphdb.models.encoders.subwords import SubwordVocabulary
from morphdb.progress import Progress
from morphdb.training.relatives import RelativeGraph
from morphdb.training.tagger import Tagger
from morphdb.training.whitening import Whitening, compute_subword_means

# The core is the model's first rows, which stay in memory and supply every word's relatives.
MAX_CORE_ROWS = 100_000
MAX_MATRIX_SIZE = 40_000_000  # elements of the core, and of the stem vectors

# Tuned on English; see docs/adapting.md. The semantic dimensions have norm 1.
RELATIVE_WEIGHT = 0.5  # multiplied by the cosine of the two words
STEM_WEIGHT = 0.5
TAG_NORM = 0.35  # more raises tag accuracy, but soon costs more similarity than whitening gains
UNKNOWN_WORD_TAG_NORM = 0.2  # lower, because only the spelling predicts such a word's tag


def count_core_rows(row_count: int, dim: int) -> int:
    return min(row_count, MAX_CORE_ROWS, MAX_MATRIX_SIZE // dim)


class Adapter:
    """`stems` and `affixes` embed the words that the parent lacks."""

    def __init__(
        self,
        words: pl.Series,
        get_vectors: Callable[[Array], Array],
        *,
        core_size: int,
        related_words: pl.DataFrame,
        examples: Sequence[pl.DataFrame],
        rng: np.random.Generator,
        progress: Progress,
    ) -> None:
        """Fit on a parent's `words` and vectors. Each of `examples` has `row, tag, count`."""
        self._words = words
        progress.step("Whitening", 0, None)
        core = get_vectors(np.arange(core_size))
        core_words, row_ranges = words.head(core_size), split_row_ranges(*core.shape)
        self._whitening = Whitening(core)
        whitened = np.concatenate([self._whitening.whiten(core[rows]) for rows in row_ranges])

        progress.step("Finding relatives", 0, None)
        self._relatives = RelativeGraph(words, whitened, related_words)

        progress.step("Training taggers", 0, None)
        self._taggers = []
        for tags in examples:
            example_rows = tags["row"].unique(maintain_order=True).to_numpy()
            vectors = self._whitening.standardise(get_vectors(example_rows))
            tags = tags.with_columns(example=pl.col("row").rle_id())
            self._taggers.append(Tagger(words.gather(example_rows), vectors, tags, rng))

        progress.step("Averaging subwords", 0, None)
        vectors = np.concatenate([self._embed_tags(words[rows], core[rows]) for rows in row_ranges])
        affixes = SubwordVocabulary.from_words(core_words, "ends", min_word_count=3)
        self.affixes = compute_subword_means(
            affixes, core_words, vectors, norm=UNKNOWN_WORD_TAG_NORM
        )
        del core
        vectors = np.concatenate([self._add_relatives(rows, whitened[rows]) for rows in row_ranges])
        max_stems = MAX_MATRIX_SIZE // whitened.shape[1]
        stems = SubwordVocabulary.from_words(core_words, "stems").head(max_stems)
        self.stems = compute_subword_means(stems, core_words, vectors, norm=1)

    def adapt_block(self, rows: slice, block: Array) -> Array:
        """Return the adapted vectors of the parent's `rows`, whose vectors are `block`."""
        words = self._words[rows]
        semantic = self._add_relatives(rows, self._whitening.whiten(block))
        semantic += STEM_WEIGHT * self.stems.embed_words(words)
        return np.hstack([normalize_vectors(semantic), TAG_NORM * self._embed_tags(words, block)])

    def _add_relatives(self, rows: slice, whitened: Array) -> Array:
        predicted = self._relatives.predict_vectors(rows, whitened)
        return normalize_vectors(whitened + RELATIVE_WEIGHT * predicted)

    def _embed_tags(self, words: pl.Series, block: Array) -> Array:
        vectors = self._whitening.standardise(block)
        embeddings = [tagger.embed_tags(words, vectors) for tagger in self._taggers]
        return normalize_vectors(np.hstack(embeddings))
