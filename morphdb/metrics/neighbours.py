"""Exact nearest neighbours by cosine, in bounded memory."""

from collections.abc import Iterable

import numpy as np

from morphdb.metrics.vectors import MISSING, normalize_vectors
from morphdb.models.embedding import Array

MAX_TILE_CELLS = 2**21
MAX_EINSUM_QUERIES = 16


def find_nearest_rows(
    queries: Array, blocks: Iterable[Array], k: int, *, groups: tuple[Array, Array] | None = None
) -> tuple[Array, Array]:
    """Return the `k` nearest rows of `blocks` and their cosines, (n_queries, k), nearest first.

    The lower row wins a tie. `groups` holds the group ids of the queries and of the rows; rows in
    a query's group are excluded, and the result is padded with MISSING if too few remain.
    """
    queries = normalize_vectors(queries)
    rows, cosines = np.empty((len(queries), 0), int), np.empty((len(queries), 0), queries.dtype)
    start = 0
    for block in map(normalize_vectors, blocks):
        if padding := min(k - rows.shape[1], len(block)):
            rows = np.pad(rows, [(0, 0), (0, padding)], constant_values=MISSING)
            cosines = np.pad(cosines, [(0, 0), (0, padding)], constant_values=-np.inf)
        step = max(MAX_TILE_CELLS // max(len(block), 1), 1)
        for batch in (slice(first, first + step) for first in range(0, len(queries), step)):
            if len(queries) <= MAX_EINSUM_QUERIES:
                # Unlike the faster BLAS, einsum gives equal vectors equal scores in any column.
                tile = np.einsum("qd,xd->qx", queries[batch], block)
            else:
                tile = queries[batch] @ block.T
            if groups:
                tile[groups[0][batch, None] == groups[1][start : start + len(block)]] = -np.inf
            _merge_tile(tile, start, rows[batch], cosines[batch])
        start += len(block)
    return rows, cosines


def _merge_tile(tile: Array, start: int, rows: Array, cosines: Array) -> None:
    """Merge `tile`, whose first column is row `start`, into the sorted `rows` and `cosines`."""
    k, threshold = rows.shape[1], cosines[:, -1:]
    if tile.shape[1] > k and np.isinf(threshold).any():
        threshold = np.nextafter(np.partition(tile, -k)[:, -k, None], -np.inf)
    query, column = np.divmod(np.flatnonzero(tile > threshold), tile.shape[1])  # usually few cells
    if len(query):
        counts = np.bincount(query, minlength=len(tile))
        slot = k + np.arange(len(query)) - (np.cumsum(counts) - counts)[query]
        padding = [(0, 0), (0, int(counts.max()))]
        all_rows, scores = np.pad(rows, padding), np.pad(cosines, padding, constant_values=-np.inf)
        all_rows[query, slot], scores[query, slot] = start + column, tile[query, column]
        order = np.argsort(-scores, kind="stable")[:, :k]
        rows[:], cosines[:] = (np.take_along_axis(array, order, 1) for array in (all_rows, scores))
