"""Error rates of verdicts and intervals, on simulated studies with known structure."""

import pytest

from benchmarks.calibration import (
    compute_verdict_rates,
    simulate_interval_coverage,
    simulate_verdicts,
)


def simulate_rates(directory, kinds):
    rates = compute_verdict_rates(simulate_verdicts(directory, kinds, n_pairs=15, dim=50))
    return rates.rows_by_key("kind", named=True, unique=True)


@pytest.mark.slow
def test_random_vectors_get_verdict_absent(tmp_path):
    assert simulate_rates(tmp_path, ["random"] * 100)["random"]["above_absent"] <= 0.05


@pytest.fixture(scope="module")
def mixed_rates(tmp_path_factory):
    kinds = ["planted"] * 3 + ["near"] * 57 + ["two classes"] * 40
    return simulate_rates(tmp_path_factory.mktemp("calibration"), kinds)


@pytest.mark.parametrize(
    "kind, single_test", [("near", "shuffle_alone"), ("two classes", "signs_alone")]
)
def test_direction_requires_both_permutation_tests(mixed_rates, kind, single_test):
    assert mixed_rates[kind][single_test] >= 0.9
    assert mixed_rates[kind]["above_proximity"] <= 0.05


def test_three_planted_offsets_reach_direction_among_100_relations(mixed_rates):
    assert mixed_rates["planted"]["above_proximity"] == 1
    assert mixed_rates["near"]["above_absent"] == 1


@pytest.mark.slow
def test_intervals_have_nominal_coverage_when_roots_recur():
    rates = simulate_interval_coverage(20, 50, 100, trials=500)
    assert 0.93 <= rates["score"] <= 0.97
    assert 0.93 <= rates["learned"] <= 0.97
    assert rates["same_rank"] >= 0.93
