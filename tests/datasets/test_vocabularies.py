import pytest
from support.datasets import read_vocabulary

from morphdb.errors import MorphDBError

WORDS = ["the", "word", "null", "Glück", "true"]


def format_lines(template):
    return "".join(template.format(word=word, n=1500 - i) + "\n" for i, word in enumerate(WORDS))


@pytest.mark.parametrize(
    "content",
    [
        format_lines("{word}"),
        format_lines(" {word}\xa0\n") + "the\n",
        "Word\n" + format_lines('"{word}"'),
        "My word list\n\n" + format_lines("{word}"),
        "My word list\nWORDS\n" + format_lines("{word}"),
        format_lines("{word},{n}"),
        format_lines("{word} {n:,}"),
        format_lines("{n}\t{word}"),
        format_lines("{word},,"),
        "Wort;Anzahl\n" + format_lines("{word};{n},5"),
        "Top words, 2024\nId,POS,Word\n" + format_lines("{n},noun,{word}"),
        "word,count\n" + format_lines("{word},{n}") + "Total,7490\n",
        "```\n" + format_lines("{word}\0") + "```\n",
    ],
)
def test_read_vocabulary_detects_title_header_and_count_columns(write_file, content):
    assert read_vocabulary(write_file(content)).words == WORDS


@pytest.mark.parametrize(
    "words",
    [
        ["the", ",", '"', "1,000", "of", ";", "'s", "#", "a", "in", "to", "2"],
        ["ice cream", "walk", "New York", "run", "go"],
    ],
)
def test_read_vocabulary_preserves_punctuation_and_phrases(write_file, words):
    assert read_vocabulary(write_file("\n".join(words))).words == words


def test_read_vocabulary_distinguishes_header_from_entry(write_file):
    assert read_vocabulary(write_file("word\nNew York\nice cream\n")).words == [
        "New York",
        "ice cream",
    ]
    assert read_vocabulary(write_file("word,9\nwalk,3\n")).words == ["word", "walk"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no words"),
        ("word,count\na,1\nb,n/a\nc,9\n", "line 3: .* no number"),
        ("12\n13\n", "no column of words"),
        ("the,det\nword,noun\nrun,verb\n", "2 columns contain text"),
        ("the\nof\nwalk\twalked\nin\n", "line 3"),
    ],
)
def test_read_vocabulary_rejects_ambiguous_table(write_file, content, message):
    with pytest.raises(MorphDBError, match=message):
        read_vocabulary(write_file(content))


@pytest.mark.parametrize(
    "content",
    [
        'word,count\nthe,"1,200"\nzoo,9\nof,950\n',
        "Rank;Word\n3;zoo\n1;the\n2;of\n",
        "of\t950\nthe\t1200\nzoo\t9\n",
        "of 2\nthe 1\nzoo 3\n",
        "Word,FREQcount,CDcount\nof,950,8\nthe,1200,7\nzoo,9,9\n",
        ",word,zipf\n1,of,1.4\n2,the,1.7\n3,zoo,0.5\n",
        "the\t3\nof\t2\nzoo\t3\n",
    ],
)
def test_read_vocabulary_sorts_by_counts_or_ranks(write_file, content):
    assert read_vocabulary(write_file(content)).words == ["the", "of", "zoo"]
