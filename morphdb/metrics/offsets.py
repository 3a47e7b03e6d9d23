"""The norms and dispersion of offsets (derived − root), on vectors that are not normalised."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from morphdb.metrics.covariates import FrequencyBands
from morphdb.metrics.parallel import open_thread_pool
from morphdb.metrics.vectors import LoadedVectors, Relation, collect_pair_rows, normalize_vectors
from morphdb.models.embedding import Array

N_RANDOM_PAIRS = 50_000  # gives the means a relative error of about 0.2%
BINS_PER_RANDOM_NORM = 40
MAX_BIN = 10 * BINS_PER_RANDOM_NORM  # the last bin also counts all larger values
MAX_BLOCK_CELLS = 1 << 20


def measure_relations(
    relations: list[Relation], loaded: LoadedVectors, *, random_norm: float
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the pair measures and the histograms of one pair set's `relations` (at least one)."""
    bands = FrequencyBands(loaded, collect_pair_rows(relations))

    def measure_relation(relation: Relation) -> tuple[pl.DataFrame, pl.DataFrame]:
        roots, derived = loaded.get_vectors(relation.roots), loaded.get_vectors(relation.derived)
        measures, histograms = measure_offsets(roots, derived, _get_bin_width(random_norm))
        random_cosines = bands.compute_random_cosines(relation.roots, relation.derived)
        columns = [pl.Series("pair", relation.pairs), pl.Series("random_cosine", random_cosines)]
        return measures.hstack(columns), histograms.with_columns(relation=pl.lit(relation.name))

    with open_thread_pool() as pool:
        measures, histograms = zip(*pool.map(measure_relation, relations), strict=True)
    return pl.concat(measures), pl.concat(histograms)


def measure_random_baseline(
    loaded: LoadedVectors, rng: np.random.Generator
) -> tuple[dict, pl.DataFrame]:
    """Return the mean measures and the histograms of offsets between random distinct words."""
    n_words = len(loaded.vocabulary_rows)
    first = rng.integers(n_words, size=N_RANDOM_PAIRS)
    second = (first + rng.integers(1, n_words, size=N_RANDOM_PAIRS)) % n_words
    indexes = np.searchsorted(loaded.rows, loaded.vocabulary_rows)[np.stack([first, second])]
    batches = []
    for roots, derived in np.array_split(indexes, N_RANDOM_PAIRS // 250, axis=1):
        offsets = np.subtract(loaded.vectors[derived], loaded.vectors[roots], dtype=np.float64)
        rolled = np.roll(offsets, 1, axis=0)  # samples are independent, so any pairing is valid
        squares = _multiply_rows(offsets, offsets)
        batches.append([squares, np.roll(squares, 1), _multiply_rows(offsets, rolled)])
    squares, rolled_squares, products = np.concatenate(batches, axis=1)
    norms = np.sqrt(squares)
    distances = np.sqrt((squares + rolled_squares - 2 * products).clip(min=0))
    scales = np.sqrt(squares * rolled_squares)
    means = {
        "n_words": n_words,
        "mean_diff_norm": float(norms.mean()),
        "mean_diff_of_diffs": float(distances.mean()),
        "offset_concentration": float(np.mean(products / np.where(scales, scales, 1))),
    }
    bin_width = _get_bin_width(norms.mean())
    return means, _build_histograms(norms, _count_bins(distances, bin_width), bin_width)


def measure_offsets(
    roots: Array, derived: Array, bin_width: float
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return a row of measures for each pair of one relation, and the relation's histograms.

    `diff_of_diffs` is an offset's mean distance to the other offsets and `alignment` its mean
    cosine with the other offsets, so the column means are the exact means over i < j.
    """
    offsets = np.subtract(derived, roots, dtype=np.float64)
    n_pairs, norms = len(offsets), np.sqrt(_multiply_rows(offsets, offsets))
    distance_sums, distance_counts = np.zeros(n_pairs), np.zeros(MAX_BIN + 1, np.int64)
    for start, distances in _iter_distance_blocks(offsets):
        distance_sums[start : start + len(distances)] += distances.sum(1)
        distance_sums[start:] += distances.sum(0)
        distance_counts += _count_bins(distances.ravel(), bin_width)
        distance_counts[0] -= len(distances) * (len(distances) + 1) // 2  # the zeros where j <= i
    directions = normalize_vectors(offsets)
    n_others = np.count_nonzero(norms) - 1  # a zero offset has no direction
    alignment = (directions @ directions.sum(0) - 1) / max(n_others, 1)
    measures = {
        "diff_norm": norms,
        "diff_of_diffs": distance_sums / (n_pairs - 1) if n_pairs > 1 else np.full(n_pairs, np.nan),
        "alignment": np.where((norms > 0) & (n_others > 0), alignment, np.nan),
        "cosine": _multiply_rows(*map(normalize_vectors, (roots, derived))).astype(np.float64),
    }
    histograms = _build_histograms(norms, distance_counts, bin_width)
    return pl.DataFrame(measures, nan_to_null=True), histograms


def find_closest_offsets(roots: Array, derived: Array, count: int) -> list[tuple[float, int, int]]:
    """Return the `count` smallest distances between two offsets, as (distance, i, j) with i < j."""
    closest: list[tuple[float, int, int]] = []
    for start, distances in _iter_distance_blocks(np.subtract(derived, roots, dtype=np.float64)):
        distances[np.tril_indices(len(distances))] = np.inf
        cells = np.argpartition(distances, min(count, distances.size) - 1, axis=None)[:count]
        for i, j in zip(*np.unravel_index(cells, distances.shape), strict=True):
            if i < j:
                closest.append((float(distances[i, j]), start + int(i), start + int(j)))
    return sorted(closest)[:count]


def _iter_distance_blocks(offsets: Array) -> Iterator[tuple[int, Array]]:
    """Yield `start` and the distances of offsets `start + i` and `start + j`; 0 where j <= i."""
    centred = offsets - offsets.mean(0)
    squares = _multiply_rows(centred, centred)
    step = int(np.clip(MAX_BLOCK_CELLS // len(offsets), 128, 256))
    for start in range(0, len(offsets), step):
        block = (-2 * centred[start : start + step]) @ centred[start:].T
        block += squares[start : start + step, None]
        block += squares[start:]
        block[np.tril_indices(len(block))] = 0
        yield start, np.sqrt(block.clip(min=0, out=block), out=block)


def _multiply_rows(left: Array, right: Array) -> Array:
    return np.einsum("ij,ij->i", left, right)


def _get_bin_width(random_norm: float) -> float:
    return float(random_norm) / BINS_PER_RANDOM_NORM or 1.0


def _count_bins(values: Array, width: float) -> Array:
    return np.bincount((values / width).clip(max=MAX_BIN).astype(np.intp), minlength=MAX_BIN + 1)


def _build_histograms(norms: Array, distance_counts: Array, bin_width: float) -> pl.DataFrame:
    counts = np.stack([_count_bins(norms, bin_width), distance_counts])
    measures, bins = np.nonzero(counts)
    names = pl.Series(["diff_norm", "diff_of_diffs"]).gather(measures)
    edges = {"bin_start": bins * bin_width, "bin_end": (bins + 1) * bin_width}
    return pl.DataFrame({"measure": names, **edges, "n": counts[measures, bins]})
