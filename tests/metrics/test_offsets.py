import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import pdist
from support.vectors import make_loaded_vectors

from morphdb.metrics.offsets import find_closest_offsets, measure_offsets, measure_random_baseline


@pytest.mark.parametrize("n_pairs", [2, 3, 40, 600])
@settings(max_examples=6)
@given(seed=st.integers(0, 10**6), scale=st.sampled_from([1e-3, 1, 1e4]))
def test_offset_measures_equal_scipy_pdist(n_pairs, seed, scale):
    roots, derived = (np.random.default_rng(seed).normal(size=(2, n_pairs, 7)) * scale).astype("f4")
    measures, histograms = measure_offsets(roots, derived, scale / 10)
    offsets = derived.astype(float) - roots
    distances = pdist(offsets)
    assert measures["diff_norm"].to_numpy() == pytest.approx(np.linalg.norm(offsets, axis=1))
    assert measures["diff_of_diffs"].mean() == pytest.approx(distances.mean())
    assert measures["alignment"].mean() == pytest.approx(1 - pdist(offsets, "cosine").mean())
    counts = np.bincount((distances / scale * 10).astype(int))
    assert histograms.filter(measure="diff_of_diffs")["n"].to_list() == counts[counts > 0].tolist()
    closest = [distance for distance, _, _ in find_closest_offsets(roots, derived, 5)]
    assert closest == pytest.approx(np.sort(distances)[:5])


def test_alignment_is_null_for_single_or_zero_offset():
    measures, _ = measure_offsets(np.eye(2)[:1], np.eye(2)[1:], 0.1)
    assert measures.select("diff_of_diffs", "alignment").row(0) == (None, None)
    measures, _ = measure_offsets(np.ones((3, 2)), np.array([[1.0, 1], [2, 1], [3, 1]]), 0.1)
    assert measures["alignment"].to_list() == [None, 1, 1]


def test_random_baseline_estimates_mean_over_all_distinct_word_pairs():
    vectors = np.random.default_rng(0).normal(size=(40, 30)).astype("f4")
    means, _ = measure_random_baseline(make_loaded_vectors(vectors), np.random.default_rng(0))
    all_offsets = (vectors[:, None] - vectors)[~np.eye(40, dtype=bool)]
    assert means["mean_diff_norm"] == pytest.approx(pdist(vectors).mean(), rel=0.005)
    assert means["mean_diff_of_diffs"] == pytest.approx(pdist(all_offsets).mean(), rel=0.005)
