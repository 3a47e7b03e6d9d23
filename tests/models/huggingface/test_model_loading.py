"""Checkpoint formats, precision, devices and memory."""

import shutil

import pytest
from support.encoders import (
    WORDS,
    assert_vectors_close,
    encode_words,
    read_encoder_spec,
    read_layer_spec,
    read_metadata,
)
from support.transformer_families import (
    compute_reference_layers,
    create_model,
    quantise_checkpoint,
    save_checkpoint,
    update_json,
)

from morphdb.errors import EncoderUnavailableError, MorphDBError
from morphdb.filesystem import compute_digest
from morphdb.models.discovery import find_models, resolve_stored_source
from morphdb.models.encoders.registry import open_encoder

torch = pytest.importorskip("torch")


def encode_last_layer(model, **options):
    spec = read_encoder_spec(model, "@2", layers="2", **options)
    return encode_words(spec, WORDS, ["2"]).get_matrix("2", WORDS)


def convert_to_pickle(directory, **options):
    from safetensors.torch import load_file

    path = directory / "model.safetensors"
    torch.save(load_file(path), directory / "pytorch_model.bin", **options)
    path.unlink()


@pytest.mark.parametrize("family", ["llama", pytest.param("mixtral", marks=pytest.mark.slow)])
def test_bfloat16_weights_run_in_float32_without_converted_copy(tmp_path, family):
    from morphdb.models.huggingface.lazy_weights import LazyWeight

    encoder = open_encoder(read_layer_spec(save_checkpoint(tmp_path, family, dtype="bfloat16")))
    actual = encode_words(encoder, WORDS, ["2"]).get_matrix("2", WORDS)
    expected = compute_reference_layers(tmp_path, WORDS)[2]
    torch.testing.assert_close(actual, expected, rtol=0, atol=1e-4)  # bfloat16 errs by 1e-2
    matrices = [w for w in encoder._runner._trained.model.parameters() if w.dim() > 1]
    assert {type(matrix) for matrix in matrices} == {LazyWeight}


def test_float32_weights_keep_precision_if_config_names_bfloat16(bert_copy):
    expected = compute_reference_layers(bert_copy, WORDS)[2]
    update_json(bert_copy / "config.json", dtype="bfloat16")
    torch.testing.assert_close(encode_last_layer(bert_copy), expected, rtol=0, atol=1e-4)


def test_dtype_selects_precision_of_forward_pass(get_checkpoint):
    directory = get_checkpoint("bert")
    actual = encode_last_layer(directory, dtype="bfloat16")
    assert_vectors_close(actual, compute_reference_layers(directory, WORDS, dtype="bfloat16")[2])
    assert abs(actual - encode_last_layer(directory)).max() > 1e-3


def test_dtype_is_part_of_identity_and_float32_keeps_stored_fingerprint(get_checkpoint):
    directory = get_checkpoint("bert")
    default, explicit, half = (
        find_models(directory, layers="1", dtype=dtype)["@1"]
        for dtype in (None, "float32", torch.bfloat16)
    )
    stored = compute_digest(find_models(directory)[""].fingerprint, "1", None)
    assert default.fingerprint == explicit.fingerprint == stored != half.fingerprint
    spec = read_metadata(half).encoder
    assert resolve_stored_source(half.source, spec).fingerprint == half.fingerprint


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"layers": "1", "dtype": "int8"}, "takes one of float32, bfloat16, float16; got 'int8'"),
        ({"dtype": "float16"}, "--dtype requires --layers"),
    ],
)
def test_invalid_dtype_is_rejected(get_checkpoint, options, message):
    with pytest.raises(MorphDBError, match=message):
        find_models(get_checkpoint("bert"), **options)


def test_block_fp8_checkpoint_is_dequantised(get_checkpoint, tmp_path):
    directory = shutil.copytree(get_checkpoint("llama"), tmp_path / "fp8")
    quantise_checkpoint(directory, tmp_path / "dequantised")
    expected = compute_reference_layers(tmp_path / "dequantised", WORDS)[2]
    assert_vectors_close(encode_last_layer(directory), expected)
    update_json(directory / "config.json", quantization_config={"quant_method": "fp8"})
    with pytest.raises(MorphDBError, match=r"FP8 quantisation has scales of shape \("):
        encode_last_layer(directory)
    update_json(directory / "config.json", quantization_config=None)
    with pytest.raises(MorphDBError, match=r"quantised \(torch.float8_e4m3fn in model.layers"):
        encode_last_layer(directory)


@pytest.mark.parametrize("method", ["gptq", "compressed-tensors"])
def test_other_quantisation_is_rejected_by_name(bert_copy, method):
    update_json(bert_copy / "config.json", quantization_config={"quant_method": method})
    with pytest.raises(MorphDBError, match=rf"quantised \({method}\)"):
        encode_last_layer(bert_copy)


def test_sharded_checkpoint_equals_single_file(get_checkpoint, tmp_path):
    model, tokenizer = create_model("bert")
    model.save_pretrained(tmp_path, max_shard_size="10KB")
    tokenizer.save_pretrained(tmp_path)
    assert len(list(tmp_path.glob("*.safetensors"))) > 1
    assert_vectors_close(encode_last_layer(tmp_path), encode_last_layer(get_checkpoint("bert")))


def test_pickled_weights_equal_safetensors_and_are_fingerprinted(get_checkpoint, bert_copy):
    convert_to_pickle(bert_copy)
    assert_vectors_close(encode_last_layer(bert_copy), encode_last_layer(get_checkpoint("bert")))
    spec = read_layer_spec(bert_copy)
    torch.save({}, bert_copy / "pytorch_model.bin")
    with pytest.raises(EncoderUnavailableError, match="has changed"):
        encode_words(spec, WORDS, ["0"])


def test_unused_files_do_not_change_fingerprint(bert_copy):
    fingerprint = find_models(bert_copy)[""].fingerprint
    for name in "pytorch_model.bin", "spm.model", "preprocessor_config.json":
        (bert_copy / name).write_text("{}")
    assert find_models(bert_copy)[""].fingerprint == fingerprint


@pytest.mark.parametrize(
    ("is_zip", "message"), [(True, "pickle with code"), (False, "format of torch before 1.6")]
)
def test_pickled_code_is_never_executed(bert_copy, is_zip, message):
    marker = bert_copy / "executed"

    class Payload:
        def __reduce__(self):
            return open, (str(marker), "w")

    (bert_copy / "model.safetensors").unlink()
    path = bert_copy / "pytorch_model.bin"
    torch.save({"weight": Payload()}, path, _use_new_zipfile_serialization=is_zip)
    with pytest.raises(MorphDBError, match=message):
        encode_last_layer(bert_copy)
    assert not marker.exists()


def test_model_larger_than_memory_is_rejected_before_loading(bert_copy, tmp_path, monkeypatch):
    (meminfo := tmp_path / "meminfo").write_text("MemAvailable:    500000 kB\n")
    monkeypatch.setattr("morphdb.models.huggingface.devices.MEMINFO_FILE", meminfo)
    with (bert_copy / "model.safetensors").open("wb") as file:
        file.truncate(10**9)  # sparse, and no valid checkpoint
    with pytest.raises(MorphDBError, match=r"need 1\.1 GB of memory, but only 0\.5 GB is avail"):
        encoder = open_encoder(read_layer_spec(bert_copy))
        encoder.device = "cpu"
        encode_words(encoder, WORDS, ["0"])


@pytest.mark.parametrize("device", ["gpu", "cuda:99", "meta"])
def test_unusable_device_error_names_cpu(get_checkpoint, device):
    encoder = open_encoder(read_layer_spec(get_checkpoint("bert")))
    encoder.device = device
    with pytest.raises(MorphDBError, match=f"device '{device}'.*Use --device cpu"):
        encode_words(encoder, WORDS, ["0"])


def test_accelerator_failure_names_cpu(get_checkpoint, monkeypatch):
    def raise_error(*arguments):
        raise torch.OutOfMemoryError("CUDA out of memory.")

    encoder = open_encoder(read_layer_spec(get_checkpoint("bert")))
    encode_words(encoder, WORDS, ["0"])
    monkeypatch.setattr(encoder._runner, "_device", torch.device("cuda"))
    monkeypatch.setattr(encoder._runner, "_run_models", raise_error)
    with pytest.raises(MorphDBError, match=r"on cuda: CUDA out of memory\. Use --device cpu"):
        encode_words(encoder, WORDS, ["0"])
