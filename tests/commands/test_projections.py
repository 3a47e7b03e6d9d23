"""The PCA and t-SNE projections behind the `offsets` and `tags` charts."""

import numpy as np
import pytest

from morphdb.metrics.projection import compute_tsne, project_pairs


@pytest.mark.parametrize(("pair_count", "dim"), [(1, 5), (3, 20), (30, 4), (4, 1)])
def test_project_pairs_matches_singular_value_decomposition(pair_count, dim):
    roots, derived = np.random.default_rng(0).normal(size=(2, pair_count, dim))
    coordinates, retained_share = project_pairs(roots, derived)
    words = np.concatenate([roots, derived])
    axes = np.linalg.svd(words - words.mean(0), full_matrices=False)[2][:2]
    lengths = np.linalg.norm((derived - roots) @ axes.T, axis=1)
    assert np.linalg.norm(coordinates[:, 2:] - coordinates[:, :2], axis=1) == pytest.approx(lengths)
    expected_share = (lengths**2).sum() / ((derived - roots) ** 2).sum()
    assert retained_share == pytest.approx(expected_share, rel=1e-9)


def test_compute_tsne_separates_clusters_and_is_deterministic():
    clusters = np.repeat(np.arange(3), 15)
    vectors = np.eye(8)[clusters] + np.random.default_rng(0).normal(size=(45, 8)) / 20
    first, second = (compute_tsne(vectors, np.random.default_rng(1)) for _ in range(2))
    distances = np.linalg.norm(first[:, None] - first, axis=2) + 1e9 * np.eye(45)
    assert (clusters[distances.argmin(1)] == clusters).all()
    assert (first == second).all()
