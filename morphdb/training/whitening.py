"""Whitening and subword averaging, which both training and adaptation apply to vectors."""

import numpy as np
import polars as pl

from morphdb.metrics.vectors import normalize_vectors
from morphdb.models.embedding import Array
from morphdb.models.encoders.subwords import SubwordBlock, SubwordVocabulary

PRIOR_WORD_COUNT = 2  # zero vectors added to each subword's mean, to shrink that of a rare subword


class Whitening:
    """Equalises the variance of all directions, so that a few do not dominate every cosine."""

    def __init__(self, sample: Array) -> None:
        sample = normalize_vectors(sample)
        self._mean = sample.mean(axis=0, dtype=np.float64).astype(np.float32)
        sample -= self._mean
        covariance = (sample.T @ sample).astype(np.float64) / len(sample)
        variances, axes = np.linalg.eigh(covariance)
        self._matrix = ((axes * _compute_scales(variances)) @ axes.T).astype(np.float32)
        self._scales = _compute_scales(covariance.diagonal()).astype(np.float32)

    def whiten(self, vectors: Array) -> Array:
        return normalize_vectors((normalize_vectors(vectors) - self._mean) @ self._matrix)

    def standardise(self, vectors: Array) -> Array:
        """Return unit vectors with each dimension rescaled separately, which suits the tagger."""
        return normalize_vectors((normalize_vectors(vectors) - self._mean) * self._scales)


def _compute_scales(variances: Array) -> Array:
    """Return 1 / standard deviation, regularised because low-variance directions are noise."""
    return (variances + max(np.median(variances), 1e-5 * variances.max(), 1e-12)) ** -0.5


def compute_subword_means(
    vocabulary: SubwordVocabulary, words: pl.Series, vectors: Array, *, norm: float
) -> SubwordBlock:
    """Return a block in which each subword has the mean vector of the words that contain it."""
    counts = vocabulary.count_subwords(words).T.tocsr()
    means = counts @ vectors
    means /= counts.sum(axis=1)[:, None] + PRIOR_WORD_COUNT
    return SubwordBlock(vocabulary, means, norm)
