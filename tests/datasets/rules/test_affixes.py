from hypothesis import given
from hypothesis import strategies as st
from support.datasets import generate_triples

from morphdb.datasets.rules.generation import ENGLISH_AFFIXES


@given(st.lists(st.text("ensy", min_size=1, max_size=4), unique=True, min_size=10, max_size=60))
def test_literal_rule_equals_brute_force(words):
    expected = [
        (affix, root, word)
        for affix in ENGLISH_AFFIXES
        for word in words
        for root in words
        if affix.replace("-", root) == word
    ]
    assert generate_triples(words, "literal") == expected
