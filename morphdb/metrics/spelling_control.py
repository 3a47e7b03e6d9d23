"""The spelling control: a random table that is as sensitive to spelling as a given model.

The cosines of unrelated words are regressed on spelling kernels. The control has the fitted mix of
kernels, and noise for the remaining variance, so it is a function of spelling alone.

Stem kernels have features so long that few unrelated words share one. They are fitted first, on
pairs that may be related, and count as far as they raise even the lowest cosines of those pairs.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import polars as pl
from numpy.lib.stride_tricks import sliding_window_view
from scipy.optimize import nnls
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from morphdb.metrics.spelling_kernels import STEM_LENGTH, SpellingKernel, build_kernels, hash_words
from morphdb.metrics.vectors import create_rng, normalize_vectors, split_chunks
from morphdb.models.embedding import Array

PAIRS_PER_KERNEL, MIN_UNRELATED_PAIRS = 1500, 100
STEM_PAIRS_PER_KERNEL, MIN_STEM_PAIRS = 500, 40
STEM_QUANTILE = 0.05  # of the residuals; low enough to fall on pairs that share a stem by chance
TOP_STEM_QUANTILE = 0.99  # of the stem kernels' weighted sum; a maximum that ignores rare pairs
N_ITERATIONS, MIN_RESIDUAL = 15, 1e-3  # of the iteratively reweighted least squares
# For a normal distribution, relative to the median absolute deviation: the standard deviation, and
# the standard error of a median times the square root of the sample size.
MAD_TO_DEVIATION, MAD_TO_MEDIAN_ERROR = 1.4826, 1.858
MIN_T_STATISTIC = 4  # of a kernel's weight; high, because pairs that share a word are dependent
MIN_NOISE_RANK, MAX_DIM = 8, 1024
BLOCK_DIM, BLOCK_PAIRS = 128, 2048
N_RANDOM_VECTORS = 2**20
# The control wins near ties. They fall either way by the random draw, and an unbiased control would
# lose to a model of pure spelling half of the time.
CONTROL_MARGIN = 0.02
# The standard deviation of the control's log odds over samples of unrelated pairs, times the square
# root of the sample size. For real models it lies between 3 and 13.
FIT_DEVIATION = 10


@dataclass(frozen=True, kw_only=True)
class SpellingMix:
    """How the variance of a model's unit vectors divides between spelling and everything else."""

    kernel_weights: Array  # (n_kernels,), non-negative
    noise_weight: float
    noise_rank: int  # the number of dimensions in which the noise varies independently
    dim: int


class SpellingRegression:
    """The kernels and unrelated pairs of one word list, which serve every model of those words."""

    def __init__(self, words: pl.Series, related_pairs: Array, *, seed: int) -> None:
        """A row of `related_pairs` has a relation's number, and two indexes into `words`."""
        self._kernels, self._word_hashes, self._seed = build_kernels(words), hash_words(words), seed
        self._is_stem = np.array([kernel.is_stem for kernel in self._kernels])
        short_kernels = [kernel for kernel in self._kernels if not kernel.is_stem]
        pairs = _sample_pairs(short_kernels, PAIRS_PER_KERNEL, create_rng(seed, "unrelated pairs"))
        is_related = mask_related_pairs(pairs, words, related_pairs)
        self.pairs = pairs[~is_related & ~mask_equal_stems(pairs, words)]
        pairs = _sample_pairs(self._kernels, STEM_PAIRS_PER_KERNEL, create_rng(seed, "stem pairs"))
        self._stem_pairs = pairs[~mask_related_pairs(pairs, words, related_pairs)]
        self._kernel_values = np.column_stack(
            [_evaluate_centred_kernel(kernel, self.pairs, 1) for kernel in self._kernels]
        )
        self._stem_pair_values = np.column_stack(
            [_evaluate_centred_kernel(k, self._stem_pairs, MIN_STEM_PAIRS) for k in self._kernels]
        )
        self._variances = [1 - np.sum(kernel.features.mean(0) ** 2) for kernel in self._kernels]

    @property
    def standard_error(self) -> float:
        """The error in the log odds of the control's score that is due to the sample of pairs."""
        return float(FIT_DEVIATION / np.sqrt(max(len(self.pairs), MIN_UNRELATED_PAIRS)))

    def fit_mix(self, vectors: Array) -> SpellingMix | None:
        """Return the mix of the standardised `vectors`, or None if too few pairs are unrelated."""
        if len(self.pairs) < MIN_UNRELATED_PAIRS:
            return None
        directions, dim = normalize_vectors(vectors), min(vectors.shape[1], MAX_DIM)
        cosines = _compute_cosines(directions, self.pairs)
        weights = self._fit_stem_weights(directions)
        weights[~self._is_stem], constant = fit_significant_weights(
            self._kernel_values[:, ~self._is_stem], cosines - self._kernel_values @ weights
        )
        noise = float(np.clip(1 - constant - weights @ self._variances, 0, 1))
        # Random cosines in d dimensions have variance 1 / d. A real model's meanings vary in fewer
        # dimensions than it has; full-rank noise would leave the control without close competitors.
        residuals = cosines - constant - self._kernel_values @ weights
        noise_variance = (MAD_TO_DEVIATION * np.median(np.abs(residuals))) ** 2
        noise_variance -= (1 - noise**2) / dim
        rank = max(noise**2 / noise_variance, MIN_NOISE_RANK) if noise_variance > 0 else dim
        return SpellingMix(
            kernel_weights=weights, noise_weight=noise, noise_rank=round(min(rank, dim)), dim=dim
        )

    def build_table(self, mix: SpellingMix) -> Array:
        """Return (n_words, dim) random vectors. A word's vector is independent of the others."""
        random_vectors = sliding_window_view(_draw_random_values(self._seed), mix.dim)
        noise = random_vectors[self._word_hashes % N_RANDOM_VECTORS, : mix.noise_rank]
        noise = normalize_vectors(noise) * np.float32(np.sqrt(mix.noise_weight * mix.noise_rank))
        table = noise.take(np.arange(mix.dim) % mix.noise_rank, axis=1)
        for kernel, weight in zip(self._kernels, mix.kernel_weights, strict=True):
            if not weight:
                continue
            features = kernel.features * np.float32(np.sqrt(weight))
            rows = kernel.hashes % N_RANDOM_VECTORS
            for start in range(0, mix.dim, BLOCK_DIM):
                columns = slice(start, start + BLOCK_DIM)
                table[:, columns] += features @ random_vectors[rows, columns]
        return table

    def _fit_stem_weights(self, directions: Array) -> Array:
        """Return a weight for each kernel, which is 0 unless it is a stem kernel.

        A spelling feature raises the cosine of every pair that shares it, so it raises a low
        quantile as much as the median. Relatives raise the median, and leave the quantile to the
        unrelated pairs. The weights are 0 if the quantile rises by under half of the fitted effect.
        """
        values, no_weights = self._stem_pair_values, np.zeros(len(self._kernels))
        if len(values) < MIN_UNRELATED_PAIRS:
            return no_weights
        cosines = _compute_cosines(directions, self._stem_pairs)
        weights, _ = fit_significant_weights(values, cosines)
        stem_weights, residuals = weights * self._is_stem, cosines - values @ weights
        effects = values @ stem_weights
        shares_stem = effects > max(np.quantile(effects, TOP_STEM_QUANTILE) / 2, MIN_RESIDUAL)
        if shares_stem.sum() < MIN_STEM_PAIRS:
            return no_weights
        shortfall = np.quantile(residuals[effects <= np.median(effects)], STEM_QUANTILE)
        shortfall -= np.quantile(residuals[shares_stem], STEM_QUANTILE)
        return stem_weights * np.clip(1 - 2 * shortfall / effects[shares_stem].mean(), 0, 1)


@lru_cache(1)
def _draw_random_values(seed: int) -> Array:
    """Return values whose overlapping windows serve as uncorrelated random vectors."""
    rng = create_rng(seed, "spelling control")
    return rng.standard_normal(N_RANDOM_VECTORS + MAX_DIM, np.float32)


def _sample_pairs(
    kernels: list[SpellingKernel], sample_size: int, rng: np.random.Generator
) -> Array:
    """Return distinct (n, 2) word indexes: random pairs, and pairs that share a kernel feature."""
    word_count = kernels[0].features.shape[0]
    samples = [rng.integers(word_count, size=(2 * sample_size, 2))]
    for kernel in kernels:
        by_feature = kernel.features.tocsc()
        sizes = np.diff(by_feature.indptr)
        features = np.repeat(np.arange(len(sizes)), sizes)
        if len(shared := np.flatnonzero(sizes[features] > 1)):
            first = rng.choice(shared, sample_size)
            second = by_feature.indptr[features[first]] + rng.integers(sizes[features[first]])
            samples.append(by_feature.indices[np.column_stack([first, second])])
    low, high = np.sort(np.concatenate(samples)).T
    return np.column_stack(np.divmod(np.unique(low * word_count + high), word_count))


def mask_related_pairs(pairs: Array, words: pl.Series, related_pairs: Array) -> Array:
    """Return whether each pair shares a family or a relation, or is a word and its substring."""
    relations, roots, derived = related_pairs.T
    ones, word_count = np.ones(len(roots), bool), len(words)
    graph = csr_array((ones, (roots, derived)), (word_count, word_count))
    _, families = connected_components(graph, directed=False)
    affixes = csr_array((ones, (derived, relations)), (word_count, relations.max(initial=0) + 1))
    shares_affix = (affixes[pairs[:, 0]] * affixes[pairs[:, 1]]).sum(1) > 0
    left, right = (pl.lit(words.str.to_lowercase().gather(side)) for side in pairs.T)
    is_substring = pl.select(
        left.str.contains(right, literal=True) | right.str.contains(left, literal=True)
    )
    return is_substring.to_series().to_numpy() | np.equal(*families[pairs.T]) | shares_affix


def mask_equal_stems(pairs: Array, words: pl.Series) -> Array:
    """Return whether the words of each of `pairs` agree in their first `STEM_LENGTH` letters."""
    stems = words.str.to_lowercase().str.head(STEM_LENGTH)
    return (stems.gather(pairs[:, 0]) == stems.gather(pairs[:, 1])).to_numpy()


def _compute_cosines(directions: Array, pairs: Array) -> Array:
    return np.concatenate(
        [
            np.einsum("ij,ij->i", directions[block[:, 0]], directions[block[:, 1]])
            for block in split_chunks(pairs, BLOCK_PAIRS)
        ]
    )


def _evaluate_centred_kernel(kernel: SpellingKernel, pairs: Array, min_pair_count: int) -> Array:
    """Return each pair's cosine after centring, times the kernel's variance.

    Standardisation centres a model in the same way, and its cosines are the regression's targets.
    All values are 0 if fewer than `min_pair_count` pairs share a feature.
    """
    features, mean = kernel.features, kernel.features.mean(0)
    products = (features[pairs[:, 0]] * features[pairs[:, 1]]).sum(1)
    if np.count_nonzero(products) < min_pair_count:  # the centring alone would decide the weight
        return np.zeros_like(products)
    offsets = mean @ mean / 2 - features @ mean
    squared_norms = ((features * features).sum(1) + 2 * offsets).clip(min=MIN_RESIDUAL)
    cosines = (products + offsets[pairs].sum(1)) / np.sqrt(squared_norms[pairs].prod(1))
    return cosines * squared_norms.mean()


def fit_significant_weights(values: Array, targets: Array) -> tuple[Array, float]:
    """Return `fit_least_absolute_deviations` on the columns that backward elimination keeps.

    In a small vocabulary few pairs share a long n-gram, and its weight can be large by chance.
    """

    def fit_columns(columns: Array) -> tuple[Array, float]:
        weights, constant = np.zeros(values.shape[1]), float(np.median(targets))
        if len(columns):
            weights[columns], constant = fit_least_absolute_deviations(values[:, columns], targets)
        return weights, constant

    weights, constant = fit_columns(np.flatnonzero(np.ptp(values, axis=0) > MIN_RESIDUAL))
    error = MAD_TO_MEDIAN_ERROR * np.median(np.abs(targets - constant - values @ weights))
    centred = values - values.mean(0, dtype=np.float64)
    gram = centred.T @ centred
    moments, kept = gram @ weights, np.flatnonzero(weights)
    while len(kept):
        inverse = np.linalg.pinv(gram[np.ix_(kept, kept)], hermitian=True)
        statistics = inverse @ moments[kept] / np.sqrt(inverse.diagonal().clip(min=1e-12))
        if statistics.min() >= MIN_T_STATISTIC * error:
            break
        kept = np.delete(kept, statistics.argmin())
    return fit_columns(kept)


def fit_least_absolute_deviations(values: Array, targets: Array) -> tuple[Array, float]:
    """Return non-negative weights for the columns of `values`, and a constant.

    Unlike least squares, the fit ignores a minority of undetected relatives among the pairs.
    """
    columns = np.column_stack([values, targets]).astype(np.float64)
    row_weights = np.ones(len(targets))
    for _ in range(N_ITERATIONS):
        means = row_weights @ columns / row_weights.sum()
        centred = columns - means
        # A square root of the Gram matrix gives the same problem with one row for each column.
        eigenvalues, eigenvectors = np.linalg.eigh((centred.T * row_weights) @ centred)
        root = (eigenvectors * np.sqrt(eigenvalues.clip(min=0))).T
        weights, _ = nnls(root[:, :-1], root[:, -1])
        row_weights = 1 / np.abs(centred @ np.append(weights, -1)).clip(min=MIN_RESIDUAL)
    return weights, float(means[-1] - means[:-1] @ weights)
