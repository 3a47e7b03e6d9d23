"""The probe's intervals, against a brute-force jackknife and by simulation."""

import numpy as np
import polars as pl
import pytest

from benchmarks.probe_checks import measure_coverage
from morphdb.metrics.probe.intervals import ClusterSample
from morphdb.metrics.probe.scores import Outcomes, score_models


def draw_sample(rng, lemma_count):
    """Return three tasks of unequal size, and each item's task and lemma."""
    lemmas = np.repeat(np.arange(lemma_count), rng.zipf(2, lemma_count).clip(max=60))
    tasks = np.repeat([0, 1, 2], [len(lemmas), len(lemmas) // 2, len(lemmas) // 4])
    clusters = np.concatenate([lemmas[: np.sum(tasks == task)] for task in range(3)])
    return ClusterSample(tasks, clusters, np.ones(len(tasks), bool)), tasks, clusters


def score_outcomes(is_correct, is_spelling_correct, split=None):
    """Return the scores of one model on one task, in which each token has its own lemma."""
    all_items = np.ones(len(is_correct), bool)
    items = pl.select(token=np.arange(len(is_correct)), spelling_predicted=is_spelling_correct)
    items = items.with_columns(
        task=pl.lit("task"), cluster="token", label=True, split=pl.lit(split), is_ambiguous=False
    )
    outcomes = Outcomes(
        is_scored=all_items,
        has_vector=all_items,
        is_correct=is_correct,
        is_combined_correct=is_correct,
    )
    return score_models(items, {"model": outcomes}).overall.row(1, named=True)


def test_cross_validation_multiplies_the_variance_by_1_2():
    rng = np.random.default_rng(0)
    sample, tasks, clusters = draw_sample(rng, 40)
    cross_validated = ClusterSample(tasks, clusters, sample.mask, is_cross_validated=True)
    is_correct = rng.random(len(tasks)) < 0.7
    expected = np.sqrt(1.2) * sample.estimate_mean(is_correct).deviations
    assert cross_validated.estimate_mean(is_correct).deviations == pytest.approx(expected)


@pytest.mark.parametrize(
    ("split", "factor"), [(None, 1.2), ("test", 1)], ids=["treebank", "task directory"]
)
def test_score_models_applies_the_variance_factor_only_to_treebanks(split, factor):
    is_correct = np.arange(5000) < 3500
    row = score_outcomes(is_correct, ~is_correct, split)
    expected_width = 2 * 1.96 * np.sqrt(factor * 0.7 * 0.3 / 5000)
    assert row["accuracy_high"] - row["accuracy_low"] == pytest.approx(expected_width, rel=0.005)


def test_lead_over_spelling_is_paired():
    indices = np.arange(400)
    nested = score_outcomes(indices < 292, indices < 280)
    assert nested["lead_over_spelling"] == pytest.approx(0.03)
    assert nested["accuracy_low"] < nested["spelling_accuracy"]
    assert nested["lead_over_spelling_low"] > 0
    # The errors of the model and of spelling are disjoint, so the lead varies more than either.
    disjoint = score_outcomes(indices < 304, indices >= 120)
    assert disjoint["accuracy_low"] > disjoint["spelling_accuracy"]
    assert disjoint["lead_over_spelling_low"] < 0


@pytest.mark.parametrize("task_count", [1, 2])
def test_one_lemma_per_task_bounds_neither_a_difference_nor_an_error_reduction(task_count):
    indices = np.arange(200)
    sample = ClusterSample(indices % task_count, indices % task_count, np.ones(200, bool))
    first, second = sample.estimate_mean(indices < 160), sample.estimate_mean(indices < 100)
    assert sample.compute_difference_interval(first, second) == (pytest.approx(0.3), -1, 1)
    assert sample.compute_error_reduction(first, second) == (pytest.approx(0.6), None, None)


def test_deviations_equal_a_brute_force_jackknife():
    rng = np.random.default_rng(0)
    sample, tasks, clusters = draw_sample(rng, 40)
    is_correct = rng.random(len(tasks)) < 0.7

    def compute_accuracy(mask):
        return np.mean([is_correct[mask & (tasks == task)].mean() for task in range(3)])

    accuracy = sample.estimate_mean(is_correct)
    assert accuracy.value == pytest.approx(compute_accuracy(True))
    expected = [accuracy.value - compute_accuracy(clusters != lemma) for lemma in range(40)]
    assert accuracy.deviations == pytest.approx(expected)


@pytest.mark.parametrize(
    ("lemma_count", "accuracy"), [(150, 0.7), pytest.param(1000, 0.9, marks=pytest.mark.slow)]
)
def test_intervals_cover_the_true_values_with_correlated_tokens(lemma_count, accuracy):
    rng, is_covered = np.random.default_rng(0), []
    for _ in range(1000):
        sample, _, clusters = draw_sample(rng, lemma_count)
        # Each lemma has an error rate for all models, and each model deviates from it.
        shared_rates = rng.beta(2 * (1 - accuracy), 2 * accuracy, lemma_count)
        rates = (shared_rates + rng.beta(2 * (1 - accuracy), 2 * accuracy, (3, lemma_count))) / 2
        rates[2] *= 0.6
        first, second, combined = map(
            sample.estimate_mean, rng.random((3, len(clusters))) > rates[:, clusters]
        )
        intervals = (
            (sample.compute_accuracy_interval(first), accuracy),
            (sample.compute_difference_interval(first, second), 0),
            (sample.compute_error_reduction(combined, first), 0.4),
        )
        is_covered.append([bounds.low <= value <= bounds.high for bounds, value in intervals])
    assert np.mean(is_covered, 0) == pytest.approx(0.95, abs=0.02)


def test_perfect_scores_have_open_intervals_and_no_error_reduction():
    sample, tasks, _ = draw_sample(np.random.default_rng(0), 50)
    perfect = sample.estimate_mean(np.ones(len(tasks), bool))
    assert 0.9 < sample.compute_accuracy_interval(perfect).low < 0.95
    assert sample.compute_difference_interval(perfect, perfect).low < 0
    assert sample.compute_error_reduction(perfect, perfect).value is None


@pytest.mark.slow
def test_intervals_cover_the_true_values_when_the_classifier_is_refitted():
    assert min(dict(measure_coverage(60, 100, 3)).values()) >= 0.85
