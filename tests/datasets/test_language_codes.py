import pytest

from morphdb.datasets.frequency import load_frequent_words
from morphdb.datasets.language_codes import list_related_languages, normalize_language_code


@pytest.mark.parametrize(
    "codes", ["nb no nob nor NB-no", "fil tl tgl", "he iw heb", "zh cmn zho", "sh hbs", "ar arb"]
)
def test_normalize_language_code_merges_aliases(codes):
    assert {normalize_language_code(code) for code in codes.split()} == {codes.split()[0]}


def test_serbo_croatian_codes_are_distinct_but_share_frequency_list():
    codes = [normalize_language_code(code) for code in ("hrv", "srp", "bos")]
    assert codes == ["hr", "sr", "bs"]
    assert {load_frequent_words(code).source for code in codes} == {"wordfreq:sh"}
    assert list_related_languages("sh", ["en", "hr", "sh"]) == ["hr"]
    assert list_related_languages("de", ["en", "hr"]) == []
