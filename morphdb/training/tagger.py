"""A small network that predicts a word's tag, and embeds the prediction as a vector."""

import math

import numpy as np
import polars as pl
from scipy.sparse import csr_array
from scipy.special import softmax

from morphdb.metrics.vectors import normalize_vectors
from morphdb.models.embedding import Array
from morphdb.models.encoders.subwords import SubwordVocabulary
from morphdb.training.parameters import (
    Gradient,
    Parameter,
    WeightedSums,
    apply_gradients,
    build_tag_bags,
)

MAX_TAGS = 400
MAX_TAG_DIM, HIDDEN_DIM = 64, 128
BATCH_SIZE, EPOCHS = 128, 10
MIN_STEPS, MAX_STEPS = 300, 1500
DROPOUT_RATE = 0.3
LEARNING_RATE, AFFIX_LEARNING_RATE = 0.3, 0.1
INPUT_NORM = 3.0
FULL_TAG_WEIGHT = 2.0  # in a tag's embedding, where all its sub-tags together have weight 1


class Tagger:
    """One hidden layer over a word's vector and its prefixes, suffixes and shape."""

    def __init__(
        self, words: pl.Series, vectors: Array, tags: pl.DataFrame, rng: np.random.Generator
    ) -> None:
        """Train on `tags`: `example` (an index into `words` and `vectors`), `tag` and `count`."""
        self._affixes = SubwordVocabulary.from_words(words, "ends", min_word_count=2)
        affix_counts = self._affixes.count_subwords(words)
        tags = tags.with_columns(fraction=pl.col("count") / pl.col("count").sum().over("example"))
        classes = tags.group_by("tag").len().sort("len", "tag", descending=True).head(MAX_TAGS)
        tags = tags.join(classes.with_row_index("column"), "tag")
        indices = tags["example"].to_numpy(), tags["column"].to_numpy()
        fractions = tags["fraction"].to_numpy().astype(np.float32)
        targets = csr_array((fractions, indices), (len(vectors), len(classes)))

        bags = build_tag_bags(classes["tag"].to_list(), include_full_tag=True)
        indicators = bags.select(np.arange(len(bags))).apply(np.eye(bags.row_count, dtype="f4"))
        self._tag_embeddings = _compute_tag_embeddings(indicators, classes["len"].to_numpy())
        self._indicators = csr_array(indicators)

        def create_parameter(row_count: int, scale: float, rate: float) -> Parameter:
            return Parameter(scale * rng.standard_normal((row_count, HIDDEN_DIM), np.float32), rate)

        self._vector_weights = create_parameter(vectors.shape[1], 0.05, LEARNING_RATE)
        self._affix_weights = create_parameter(len(self._affixes), 0.01, AFFIX_LEARNING_RATE)
        self._subtag_weights = create_parameter(bags.row_count, 0.05, LEARNING_RATE)

        batch_count = math.ceil(len(vectors) / BATCH_SIZE)
        for step in range(np.clip(EPOCHS * batch_count, MIN_STEPS, MAX_STEPS)):
            if step % batch_count == 0:
                batches = np.array_split(rng.permutation(len(vectors)), batch_count)
            rows = batches[step % batch_count]
            self._train_batch(vectors[rows], affix_counts[rows], targets[rows].toarray(), rng)

    def embed_tags(self, words: pl.Series, vectors: Array) -> Array:
        """Return one unit vector per word; words with similar predicted tags get similar ones."""
        hidden = self._compute_hidden(vectors, self._affixes.count_subwords(words))
        # Squaring the probabilities emphasises the most probable tag.
        return normalize_vectors(self._predict_probabilities(hidden) ** 2 @ self._tag_embeddings)

    def _compute_hidden(self, vectors: Array, affix_counts: csr_array) -> Array:
        hidden = INPUT_NORM * (vectors @ self._vector_weights.values)
        return np.maximum(hidden + affix_counts @ self._affix_weights.values, 0)

    def _predict_probabilities(self, hidden: Array) -> Array:
        return softmax(hidden @ (self._indicators @ self._subtag_weights.values).T, axis=1)

    def _train_batch(
        self, vectors: Array, affix_counts: csr_array, targets: Array, rng: np.random.Generator
    ) -> None:
        def sample_mask(shape: tuple[int, ...]) -> Array:
            return (rng.random(shape, np.float32) >= DROPOUT_RATE) / np.float32(1 - DROPOUT_RATE)

        vectors = vectors * sample_mask(vectors.shape)
        affix_counts.data *= sample_mask(affix_counts.data.shape)
        mask = sample_mask((len(vectors), HIDDEN_DIM))
        hidden = self._compute_hidden(vectors, affix_counts) * mask
        d_scores = self._predict_probabilities(hidden) * targets.sum(1, keepdims=True) - targets
        d_hidden = d_scores @ (self._indicators @ self._subtag_weights.values) * mask * (hidden > 0)
        entries = affix_counts.tocoo()
        affix_sums = WeightedSums(len(vectors), entries.row, entries.col, entries.data)
        d_vector_weights = INPUT_NORM * vectors.T @ d_hidden
        d_subtag_weights = self._indicators.T @ (d_scores.T @ hidden)
        apply_gradients(
            Gradient(self._affix_weights, *affix_sums.compute_gradient(d_hidden)),
            Gradient(self._vector_weights, np.arange(len(d_vector_weights)), d_vector_weights),
            Gradient(self._subtag_weights, np.arange(len(d_subtag_weights)), d_subtag_weights),
        )


def _compute_tag_embeddings(indicators: Array, word_counts: Array) -> Array:
    """Return a unit vector per tag: the PCA of its sub-tag `indicators`, weighted by count."""
    weights = word_counts / word_counts.sum()
    features = np.hstack([normalize_vectors(indicators), FULL_TAG_WEIGHT * np.eye(len(indicators))])
    features -= weights @ features
    axes = np.linalg.svd(features * np.sqrt(weights)[:, None], full_matrices=False)[2]
    components = features @ axes[: min(MAX_TAG_DIM, len(features) - 1)].T
    return normalize_vectors(components).astype(np.float32)
