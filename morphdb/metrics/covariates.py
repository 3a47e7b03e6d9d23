"""Adjustment for word frequency and length, which are directions in real models for any affix."""

import numpy as np
import polars as pl

from morphdb.datasets.frequency import get_word_frequencies
from morphdb.metrics.vectors import LoadedVectors, normalize_vectors, split_chunks
from morphdb.models.embedding import Array

BAND_SIZE = 100  # words that count as equally frequent
RIDGE_PENALTY = 30  # in pseudo-observations without any effect, which dominate a fit on few words
MIN_AXIS_WORDS = 2000  # in a smaller vocabulary, the principal component may be a single affix
MAX_EFFECT_SCALE, N_ITERATIONS = 2, 30


class FrequencyBands:
    """Bands of words of similar frequency: the vocabulary by rank, then other pair words by row."""

    def __init__(self, loaded: LoadedVectors, pair_rows: Array) -> None:
        rows = np.append(loaded.vocabulary_rows, np.setdiff1d(pair_rows, loaded.vocabulary_rows))
        bands = np.array_split(rows, max(1, len(rows) // BAND_SIZE))
        self._sizes = np.array([len(band) for band in bands])
        self._sums = np.stack([loaded.get_unit_vectors(band).sum(0, dtype=float) for band in bands])
        order = np.argsort(rows)
        self._rows, self._bands = rows[order], np.repeat(np.arange(len(bands)), self._sizes)[order]

    def compute_random_cosines(self, roots: Array, derived: Array) -> Array:
        """Return, for each pair, the exact mean cosine of distinct words from the pair's bands."""
        first, second = self._bands[np.searchsorted(self._rows, [roots, derived])]
        n_identical = np.where(first == second, self._sizes[first], 0)
        totals = np.einsum("ij,ij->i", self._sums[first], self._sums[second])
        return (totals - n_identical) / (self._sizes[first] * self._sizes[second] - n_identical)


def compute_covariates(words: pl.Series, loaded: LoadedVectors, language: str) -> Array:
    """Return a row for each of `words`, the words of `loaded.rows`: log length, then frequency.

    A word's covariates do not depend on the other pair words in `loaded`.
    """
    log_lengths = np.log(words.str.len_chars().clip(1).to_numpy())
    frequencies = get_word_frequencies(words, language, clip_to_minimum=True)
    if frequencies is None:
        return np.column_stack([log_lengths, *_compute_frequency_proxies(loaded)])
    return np.column_stack([log_lengths, np.log(frequencies)])


def _compute_frequency_proxies(loaded: LoadedVectors) -> list[Array]:
    """Return log vocabulary rank, and cosines with the vocabulary's mean and principal component.

    Real models order words by frequency along those two axes. Rank alone is insufficient, because
    the vocabulary may be a model's first rows, which not every file sorts by frequency.
    """
    n_words = len(loaded.vocabulary_rows)
    ranks = np.full(len(loaded.rows), 2.0 * n_words + 1)
    ranks[loaded.rows.searchsorted(loaded.vocabulary_rows)] = 1 + np.arange(n_words)
    if n_words < MIN_AXIS_WORDS:
        return [np.log(ranks)]
    sample = loaded.get_unit_vectors(loaded.vocabulary_rows[:: n_words // MIN_AXIS_WORDS])
    mean = sample.mean(0)
    sample -= mean
    component = sample[0]
    for _ in range(N_ITERATIONS):  # power iteration
        component = normalize_vectors(sample @ component @ sample)
    axes = normalize_vectors(np.stack([mean, component]))
    return [np.log(ranks), *(axes @ normalize_vectors(loaded.vectors).T)]


class CovariateRegression:
    """A regression of the vocabulary's and a pair set's vectors on covariates and their squares."""

    def __init__(self, loaded: LoadedVectors, covariates: Array, pair_rows: Array) -> None:
        self._get_vectors = loaded.get_vectors
        self._rows = np.union1d(loaded.vocabulary_rows, pair_rows)
        x = covariates[loaded.rows.searchsorted(self._rows)]
        x = (x - x.mean(0)) / x.std(0).clip(min=1e-6)
        self._x = np.column_stack([np.ones(len(x)), x, x**2])
        self._xx = self._x.T @ self._x
        blocks = split_chunks(np.arange(len(x)), 1024)  # avoids a float64 copy of all vectors
        self._xy = sum(self._x[block].T @ self._get_vectors(self._rows[block]) for block in blocks)

    def compute_adjusted_offsets(self, roots: Array, derived: Array) -> Array:
        """Return the (m, dim) offsets of the pairs, minus the part that the covariates predict.

        The pairs' words are held out of the fit: an affix lengthens its words, so in a small study
        the fit would attribute the affix's offset to length.
        """
        held_out = np.union1d(roots, derived)
        x, y = self._x[self._rows.searchsorted(held_out)], self._get_vectors(held_out)
        penalty = np.diag([1e-6, *[RIDGE_PENALTY] * (x.shape[1] - 1)])
        slopes = np.linalg.solve(self._xx - x.T @ x + penalty, self._xy - x.T @ y)[1:]
        offsets = np.subtract(self._get_vectors(derived), self._get_vectors(roots), dtype=float)
        x_roots, x_derived = self._x[self._rows.searchsorted([roots, derived])]
        x_deltas = (x_derived - x_roots)[:, 1:]
        effects = (x_deltas.mean(0)[:, None] * slopes).reshape(2, -1, slopes.shape[1]).sum(0)
        return offsets - (x_deltas * np.tile(_fit_scales(effects, offsets.mean(0)), 2)) @ slopes


def _fit_scales(effects: Array, mean_offset: Array) -> Array:
    """Return the least-squares weights of `effects` for `mean_offset`, in [0, MAX_EFFECT_SCALE].

    The effects are stronger or weaker between near neighbours than between random words, so
    subtracting the unscaled effects would leave a residual direction.
    """
    gram, projections = effects @ effects.T, effects @ mean_offset
    scales = np.ones(len(effects))
    for i in np.tile(np.flatnonzero(gram.diagonal()), N_ITERATIONS):  # coordinate descent
        optimum = scales[i] + (projections[i] - gram[i] @ scales) / gram[i, i]
        scales[i] = min(max(optimum, 0), MAX_EFFECT_SCALE)
    return scales
