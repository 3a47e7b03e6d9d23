from random import Random

import pytest
import wordfreq
from support.synthetic import make_roots

from morphdb.datasets.frequency import get_other_frequencies
from morphdb.datasets.language_check import describe_unknown_words, find_language_mismatch


def sample_words(language, start, stop, count=300):
    return Random(0).sample(wordfreq.top_n_list(language, stop)[start:], count)


@pytest.mark.parametrize(("actual", "assumed"), [("de", "en"), ("fr", "en"), ("en", "de")])
def test_find_language_mismatch_names_better_language(actual, assumed):
    words = [word.capitalize() for word in sample_words(actual, 0, 10_000, 60)]
    assert find_language_mismatch(words, assumed)[1] == actual
    assert find_language_mismatch(words, actual) is None


def test_find_language_mismatch_accepts_rare_derived_and_nonce_words():
    rare_words = sample_words("en", 60_000, 200_000)
    derivations = [f"un{word}ishness" for word in sample_words("en", 1_000, 5_000)]
    with_loans = sample_words("en", 30_000, 60_000) + sample_words("fr", 0, 5_000, 60)
    for words in rare_words, derivations, with_loans, make_roots(600), ["1", "?"]:
        assert find_language_mismatch(words, "en") is None


def test_find_language_mismatch_detects_alphabet_of_unlisted_language():
    words = [f"სახლ{letter}" for letter in "აბგდევზთიკლმ"]
    assert "foreign letters in 100%" in find_language_mismatch(words, "en")[0]
    assert find_language_mismatch(words, "ka") is None


def test_find_language_mismatch_detects_running_text_without_common_words():
    terms = make_roots(600)
    assert "only 0% of its text" in find_language_mismatch(terms, "en", is_running_text=True)[0]
    domain_text = terms + ["the", "of", "is"] * 100
    assert find_language_mismatch(domain_text, "en", is_running_text=True) is None


def test_describe_unknown_words_notes_only_unlisted_words():
    assert "lists only 0%" in describe_unknown_words(make_roots(300), "en")[0]
    assert describe_unknown_words(sample_words("en", 60_000, 200_000, 400), "en") == []


def test_get_other_frequencies_equals_wordfreq():
    words = wordfreq.top_n_list("de", 3_000)[::7]
    frequencies = get_other_frequencies(words, "en")
    assert "en" not in frequencies
    assert frequencies["de"] == {
        word: wordfreq.get_frequency_dict("de", "small")[word] for word in words
    }
