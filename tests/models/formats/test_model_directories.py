"""Transformer checkpoints and spaCy pipelines on disk."""

import json
import sys

import numpy as np
import pytest
from support.checkpoint_files import (
    BERT_VECTORS,
    BERT_WORDS,
    EMBEDDING_MATRIX,
    WORDPIECE_TOKENS,
    make_bert_files,
    serialize_tensors,
    serialize_tokenizer,
    write_files,
)
from support.vector_files import MATRIX, get_read_error, read_model


@pytest.mark.parametrize("dtype", ["F32", "F16", "BF16"])
def test_wordpiece_checkpoint_yields_whole_word_tokens(tmp_path, dtype):
    read_model(write_files(tmp_path, make_bert_files(dtype))).assert_equal(BERT_WORDS, BERT_VECTORS)


def test_byte_level_tokens_are_decoded(tmp_path):
    tokens = ["ed", "Ġwalk", "Ġ", "ĠcafÃ©", "ĠcafÃ", "ĠĠ", "ĠStraÃŁe", "<|endoftext|>"]
    files = {
        "tokenizer.json": serialize_tokenizer(tokens),
        "model.safetensors": serialize_tensors(
            {"wpe.weight": -EMBEDDING_MATRIX, "wte.weight": EMBEDDING_MATRIX}
        ),
    }
    read_model(write_files(tmp_path, files)).assert_equal(
        ["walk", "café", "Straße"], EMBEDDING_MATRIX[[1, 3, 6]]
    )


def test_sentencepiece_checkpoint_is_read_from_shards(tmp_path):
    vocab = [[token, 0.0] for token in ["<pad>", "▁", "▁walk", "ed", "▁▁", "▁走"]]
    decoder = {"type": "Metaspace", "replacement": "▁"}
    shards = {"lm_head.weight": "1.safetensors", "model.embed_tokens.weight": "2.safetensors"}
    files = {
        "tokenizer.json": json.dumps({"decoder": decoder, "model": {"vocab": vocab}}).encode(),
        "model.safetensors.index.json": json.dumps({"weight_map": shards}).encode(),
        "2.safetensors": serialize_tensors({"model.embed_tokens.weight": EMBEDDING_MATRIX}),
    }
    read_model(write_files(tmp_path, files)).assert_equal(["walk", "走"], EMBEDDING_MATRIX[[2, 5]])


def test_end_of_word_suffix_is_stripped(tmp_path):
    files = make_bert_files() | {
        "tokenizer.json": serialize_tokenizer(["wal", "a</w>"], end_of_word_suffix="</w>")
    }
    read_model(write_files(tmp_path, files)).assert_equal(["a"], EMBEDDING_MATRIX[[1]])


def test_bert_checkpoint_falls_back_to_vocab_txt(tmp_path):
    files = make_bert_files() | {"vocab.txt": "\n".join(WORDPIECE_TOKENS[:-1]).encode()}
    del files["tokenizer.json"]
    read_model(write_files(tmp_path, files)).assert_equal(BERT_WORDS, BERT_VECTORS)


@pytest.mark.parametrize(
    ("name", "content", "expected_message"),
    [
        ("model.safetensors", make_bert_files("I8")["model.safetensors"], "quantised"),
        (
            "model.safetensors",
            serialize_tensors({"wte.weight": EMBEDDING_MATRIX})[:-60],
            "truncated",
        ),
        ("model.safetensors", serialize_tensors({"wte.weight": EMBEDDING_MATRIX[:3]}), "too few"),
        ("model.safetensors", serialize_tensors({"conv.weight": EMBEDDING_MATRIX}), "no tensor"),
        ("model.safetensors", b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        ("model.safetensors", b"<html>Not found", "not in safetensors"),
        ("tokenizer.json", b"[]", "tokenizer"),
        ("tokenizer.json", serialize_tokenizer(["a"]), "where words begin"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_checkpoint_is_rejected(tmp_path, name, content, expected_message):
    message = get_read_error(write_files(tmp_path, make_bert_files() | {name: content}))
    assert expected_message in message.replace(str(tmp_path), "")


def test_spacy_keys_that_share_row_become_aliases(tmp_path):
    spacy = pytest.importorskip("spacy")
    vocab = spacy.vocab.Vocab()
    vocab.vectors = spacy.vectors.Vectors(strings=vocab.strings, data=MATRIX)
    # `agent` is one of spaCy's built-in symbols, whose keys aren't hashes.
    for word, row in [("The", 2), ("NASA", 0), ("the", 2), ("agent", 3), ("THE", 2), ("\n", 1)]:
        vocab.vectors.add(vocab.strings.add(word), row=row)
    (tmp_path / "pipeline").mkdir()
    vocab.to_disk(tmp_path / "pipeline/vocab")
    for directory in tmp_path, tmp_path / "pipeline":
        model = read_model(directory)
        model.assert_equal(["the", "NASA", "agent"], MATRIX[[2, 0, 3]])
        assert model.aliases == {"The": "the", "THE": "the"}

    with (tmp_path / "pipeline/vocab/vectors").open("wb") as file:
        np.save(file, MATRIX[:2])
    assert "corrupt" in get_read_error(tmp_path)
    spacy.vocab.Vocab().to_disk(tmp_path / "pipeline/vocab")
    assert "has no vectors" in get_read_error(tmp_path)


def test_spacy_model_without_spacy_reports_install_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "spacy.strings", None)
    (tmp_path / "vocab").mkdir()
    (tmp_path / "vocab/strings.json").write_text("[]")
    assert "pip install spacy" in get_read_error(tmp_path)
