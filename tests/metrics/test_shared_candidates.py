from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from support.vectors import make_loaded_vectors, make_relation

from morphdb.metrics.shared_candidates import MAX_COMPETITORS, score_shared_candidates
from morphdb.metrics.vectors import normalize_vectors


@given(st.integers(0, 10**6), st.integers(1, 12))
def test_score_shared_candidates_equals_brute_force(seed, n_pairs):
    rng = np.random.default_rng(seed)
    vectors = rng.normal(size=(80, 9)).astype("f4")
    vectors[20:40] = vectors[:20] + 1 + 0.5 * vectors[20:40]
    vectors[rng.integers(80, size=15)] = vectors[rng.integers(40, size=15)]  # ties
    groups = np.arange(80)
    groups[60:70] = np.arange(10)
    roots = np.arange(n_pairs)
    answers = np.column_stack([roots + 20, np.where(roots % 2, roots + 40, -1)])
    candidates = np.union1d(rng.integers(80, size=50), [*roots, *answers[answers >= 0]])
    loaded = make_loaded_vectors(vectors, groups)
    loaded = replace(loaded, rows=candidates, vectors=vectors[candidates])

    actual = score_shared_candidates([make_relation(roots, answers)], loaded)

    directions, expected = normalize_vectors(vectors.astype(float)), []
    for root in roots:
        others = np.delete(roots, root)
        offset = (directions[others + 20] - directions[others]).sum(0) / max(n_pairs - 1, 1)
        scores = (directions * (directions[root] + offset)).sum(1)
        ranking = sorted(candidates[groups[candidates] != root], key=lambda row: -scores[row])
        index = next(index for index, row in enumerate(ranking) if row in answers[root])
        is_answerable = n_pairs > 1 and (vectors[root] != vectors[root + 20]).any()
        expected.append(sorted(ranking[:index]) if is_answerable else None)
    assert actual["competitors"].to_list() == expected
    assert actual["correct"].to_list() == [competitors == [] for competitors in expected]


def test_competitors_are_null_above_the_limit_and_fewer_with_a_margin():
    vectors = np.random.default_rng(0).normal(size=(400, 9)).astype("f4")
    arguments = [make_relation(np.arange(50), np.arange(50, 100))], make_loaded_vectors(vectors)
    counts, counts_with_margin = (
        score_shared_candidates(*arguments, margin=margin)["competitors"].list.len()
        for margin in (0, 0.2)
    )
    assert counts.has_nulls() and counts.max() <= MAX_COMPETITORS
    assert (counts_with_margin <= counts).all() and (counts_with_margin < counts).any()
