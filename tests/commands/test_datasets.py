"""`ingest --treebank` and `--probe`, and the check of an assumed language."""

import shlex
from unittest.mock import patch

import polars as pl
import pytest
import wordfreq
from support.datasets import format_conllu
from support.synthetic import (
    RecordingProgress,
    copy_study,
    dump_tables,
    invoke_cli,
    make_model,
    make_pairs,
    make_roots,
)

from morphdb import Database, MorphDBError
from morphdb.commands import ingest

LANGUAGE = "eu"  # wordfreq has no list for it, so none is loaded


def write_treebank(path, *, has_lemmas=True, repetitions=10):
    sentences = (
        format_conllu(
            f"{root} {root if has_lemmas else '_'} VERB Tense=Pres",
            f"{root}ed {root if has_lemmas else '_'} VERB Tense=Past",
        )
        for root in make_roots(12) * repetitions
    )
    path.write_text("".join(sentences))
    return path


def list_datasets(db):
    rows = db.status().filter(pl.col("kind").is_in(["probe", "pairs", "lexicon"]))
    return set(rows.select("kind", "name").rows())


@pytest.fixture(scope="module")
def treebank_study(tmp_path_factory):
    directory = tmp_path_factory.mktemp("treebank")
    path, db = write_treebank(directory / "bank.conllu"), Database(directory / "study.duckdb")
    options = "--language", LANGUAGE, "--pooling", "mean", "--device", "cpu", "--db", db.path
    assert invoke_cli("ingest", "--treebank", path, *options).exit_code == 0
    return db


@pytest.fixture
def db(treebank_study, tmp_path):
    return copy_study(treebank_study, tmp_path / "study.duckdb")


def test_treebank_adds_three_datasets_and_disables_rule(db):
    assert list_datasets(db) == {("probe", "bank"), ("pairs", "bank"), ("lexicon", "bank")}
    assert db.sql("SELECT rule, pooling FROM languages, settings").row(0) == ("none", "mean")
    db.ingest(treebank=db.sql("SELECT source FROM probe_sets").item())
    assert not db.progress.tasks


def test_treebank_keeps_rule_of_existing_language(tmp_path):
    db = Database(tmp_path / "study.duckdb")
    db.ingest(pairs={"p": make_pairs(("x", "a", "ab"))}, language=LANGUAGE)
    db.ingest(treebank=write_treebank(tmp_path / "bank.conllu"))
    assert db.sql("SELECT rule FROM languages").item() is None


@pytest.mark.slow
def test_rebuild_script_restores_probe_set_and_pooling(db, tmp_path):
    rebuilt = Database(tmp_path / "rebuilt.duckdb")
    for line in db.status().filter(kind="commands")["notes"].item():
        if arguments := shlex.split(line, comments=True)[1:]:
            assert invoke_cli(*arguments, "--db", rebuilt.path).exit_code == 0
    assert dump_tables(rebuilt) == dump_tables(db)


def test_treebank_notes_and_deletes_part_that_it_cannot_provide(db, tmp_path):
    path = write_treebank(tmp_path / "bank.conllu", repetitions=1)
    with pytest.raises(MorphDBError, match="already has a probe set"):
        db.ingest(treebank=path)
    db.ingest(treebank=path, replace=True)
    assert list_datasets(db) == {("pairs", "bank"), ("lexicon", "bank")}
    (message,) = [text for text in db.progress.messages if "No probe set was added" in text]
    assert "too few tokens" in message
    assert "too few tokens" in db.status().filter(kind="lexicon")["notes"].item()[0]
    db.ingest(treebank={"bare": write_treebank(tmp_path / "bare.conllu", has_lemmas=False)})
    assert {kind for kind, name in list_datasets(db) if name == "bare"} == {"probe", "lexicon"}


@pytest.mark.parametrize(
    ("option", "content", "message"),
    [
        ("probe", format_conllu("cat cat NOUN _"), "no features"),
        ("treebank", format_conllu("cat cat _ _"), "(?s)no features.*no words with parts of"),
        ("treebank", "cat\tcats\tN;PL\n", "not a treebank"),
    ],
)
def test_unusable_source_leaves_study_unchanged(db, tmp_path, option, content, message):
    (path := tmp_path / "other.txt").write_text(content)
    expected = db.path.read_bytes()
    with pytest.raises(MorphDBError, match=message):
        db.ingest({"m": make_model()}, pooling="first", **{option: path})
    assert db.path.read_bytes() == expected


def test_remove_deletes_whole_treebank_unless_kind_selects_part(db, tmp_path):
    other = copy_study(db, tmp_path / "other.duckdb")
    other.remove("bank", kind="probe")
    assert list_datasets(other) == {("pairs", "bank"), ("lexicon", "bank")}
    db.remove("bank")
    assert db.sql(
        "SELECT language FROM probe_sentences UNION SELECT language FROM languages"
    ).is_empty()


@pytest.mark.slow
def test_name_of_model_and_treebank_requires_kind(db, tmp_path):
    db.ingest({"bank": make_model(n_roots=12)}, solvers="nearest")
    with pytest.raises(MorphDBError, match=r"Add --kind model, or --kind treebank\."):
        db.remove("bank")
    with pytest.raises(MorphDBError, match="--kind lexicon, or --kind probe"):
        db.export("bank", tmp_path / "probe.csv")
    rows = pl.read_parquet(db.export("bank", tmp_path / "probe.parquet", kind="probe"))
    assert rows.select("sentence", "word", "label").row(1) == (
        "bababak bababaked",
        "bababaked",
        "Past",
    )
    assert db.leaderboard(metric="probe")["probe_set"].to_list() == ["bank", "bank"]
    assert "learned" in db.leaderboard().columns


def test_ingest_rejects_other_language_before_resolving_models(tmp_path):
    words = wordfreq.top_n_list("de", 300)
    pairs = {"p": make_pairs(*(("x", word, f"{word}n") for word in words))}
    db = Database(tmp_path / "study.duckdb", progress=RecordingProgress())
    with (
        patch.object(ingest, "find_requested_models") as find_requested_models,
        pytest.raises(MorphDBError, match=r"English \(en\) was assumed.*--language de"),
    ):
        db.ingest({"m": make_model()}, pairs=pairs)
    find_requested_models.assert_not_called()
    assert not list(tmp_path.iterdir())
    db.ingest(pairs=pairs, language="en", rule="none", vocabulary=words)
    assert list_datasets(db) == {("pairs", "p")}


def test_train_rejects_corpus_in_other_language(tmp_path):
    with pytest.raises(MorphDBError, match="the corpus fits German"):
        Database(tmp_path / "study.duckdb").train([wordfreq.top_n_list("de", 300)], name="m")
