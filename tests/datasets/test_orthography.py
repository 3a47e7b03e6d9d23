import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from morphdb.datasets import orthography


@given(st.text("aIİıΣσςßẞΐﬁǅ ё", max_size=6), st.sampled_from(["en", "tr", "de"]))
def test_series_functions_agree_with_lowercase_word_and_fold_word(word, language):
    words = pl.Series([word, orthography.fold_word(word, language)])
    assert orthography.lowercase_words(words, language)[0] == orthography.lowercase_word(
        word, language
    )
    assert orthography.compute_folded_keys(words, language).n_unique() == 1
