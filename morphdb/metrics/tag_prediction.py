"""Ten-fold cross-validation of tag prediction: by nearest neighbours, and by two baselines."""

from collections import Counter
from typing import NamedTuple

import numpy as np
import polars as pl

from morphdb.metrics.parallel import compile_kernel
from morphdb.models.embedding import Array

N_FOLDS = 10
K_VALUES = (1, 3, 5, 10, 15, 25)


class Fold(NamedTuple):
    test: Array  # a mask over all words
    validation: Array  # a mask of a tenth of the words outside `test`, for selecting k


def draw_folds(n_words: int, rng: np.random.Generator) -> list[Fold]:
    fold_ids = rng.permutation(n_words) % N_FOLDS
    folds = []
    for fold_id in range(min(N_FOLDS, n_words)):
        training = rng.permutation(np.flatnonzero(fold_ids != fold_id))
        validation = np.zeros(n_words, dtype=bool)
        validation[training[: len(training) // N_FOLDS]] = True
        folds.append(Fold(fold_ids == fold_id, validation))
    return folds


def evaluate_knn(
    words: Array, neighbours: Array, labels: Array, folds: list[Fold]
) -> tuple[int, int]:
    """Return the number of `words` that k-NN labels correctly, and the k that most folds selected.

    `neighbours` has a row per word: nearest first, padded with MISSING. The lowest k wins a tie.
    """

    def count_correct_by_k(evaluated: Array, hidden: Array) -> Array:
        mask = evaluated[words]
        predictions = np.full((mask.sum(), max(K_VALUES)), -1)
        _predict_labels(neighbours[mask], np.where(hidden, -1, labels), predictions)
        return (predictions[:, np.array(K_VALUES) - 1] == labels[words[mask], None]).sum(axis=0)

    n_correct, k_counts = 0, Counter[int]()
    for test, validation in folds:
        best = count_correct_by_k(validation, hidden=test | validation).argmax()
        n_correct += int(count_correct_by_k(test, hidden=test)[best])
        k_counts[K_VALUES[best]] += 1
    return n_correct, max(sorted(k_counts), key=k_counts.__getitem__)


@compile_kernel()
def _predict_labels(neighbours: Array, labels: Array, predictions: Array) -> None:
    """Set `predictions[i, k - 1]` to the majority label of the k nearest labelled neighbours.

    A hidden label is -1. The label of the nearest neighbour wins a tie.
    """
    max_k = predictions.shape[1]
    seen = np.empty(max_k, dtype=np.int64)  # distinct labels, nearest first
    votes = np.empty(max_k, dtype=np.int64)
    for i in range(len(neighbours)):
        n_votes = n_seen = best = 0
        for neighbour in neighbours[i]:
            if neighbour < 0 or labels[neighbour] < 0 or n_votes == max_k:
                continue
            index = 0
            while index < n_seen and seen[index] != labels[neighbour]:
                index += 1
            if index == n_seen:
                seen[index], votes[index] = labels[neighbour], 0
                n_seen += 1
            votes[index] += 1
            if votes[index] > votes[best] or (votes[index] == votes[best] and index < best):
                best = index
            for k in range(n_votes, max_k):
                predictions[i, k] = seen[best]
            n_votes += 1


def evaluate_baselines(words: pl.Series, labels: Array, folds: list[Fold]) -> tuple[Array, Array]:
    """Return masks of the words that the majority and the suffix baseline label correctly.

    The suffix baseline predicts the majority label of the training words with the longest common
    suffix. The label that is more frequent in training wins a tie, and then the lower label.
    """
    suffixes = _group_by_suffix(words)
    by_majority, by_suffix = np.empty_like(labels), np.empty_like(labels)
    for test, _ in folds:
        ranked = np.argsort(-np.bincount(labels[~test], minlength=labels.max() + 1), kind="stable")
        ranks = np.argsort(ranked)[labels]
        by_majority[test] = by_suffix[test] = ranked[0]
        for rows, suffix_ids in suffixes:  # a longer suffix overrides a shorter suffix
            is_test = test[rows]
            modes = _compute_modes(suffix_ids[~is_test], ranks[rows[~is_test]], len(rows))
            predicted = modes[suffix_ids[is_test]]
            by_suffix[rows[is_test][predicted >= 0]] = ranked[predicted[predicted >= 0]]
    return by_majority == labels, by_suffix == labels


def _group_by_suffix(words: pl.Series) -> list[tuple[Array, Array]]:
    """Return, for each length from 1, the indexes and suffix ids of words that share a suffix."""
    remaining = pl.DataFrame({"word": words}).with_row_index("row")
    groups: list[tuple[Array, Array]] = []
    while True:
        length = len(groups) + 1
        suffix, is_long = pl.col("word").str.tail(length), pl.col("word").str.len_chars() >= length
        remaining = remaining.filter(is_long).filter(suffix.is_duplicated())
        if remaining.is_empty():
            return groups
        suffix_ids = remaining.select(suffix.rank("dense").cast(pl.Int64) - 1).to_series()
        groups.append((remaining["row"].to_numpy(), suffix_ids.to_numpy()))


def _compute_modes(keys: Array, values: Array, n_keys: int) -> Array:
    """Return the most frequent value of each key below `n_keys` (the lowest of a tie), or -1."""
    base = values.max(initial=0) + 1
    codes, counts = np.unique(keys * base + values, return_counts=True)
    keys, values = np.divmod(codes[np.argsort(-counts, kind="stable")], base)
    present_keys, first_indexes = np.unique(keys, return_index=True)
    modes = np.full(n_keys, -1)
    modes[present_keys] = values[first_indexes]
    return modes
