"""Equality with `AutoTokenizer`, with and without transformers."""

import json
import sys

import numpy as np
import pytest
from support.checkpoint_files import serialize_tensors, write_files, write_json_files
from support.encoders import (
    RANDOM_MATRIX,
    encode_words,
    make_tokenizer,
    read_encoder_spec,
    save_input_embeddings,
)
from support.tokenizer_files import TOKENIZER_WRITERS, write_tokenizer_files
from support.vector_files import get_read_error, read_model
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

from morphdb.models.huggingface import tokenizer_classes
from morphdb.models.huggingface.checkpoint import Checkpoint
from morphdb.models.huggingface.tokenizer_loading import (
    list_tokenizer_notes,
    load_auto_tokenizer,
    load_word_tokenizer,
    wrap_tokenizer,
)

TEXTS = ["walked", " walked", "Haus café", "cafe\u0301", "the  ox,\ttalk 12", "食べた", "a\n/b "]
BERT_TOKENS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "Haus", "haus", "cafe", "café"]
BERT_TOKENS += ["walk", "##ed", "食べ", "##た", "食", "へ", "##べ"]
MATRIX_FILE = {"model.safetensors": serialize_tensors({"wte.weight": RANDOM_MATRIX})}


@pytest.fixture
def transformers():
    return pytest.importorskip("transformers")


@pytest.fixture
def hide_extra(monkeypatch):
    """A function after which importing a package of the extra `encoders` fails."""
    names = "transformers", "torch", "sentencepiece"
    return lambda: [monkeypatch.setitem(sys.modules, name, None) for name in names]


def make_misleading_tokenizer(algorithm):
    """Return a tokenizer with steps that every class in transformers replaces."""
    if algorithm == "WordPiece":
        vocab = {token: token_id for token_id, token in enumerate(BERT_TOKENS)}
        tokenizer = Tokenizer(models.WordPiece(vocab, unk_token="[UNK]"))
    elif algorithm == "Unigram":
        tokenizer = make_tokenizer("unigram")
    else:  # a vocabulary for both byte-level and SentencePiece classes
        model = json.loads(make_tokenizer("bytes").to_str())["model"]
        merges = [*map(tuple, model["merges"]), ("▁", "w"), ("1", "2"), ("x", ","), ("Ġ", "Ġ")]
        tokens = [
            *model["vocab"],
            "▁",
            "▁w",
            "12",
            "x,",
            "ĠĠ",
            *(f"<0x{n:02X}>" for n in range(256)),
        ]
        tokenizer = Tokenizer(models.BPE({token: i for i, token in enumerate(tokens)}, merges))
    tokenizer.normalizer = normalizers.Replace("a", "e")
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    return tokenizer


def save_tokenizer(directory, class_name, layout="json"):
    tokenizer_class = tokenizer_classes.TOKENIZER_CLASSES.get(class_name)
    tokenizer = make_misleading_tokenizer(tokenizer_class.algorithm if tokenizer_class else "BPE")
    if layout == "json":
        tokenizer.save(str(directory / "tokenizer.json"))
    else:
        tokenizer.model.save(str(directory))


def assert_equal_without_transformers(directory, hide_extra):
    expected = load_auto_tokenizer(directory)(TEXTS, add_special_tokens=False)["input_ids"]
    hide_extra()
    notes = []
    tokenizer = load_word_tokenizer(directory, notes)
    assert [list(tokenizer.encode_ids(text)) for text in TEXTS] == expected
    assert not [note for note in notes if "may differ" in note]


@pytest.mark.parametrize(
    ("declared_class", "settings", "layout"),
    [
        *((name, {}, "json") for name in tokenizer_classes.TOKENIZER_CLASSES),
        *((name, {}, "json") for name in tokenizer_classes.CLASS_ALIASES),
        ("BertTokenizerFast", {"do_lower_case": False}, "json"),
        ("BertTokenizer", {"do_lower_case": False, "tokenize_chinese_chars": False}, "legacy"),
        ("BertTokenizer", {"strip_accents": False}, "legacy"),
        ("BertTokenizer", {"do_lower_case": False, "strip_accents": True}, "legacy"),
        ("BertTokenizer", {"unk_token": "[PAD]"}, "legacy"),
        ("GPT2Tokenizer", {"add_prefix_space": True}, "legacy"),
        ("GPT2Tokenizer", {"added_tokens_decoder": {"9999": {"content": "ox"}}}, "json"),
        ("RobertaTokenizer", {}, "legacy"),
        ("Qwen2Tokenizer", {}, "legacy"),
        ("LlamaTokenizer", {"add_prefix_space": False}, "json"),
        ("LlamaTokenizer", {"legacy": True}, "json"),
        ("XLMRobertaTokenizer", {"add_prefix_space": False}, "json"),
    ],
    ids=str,
)
def test_declared_class_and_settings_are_reproduced(
    tmp_path, transformers, hide_extra, declared_class, settings, layout
):
    if declared_class == "PreTrainedTokenizer":
        declared_class += "Fast"
    save_tokenizer(tmp_path, tokenizer_classes.resolve_class_name(declared_class, None), layout)
    write_json_files(tmp_path, tokenizer_config={"tokenizer_class": declared_class} | settings)
    assert_equal_without_transformers(tmp_path, hide_extra)


@pytest.mark.parametrize(
    ("model_type", "declared_class"),
    [
        *((model_type, None) for model_type in tokenizer_classes.DEFAULT_CLASSES),
        *((m, "LlamaTokenizer") for m in tokenizer_classes.FORCED_CLASSES if m != "model2vec"),
        ("bert", "XLMRobertaTokenizer"),
        ("bert", "PreTrainedTokenizerFast"),
        ("llama", "GPT2Tokenizer"),
    ],
)
def test_class_is_selected_by_model_type(
    tmp_path, transformers, hide_extra, model_type, declared_class
):
    save_tokenizer(tmp_path, tokenizer_classes.resolve_class_name(declared_class, model_type))
    settings = {"tokenizer_class": declared_class} if declared_class else {}
    write_json_files(tmp_path, config={"model_type": model_type}, tokenizer_config=settings)
    assert_equal_without_transformers(tmp_path, hide_extra)


@pytest.mark.parametrize("kind", [kind for kind in TOKENIZER_WRITERS if kind != "canine"])
def test_other_tokenizers_are_run_by_transformers(tmp_path, transformers, hide_extra, kind):
    write_files(write_tokenizer_files(tmp_path, kind), MATRIX_FILE)
    reference, words = transformers.AutoTokenizer.from_pretrained(tmp_path), ["walked", "ox", "a"]
    model = read_model(tmp_path)
    encoded = encode_words(model.metadata.encoder, words)
    actual = [*encoded.get_matrix("vectors", words), *model.vectors]
    id_lists = reference([*words, *model.words], add_special_tokens=False)["input_ids"]
    expected = [RANDOM_MATRIX[ids].mean(axis=0) for ids in id_lists]
    np.testing.assert_allclose(actual, expected, atol=1e-6)
    assert model.words
    if kind in ("phobert", "japanese-bert", "byt5"):
        assert encoded.token_boundaries["walked"] == ([1, 2, 3, 4, 5] if kind == "byt5" else [4])
    hide_extra()
    assert "the extra `encoders`" in get_read_error(tmp_path)


def test_unknown_class_runs_tokenizer_json_with_note_if_extra_is_missing(tmp_path, hide_extra):
    save_input_embeddings(tmp_path, make_tokenizer("unigram"))
    write_json_files(tmp_path, tokenizer_config={"tokenizer_class": "NllbTokenizer"})
    hide_extra()
    model = read_model(tmp_path)
    assert "NllbTokenizer requires the extra `encoders`" in model.notes
    assert encode_words(model.metadata.encoder, ["walked"]).token_boundaries == {"walked": [4]}


@pytest.mark.parametrize("class_name", ["BertTokenizer", "GPT2Tokenizer"])
def test_unknown_class_runs_standard_legacy_files_if_extra_is_missing(
    tmp_path, hide_extra, class_name
):
    save_tokenizer(tmp_path, class_name, "legacy")
    write_json_files(tmp_path, tokenizer_config={"tokenizer_class": "UnlistedTokenizer"})
    hide_extra()
    notes = []
    assert load_word_tokenizer(tmp_path, notes).tokenize_word("walked").boundaries == [4]
    assert "may differ from transformers'" in notes[0]


@pytest.mark.parametrize("settings", [{}, {"tokenizer_class": "BertTokenizer"}])
def test_checkpoint_without_vocabulary_is_rejected(tmp_path, transformers, settings):
    write_json_files(tmp_path, config={"model_type": "bert"}, tokenizer_config=settings)
    for load_tokenizer in load_word_tokenizer, load_auto_tokenizer:
        with pytest.raises(ValueError, match=r"no tokenizer\.json"):
            load_tokenizer(tmp_path)


def test_custom_tokenizer_code_is_not_run(tmp_path, transformers):
    settings = {"tokenizer_class": "Own", "auto_map": {"AutoTokenizer": ["own.Own", None]}}
    write_json_files(tmp_path, tokenizer_config=settings)
    code = f"open({str(tmp_path / 'ran')!r}, 'w')".encode()
    assert "custom code" in get_read_error(write_files(tmp_path, MATRIX_FILE | {"own.py": code}))
    assert not (tmp_path / "ran").exists()


def test_dropout_is_disabled_without_modifying_live_tokenizer(tmp_path, transformers):
    tokenizer = make_tokenizer("bytes")
    expected = tuple(tokenizer.encode(" walked").ids)
    tokenizer.model.dropout = 0.9
    live = transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer)
    state = live.backend_tokenizer.to_str()
    from_files = load_word_tokenizer(save_input_embeddings(tmp_path, tokenizer))
    for word_tokenizer in from_files, wrap_tokenizer(live):
        assert {word.ids for word in word_tokenizer.tokenize_words(["walked"] * 20)} == {expected}
    assert live.backend_tokenizer.to_str() == state


@pytest.mark.parametrize(
    ("files", "expected_token", "expected_note"),
    [
        ({"config": {"model_type": "bert"}}, "haus", "lowercased, as in transformers, although"),
        ({}, "Haus", "guessed: words keep their case"),
        ({"tokenizer_config": {"do_lower_case": True}}, "haus", None),
    ],
)
def test_guessed_case_applies_to_vocabulary_and_gives_note(
    tmp_path, files, expected_token, expected_note
):
    save_tokenizer(tmp_path, "BertTokenizer", "legacy")
    model = read_model(write_json_files(write_files(tmp_path, MATRIX_FILE), **files))
    assert ("Haus" in model.words) == (expected_token == "Haus")
    encoded = encode_words(model.metadata.encoder, ["Haus"])
    assert encoded.token_keys["Haus"] == expected_token
    expected_vector = RANDOM_MATRIX[BERT_TOKENS.index(expected_token)]
    assert np.array_equal(encoded.vectors["vectors"]["Haus"], expected_vector)
    notes = list_tokenizer_notes(tmp_path)
    assert [expected_note in note and note in model.notes for note in notes] == [True] * bool(
        expected_note
    )


@pytest.mark.hub
@pytest.mark.parametrize(
    "repo_id",
    ["google-bert/bert-base-multilingual-cased", "openai-community/gpt2", "google-t5/t5-small"],
)
def test_published_tokenizer_is_reproduced(transformers, hide_extra, repo_id):
    directory = Checkpoint.from_source(f"hf:{repo_id}").fetch_config_files()
    assert_equal_without_transformers(directory, hide_extra)


def test_bpe_without_markers_has_every_reachable_token_as_word(tmp_path):
    vocab = {"[UNK]": 0, "a": 1, "b": 2, "ab": 3, "ba": 4}
    tokenizer = Tokenizer(models.BPE(vocab, [("a", "b")], unk_token="[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    save_input_embeddings(tmp_path, tokenizer)
    read_model(tmp_path).assert_equal(["a", "b", "ab"], RANDOM_MATRIX[1:4])
    actual = encode_words(read_encoder_spec(tmp_path), ["ba"]).vectors["vectors"]["ba"]
    np.testing.assert_allclose(actual, RANDOM_MATRIX[1:3].mean(axis=0))
