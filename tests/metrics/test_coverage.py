import pytest
from support.vectors import make_index, make_match

from morphdb.datasets.frequency import load_frequent_words
from morphdb.metrics.coverage import explain_low_coverage

PAST = "walk:walked,jump:jumped"
FORMS = ["walk", "walked", "jump", "jumped"]


@pytest.mark.parametrize(
    "words, pairs, cause",
    [
        (["walk", "jump"], PAST, "all 2 roots and none of their forms"),
        (["/c/de/hund", *(f"/c/en/{word}" for word in FORMS)], PAST, "'^/c/en/(.+)$'"),
        (["/c/de/hund"], PAST, "no key has the language code 'en'"),
        ([f"▁{word}" for word in FORMS], PAST, "look like ▁walk"),
        ([f"{word}|VERB" for word in FORMS], PAST, "look like walk|VERB"),
        (["дом", "дома"], PAST, "Cyrillic script, and the pairs in Latin"),
        (FORMS, "walk1:walked,jump+er:jumped", "contain characters"),
        (FORMS, "walk:has walked,jump:has jumped", "multiword"),
        (["wálk", "júmp"], PAST, "other accents"),
        (FORMS, "sing:sang", "only 4 words"),
        ([f"w{i}" for i in range(2000)], PAST, "only 0 of the 100 most frequent"),
        (3000, "ossify:ossified", "are rare in 'en'"),
    ],
)
def test_explain_low_coverage_names_cause(words, pairs, cause):
    index = make_index(load_frequent_words("en").words[:words] if isinstance(words, int) else words)
    message = explain_low_coverage(make_match(index, pairs), index)
    assert cause in message and ("another language" in message) == ("most frequent" in cause)


def test_explain_low_coverage_names_row_limit_only_if_pairs_are_missing():
    index = make_index(FORMS)
    message = explain_low_coverage(make_match(index, "sing:sang"), index, has_row_limit=True)
    assert "--limit" in message
    assert explain_low_coverage(make_match(index, PAST), index, has_row_limit=True) is None
