"""Vectors from an earlier encoder version are verified, encoded again, or marked."""

import shutil

import duckdb
import numpy as np
import pytest
from support.checkpoint_files import make_bert_files, write_files
from support.synthetic import RecordingProgress

from morphdb import Database
from morphdb.models.huggingface.input_encoder import InputEmbeddingEncoder


@pytest.fixture
def db(tmp_path, monkeypatch):
    """A study of the model `bert`, stored by the previous version of its encoder."""
    (tmp_path / "bert").mkdir()
    db = Database(tmp_path / "study.duckdb", progress=RecordingProgress())
    db.ingest(write_files(tmp_path / "bert", make_bert_files()), vocabulary=["walk"], rule="none")
    monkeypatch.setattr(InputEmbeddingEncoder, "version", InputEmbeddingEncoder.version + 1)
    return db


def is_marked(db):
    return any("unverified" in note for note in db.status().filter(name="bert")["notes"][0])


def test_reproduced_vectors_keep_their_results(db):
    query = "SELECT key, seconds FROM runs ORDER BY key"
    expected = db.sql(query)
    assert is_marked(db)
    db.ingest()
    assert not is_marked(db) and db.sql(query).equals(expected)


def test_incorrect_vectors_are_encoded_again(db):
    expected, old_keys = db.vectors("bert"), set(db.sql("FROM runs")["key"])
    with duckdb.connect(db.path) as connection:
        connection.execute("UPDATE embeddings SET vector = list_reverse(vector)")
    db.ingest()
    assert not is_marked(db) and old_keys.isdisjoint(db.sql("FROM runs")["key"])
    assert np.array_equal(db.vectors("bert").vectors, expected.vectors)


def test_model_without_its_checkpoint_stays_marked(db, tmp_path):
    shutil.rmtree(tmp_path / "bert")
    db.ingest()
    assert is_marked(db)
    assert any("no longer exists" in message for message in db.progress.messages)
