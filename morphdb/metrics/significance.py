"""The significance tests behind a verdict. The observations are pairs, never questions."""

from collections.abc import Callable

import numpy as np
import polars as pl
from scipy.special import bdtrc, stdtr, stdtrit

from morphdb.datasets.pair_set import MIN_PAIRS
from morphdb.metrics.covariates import CovariateRegression, FrequencyBands
from morphdb.metrics.parallel import open_thread_pool
from morphdb.metrics.vectors import (
    LoadedVectors,
    Relation,
    collect_pair_rows,
    create_rng,
    normalize_vectors,
    sample_indices,
)
from morphdb.models.embedding import Array

MAX_TESTED_PAIRS = 1000
DRAWS_PER_BATCH, EARLY_STOP_EXCEEDANCES = 250, 20
MIN_DRAWS, DRAWS_PER_RELATION, MAX_DRAWS = 2000, 40, 20_000
N_SHUFFLES, PAIRS_PER_SHUFFLE = 50, 100
RESULT_COLUMNS = (
    *("p_proximity", "p_shuffle", "p_signs", "shuffled_concentration", "pairing_consistency"),
    *("adjusted_concentration", "adjusted_low"),
)


def run_relation_tests(
    relations: list[Relation],
    loaded: LoadedVectors,
    covariates: Array,
    *,
    seed: int,
    direction_only: bool = False,
) -> pl.DataFrame:
    """Return `relation` and `RESULT_COLUMNS` for a pair set's relations with `MIN_PAIRS` pairs.

    `direction_only`, for an untrained baseline, nulls `p_proximity` and `pairing_consistency`.
    """
    schema = {"relation": pl.String, **dict.fromkeys(RESULT_COLUMNS, pl.Float64)}
    testable = [relation for relation in relations if len(relation) >= MIN_PAIRS]
    if not testable:
        return pl.DataFrame(schema=schema)
    pair_rows = collect_pair_rows(relations)
    bands = None if direction_only else FrequencyBands(loaded, pair_rows)
    regression = CovariateRegression(loaded, covariates, pair_rows)

    def evaluate_relation(relation: Relation) -> dict | None:
        roots, derived = loaded.get_vectors(relation.roots), loaded.get_vectors(relation.derived)
        has_offset = (roots != derived).any(1)  # a word paired with itself is no evidence
        if has_offset.sum() < MIN_PAIRS:
            return None
        roots, derived = roots[has_offset], derived[has_offset]
        rows = relation.roots[has_offset], relation.derived[has_offset]
        mean, low = estimate_concentration(regression.compute_adjusted_offsets(*rows))
        result = {"relation": relation.name, "adjusted_concentration": mean, "adjusted_low": low}
        if bands:
            cosines = np.einsum("ij,ij->i", normalize_vectors(roots), normalize_vectors(derived))
            rng = create_rng(seed, "consistency", relation.name)
            result["p_proximity"] = run_t_test(cosines - bands.compute_random_cosines(*rows))
            result["pairing_consistency"] = compute_pairing_consistency(roots, derived, rng)
        rng = create_rng(seed, "tests", relation.name)
        return result | _run_permutation_tests(roots, derived, len(testable), rng)

    with open_thread_pool() as pool:
        return pl.DataFrame([*filter(None, pool.map(evaluate_relation, testable))], schema)


def run_retrieval_tests(scores: pl.DataFrame) -> pl.DataFrame:
    """Return `relation, p_analogy`: the sign test of `mean-offset` against `nearest`."""
    sign = pl.col("solver").replace_strict({"mean-offset": 1, "nearest": -1}, default=0)
    gains = scores.group_by("relation", "pair").agg(gain=(sign * pl.col("n_correct")).sum())
    return _run_sign_tests(gains, "p_analogy")


def run_control_tests(answers: pl.DataFrame, control: str) -> pl.DataFrame:
    """Return `relation, p_<control>`: the sign test of `correct` against `<control>_correct`."""
    gain = pl.col("correct").cast(pl.Int8) - pl.col(f"{control}_correct").cast(pl.Int8)
    return _run_sign_tests(answers.select("relation", gain=gain).drop_nulls(), f"p_{control}")


def compare_concentrations(
    relations: list[Relation], model: LoadedVectors, control: LoadedVectors
) -> pl.DataFrame:
    """Return `relation, concentration, control_concentration`, of offsets of unit vectors."""

    def compute_concentration(relation: Relation, loaded: LoadedVectors) -> float:
        roots, derived = map(loaded.get_unit_vectors, (relation.roots, relation.derived))
        return estimate_concentration(derived - roots)[0]

    rows = [
        (item.name, compute_concentration(item, model), compute_concentration(item, control))
        for item in relations
        if len(item) >= MIN_PAIRS
    ]
    schema = {"relation": str, "concentration": float, "control_concentration": float}
    return pl.DataFrame(rows, schema, orient="row")


def _run_sign_tests(gains: pl.DataFrame, column: str) -> pl.DataFrame:
    """Return each relation's exact one-sided p-value that `gain` is positive; zeros are ignored."""
    counts = gains.group_by("relation", maintain_order=True).agg(
        wins=(pl.col("gain") > 0).sum(), n=(pl.col("gain") != 0).sum()
    )
    p_values = [float(bdtrc(wins - 1, n, 0.5)) if wins else 1.0 for _, wins, n in counts.rows()]
    return counts.select("relation").with_columns(pl.Series(column, p_values, pl.Float64))


def estimate_concentration(offsets: Array) -> tuple[float, float]:
    """Return the mean cosine of `offsets`, and its one-sided 95% jackknife lower bound."""
    directions, m = normalize_vectors(offsets), len(offsets)
    alignment = (directions @ directions.sum(0) - (directions**2).sum(1)) / (m - 1)
    standard_error = 2 * alignment.std(ddof=1) / np.sqrt(m) * (m - 1) / (m - 2)
    return float(alignment.mean()), float(alignment.mean() - stdtrit(m - 1, 0.95) * standard_error)


def run_t_test(values: Array) -> float:
    """Return the p-value of the one-sided t-test that the mean of `values` is positive."""
    standard_error = max(values.std(ddof=1) / np.sqrt(len(values)), 1e-6)  # at least rounding error
    return float(stdtr(len(values) - 1, -values.mean() / standard_error))


def _run_permutation_tests(
    roots: Array, derived: Array, n_relations: int, rng: np.random.Generator
) -> dict[str, float]:
    """Return the p-values of the concentration under shuffled derived words and random signs."""
    # More relations need more draws, or a single true effect cannot survive the FDR adjustment.
    n_draws = int(np.clip(DRAWS_PER_RELATION * n_relations, MIN_DRAWS, MAX_DRAWS))
    sample = sample_indices(MAX_TESTED_PAIRS, len(roots), rng)
    roots, derived = _reduce_dimension(roots[sample], derived[sample])
    m, inverse_distances = len(roots), _compute_inverse_distances(roots, derived)
    roots, derived = roots.astype(np.float32), derived.astype(np.float32)
    directions = normalize_vectors(derived - roots)

    def compute_concentration(sums: Array, n: Array | int) -> Array:
        return (np.einsum("ij,ij->i", sums, sums) - n) / np.maximum(n * (n - 1), 1)

    def sample_shuffles() -> Array:
        permutations = rng.permuted(np.tile(np.arange(m), (DRAWS_PER_BATCH, 1)), axis=1)
        by_root = inverse_distances[np.arange(m), permutations]
        by_derived = np.empty_like(by_root)
        np.put_along_axis(by_derived, permutations, by_root, axis=1)
        return compute_concentration(by_derived @ derived - by_root @ roots, (by_root > 0).sum(1))

    def sample_signs() -> Array:
        signs = rng.integers(2, size=(DRAWS_PER_BATCH, m), dtype=np.int8) * np.float32(2) - 1
        return compute_concentration(signs @ directions, m)

    observed = float(compute_concentration(directions.sum(0, keepdims=True), m)[0])
    p_shuffle, shuffled_mean = _run_monte_carlo(sample_shuffles, observed, n_draws)
    p_signs, _ = _run_monte_carlo(sample_signs, observed, n_draws)
    return {"p_shuffle": p_shuffle, "p_signs": p_signs, "shuffled_concentration": shuffled_mean}


def compute_pairing_consistency(roots: Array, derived: Array, rng: np.random.Generator) -> float:
    """Return the AUC of true against shuffled offset cosines (Fournier et al. 2020)."""
    m = min(len(roots), PAIRS_PER_SHUFFLE)
    roots, derived = (side.astype(np.float32) for side in _reduce_dimension(roots, derived))
    i, j = np.triu_indices(m, 1)

    def compute_sorted_cosines(offsets: Array) -> Array:
        directions = normalize_vectors(offsets)
        return np.sort((directions @ directions.T)[i, j])

    rank_sum = 0
    for _ in range(N_SHUFFLES):
        order = rng.choice(len(roots), m, replace=False)
        true = compute_sorted_cosines(derived[order] - roots[order])
        null = compute_sorted_cosines(derived[np.roll(order, 1)] - roots[order])  # a derangement
        rank_sum += int(null.searchsorted(true).sum() + null.searchsorted(true, "right").sum())
    return rank_sum / (2 * N_SHUFFLES * len(i) ** 2)


def _run_monte_carlo(
    sample_null: Callable[[], Array], observed: float, n_draws: int
) -> tuple[float, float]:
    """Return the p-value of `observed` and the null's mean. Stop early if the p-value is large."""
    threshold = observed - 1e-4 * abs(observed) - 1e-7  # a draw equal up to rounding is a tie
    draws = sample_null()
    while len(draws) < n_draws and (draws >= threshold).sum() < EARLY_STOP_EXCEEDANCES:
        draws = np.concatenate([draws, sample_null()])
    return float(1 + (draws >= threshold).sum()) / (1 + len(draws)), float(draws.mean())


def _reduce_dimension(roots: Array, derived: Array) -> tuple[Array, Array]:
    """Return the vectors centred, rescaled and in a smaller basis, with equal offset angles."""
    vectors = np.concatenate([roots, derived], dtype=np.float64)
    vectors -= vectors.mean(0)
    vectors /= np.abs(vectors).max() or 1
    if 2 * len(vectors) < vectors.shape[1]:
        vectors = vectors @ np.linalg.qr(vectors.T)[0]
    return vectors[: len(roots)], vectors[len(roots) :]


def _compute_inverse_distances(roots: Array, derived: Array) -> Array:
    """Return 1 / ‖derived[j] − roots[i]‖ at [i, j], or 0 where the two vectors are equal."""
    squared_norms = (roots**2).sum(1)[:, None] + (derived**2).sum(1)
    squares = squared_norms - 2 * roots @ derived.T
    return (np.where(squares > 1e-12 * squared_norms, squares, np.inf) ** -0.5).astype(np.float32)
