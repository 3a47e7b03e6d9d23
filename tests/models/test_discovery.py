"""Names, fingerprints and errors of model sources."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support.vector_files import MATRIX, WORDS, format_text, get_read_error, read_model, write_file

from morphdb.filesystem import get_cache_directory
from morphdb.models import source_types
from morphdb.models.discovery import find_model
from morphdb.models.embedding import Embedding


@pytest.mark.parametrize(
    ("file", "name"),
    [("glove.6B.50d.txt", "glove.6B.50d"), ("cc.de.300.vec.gz", "cc.de.300"), ("plain", "plain")],
)
def test_find_model_names_file_by_stem(tmp_path, monkeypatch, file, name):
    path = write_file(tmp_path / file, b"")
    monkeypatch.chdir(tmp_path)
    source = find_model(file)
    assert (source.name, source.source) == (name, str(path.resolve()))


def test_find_model_names_symlink_by_link_name(tmp_path):
    (tmp_path / "model.vec").symlink_to(write_file(tmp_path / "0a1b", format_text()))
    assert find_model(tmp_path / "model.vec").name == "model"


def test_find_model_names_hub_and_gensim_data_models():
    source = find_model("hf:org/tiny-1.5@v2")
    assert (source.name, source.source) == ("tiny-1.5", "hf:org/tiny-1.5@v2")
    assert find_model("glove-twitter-25").name == "glove-twitter-25"


def test_gensim_data_model_is_downloaded_only_when_read(tmp_path, monkeypatch):
    downloaded_names = []

    def mock_download(name, progress):
        downloaded_names.append(name)
        return write_file(tmp_path / "m.txt", format_text())

    monkeypatch.setattr(source_types, "download_gensim_model", mock_download)
    find_model("glove-twitter-25")
    assert "at least 1" in get_read_error("glove-twitter-25", limit=0)
    assert downloaded_names == []
    read_model("glove-twitter-25").assert_equal()
    assert downloaded_names == ["glove-twitter-25"]


def test_find_model_imports_no_slow_library(tmp_path):
    script = (
        "import sys; from morphdb.models.discovery import find_model;"
        "[find_model(spec) for spec in sys.argv[1:]];"
        "print({'numpy', 'polars', 'pyarrow', 'gensim', 'huggingface_hub'} & set(sys.modules))"
    )
    specs = [write_file(tmp_path / "m.txt", b""), tmp_path, "hf:a/b", "glove-twitter-25"]
    root = Path(__file__).parents[2]
    assert subprocess.check_output([sys.executable, "-c", script, *specs], cwd=root) == b"set()\n"


@pytest.mark.parametrize(
    ("spec", "hint"),
    [
        ("glvoe.txt", "Did you mean glove.txt?"),
        ("glove-twiter-25", "Did you mean glove-twitter-25"),
        ("google-t5/t5-small", "hf:google-t5/t5-small"),
        ("https://example.org/m.bin", "Download the file"),
        ("hf:a/b/../c", "Write hf:ORG/NAME"),
        ("", "empty"),
        ("x" * 5000, "too long"),
        (42, "not word vectors"),
    ],
)
def test_find_model_error_suggests_remedy(tmp_path, monkeypatch, spec, hint):
    write_file(tmp_path / "glove.txt", b"")
    monkeypatch.chdir(tmp_path)
    assert hint in get_read_error(spec)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_find_model_rejects_pipe_without_blocking(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    assert "Save the model to a file" in get_read_error(tmp_path / "pipe")


def test_file_fingerprint_covers_gensim_arrays(tmp_path):
    path = write_file(tmp_path / "m.model", b"a")
    fingerprints = [find_model(path).fingerprint]
    for file in path, tmp_path / "m.model.vectors.npy":
        write_file(file, b"b")
        fingerprints.append(find_model(path).fingerprint)
    assert len(set(fingerprints)) == 3
    assert find_model(path).fingerprint == fingerprints[-1]


def test_memory_fingerprint_depends_only_on_content():
    source = find_model(Embedding(WORDS, MATRIX))
    assert (source.name, source.source) == ("", "memory")
    assert (
        find_model((np.array(WORDS), np.asfortranarray(MATRIX))).fingerprint == source.fingerprint
    )
    assert find_model((WORDS[::-1], MATRIX)).fingerprint != source.fingerprint
    assert find_model((WORDS, -MATRIX)).fingerprint != source.fingerprint
    read_model((iter(WORDS), MATRIX.tolist())).assert_equal()


@pytest.mark.parametrize(
    "model",
    [(WORDS[:3], MATRIX), (WORDS, MATRIX[:, 0]), (MATRIX, WORDS), (["a", "b"], [[1], [1, 2]])],
)
def test_find_model_rejects_mismatched_words_and_matrix(model):
    assert "matrix" in get_read_error(model)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have other cache directories")
def test_cache_directory_follows_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.delenv("MORPHDB_CACHE", raising=False)
    assert get_cache_directory("hub") == tmp_path / ".cache/morphdb/hub"
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "shared"))
    assert get_cache_directory("hub") == tmp_path / "shared/morphdb/hub"
    monkeypatch.setenv("MORPHDB_CACHE", str(tmp_path / "custom"))
    assert get_cache_directory("hub") == tmp_path / "custom/hub"
