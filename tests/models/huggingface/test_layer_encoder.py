"""A transformer's layers and pooled output, compared with reference implementations."""

import gc
import shutil
import weakref
from functools import cache

import numpy as np
import pytest
from support.encoders import (
    WORDS,
    assert_vectors_close,
    compute_reference_output,
    encode_words,
    read_layer_spec,
    read_metadata,
)
from support.transformer_families import compute_reference_layers, save_checkpoint, update_json

from morphdb.errors import MorphDBError
from morphdb.models.discovery import find_models, resolve_stored_source
from morphdb.models.encoder import TextSpans
from morphdb.models.encoders.registry import open_encoder
from morphdb.models.huggingface.checkpoint import Checkpoint, read_json
from morphdb.progress import Progress

BASELINE_OUTPUTS = ["twin", "output twin"]
ALL_OUTPUTS = ["0", "1", "2", "output", *BASELINE_OUTPUTS]


@pytest.fixture(scope="module")
def get_encoder(get_checkpoint):
    """A function from a model family to a shared encoder, which loads its weights only once."""
    return cache(lambda family: open_encoder(read_layer_spec(get_checkpoint(family))))


@cache
def compute_references(directory, *words):
    config = read_json(directory / "config.json")
    prefix = [config["bos_token_id"]] if config["model_type"] == "gpt2" else []
    layers = compute_reference_layers(directory, words, prefix)
    pooled = compute_reference_output(directory, list(words))
    return {str(index): layer for index, layer in enumerate(layers)} | {"output": pooled}


def assert_matches_reference(encoder, directory, words=WORDS):
    references = compute_references(directory, *words)
    encoded = encode_words(encoder, words, [*references, *BASELINE_OUTPUTS])
    for output, expected in references.items():
        assert_vectors_close(encoded.get_matrix(output, words), expected)
    assert encoded.get_matrix("twin", words).shape == references["0"].shape
    assert encoded.get_matrix("output twin", words).shape == references["output"].shape


@pytest.mark.parametrize("family", ["xlm-r", "llama", "t5", "bart"])
def test_outputs_match_reference_for_family(get_checkpoint, get_encoder, family):
    assert_matches_reference(get_encoder(family), get_checkpoint(family))


@pytest.mark.parametrize("family", ["bert", "gpt2", "t5"])
def test_forward_pass_stops_at_deepest_requested_layer(get_encoder, family):
    encoder, calls = get_encoder(family), []
    encode_words(encoder, ["walk"], ["0"])
    for index, block in enumerate(encoder._runner._trained._stack.blocks):
        block.register_forward_hook(lambda *_, index=index: calls.append(index))
    for layer in range(3):
        calls.clear()
        encode_words(encoder, ["walk"], ["0", str(layer)])
        assert calls == list(range(layer))


def test_encode_spans_reads_word_in_its_sentence(get_checkpoint, get_encoder):
    texts = [TextSpans("walked the ox", [(0, 13)]), TextSpans("walked", [(0, 6)])]
    batches = list(get_encoder("bert").encode_spans(texts, ["1"], "mean", Progress()))
    vectors = {i: v for b in batches for i, v in zip(b.indices, b.vectors["1"], strict=True)}
    expected = compute_reference_layers(get_checkpoint("bert"), [text for text, _ in texts])[1]
    assert_vectors_close(np.array([vectors[0], vectors[1]]), expected)


@pytest.mark.parametrize(
    "prompt", ["no sentence-transformers files", None, "the "], ids=["plain", "no prompt", "prompt"]
)
def test_chat_template_applies_only_with_own_prompt(get_checkpoint, tmp_path, prompt):
    from sentence_transformers import SentenceTransformer

    directory = shutil.copytree(get_checkpoint("llama"), tmp_path / "chat")
    template = "<s>{% for m in messages %}{{ m['role'] }} {{ m['content'] }}</s>{% endfor %}"
    (directory / "chat_template.jinja").write_text(template)
    if prompt in (None, "the "):
        options = {"prompts": {"query": prompt}, "default_prompt_name": "query"} if prompt else {}
        model = SentenceTransformer(str(directory), device="cpu", **options)
        model.save(str(directory := tmp_path / "saved"), create_model_card=False)
    expected = compute_reference_output(
        directory if prompt == "the " else get_checkpoint("llama"), WORDS[:4]
    )
    encoded = encode_words(read_layer_spec(directory), WORDS[:4], ["output"])
    assert_vectors_close(encoded.get_matrix("output", WORDS[:4]), expected)


@pytest.mark.parametrize("family", ["bert", "gpt2"])
@pytest.mark.parametrize("capability", ["AVX2", "AVX512"])
def test_outputs_match_reference_for_cpu_kernel(get_checkpoint, monkeypatch, capability, family):
    monkeypatch.setattr("torch.backends.cpu.get_cpu_capability", lambda: capability)
    assert_matches_reference(read_layer_spec(get_checkpoint(family)), get_checkpoint(family))


@pytest.mark.hub
@pytest.mark.parametrize(
    "name",
    [
        "google-bert/bert-base-cased",
        "openai-community/gpt2",
        "google-t5/t5-small",
        "FacebookAI/xlm-roberta-base",
        "sentence-transformers/all-MiniLM-L6-v2",
    ],
)
def test_outputs_match_reference_for_hub_model(name):
    pytest.importorskip("sentence_transformers")
    directory = Checkpoint.from_source(f"hf:{name}").fetch_all_files()
    words = ["walk", "unhappinesses", "Häuser", "x-ray"]
    assert_matches_reference(read_layer_spec(f"hf:{name}"), directory, words)
    sources = find_models(f"hf:{name}", layers="all")
    assert [suffix[1:] for suffix in sources] == list(compute_references(directory, *words))
    assert read_metadata(sources["@1"]).revision == directory.name


@pytest.mark.parametrize("pooling", ["mean", "cls"])
def test_pooled_output_applies_prompt_and_later_modules(get_checkpoint, tmp_path, pooling):
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer import modules

    steps = [
        modules.Transformer(str(get_checkpoint("bert"))),
        modules.Pooling(16, pooling, include_prompt=pooling == "cls"),
        modules.Dense(16, 8),
        modules.Normalize(),
    ]
    prompts = {"prompts": {"query": "the "}, "default_prompt_name": "query"}
    model = SentenceTransformer(modules=steps, truncate_dim=6, **prompts)
    model.save(str(tmp_path), create_model_card=False, safe_serialization=pooling == "mean")
    assert_matches_reference(read_layer_spec(tmp_path), tmp_path)


@pytest.mark.parametrize("family", ["bert", "gpt2"])
def test_vectors_are_independent_of_batch_and_other_outputs(get_encoder, family, monkeypatch):
    expected = encode_words(get_encoder(family), WORDS, ALL_OUTPUTS)
    monkeypatch.setattr("morphdb.models.huggingface.runner.MAX_BATCH_VALUES", 1)
    for output in ALL_OUTPUTS:
        actual = encode_words(get_encoder(family), WORDS[::-1], [output])
        assert_vectors_close(actual.get_matrix(output, WORDS), expected.get_matrix(output, WORDS))


@pytest.mark.parametrize("family", ["bert", "gpt2"])
def test_loading_and_encoding_print_nothing(get_checkpoint, family, capfd):
    spec = read_layer_spec(get_checkpoint(family))
    capfd.readouterr()
    encode_words(spec, WORDS, ALL_OUTPUTS)
    assert capfd.readouterr() == ("", "")


def test_only_baseline_outputs_are_independent_of_trained_weights(get_encoder, tmp_path):
    first = encode_words(get_encoder("bert"), WORDS, ALL_OUTPUTS)
    spec = read_layer_spec(save_checkpoint(tmp_path, "bert", seed=1))
    second = encode_words(spec, WORDS, ALL_OUTPUTS)
    for output in ALL_OUTPUTS:
        is_equal = np.array_equal(first.get_matrix(output, WORDS), second.get_matrix(output, WORDS))
        assert is_equal == (output in BASELINE_OUTPUTS)


def test_baseline_solves_analogies_through_shared_tokens(get_encoder):
    stems = [a + b + c for a in "bdfgk" for b in "aeiou" for c in "lmnp"]
    forms = [f"{stem}ed" for stem in stems]
    encoded = encode_words(get_encoder("bert"), stems + forms, ["twin"])
    roots, derived = encoded.get_matrix("twin", stems), encoded.get_matrix("twin", forms)
    distances = np.linalg.norm(roots[:, None] - derived - (roots - derived).mean(axis=0), axis=2)
    assert (distances.argmin(axis=1) == np.arange(len(stems))).mean() > 0.9


def test_baseline_preserves_torch_rng(get_checkpoint):
    import torch

    encoder = open_encoder(read_layer_spec(get_checkpoint("t5")))
    rng_state = torch.get_rng_state()
    assert len(encode_words(encoder, WORDS, BASELINE_OUTPUTS).vectors["twin"]) == len(WORDS)
    assert torch.equal(rng_state, torch.get_rng_state())


def test_deleting_encoder_frees_weights(get_checkpoint):
    encoder = open_encoder(read_layer_spec(get_checkpoint("bert")))
    encode_words(encoder, WORDS, ALL_OUTPUTS)
    runner = encoder._runner
    modules = [runner._trained.model, runner._untrained_reader.model, runner._trained_head]
    references = list(map(weakref.ref, modules))
    gc.disable()
    try:
        del modules, runner, encoder
        assert [reference() for reference in references] == [None] * 3
    finally:
        gc.enable()


def test_encode_words_reports_tokens_and_omits_unsupported_words(get_encoder):
    words = ["Haus", "haus", "walked", "走", "z" * 40, " "]
    encoded = encode_words(get_encoder("bert"), words, ["1", "output"])
    assert encoded.token_boundaries == {"Haus": [], "haus": [], "walked": [4]}
    assert encoded.token_keys["Haus"] == encoded.token_keys["haus"] != encoded.token_keys["walked"]


@pytest.mark.parametrize("output", ["1", "output"])
def test_special_token_string_is_tokenized_as_text(get_checkpoint, get_encoder, output):
    encoded = encode_words(get_encoder("xlm-r"), ["</s>"], [output])
    assert encoded.token_boundaries == {"</s>": [1, 2, 3]}
    as_special_token = compute_references(get_checkpoint("xlm-r"), "</s>")["output"][0]
    assert not np.allclose(encoded.vectors[output]["</s>"], as_special_token, atol=1e-3)


def test_pooled_output_without_leading_space_has_separate_encoder(get_checkpoint):
    sources = find_models(get_checkpoint("gpt2"), layers="0,output")
    layer, pooled = (read_metadata(source).encoder for source in sources.values())
    assert layer.options != pooled.options
    assert encode_words(layer, ["talked"], ["0"]).token_boundaries["talked"] == [4]
    assert encode_words(pooled, ["talked"], ["output"]).token_boundaries["talked"] == [1, 2, 3, 4]


def test_modified_or_deleted_checkpoint_is_rejected(bert_copy):
    source = find_models(bert_copy, layers="output")["@output"]
    spec = read_metadata(source).encoder
    (bert_copy / "study.duckdb").write_text("not a model file")
    assert resolve_stored_source(source.source, spec).fingerprint == source.fingerprint
    save_checkpoint(bert_copy, "bert", seed=1)
    modified = resolve_stored_source(source.source, spec)
    assert modified.fingerprint != source.fingerprint
    assert encode_words(read_metadata(modified).encoder, ["walk"], ["output"]).vectors
    with pytest.raises(MorphDBError, match="has changed"):
        encode_words(spec, ["walk"], ["output"])
    shutil.rmtree(bert_copy)
    with pytest.raises(MorphDBError, match="no longer exists"):
        encode_words(spec, ["walk"], ["output"])


def test_checkpoint_with_missing_tensors_is_rejected(bert_copy):
    update_json(bert_copy / "config.json", num_hidden_layers=3)
    with pytest.raises(MorphDBError, match=r"lacks 16 tensors, such as encoder\.layer\.2"):
        encode_words(read_layer_spec(bert_copy), ["walk"], ["0"])


@pytest.mark.parametrize("file_name", ["config.json", "modules.json"])
def test_custom_model_code_is_never_executed(bert_copy, file_name):
    marker, path = bert_copy / "executed", bert_copy / file_name
    (bert_copy / "custom.py").write_text(f"open({str(marker)!r}, 'w')")
    if file_name == "config.json":
        auto_map = {"AutoConfig": "custom.A", "AutoModel": "custom.B"}
        update_json(path, model_type="custom", auto_map=auto_map)
    else:
        path.write_text('[{"idx": 0, "name": "0", "path": "", "type": "custom.Module"}]')
    with pytest.raises(MorphDBError, match="needs custom code"):
        encode_words(read_layer_spec(bert_copy), ["walk"], ["0"])
    assert not marker.exists()
