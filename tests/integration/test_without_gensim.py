"""Behaviour without gensim, which pip can't install on Python 3.14."""

import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from support.synthetic import make_roots

from morphdb import Database, MorphDBError

GENSIM_TEST_DATA = Path(find_spec("gensim").origin).parent / "test/test_data"
EXPECTED_MESSAGE = "needs gensim. Install it: python -m morphdb.install_gensim"
CORPUS = [[(root, "VERB"), (f"{root}s", "NOUN")] for root in make_roots(30)] * 3


@pytest.fixture
def db(tmp_path, monkeypatch):
    for name in {"gensim", *(name for name in sys.modules if name.startswith("gensim."))}:
        monkeypatch.setitem(sys.modules, name, None)
    return Database(tmp_path / "study.duckdb")


@pytest.mark.parametrize("name", ["toy-model.bin", "word2vec_3.3"])
def test_ingest_of_gensim_formats_reports_install_command(db, name):
    with pytest.raises(MorphDBError, match=EXPECTED_MESSAGE):
        db.ingest(GENSIM_TEST_DATA / name, allow_pickle=True)
    assert not db.path.exists()


@pytest.mark.parametrize("method", ["morph-lbl-subword", "word2vec", "fasttext"])
def test_train_reports_install_command_before_reading_corpus(db, method):
    sentences = iter(CORPUS)
    with pytest.raises(MorphDBError, match=EXPECTED_MESSAGE):
        db.train(sentences, name="m", method=method)
    assert list(sentences) == CORPUS


def test_train_morph_lbl_does_not_need_gensim(db):
    db.train(CORPUS, name="m", method="morph-lbl", dim=8, epochs=1, language="xx")
    assert len(db.vectors("m").words) == 60
