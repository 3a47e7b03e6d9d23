"""A wild bootstrap over roots, for means of the accuracies of relations.

Roots are the observations, because a root occurs in many relations. A replicate weights each
root's deviation from the relation mean. The weights depend on a hash of the root, so all models
share the weights and no model's scores depend on the other models.
"""

import zlib
from functools import lru_cache

import numpy as np
import polars as pl
from scipy.sparse import csr_array
from scipy.special import ndtri, stdtrit

from morphdb.metrics.vectors import create_rng
from morphdb.models.embedding import Array

N_REPLICATES = 1000
N_BUCKETS = 2048  # roots in a bucket share weights, which bounds memory and keeps intervals valid


@lru_cache(1)
def _draw_weights(seed: int) -> Array:
    """Return (N_BUCKETS + 1, N_REPLICATES) weights. The last row is for the pseudo-observations."""
    rng = create_rng(seed, "leaderboard")
    return rng.standard_normal((N_BUCKETS + 1, N_REPLICATES), np.float32)


class RootBootstrap:
    """The bootstrap of one list of pairs. Subsets are sparse, so a missing pair costs no time."""

    def __init__(self, pairs: pl.DataFrame, seed: int) -> None:
        self._weights = _draw_weights(seed)
        relations, roots = (pairs[column].cast(pl.Categorical) for column in ("relation", "root"))
        names, words = relations.unique().cast(pl.String).sort(), roots.unique()
        self._relations = _map_values(relations, names.cast(pl.Categorical), np.arange(len(names)))
        hashes = np.fromiter((zlib.crc32(root.encode()) for root in words), np.int64, len(words))
        self._buckets = _map_values(roots, words, hashes % N_BUCKETS)
        self._shape = len(names), N_BUCKETS
        self.all_counts = self.count_pairs(slice(None))

    def count_pairs(self, indexes: Array | slice) -> csr_array:
        """Return the (relation, bucket) counts of the pairs at `indexes`."""
        relations, buckets = self._relations[indexes], self._buckets[indexes]
        return csr_array((np.ones(len(relations), np.int32), (relations, buckets)), self._shape)

    def estimate_mean(self, hits: csr_array, totals: csr_array, *, sign: int) -> Array | None:
        """Return the mean `hits / totals` of the relations, then its replicates.

        `sign` is that of the pseudo-observations' term, or 0 for none.
        """
        sizes = totals.sum(1)
        if not (is_included := sizes > 0).any():
            return None
        n = sizes.clip(min=1)
        means = hits.sum(1) / n
        estimate = means[is_included].mean()
        # The square root is Bessel's correction. A single pair deviates from the overall estimate.
        scales = is_included / (n * is_included.sum()) * np.sqrt(n / (n - 1).clip(min=1))
        residuals = scales @ hits - (scales * np.where(n > 1, means, estimate)) @ totals
        n_roots = np.count_nonzero(is_included.astype(np.int32) @ totals)
        residuals *= stdtrit(max(n_roots - 1, 1), 0.975) / ndtri(0.975)  # Student's t for few roots
        # The variance of two pseudo-hits and two pseudo-misses gives a perfect score an interval.
        residuals = np.append(residuals, sign / sizes[is_included].sum()).astype(np.float32)
        deviations = np.einsum("i,ij->j", residuals, self._weights)  # too small for threaded BLAS
        return (estimate + np.append(0, deviations)).clip(0, 1)


def compute_mean(hits: csr_array, totals: csr_array, *, min_pairs: int = 1) -> Array | None:
    """Return the mean `hits / totals` of the relations with `min_pairs`, without replicates."""
    sizes = totals.sum(1)
    if not (is_included := sizes >= min_pairs).any():
        return None
    return np.mean(hits.sum(1)[is_included] / sizes[is_included], keepdims=True)


def _map_values(categorical: pl.Series, categories: pl.Series, values: Array) -> Array:
    """Return `categorical` with each `categories[i]` replaced by `values[i]`."""
    codes = categories.to_physical().to_numpy()
    table = np.zeros(codes.max(initial=0) + 1, np.int32)
    table[codes] = values
    return table[categorical.to_physical().to_numpy()]
