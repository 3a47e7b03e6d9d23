"""A transformer and its export have the same untrained baseline, and so the same scores."""

import shutil

import numpy as np
import polars as pl
import pytest
from support.encoders import make_tokenizer, save_input_embeddings
from support.synthetic import RecordingProgress, copy_study, make_pairs, make_roots
from support.transformer_families import save_checkpoint

from morphdb import Database
from morphdb.pipeline.stored_model import QueryWords, StoredModel
from morphdb.progress import Progress
from morphdb.storage.connection import open_read_only
from morphdb.storage.study import Study

pytestmark = pytest.mark.slow

ROOTS = make_roots(30)
PAIRS = make_pairs(*(("-ed", root, f"{root}ed") for root in ROOTS))
LEXICON_WORDS = [f"{root}ing" for root in ROOTS]
LEXICON = pl.DataFrame({"word": LEXICON_WORDS + ROOTS, "tag": ["X"] * 30 + ["Y"] * 30})
LATER_PAIRS = make_pairs(*zip(["-ing"] * 30, ROOTS, LEXICON_WORDS, strict=True))
OPTIONS = {"vocabulary": ROOTS, "rule": "none", "solvers": "nearest"}


def load_vectors(db, name, words):
    """Return the vectors of the model and of its baseline, as the analyses read them."""
    with open_read_only(db.path, Progress()) as store:
        model, query = (
            StoredModel(Study(store, Progress()), name, "en"),
            QueryWords(pl.Series(words)),
        )
        view = model.create_view(query)
        rows = query.find_rows(view.index)
        return view.get_vectors(rows), model.get_baseline_vectors(view.index.words.gather(rows))


@pytest.fixture(scope="module")
def input_study(tmp_path_factory):
    directory = tmp_path_factory.mktemp("input")
    (checkpoint := directory / "net").mkdir()
    save_input_embeddings(checkpoint, make_tokenizer("wordpiece"))
    db = Database(directory / "s.duckdb", progress=RecordingProgress())
    db.ingest(checkpoint, pairs={"ed": PAIRS}, lexicons={"tags": LEXICON}, **OPTIONS)
    return db


def test_exported_input_embeddings_tie_with_their_source(input_study, tmp_path):
    db = copy_study(input_study, tmp_path / "s.duckdb")
    db.remove("tags")
    models = {"memory": db.vectors("net")}
    for name, suffix in ("parquet", "parquet"), ("binary", "bin"):
        models[name] = tmp_path / f"{name}.{suffix}"
        db.export("net", models[name])
    assert "untrained baseline of net" in db.progress.messages[-1]
    db.ingest(models)
    scores = db.sql(
        "SELECT rank, score, twin_score, learned FROM leaderboard WHERE NOT is_baseline"
    )
    assert len(scores) == 4
    assert scores.n_unique() == 1
    assert scores["twin_score"][0] > 0
    assert db.sql("SELECT verdict, twin_accuracy, q_twin FROM affix_verdicts").n_unique() == 1
    db.remove("net")
    assert db.sql("SELECT DISTINCT twin_score FROM leaderboard WHERE NOT is_baseline").equals(
        scores.select("twin_score").unique()
    )


def test_exported_layer_keeps_baseline_and_standardisation_in_another_study(tmp_path):
    pytest.importorskip("sentence_transformers")
    checkpoint, path = save_checkpoint(tmp_path / "net", "bert"), tmp_path / "copy.txt"
    db, other = Database(tmp_path / "s.duckdb"), Database(tmp_path / "other.duckdb")
    db.ingest(checkpoint, layers=1, lexicons={"tags": LEXICON}, **OPTIONS)
    db.export("net@1", path)  # the study has no baseline vectors for the lexicon's words yet
    db.ingest(pairs={"ing": LATER_PAIRS})
    shutil.rmtree(checkpoint)
    other.ingest(path, pairs={"ing": LATER_PAIRS}, **OPTIONS)
    expected = load_vectors(db, "net@1", LEXICON_WORDS)
    np.testing.assert_allclose(load_vectors(other, "copy", LEXICON_WORDS), expected, atol=0.01)


def test_export_without_checkpoint_warns_of_the_words_that_its_baseline_lacks(tmp_path):
    (checkpoint := tmp_path / "net").mkdir()
    save_input_embeddings(checkpoint, make_tokenizer("wordpiece"))
    db = Database(tmp_path / "s.duckdb", progress=RecordingProgress())
    db.ingest(checkpoint, lexicons={"tags": LEXICON}, **OPTIONS)
    shutil.rmtree(checkpoint)
    db.export("net", tmp_path / "copy.parquet")
    assert "The untrained baseline of net lacks" in db.progress.messages[-1]
    db.ingest(tmp_path / "copy.parquet", pairs={"ing": LATER_PAIRS})
    assert any("baseline of copy lacks 30 of" in message for message in db.progress.messages)
    np.testing.assert_allclose(*(load_vectors(db, m, ROOTS)[1] for m in ("net", "copy")), atol=1e-4)


def test_words_with_equal_tokens_share_a_row_after_export(input_study, tmp_path):
    db = copy_study(input_study, tmp_path / "s.duckdb")
    db.ingest(pairs={"case": make_pairs(("x", ROOTS[0].upper(), "WALK"))})
    db.export("net", tmp_path / "copy.parquet")
    assert "WALK" in pl.read_parquet(tmp_path / "copy.parquet")["word"]
    db.ingest(tmp_path / "copy.parquet")
    query = (
        "SELECT a.word, e.word AS row_word FROM aliases a JOIN embeddings e USING (model, position)"
    )
    assert sorted(db.sql(query).rows()) == [(ROOTS[0].upper(), ROOTS[0]), ("WALK", "walk")]
    assert "WALK" not in db.vectors("copy").words
