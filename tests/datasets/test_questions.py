import pytest
from support.datasets import read_pairs, read_triples

from morphdb.errors import MorphDBError


def test_read_questions_preserves_listed_questions(write_file):
    pair_set = read_pairs(write_file(": one\na as b bs\na as b bs\nb bs a ax\n: two\na as c c\n"))
    assert pair_set.pairs[:, :4].rows() == [
        ("one", 0, "a", "as"),
        ("one", 1, "b", "bs"),
        ("one", 2, "a", "ax"),
        ("two", 3, "a", "as"),
        ("two", 4, "c", "c"),
    ]
    assert pair_set.questions.rows() == [(0, 1), (0, 1), (1, 2), (3, 4)]


QUESTIONS = ["walk walked jump jumped", "jump jumped walk walked"]


@pytest.mark.parametrize(
    ("header", "template", "relation"),
    [
        (",type,word1,word2,word3,target\n", "7,past,{},{},{},{}\n", "past"),
        ("A;B;C;D\n", "{};{};{};{}\n", "file"),
        ("", "{}\t{}\t{}\t{}\n", "file"),
        ("", "past,{},{},{},{}\n", "past"),
        (
            "row_id,category,word_one,word_two,word_three,word_four\n",
            "1,past,{},{},{},{}\n",
            "past",
        ),
    ],
)
def test_read_questions_accepts_table(write_file, header, template, relation):
    path = write_file(
        header + "".join(template.format(*question.split()) for question in QUESTIONS)
    )
    assert read_triples(path) == [(relation, "walk", "walked"), (relation, "jump", "jumped")]
    assert read_pairs(path).questions.rows() == [(0, 1), (1, 0)]


def test_read_questions_detects_unrecognised_header(write_file):
    rows = [question.replace(" ", ",") for question in QUESTIONS * 2]
    pair_set = read_pairs(write_file("\n".join(["a,a*,b,b*", *rows])))
    assert (pair_set.pairs["root"].to_list(), len(pair_set.questions)) == (["walk", "jump"], 4)
    assert "Took a, a*, b, b* for a header" in pair_set.notes[0]
    labelled = [f"{row},{label}" for label in ("x", "y") for row in rows]
    pair_set = read_pairs(write_file("\n".join(["a,b,c,d,Thema", *labelled])))
    assert pair_set.pairs["relation"].to_list() == ["x", "x", "y", "y"]


def test_read_pairs_merges_directory_of_question_files(write_file):
    write_file("\n".join(QUESTIONS), "set/a.txt")
    directory = write_file("do undo tie untie", "set/b.txt").parent
    pair_set = read_pairs(directory)
    assert pair_set.questions.rows() == [(0, 1), (1, 0), (2, 3)]
    assert pair_set.pairs.row(3) == ("b", 3, "tie", "untie", "prefix")
    write_file("cat,cats", "set/c.txt")
    with pytest.raises(MorphDBError, match="Pass them separately"):
        read_pairs(directory)
