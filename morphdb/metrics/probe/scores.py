"""The scores and paired differences of models on one probe set, for each of its test sets."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from morphdb.metrics.probe.intervals import ClusterSample, Estimate, Interval
from morphdb.models.embedding import Array

type Row = dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class Outcomes:
    """One model's results, as masks over the tested items."""

    is_scored: Array  # false where the model was trained on the lemma
    has_vector: Array
    is_correct: Array
    is_combined_correct: Array
    is_untrained_correct: Array | None = None


class ProbeScores(NamedTuple):
    """The rows of the tables `probe_scores`, `probe_task_scores` and `probe_score_differences`."""

    overall: pl.DataFrame
    by_task: pl.DataFrame
    differences: pl.DataFrame


def score_models(items: pl.DataFrame, outcomes: Mapping[str, Outcomes]) -> ProbeScores:
    """Return the scores of `outcomes`, by model, and of the spelling baseline, whose model is null.

    `items` has `task, token, cluster, label, split, is_ambiguous, spelling_predicted` for the
    tested items. A test set other than all items is named after the first model that it belongs to.
    """
    scorer = _Scorer(items, outcomes)
    overall, by_task, differences = [], [], []
    for test_set, mask in scorer.test_set_masks.items():
        models = [name for name in outcomes if outcomes[name].is_scored[mask].all()]
        for model in None, *models:
            is_own = scorer.test_sets[model] == test_set
            keys = {"test_set": test_set, "model": model, "is_own_test_set": is_own}
            overall.append(keys | scorer.score_model(model, mask))
            if is_own:
                by_task += [keys | row for row in scorer.iter_task_scores(model, mask)]
        if test_set is not None:
            keys = {"test_set": test_set, "is_own_test_set": False}
            differences += [keys | scorer.compare(*pair, mask) for pair in permutations(models, 2)]
    for model_a, model_b in permutations(outcomes, 2):
        if (mask := outcomes[model_a].is_scored & outcomes[model_b].is_scored).any():
            names = sorted(filter(None, {scorer.test_sets[model_a], scorer.test_sets[model_b]}))
            keys = {"test_set": " and ".join(names) or None, "is_own_test_set": True}
            differences.append(keys | scorer.compare(model_a, model_b, mask))
    frames = (pl.DataFrame(r, infer_schema_length=None) for r in (overall, by_task, differences))
    return ProbeScores(*frames)


class _Scorer:
    """The model None is the spelling baseline, and the test set None is all items."""

    def __init__(self, items: pl.DataFrame, outcomes: Mapping[str, Outcomes]) -> None:
        def encode_column(name: str) -> Array:
            return items[name].rank("dense").to_numpy().astype(np.int64) - 1

        self._tasks, self._clusters, self._labels = map(encode_column, ("task", "cluster", "label"))
        self._task_names = items["task"].unique().sort().to_list()
        self._tokens, self._is_ambiguous = (items[c].to_numpy() for c in ("token", "is_ambiguous"))
        self._create_sample = partial(
            ClusterSample, is_cross_validated=items["split"].is_null().all()
        )
        all_items = np.ones(len(items), bool)
        self._spelling = (items["spelling_predicted"] == items["label"]).to_numpy()
        self._outcomes: dict[str | None, Outcomes] = {
            None: Outcomes(
                is_scored=all_items,
                has_vector=all_items,
                is_correct=self._spelling,
                is_combined_correct=self._spelling,
            )
        }
        self._outcomes.update(outcomes.items())
        names_by_mask: dict[bytes, str | None] = {}
        self.test_sets = {
            model: names_by_mask.setdefault(results.is_scored.tobytes(), model)
            for model, results in self._outcomes.items()
        }
        self.test_set_masks = {n: self._outcomes[n].is_scored for n in names_by_mask.values()}
        self._samples: dict[bytes, tuple[ClusterSample, int, dict[str | None, Estimate]]] = {}

    def score_model(self, model: str | None, mask: Array) -> Row:
        row = self._score_items(model, mask)
        is_ambiguous = mask & self._is_ambiguous
        row["n_ambiguous"] = int(is_ambiguous.sum())
        accuracy, spelling_accuracy = Interval(None), None
        if is_ambiguous.any():  # pooled, since a task may have very few ambiguous forms
            sample = self._create_sample(np.zeros_like(self._tasks), self._clusters, is_ambiguous)
            accuracy = sample.compute_accuracy_interval(
                sample.estimate_mean(self._outcomes[model].is_correct)
            )
            spelling_accuracy = sample.estimate_mean(self._spelling).value
        row["ambiguous_spelling_accuracy"] = spelling_accuracy
        return row | accuracy.to_columns("ambiguous_accuracy")

    def iter_task_scores(self, model: str | None, mask: Array) -> Iterator[Row]:
        for code, task in enumerate(self._task_names):
            if (task_mask := mask & (self._tasks == code)).any():
                yield {"task": task} | self._score_items(model, task_mask)

    def compare(self, model_a: str, model_b: str, mask: Array) -> Row:
        sample, token_count, _ = self._get_sample(mask)
        accuracies = (self._estimate_accuracy(model, mask) for model in (model_a, model_b))
        row = {"model_a": model_a, "model_b": model_b, "n_tokens": token_count}
        return row | sample.compute_difference_interval(*accuracies).to_columns("difference")

    def _score_items(self, model: str | None, mask: Array) -> Row:
        (sample, token_count, _), results = self._get_sample(mask), self._outcomes[model]
        accuracy, spelling = (self._estimate_accuracy(name, mask) for name in (model, None))
        lead, reduction = Interval(None), Interval(0.0, 0.0, 0.0)
        if model is not None:
            lead = sample.compute_difference_interval(accuracy, spelling)
            combined = sample.estimate_mean(results.is_combined_correct)
            reduction = sample.compute_error_reduction(combined, spelling)
        untrained = results.is_untrained_correct
        return {
            **sample.compute_accuracy_interval(accuracy).to_columns("accuracy"),
            **reduction.to_columns("error_reduction"),
            "untrained_accuracy": None if untrained is None else sample.estimate_mean(untrained)[0],
            "spelling_accuracy": spelling.value,
            **lead.to_columns("lead_over_spelling"),
            "majority_accuracy": sample.compute_majority_accuracy(self._labels),
            "coverage": self._count_tokens(mask & results.has_vector) / token_count,
            "n_tokens": token_count,
            "n_tasks": sample.task_count,
        }

    def _count_tokens(self, mask: Array) -> int:
        return int(np.count_nonzero(np.bincount(self._tokens[mask])))

    def _get_sample(self, mask: Array) -> tuple[ClusterSample, int, dict[str | None, Estimate]]:
        """Return the sample, its number of distinct tokens, and its cache of accuracies."""
        if (key := mask.tobytes()) not in self._samples:
            sample = self._create_sample(self._tasks, self._clusters, mask)
            self._samples[key] = sample, self._count_tokens(mask), {}
        return self._samples[key]

    def _estimate_accuracy(self, model: str | None, mask: Array) -> Estimate:
        sample, _, accuracies = self._get_sample(mask)
        if model not in accuracies:
            accuracies[model] = sample.estimate_mean(self._outcomes[model].is_correct)
        return accuracies[model]
