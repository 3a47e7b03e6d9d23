import polars as pl
import pytest
from support.datasets import read_lexicon

from morphdb.errors import MorphDBError


def test_read_lexicon_requires_integer_counts(write_file):
    assert read_lexicon(write_file("Tag;Word;Count\nN;a;2.0\n")).tags.rows() == [("a", "N", 2)]
    with pytest.raises(MorphDBError, match="line 2"):
        read_lexicon(write_file("word;tag;count\na;N;1.000\n"))


def test_read_lexicon_sums_frame_counts_and_rejects_negative_ones():
    tags = pl.DataFrame({"word": ["a", "a"], "tag": ["N|PL", "PL;N"], "count": [2, 3]})
    assert read_lexicon(tags).tags.rows() == [("a", "N|PL", 5)]
    with pytest.raises(MorphDBError, match=r"row 0: .*-2"):
        read_lexicon(tags.with_columns(-pl.col("count")))
