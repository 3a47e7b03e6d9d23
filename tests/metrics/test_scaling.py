import numpy as np
import pytest

from morphdb.metrics.scaling import diagnose_precision_loss, fit_standardisation

VECTORS = np.random.default_rng(0).normal(size=(200, 30)).astype("f4")


@pytest.mark.parametrize("vectors", [VECTORS, VECTORS + 50, VECTORS * 1e-30, VECTORS * 1e30])
def test_diagnose_precision_loss_accepts_shifted_and_scaled_vectors(vectors):
    assert diagnose_precision_loss(vectors) is None


def test_diagnose_precision_loss_reports_large_mean_and_underflow():
    assert "Subtract the mean" in diagnose_precision_loss(VECTORS + 10_000)
    assert "Multiply" in diagnose_precision_loss(VECTORS * 1e-40)
    with_outliers = np.concatenate([VECTORS + 10_000, VECTORS[:5]])
    assert "Subtract the mean" in diagnose_precision_loss(with_outliers)


def test_standardisation_zeroes_constant_dimensions():
    vectors = VECTORS * np.float32([0, 1e-9, 1e-4, 500, *[1] * 26])
    vectors[:, 2] += 1000  # only rounding errors vary
    result = fit_standardisation(vectors[:100]).transform_vectors(vectors)
    assert result.dtype == np.float32 and not result[:, :3].any()
    reference = VECTORS[:100, 3:]
    expected = (VECTORS[:, 3:] - reference.mean(0)) / reference.std(0)
    assert result[:, 3:] == pytest.approx(expected, abs=1e-4)


def test_standardisation_ignores_outliers_and_keeps_long_vectors():
    sinks = VECTORS[:3] + np.float32([600, *[0] * 29])
    for vectors, fitted_count in (sinks, len(VECTORS)), (VECTORS[:3] * 5, len(VECTORS) + 3):
        vectors = np.concatenate([VECTORS, vectors])
        mean, scale = fit_standardisation(vectors)
        assert mean == pytest.approx(vectors[:fitted_count].mean(0), abs=1e-5)
        assert scale == pytest.approx(1 / vectors[:fitted_count].std(0), rel=1e-5)
