"""Parameter matrices with sparse Adagrad updates, and embedding bags that sum their rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.sparse import eye_array, hstack

from morphdb.metrics.parallel import compile_kernel
from morphdb.models.embedding import Array
from morphdb.models.encoders.subwords import SubwordVocabulary

WORD_ROW_WEIGHT = 3.2  # keeps a word's row from being outweighed by its 15 or so subword rows


class Parameter:
    """A matrix with Adagrad's accumulator. One accumulator per row halves the memory."""

    def __init__(self, values: Array, learning_rate: float) -> None:
        self.values, self.learning_rate = values, learning_rate
        # Initialised to zero, a row's first gradient would cause a full step however small it was.
        self.accumulators = np.ones(len(values), dtype=values.dtype)


class Gradient(NamedTuple):
    parameter: Parameter
    rows: Array  # distinct row indices
    values: Array  # (len(rows), dim)


def apply_gradients(*gradients: Gradient) -> None:
    for parameter, rows, values in gradients:
        _update_rows(
            parameter.values, parameter.accumulators, rows, values, parameter.learning_rate
        )


@compile_kernel(fastmath=True)
def _update_rows(values: Array, accumulators: Array, rows: Array, grad: Array, rate: float) -> None:
    dim = values.shape[1]
    for i in range(len(rows)):
        row, row_gradient = values[rows[i]], grad[i]
        squared_norm = np.float32(0)
        for d in range(dim):
            squared_norm += row_gradient[d] * row_gradient[d]
        accumulators[rows[i]] += squared_norm
        step_size = np.float32(rate / np.sqrt(accumulators[rows[i]]))
        for d in range(dim):
            row[d] -= step_size * row_gradient[d]


@compile_kernel(fastmath=True)
def add_rows(out: Array, out_rows: Array, source: Array, rows: Array, weights: Array) -> None:
    """Add `weights[i] * source[rows[i]]` to `out[out_rows[i]]` for every i."""
    for i in range(len(out_rows)):
        out_row, row, weight = out[out_rows[i]], source[rows[i]], weights[i]
        for d in range(len(out_row)):
            out_row[d] += weight * row[d]


@dataclass(frozen=True)
class WeightedSums:
    """A sparse linear map: sum `sum_indices[i]` includes `weights[i]` times row `rows[i]`."""

    sum_count: int
    sum_indices: Array
    rows: Array
    weights: Array

    def apply(self, matrix: Array) -> Array:
        sums = np.zeros((self.sum_count, matrix.shape[1]), dtype=matrix.dtype)
        add_rows(sums, self.sum_indices, matrix, self.rows, self.weights)
        return sums

    def compute_gradient(self, d_sums: Array) -> tuple[Array, Array]:
        """Return the distinct row indices and their gradient, given the gradient `d_sums`."""
        rows, inverse = np.unique(self.rows, return_inverse=True)
        return rows, WeightedSums(len(rows), inverse, self.sum_indices, self.weights).apply(d_sums)


@dataclass(frozen=True)
class EmbeddingBags:
    """Bag i, a word or a tag, is the weighted sum of the rows `rows[offsets[i]:offsets[i + 1]]`."""

    offsets: Array
    rows: Array
    weights: Array
    row_count: int

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def with_extra_bag(self) -> EmbeddingBags:
        """Return a copy with one more bag, which consists of one new row."""
        return EmbeddingBags(
            np.append(self.offsets, self.offsets[-1] + 1),
            np.append(self.rows, self.row_count),
            np.append(self.weights, np.float32(1)),
            self.row_count + 1,
        )

    def select(self, indices: Array) -> WeightedSums:
        ends = self.offsets[indices + 1]
        sizes = ends - self.offsets[indices]
        sum_indices = np.repeat(np.arange(len(indices)), sizes)
        entries = np.arange(len(sum_indices)) + (ends - np.cumsum(sizes))[sum_indices]
        return WeightedSums(len(indices), sum_indices, self.rows[entries], self.weights[entries])


def build_word_bags(words: pl.Series, vocabulary: SubwordVocabulary | None) -> EmbeddingBags:
    """Return bags in which word i has row i, and row `len(words) + j` if it contains subword j."""
    matrix = WORD_ROW_WEIGHT * eye_array(len(words), dtype=np.float32, format="csr")
    if vocabulary is not None:
        matrix = hstack([matrix, vocabulary.count_subwords(words)], format="csr")
    offsets, rows = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64)
    return EmbeddingBags(offsets, rows, matrix.data, matrix.shape[1])


def build_tag_bags(tags: Sequence[str], *, include_full_tag: bool = False) -> EmbeddingBags:
    """Return the paper's f_t: one row per sub-tag, and optionally one for the full tag."""
    row_by_name: dict[str, int] = {}
    offsets, rows = [0], []
    for tag in tags:
        names = [*tag.split("|"), f"|{tag}"] if include_full_tag else tag.split("|")
        rows += sorted({row_by_name.setdefault(name, len(row_by_name)) for name in names})
        offsets.append(len(rows))
    weights = np.ones(len(rows), dtype=np.float32)
    return EmbeddingBags(np.array(offsets), np.array(rows, np.int64), weights, len(row_by_name))
