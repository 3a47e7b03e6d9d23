import numpy as np
import polars as pl
import pytest
from scipy.optimize import linprog

from benchmarks.spelling_tables import list_ngrams, sum_random_vectors
from morphdb.metrics.scaling import fit_standardisation
from morphdb.metrics.spelling_control import (
    SpellingRegression,
    fit_least_absolute_deviations,
    fit_significant_weights,
    mask_equal_stems,
    mask_related_pairs,
)
from morphdb.metrics.spelling_kernels import build_kernels

RNG = np.random.default_rng(0)
WORDS = sorted({"".join(RNG.choice(list("adeiknorst"), RNG.integers(4, 9))) for _ in range(800)})
KERNEL_NAMES = [kernel.name for kernel in build_kernels(["word"])]
NO_PAIRS = np.empty((0, 3), int)


@pytest.fixture(scope="module")
def regression():
    return SpellingRegression(pl.Series(WORDS), NO_PAIRS, seed=0)


def fit_mix(regression, vectors):
    vectors = vectors.astype("f4")
    return regression.fit_mix(fit_standardisation(vectors).transform_vectors(vectors))


def test_fit_recovers_planted_kernels_and_noise(regression):
    rng = np.random.default_rng(1)
    prefixes = sum_random_vectors(lambda word: [word[:4]], WORDS, rng)
    suffixes = sum_random_vectors(lambda word: [word[-2:]], WORDS, rng)
    noise = rng.normal(size=prefixes.shape)
    mix = fit_mix(regression, 0.5**0.5 * prefixes + 0.2**0.5 * suffixes + 0.3**0.5 * noise)
    expected = dict.fromkeys(KERNEL_NAMES, 0) | {"first 4": 0.5, "last 2": 0.2}
    assert mix.kernel_weights == pytest.approx(list(expected.values()), abs=0.04)
    assert mix.noise_weight == pytest.approx(0.3, abs=0.04)


@pytest.mark.parametrize(("related_share", "expected_weight"), [(1, 0.6), (0.85, 0)])
def test_stem_weight_counts_only_if_all_pairs_share_the_stem_vector(related_share, expected_weight):
    rng = np.random.default_rng(1)
    stems = sorted({word[:6] for word in WORDS if len(word) >= 6})[::2]
    words = sorted({stem + ending for stem in stems for ending in rng.choice(WORDS, 4)})
    keys = {word: word[:6] if rng.random() < related_share else word for word in words}
    stem_vectors = sum_random_vectors(lambda word: [keys[word]], words, rng)
    vectors = 0.6**0.5 * stem_vectors + 0.4**0.5 * rng.normal(size=stem_vectors.shape)
    mix = fit_mix(SpellingRegression(pl.Series(words), NO_PAIRS, seed=0), vectors)
    is_stem = [kernel.is_stem for kernel in build_kernels(["word"])]
    assert mix.kernel_weights[is_stem].sum() == pytest.approx(expected_weight, abs=0.06)


def test_fit_recovers_rank_of_vectors_without_spelling(regression):
    rng = np.random.default_rng(1)
    mix = fit_mix(regression, rng.normal(size=(len(WORDS), 30)) @ rng.normal(size=(30, 300)))
    assert mix.noise_weight > 0.8 and 15 <= mix.noise_rank <= 35


def test_control_has_the_mix_that_it_was_built_from(regression):
    rng = np.random.default_rng(1)
    trigrams = sum_random_vectors(lambda word: list_ngrams(word, [3]), WORDS, rng)
    mix = fit_mix(regression, trigrams + 2 * rng.normal(size=trigrams.shape))
    refitted = fit_mix(regression, regression.build_table(mix))
    assert mix.kernel_weights[KERNEL_NAMES.index("3-grams")] > 0.5
    assert refitted.kernel_weights == pytest.approx(mix.kernel_weights, abs=0.06)
    assert refitted.noise_weight == pytest.approx(mix.noise_weight, abs=0.05)


def test_small_model_without_spelling_gets_no_large_weight():
    regression = SpellingRegression(pl.Series(WORDS[::4]), NO_PAIRS, seed=0)
    models = np.random.default_rng(0).normal(size=(10, len(WORDS[::4]), 16))
    assert all(fit_mix(regression, vectors).noise_weight > 0.9 for vectors in models)


def test_constant_column_gets_no_weight():
    values = np.random.default_rng(0).random((200, 3), "f4")
    values[:, 1] = 0.3
    weights, _ = fit_significant_weights(values, values[:, 0] / 2)
    assert weights == pytest.approx([0.5, 0, 0], abs=1e-4)


def test_fit_mix_is_none_without_enough_unrelated_pairs():
    regression = SpellingRegression(pl.Series(WORDS[:12]), NO_PAIRS, seed=0)
    assert regression.fit_mix(RNG.normal(size=(12, 5))) is None


def test_masks_detect_families_affixes_and_stems():
    words = ["go", "went", "gone", "see", "saw", "Nations", "natives", "national", "wing", "win"]
    related = np.array([[0, 0, 1], [1, 0, 2], [0, 3, 4]])
    expected = {(1, 2): True, (1, 4): True, (5, 7): True, (8, 9): True, (8, 8): True}
    expected |= {(0, 3): False, (2, 4): False, (5, 6): False}
    pairs, words = np.array(list(expected)), pl.Series(words)
    mask = mask_related_pairs(pairs, words, related) | mask_equal_stems(pairs, words)
    assert mask.tolist() == list(expected.values())


def test_least_absolute_deviations_equals_linear_program():
    rng = np.random.default_rng(0)
    values = rng.random((200, 3))
    targets = values @ [0.5, -0.2, 0.1] + 0.05 * rng.normal(size=200) + (rng.random(200) < 0.1)
    equations = np.hstack([values, np.ones((200, 1)), np.eye(200), -np.eye(200)])
    bounds = [(0, None)] * 3 + [(None, None)] + [(0, None)] * 400
    optimum = linprog([0] * 4 + [1] * 400, A_eq=equations, b_eq=targets, bounds=bounds)
    weights, constant = fit_least_absolute_deviations(values, targets)
    assert [*weights, constant] == pytest.approx(optimum.x[:4], abs=0.015)
