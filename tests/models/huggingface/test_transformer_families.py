"""Each family's layers, against a plain transformers loop over a tiny random checkpoint."""

import shutil

import numpy as np
import pytest
from support.encoders import WORDS, assert_vectors_close, encode_words, read_layer_spec
from support.tokenizer_files import write_tokenizer_files
from support.transformer_families import (
    FAMILIES,
    compute_reference_layers,
    create_model,
    update_json,
)

from morphdb.models.discovery import find_models
from morphdb.models.encoders.registry import open_encoder

QUICK_FAMILIES = {"bert", "gpt2", "qwen-embedding", "gemma3-multimodal", "gemma3n", "t5", "nllb"}
BOS_ID = 0


def assert_layers_match(directory, expected, words=WORDS):
    """Check each layer as the deepest one requested, and that the other outputs can be computed."""
    layers = [str(layer) for layer in range(len(expected))]
    assert list(find_models(directory, layers="all")) == [f"@{n}" for n in [*layers, "output"]]
    encoder = open_encoder(read_layer_spec(directory))
    for outputs in [*([layer] for layer in layers[:-1]), [*layers, "twin"]]:
        encoded = encode_words(encoder, words, outputs)
        for layer in set(outputs) - {"twin"}:
            assert_vectors_close(encoded.get_matrix(layer, words), expected[int(layer)])
    baseline = encoded.get_matrix("twin", words)
    assert len(np.unique(baseline, axis=0)) == len(words)
    # One letter is too short for CANINE in transformers.
    pooled = encode_words(encoder, ["a", *words], ["output", "output twin"])
    assert pooled.get_matrix("output", words).shape == baseline.shape == expected[-1].shape
    assert "a" in pooled.vectors["output"]


@pytest.mark.parametrize(
    "family",
    [pytest.param(f, marks=[] if f in QUICK_FAMILIES else pytest.mark.slow) for f in FAMILIES],
)
def test_layers_match_transformers(get_checkpoint, family):
    prefix = [BOS_ID] if FAMILIES[family].needs_prefix else []
    directory = get_checkpoint(family)
    assert_layers_match(directory, compute_reference_layers(directory, WORDS, prefix))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "family"),
    [
        ("phobert", "xlm-r"),
        ("japanese-bert", "bert"),
        ("spiece.model", "t5"),
        ("spm.model", "deberta"),
    ],
)
def test_layers_match_transformers_without_tokenizer_json(tmp_path, kind, family):
    model, _ = create_model(family)
    model.resize_token_embeddings(300, mean_resizing=False)
    model.save_pretrained(tmp_path)
    write_tokenizer_files(tmp_path, kind)
    words = ["walk", "walked", "the ox"]
    assert_layers_match(tmp_path, compute_reference_layers(tmp_path, words), words)


@pytest.mark.slow
def test_multimodal_gemma3n_runs_without_its_vision_tower(get_checkpoint, tmp_path):
    from safetensors.torch import load_file, save_file
    from transformers import AutoConfig, Gemma3nConfig

    text_directory = get_checkpoint("gemma3n")
    directory = shutil.copytree(text_directory, tmp_path / "model")
    weights = load_file(text_directory / "model.safetensors")
    renamed = {name.replace("model.", "model.language_model.", 1): w for name, w in weights.items()}
    save_file(renamed, directory / "model.safetensors")
    Gemma3nConfig(text_config=AutoConfig.from_pretrained(text_directory)).save_pretrained(directory)
    assert_layers_match(directory, compute_reference_layers(text_directory, WORDS))


@pytest.mark.slow
def test_encoder_saved_without_its_decoder_runs(get_checkpoint, tmp_path):
    model, tokenizer = create_model("nllb")
    model.get_encoder().save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    assert_layers_match(tmp_path, compute_reference_layers(get_checkpoint("nllb"), WORDS))


def test_bidirectional_decoder_gets_no_prefix(tmp_path):
    pytest.importorskip("torch")
    for part in create_model("qwen-embedding"):
        part.save_pretrained(tmp_path)
    update_json(tmp_path / "config.json", is_causal=False)
    encoded = encode_words(read_layer_spec(tmp_path), WORDS, ["2"])
    assert_vectors_close(
        encoded.get_matrix("2", WORDS), compute_reference_layers(tmp_path, WORDS)[2]
    )
