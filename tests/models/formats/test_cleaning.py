"""Validation, repair and deduplication of rows."""

from contextlib import nullcontext

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.vector_files import MATRIX, WORDS, get_read_error, read_model

from morphdb.errors import MorphDBError
from morphdb.models.formats.cleaning import CleaningReader, WordHashSet
from morphdb.models.metadata import EncoderSpec, ModelMetadata
from morphdb.models.source import ModelReader, ReadOptions, VectorBatch


def create_reader(raw_reader, **options):
    return CleaningReader(nullcontext(raw_reader), "m", ReadOptions(**options))


def test_nfc_normalization_precedes_deduplication():
    model = read_model((["cafe\u0301", "tea", "café", "tea"], MATRIX))
    model.assert_equal(["café", "tea"], MATRIX[:2])
    assert model.skipped == [("café", "duplicate"), ("tea", "duplicate")]
    assert "(NFC): 1" in model.notes


def test_zero_vectors_are_skipped():
    model = read_model((WORDS, MATRIX * np.array([[1], [0], [-0.0], [1]])))
    model.assert_equal(["walk", "走"], MATRIX[[0, 3]])
    assert model.skipped == [("walked", "zero vector"), ("Straße", "zero vector")]


def test_model_without_usable_rows_is_rejected():
    assert "4 skipped as 'zero vector'" in get_read_error((WORDS, MATRIX * 0))
    assert "such as 'walk'. Check --key-pattern" in get_read_error(
        (WORDS, MATRIX), key_pattern="x(.+)"
    )


def test_key_pattern_extracts_first_group():
    keys = ["walk_VERB", "walk_NOUN", "</s>", "ice_cream_NOUN"]
    model = read_model((keys, MATRIX), key_pattern="(.+)_[A-Z]+")
    model.assert_equal(["walk", "ice_cream"], MATRIX[[0, 3]])
    assert model.skipped == [("walk", "duplicate"), ("</s>", "key pattern")]
    keys = ["/c/de/rot", "/c/en/rot", "/c/en/", "/c/en/red"]
    read_model((keys, MATRIX), key_pattern="/c/en/(.*)").assert_equal(
        ["rot", "red"], MATRIX[[1, 3]]
    )


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ({"key_pattern": "(a"}, "regular expression"),
        ({"key_pattern": "a"}, "capturing group"),
        ({"limit": 0}, "at least 1"),
    ],
)
def test_invalid_read_options_are_rejected(options, expected_message):
    assert expected_message in get_read_error((WORDS, MATRIX), **options)


def test_limit_selects_first_rows():
    read_model((WORDS, MATRIX), limit=2).assert_equal(WORDS[:2], MATRIX[:2])
    read_model((WORDS, MATRIX), limit=9).assert_equal()


def test_aliases_are_reindexed_after_rows_are_skipped():
    vectors = np.array([[0, 0], [1, 1], [2, 2], [3, 3], [4, 4]])
    aliases = [("Zero", 0), ("A", 1), ("other", 2), ("b", 2), ("B", 3), ("C", 4)]
    raw_batch = VectorBatch(["zero", "a", "a", "b", "c"], vectors, aliases=aliases)
    [batch] = create_reader(ModelReader([raw_batch]), limit=4).iter_batches()
    assert batch.words == ["a", "other", "b"]
    assert batch.vectors[:, 0].tolist() == [1, 2, 3]
    assert batch.aliases == [("A", 0), ("B", 2)]
    assert {word for word, _ in batch.skipped} == {"zero", "Zero", "a", "b"}


def test_empty_model_is_valid_only_with_encoder():
    metadata = ModelMetadata(encoder=EncoderSpec(kind="function"))
    reader = create_reader(ModelReader(metadata=metadata))
    assert (list(reader.iter_batches()), reader.metadata) == ([], metadata)
    with pytest.raises(MorphDBError, match="no rows"):
        list(create_reader(ModelReader(metadata=ModelMetadata(parent="base"))).iter_batches())


@given(st.lists(st.lists(st.text("ab扡", max_size=3), max_size=12), max_size=12))
def test_word_hash_set_matches_builtin_set(batches):
    hash_set, reference = WordHashSet(), set()
    for words in [["ab", "扡"], *batches]:
        expected = [word not in reference and not reference.add(word) for word in words]
        assert hash_set.add_words(words).tolist() == expected
