"""Tag and similarity scores: the models of a test set share its items, and none trained on them."""

import numpy as np
import polars as pl
import pytest
from scipy.stats import spearmanr
from support.synthetic import make_model, make_roots

from morphdb import Database
from morphdb.analyses.held_out_sets import ItemSplit, group_models
from morphdb.training.held_out import is_held_out

ROOT_COUNT, PARTIAL_ROOT_COUNT = 80, 50
ROOTS = make_roots(ROOT_COUNT)
WORDS, VECTORS = make_model(n_roots=ROOT_COUNT)
TAGS = np.repeat(["VERB", "VERB|Tense=Past", "ADJ", "NOUN|Number=Plur", "ADV"], ROOT_COUNT)
LEXICON = pl.DataFrame({"word": WORDS, "tag": TAGS, "lemma": ROOTS * 5})
IS_IN_PARTIAL = np.arange(len(WORDS)) % ROOT_COUNT < PARTIAL_ROOT_COUNT
# Each root with another form of its lemma, and then with the previous root.
SIMILARITY_PAIRS = pl.DataFrame(
    {
        "word_a": ROOTS * 2,
        "word_b": [f"{root}ed" for root in ROOTS] + ROOTS[-1:] + ROOTS[:-1],
        "score": np.random.default_rng(0).random(2 * ROOT_COUNT),
    }
)
MAIN_VIEWS = "held_out_tag_accuracy", "held_out_lexicon_accuracy", "held_out_word_similarity"


def fetch_main_rows(db):
    return [db.sql(f"FROM {view} WHERE test_set IS NULL").to_dicts() for view in MAIN_VIEWS]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Return a study with `full`, `partial` and the adapted `child`, and its earlier rows."""
    db = Database(tmp_path_factory.mktemp("held_out") / "study.duckdb")
    partial_words = pl.Series(WORDS).filter(IS_IN_PARTIAL).to_list()
    db.ingest(
        {"full": (WORDS, VECTORS), "partial": (partial_words, VECTORS[IS_IN_PARTIAL])},
        vocabulary=WORDS,
        rule="none",
        lexicons={"tags": LEXICON},
        similarity={"scores": SIMILARITY_PAIRS},
    )
    rows_before_adapt = fetch_main_rows(db)
    db.adapt("full", name="child")
    return db, rows_before_adapt


def test_group_models_compares_only_models_without_training_on_the_test_set():
    splits = {
        "second": ItemSplit({1, 2}, {3}),
        "first": ItemSplit({1, 2}, {3}),
        "small": ItemSplit({1}, {2, 3}),
        "exhaustive": ItemSplit({1, 2, 3}, set()),
        "plain": ItemSplit(set(), set()),
    }
    assert group_models(splits) == {
        None: ["plain"],
        "second": ["first", "plain", "second", "small"],
        "small": ["plain", "small"],
    }
    assert group_models({"first": splits["first"]}) == {"first": ["first"]}


def test_trained_model_does_not_change_main_test_set(study):
    db, rows_before_adapt = study
    assert [len(rows) for rows in rows_before_adapt] == [2, 2, 2]
    assert fetch_main_rows(db) == rows_before_adapt


def test_all_models_are_scored_on_held_out_words_of_trained_model(study):
    db, _ = study
    is_held_out_word = np.array([is_held_out(root) for root in ROOTS] * 5)
    shared_count, word_count = (is_held_out_word & IS_IN_PARTIAL).sum(), is_held_out_word.sum()
    assert 0 < shared_count < word_count
    rows = db.sql("FROM held_out_tag_accuracy WHERE test_set = 'child' ORDER BY model")
    assert rows.select("model", "is_trained", "n_words", "whole_n_words").rows() == [
        (model, model == "child", shared_count, word_count)
        for model in ("child", "full", "partial")
    ]
    assert rows["suffix_baseline"].n_unique() == rows["whole_suffix_baseline"].n_unique() == 1
    assert rows["whole_accuracy"][2] <= shared_count / word_count
    headline = db.sql("FROM tag_accuracy WHERE headline ORDER BY model")
    assert headline["whole_accuracy"].equals(rows["whole_accuracy"])
    morphosim = db.sql("SELECT DISTINCT test_set, n_words FROM held_out_morphosim")
    assert dict(morphosim.rows()) == {None: IS_IN_PARTIAL.sum(), "child": shared_count}


@pytest.mark.parametrize("test_set", [None, "child"])
def test_similarity_of_test_set_equals_scipy_on_its_pairs(study, test_set):
    db, _ = study
    is_training = [not is_held_out(root) for root in ROOTS] + [False] * ROOT_COUNT
    pairs = SIMILARITY_PAIRS.remove(pl.Series(is_training)) if test_set else SIMILARITY_PAIRS
    unit_vectors = dict(zip(WORDS, VECTORS / np.linalg.norm(VECTORS, axis=1)[:, None], strict=True))
    cosines = [unit_vectors[a] @ unit_vectors[b] for a, b, _ in pairs.rows()]
    pairs = pairs.with_columns(cosine=pl.Series(cosines))
    shared = pairs.filter(
        pl.col(name).is_in(np.array(WORDS)[IS_IN_PARTIAL].tolist()) for name in ("word_a", "word_b")
    )
    rows = db.sql("FROM held_out_word_similarity").filter(pl.col("test_set").eq_missing(test_set))
    assert set(rows.select("n_pairs", "n_shared").rows()) == {(len(pairs), len(shared))}
    assert set(rows["model"]) == {"full", "partial", test_set} - {None}
    expected = spearmanr(pairs["cosine"], pairs["score"]).statistic
    assert rows.filter(model="full")["spearman"].item() == pytest.approx(expected)
    expected = spearmanr(shared["cosine"], shared["score"]).statistic
    for row in rows.filter(~pl.col("is_trained")).to_dicts():
        assert row["shared_spearman"] == pytest.approx(expected)
        assert row["shared_spearman_low"] < expected < row["shared_spearman_high"]
