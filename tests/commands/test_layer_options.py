"""`ingest --dtype` and `--device`, and live models, on a tiny checkpoint with random weights."""

import pytest
from support.synthetic import RecordingProgress, make_pairs, make_roots
from support.transformer_families import save_checkpoint

from morphdb import Database, MorphDBError

transformers = pytest.importorskip("transformers")

OPTIONS = {"language": "eu", "vocabulary": make_roots(10), "rule": "none"}


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    return save_checkpoint(tmp_path_factory.mktemp("options") / "bert", "bert")


@pytest.fixture
def db(tmp_path):
    return Database(tmp_path / "study.duckdb", progress=RecordingProgress())


def test_ingest_passes_device_and_stores_dtype_of_each_layer(db, checkpoint):
    with pytest.raises(MorphDBError, match="abacus"):
        db.ingest(checkpoint, layers=1, device="abacus", **OPTIONS)
    db.ingest(checkpoint, layers=[1, 2], dtype="bfloat16", device="cpu", **OPTIONS)
    db.ingest("bert", layers=2)
    notes = dict(db.status().select("name", "notes").rows())
    assert "Computed in bfloat16." in notes["bert@1"]
    assert "Computed in bfloat16." not in notes["bert@2"]
    first, second = [line for line in notes["commands"] if line.startswith("morphdb")]
    assert "--layers 1 --dtype bfloat16" in first
    assert second.endswith("--layers 2")
    with pytest.raises(MorphDBError, match="--dtype requires --layers"):
        db.ingest("bert", dtype="float16")


@pytest.mark.slow
def test_database_keeps_live_model_for_later_datasets(db, checkpoint):
    model = transformers.AutoModel.from_pretrained(checkpoint)
    live = model, transformers.AutoTokenizer.from_pretrained(checkpoint)
    db.ingest({"step": live}, **OPTIONS)
    db.ingest({"step": live}, layers=1)
    db.ingest({"step": live}, pairs={"p": make_pairs(("-ed", "walk", "walked"))})
    assert "step is unchanged." in db.progress.messages
    db.ingest(pairs={"q": make_pairs(("-ed", "talk", "talked"))})
    assert all("talked" in db.vectors(name).words for name in ("step", "step@1"))
