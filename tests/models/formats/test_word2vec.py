"""word2vec and GloVe files, including malformed ones."""

import numpy as np
import pytest
from support.vector_files import (
    MATRIX,
    WORDS,
    RecordingProgress,
    format_binary,
    format_text,
    get_read_error,
    read_model,
    write_file,
)

from morphdb.models.formats.word2vec import Word2VecReader

CONTENTS = {
    "word2vec text": format_text(),
    "glove": format_text(header=False),
    "binary": format_binary(),
    "binary without newlines": format_binary(end=b""),
}
parametrize_content = pytest.mark.parametrize("content", CONTENTS.values(), ids=CONTENTS)
parametrize_header = pytest.mark.parametrize("header", [True, False])


WHITESPACE_VARIANTS = {
    "bom": lambda text: b"\xef\xbb\xbf" + text,
    "crlf": lambda text: text.replace(b"\n", b"\r\n"),
    "trailing space": lambda text: text.replace(b"\n", b" \n"),
    "tabs": lambda text: text.replace(b" ", b"\t"),
    "tab after the word": lambda text: text.replace(b"walk ", b"walk\t"),
    "two spaces": lambda text: text.replace(b" ", b"  "),
    "indented": lambda text: b" " + text.replace(b"\n", b"\n "),
    "blank lines": lambda text: b"\n" + text.replace(b"\n", b"\n\n \n"),
    "no final newline": bytes.rstrip,
}


@parametrize_header
@pytest.mark.parametrize("transform", WHITESPACE_VARIANTS.values(), ids=WHITESPACE_VARIANTS)
def test_whitespace_variants_are_equivalent(tmp_path, transform, header):
    read_model(write_file(tmp_path / "m.txt", transform(format_text(header=header)))).assert_equal()


@parametrize_header
@pytest.mark.parametrize("row", [0, 3])
@pytest.mark.parametrize(
    "token",
    [
        *["a\xa0b", "\u2009", "\x85", "a\u2028b", ". . .", "at name@x.com", "route 66", "2 500"],
        *['"', "#", "nan", "null", "NA", "1e5", "<html>", "PAR1"],
    ],
)
def test_unusual_tokens_are_preserved(tmp_path, token, row, header):
    words = [*WORDS[:row], token, *WORDS[row + 1 :]]
    model = read_model(write_file(tmp_path / "m.txt", format_text(words, header=header)))
    model.assert_equal(words)
    assert ("hold spaces" in model.notes) == (" " in token)


def test_numeric_word_does_not_increase_dimension(tmp_path):
    assert read_model(write_file(tmp_path / "m.txt", b"2 500 1 2 3\nb 4 5 6\n")).words == [
        "2 500",
        "b",
    ]


def test_row_without_word_is_skipped(tmp_path):
    model = read_model(write_file(tmp_path / "m.txt", b"a 1 2\n 3 4\nb 5 6\n"))
    assert (model.words, model.skipped) == (["a", "b"], [("", "empty word")])


def test_invalid_utf8_token_is_escaped_without_collision(tmp_path):
    words = ["caf\udcc3", "caf", "caf\\xc3", "caf\udcc4"]
    model = read_model(write_file(tmp_path / "m.bin", format_binary(words)))
    model.assert_equal(["caf\\xc3\ufffd", "caf", "caf\\xc3", "caf\\xc4\ufffd"])
    assert "escaped: 2" in model.notes


@parametrize_header
@pytest.mark.parametrize("row_index", [0, 2, 4])
@pytest.mark.parametrize(
    ("row", "expected_message"),
    [
        (b"bad 1 nan 3", "'nan' is not a number"),
        (b"bad 1 2 -inf", "infinity"),
        (b"bad 1 2 1e99", "too large"),
        (b"bad 1 2", "found 3 fields"),
        (b"bad 1  2", "found 3 fields"),
        (b"bad 1 two 3", "'two' is not a number"),
        (b"bad 0,1 0,2 0,3", "'0,1' is not a number"),
        (b"bad 1 2 3e", "'3e' is not a number"),
        (b"Vectors trained on my corpus", "'on' is not a number"),
        (b"bad 1 2 3next 4 5 6", "two rows"),
    ],
)
def test_invalid_row_error_names_line(tmp_path, row, expected_message, row_index, header):
    lines = format_text(header=header).splitlines()
    lines.insert(row_index + header, row)
    path = write_file(tmp_path / "m.txt", b"\n".join(lines))
    message = get_read_error(path)
    assert message.startswith(f"{path}, line {row_index + header + 1}: ")
    assert expected_message in message


def test_short_row_is_rejected_despite_compensating_long_row(tmp_path):
    path = write_file(tmp_path / "m.txt", b"3 3\na 1 2 3\nb 1 2\nc 1 2 3 4\n")
    assert "line 3" in get_read_error(path)


def test_truncated_file_error_names_line_or_row(tmp_path):
    assert "line 5" in get_read_error(write_file(tmp_path / "m.txt", format_text()[:-17]))
    assert "line 3" in get_read_error(write_file(tmp_path / "m.txt", b"9 2\na 1 2.25\nb 3 4.2"))
    assert "row 4" in get_read_error(write_file(tmp_path / "m.bin", format_binary()[:-3]))


def test_binary_nan_error_names_row(tmp_path):
    path = write_file(
        tmp_path / "m.bin", format_binary(matrix=np.where(MATRIX == 7, np.nan, MATRIX))
    )
    assert "row 3: the vector of 'Straße'" in get_read_error(path)


@pytest.mark.parametrize("content", [format_text(), format_binary()])
@pytest.mark.parametrize("header_count", [0, 2, 9])
def test_wrong_header_row_count_adds_note(tmp_path, content, header_count):
    model = read_model(write_file(tmp_path / "m", b"%d" % header_count + content[1:]))
    model.assert_equal()
    assert f"says {header_count} rows, but the file has 4" in model.notes


@pytest.mark.parametrize("content", [format_text(), format_binary(), format_binary(end=b"")])
@pytest.mark.parametrize("dim", [2, 5])
def test_wrong_header_dimension_is_rejected(tmp_path, content, dim):
    path = write_file(tmp_path / "m", b"4 %d" % dim + content[3:])
    assert str(path) in get_read_error(path)


def test_limit_stops_before_invalid_row(tmp_path):
    for content in (
        format_text() + b"bad 1\n",
        format_text() + b"bad 1 x 3\n",
        format_binary() + b"bad 1",
    ):
        model = read_model(write_file(tmp_path / "m", content), limit=4)
        model.assert_equal()
        assert model.notes == ""


def test_limit_suppresses_header_row_count_note(tmp_path):
    path = write_file(tmp_path / "m.txt", b"9" + format_text()[1:])
    assert read_model(path, limit=2).notes == ""


@parametrize_content
@pytest.mark.parametrize("block_bytes", [1, 7, 64])
def test_result_is_independent_of_block_size(tmp_path, monkeypatch, content, block_bytes):
    def iter_blocks(reader, offset):
        for start in range(offset, len(content), block_bytes):
            yield content[start : start + block_bytes]

    monkeypatch.setattr(Word2VecReader, "_iter_blocks", iter_blocks)
    read_model(write_file(tmp_path / "m", content)).assert_equal()


def test_line_numbers_and_progress_continue_across_blocks(tmp_path):
    row = b" 0.123456789" * 100 + b"\n"
    content = b"".join(b"w%d" % i + row for i in range(8000))
    path = write_file(tmp_path / "m.txt", content)
    progress = RecordingProgress()
    assert len(read_model(path, progress).words) == 8000
    assert len(progress.steps) > 1
    assert progress.steps[-1][1:] == (len(content), len(content))
    assert "line 8002" in get_read_error(write_file(path, content + b"\nshort 1\n"))


def test_overlong_binary_word_error_names_limit(tmp_path):
    path = write_file(tmp_path / "m.bin", format_binary([*WORDS[:2], "x" * 20_000, "z"]))
    assert "row 3: the word is longer than the limit of 16 KiB" in get_read_error(path)
    read_model(path, limit=2).assert_equal(WORDS[:2], MATRIX[:2])
