"""A (model, tokenizer) pair in memory, as in a training loop."""

import gc
import weakref

import numpy as np
import pytest
from support.encoders import (
    WORDS,
    assert_vectors_close,
    encode_words,
    read_encoder_spec,
    read_layer_spec,
)
from support.transformer_families import create_model

from morphdb.errors import EncoderUnavailableError, MorphDBError
from morphdb.models.discovery import find_models
from morphdb.models.encoders.registry import open_encoder

torch = pytest.importorskip("torch")

LAYER_OUTPUTS = ["0", "1", "2", "output", "twin", "output twin"]


@pytest.mark.parametrize(
    "family",
    [
        "llama",
        *(pytest.param(f, marks=pytest.mark.slow) for f in ("bert", "t5", "t5gemma", "bart")),
    ],
)
def test_live_model_equals_its_checkpoint(get_checkpoint, family):
    pair = create_model(family)
    for read_spec, outputs in (
        (read_layer_spec, LAYER_OUTPUTS),
        (read_encoder_spec, ["vectors", "twin"]),
    ):
        actual = encode_words(read_spec(pair), WORDS, outputs)
        expected = encode_words(read_spec(get_checkpoint(family)), WORDS, outputs)
        for name in outputs:
            assert_vectors_close(actual.get_matrix(name, WORDS), expected.get_matrix(name, WORDS))


def test_live_model_and_random_state_are_unchanged():
    model, tokenizer = create_model("nllb")  # it draws random numbers in evaluation mode too
    model.bfloat16().train().get_encoder().layers[0].eval()

    def describe_state():
        modules = [(m.training, *vars(m), len(m._forward_hooks)) for m in model.modules()]
        weights = [(id(w), w.dtype, w.requires_grad, w.sum().item()) for w in model.parameters()]
        settings = model.config.to_dict(), tokenizer.backend_tokenizer.to_str()
        return modules, weights, settings, torch.get_rng_state().tolist()

    state = describe_state()
    first, second = (
        encode_words(read_layer_spec((model, tokenizer)), WORDS, LAYER_OUTPUTS) for _ in range(2)
    )
    encode_words(read_encoder_spec((model, tokenizer)), WORDS)
    assert describe_state() == state
    assert np.array_equal(first.get_matrix("2", WORDS), second.get_matrix("2", WORDS))  # no dropout


@pytest.mark.parametrize(
    ("read_spec", "output"), [(read_layer_spec, "1"), (read_encoder_spec, "vectors")]
)
def test_changed_or_deleted_model_is_unavailable(read_spec, output):
    model, tokenizer = create_model("bert")
    spec = read_spec((model, tokenizer))
    weights = model.get_input_embeddings().weight.data
    weights[4, 0] *= 2
    with pytest.raises(EncoderUnavailableError, match="has changed"):
        encode_words(spec, ["walk"], [output])
    weights[4, 0] /= 2
    encoder = open_encoder(spec)
    assert encode_words(encoder, ["walk"], [output]).vectors
    reference = weakref.ref(model)
    del model
    gc.collect()
    assert reference() is None
    with pytest.raises(EncoderUnavailableError, match="no longer exists"):
        encode_words(spec, ["walk"], [output])


def test_open_encoder_rejects_weights_that_changed_since_its_last_call():
    model, _ = pair = create_model("bert")
    encoder = open_encoder(read_layer_spec(pair))
    encode_words(encoder, ["walk"], ["1"])
    model.bert.encoder.layer[0].output.dense.bias.data += 1
    with pytest.raises(EncoderUnavailableError, match="has changed"):
        encode_words(encoder, ["talk"], ["1"])


def test_fingerprint_ignores_wrappers_saving_and_tokenizer_calls(tmp_path):
    model, tokenizer = create_model("bert")
    source = find_models((model, tokenizer))[""]
    assert (source.name, source.source) == ("", "memory")
    model.save_pretrained(tmp_path)
    tokenizer(WORDS, padding=True, truncation=True, max_length=5)
    wrapped = torch.nn.DataParallel(model)
    assert find_models((wrapped, tokenizer))[""].fingerprint == source.fingerprint
    tokenizer.add_tokens(["zebra"])
    assert find_models((model, tokenizer))[""].fingerprint != source.fingerprint


def test_incomplete_pair_is_rejected():
    model, tokenizer = create_model("bert")
    with pytest.raises(MorphDBError, match=r"pass \(model, tokenizer\)"):
        find_models(model)
    with pytest.raises(MorphDBError, match=r"got \(\w+, BertForMaskedLM\)"):
        find_models((tokenizer, model))


def test_sentence_transformer_is_rejected_as_a_live_model():
    from sentence_transformers import SentenceTransformer

    model, tokenizer = create_model("bert")
    with pytest.raises(MorphDBError, match="saved directory"):
        find_models((SentenceTransformer(modules=[model], device="cpu"), tokenizer))
