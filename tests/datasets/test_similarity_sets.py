import polars as pl
import pytest
from support.datasets import read_similarity

from morphdb.datasets import similarity_sets
from morphdb.errors import MorphDBError

PAIRS = [("sun", "moon", 7.5), ("word", "Glück", 0.0), ("sun", "moon", 10.0)]


@pytest.mark.parametrize(
    ("header", "template"),
    [
        ("word1\tword2\tPOS\tSimLex999\tconc(w1)\n", "{}\t{}\tN\t{}\t4.1\n"),
        ("Word 1,Word 2,Human (mean),1,2\r\n", "{},{},{},9,8\r\n"),
        ("Word 1,Word 2,#1,#2,Average Score\r", "{},{},9,8,{}\r"),
        ("# A set\n# Word 1\tWord 2\tHuman (mean)\n", "{}\t{}\t{}\n"),
        (",word1,word2,similarity\n", "0,{},{},{}\n"),
        ("score,word1,word2\n", "{2},{0},{1}\n"),
        ("Wort 1;Wort 2;Wert\n", "{};{};{}\n"),
        ("", "{} {} {:.6f}\n"),
        ("", "{}-n {}-j {:.6f}\n"),
        ("", "{}\t{}\t{}\t7\t8\t9\n"),
        ("", "{}\t{}\tV\t{}\tNONE\n"),
    ],
)
def test_read_similarity_accepts_published_formats(write_file, header, template):
    path = write_file(header + "".join(template.format(*pair) for pair in PAIRS))
    assert read_similarity(path).pairs.rows() == PAIRS


def test_read_similarity_accepts_frame_and_decimal_comma(write_file):
    frame = pl.DataFrame(PAIRS, schema=["word_a", "word_b", "score"], orient="row")
    assert read_similarity(frame).pairs.equals(frame)
    assert read_similarity(write_file("a;b;7,5\nc;d;1\n")).pairs["score"].to_list() == [7.5, 1]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("walk,walked\n", "no scored pairs"),
        ("a,b,1\nc,d,nan\ne,f\n", "line 2.*\n.*line 3"),
        ("word1,word2,x,y\na,b,1,2\nc,d,3,4\n", "Name them word1, word2 and score"),
        ("word1,word2,score\na,b,n/a\nc,d,1\ne,f,2\n", "line 2"),
        ("word1,word2,score\na,b,1\nc,d,7,35\n", "line 3"),
        ("a,b,1\nc,d,1\n", "1 distinct score"),
        ("a,b,1\n" * 5, "limit of 4 rows"),
    ],
)
def test_read_similarity_rejects_invalid_table(write_file, monkeypatch, content, message):
    monkeypatch.setattr(similarity_sets, "MAX_PAIRS", 4)
    with pytest.raises(MorphDBError, match=message):
        read_similarity(write_file(content))


def test_read_similarity_reports_unrecognised_score_column(write_file):
    assert (
        "'id' was read as" in read_similarity(write_file("word1,word2,id\na,b,1\nc,d,2\n")).notes[0]
    )
