"""Which words are passed to an encoder, and that other inputs do not change its results."""

import zlib

import numpy as np
import polars as pl
import pytest
from gensim.models import KeyedVectors
from support.synthetic import copy_study, dump_tables, make_model, make_pairs, make_roots

from morphdb import Database, MorphDBError

WORDS, VECTORS = make_model()
ROOTS = make_roots(30)
PAST_PAIRS = make_pairs(*(("past", root, f"{root}ed") for root in ROOTS))
NEW_PAIRS = make_pairs(*(("new", root, f"{root}ish") for root in ROOTS))


class EmbeddingService:
    """Returns the synthetic vector of a word in any case, and a seeded random one otherwise."""

    def __init__(self, sign=1):
        self.requested_words, self.sign = [], sign

    def __call__(self, words):
        self.requested_words += words
        return self.sign * np.array([self.get_vector(word.lower()) for word in words])

    def get_vector(self, word):
        if word in WORDS:
            return VECTORS[WORDS.index(word)]
        return np.random.default_rng(zlib.crc32(word.encode())).normal(size=VECTORS.shape[1])


@pytest.fixture(scope="module")
def service_study(tmp_path_factory):
    db, service = Database(tmp_path_factory.mktemp("service") / "s.duckdb"), EmbeddingService()
    db.ingest({"m": service}, vocabulary=ROOTS, rule="none", pairs={"past": PAST_PAIRS})
    assert sorted(service.requested_words) == sorted(WORDS[:60])
    return db


@pytest.fixture
def db(service_study, tmp_path):
    """A copy of the study, opened without the model's function."""
    return copy_study(service_study, tmp_path / "s.duckdb")


def fetch_results(db, pair_set):
    views = "affix_verdicts", "analogy_accuracy", "leaderboard", "wrong_answers"
    query = "FROM {} WHERE pair_set = ? ORDER BY ALL"
    return [db.sql(query.format(view), [pair_set]).rows() for view in views]


@pytest.mark.slow
def test_only_new_words_are_encoded_and_other_results_are_unchanged(db):
    expected, service = fetch_results(db, "past"), EmbeddingService()
    db.ingest({"m": service}, seed=1)
    service.requested_words.clear()
    db.ingest(pairs={"new": NEW_PAIRS}, seed=0)  # the changed seed recomputes every result
    assert sorted(service.requested_words) == sorted(NEW_PAIRS["derived"])
    assert db.sql("SELECT n_words FROM models").item() == 90
    assert fetch_results(db, "past") == expected
    db.remove("new")
    assert sorted(db.vectors("m").words) == sorted(WORDS[:60])


@pytest.mark.slow
def test_unavailable_encoder_leaves_the_study_unchanged(db):
    expected = dump_tables(db)
    with pytest.raises(MorphDBError, match=r"Can't encode 30 new words with m.*again"):
        db.ingest(pairs={"new": NEW_PAIRS})
    with pytest.raises(MorphDBError, match="already has a model"):
        db.ingest({"m": EmbeddingService(sign=-1)}, pairs={"new": NEW_PAIRS})
    assert dump_tables(db) == expected
    db.ingest(solvers="nearest")  # requires no new word
    summary = db.ingest({"m": EmbeddingService()}, pairs={"new": NEW_PAIRS})
    assert summary["n_missing"].to_list() == [0, 0]


def test_failing_function_leaves_the_study_unchanged(db):
    expected = dump_tables(db)
    for function in (
        lambda words: np.ones((2, 3)),
        lambda words: np.full((len(words), 3), np.nan),
        lambda words: 1 / 0,
    ):
        with pytest.raises(MorphDBError, match="<lambda>"):
            db.ingest({"m": function}, replace=True)
    assert dump_tables(db) == expected


def test_words_with_equal_vectors_count_as_one_word(db):
    capitalised = PAST_PAIRS.with_columns(pl.col("root", "derived").str.to_titlecase())
    db.ingest({"m": EmbeddingService()}, pairs={"capitalised": capitalised})
    scores = db.sql("SELECT score FROM leaderboard WHERE model = 'm'")["score"].to_list()
    assert scores[0] == scores[1] > 0.9


def test_analogy_and_neighbours_accept_words_outside_the_study(db):
    lexicon = pl.DataFrame({"word": ROOTS, "tag": "VERB"})
    db.ingest({"m": EmbeddingService()}, lexicons={"tags": lexicon})
    answers = db.analogy(ROOTS[0], f"{ROOTS[0]}ed", f"{ROOTS[1]}s", top=1)
    assert answers["word"].item() == f"{ROOTS[1]}ed"
    neighbours = db.neighbours(f"{ROOTS[2]}s", ROOTS[3], top=1).select("neighbour", "tags")
    assert neighbours.rows() == [(ROOTS[2], "VERB"), (f"{ROOTS[3]}ed", None)]


def test_covered_spearman_equals_gensim(db, tmp_path):
    rng = np.random.default_rng(0)
    pairs = rng.choice([*WORDS, *NEW_PAIRS["derived"]], (80, 2))
    path = tmp_path / "scores.tsv"
    path.write_text("".join(f"{first}\t{second}\t{rng.random():.2f}\n" for first, second in pairs))
    db.ingest({"m": EmbeddingService(), "file": (WORDS, VECTORS)}, similarity=path)
    reference = KeyedVectors(VECTORS.shape[1])
    reference.add_vectors(WORDS, VECTORS)
    _, spearman, missing_percent = reference.evaluate_word_pairs(path, case_insensitive=False)
    rows = {row["model"]: row for row in db.sql("FROM word_similarity").to_dicts()}
    assert rows["file"]["covered_spearman"] == pytest.approx(spearman.statistic, abs=1e-3)
    assert rows["file"]["n_covered"] == round(80 - 0.8 * missing_percent)
    assert rows["m"]["n_covered"] == 80
