import numpy as np
import polars as pl
import pytest
from scipy import stats
from scipy.spatial.distance import pdist

from morphdb.metrics.significance import (
    compute_pairing_consistency,
    estimate_concentration,
    run_control_tests,
    run_retrieval_tests,
    run_t_test,
)


def test_run_t_test_equals_scipy():
    values = np.random.default_rng(0).normal(0.3, 1, 20)
    expected = stats.ttest_1samp(values, 0, alternative="greater").pvalue
    assert run_t_test(values) == pytest.approx(expected)


def test_run_retrieval_tests_equals_binomial_test_without_ties():
    results = [("a", 1, 0)] * 9 + [("a", 0, 1)] * 3 + [("a", 1, 1), ("a", 0, 0), ("tied", 1, 1)]
    rows = [
        (relation, pair, solver, n_correct)
        for pair, (relation, *counts) in enumerate(results)
        for solver, n_correct in zip(("mean-offset", "nearest"), counts, strict=True)
    ]
    scores = pl.DataFrame(rows, ["relation", "pair", "solver", "n_correct"], orient="row")
    expected = {"a": stats.binomtest(9, 12, alternative="greater").pvalue, "tied": 1}
    assert dict(run_retrieval_tests(scores).rows()) == pytest.approx(expected)


def test_untrained_baseline_test_counts_only_discordant_pairs():
    rows = [("a", True, False)] * 5 + [("a", True, True), ("b", False, True), ("c", True, None)]
    answers = pl.DataFrame(rows, ["relation", "correct", "twin_correct"], orient="row")
    p_values = dict(run_control_tests(answers, "twin").rows())
    assert p_values == pytest.approx({"a": 1 / 32, "b": 1})


def test_pairing_consistency_equals_auc():
    rng = np.random.default_rng(0)
    roots = rng.normal(size=(40, 20))
    derived = roots + 0.6 + rng.normal(size=roots.shape)
    true = 1 - pdist(derived - roots, "cosine")
    null = np.ravel([1 - pdist(np.roll(derived, k, 0) - roots, "cosine") for k in range(1, 40)])
    expected = stats.mannwhitneyu(true, null).statistic / (len(true) * len(null))
    assert compute_pairing_consistency(roots, derived, rng) == pytest.approx(expected, abs=0.005)


def test_concentration_lower_bound_equals_jackknife():
    offsets = np.random.default_rng(0).normal(0.5, 1, (15, 8))
    replicates = [1 - pdist(np.delete(offsets, i, 0), "cosine").mean() for i in range(15)]
    mean = 1 - pdist(offsets, "cosine").mean()
    low = mean - stats.t.ppf(0.95, 14) * np.sqrt(14 * np.var(replicates))
    assert estimate_concentration(offsets) == pytest.approx((mean, low))
