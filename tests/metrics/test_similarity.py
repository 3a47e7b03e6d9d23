import numpy as np
import pytest
from scipy.stats import spearmanr

from morphdb.metrics.similarity import score_similarity


def test_score_similarity_equals_scipy_with_ties_and_missing_pairs():
    rng = np.random.default_rng(0)
    human_scores = rng.integers(10, size=400).astype(float)
    cosines = human_scores + rng.normal(0, 5, 400)
    cosines[:40] = np.nan
    scores = score_similarity(cosines, human_scores, seed=0)
    imputed = np.nan_to_num(cosines, nan=np.nanmean(cosines))
    assert (scores["n_pairs"], scores["n_covered"]) == (400, 360)
    assert scores["spearman"] == pytest.approx(spearmanr(imputed, human_scores)[0])
    assert scores["covered_spearman"] == pytest.approx(
        spearmanr(cosines[40:], human_scores[40:])[0]
    )
    interval = np.tanh(np.arctanh(scores["spearman"]) + np.array([-2, 2]) / np.sqrt(397))
    assert [scores["spearman_low"], scores["spearman_high"]] == pytest.approx(interval, abs=0.02)


@pytest.mark.parametrize(
    "cosines", [[], [np.nan] * 3, [0.5, np.nan, np.nan], [0.1, 0.1, 0.1, np.nan]]
)
def test_score_similarity_is_none_without_variance(cosines):
    scores = score_similarity(np.array(cosines), np.arange(len(cosines)), seed=0)
    assert scores["spearman"] is scores["spearman_low"] is scores["covered_spearman"] is None
