"""Tables written by pandas' `to_csv` and by R's `write.table` and `write.csv`."""

import csv
import io

import numpy as np
import pytest
from support.vector_files import MATRIX, format_text, get_read_error, read_model, write_file

EDGE_CASE_WORDS = [
    *["walk", "Straße", "the", "of", "and", "to", "in", "走", "word", "NA", "2019", "0.5"],
    *[
        ",",
        ";",
        '"',
        '""',
        '"hi"',
        '5"',
        "\\",
        '\\"',
        "a,b",
        "a;b",
        "1,000",
        "New York",
        "route 66",
    ],
]
VECTORS = (
    np.random.default_rng(0).normal(size=(len(EDGE_CASE_WORDS), 4)).round(3).astype(np.float32)
)
COLUMN_NAMES = {
    "none": None,
    "from 0": ["0", "1", "2", "3"],
    "from 1": ["1", "2", "3", "4"],
    "prefixed": ["V1", "V2", "V3", "V4"],
}
# The column names before and after the vector columns. The `index` column contains row numbers.
COLUMN_ORDERS = {
    "row names": ([""], []),
    "word first": (["word"], []),
    "index, word first": (["index", "word"], []),
    "word last": ([], ["word"]),
    "index, word last": (["index"], ["word"]),
}


def make_table(column_order, names, decimal="."):
    before, after = column_order
    rows = [["" if name == "index" else name for name in before] + names + after] if names else []
    for i, (word, vector) in enumerate(zip(EDGE_CASE_WORDS, VECTORS, strict=True)):
        numbers = [str(number).replace(".", decimal) for number in vector]
        outer_fields = [
            [str(i) if name == "index" else word for name in end] for end in column_order
        ]
        rows.append([*outer_fields[0], *numbers, *outer_fields[1]])
    return rows


def format_csv(rows, **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows(rows)
    return text.getvalue().encode()


@pytest.mark.parametrize("column_order", COLUMN_ORDERS.values(), ids=COLUMN_ORDERS)
@pytest.mark.parametrize("separator", ",;\t ")
def test_pandas_table_is_read_in_every_dialect(tmp_path, column_order, separator):
    for names in COLUMN_NAMES.values():
        for quoting in csv.QUOTE_MINIMAL, csv.QUOTE_ALL:
            for decimal in "." if separator == "," else ".,":
                content = format_csv(
                    make_table(column_order, names, decimal), delimiter=separator, quoting=quoting
                )
                read_model(write_file(tmp_path / "m.csv", content)).assert_equal(
                    EDGE_CASE_WORDS, VECTORS
                )


@pytest.mark.parametrize(
    "names", [COLUMN_NAMES["none"], COLUMN_NAMES["prefixed"], ["x", "y", "z", "t"]]
)
@pytest.mark.parametrize("separator", " \t,")
@pytest.mark.parametrize("numbered", [False, True])
def test_r_table_is_read_in_every_dialect(tmp_path, names, separator, numbered):
    """R omits the name of the row-name column, and escapes a quote with a backslash."""

    def escape_fields(texts):
        return ['"' + text.replace('"', '\\"') + '"' for text in texts]

    rows = [escape_fields(["word"] * numbered + names)] if names else []
    for i, (word, vector) in enumerate(zip(EDGE_CASE_WORDS, VECTORS, strict=True), 1):
        rows.append([*escape_fields([str(i)] * numbered + [word]), *map(str, vector)])
    content = "\n".join(map(separator.join, rows)).encode()
    read_model(write_file(tmp_path / "m.txt", content)).assert_equal(EDGE_CASE_WORDS, VECTORS)


@pytest.mark.parametrize("names", [b"0 1 2", b"1 2 3", b"V1 V2 V3", b"0 1 2 3", b"entry 0 1 2"])
def test_column_names_above_plain_rows_are_skipped(tmp_path, names):
    model = read_model(write_file(tmp_path / "m.txt", names + b"\n" + format_text(header=False)))
    model.assert_equal()
    assert ("columns' names" in model.notes) == (len(names.split()) == 4)  # ambiguous with a row


@pytest.mark.parametrize("content", [b"a 1 2 3\nb 0.5 1 2\n", b"0 1 2 3\n1 4 5 6\n"])
def test_first_row_of_consecutive_integers_is_not_column_names(tmp_path, content):
    assert read_model(write_file(tmp_path / "m.txt", content)).vectors[0].tolist() == [1, 2, 3]


@pytest.mark.parametrize("header", [True, False])
def test_quotes_in_plain_file_are_literal_unless_all_words_are_quoted(tmp_path, header):
    for words in ['"', '""""', '"hi"', '"a b"'], ["hi", '"hi"', '""', '"hi']:
        read_model(write_file(tmp_path / "m.txt", format_text(words, header=header))).assert_equal(
            words
        )
    quoted = format_text([f'"{word}"' for word in EDGE_CASE_WORDS[:8]], VECTORS[:8], header=header)
    read_model(write_file(tmp_path / "m.txt", quoted)).assert_equal(
        EDGE_CASE_WORDS[:8], VECTORS[:8]
    )


@pytest.mark.parametrize("separator", [",", ", ", ";"])
@pytest.mark.parametrize("end", ["\n", "{}\r\n", "\n{0}{0}{0}\n"])
def test_unquoted_table_tolerates_padding_and_trailing_separators(tmp_path, separator, end):
    words = ["a", '"', separator.strip(), "b c"]
    rows = [[word, *map(str, vector)] for word, vector in zip(words, MATRIX, strict=True)]
    text = "".join(separator.join(row) + end.format(separator.strip()) for row in rows)
    read_model(write_file(tmp_path / "m.csv", text.encode())).assert_equal(words)


@pytest.mark.parametrize(
    ("row", "expected_message"),
    [
        ("c,0.5,,2", "'' is not a number"),
        ("c,0.5,1,", "found 3 fields"),
        ("c,0.5,NA,2", "'NA' is not a number"),
        ("c,0.5,1 1,2", "'1 1' is not a number"),
        ("c,0.5,1,2,3", "more than 3 values"),
    ],
)
def test_invalid_table_row_error_names_line(tmp_path, row, expected_message):
    path = write_file(tmp_path / "m.csv", f",0,1,2\na,0.5,1,2\nb,0.5,1,3\n{row}\n".encode())
    assert get_read_error(path).startswith(f"{path}, line 4: ")
    assert expected_message in get_read_error(path)
    assert read_model(path, limit=2).words == ["a", "b"]


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        ("0,1,2\n0.1,0.2,0.3\n0.4,0.5,0.6\n", "without words"),
        ("word,count,0,1\na,70,0.1,0.2\nb,50,0.3,0.4\n", "column 'count'"),
        ("word,0,1,count\na,0.1,0.2,70\nb,0.3,0.4,50\n", "'count'"),
        ("word,V1,V2,count\na,0.1,0.2,70\nb,0.3,0.4,50\n", "'count'"),
        ("word,tag,x,y\na,N,0.1,0.2\nb,V,0.3,0.4\n", "spans several columns"),
        ("a\t0.1,0.2,0.3\nb\t0.4,0.5,0.6\n", "spans several columns"),
        ("a,0.1 0.2 0.3\nb,0.4 0.5 0.6\n", "spans several columns"),
        ('a,"0,1","0,2"\nb,"0,3","0,4"\n', "not vectors"),
        ('a,"[0.1, 0.2]"\nb,"[0.3, 0.4]"\n', "not vectors"),
    ],
)
def test_ambiguous_table_is_rejected(tmp_path, content, expected_message):
    assert expected_message in get_read_error(write_file(tmp_path / "m.csv", content.encode()))
