"""Ridge regression to one-hot labels on standardised vectors, for every fit of a task group.

A fit equals scikit-learn's `StandardScaler` and `RidgeClassifier` on its training tokens. A token
of the group that has no label in a task is trained towards the mean of that task's targets.
"""

from collections.abc import Callable
from concurrent.futures import Executor
from functools import partial, reduce

import numpy as np
from scipy.linalg import cho_solve

from morphdb.metrics.parallel import compile_kernel
from morphdb.metrics.probe.tasks import Fit, TaskGroup
from morphdb.models.embedding import Array

PENALTY = 0.3  # times the mean squared norm of a token's features
# Relative to a dimension's variance over all folds. Below it, the value is a rounding error.
MIN_VARIANCE = 1e-4

# For each fit, the (n, labels) scores of the group's tokens. Only its excluded folds are valid.
type Scores = dict[Fit, Array]


def compute_vector_scores(vectors: Array, group: TaskGroup, pool: Executor) -> Scores:
    """Return the scores of each fit of `group`. `vectors` has one row for each token number."""
    features, fits = _standardise_columns(vectors[group.tokens]), group.list_fits()
    token_count, dim = features.shape
    # The systems have one row per dimension in the primal form, and one per token in the dual.
    get_gram = _prepare_grams(features, group.folds, pool) if token_count > dim else None

    def compute_fit_scores(fit: Fit) -> Array:
        is_training, label_means, targets = group.centre_targets(fit)
        scores = np.zeros_like(group.targets)
        if not (training_count := int(is_training.sum())):
            return scores
        means = is_training.astype(np.float32) @ features / np.float32(training_count)
        if get_gram:
            weights = _solve_primal(get_gram(fit), means, training_count, features.T @ targets)
        else:
            weights = _solve_dual(features[is_training] - means, targets[is_training])
        for fold in fit:
            rows = slice(*np.searchsorted(group.folds, [fold, fold + 1]))
            scores[rows] = features[rows] @ weights + (label_means - means @ weights)
        return scores

    return dict(zip(fits, pool.map(compute_fit_scores, fits), strict=True))


def _standardise_columns(vectors: Array) -> Array:
    """Return float32 columns of mean 0 and variance 1, which keeps the Gram matrix accurate.

    Each fit standardises again on its training tokens, so the test tokens have no effect.
    """
    features = vectors.astype(np.float32, copy=False)
    features /= np.maximum(np.maximum(features.max(0), -features.min(0)), np.finfo("f4").tiny)
    features -= features.mean(0, dtype=np.float64).astype(np.float32)
    deviations = np.sqrt(np.einsum("ij,ij->j", features, features) / np.float32(len(features)))
    features /= np.where(deviations > 0, deviations, 1)
    return features


def _prepare_grams(features: Array, folds: Array, pool: Executor) -> Callable[[Fit], Array]:
    """Return a function that downdates the Gram matrix of all tokens by a fit's excluded folds."""
    fold_ids, starts = np.unique(folds, return_index=True)
    products = pool.map(lambda block: block.T @ block, np.split(features, starts[1:]))
    grams = dict(zip(fold_ids.tolist(), products, strict=True))
    return partial(_downdate_gram, reduce(np.add, grams.values()), grams)


def _downdate_gram(total: Array, grams: dict[int, Array], fit: Fit) -> Array:
    gram = total.copy()
    for fold in fit & grams.keys():
        gram -= grams[fold]
    return gram


def _solve_primal(gram: Array, means: Array, token_count: int, moments: Array) -> Array:
    """Return the weights from the uncentred `gram`, which is overwritten."""
    gram -= np.outer(means * np.float32(token_count), means)
    # Scaling a dimension to variance 1 is equivalent to scaling its penalty by the variance.
    variances = _replace_zero_variances(gram.diagonal() / np.float32(token_count))
    return _solve_penalised(gram, PENALTY * len(gram) * variances, moments)


def _solve_dual(centred: Array, targets: Array) -> Array:
    """Return the weights from the `centred` training features, which are overwritten."""
    variances = np.einsum("ij,ij->j", centred, centred) / np.float32(len(centred))
    deviations = np.sqrt(_replace_zero_variances(variances))
    centred /= deviations
    coefficients = _solve_penalised(centred @ centred.T, PENALTY * centred.shape[1], targets)
    return centred.T @ coefficients / deviations[:, None]


def _replace_zero_variances(variances: Array) -> Array:
    return np.where(variances > MIN_VARIANCE, variances, np.float32(1))


def _solve_penalised(matrix: Array, penalties: Array | float, right_side: Array) -> Array:
    matrix[np.diag_indices_from(matrix)] += penalties
    try:
        factor = _compute_cholesky_factor(matrix)
    except np.linalg.LinAlgError:  # collinear dimensions and many tokens exceed float32's precision
        return np.linalg.solve(matrix, right_side)
    return cho_solve((factor.T, False), right_side, check_finite=False)


@compile_kernel(nogil=True)
def _compute_cholesky_factor(matrix: Array) -> Array:
    """Return the lower Cholesky factor. SciPy's holds the GIL, and NumPy's converts to float64."""
    return np.linalg.cholesky(matrix)
