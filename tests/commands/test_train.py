"""`train`: storing a trained model, recovering a pending one, and excluding its training data."""

import errno
import time
from unittest.mock import patch

import duckdb
import numpy as np
import polars as pl
import pytest
from support.synthetic import copy_study, make_pairs, make_roots

from morphdb import Database, MorphDBError
from morphdb.commands import pending_models

FORMS = [("", "NOUN|Number=Sing"), ("s", "NOUN|Number=Plur"), ("ed", "VERB|Tense=Past")]
ROOTS = make_roots(40)
CORPUS = [
    [(root + suffix, tag) for root, (suffix, tag) in zip(roots, FORMS, strict=True)]
    for roots in np.random.default_rng(0).choice(ROOTS, (400, 3)).tolist()
]
OPTIONS = {"dim": 16, "epochs": 2, "language": "xx"}


@pytest.fixture(scope="module")
def trained_study(tmp_path_factory):
    """A study of the supervised model m. The brackets check that no path is used as a glob."""
    directory = tmp_path_factory.mktemp("train") / "run[1]"
    directory.mkdir()
    db = Database(directory / "study.duckdb")
    assert db.train(CORPUS, name="m", method="morph-lbl", **OPTIONS)["epoch"].to_list() == [1, 2]
    return db


@pytest.fixture
def db(trained_study, tmp_path):
    return copy_study(trained_study, tmp_path / "study.duckdb")


def test_train_stores_model_with_pair_and_tag_scores(trained_study):
    assert "-ed" in trained_study.sql("FROM affix_summary")["relation"]
    word_counts = trained_study.sql("SELECT word_group, n_words FROM tag_accuracy")
    assert dict(word_counts.rows()) == {"all": 120, "untagged": 10}


def test_train_rejects_existing_name(trained_study):
    with pytest.raises(MorphDBError, match="already has a model"):
        trained_study.train(CORPUS, name="m", **OPTIONS)


@pytest.mark.slow
def test_untagged_group_excludes_training_words_of_every_model(db):
    db.train(CORPUS, name="b", method="morph-lbl", tagged_tokens=60, **OPTIONS)  # another split
    tokens = pl.DataFrame([token for row in CORPUS for token in row], ["word", "tag"], orient="row")
    db.ingest(lexicons={"full": tokens.unique(maintain_order=True)})
    held_out_count = 120 - db.sql("SELECT count(DISTINCT word) FROM tagged_words").item()
    group_sizes = db.sql("SELECT DISTINCT n_words FROM tag_accuracy WHERE word_group = 'untagged'")
    assert 0 < held_out_count < 10 and group_sizes.item() == held_out_count

    db.remove("b")
    assert db.sql("FROM tag_accuracy WHERE lexicon = 'full'")["n_words"].to_list() == [10, 120]


@pytest.mark.slow
def test_models_trained_on_one_corpus_share_lexicon_and_held_out_words(db):
    db.train(CORPUS, name="n", method="word2vec", seed=5, **OPTIONS)
    rows = db.sql("SELECT model, lexicon, n_words FROM tag_accuracy WHERE headline ORDER BY model")
    assert rows.rows() == [("m", "corpus", 10), ("n", "corpus", 10)]


@pytest.mark.slow
def test_ingest_imports_model_trained_while_study_was_locked(db, tmp_path):
    connections = []

    def iter_corpus_then_lock_study():
        yield from CORPUS
        connections.append(duckdb.connect(db.path))  # fails if training holds the lock

    with pytest.raises(MorphDBError, match="trained model is saved in"):
        db.train(iter_corpus_then_lock_study(), name="b", method="morph-lbl", **OPTIONS)
    connections.pop().close()
    assert "study.duckdb.trained" in db.status().filter(kind="settings")["notes"].item()[-1]
    assert db.ingest()["model"].to_list() == ["m", "b"]
    assert len(db.sql("FROM tagged_words WHERE model = 'b'")) == 110
    assert [file.name for file in tmp_path.iterdir()] == ["study.duckdb"]


@pytest.mark.slow
def test_train_saves_model_in_cache_if_study_disk_is_full(tmp_path, monkeypatch):
    monkeypatch.setenv("MORPHDB_CACHE", str(tmp_path / "other disk"))
    (tmp_path / "full").mkdir()
    db, write_files = Database(tmp_path / "full/study.duckdb"), pending_models._write_model_files

    def write_files_unless_full(directory, *arguments):
        (directory / "vectors.parquet").write_text("partial")
        if "full" in directory.parts:
            raise OSError(errno.ENOSPC, "No space left on device")
        write_files(directory, *arguments)

    disk_full_error = duckdb.IOException("No space left on device")
    with (
        patch.object(pending_models, "_write_model_files", write_files_unless_full),
        patch.object(pending_models, "update_results", side_effect=disk_full_error),
        pytest.raises(MorphDBError, match=r"space.*is saved in .*other disk"),
    ):
        db.train(CORPUS, name="m", method="lbl", **OPTIONS)
    assert not list((tmp_path / "full").iterdir())
    assert db.ingest()["model"].to_list() == ["m"]
    assert [file.name for file in tmp_path.glob("*/*")] == ["study.duckdb"]


def test_ingest_names_release_that_can_import_old_pending_model(tmp_path):
    directory = tmp_path / "old.duckdb.trained/1-1"
    directory.mkdir(parents=True)
    (directory / "about.json").write_text("{}")
    pl.DataFrame({"word": ["a"], "tagged": [True]}).write_parquet(directory / "vectors.parquet")
    with pytest.raises(MorphDBError, match=r"morphdb 0\.2\.0"):
        Database(tmp_path / "old.duckdb").ingest()


def test_ingest_deletes_incomplete_pending_directory_only_after_one_day(db, tmp_path):
    names = [f"{time.time_ns() - hours * 3600 * 10**9}-1" for hours in (25, 23)]
    for name in *names, "my-notes":
        (tmp_path / "study.duckdb.trained" / name).mkdir(parents=True)
    db.ingest()
    assert {path.name for path in tmp_path.glob("*.trained/*")} == {names[1], "my-notes"}


@pytest.mark.parametrize("file_name", ["m.vec", "m.bin.gz", "m.parquet", None])
@pytest.mark.slow
def test_training_data_is_excluded_after_transfer_to_another_study(
    trained_study, tmp_path, file_name
):
    directory = trained_study.path.parent
    words, vectors = trained_study.vectors("m")
    model = trained_study.export("m", directory / file_name) if file_name else (words, vectors * 2)
    lexicon = trained_study.export("corpus", directory / "corpus.csv")
    db = Database(tmp_path / "study.duckdb")
    db.ingest({"m": model}, lexicons=lexicon, language="xx")
    for view in "tag_accuracy", "model_summary":
        assert db.sql(f"FROM {view}").equals(trained_study.sql(f"FROM {view}"))
    excluded_words = db.sql("FROM missing_words WHERE reason = 'shown to the model'")["derived"]
    assert len(excluded_words) > 50
    assert set(excluded_words).isdisjoint(db.sql("FROM pair_norms")["derived"])


@pytest.mark.parametrize("method", ["morph-lbl-subword", "fasttext"])
@pytest.mark.slow
def test_subword_model_encodes_new_words_equally_after_export(tmp_path, method):
    original, imported = Database(tmp_path / "1.duckdb"), Database(tmp_path / "2.duckdb")
    original.train(CORPUS, name="m", method=method, **OPTIONS)
    path = original.export("m", tmp_path / "m.parquet")
    pairs = {"new": make_pairs(*(("x", root, f"{root}eds") for root in ROOTS))}
    original.ingest(pairs=pairs, rule="none")
    imported.ingest(path, pairs=pairs, language="xx", rule="none")
    query = "SELECT word, vector FROM embeddings WHERE word LIKE '%eds' ORDER BY word"
    assert len(original.sql(query)) == len(ROOTS)
    assert original.sql(query).equals(imported.sql(query))
    columns = "score", "lookalike_score", "twin_score", "learned"
    expected, actual = (db.leaderboard(pair_set="new")[columns] for db in (original, imported))
    assert actual.equals(expected)
