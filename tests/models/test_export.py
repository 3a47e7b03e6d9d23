"""Round trips through `write_vectors` and the readers."""

import numpy as np
import pytest
from gensim.models import KeyedVectors
from hypothesis import given
from hypothesis import strategies as st
from support.vector_files import MATRIX, WORDS, read_model

from morphdb.datasets.orthography import normalize_nfc
from morphdb.errors import MorphDBError
from morphdb.models.export import write_vectors
from morphdb.models.source import VectorBatch

EDGE_CASE_CHARACTERS = 'a1.e-"#, \t\n\0\x01\x1c\x85\xa0\u0301\ufeff走😀'
SUFFIXES = [".txt", ".bin", ".parquet"]


def export_model(path, words=WORDS, matrix=MATRIX, **options):
    batches = [
        VectorBatch(words[i : i + 3], matrix[i : i + 3]) for i in range(0, len(words) + 3, 3)
    ]
    write_vectors(path, batches, n_words=len(words), dim=matrix.shape[1], **options)
    return path


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("compression", ["", ".gz", ".bz2", ".xz", ".zip"])
def test_write_vectors_round_trips_every_format_and_compression(tmp_path, suffix, compression):
    read_model(export_model(tmp_path / f"m{suffix}{compression}")).assert_equal()


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_write_vectors_preserves_float_bits(tmp_path, suffix):
    bits = np.random.default_rng(0).integers(0, 2**32, (30, 2000), np.uint32)
    matrix = np.nan_to_num(bits.view(np.float32))
    matrix[0, :4] = -0.0, 1e-45, np.finfo(np.float32).max, 7.038531e-26
    words = [str(number) for number in range(30)]
    read_model(export_model(tmp_path / f"m{suffix}", words, matrix)).assert_equal(words, matrix)


@given(
    words=st.lists(
        st.text(EDGE_CASE_CHARACTERS, min_size=1, max_size=4).map(normalize_nfc),
        min_size=1,
        max_size=4,
        unique=True,
    ),
    dim=st.integers(1, 3),
    suffix=st.sampled_from(SUFFIXES),
)
def test_write_vectors_preserves_or_rejects_any_word(tmp_path, words, dim, suffix):
    path, matrix = tmp_path / f"m{suffix}", MATRIX[: len(words), :dim]
    if suffix != ".parquet" and set("".join(words)) & set(" \t\n\r\v\f\0"):
        with pytest.raises(MorphDBError, match="can't store"):
            export_model(path, words, matrix)
    else:
        read_model(export_model(path, words, matrix)).assert_equal(words, matrix)


@pytest.mark.parametrize("format", ["text", "binary"])
def test_gensim_reads_exported_word2vec_file(tmp_path, format):
    path = export_model(tmp_path / "m.out", format=format)
    vectors = KeyedVectors.load_word2vec_format(path, binary=format == "binary")
    assert vectors.index_to_key == WORDS
    assert vectors.vectors.tobytes() == MATRIX.tobytes()


def test_failed_write_preserves_existing_file(tmp_path):
    path = export_model(tmp_path / "m.bin")
    with pytest.raises(MorphDBError, match=r"'New York'.*\.parquet"):
        export_model(path, [*WORDS[:3], "New York"])
    with pytest.raises(MorphDBError, match="5 words, but got 4"):
        write_vectors(path, [VectorBatch(WORDS, MATRIX)], n_words=5, dim=3)
    with pytest.raises(MorphDBError, match=r"shape \(4, 3\); expected \(4, 5\)"):
        write_vectors(path, [VectorBatch(WORDS, MATRIX)], n_words=4, dim=5)
    with pytest.raises(MorphDBError, match="Use a suffix from"):
        export_model(tmp_path / "m.npy")
    with pytest.raises(MorphDBError, match="Did you mean binary"):
        export_model(path, format="bin")
    with pytest.raises(MorphDBError, match="Can't write"):
        export_model(tmp_path / "missing/m.bin")
    assert list(tmp_path.iterdir()) == [path]
    read_model(path).assert_equal()


@pytest.mark.parametrize("suffix", [*SUFFIXES, ".txt.gz", ".bin.zip"])
def test_glob_characters_in_paths_are_literal(tmp_path, suffix):
    for name, matrix in ("[a]*?", MATRIX), ("abc", -MATRIX):
        (tmp_path / name).mkdir()
        export_model(tmp_path / name / f"{name}{suffix}", matrix=matrix)
    read_model(tmp_path / "[a]*?" / f"[a]*?{suffix}").assert_equal()
