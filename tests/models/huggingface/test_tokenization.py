"""Tokenizers of each kind, exercised through the input embedding encoder."""

import numpy as np
import pytest
from support.checkpoint_files import serialize_tensors, write_files
from support.encoders import (
    RANDOM_MATRIX,
    encode_words,
    make_tokenizer,
    read_encoder_spec,
    save_input_embeddings,
)
from support.vector_files import read_model
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers


@pytest.fixture
def encode_with(tmp_path):
    """A function that saves a checkpoint with a tokenizer in `tmp_path`, and encodes words."""
    return lambda tokenizer, words: encode_words(
        read_encoder_spec(save_input_embeddings(tmp_path, tokenizer)), words
    )


def compute_mean(tokenizer, tokens):
    return RANDOM_MATRIX[list(map(tokenizer.token_to_id, tokens))].mean(axis=0)


@pytest.mark.parametrize(
    ("kind", "walked", "ox"),
    [
        ("wordpiece", ["walk", "##ed"], ["o", "##x"]),
        ("bytes", ["Ġwalk", "ed"], ["Ġ", "o", "x"]),
        ("unigram", ["▁walk", "ed"], ["▁", "o", "x"]),
    ],
)
def test_word_vector_is_mean_of_tokens_in_running_text(encode_with, kind, walked, ox):
    tokenizer = make_tokenizer(kind)
    tokenizer.enable_padding(length=20)
    tokenizer.enable_truncation(1)
    encoded = encode_with(tokenizer, ["walk", "walked", "ox", "", "z" * 65])
    assert encoded.token_boundaries == {"walk": [], "walked": [4], "ox": [1]}
    expected = [compute_mean(tokenizer, tokens) for tokens in (walked[:1], walked, ox)]
    actual = encoded.get_matrix("vectors", ["walk", "walked", "ox"])
    np.testing.assert_allclose(actual, expected, atol=1e-6)


def test_words_with_equal_tokens_have_equal_keys(encode_with, tmp_path):
    words = ["Haus", "café", "haus", "Walked", "walked", "talked", "走"]
    keys = encode_with(make_tokenizer("wordpiece"), words).token_keys
    assert [keys[word] for word in words[:3]] == ["haus", "cafe", "haus"]
    assert keys["Walked"] == keys["walked"] != keys["talked"]
    assert keys["walked"] not in read_model(tmp_path).words
    assert "走" not in keys


@pytest.mark.parametrize("kind", ["wordpiece", "bytes", "unigram"])
def test_special_token_string_is_tokenized_as_text(encode_with, kind):
    assert encode_with(make_tokenizer(kind), ["</s>"]).token_boundaries == {"</s>": [1, 2, 3]}


def test_no_space_is_prepended_if_normalizer_prepends_one(encode_with):
    tokenizer = make_tokenizer("unigram")
    tokenizer.pre_tokenizer = None
    steps = [normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]
    tokenizer.normalizer = normalizers.Sequence(steps)
    actual = encode_with(tokenizer, ["walked"]).vectors["vectors"]["walked"]
    np.testing.assert_allclose(actual, compute_mean(tokenizer, ["▁walk", "ed"]))


def test_word_with_unknown_character_is_missing_without_unk_token(encode_with):
    tokenizer = Tokenizer(models.BPE({"▁": 0, "a": 1, "▁a": 2}, [("▁", "a")]))
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    assert list(encode_with(tokenizer, ["aa", "aß"]).vectors["vectors"]) == ["aa"]


@pytest.mark.parametrize(("marker", "token"), [("▁", "café"), ("âĸģ", "cafÃ©")])
def test_start_marker_is_detected_with_metaspace_and_byte_level(tmp_path, marker, token):
    tokens = [marker + token, marker, "s", "Ġ", "<unk>"]
    tokenizer = Tokenizer(models.Unigram([(token, -1) for token in tokens], unk_id=4))
    steps = [pre_tokenizers.Metaspace(), pre_tokenizers.ByteLevel(False, use_regex=False)]
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(steps)
    read_model(save_input_embeddings(tmp_path, tokenizer)).assert_equal(["café"], RANDOM_MATRIX[:1])
    if marker == "âĸģ":
        encoded = encode_words(read_encoder_spec(tmp_path), ["cafés"])
        assert encoded.token_boundaries == {"cafés": [4]}


def test_added_token_is_word_only_if_it_has_row(tmp_path):
    tokenizer = make_tokenizer("wordpiece")
    size = tokenizer.get_vocab_size()
    tokenizer.add_tokens(["melted", "<think>", "rowless"])
    model = read_model(save_input_embeddings(tmp_path, tokenizer, RANDOM_MATRIX[: size + 2]))
    assert (model.words[-1], model.vectors[-1].tolist()) == ("melted", RANDOM_MATRIX[size].tolist())
    encoded = encode_words(read_encoder_spec(tmp_path), ["melted", "rowless"])
    assert list(encoded.vectors["vectors"]) == ["melted"]


@pytest.mark.parametrize("kind", ["wordpiece", "bytes"])
def test_legacy_files_are_equivalent_to_tokenizer_json(encode_with, tmp_path, kind):
    tokenizer, words = make_tokenizer(kind), ["Walked", "walked", "ox", "café", "talk"]
    expected = encode_with(tokenizer, words).get_matrix("vectors", words)
    expected_words = set(read_model(tmp_path).words)
    (tmp_path / "tokenizer.json").unlink()
    (tmp_path / "tokenizer_config.json").write_text('{"do_lower_case": true}')
    tokenizer.model.save(str(tmp_path))
    actual = encode_words(read_encoder_spec(tmp_path), words).get_matrix("vectors", words)
    assert np.array_equal(actual, expected)
    assert set(read_model(tmp_path).words) == expected_words


def test_sentencepiece_token_list_gives_whole_words_note_and_no_encoder(tmp_path):
    files = {
        "vocab.txt": "▁walk\r\ned\r\n▁talk\r\n".encode(),
        "model.safetensors": serialize_tensors({"wte.weight": RANDOM_MATRIX}),
    }
    model = read_model(write_files(tmp_path, files))
    model.assert_equal(["walk", "talk"], RANDOM_MATRIX[[0, 2]])
    assert "words of several tokens are missing" in model.notes
    assert model.metadata.encoder is None
