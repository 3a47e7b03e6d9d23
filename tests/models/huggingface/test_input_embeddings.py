"""A transformer's input embedding matrix: tensor selection, model2vec and the baseline."""

import json
import os
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from support.checkpoint_files import serialize_tensors, write_files, write_json_files
from support.encoders import RANDOM_MATRIX as MATRIX
from support.encoders import (
    encode_words,
    make_tokenizer,
    read_encoder_spec,
    read_metadata,
    save_input_embeddings,
)
from support.transformer_families import create_model
from support.vector_files import get_read_error, read_model

from morphdb.errors import MorphDBError
from morphdb.models.discovery import find_model, resolve_stored_source
from morphdb.models.source import ReadOptions
from morphdb.progress import Progress


@pytest.mark.parametrize(
    "tensors",
    [
        {"lm_head.weight": MATRIX[:3]},
        {"lm_head.weight": -MATRIX[:3], "model.embed_tokens.weight": MATRIX},
        {"pos.embedding.weight": -MATRIX[:3], "tokens.embedding.weight": MATRIX},
        {"a.embeddings.weight": -MATRIX, "tokens.embedding.weight": MATRIX[:3]},
        {"a.embedding.weight": -MATRIX[:2], "tokens.embedding.weight": MATRIX},
        {"decoder.embed_tokens.weight": -MATRIX, "model.encoder.embed_tokens.weight": MATRIX},
        {  # Gemma 3n
            "model.embed_vision.embedding.weight": -MATRIX[:3],
            "model.embed_audio.embedding.weight": -MATRIX[:3],
            "model.language_model.embed_tokens_per_layer.weight": -MATRIX[:3],
            "model.language_model.embed_tokens.weight": MATRIX,
        },
    ],
    ids=" ".join,
)
def test_matrix_is_selected_by_name_and_row_count(tmp_path, tensors):
    files = {"vocab.txt": b"a\n##s\nb\n", "model.safetensors": serialize_tensors(tensors)}
    read_model(write_files(tmp_path, files)).assert_equal(["a", "b"], MATRIX[[0, 2]])


def test_untied_output_layer_is_not_selected(tmp_path):
    files = {
        "vocab.txt": b"a",
        "model.safetensors": serialize_tensors({"lm_head.weight": MATRIX}),
        "config.json": b'{"tie_word_embeddings": false}',
    }
    assert "no tensor" in get_read_error(write_files(tmp_path, files))


@pytest.mark.parametrize(
    ("names", "dtype", "expected_message"),
    [
        (["wte.weight", "wte.weight_scale_inv"], "F8_E4M3", "quantised (fp8, stored as F8_E4M3)"),
        (["wte.weight", "wte.weight_scale_inv"], "F16", "quantised (fp8, stored as F16)"),
        (["wte.weight_packed", "lm_head.weight"], "I8", "wte.weight_packed is quantised"),
    ],
)
def test_quantised_matrix_is_rejected(tmp_path, names, dtype, expected_message):
    weights = serialize_tensors(dict.fromkeys(names, MATRIX), dtype)
    write_files(tmp_path, {"vocab.txt": b"a", "model.safetensors": weights})
    write_json_files(tmp_path, config={"quantization_config": {"quant_method": "fp8"}})
    assert expected_message in get_read_error(tmp_path)


def test_unquantised_matrix_of_quantised_model_is_read(tmp_path):
    tensors = dict.fromkeys(["wte.weight", "mlp.weight", "mlp.weight_scale_inv"], MATRIX)
    write_files(tmp_path, {"vocab.txt": b"a", "model.safetensors": serialize_tensors(tensors)})
    write_json_files(tmp_path, config={"quantization_config": {"quant_method": "fp8"}})
    read_model(tmp_path).assert_equal(["a"], MATRIX[:1])


def test_canine_error_recommends_layers(tmp_path):
    write_json_files(tmp_path, config={"model_type": "canine"})
    message = get_read_error(write_files(tmp_path, {"model.safetensors": b""}))
    assert "no input embedding matrix. Use --layers" in message


@pytest.mark.parametrize("layout", ["file", "shards"])
def test_pickled_matrix_is_read_with_extra(tmp_path, monkeypatch, layout):
    torch = pytest.importorskip("torch")
    matrix = torch.from_numpy(MATRIX).bfloat16()
    name = "pytorch_model-2.bin" if layout == "shards" else "pytorch_model.bin"
    torch.save({"wte.weight": matrix}, tmp_path / name)
    if layout == "shards":
        index = {"weight_map": {"mlp.weight": "pytorch_model-1.bin", "wte.weight": name}}
        write_json_files(tmp_path, **{"pytorch_model.bin.index": index})
    write_files(tmp_path, {"vocab.txt": b"a\n##s\nb"})
    read_model(tmp_path).assert_equal(["a", "b"], matrix[[0, 2]].float().numpy())
    monkeypatch.setitem(sys.modules, "torch", None)
    assert "the extra `encoders`" in get_read_error(tmp_path)


def test_pickle_with_code_is_rejected(tmp_path):
    torch = pytest.importorskip("torch")

    class DirectoryCreator:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"wte.weight": DirectoryCreator()}, tmp_path / "pytorch_model.bin")
    assert "never runs" in get_read_error(write_files(tmp_path, {"vocab.txt": b"a"}))
    assert not (tmp_path / "ran").exists()


def test_bfloat16_matrix_is_converted_one_block_at_a_time(tmp_path, monkeypatch):
    monkeypatch.setattr("morphdb.models.embedding.BLOCK_BYTES", 1 << 17)
    weights = serialize_tensors({"wte.weight": np.ones((1000, 2048))}, "BF16")
    vocab = "\n".join(f"w{index}" for index in range(1000)).encode()
    write_files(tmp_path, {"vocab.txt": vocab, "model.safetensors": weights})
    read_encoder_spec(tmp_path)  # imports the modules
    tracemalloc.start()
    try:
        reader = find_model(tmp_path).open(ReadOptions(), Progress())
        tracemalloc.reset_peak()  # the fingerprint has its own buffers
        assert sum(len(batch.words) for batch in reader.iter_batches()) == 1000
        assert tracemalloc.get_traced_memory()[1] < len(weights)
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("subdirectory", [".", "0_StaticEmbedding"])
def test_model2vec_weights_and_mapping_are_applied(tmp_path, subdirectory):
    from safetensors.numpy import save_file

    tokenizer, rng = make_tokenizer("wordpiece"), np.random.default_rng(0)
    size = tokenizer.get_vocab_size()
    mapping, weights = rng.integers(5, size=size), rng.random(size)
    weights[tokenizer.token_to_id("talk")] = 0
    (tmp_path / subdirectory).mkdir(exist_ok=True)
    path = save_input_embeddings(tmp_path / subdirectory, tokenizer) / "model.safetensors"
    tensors = {"embeddings": MATRIX[:5], "mapping": mapping, "weights": weights}
    save_file(tensors, path)
    rows = (MATRIX[mapping] * weights[:, None])[tokenizer.encode("walked").ids]
    vectors = encode_words(read_encoder_spec(tmp_path), ["walked", "Talk"]).vectors["vectors"]
    assert list(vectors) == ["walked"]
    np.testing.assert_allclose(vectors["walked"], rows.mean(axis=0), atol=1e-6)
    np.testing.assert_allclose(read_model(tmp_path).vectors[0], rows[0], atol=1e-6)
    save_file(tensors | {"mapping": mapping + 1}, path)
    assert "points outside" in get_read_error(tmp_path)


def test_baseline_shares_token_vectors_across_words_and_processes_without_torch(tmp_path):
    words = ["walk", "walked", "talk", "talked"]
    spec = read_encoder_spec(save_input_embeddings(tmp_path, make_tokenizer("wordpiece")))
    walk, walked, talk, talked = encode_words(spec, words, ["twin"]).get_matrix("twin", words)
    np.testing.assert_allclose(2 * walked - walk, 2 * talked - talk, atol=1e-6)
    save_input_embeddings(tmp_path, make_tokenizer("wordpiece"), -MATRIX)
    script = (
        "import sys; sys.path.append('tests'); from support.encoders import *;"
        "encoded = encode_words(read_encoder_spec(sys.argv[1]), ['talked'], ['twin']);"
        "print(encoded.vectors['twin']['talked'].tolist()); "
        "assert not {'torch', 'transformers'} & set(sys.modules)"
    )
    command = [sys.executable, "-c", script, tmp_path]
    stdout = subprocess.check_output(command, cwd=Path(__file__).parents[3])
    assert json.loads(stdout) == talked.tolist()


def test_modified_checkpoint_changes_fingerprint_and_is_rejected(tmp_path):
    source = find_model(save_input_embeddings(tmp_path, make_tokenizer("bytes")))
    spec = read_metadata(source).encoder
    assert resolve_stored_source(source.source, spec).fingerprint == source.fingerprint
    save_input_embeddings(tmp_path, make_tokenizer("bytes"), -MATRIX)
    assert resolve_stored_source(source.source, spec).fingerprint != source.fingerprint
    with pytest.raises(MorphDBError, match="has changed"):
        encode_words(spec, ["walked"])


@pytest.mark.slow
@pytest.mark.parametrize("family", ["gemma3-multimodal", "gemma3n", "nllb", "t5gemma", "byt5"])
def test_saved_and_live_matrix_equal_transformers(tmp_path, family):
    pytest.importorskip("torch")
    model, tokenizer = create_model(family)
    model.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    matrix = model.get_input_embeddings().weight.detach().numpy()
    expected = matrix[tokenizer.encode("walked", add_special_tokens=False)].mean(axis=0)
    for spec in tmp_path, (model, tokenizer):
        encoded = encode_words(read_encoder_spec(spec), ["walked"])
        np.testing.assert_allclose(encoded.vectors["vectors"]["walked"], expected, atol=1e-6)
