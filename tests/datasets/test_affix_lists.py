import pytest
from support.datasets import read_affixes

from morphdb.datasets.affix_lists import parse_affixes
from morphdb.errors import MorphDBError


@pytest.mark.parametrize(
    "content",
    [
        "-ed\n-ing\nun-\n",
        "-ed, -ing, un-",
        "-ed -ing un-",
        "Affixes for my study\n\n–ed\n'-ing\n Un- \n-ed\n",
        "Suffixes:\ned\ning\n\nPrefixes:\nun\n",
        "Suffix;Prefix\ned;\ning;un\n",
        "ed,suffix\ning,suffix\nun,prefix\n",
        "Meaning\tAffix\tCount\npast\t-ed\t3\nongoing\t-ing\t2\nnot\tun-\t1\n",
        "Type,Affix\nSuffix,ed\nSuffix,ing\nPrefix,un\n",
    ],
)
def test_read_affixes_accepts_hyphens_headings_and_type_cells(write_file, content):
    assert read_affixes(write_file(content)) == ["-ed", "-ing", "un-"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("-ed\nen\n", "line 2: 'en' could be a prefix or a suffix"),
        ("un-\n#NAME?\n", "line 2: #NAME. means that a spreadsheet"),
        ("-" + "a" * 41, "limit of 40 letters"),
        ("-um-\n", "not an affix"),
        ("affix\n", "no affixes"),
    ],
)
def test_read_affixes_rejects_invalid_list(write_file, content, message):
    with pytest.raises(MorphDBError, match=message):
        read_affixes(write_file(content))


def test_parse_affixes_normalizes_and_deduplicates():
    assert parse_affixes(["-ED", "un-", "-en > -ung", "-ed"]) == ["-ed", "un-", "-en>-ung"]
    assert parse_affixes("-ed") == ["-ed"]
    with pytest.raises(MorphDBError, match="got 0"):
        parse_affixes([])


def test_read_affixes_counts_each_affix_toward_limit(write_file):
    with pytest.raises(MorphDBError, match="limit of 2,000 affixes"):
        read_affixes(write_file("-a," * 2001 + "oops"))
