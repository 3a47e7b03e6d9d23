"""The readers, compared with gensim on the real files in gensim's test data."""

import bz2
from itertools import compress
from pathlib import Path

import numpy as np
import pytest
from gensim.models import KeyedVectors
from gensim.models.fasttext import load_facebook_vectors
from gensim.test.utils import datapath
from gensim.utils import SaveLoad
from support.vector_files import MATRIX, WORDS, get_read_error, read_model, write_file

from morphdb.errors import MorphDBError

TEXT_FILES = [
    "EN.1-10.cbow1_wind5_hs0_neg10_size300_smpl1e-05.txt",
    "IT.1-10.cbow1_wind5_hs0_neg10_size300_smpl1e-05.txt",
    "crime-and-punishment.vec",
    "high_precision.kv.txt",
    "lee_fasttext.vec",
    "pang_lee_polarity_fasttext.vec",
    "test_glove.txt",
    "toy-model.vec",
    "w2v_keyedvectors_load_test.modeldata",
    "word2vec_pre_kv_c",
]
BINARY_FILES = ["euclidean_vectors.bin", "high_precision.kv.bin", "poincare_vectors.bin"]
FASTTEXT_FILES = [
    "cp852_fasttext.bin",
    "crime-and-punishment.bin",
    "lee_fasttext.bin",
    "lee_fasttext_new.bin",
    "non_ascii_fasttext.bin",
    "toy-model-pretrained.bin",
    "toy-model.bin",
]
PICKLE_FILES = [
    "compatible-hash-true.model",
    "model-from-gensim-3.8.0.w2v",
    "old_keyedvectors_320.dat",
    "poincare_test_3.4.0",
    "word2vec_3.3",
    "word2vec_old",
    "word2vec_old_sep",
]
FILES_UNSUPPORTED_BY_GENSIM = ["pang_lee_polarity_fasttext.bin", "pretrained.vec"]


def assert_matches_gensim(model, expected):
    is_nonzero = expected.vectors.any(axis=1)
    words = list(compress(expected.index_to_key, is_nonzero))
    assert [word.removesuffix("\ufffd") for word in model.words] == words
    np.testing.assert_array_equal(model.vectors, expected.vectors[is_nonzero].astype(np.float32))


@pytest.mark.parametrize("name", TEXT_FILES + BINARY_FILES)
def test_word2vec_file_matches_gensim(name):
    expected = KeyedVectors.load_word2vec_format(
        datapath(name),
        binary=name in BINARY_FILES,
        no_header="glove" in name,
        unicode_errors="backslashreplace",
    )
    assert_matches_gensim(read_model(datapath(name)), expected)


@pytest.mark.parametrize("name", FASTTEXT_FILES)
def test_fasttext_model_matches_gensim(name):
    assert_matches_gensim(read_model(datapath(name)), load_facebook_vectors(datapath(name)))


@pytest.mark.parametrize("name", PICKLE_FILES)
def test_pickle_requires_allow_pickle_and_matches_gensim(name):
    assert "--allow-pickle" in get_read_error(datapath(name))
    model = SaveLoad.load(datapath(name))
    expected = getattr(model, "wv", getattr(model, "kv", model))
    assert_matches_gensim(read_model(datapath(name), allow_pickle=True), expected)


def test_fasttext_classifier_matches_its_vec_file():
    model = read_model(datapath("pang_lee_polarity_fasttext.bin"))
    expected = read_model(datapath("pang_lee_polarity_fasttext.vec"))
    assert model.words == expected.words
    np.testing.assert_allclose(model.vectors, expected.vectors, rtol=1e-4)


def test_row_count_below_header_adds_note():
    assert "says 3 rows, but the file has 1" in read_model(datapath("pretrained.vec")).notes


@pytest.mark.slow
def test_non_model_files_are_rejected():
    for path in Path(datapath("")).iterdir():
        if (
            path.name
            not in TEXT_FILES
            + BINARY_FILES
            + FASTTEXT_FILES
            + PICKLE_FILES
            + FILES_UNSUPPORTED_BY_GENSIM
        ):
            assert path.name in get_read_error(path)


def test_old_pickle_loads_only_if_gensim_loads_it():
    outcomes = set()
    for path in Path(datapath("old_w2v_models")).glob("*.mdl"):
        try:
            model = read_model(path, allow_pickle=True)
        except MorphDBError as error:
            assert "gensim version is too old" in str(error)
            with pytest.raises((AttributeError, ImportError)):
                SaveLoad.load(str(path))
            outcomes.add("rejected")
        else:
            assert_matches_gensim(model, SaveLoad.load(str(path)).wv)
            outcomes.add("read")
    assert outcomes == {"read", "rejected"}


def test_pickle_of_wrong_type_reports_type():
    assert "is a LdaModel" in get_read_error(datapath("lda_3_0_1_model"), allow_pickle=True)


def test_pickle_is_not_executed_without_allow_pickle(tmp_path):
    marker = tmp_path / "marker"
    path = write_file(tmp_path / "m.txt", b"\x80\x02cos\nmkdir\n(V%b\ntR." % bytes(marker))
    get_read_error(path)
    assert not marker.exists()
    get_read_error(path, allow_pickle=True)
    assert marker.exists()


def test_fasttext_reads_compressed_and_rejects_truncated_file(tmp_path):
    content = Path(datapath("toy-model.bin")).read_bytes()
    full_model = read_model(datapath("toy-model.bin"))
    compressed_path = write_file(tmp_path / "m.bin.bz2", bz2.compress(content))
    read_model(compressed_path, limit=3).assert_equal(full_model.words[:3], full_model.vectors[:3])
    for size in 20, 120, 1000:
        assert "truncated" in get_read_error(write_file(tmp_path / "m.bin", content[:size]))


def test_keyed_vectors_are_read_from_memory():
    vectors = KeyedVectors(3)
    vectors.add_vectors(WORDS, MATRIX)
    read_model(vectors).assert_equal()
