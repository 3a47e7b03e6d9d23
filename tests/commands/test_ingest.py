"""`ingest`: which inputs it reads, keeps or replaces, and in which language."""

from unittest.mock import patch

import numpy as np
import pytest
from support.synthetic import (
    RecordingProgress,
    copy_study,
    create_study,
    dump_tables,
    invoke_cli,
    make_model,
    write_model,
)

from morphdb import Database, MorphDBError
from morphdb.commands import ingest

WORDS = make_model(n_roots=12)[0]


@pytest.fixture(scope="module")
def study_without_pairs(tmp_path_factory):
    """A study of the model m0 with no pair set, in which an ingest runs almost no analysis."""
    db = Database(tmp_path_factory.mktemp("ingest") / "study.duckdb")
    db.ingest({"m0": make_model()}, vocabulary=WORDS, rule="none")
    return db


@pytest.fixture
def db(study_without_pairs, tmp_path):
    return copy_study(study_without_pairs, tmp_path / "study.duckdb")


@pytest.fixture
def model_path(tmp_path):
    return write_model(tmp_path / "v.txt", *make_model(1))


def list_models(db):
    return db.sql("SELECT model FROM stored_models ORDER BY ordinal")["model"].to_list()


@pytest.mark.slow
def test_ingest_keeps_omitted_options_and_recomputes_nothing(db, model_path):
    db.ingest(model_path, limit=100, seed=3, solvers="3cosmul", rule="literal")
    expected = dump_tables(db), db.sql("FROM runs ORDER BY ALL").rows()
    db.ingest(model_path)
    db.ingest()
    assert (dump_tables(db), db.sql("FROM runs ORDER BY ALL").rows()) == expected


def test_ingest_with_limit_zero_removes_row_limit(db, model_path):
    for limit, expected_count in (100, 100), (0, 150):
        db.ingest(model_path, limit=limit)
        assert len(db.vectors("v").words) == expected_count


def test_ingest_rejects_read_options_without_model(db):
    with pytest.raises(MorphDBError, match=r"--limit.*no model"):
        db.ingest(limit=5)


def test_ingest_replaces_model_whose_file_changed(db, model_path):
    db.ingest(model_path)
    db.ingest(write_model(model_path, *make_model(2)))
    assert np.array_equal(db.vectors("v").vectors, make_model(2)[1])


def test_ingest_rejects_name_used_by_another_source(db, model_path, tmp_path):
    (tmp_path / "other").mkdir()
    other_path = write_model(tmp_path / "other/v.txt", *make_model(2))
    with pytest.raises(MorphDBError, match="both be named 'v'"):
        db.ingest(model_path, other_path)
    db.ingest(model_path)
    for spec in other_path, f"m0={other_path}", {"m0": make_model(5)}:
        with pytest.raises(MorphDBError, match="already has a model"):
            db.ingest(spec)
    db.ingest(f"second={other_path}")
    assert list_models(db) == ["m0", "v", "second"]


@pytest.mark.slow
def test_ingest_of_invalid_file_reports_line_and_rolls_back(db, model_path, tmp_path):
    db.ingest(model_path)
    expected = dump_tables(db)
    model_path.write_text(model_path.read_text() + "short 1 2\n" + model_path.read_text())
    with pytest.raises(MorphDBError, match=r"v\.txt.*line 151"):
        db.ingest(model_path, seed=9, rule="discover")
    assert dump_tables(db) == expected
    with pytest.raises(MorphDBError):
        Database(tmp_path / "new.duckdb").ingest(model_path)
    assert not list(tmp_path.glob("new*"))


def test_ingest_updates_source_of_moved_file(db, model_path, tmp_path):
    db.ingest(model_path)
    (tmp_path / "new").mkdir()
    db.ingest(model_path.rename(tmp_path / "new/v.txt"))
    with pytest.raises(MorphDBError, match="already has a model"):
        db.ingest(write_model(model_path, *make_model(2)))


@pytest.mark.slow
def test_ingest_by_stored_name_detects_changed_or_deleted_file(db, model_path):
    db.ingest(model_path)
    write_model(model_path, *make_model(2))
    db.ingest("v")
    assert np.array_equal(db.vectors("v").vectors, make_model(2)[1])
    model_path.unlink()
    db.ingest("v", language="eu", rule="none")
    with pytest.raises(MorphDBError, match="can't be read again"):
        db.ingest("v", limit=5)


@pytest.mark.slow
def test_ingest_resumes_queued_starter_models(tmp_path):
    paths = [write_model(tmp_path / "one.txt", *make_model()), tmp_path / "two.txt"]
    paths[1].write_text("<!DOCTYPE html>")
    db = Database(tmp_path / "study.duckdb")
    with patch.object(ingest, "STARTER_MODELS", [str(path) for path in paths]):
        with pytest.raises(MorphDBError):
            db.ingest(vocabulary=WORDS, rule="none")
        write_model(paths[1], *make_model(1))
        db.ingest()
        assert list_models(db) == ["one", "two"]
        db.remove("two")
        db.ingest()
        assert list_models(db) == ["one"]


@pytest.mark.hub
def test_ingest_without_arguments_downloads_starter_models(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = invoke_cli("ingest")
    assert result.exit_code == 0, result.stderr
    assert "--paper" in result.stderr
    rows = Database(tmp_path / "morphdb.duckdb").sql("FROM affix_verdicts WHERE relation = '-ed'")
    assert rows["model"].to_list() == ["bert-base-uncased", "gpt2", "t5-small"]
    assert rows["n_pairs"].min() > 300 and set(rows["verdict"]) == {"analogy"}
    assert invoke_cli("chart", "--affix", "ed").exit_code == 0


@pytest.mark.slow
def test_ingest_keeps_languages_separate(tmp_path):
    db = create_study(tmp_path / "study.duckdb", solvers="nearest")
    db.ingest(
        {"fi": make_model(1)}, language="FI", vocabulary=WORDS, affixes=["-ed"], rule="literal"
    )
    assert db.sql("SELECT DISTINCT relation FROM affix_summary WHERE model = 'fi'").item() == "-ed"
    assert db.sql("FROM model_comparison").is_empty()
    with pytest.raises(MorphDBError, match="--language"):
        db.ingest({"next": make_model(2)})
    with pytest.raises(MorphDBError, match="--language fi"):
        db.remove("literal")
    db.remove("literal", language="fi")
    assert db.ingest()["model"].to_list() == ["m0"]


@pytest.mark.slow
def test_ingest_in_second_language_reuses_stored_vectors(tmp_path, model_path):
    db = Database(tmp_path / "study.duckdb", progress=RecordingProgress())
    db.ingest(model_path, vocabulary=make_model()[0], rule="literal", solvers="nearest")
    english_query = "FROM runs WHERE language = 'en' ORDER BY ALL"
    expected_tables, expected_runs = dump_tables(db), db.sql(english_query).rows()
    db.progress.tasks.clear()
    db.ingest("v", language="eu", vocabulary=WORDS, rule="literal")
    assert not any("Reading" in task for task in db.progress.tasks)
    assert db.sql(english_query).rows() == expected_runs
    pair_counts = db.sql("SELECT language, n_pairs FROM affix_verdicts WHERE relation = '-ed'")
    assert pair_counts.rows() == [("en", 30), ("eu", 12)]
    assert db.sql("SELECT count(*) FROM embeddings").item() == 150
    db.remove("v", language="eu")
    assert db.sql("SELECT DISTINCT language FROM models").item() == "en"
    assert dump_tables(db)["pair_scores"] == expected_tables["pair_scores"]


@pytest.mark.slow
def test_remove_from_last_language_deletes_that_language(tmp_path):
    db, models = Database(tmp_path / "study.duckdb"), {"m": make_model(n_roots=200)}
    db.ingest(models, solvers="nearest")
    db.ingest(models, language="mn")  # wordfreq has no list, so the model supplies the vocabulary
    db.remove("m", language="en")
    assert db.sql("SELECT language, vocabulary_source FROM languages").rows() == [("mn", "model m")]
    assert {"-ed", "un-"} <= set(db.sql("FROM affix_summary")["relation"])


@pytest.mark.slow
def test_fallback_vocabulary_is_rebuilt_when_its_model_changes(tmp_path):
    path = write_model(tmp_path / "m.txt", *make_model(n_roots=40))
    incremental, direct = Database(tmp_path / "1.duckdb"), Database(tmp_path / "2.duckdb")
    incremental.ingest(path, language="eu", limit=100, rule="none")
    assert incremental.sql("FROM vocabulary").height == 100
    incremental.ingest("m", limit=np.int64(0))
    direct.ingest(path, language="eu", rule="none")
    assert direct.sql("FROM vocabulary").height == 200
    assert dump_tables(incremental) == dump_tables(direct)


@pytest.mark.slow
def test_ingest_with_default_resets_vocabulary_and_affixes(tmp_path):
    models = {"m": (["kind", "kinder", "frau", "frauen"], np.eye(4))}
    incremental, direct = Database(tmp_path / "1.duckdb"), Database(tmp_path / "2.duckdb")
    incremental.ingest(models, language="de", vocabulary=["kind", "kinder"], affixes=["-er"])
    incremental.ingest(vocabulary="default", affixes="default")
    direct.ingest(models, language="de")
    assert dump_tables(incremental) == dump_tables(direct)
