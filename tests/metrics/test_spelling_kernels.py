from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from morphdb.metrics.spelling_kernels import build_kernels, count_character_ngrams, hash_words


def list_features(word):
    """Return each kernel's features of `word`, by brute force."""
    padded = f"<{word}>"
    features = {"1-grams": list(word), "letter counts": list(word), "length": [len(word)]}
    for n in range(2, 9):
        features[f"{n}-grams"] = [padded[i : i + n] for i in range(max(len(padded) - n + 1, 1))]
    for n in range(1, 9):
        features |= {f"first {n}": [word[:n]], f"last {n}": [word[-n:]]}
    return features | {
        "letters from the start": list(enumerate(word)),
        "letters from the end": list(enumerate(reversed(word))),
        "all prefixes": [word[: n + 1] for n in range(len(word))],
        "all suffixes": [word[n:] for n in range(len(word))],
    }


def compute_inner_product(left, right):
    left, right = Counter(left), Counter(right)
    return sum(left[feature] * right[feature] for feature in left)


@settings(max_examples=20)
@given(st.lists(st.text("abA大", min_size=1, max_size=11), min_size=1, max_size=6))
def test_kernels_equal_brute_force(words):
    features = [list_features(word) for word in words]
    kernels = build_kernels(words)
    assert {kernel.name for kernel in kernels} == set(features[0])
    for kernel in kernels:
        lists = [word_features[kernel.name] for word_features in features]
        products = np.array([[compute_inner_product(a, b) for b in lists] for a in lists])
        squared_norms = products.diagonal()
        is_cosine = kernel.name != "letter counts"
        divisor = (
            np.outer(squared_norms, squared_norms) ** 0.5 if is_cosine else squared_norms.mean()
        )
        expected = products / divisor
        assert (kernel.features @ kernel.features.T).toarray() == pytest.approx(expected, abs=1e-6)


def test_hash_words_depends_only_on_the_word():
    hashes = hash_words(["ab", "ba", "abb", "Ab"])
    assert len(set(hashes)) == 4 and hash_words(["ba"])[0] == hashes[1]


def test_count_character_ngrams_counts_unigrams_and_bigrams_in_bounded_width():
    counts = count_character_ngrams(["abab", "ba", "c"])
    assert (counts @ counts.T).tolist() == [[15, 5, 0], [5, 5, 0], [0, 0, 3]]
    counts = count_character_ngrams([chr(0x4E00 + i) + chr(0x4E00 + i // 2) for i in range(3000)])
    assert counts.shape == (3000, 1024) and (counts.sum(1) == 5).all()
