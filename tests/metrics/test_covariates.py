from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import wordfreq
from scipy.spatial.distance import pdist
from support.vectors import make_loaded_vectors, make_relation

from morphdb.metrics.covariates import FrequencyBands, compute_covariates
from morphdb.metrics.significance import run_relation_tests
from morphdb.metrics.vectors import normalize_vectors


@pytest.fixture(scope="module")
def confounded_model():
    """(words, loaded, relations): frequency and length are directions; one relation is an affix."""
    rng, n_words, n_pairs = np.random.default_rng(0), 3000, 40
    words = pl.Series(wordfreq.top_n_list("en", n_words))
    surprisals = -np.log([wordfreq.get_frequency_dict("en")[word] for word in words])
    lengths = np.log(words.str.len_chars().to_numpy())
    vectors = rng.normal(size=(n_words, 60))
    rare, frequent = np.arange(n_words - n_pairs, n_words), np.arange(n_pairs)
    by_length = 1000 + np.argsort(lengths[1000:2000])
    pair_rows = {
        "rarer": (frequent + 20, rare),
        "longer": (by_length[:n_pairs], by_length[-n_pairs:]),
        "affix": (frequent + 100, rare - n_pairs),
    }
    for roots, derived in pair_rows.values():
        vectors[derived] = vectors[roots] + 0.7 * vectors[derived]
    vectors[pair_rows["affix"][1]] += 0.4 * rng.normal(size=60)
    vectors += np.column_stack([surprisals, 3 * lengths]) @ rng.normal(0, 0.15, (2, 60))
    relations = [make_relation(*rows, name) for name, rows in pair_rows.items()]
    return words, make_loaded_vectors(vectors.astype("f4")), relations


def run_adjusted_tests(words, loaded, relations, language, **options):
    covariates = compute_covariates(words, loaded, language)
    return run_relation_tests(relations, loaded, covariates, seed=0, **options)


def test_random_cosines_are_matched_on_frequency_band():
    vectors = np.random.default_rng(0).normal(size=(300, 8)).astype("f4")
    vectors[200:] += 3  # rare words form a cluster
    cosines = normalize_vectors(vectors) @ normalize_vectors(vectors).T
    bands = FrequencyBands(make_loaded_vectors(vectors), np.arange(0))
    rare, mixed = bands.compute_random_cosines(np.array([210, 5]), np.array([250, 250]))
    assert rare == pytest.approx(cosines[200:, 200:][~np.eye(100, dtype=bool)].mean(), abs=1e-5)
    assert mixed == pytest.approx(cosines[:100, 200:].mean(), abs=1e-5)


@pytest.mark.parametrize("language", ["en", "la"])
def test_adjustment_removes_frequency_and_length_directions(confounded_model, language):
    results = run_adjusted_tests(*confounded_model, language)
    assert max(*results["p_shuffle"], *results["p_signs"]) < 0.01
    assert results.filter(pl.col("adjusted_low") > 0.02)["relation"].to_list() == ["affix"]


def test_frequency_proxies_work_without_wordfreq_or_sorted_vocabulary(confounded_model):
    words, loaded, relations = confounded_model
    loaded = replace(loaded, vocabulary_rows=np.random.default_rng(0).permutation(loaded.rows))
    results = run_adjusted_tests(words, loaded, relations, "la")
    assert results.filter(pl.col("adjusted_low") > 0.02)["relation"].to_list() == ["affix"]


@pytest.mark.parametrize("language", ["en", "la", "ja", "zh", "ko"])
def test_adjustment_does_not_attribute_single_affix_to_length(language):
    rng = np.random.default_rng(0)
    roots = rng.normal(size=(12, 20))
    vectors = np.concatenate([roots, roots + 1 + 0.3 * rng.normal(size=roots.shape)], dtype="f4")
    words = pl.Series([f"q{i:02}{suffix}" for suffix in ("", "ed") for i in range(12)])
    relation = make_relation(np.arange(12), np.arange(12, 24))
    results = run_adjusted_tests(words, make_loaded_vectors(vectors), [relation], language)
    unadjusted = 1 - pdist(vectors[12:] - vectors[:12], "cosine").mean()
    assert results["adjusted_concentration"][0] == pytest.approx(unadjusted, abs=1e-4)


@pytest.mark.parametrize("language", ["en", "la"])
def test_relation_tests_are_independent_of_other_loaded_rows(confounded_model, language):
    words, loaded, relations = confounded_model
    loaded, rows = replace(loaded, vocabulary_rows=loaded.rows[:2200]), np.r_[:2200, 2900:3000]
    subset = replace(loaded, rows=rows, vectors=loaded.vectors[rows])
    expected = run_adjusted_tests(words, loaded, relations, language).drop("relation")
    actual = run_adjusted_tests(words[rows], subset, relations, language).drop("relation")
    assert actual.to_numpy() == pytest.approx(expected.to_numpy(), abs=1e-6)


def test_direction_only_nulls_two_columns_and_keeps_the_others(confounded_model):
    skipped = "p_proximity", "pairing_consistency"
    full = run_adjusted_tests(*confounded_model, "en")
    partial = run_adjusted_tests(*confounded_model, "en", direction_only=True)
    assert full.drop(skipped).equals(partial.drop(skipped))
    assert partial.select(skipped).null_count().row(0) == (3, 3)
