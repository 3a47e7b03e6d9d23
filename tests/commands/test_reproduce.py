"""`reproduce` on synthetic models, compared with brute-force NumPy references."""

import re
from itertools import combinations, permutations

import numpy as np
import pytest
from support.synthetic import make_pairs, make_roots

from morphdb import Database
from morphdb.commands.paper_claims import TABLE_1, TABLE_2, TABLE_3, Claim
from morphdb.errors import MorphDBError

DIM, ROOTS = 16, make_roots(14)
# By affix: (pair count, scale of the shared offset, scale of the noise).
AFFIXES = {
    "-s": (14, 1.0, 0.3),
    "-ed": (12, 1.0, 0.8),
    "-ty": (4, 0.0, 0.1),
    "-tion": (12, 0.0, 2.5),
    "-ious": (10, 0.0, 1.2),
}
PAIRS = {
    affix: [(root, root + affix[1:]) for root in ROOTS[:pair_count]]
    for affix, (pair_count, *_) in AFFIXES.items()
}
TESTED_AFFIXES = [affix for affix in AFFIXES if len(PAIRS[affix]) >= 10]


def make_model(seed, noise_by_affix=None):
    rng = np.random.default_rng(seed)
    words = [*ROOTS, *(word for question in TABLE_1[:3] + TABLE_2[:4] for word in question[:4])]
    model = {word: rng.normal(size=DIM) for word in words}
    for a, b, c, target, _ in TABLE_1[:2] + TABLE_2[:1]:
        model[target] = (
            normalize_vector(model[b]) - normalize_vector(model[a]) + normalize_vector(model[c])
        )
    for affix, (_, length, noise) in AFFIXES.items():
        offset, noise = length * rng.normal(size=DIM), (noise_by_affix or {}).get(affix, noise)
        for root, derived in PAIRS[affix]:
            model[derived] = model[root] + offset + noise * rng.normal(size=DIM)
    return model


def normalize_vector(vector):
    return vector / np.linalg.norm(vector)


MODELS = {
    "word2vec": make_model(0),
    "glove": make_model(1, {"-ious": 0.55}),
    "fasttext": make_model(2, {"-s": 1.7, "-ty": 4.0}),
}


def find_nearest_word(model, query, excluded=()):
    return max(
        (word for word in model if word not in excluded),
        key=lambda word: normalize_vector(model[word]) @ query,
    )


def solve_analogy(model, a, b, c, *, allowed=False):
    query = normalize_vector(model[b]) - normalize_vector(model[a]) + normalize_vector(model[c])
    return find_nearest_word(model, query, () if allowed else (a, b, c))


def compute_offsets(model, affix):
    return np.array([model[derived] - model[root] for root, derived in PAIRS[affix]])


def compute_mean_distance(model, affix):
    return np.mean(
        [np.linalg.norm(x - y) for x, y in combinations(compute_offsets(model, affix), 2)]
    )


def rank_affixes(model):
    order = sorted(AFFIXES, key=lambda affix: compute_mean_distance(model, affix))
    return {affix: rank for rank, affix in enumerate(order, 1)}


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    db = Database(tmp_path_factory.mktemp("paper") / "paper.duckdb")
    rows = [(affix, *pair) for affix in PAIRS for pair in PAIRS[affix]]
    db.ingest(
        {
            name: (list(model), np.array(list(model.values()), np.float32))
            for name, model in MODELS.items()
        },
        vocabulary=list(MODELS["glove"]),
        rule="none",
        # The second set must not leak into any result.
        pairs={
            "toy": make_pairs(*rows),
            "other": make_pairs(("-s", *ROOTS[:2]), ("-s", *ROOTS[2:4])),
        },
    )
    return db


@pytest.fixture(scope="module")
def results(db):
    rows = db.reproduce(pair_set="toy").to_dicts()
    return {(Claim((row["section"], row["claim"])), row["model"]): row for row in rows}


def test_reproduce_lists_claims_in_paper_order(results):
    assert list(dict.fromkeys(claim for claim, _ in results)) == list(Claim)


@pytest.mark.parametrize("name", MODELS)
def test_listed_analogies_match_reference_answers(results, name):
    semantic, listed = results[Claim.SEMANTIC, name], results[Claim.LISTED, name]
    for row, table in (semantic, TABLE_1[:3]), (listed, TABLE_2[:4]):
        answers = [solve_analogy(MODELS[name], *question[:3]) for question in table]
        n_solved = sum(word == q.target for word, q in zip(answers, table, strict=True))
        assert row["measured"].startswith(f"{n_solved} of {len(table)} solved; ")
        assert [line.split()[6] for line in row["details"][: len(table)]] == answers
        assert row["details"][-1].count("[a word is missing]") == 1
    assert semantic["holds"] is listed["holds"] is True


@pytest.mark.parametrize("name", MODELS)
def test_closest_offset_questions_match_reference(results, name):
    model, row = MODELS[name], results[Claim.CLOSEST, name]
    closest = sorted(
        (np.linalg.norm(model[a] - model[b] - model[c] + model[d]), a, b, c, d)
        for pairs in PAIRS.values()
        for (b, a), (d, c) in combinations(pairs, 2)
    )[:10]
    n_solved = sum(solve_analogy(model, a, b, c) == d for _, a, b, c, d in closest)
    assert [line.split()[:5:2] for line in row["details"]] == [list(q[1:4]) for q in closest]
    assert (row["measured"], row["holds"]) == (f"{n_solved} of 10 solved.", n_solved == 0)


@pytest.mark.parametrize("name", MODELS)
def test_solved_analogy_counts_match_reference(results, name):
    model = MODELS[name]

    def score_pairwise(pairs, allowed):
        return [
            solve_analogy(model, *ab, c, allowed=allowed) == d
            for ab, (c, d) in permutations(pairs, 2)
        ]

    def score_mean_offset(pairs, allowed):
        offsets = np.array(
            [
                normalize_vector(model[derived]) - normalize_vector(model[root])
                for root, derived in pairs
            ]
        )
        queries = [
            normalize_vector(model[r]) + np.delete(offsets, i, 0).mean(0)
            for i, (r, _) in enumerate(pairs)
        ]
        return [
            find_nearest_word(model, query, () if allowed else [root]) == derived
            for query, (root, derived) in zip(queries, pairs, strict=True)
        ]

    for claim, score in (Claim.PAIRWISE, score_pairwise), (Claim.MEAN_OFFSET, score_mean_offset):
        correct = [score(pairs, False) for pairs in PAIRS.values()]
        n_allowed = sum(sum(score(pairs, True)) for pairs in PAIRS.values())
        assert results[claim, name]["measured"] == (
            f"{sum(map(sum, correct))} of {sum(map(len, correct))} are solved, some for "
            f"{sum(map(any, correct))} of 5 affixes. "
            f"The median affix has {np.median(list(map(np.mean, correct))):.1%} solved."
        )
        assert results[claim, name]["details"][0].endswith(f"answers: {n_allowed}.")
        assert results[claim, name]["holds"] is False
    n_nearest = sum(
        find_nearest_word(model, model[r], [r]) == d for pairs in PAIRS.values() for r, d in pairs
    )
    assert results[Claim.MEAN_OFFSET, name]["details"][1].endswith(f"word {n_nearest} times.")


@pytest.mark.parametrize("name", MODELS)
def test_ratios_to_random_pairs_match_reference(results, name):
    """The study samples random pairs and bins their lengths, so the ratios are approximate."""
    model, rng = MODELS[name], np.random.default_rng(0)
    random = np.array([x - y for x, y in permutations(model.values(), 2)])
    lengths = np.linalg.norm(random, axis=1)
    random_distance = np.linalg.norm(random - rng.permutation(random), axis=1).mean()
    spreads = {
        a: np.linalg.norm(compute_offsets(model, a), axis=1).std(ddof=1) for a in TESTED_AFFIXES
    }
    distances = {affix: compute_mean_distance(model, affix) for affix in TESTED_AFFIXES}
    for claim, values, baseline, threshold in [
        (Claim.SPREAD, spreads, lengths.std(), 0.5),
        (Claim.NOT_ZERO, distances, random_distance, 0.25),
    ]:
        affix, ratio = re.search(r", (\S+), has (\S+)", results[claim, name]["measured"]).groups()
        assert affix == min(values, key=values.get)
        assert float(ratio) == pytest.approx(values[affix] / baseline, abs=0.01)
        assert results[claim, name]["holds"] == (values[affix] / baseline > threshold)
    row, n_above = (
        results[Claim.ABOVE_RANDOM, name],
        sum(d > random_distance for d in distances.values()),
    )
    assert row["measured"].startswith(f"{n_above} of the 4 affixes")
    assert row["holds"] == (n_above >= 1)
    assert row["details"][0].startswith(f"{sum(d > lengths.mean() for d in distances.values())} ")


def test_direction_claim_counts_affixes_with_constant_offset(results):
    row = results[Claim.NO_DIRECTION, "word2vec"]
    assert row["measured"].startswith("2 of the 4 affixes")
    assert row["holds"] is False


def test_affix_ranks_match_reference(results):
    for name, model in MODELS.items():
        ranks = rank_affixes(model)
        order = [affix for affix in ranks if affix in TESTED_AFFIXES]
        rank_list = ", ".join(f"{affix} {ranks[affix]}" for affix in AFFIXES)
        assert results[Claim.EXAMPLES, name]["measured"] == f"Ranks among 5: {rank_list}."
        assert results[Claim.PLURAL, name]["measured"] == (
            f"-s is number {order.index('-s') + 1}; the order begins {', '.join(order[:3])}."
        )
    for claim in Claim.EXAMPLES, Claim.PLURAL:
        assert [results[claim, name]["holds"] for name in MODELS] == [True, True, False]


def test_rank_correlations_match_reference(results):
    expected = []
    for a, b in TABLE_3:
        spearman = np.corrcoef(
            [[rank_affixes(MODELS[m])[affix] for affix in AFFIXES] for m in (a, b)]
        )[0, 1]
        row = results[Claim.AGREEMENT, " and ".join(sorted([a, b]))]
        assert float(row["measured"].split()[0]) == pytest.approx(spearman, abs=1e-3)
        assert row["holds"] == (spearman > 0.5)
        expected.append(spearman)
    row = results[Claim.ORDER, "all"]
    reported = re.findall(r"(\S+) \(the paper", row["measured"])
    assert list(map(float, reported)) == pytest.approx(expected, abs=1e-3)
    assert row["holds"] == (expected[0] > expected[1] > expected[2])


def test_claims_without_enough_data_are_undecided(db):
    rows = db.reproduce(models="glove", pair_set="other").rows()
    undecided = [Claim(row[:2]) for row in rows if row[4] is None]
    assert undecided == list(Claim)[list(Claim).index(Claim.SPREAD) :]


def test_reproduce_rejects_unknown_pair_set(db):
    with pytest.raises(MorphDBError, match="Did you mean toy"):
        db.reproduce(pair_set="toys")
