"""Subword extraction, the encoder of trained and adapted models, and its stored state."""

import io
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.encoders import encode_words

from morphdb.errors import MorphDBError
from morphdb.models.encoders import subword_state
from morphdb.models.encoders.subword_state import create_subword_spec
from morphdb.models.encoders.subwords import SubwordBlock, SubwordVocabulary, extract_subwords

WORDS = pl.Series(["walked", "talked", "größte", "a\0b"])
AFFIXES, STEMS = (SubwordVocabulary.from_words(WORDS, scheme) for scheme in ("ends", "stems"))
RNG = np.random.default_rng(1)
BLOCKS = [
    SubwordBlock(AFFIXES, RNG.standard_normal((len(AFFIXES), 3), np.float32), 1.0),
    SubwordBlock(STEMS, RNG.standard_normal((len(STEMS), 2), np.float32), 0.5),
]
SPEC = create_subword_spec(BLOCKS)


def get_vectors(spec, words, output="vectors"):
    return encode_words(spec, words, [output]).vectors[output]


def list_subwords(word, scheme):
    return sorted(extract_subwords(pl.Series([word]), scheme)["subword"])


@given(st.text("abäЖ東<", max_size=9))
def test_fasttext_scheme_matches_gensim_ngrams(word):
    from gensim.models.fasttext import compute_ngrams

    assert list_subwords(word, "fasttext") == sorted(compute_ngrams(word, 3, 6))


def test_spelling_scheme_extracts_affixes_shape_word_and_trigrams():
    affixes = ["-e", "-te", "-ute", "-äute", "-häute", "+h", "+hä", "+häu"]
    assert list_subwords("Häute", "spelling") == sorted([*affixes, "?Xx", "=häute", "~äut"])


@pytest.mark.parametrize(
    ("word", "shape"), [("3.50", "9.9"), ("e-mail", "x-x"), ("東京", "x"), ("घरों", "x")]
)
def test_word_shape_collapses_letters_and_digits(word, shape):
    assert f"?{shape}" in list_subwords(word, "ends")


def test_encode_words_returns_scaled_sum_of_known_subwords():
    vectors = get_vectors(SPEC, ["Walker", "größer", "a\0b", "东", ""])
    assert list(vectors) == ["Walker", "größer", "a\0b"]
    for word, vector in vectors.items():
        expected = []
        for block in BLOCKS:
            rows = dict(zip(block.vocabulary.subwords, block.vectors, strict=True))
            subwords = list_subwords(word, block.vocabulary.scheme)
            total = sum(rows.get(subword, 0) for subword in subwords)
            expected += list(block.norm * total / np.linalg.norm(total))
        np.testing.assert_allclose(vector, expected, atol=1e-3)


def test_create_subword_spec_keeps_most_frequent_subwords_above_size_limit(monkeypatch):
    monkeypatch.setattr(subword_state, "MAX_VECTOR_BYTES", 8)  # two int16 vectors of dimension 2
    spec = create_subword_spec(BLOCKS[1:])
    assert list(get_vectors(spec, ["walk", "balked", "größte"])) == ["balked"]


def rewrite_state(save=np.savez, **arrays):
    state = io.BytesIO()
    save(state, **{**np.load(io.BytesIO(SPEC.state)), **arrays})
    return state.getvalue()


CORRUPT_STATES = {
    "missing": None,
    "truncated": SPEC.state[:-40],
    "overwritten": SPEC.state[:300] + bytes(50) + SPEC.state[350:],
    "compressed": rewrite_state(np.savez_compressed),
    "pickle": rewrite_state(**{"0-vectors": np.array([print], dtype=object)}),
    "scheme": rewrite_state(**{"0-scheme": np.array("syllables")}),
    "length": rewrite_state(**{"0-length": np.array([1.0, 2.0])}),
    "shape": rewrite_state(**{"0-vectors": np.zeros((2, 3), np.int16)}),
    "sizes": rewrite_state(**{"0-sizes": np.ones(len(AFFIXES)) / 2}),
    "nan": rewrite_state(**{"0-steps": np.full(len(AFFIXES), np.nan)}),
    "letters": rewrite_state(**{"0-letters": np.full(9, 255, np.uint8)}),
}


def test_load_blocks_accepts_rewritten_state():
    assert len(subword_state.load_blocks(rewrite_state())) == len(BLOCKS)


@pytest.mark.parametrize("corruption", CORRUPT_STATES)
def test_open_encoder_rejects_corrupt_state(corruption):
    with pytest.raises(MorphDBError, match="corrupt"):
        get_vectors(replace(SPEC, state=CORRUPT_STATES[corruption]), ["walk"])
