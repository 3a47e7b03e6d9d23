"""A probe set's tasks as arrays: their labels, and which folds train and test a classifier.

An item is one token in one task, and is identified by its row in the frame of items.
"""

from dataclasses import dataclass
from hashlib import blake2b
from typing import NamedTuple

import numpy as np
import polars as pl

from morphdb.datasets.orthography import fold_case
from morphdb.models.embedding import Array

N_FOLDS = 5
TEST_FOLD, VALIDATION_FOLD, TRAINING_FOLD = range(3)  # the folds of a task directory
# Of a group's tokens, for each of its tasks. A task with a small share would lose accuracy.
MIN_TASK_SHARE = 0.8

type Fit = frozenset[int]  # the folds that one fit of the classifier excludes, and predicts


class Split(NamedTuple):
    """The fit that predicts `test_fold`, and the folds on which its weight is chosen."""

    test_fold: int
    fit: Fit
    validation_folds: tuple[int, ...]

    def get_validation_fit(self, validation_fold: int) -> Fit:
        return frozenset({self.test_fold, validation_fold})


class Task(NamedTuple):
    items: Array  # (m,)
    rows: Array  # (m,) the row of each item in the group
    labels: Array  # (k,) sorted
    columns: slice  # of the group's targets


class TrainingTargets(NamedTuple):
    is_training: Array  # (n,)
    label_means: Array  # (labels,) within each task
    centred: Array  # (n, labels), with zeros in the excluded folds and for a missing label


@dataclass(frozen=True, kw_only=True)
class TaskGroup:
    """Tasks with nearly the same tokens, as in a word class. One factorisation serves them all."""

    tokens: Array  # (n,) ordered by fold
    folds: Array  # (n,) ascending
    targets: Array  # (n, number of labels of all tasks) float32, one-hot within each task
    has_label: Array  # as `targets`; false in the columns of a task that lacks the token
    tasks: list[Task]
    splits: list[Split]

    def centre_targets(self, fit: Fit) -> TrainingTargets:
        is_training = ~np.isin(self.folds, list(fit))
        weights = (self.has_label & is_training[:, None]).astype(np.float32)
        label_means = (self.targets * weights).sum(0) / weights.sum(0).clip(min=1)
        return TrainingTargets(is_training, label_means, (self.targets - label_means) * weights)

    def list_fits(self) -> list[Fit]:
        fits = [split.fit for split in self.splits]
        fits += [s.get_validation_fit(fold) for s in self.splits for fold in s.validation_folds]
        return list(dict.fromkeys(fits))


def create_items(tokens: pl.DataFrame, seed: int) -> pl.DataFrame:
    """Return the rows of `probe_tokens` with `cluster`, `fold`, `is_tested` and `is_ambiguous`.

    A cluster is a lemma in any letter case, or the form of a token that has no lemma.
    """
    keys = tokens.select(pl.coalesce("lemma", "word")).to_series()
    clusters = pl.Series([fold_case(key) for key in keys], dtype=pl.String)
    folds = {cluster: _hash_to_fold(cluster, seed) for cluster in clusters.unique()}
    hashed_fold, split = pl.col("cluster").replace_strict(folds), pl.col("split")
    has_dev_file = (split == "dev").any().over("task")
    return tokens.with_columns(cluster=clusters).with_columns(
        fold=pl.when(split.is_null())
        .then(hashed_fold)
        .when(split == "test")
        .then(TEST_FOLD)
        .when((split == "dev") | (~has_dev_file & (hashed_fold == 0)))
        .then(VALIDATION_FOLD)
        .otherwise(TRAINING_FOLD)
        .cast(pl.Int32),
        is_tested=split.is_null() | (split == "test"),
        is_ambiguous=pl.col("label").n_unique().over("task", "word") > 1,
    )


def group_tasks(items: pl.DataFrame) -> list[TaskGroup]:
    """Return the tasks of `create_items`' result, in groups that have nearly the same tokens."""
    # In a task directory, a token can be in another fold in each task.
    key = pl.col("fold").cast(pl.Int64) * 2**32 + pl.col("token")
    keyed = items.with_row_index("item").with_columns(key=key).sort("task", "key")
    groups: list[list[pl.DataFrame]] = []
    for frame in sorted(keyed.partition_by("task", maintain_order=True), key=len, reverse=True):
        if group := next((group for group in groups if _can_join(frame, group)), None):
            group.append(frame)
        else:
            groups.append([frame])
    return [_create_group(frames) for frames in groups]


def _hash_to_fold(cluster: str, seed: int) -> int:
    digest = blake2b(f"{seed} {cluster}".encode(), digest_size=8).digest()
    return int.from_bytes(digest) % N_FOLDS


def _can_join(smallest: pl.DataFrame, frames: list[pl.DataFrame]) -> bool:
    token_count = pl.concat([frame["key"] for frame in (smallest, *frames)]).n_unique()
    has_same_splits = _list_splits(smallest) == _list_splits(frames[0])
    return has_same_splits and len(smallest) >= MIN_TASK_SHARE * token_count


def _create_group(frames: list[pl.DataFrame]) -> TaskGroup:
    tokens = pl.concat(frames).unique("key").sort("key")
    shape = len(tokens), sum(frame["label"].n_unique() for frame in frames)
    targets, has_label = np.zeros(shape, np.float32), np.zeros(shape, bool)
    tasks, column_count = [], 0
    for frame in frames:
        labels, codes = np.unique(frame["label"].to_numpy(), return_inverse=True)
        rows = tokens["key"].search_sorted(frame["key"]).to_numpy()
        columns = slice(column_count, column_count := column_count + len(labels))
        targets[rows, columns.start + codes] = 1
        has_label[rows, columns] = True
        tasks.append(Task(frame["item"].to_numpy(), rows, labels, columns))
    return TaskGroup(
        tokens=tokens["token"].to_numpy(),
        folds=tokens["fold"].to_numpy(),
        targets=targets,
        has_label=has_label,
        tasks=tasks,
        splits=_list_splits(frames[0]),
    )


def _list_splits(task_items: pl.DataFrame) -> list[Split]:
    if file_names := set(task_items["split"].drop_nulls().unique()):
        excluded = {TEST_FOLD, VALIDATION_FOLD} if "dev" in file_names else {TEST_FOLD}
        return [Split(TEST_FOLD, frozenset(excluded), (VALIDATION_FOLD,))]
    # A fit that excludes two adjacent folds validates both, so five fits give each fold two.
    return [
        Split(fold, frozenset({fold}), ((fold - 1) % N_FOLDS, (fold + 1) % N_FOLDS))
        for fold in range(N_FOLDS)
    ]
