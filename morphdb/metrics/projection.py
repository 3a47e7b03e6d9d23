"""Two-dimensional projections of vectors, for charts."""

import numpy as np
from threadpoolctl import threadpool_limits

from morphdb.metrics.vectors import normalize_vectors
from morphdb.models.embedding import Array

PERPLEXITY = 30
N_STEPS, N_EARLY_STEPS, EARLY_EXAGGERATION, LEARNING_RATE = 500, 150, 12, 50


def project_pairs(roots: Array, derived: Array) -> tuple[Array, float]:
    """Return the pairs on the first two principal components, as (n, 4): x, y, x2, y2.

    The second value is the fraction of the offsets' squared norm that the projection retains.
    """
    vectors = np.concatenate([roots, derived], dtype=np.float64)
    vectors -= vectors.mean(0)
    points = np.zeros((len(vectors), 2))
    with threadpool_limits(1):  # on a loaded machine, threads slow down a problem this small
        if len(vectors) < vectors.shape[1]:  # the smaller Gram matrix gives the same plane
            eigenvalues, eigenvectors = np.linalg.eigh(vectors @ vectors.T)
            scores = (eigenvectors * np.sqrt(eigenvalues.clip(min=0)))[:, :-3:-1]
        else:
            scores = vectors @ np.linalg.eigh(vectors.T @ vectors)[1][:, :-3:-1]
    points[:, : scores.shape[1]] = scores  # a model may have only one dimension
    starts, ends = np.split(points, 2)
    # A component's sign is arbitrary; this choice orients the offsets of all models equally.
    signs = np.where((ends - starts).sum(0) < 0, -1, 1)
    total = (np.subtract(derived, roots, dtype=np.float64) ** 2).sum()
    retained_fraction = ((ends - starts) ** 2).sum() / total if total else 1.0
    return np.hstack([starts * signs, ends * signs]), float(retained_fraction)


def compute_tsne(vectors: Array, rng: np.random.Generator) -> Array:
    """Return the (n, 2) t-SNE embedding by cosine distance, for 4 to a few hundred `vectors`."""
    points = rng.normal(scale=1e-4, size=(len(vectors), 2)).astype(np.float32)
    velocity, gains = np.zeros_like(points), np.ones_like(points)
    with threadpool_limits(1):  # a fixed order of summation makes the result reproducible
        affinities = _compute_affinities(normalize_vectors(vectors.astype(np.float64)))
        for step in range(N_STEPS):
            exaggeration, momentum = (EARLY_EXAGGERATION, 0.5) if step < N_EARLY_STEPS else (1, 0.8)
            dx, dy = (np.subtract.outer(axis, axis) for axis in points.T)
            kernel = 1 / (1 + dx * dx + dy * dy)
            np.fill_diagonal(kernel, 0)
            forces = (exaggeration * affinities - kernel / kernel.sum()) * kernel
            gradient = 4 * (forces.sum(1, keepdims=True) * points - forces @ points)
            gains = np.where(gradient * velocity < 0, gains + 0.2, 0.8 * gains).clip(min=0.01)
            velocity = momentum * velocity - LEARNING_RATE * gains * gradient
            points += velocity
    return points


def _compute_affinities(directions: Array) -> Array:
    """Return the (n, n) joint neighbour probabilities, calibrated to `PERPLEXITY`."""
    n = len(directions)
    distances = 1 - directions @ directions.T + np.diag(np.full(n, 1e9))
    distances -= distances.min(1, keepdims=True)
    target_entropy, log_precision = np.log(min(PERPLEXITY, (n - 1) / 3)), np.full((n, 1), 5.0)
    for step in 8 / 2.0 ** np.arange(16):  # bisection
        probabilities = np.exp(-np.exp(log_precision) * distances)
        probabilities /= probabilities.sum(1, keepdims=True)
        entropy = -(probabilities * np.log(probabilities + 1e-300)).sum(1, keepdims=True)
        log_precision += np.where(entropy > target_entropy, step, -step)
    return ((probabilities + probabilities.T) / (2 * n)).astype(np.float32)
