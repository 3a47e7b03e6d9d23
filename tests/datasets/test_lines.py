import bz2
import gzip
import lzma
import os
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from morphdb.datasets import lines as lines_module
from morphdb.datasets.lines import read_lines
from morphdb.errors import MorphDBError


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_read_lines_detects_encoding_and_line_ending(write_file, encoding, newline):
    lines = ["café", "", "Maße", "dog’s"]
    assert list(read_lines(write_file(newline.join(lines), encoding=encoding))) == lines


@pytest.mark.parametrize(
    ("words", "language", "encoding"),
    [
        ("дом дома", "ru", "cp1251"),
        ("řeka řeky", "cs", "cp1250"),
        ("kızı ağaç", "tr", "cp1254"),
        ("בית בתים", "he", "cp1255"),
        ("학교 학교가", "ko", "cp949"),
    ],
)
def test_read_lines_selects_code_page_by_language(write_file, words, language, encoding):
    for file_encoding in (encoding, "utf-8"):
        path = write_file(words.replace(" ", "\n"), encoding=file_encoding)
        assert list(read_lines(path, language)) == words.split()


def test_read_lines_assumes_utf8_after_ascii_sample(write_file, monkeypatch):
    monkeypatch.setattr(lines_module, "SAMPLE_BYTES", 30)
    assert list(read_lines(write_file("plain\n" * 10 + "ä"), "cs"))[-1] == "ä"


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_read_lines_decompresses_and_rejects_truncated_file(write_file, suffix, module):
    compressed = module.compress("ä\nb\n".encode())
    assert list(read_lines(write_file(compressed, f"a.{suffix}"))) == ["ä", "b"]
    with pytest.raises(MorphDBError, match="Can't read"):
        list(read_lines(write_file(compressed[:-6], f"a.{suffix}")))


@given(st.lists(st.text("aä ", max_size=6), max_size=8), st.integers(1, 9))
def test_read_lines_is_independent_of_block_size(write_file, monkeypatch, lines, block):
    monkeypatch.setattr(lines_module, "BLOCK_CHARACTERS", block)
    assert list(read_lines(write_file("".join(f"{line}\r\n" for line in lines)))) == lines


def test_read_lines_normalizes_to_nfc_and_splits_only_at_newlines(write_file):
    assert list(read_lines(write_file("cafe\u0301\na\u2028b\x85c\n"))) == ["café", "a\u2028b\x85c"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        (b"<!DOCTYPE html>\n<html>", "HTML page"),
        (b"PK\x03\x04" + bytes(range(256)), "not a text file"),
        (b"short\n" + b"x" * 101, "line 2 is longer"),
    ],
)
def test_read_lines_names_format_of_rejected_file(write_file, content, message):
    with pytest.raises(MorphDBError, match=message):
        list(read_lines(write_file(content), max_length=100))


def test_read_lines_reports_line_of_invalid_byte_after_sample(write_file, monkeypatch):
    monkeypatch.setattr(lines_module, "SAMPLE_BYTES", 30)
    monkeypatch.setattr(lines_module, "BLOCK_CHARACTERS", 13)
    with pytest.raises(MorphDBError, match="line 41 is not utf-8"):
        list(read_lines(write_file("ä\n".encode() * 40 + b"\xff\n")))


def test_read_lines_rejects_missing_file_directory_and_device(tmp_path):
    for path, message in [
        (tmp_path / "no", "No such"),
        (tmp_path, "directory"),
        (os.devnull, "pipe"),
    ]:
        with pytest.raises(MorphDBError, match=message):
            list(read_lines(path))


def test_read_lines_keeps_utf8_despite_one_invalid_byte(write_file):
    with pytest.raises(MorphDBError, match="line 3"):
        list(read_lines(write_file("Häuser\nStraße\n".encode() + b"gr\xfcn\n")))


def test_read_lines_requires_zip_with_one_file(tmp_path):
    path = tmp_path / "words.zip"
    with zipfile.ZipFile(path, "w") as archive:
        archive.mkdir("data")
        archive.writestr("data/a.txt", "ä\nb\n")
        archive.writestr("__MACOSX/._a.txt", b"\0")
    assert list(read_lines(path)) == ["ä", "b"]
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("data/b.txt", "c\n")
    with pytest.raises(MorphDBError, match="has 2 files"):
        list(read_lines(path))


def test_read_lines_accepts_xml_as_text(write_file):
    assert list(read_lines(write_file("<?xml version='1.0'?>\n<a/>")))[-1] == "<a/>"
