"""The baseline `spelling`: the probe's classifier on prefixes, suffixes and character n-grams."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from functools import partial

import numpy as np
from scipy.sparse import csr_array

from morphdb.metrics.probe.ridge import PENALTY, Scores
from morphdb.metrics.probe.tasks import Fit, TaskGroup
from morphdb.models.embedding import Array

MAX_AFFIX_LENGTH = 5
NGRAM_LENGTHS = (2, 3, 4)
MAX_WORD_LENGTH = 100  # a longer token is represented by its two ends
TOLERANCE = 1e-3  # of the residual's norm, relative to the targets'
MAX_ITERATIONS = 1000


def create_spelling_features(words: Sequence[str]) -> csr_array:
    """Return one sparse row of unit norm for each of `words`."""
    word_rows = {word: row for row, word in enumerate(dict.fromkeys(words))}
    feature_ids: dict[tuple[str, str], int] = {}
    id_lists = [
        sorted({feature_ids.setdefault(key, len(feature_ids)) for key in _iter_features(word)})
        for word in word_rows
    ]
    lengths = np.array([len(ids) for ids in id_lists])
    values = np.repeat(lengths**-0.5, lengths).astype(np.float32)
    features = csr_array((values, np.concatenate(id_lists), np.r_[0, lengths.cumsum()]))
    return features[[word_rows[word] for word in words]]


def compute_spelling_scores(features: csr_array, group: TaskGroup, pool: Executor) -> Scores:
    """Return the scores of each fit of `group`. `features` has one row for each token number."""
    features, fits = features[group.tokens], group.list_fits()
    features = features[:, np.unique(features.indices)]
    scores = pool.map(partial(_compute_fit_scores, features, group), fits)
    return dict(zip(fits, scores, strict=True))


def _iter_features(word: str) -> Iterator[tuple[str, str]]:
    if len(word) > MAX_WORD_LENGTH:
        word = word[: MAX_WORD_LENGTH // 2] + word[-MAX_WORD_LENGTH // 2 :]
    for length in range(1, MAX_AFFIX_LENGTH + 1):
        yield "prefix", word[:length]
        yield "suffix", word[-length:]
    padded = f" {word} "
    for length in NGRAM_LENGTHS:
        yield from (("ngram", padded[i : i + length]) for i in range(len(padded) - length + 1))


def _compute_fit_scores(features: csr_array, group: TaskGroup, fit: Fit) -> Array:
    is_training, label_means, targets = group.centre_targets(fit)
    if not is_training.any():
        return np.zeros_like(group.targets)
    training_features = features[is_training]
    weights = training_features.T @ _solve_dual(training_features, targets[is_training])
    scores = features @ weights
    return scores + (label_means - scores[is_training].mean(0))


def _solve_dual(features: csr_array, targets: Array) -> Array:
    """Return the dual coefficients for centred `targets`, by conjugate gradients in each column.

    The kernel matrix of thousands of tokens is dense, so it is applied and never formed.
    """
    transposed = features.T
    solution, residual, direction = np.zeros_like(targets), targets.copy(), targets.copy()
    squares = np.einsum("ij,ij->j", residual, residual)
    limit, tiny = TOLERANCE**2 * squares, np.finfo(np.float32).tiny
    for _ in range(MAX_ITERATIONS):
        if not (is_active := squares > limit).any():
            break
        product = features @ (transposed @ direction)
        product += PENALTY * direction - product.mean(0)  # centring fits the intercept
        step = is_active * squares / np.maximum(np.einsum("ij,ij->j", direction, product), tiny)
        solution += step * direction
        residual -= step * product
        previous_squares, squares = squares, np.einsum("ij,ij->j", residual, residual)
        direction = is_active * (
            residual + squares / np.maximum(previous_squares, tiny) * direction
        )
    return solution - solution.mean(0)
