"""The tiled, pruned search against a brute-force reference."""

from collections import Counter
from unittest.mock import patch

import numpy as np
import polars as pl
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression, Ridge
from support.vectors import NO_SKIPPED_WORDS, make_index, make_loaded_vectors

from morphdb.datasets.pair_set import PairSet
from morphdb.metrics.analogies import pairwise, per_pair, scan
from morphdb.metrics.analogies.pairwise import PAIRWISE_SOLVERS
from morphdb.metrics.analogies.solve import solve_analogies
from morphdb.metrics.matching import match_pairs
from morphdb.metrics.vectors import create_rng, normalize_vectors


def make_case(vectors, pairs, words=None, questions=None):
    """Return (relations, loaded). `pairs` lists (root row, accepted rows)."""
    words = words or [f"w{i}" for i in range(len(vectors))]
    index = make_index(words, ignore_case=True)
    rows = [
        ("r", pair, words[root], words[answer])
        for pair, (root, answers) in enumerate(pairs)
        for answer in answers
    ]
    schema = {"relation": pl.String, "pair": pl.Int32, "root": pl.String, "derived": pl.String}
    if questions is not None:
        questions = pl.DataFrame(questions, {"example": pl.Int32, "query": pl.Int32}, orient="row")
    pair_set = PairSet(pl.DataFrame(rows, schema, orient="row"), questions)
    relations = match_pairs("p", pair_set, index, NO_SKIPPED_WORDS).relations
    return relations, make_loaded_vectors(vectors, index.groups)


def solve_in_small_tiles(relations, loaded, solver):
    """Return a counter whose keys are (pair, count name) and (pair, row of a wrong answer)."""
    with (
        patch.multiple(scan, MAX_TILE_WIDTH=48, MAX_QUESTIONS=900),
        patch.multiple(pairwise, EXAMPLES_PER_TASK=40, QUERIES_PER_TASK=25),
        patch.multiple(per_pair, QUERIES_PER_TASK=25),
    ):
        searches = [(relation, solver) for relation in relations]
        scores, errors = solve_analogies(searches, loaded, seed=0)
    counts = Counter()
    for row in scores.iter_rows(named=True):
        for name in ("n_questions", "n_unanswerable", "n_correct", "n_correct_inputs_allowed"):
            counts[row["pair"], name] = row[name]
        counts[row["pair"], "rank"] = row["answer_rank"] or 0
    counts.update({(pair, row): n for pair, row, n in errors["pair", "row", "n"].rows()})
    return +counts


def iter_pairwise_questions(relation, loaded, solver):
    """Yield (query index, the score of every word, the excluded rows)."""
    directions = normalize_vectors(loaded.vectors.astype(float))
    cosines = np.einsum("id,jd->ij", directions, directions)
    shifted = ((1 + cosines) / 2).clip(min=0)
    roots, derived, indexes = relation.roots, relation.derived, range(len(relation))
    if solver == "3cosadd-reverse":
        roots, derived = derived, roots
    all_questions = [(i, j) for i in indexes for j in indexes if i != j]
    for example, query in all_questions if relation.questions is None else relation.questions:
        a, a_prime, b = roots[example], derived[example], roots[query]
        if solver == "3cosmul":
            yield query, shifted[a_prime] * shifted[b] / (shifted[a] + 1e-6), [a, a_prime, b]
        else:
            yield query, cosines[a_prime] - cosines[a] + cosines[b], [a, a_prime, b]


def iter_per_pair_questions(relation, loaded, solver):
    """Yield (query index, the score of every word, the excluded rows)."""
    directions = normalize_vectors(loaded.vectors.astype(float))
    roots, derived = directions[relation.roots], directions[relation.derived]
    if solver in ("lrcos", "lr-map"):
        random_rows = create_rng(0, "examples", "r").choice(loaded.vocabulary_rows, len(relation))
        rows = relation.roots, relation.derived, random_rows
        classifiers = per_pair.fit_classifiers(*map(loaded.get_unit_vectors, rows))
    for query in range(len(relation)):
        other_roots, offsets = np.delete(roots, query, 0), np.delete(derived - roots, query, 0)
        offset = offsets.mean(0) * (solver == "mean-offset")
        if solver in ("linear-map", "lr-map"):
            ridge = Ridge(per_pair.RIDGE_PENALTY).fit(other_roots, offsets)
            step = per_pair.LR_MAP_STEP if solver == "lr-map" else 1
            offset = step * (ridge.coef_ @ roots[query] + ridge.intercept_)
        scores = np.einsum("xd,d->x", directions, roots[query] + offset)
        if solver in ("lrcos", "lr-map"):
            fold = classifiers.folds[query]
            logits = np.einsum("xd,d->x", directions, classifiers.weights[fold])
            exponent = per_pair.LR_MAP_EXPONENT if solver == "lr-map" else 1
            scores /= (1 + np.exp(-logits - classifiers.biases[fold])) ** exponent
        yield query, scores, [relation.roots[query]]


def solve_by_brute_force(relations, loaded, solver):
    counts, is_pairwise = Counter(), solver in PAIRWISE_SOLVERS
    iter_questions = iter_pairwise_questions if is_pairwise else iter_per_pair_questions
    for relation in (relation for relation in relations if len(relation) > 1):
        answers = relation.root_answers if solver == "3cosadd-reverse" else relation.answers
        for query, scores, excluded in iter_questions(relation, loaded, solver):
            pair, ranking = relation.pairs[query], np.argsort(-scores, kind="stable")
            allowed = ranking[(loaded.groups[ranking, None] != loaded.groups[excluded]).all(1)]
            ranks = np.flatnonzero((allowed[:, None] == answers[query]).any(1))
            counts[pair, "n_questions" if len(ranks) else "n_unanswerable"] += 1
            if len(ranks):
                margins = abs(scores[:, None] - scores[[ranking[0], allowed[0], allowed[ranks[0]]]])
                assume(not ((margins > 0) & (margins < 2e-6)).any())  # below float32 precision
                counts[pair, "n_correct" if ranks[0] == 0 else allowed[0]] += 1
                counts[pair, "n_correct_inputs_allowed"] += ranking[0] in answers[query]
                counts[pair, "rank"] += 0 if is_pairwise else ranks[0] + 1
    return +counts


@st.composite
def draw_case(draw, *, with_ties):
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    n_words = draw(st.sampled_from([3, 6, 20, 48, 96, 130]))
    if with_ties:  # four entries of ±1/2 give exact cosines with few distinct values
        vectors = rng.permuted(rng.choice([-1, 1], (n_words, 6)) * [1, 1, 1, 1, 0, 0], axis=1)
    else:
        vectors = rng.normal(size=(n_words, draw(st.sampled_from([5, 32]))))
    sources, copies = rng.integers(n_words, size=(2, n_words // 5))
    vectors[copies] = vectors[sources]
    n_pairs = draw(st.sampled_from([0, 1, 2, 3, 9, 45]))
    pairs = [
        (rng.integers(n_words), rng.choice(n_words, rng.integers(1, 3), replace=False))
        for _ in range(n_pairs)
    ]
    words = [f"w{i}" for i in range(n_words)]
    if draw(st.booleans()):
        words[n_words - n_words // 3 :] = [word.upper() for word in words[: n_words // 3]]
    questions = None
    if n_pairs and draw(st.booleans()):
        questions = rng.integers(n_pairs, size=(3 * n_pairs, 2))
    return make_case(vectors.astype(np.float32), pairs, words, questions)


@pytest.mark.parametrize("solver", ["3cosadd", "3cosadd-reverse", "nearest"])
@settings(max_examples=25)
@given(case=draw_case(with_ties=True))
def test_solve_analogies_breaks_ties_by_lower_row(solver, case):
    assert solve_in_small_tiles(*case, solver) == solve_by_brute_force(*case, solver)


@pytest.mark.parametrize("solver", [*PAIRWISE_SOLVERS, "nearest"])
@settings(max_examples=25)
@given(case=draw_case(with_ties=False))
def test_solve_analogies_equals_brute_force(solver, case):
    assert solve_in_small_tiles(*case, solver) == solve_by_brute_force(*case, solver)


@pytest.mark.parametrize("solver", ["mean-offset", "lrcos", "linear-map", "lr-map"])
@pytest.mark.parametrize("n_pairs", [2, 5, 60])
@settings(max_examples=3)
@given(seed=st.integers(0, 10**6))
def test_fitted_solvers_equal_brute_force(solver, n_pairs, seed):
    rng = np.random.default_rng(seed)
    vectors = rng.normal(size=(150, 12)).astype(np.float32)
    vectors[n_pairs : 2 * n_pairs] += vectors[:n_pairs] + 1
    vectors[-10:] = vectors[rng.integers(140, size=10)]
    case = make_case(vectors, [(i, [n_pairs + i]) for i in range(n_pairs)])
    assert solve_in_small_tiles(*case, solver) == solve_by_brute_force(*case, solver)


def test_duplicate_vectors_tie_across_full_size_tiles():
    vectors = np.random.default_rng(0).normal(size=(1111, 301)).astype(np.float32)
    vectors[100:200] = vectors[:100] + 1
    relations, loaded = make_case(np.tile(vectors, (3, 1)), [(i, [100 + i]) for i in range(100)])
    scores, errors = solve_analogies([(relations[0], "3cosadd")], loaded, seed=0)
    assert errors.is_empty() and scores["n_correct"].sum() == 100 * 99


@pytest.mark.parametrize("n_pairs", [8, 70])
def test_fit_classifiers_equals_scikit_learn_without_held_out_fold(n_pairs):
    samples = np.random.default_rng(1).normal(size=(3, n_pairs, 40))
    samples[1] += 0.4
    roots, derived, random = normalize_vectors(samples)
    classifiers = per_pair.fit_classifiers(roots, derived, random)
    fold = classifiers.folds[3]
    training = classifiers.folds != fold
    features = np.concatenate([derived[training], *[roots[training]] * 4, random[training]])
    labels = np.arange(len(features)) < training.sum()
    expected = LogisticRegression(class_weight="balanced", tol=1e-9).fit(features, labels)
    assert classifiers.weights[fold] == pytest.approx(expected.coef_[0], abs=5e-3)
    assert classifiers.biases[fold] == pytest.approx(expected.intercept_[0], abs=5e-3)


def test_solve_analogies_samples_examples_of_large_relation(monkeypatch):
    monkeypatch.setattr(pairwise, "MAX_EXAMPLES", 10)
    vectors = np.random.default_rng(0).normal(size=(60, 8)).astype(np.float32)
    relations, loaded = make_case(vectors, [(i, [30 + i]) for i in range(30)])
    scores, _ = solve_analogies([(relations[0], "3cosadd")], loaded, seed=0)
    assert scores["examples_sampled"].all()
    assert Counter(scores["n_questions"]) == {10: 20, 9: 10}
