"""The selection of held-out words."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from morphdb.training.held_out import find_held_out_words, is_held_out

LEMMAS = [f"lemma{index}" for index in range(20_000)]
HELD_OUT = next(filter(is_held_out, LEMMAS))
TRAINING = next(lemma for lemma in LEMMAS if not is_held_out(lemma))


def test_is_held_out_selects_a_tenth_of_lemmas():
    assert sum(map(is_held_out, LEMMAS)) == pytest.approx(2000, abs=130)


@pytest.mark.parametrize(
    ("lower", "upper"), [("Straße", "STRASSE"), ("ılık", "ILIK"), ("iyi", "İYİ")]
)
def test_is_held_out_ignores_case(lower, upper):
    assert all(is_held_out(lower + lemma) == is_held_out(upper + lemma) for lemma in LEMMAS[:100])


def test_find_held_out_words_uses_any_lemma_of_any_case_variant():
    lemmas = [("a", HELD_OUT), ("A", TRAINING), ("b", TRAINING), ("c", TRAINING), ("c", HELD_OUT)]
    lemmas += [("d", None), ("d", HELD_OUT)]
    assert find_held_out_words(lemmas) == {"a", "A", "c", "d"}


def test_find_held_out_words_hashes_the_word_only_without_a_lemma():
    assert find_held_out_words([(HELD_OUT, None), (TRAINING, None)]) == {HELD_OUT}
    assert find_held_out_words([(HELD_OUT, TRAINING)]) == set()


def test_find_held_out_words_propagates_from_roots_to_words_without_lemmas():
    pairs = [("b", "c"), (HELD_OUT, "b"), (HELD_OUT, "lemmatised"), ("c", "b"), (TRAINING, "e")]
    assert find_held_out_words([("lemmatised", TRAINING)], pairs) == {HELD_OUT, "b", "c"}
    assert find_held_out_words([], [(TRAINING, HELD_OUT)]) == set()


@given(st.sets(st.integers(0, 299)))
def test_find_held_out_words_is_independent_of_other_words(indices):
    word_lemmas = [(f"form{index}", LEMMAS[index // 3]) for index in range(300)]
    subset = [word_lemmas[index] for index in indices]
    expected = find_held_out_words(word_lemmas) & {word for word, _ in subset}
    assert find_held_out_words(subset) == expected
