"""A model and its relations as arrays, in which a word is identified by its row in the model."""

import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from morphdb.models.embedding import Array

MISSING = -1  # the row of a word that is not in the model


@dataclass(frozen=True, kw_only=True)
class Relation:
    """The m pairs of one relation that a model covers, as model rows."""

    pair_set: str
    name: str
    pairs: Array  # (m,) pair ids in the pair set
    roots: Array  # (m,)
    derived: Array  # (m,) the first accepted answer
    answers: Array  # (m, k) every row that counts as correct, padded with MISSING
    root_answers: Array  # (m, k') as `answers`, for solvers that predict the root
    questions: Array | None = None  # (n, 2) example and query indexes; None means all combinations

    def __len__(self) -> int:
        return len(self.pairs)


@dataclass(frozen=True, kw_only=True)
class LoadedVectors:
    """The vectors of the study's words in memory, and an iterator over the whole model."""

    rows: Array  # (n,) sorted model rows
    vectors: Array  # (n, dim), not normalised
    groups: Array  # for every row of the model, the first row that counts as the same word
    vocabulary_rows: Array  # the population of random words, most frequent first
    iter_blocks: Callable[[], Iterator[Array]]  # all vectors of the model, in row order

    def get_vectors(self, rows: Array) -> Array:
        return self.vectors[np.searchsorted(self.rows, rows)]

    def get_unit_vectors(self, rows: Array) -> Array:
        return normalize_vectors(self.get_vectors(rows))


def collect_pair_rows(relations: list[Relation]) -> Array:
    """Return the rows of all roots and derived words of `relations`, including duplicates."""
    return np.concatenate([rows for item in relations for rows in (item.roots, item.derived)])


def normalize_vectors(vectors: Array) -> Array:
    """Return `vectors` scaled to unit norm along the last axis. Zero vectors stay zero."""
    # float64, because the square of a float32 can overflow or underflow.
    norms = np.sqrt(np.einsum("...i,...i->...", vectors, vectors, dtype=np.float64))
    scale = (1 / np.where(norms, norms, 1)).clip(max=np.finfo(vectors.dtype).max)
    return vectors * scale.astype(vectors.dtype)[..., None]


def create_rng(seed: int, *purpose: str) -> np.random.Generator:
    """Return a generator that depends only on `seed` and `purpose`, not on the order of jobs."""
    return np.random.default_rng([seed, *(zlib.crc32(part.encode()) for part in purpose)])


def sample_indices(limit: int, size: int, rng: np.random.Generator) -> Array:
    """Return `range(size)`, or a sorted sample of `limit` indexes if `size` exceeds `limit`."""
    return np.arange(size) if size <= limit else np.sort(rng.choice(size, limit, replace=False))


def split_chunks(items: Array, max_size: int) -> list[Array]:
    """Return `items` in chunks of nearly equal length, at most `max_size`."""
    return np.array_split(items, -(-len(items) // max_size)) if len(items) else []
