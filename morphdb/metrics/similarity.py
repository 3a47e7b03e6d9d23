"""The correlation of a model's cosines with human similarity scores."""

import numpy as np

from morphdb.metrics.vectors import create_rng
from morphdb.models.embedding import Array

N_REPLICATES, REPLICATES_PER_BATCH = 1000, 20


def score_similarity(cosines: Array, human_scores: Array, *, seed: int) -> dict[str, float | None]:
    """Return Spearman's correlation and its 95% bootstrap interval over pairs; None if undefined.

    A missing pair has the cosine NaN. `spearman` imputes the model's mean cosine for a missing
    pair, and `covered_spearman` omits the pair.
    """
    is_covered = ~np.isnan(cosines)
    known = cosines[is_covered] if is_covered.any() else np.zeros(1)
    # Clipped, because the rounded mean of equal values can differ from those values.
    imputed = np.where(is_covered, cosines, np.clip(known.mean(), known.min(), known.max()))
    n_pairs, rng = len(cosines), create_rng(seed, "similarity")
    codes = np.stack([np.unique(side, return_inverse=True)[1] for side in (imputed, human_scores)])
    codes = codes.astype(np.min_scalar_type(n_pairs))  # NumPy radix-sorts 16-bit integers
    spearman, low, high = _compute_spearman(codes).tolist(), None, None
    if spearman is not None:
        shapes = [(REPLICATES_PER_BATCH, n_pairs)] * (N_REPLICATES // REPLICATES_PER_BATCH)
        samples = (codes.take(rng.integers(n_pairs, size=shape), axis=1) for shape in shapes)
        # A replicate without variance is no evidence of a correlation.
        replicates = [_compute_spearman(sample).filled(0) for sample in samples]
        low, high = np.quantile(replicates, [0.025, 0.975]).tolist()
    return {
        "n_pairs": n_pairs,
        "n_covered": int(is_covered.sum()),
        "spearman": spearman,
        "spearman_low": low,
        "spearman_high": high,
        "covered_spearman": _compute_spearman(codes[:, is_covered]).tolist(),
    }


def _compute_spearman(values: Array) -> np.ma.MaskedArray:
    """Return the correlations of `values` (2, ..., n), masked where a variable is constant."""
    from scipy.stats import rankdata  # a slow import

    x, y = rankdata(values, axis=-1) - (values.shape[-1] + 1) / 2
    with np.errstate(invalid="ignore"):
        return np.ma.masked_invalid(np.vecdot(x, y) / np.sqrt(np.vecdot(x, x) * np.vecdot(y, y)))
