"""The labels that a classifier predicts, alone and when it is added to the spelling baseline."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from morphdb.metrics.parallel import open_thread_pool
from morphdb.metrics.probe.ridge import Scores, compute_vector_scores
from morphdb.metrics.probe.spelling import compute_spelling_scores, create_spelling_features
from morphdb.metrics.probe.tasks import TaskGroup, group_tasks
from morphdb.models.embedding import Array


class Probe:
    """The tasks of one probe set, with the spelling baseline's scores, which all models share.

    Every prediction is a series with one label for each item, null unless the item is tested.
    """

    def __init__(self, items: pl.DataFrame) -> None:
        self.items, self._groups = items, group_tasks(items)
        self.tokens = items.unique("token").sort("token")
        features = create_spelling_features(self.tokens["word"].to_list())
        with open_thread_pool() as pool:
            self._spelling = [compute_spelling_scores(features, g, pool) for g in self._groups]

    def predict_from_spelling(self) -> pl.Series:
        return self._select_labels(self._spelling)

    def predict_labels(
        self, vectors: Array, is_held_out: Array | None = None
    ) -> tuple[pl.Series, pl.Series]:
        """Return the predictions from `vectors` alone, and from `vectors` and spelling combined.

        `vectors` has one row per token. If the model was trained on tags, `is_held_out` marks the
        tokens that it was not trained on; only those choose the vectors' weight.
        """
        if is_held_out is None:
            is_held_out = np.ones(len(vectors), bool)
        with open_thread_pool() as pool:
            scores = [compute_vector_scores(vectors, group, pool) for group in self._groups]
        combined = [
            _combine_scores(group, spelling, vector_scores, is_held_out[group.tokens])
            for group, spelling, vector_scores in zip(
                self._groups, self._spelling, scores, strict=True
            )
        ]
        return self._select_labels(scores), self._select_labels(combined)

    def _select_labels(self, group_scores: Sequence[Scores]) -> pl.Series:
        labels = np.full(len(self.items), None, object)
        for group, scores in zip(self._groups, group_scores, strict=True):
            for split in group.splits:
                for task in group.tasks:
                    is_tested = group.folds[task.rows] == split.test_fold
                    codes = scores[split.fit][task.rows[is_tested], task.columns].argmax(1)
                    labels[task.items[is_tested]] = task.labels[codes]
        return pl.Series(labels.tolist(), dtype=pl.String)


def _combine_scores(
    group: TaskGroup, spelling: Scores, vectors: Scores, is_held_out: Array
) -> Scores:
    """Return the weighted mean of both classifiers' scores, with a weight per task and split."""
    combined = {}
    for split in group.splits:
        blocks = []
        for fold in split.validation_folds:
            fit, rows = split.get_validation_fit(fold), (group.folds == fold) & is_held_out
            block = np.stack([spelling[fit][rows], vectors[fit][rows], group.targets[rows]], -1)
            label_means = group.centre_targets(fit).label_means
            blocks.append((block - label_means[:, None]) * group.has_label[rows, :, None])
        validation, weights = np.concatenate(blocks), np.zeros(group.targets.shape[1], np.float32)
        for task in group.tasks:
            weights[task.columns] = _choose_weight(validation[:, task.columns].reshape(-1, 3))
        combined[split.fit] = (1 - weights) * spelling[split.fit] + weights * vectors[split.fit]
    return combined


def _choose_weight(validation: Array) -> float:
    """Return the vectors' weight in [0, 1], from centred rows of (spelling, vectors, target).

    The weight minimises the squared error of the mean. It is capped by the vectors' coefficient in
    an unconstrained fit, or useless vectors would gain by shrinking overfitted spelling scores.
    """
    spelling, vectors, targets = validation.T
    (weight,) = np.linalg.lstsq((vectors - spelling)[:, None], targets - spelling)[0]
    _, max_weight = np.linalg.lstsq(validation[:, :2], targets, rcond=1e-4)[0]
    return float(np.clip(min(weight, max_weight), 0, 1))
