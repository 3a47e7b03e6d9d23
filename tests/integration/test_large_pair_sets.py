"""Large pair sets are loaded partially or sampled, without changing any model's results."""

import numpy as np
import pytest
from polars.testing import assert_frame_equal
from support.synthetic import make_model, make_pairs, make_roots

from morphdb import Database
from morphdb.analyses import shared_candidates
from morphdb.metrics.analogies import solve
from morphdb.storage import pairs, store

WORDS, VECTORS = make_model(0)
WORDS = [word.title() if word.endswith("ly") else word for word in WORDS]
ROOTS = make_roots(30)
COVERED_ROWS = [("-ed", root, f"{root}ed") for root in ROOTS]
MISSING_ROWS = [("-ed", f"zz{index}", f"zz{index}ed") for index in range(900)]
ROWS = [
    *MISSING_ROWS[:400],
    *COVERED_ROWS,
    *(("-ed", root, f"{root}t") for root in ROOTS[:9]),  # an alternative that the model lacks
    *(("-ing", root, f"{root}ing") for root in ROOTS),  # the model has only the roots
    *(("-ly", root, f"{root}ly") for root in ROOTS[:20]),
    *MISSING_ROWS[400:],
]


def create_pair_study(path, rows=ROWS, vectors=VECTORS):
    db = Database(path)
    db.ingest(
        {"m": (WORDS, vectors)}, pairs={"p": make_pairs(*rows)}, vocabulary=WORDS, rule="none"
    )
    return db


@pytest.fixture(scope="module")
def reference_study(tmp_path_factory):
    """A study whose pair set is below every size limit."""
    return create_pair_study(tmp_path_factory.mktemp("large") / "reference.duckdb")


def test_partial_loading_changes_no_result(reference_study, tmp_path, monkeypatch):
    monkeypatch.setattr(pairs, "SAMPLE_ROWS", 50)
    monkeypatch.setattr(store, "BLOCK_ROWS", 128)
    db = create_pair_study(tmp_path / "study.duckdb")
    for view in "missing_words", "coverage", "leaderboard", "affix_verdicts", "model_summary":
        query = f"FROM {view} ORDER BY ALL"
        assert_frame_equal(db.sql(query), reference_study.sql(query))


def test_missing_words_are_listed_but_not_stored(reference_study):
    counts = reference_study.sql("SELECT reason, count(*) FROM missing_words GROUP BY 1")
    assert dict(counts.rows()) == {"not in the model": 2 * 900 + 30, "only in another case": 20}
    assert reference_study.sql("FROM known_words").height == 30 + 20


def test_spelling_baseline_is_scored_on_its_sample(reference_study, tmp_path, monkeypatch):
    monkeypatch.setattr(shared_candidates, "MAX_SPELLING_PAIRS", 100)
    db = create_pair_study(tmp_path / "study.duckdb")
    counts = db.sql("FROM leaderboard_relations WHERE is_baseline")
    assert 90 <= counts["n_pairs"].sum() <= 100
    baseline_score = db.leaderboard().filter("is_baseline")["score"].item()
    assert baseline_score == pytest.approx((counts["n_correct"] / counts["n_pairs"]).mean())
    query = "FROM leaderboard WHERE NOT is_baseline"
    assert_frame_equal(db.sql(query), reference_study.sql(query))


def test_wrong_answers_lists_only_most_frequent_predictions(tmp_path, monkeypatch):
    noise = np.random.default_rng(0).normal(size=VECTORS.shape)
    query = "FROM wrong_answers WHERE solver = '3cosadd' AND pair = 0 ORDER BY n DESC"
    answers_by_limit = {}
    for limit in 100, 3:
        monkeypatch.setattr(solve, "MAX_WRONG_ANSWERS", limit)
        db = create_pair_study(tmp_path / f"{limit}.duckdb", COVERED_ROWS, noise)
        answers_by_limit[limit] = db.sql(query)
    all_counts, truncated = answers_by_limit[100]["n"], answers_by_limit[3]
    assert len(all_counts) > 5
    assert truncated.drop_nulls("predicted")["n"].to_list() == all_counts.head(3).to_list()
    assert truncated.filter(kind="rarer answers")["n"].item() == all_counts.slice(3).sum()
