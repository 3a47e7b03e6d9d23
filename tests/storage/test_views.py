"""Each view compared with scipy or with a direct computation."""

import duckdb
import numpy as np
import polars as pl
import pytest
from scipy import stats
from support.synthetic import (
    create_study,
    make_model,
    make_pairs,
    make_roots,
)

from morphdb import Database


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    db = create_study(tmp_path_factory.mktemp("views") / "s.duckdb", solvers="all")
    words, vectors = make_model(1)
    kept_rows = [i for i in range(len(words)) if i >= 5]  # five roots fewer
    noisy = vectors + np.random.default_rng(0).normal(size=vectors.shape) * 0.6
    db.ingest({"m1": ([words[i] for i in kept_rows], noisy[kept_rows])})
    return db


def test_each_synthetic_relation_gets_the_expected_verdict(db):
    verdicts = dict(
        db.sql("SELECT relation, verdict FROM affix_verdicts WHERE model = 'm0'").rows()
    )
    assert verdicts == {"-ed": "analogy", "un-": "analogy", "-s": "proximity", "-ly": "absent"}


def test_q_values_equal_benjamini_hochberg(db):
    rows = db.sql(
        "FROM affix_verdicts NATURAL JOIN relation_tests WHERE model = 'm1'"
    ).with_columns(p_direction=pl.max_horizontal("p_shuffle", "p_signs"))
    for test in "proximity", "direction", "analogy":
        expected = stats.false_discovery_control(rows[f"p_{test}"])
        assert rows[f"q_{test}"].to_numpy() == pytest.approx(expected)


def test_intervals_treat_pairs_as_observations(db):
    where = "WHERE model = 'm1' AND relation = '-ed'"
    pairs = db.sql(f"FROM pair_norms {where}")
    verdict = db.sql(f"FROM affix_verdicts {where}").row(0, named=True)
    interval = stats.ttest_1samp(pairs["cosine"] - pairs["random_cosine"], 0).confidence_interval()
    assert (verdict["proximity_low"], verdict["proximity_high"]) == pytest.approx(
        interval, abs=1e-4
    )

    words, vectors = db.vectors("m1")
    row = dict(zip(words, vectors, strict=True))
    offsets = np.array([row[d] - row[r] for r, d in pairs.select("root", "derived").rows()])
    offsets /= np.linalg.norm(offsets, axis=1, keepdims=True)
    n = len(offsets)
    jackknife_values = [
        ((np.delete(offsets, i, 0).sum(0) ** 2).sum() - n + 1) / (n - 1) / (n - 2) for i in range(n)
    ]
    margin = stats.t.ppf(0.975, n - 1) * np.sqrt((n - 1) * np.var(jackknife_values))
    assert verdict["concentration_high"] - verdict["offset_concentration"] == pytest.approx(
        margin, rel=1e-3
    )

    score = db.sql(f"FROM analogy_accuracy {where} AND solver = 'mean-offset'").row(0, named=True)
    wilson = stats.binomtest(score["n_correct"], n).proportion_ci(method="wilson")
    assert (score["accuracy_low"], score["accuracy_high"]) == pytest.approx(wilson, abs=1e-4)


def test_model_comparison_uses_shared_pairs(db):
    row = db.sql("FROM model_comparison WHERE relation = '-ed' AND solver = 'mean-offset'")
    row = row.row(0, named=True)
    assert (row["n_pairs"], row["candidates_a"], row["candidates_b"]) == (25, 150, 145)
    assert row["difference"] == pytest.approx(row["accuracy_a"] - row["accuracy_b"])
    assert row["difference_low"] < row["difference"] <= row["difference_high"]


def test_coverage_lists_each_missing_word(db):
    rows = db.sql("SELECT model, word, reason, n_pairs FROM coverage").rows()
    assert sorted(rows) == [("m1", root, "not in the model", 4) for root in sorted(make_roots(5))]


def test_error_counts_sum_to_incorrect_answers(db):
    rows = db.sql(
        "SELECT any_value(n_questions - n_correct) AS wrong, "
        "coalesce(sum(n_errors), 0) AS classified "
        "FROM analogy_accuracy LEFT JOIN analogy_errors USING (model, pair_set, relation, solver) "
        "GROUP BY model, relation, solver"
    )
    assert rows["wrong"].to_list() == rows["classified"].to_list() and rows["wrong"].sum() > 0


@pytest.mark.slow
def test_spearman_averages_ties_among_shared_relations(tmp_path):
    gaps = {"a": [1, 2, 2, 3, 5, 4, 6], "b": [2, 1, 3, 3, 3, 7]}  # b lacks the last relation
    rows = [(f"r{r}", f"x{r}{i}", f"y{r}{i}") for r in range(7) for i in (0, 1)]
    models = {
        name: (
            [f"{side}{r}{i}" for r in range(len(model_gaps)) for i in (0, 1) for side in "xy"],
            np.array([v for gap in model_gaps for v in ([1, 0], [2, 0], [1, 0], [2, gap])], "f4"),
        )
        for name, model_gaps in gaps.items()
    }
    db = Database(tmp_path / "s.duckdb")
    db.ingest(models, pairs={"p": make_pairs(*rows)}, rule="none")
    row = db.sql("FROM rank_agreement").row(0, named=True)
    assert row["n_relations"] == 6
    assert row["spearman"] == pytest.approx(stats.spearmanr(gaps["a"][:6], gaps["b"]).statistic)
    assert -1 < row["spearman_low"] < row["spearman"] < row["spearman_high"] < 1
    assert set(db.sql("FROM affix_verdicts")["verdict"]) == {"too few pairs"}


def test_duckdb_client_reads_every_view(db):
    with duckdb.connect(db.path, read_only=True) as connection:
        tables = connection.sql(
            "SELECT view_name, comment FROM duckdb_views() WHERE NOT internal "
            "UNION ALL SELECT table_name, comment FROM duckdb_tables()"
        ).fetchall()
        assert len(tables) > 25
        for name, comment in tables:
            assert comment.startswith("One row")
            connection.sql(f"FROM {name}").fetchall()
        assert connection.sql(
            "SELECT tags['storage_version'] FROM duckdb_databases() WHERE path IS NOT NULL"
        ).fetchall() == [("v1.4.0+",)]
