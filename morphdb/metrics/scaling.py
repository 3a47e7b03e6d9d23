"""Standardisation, and detection of vectors whose scale or mean exceeds float32's precision."""

from typing import NamedTuple

import numpy as np

from morphdb.metrics.vectors import normalize_vectors
from morphdb.models.embedding import Array

SAMPLE_SIZE = 500  # words
# One minus the typical cosine of two words. The solvers' counts are off by 0.3% at 7e-5 and by 3%
# at 2e-5. GPT-2 has 5e-3 at its last layer, and 4e-5 at its most extreme layer.
MIN_COSINE_DISTANCE = 3e-5
MIN_RELATIVE_DEVIATION = 1e-4  # of a dimension, relative to the typical deviation or to its mean
# Relative to the median distance from the centre. Attention sinks are at about 100.
MAX_RELATIVE_DISTANCE = 15


class Standardisation(NamedTuple):
    mean: Array  # (dim,)
    scale: Array  # (dim,) the reciprocal standard deviation, or 0 for a constant dimension

    def transform_vectors(self, vectors: Array) -> Array:
        return (vectors - self.mean) * self.scale


def fit_standardisation(vectors: Array) -> Standardisation:
    """Return the transform that gives each dimension of `vectors` mean 0 and variance 1.

    Outliers are left out of the fit, because a few of them would account for most of the variance.
    """
    if (is_outlier := mask_outliers(vectors)).any():
        vectors = vectors[~is_outlier]
    mean, deviation = vectors.mean(0, dtype=np.float64), vectors.std(0, dtype=np.float64)
    # Without a floor, rounding errors would be scaled up to the weight of a real dimension.
    floor = MIN_RELATIVE_DEVIATION * np.maximum(np.sqrt(np.mean(deviation**2)), np.abs(mean) / 10)
    scale = 1 / np.where(deviation > floor, deviation, np.inf)
    return Standardisation(mean.astype(np.float32), scale.astype(np.float32))


def mask_outliers(vectors: Array) -> Array:
    """Return whether each vector is over `MAX_RELATIVE_DISTANCE` times as remote as the median."""
    deviations = vectors - np.median(vectors[:: max(1, len(vectors) // SAMPLE_SIZE)], axis=0)
    distances = np.sqrt(np.einsum("ij,ij->i", deviations, deviations, dtype=np.float64))
    # Copies of the centre, such as the vector of an unknown token, say nothing about the spread.
    typical_distance = np.median(distances[distances > 0]) if distances.any() else 0
    return distances > MAX_RELATIVE_DISTANCE * typical_distance


def diagnose_precision_loss(vectors: Array) -> str | None:
    """Return the cause and the remedy if float32 cannot distinguish `vectors`, otherwise None."""
    sample = vectors[:: max(1, len(vectors) // SAMPLE_SIZE)].astype(np.float64)
    sample = sample[sample.any(1)]
    if len(sample) < 2:
        return None
    magnitude = np.median(np.abs(sample).max(1))
    if magnitude < np.finfo(np.float32).smallest_normal:
        return (
            f"The vectors' values (about {magnitude:.0e}) underflow float32. "
            "Multiply the vectors by a constant."
        )
    directions = normalize_vectors(sample)
    distance = np.quantile(((directions - np.median(directions, 0)) ** 2).sum(1), 0.9)
    if distance < MIN_COSINE_DISTANCE:
        return (
            "The vectors share a mean that is too large for float32 precision: the cosine of two "
            f"words is within {distance:.0e} of 1. Subtract the mean vector from each vector."
        )
    return None
