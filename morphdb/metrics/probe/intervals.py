"""Accuracies and their 95% intervals, by a jackknife over lemmas.

The tokens of a lemma are not independent, and a lemma occurs in several tasks, so lemmas are the
observations. Estimates on one sample have a deviation for each lemma, which pairs them.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from morphdb.models.embedding import Array

MIN_VARIANCE = 1e-20  # anything smaller is a rounding error
# Each fold trains the classifiers of the others, which correlates their errors. The jackknife can't
# see that, and covered 91% in simulations; `benchmarks.probe_checks intervals` checks this factor.
CROSS_VALIDATION_VARIANCE_FACTOR = 1.2


class Estimate(NamedTuple):
    value: float
    deviations: Array  # (clusters,) by how much `value` decreases without each cluster


class Interval(NamedTuple):
    value: float | None
    low: float | None = None
    high: float | None = None

    def to_columns(self, name: str) -> dict[str, float | None]:
        return {name: self.value, f"{name}_low": self.low, f"{name}_high": self.high}


class ClusterSample:
    """The items that `mask` selects. `tasks` and `clusters` hold a code for each of all items."""

    def __init__(
        self, tasks: Array, clusters: Array, mask: Array, *, is_cross_validated: bool = False
    ) -> None:
        self.mask = mask
        _, self._tasks, self._sizes = np.unique(
            tasks[mask], return_inverse=True, return_counts=True
        )
        cluster_ids, self._clusters = np.unique(clusters[mask], return_inverse=True)
        self.task_count, self._cluster_count = len(self._sizes), len(cluster_ids)
        cells = self._clusters * self.task_count + self._tasks
        remaining_sizes = self._sizes[self._tasks] - np.bincount(cells)[cells]
        # If each task has one cluster, all deviations are 0 whatever the variance is.
        self._has_variance_estimate = bool(remaining_sizes.any())
        self._weights = 1 / (self.task_count * remaining_sizes.clip(min=1))
        if is_cross_validated:
            self._weights *= np.sqrt(CROSS_VALIDATION_VARIANCE_FACTOR)
        # What one item of each task adds. It keeps an interval open if all deviations are zero.
        self._item_variance = float(np.mean(1 / (self.task_count * self._sizes) ** 2))
        shares = np.bincount(self._clusters, 1 / self._sizes[self._tasks])
        self._max_degrees = min(self._cluster_count - 1, _estimate_degrees_of_freedom(shares))

    def estimate_mean(self, values: Array) -> Estimate:
        """Return the mean over tasks of the mean of `values`, which has a value for every item."""
        values = values[self.mask]
        task_means = np.bincount(self._tasks, values) / self._sizes
        residuals = (values - task_means[self._tasks]) * self._weights
        return Estimate(float(task_means.mean()), np.bincount(self._clusters, residuals))

    def compute_majority_accuracy(self, labels: Array) -> float:
        """Return the accuracy of each task's most frequent label. `labels` holds codes."""
        counts = np.zeros((self.task_count, labels.max() + 1))
        np.add.at(counts, (self._tasks, labels[self.mask]), 1)
        return float(np.mean(counts.max(1) / self._sizes))

    def compute_accuracy_interval(self, accuracy: Estimate) -> Interval:
        """Return Wilson's interval, for the sample size that gives the estimate's variance."""
        share, variance = accuracy.value, float(accuracy.deviations @ accuracy.deviations)
        is_degenerate = variance < MIN_VARIANCE
        size = self._cluster_count if is_degenerate else share * (1 - share) / variance
        ratio = self._get_quantile(accuracy.deviations) ** 2 / size
        margin = np.sqrt(ratio * share * (1 - share) + ratio**2 / 4)
        low, high = ((share + ratio / 2 + side * margin) / (1 + ratio) for side in (-1, 1))
        return Interval(share, float(np.clip(low, 0, share)), float(np.clip(high, share, 1)))

    def compute_difference_interval(self, first: Estimate, second: Estimate) -> Interval:
        value = first.value - second.value
        if not self._has_variance_estimate:
            return Interval(value, -1.0, 1.0)
        margin = self._compute_margin(first.deviations - second.deviations)
        return Interval(value, max(value - margin, -1), min(value + margin, 1))

    def compute_error_reduction(self, combined: Estimate, spelling: Estimate) -> Interval:
        """Return the share of the errors of `spelling` that `combined` removes; both accuracies.

        The bounds are None if no task has two clusters, since the share has no lower limit.
        """
        if not (spelling_error := 1 - spelling.value):
            return Interval(None)
        ratio = (1 - combined.value) / spelling_error
        if not self._has_variance_estimate:
            return Interval(1 - ratio)
        deviations = combined.deviations - ratio * spelling.deviations  # the delta method
        margin = self._compute_margin(deviations) / spelling_error
        return Interval(1 - ratio, 1 - ratio - margin, min(1 - ratio + margin, 1))

    def _compute_margin(self, deviations: Array) -> float:
        variance = deviations @ deviations + 2 * self._item_variance
        return self._get_quantile(deviations) * float(np.sqrt(variance))

    def _get_quantile(self, deviations: Array) -> float:
        """Return Student's quantile, with fewer degrees of freedom if a few clusters dominate."""
        degrees = min(self._max_degrees, _estimate_degrees_of_freedom(deviations))
        return float(stdtrit(max(degrees, 1), 0.975))


def _estimate_degrees_of_freedom(deviations: Array) -> float:
    """Return Satterthwaite's estimate for the sum of squares. 3 is the normal kurtosis."""
    squares = np.square(deviations)
    return 3 * squares.sum() ** 2 / (squares @ squares) if squares.sum() > MIN_VARIANCE else np.inf
