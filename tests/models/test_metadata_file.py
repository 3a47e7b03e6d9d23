"""Preservation of a model's training data in exported files and in memory."""

import copy
import gzip
import hashlib
import json
import pickle
import shutil
import zipfile
from dataclasses import replace
from pathlib import Path

import polars as pl
import pyarrow.parquet as pq
import pytest
from gensim.models import KeyedVectors
from support.vector_files import MATRIX, WORDS, format_text, get_read_error, read_model, write_file

from morphdb.errors import MorphDBError
from morphdb.models import metadata_file
from morphdb.models.discovery import find_model
from morphdb.models.embedding import Embedding
from morphdb.models.export import write_vectors
from morphdb.models.metadata import EncoderSpec, ModelMetadata, TrainingData
from morphdb.models.source import VectorBatch

TRAINING_DATA = TrainingData(frozenset({"walked", "Straße"}), frozenset({("walk", "walked")}))
METADATA = ModelMetadata(parent="base", recipe="adapt", training_data=TRAINING_DATA)
OTHER_METADATA = ModelMetadata(training_data=TrainingData(frozenset({"走"})))
SUBWORD_SPEC = EncoderSpec(
    kind="subwords", options={"n": [3, 6]}, twin="t", state=bytes(range(256))
)


def export_model(path, metadata=METADATA, matrix=MATRIX, words=WORDS):
    write_vectors(path, [VectorBatch(words, matrix)], n_words=len(words), dim=3, metadata=metadata)
    return path


def get_sidecar_path(path):
    return Path(f"{path}.origin.json")


def compress_file(path):
    compressed = write_file(Path(f"{path}.gz"), gzip.compress(path.read_bytes()))
    path.unlink()
    return compressed


@pytest.mark.parametrize("suffix", [".txt", ".bin", ".parquet"])
@pytest.mark.parametrize("compression", ["", ".gz", ".zip"])
def test_metadata_round_trips_and_empty_metadata_removes_sidecar(tmp_path, suffix, compression):
    path = export_model(tmp_path / f"[m]*{suffix}{compression}")
    model = read_model(path)
    model.assert_equal()
    assert (model.metadata, model.notes) == (METADATA, "")
    assert read_model(path, limit=1).metadata == METADATA
    assert set(tmp_path.iterdir()) - {path} == (
        {get_sidecar_path(path)} if suffix != ".parquet" else set()
    )

    assert read_model(export_model(path, ModelMetadata(revision="1"))).metadata == ModelMetadata()
    assert list(tmp_path.iterdir()) == [path]


def test_sidecar_is_found_after_compressing_copying_or_linking(tmp_path):
    path = export_model(tmp_path / "m.vec")
    (tmp_path / "copy").mkdir()
    shutil.copy(get_sidecar_path(path), tmp_path / "copy")
    assert read_model(shutil.copy(path, tmp_path / "copy")).metadata == METADATA

    (tmp_path / "copy/link.txt").symlink_to(path)
    assert read_model(tmp_path / "copy/link.txt").metadata == METADATA

    for name, files in ("alone.zip", [path]), ("copy/both.zip", [path, get_sidecar_path(path)]):
        with zipfile.ZipFile(tmp_path / name, "w") as archive:
            for file in files:
                archive.write(file, f"in/{file.name}")
    get_sidecar_path(tmp_path / "copy/m.vec").unlink()
    assert (
        read_model(tmp_path / "alone.zip").metadata
        == read_model(tmp_path / "copy/both.zip").metadata
        == METADATA
    )

    assert read_model(compressed := compress_file(path)).metadata == METADATA
    compress_file(get_sidecar_path(path))
    assert read_model(compressed).metadata == METADATA

    content = gzip.decompress(export_model(tmp_path / "n.vec.gz").read_bytes())
    assert read_model(write_file(tmp_path / "n.vec", content)).metadata == METADATA


def test_sidecar_matches_after_editing_rows_or_converting_format(tmp_path):
    path = export_model(tmp_path / "m.vec")
    lines = path.read_bytes().splitlines(keepends=True)
    KeyedVectors.load_word2vec_format(path).save_word2vec_format(path, binary=True)
    assert read_model(path).metadata == METADATA
    for remaining_lines in lines[:2], lines[2:], [b"walk 9 9 9\n", *lines[2:]]:
        assert read_model(write_file(path, b"".join(remaining_lines))).metadata == METADATA


@pytest.mark.parametrize("content", [format_text(matrix=MATRIX * 2), format_text(list("abcd"))])
def test_sidecar_is_ignored_for_different_vectors(tmp_path, content):
    model = read_model(write_file(export_model(tmp_path / "m.vec"), content))
    assert model.metadata == ModelMetadata()
    assert "m.vec.origin.json describes different vectors" in model.notes


def test_compressed_and_plain_exports_have_separate_sidecars(tmp_path):
    compressed, plain = (
        export_model(tmp_path / "m.vec.gz"),
        export_model(tmp_path / "m.vec", OTHER_METADATA, -MATRIX),
    )
    assert (read_model(compressed).metadata, read_model(plain).metadata) == (
        METADATA,
        OTHER_METADATA,
    )


@pytest.mark.parametrize("rename_count", [0, 1, 2])
def test_interrupted_export_leaves_vectors_with_matching_sidecar(
    tmp_path, monkeypatch, rename_count
):
    path = export_model(tmp_path / "m.bin")
    renames = [Path.replace] * rename_count

    def rename_or_interrupt(source, target):
        if not renames:
            raise KeyboardInterrupt
        return renames.pop()(source, target)

    monkeypatch.setattr(Path, "replace", rename_or_interrupt)
    with pytest.raises(KeyboardInterrupt):
        export_model(path, OTHER_METADATA, -MATRIX)
    matrix, metadata = (-MATRIX, OTHER_METADATA) if rename_count == 2 else (MATRIX, METADATA)
    read_model(path).assert_equal(matrix=matrix)
    assert read_model(path).metadata == metadata


def test_export_writes_no_vectors_if_sidecar_is_unwritable(tmp_path):
    get_sidecar_path(tmp_path / "m.vec").mkdir()
    with pytest.raises(MorphDBError, match="metadata file"):
        export_model(tmp_path / "m.vec")
    assert not (tmp_path / "m.vec").exists()


@pytest.mark.parametrize(
    "override",
    [
        {"format": 2},
        {"tagged_words": "walked"},
        {"tagged_words": [1]},
        {"tagged_words": ["\ud800"]},
        {"pairs": ["ab"]},
        {"pairs": [["a"]]},
        {"pairs": {}},
        {"parent": 0},
        {"rows": []},
        b"",
        b"[]",
        b"{}",
        b'{"format": 1, "par',
        b"\xff\xff",
        pytest.param(b"[" * 100_000, id="deep"),
    ],
)
def test_invalid_sidecar_is_rejected(tmp_path, override):
    file = get_sidecar_path(path := export_model(tmp_path / "m.vec"))
    if isinstance(override, dict):
        override = json.dumps(json.loads(file.read_bytes()) | override).encode()
    write_file(file, override)
    assert f"Invalid metadata in {file}" in get_read_error(path)


def test_sidecar_over_size_limit_is_rejected(tmp_path, monkeypatch):
    path = export_model(tmp_path / "m.vec")
    monkeypatch.setattr(metadata_file, "MAX_FILE_BYTES", 10)
    assert "the file exceeds" in get_read_error(path)
    with pytest.raises(MorphDBError, match=r"would exceed.*\.parquet"):
        export_model(tmp_path / "other.vec")
    assert sorted(tmp_path.iterdir()) == [path, get_sidecar_path(path)]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_sidecar_is_read_after_editor_changes_encoding(tmp_path, encoding):
    file = get_sidecar_path(path := export_model(tmp_path / "m.vec"))
    file.write_text(file.read_text("utf-8"), encoding)
    assert read_model(path).metadata == METADATA


def test_parquet_metadata_with_wrong_checksum_is_rejected(tmp_path):
    path = export_model(tmp_path / "m.parquet")
    write_file(path, path.read_bytes().replace(b'["walk", "walked"]', b'["walk", "talked"]'))
    assert "checksum" in get_read_error(path)


def test_file_fingerprint_covers_sidecar(tmp_path):
    variants = METADATA, OTHER_METADATA, ModelMetadata(), METADATA
    fingerprints = [
        find_model(export_model(tmp_path / "m.vec", metadata)).fingerprint for metadata in variants
    ]
    assert len(set(fingerprints)) == 3
    export_model(tmp_path / "other.vec", OTHER_METADATA)
    assert find_model(tmp_path / "m.vec").fingerprint == fingerprints[0]


@pytest.mark.parametrize("suffix", [".vec", ".parquet"])
def test_training_data_is_normalized_like_words(tmp_path, suffix):
    keys = ["cafe\u0301_N", "cafe\u0301s_N", "tea_N", "x"]
    metadata = ModelMetadata(
        training_data=TrainingData(frozenset(keys[1:3]), frozenset({(keys[0], keys[1])}))
    )
    path = export_model(tmp_path / f"m{suffix}", metadata, words=keys)
    assert read_model(path).metadata.training_data.tagged_words == {"cafés_N", "tea_N"}
    training_data = read_model(path, key_pattern="(.+)_N").metadata.training_data
    assert (training_data.tagged_words, training_data.pairs) == (
        {"cafés", "tea"},
        {("café", "cafés")},
    )


def test_parquet_stores_subword_encoder(tmp_path, monkeypatch):
    monkeypatch.setattr(metadata_file, "MAX_VALUE_CHARACTERS", 40)
    for metadata in replace(METADATA, encoder=SUBWORD_SPEC), ModelMetadata(encoder=SUBWORD_SPEC):
        path = export_model(tmp_path / "m.parquet", metadata)
        assert read_model(path).metadata == metadata
    assert pl.read_parquet(path)["word"].to_list() == WORDS
    assert (
        read_model(
            export_model(tmp_path / "m.vec", replace(METADATA, encoder=SUBWORD_SPEC))
        ).metadata
        == METADATA
    )


@pytest.mark.parametrize("override", [{"kind": "transformer"}, {"kind": "layers"}, {"state": None}])
def test_parquet_rejects_non_portable_encoder(tmp_path, override):
    path = export_model(
        tmp_path / "m.parquet", replace(METADATA, encoder=replace(SUBWORD_SPEC, **override))
    )
    assert read_model(path).metadata == METADATA

    fields = json.loads(
        metadata_file.encode_parquet_metadata(ModelMetadata(encoder=SUBWORD_SPEC))[
            "morphdb.origin.0"
        ]
    )
    text = json.dumps(fields | {"encoder": fields["encoder"] | override}).encode()
    key_values = {"morphdb.origin": hashlib.sha256(text).hexdigest(), "morphdb.origin.0": text}
    pq.write_table(pq.read_table(path).replace_schema_metadata(key_values), path)
    assert "expected a subword encoder" in get_read_error(path)


def test_word_list_keeps_metadata_when_copied_or_sliced():
    embedding = Embedding.from_metadata(WORDS, MATRIX, replace(METADATA, encoder=SUBWORD_SPEC))
    assert repr(embedding) == "<Embedding of 4 words, shape (4, 3)>"
    assert (embedding.shown, Embedding(WORDS, MATRIX).shown) == (TRAINING_DATA, TrainingData())
    words, vectors = pickle.loads(pickle.dumps(embedding))
    for copied_words in words, words.copy(), copy.copy(words), copy.deepcopy(words), words[:2]:
        assert copied_words == WORDS[: len(copied_words)]
        assert read_model((copied_words, vectors[: len(copied_words)] - 1)).metadata == METADATA
    assert read_model((WORDS, MATRIX)).metadata == ModelMetadata()


def test_memory_fingerprint_covers_metadata():
    def compute_fingerprint(metadata):
        return find_model(Embedding.from_metadata(WORDS, MATRIX, metadata)).fingerprint

    assert (
        len(
            {
                compute_fingerprint(metadata)
                for metadata in (METADATA, OTHER_METADATA, ModelMetadata())
            }
        )
        == 3
    )
    assert compute_fingerprint(ModelMetadata()) == find_model((WORDS, MATRIX)).fingerprint
