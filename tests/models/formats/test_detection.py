"""Detection of formats, compression and zip members."""

import bz2
import gzip
import lzma
import pickle
import tarfile
import zipfile

import pytest
from support.vector_files import (
    MATRIX,
    format_binary,
    format_text,
    get_read_error,
    read_model,
    write_file,
)

from morphdb.models.discovery import find_model

parametrize_content = pytest.mark.parametrize(
    "content",
    [format_text(), format_text(header=False), format_binary(), format_binary(end=b"")],
    ids=["word2vec text", "glove", "binary", "binary without newlines"],
)


@parametrize_content
@pytest.mark.parametrize("suffix", [".bin", ".vec", ".txt"])
def test_format_is_detected_from_content_not_suffix(tmp_path, content, suffix):
    model = read_model(write_file(tmp_path / f"m{suffix}", content))
    model.assert_equal()
    assert (model.notes, model.skipped) == ("", [])


@parametrize_content
@pytest.mark.parametrize(("suffix", "codec"), [(".gz", gzip), (".bz2", bz2), (".xz", lzma)])
def test_compressed_file_is_read_unless_truncated_or_misnamed(tmp_path, content, suffix, codec):
    compressed = codec.compress(content)
    read_model(write_file(tmp_path / f"m.vec{suffix}", compressed)).assert_equal()
    assert "download it again" in get_read_error(
        write_file(tmp_path / f"truncated{suffix}", compressed[:-12])
    )
    assert f"ends in {suffix}" in get_read_error(write_file(tmp_path / "misnamed.vec", compressed))


def test_zip_member_is_selected_by_path(tmp_path):
    path = tmp_path / "models.zip"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("README", "hello")
        archive.writestr("__MACOSX/._a.txt", "x")
        archive.writestr("in/a.txt", format_text())
    read_model(path).assert_equal()
    assert find_model(path).name == "a"

    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("b.bin.gz", gzip.compress(format_binary(matrix=-MATRIX)))
    assert f"in/a.txt, b.bin.gz by its path, as in {path}/in/a.txt" in get_read_error(path)
    read_model(path / "b.bin.gz").assert_equal(matrix=-MATRIX)
    assert find_model(path / "b.bin.gz").fingerprint != find_model(path / "in/a.txt").fingerprint
    assert get_read_error(path / "b.bin").endswith(f"{path}/b.bin.gz")


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        (b"# text = Go\n1\tGo\tgo\tVERB\tVB\t_\t0\troot\t_\t_\n", "a treebank"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n", "Git LFS"),
        (b"\n<!DOCTYPE html>\n<html>Not found</html>", "HTML"),
        (b"<html><body>503</body></html>", "HTML"),
        (b"", "empty"),
        (b"0 300\n", "no rows"),
        (pickle.dumps({"a": 1}), "--allow-pickle"),
        (format_text().decode().encode("utf-16"), "UTF-16"),
        (format_text().replace(b"\n", b"\r"), "line endings"),
        (b"the 120\nof 70\n", "one number each"),
        (b"0.1 0.2 0.3\n0.4 0.5 0.6\n", "without words"),
        (b"a|1|2\nb|3|4\n", "not vectors"),
        (tarfile.TarInfo("m.txt").tobuf() + format_text(), "tar archive"),
        (bytes(range(256)), "binary file"),
    ],
)
def test_unsupported_file_error_names_format(tmp_path, content, expected_message):
    path = write_file(tmp_path / "m.bin", content)
    assert expected_message in get_read_error(path).replace(str(path), "")


def test_unsupported_directory_error_lists_files(tmp_path):
    write_file(tmp_path / "glove.txt", format_text())
    assert "It contains glove.txt" in get_read_error(tmp_path)
