"""Tiny transformer checkpoints, serialized by hand according to the safetensors specification."""

import json

import numpy as np

# The values are exact in float16 and bfloat16.
EMBEDDING_MATRIX = np.arange(1, 33, dtype=np.float32).reshape(8, 4) / 4
WORDPIECE_TOKENS = ["[PAD]", "[unused0]", "walk", "##ed", "#", "Straße", "<new>"]
BERT_WORDS, BERT_VECTORS = ["walk", "#", "Straße"], EMBEDDING_MATRIX[[2, 4, 5]]


def serialize_tensors(tensors, dtype="F32") -> bytes:
    header, data = {"__metadata__": {"format": "pt"}}, b""
    for name, values in tensors.items():
        if dtype == "BF16":
            content = values.astype("<f4").view("<u2")[:, 1::2].tobytes()
        else:
            content = values.astype({"F32": "<f4", "F16": "<f2"}.get(dtype, "i1")).tobytes()
        offsets = [len(data), len(data) + len(content)]
        header[name] = {"dtype": dtype, "shape": values.shape, "data_offsets": offsets}
        data += content
    text = json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + data


def serialize_tokenizer(tokens, special=(), **model) -> bytes:
    vocab = {token: token_id for token_id, token in enumerate(tokens)}
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    added = [flags | {"id": vocab[token], "content": token, "special": True} for token in special]
    return json.dumps({"added_tokens": added, "model": {"vocab": vocab, **model}}).encode()


def make_bert_files(dtype="F32") -> dict[str, bytes]:
    tensors = {
        "bert.embeddings.position_embeddings.weight": np.ones((1000, 4)),
        "bert.embeddings.word_embeddings.weight": EMBEDDING_MATRIX,
        "bert.pooler.dense.weight": np.ones((50_000, 4)),
    }
    model = {
        "continuing_subword_prefix": "##",
        "unk_token": "[PAD]",
        "max_input_chars_per_word": 99,
    }
    return {
        "tokenizer.json": serialize_tokenizer(WORDPIECE_TOKENS, ["[PAD]", "<new>"], **model),
        "model.safetensors": serialize_tensors(tensors, dtype),
    }


def write_files(directory, files):
    for name, content in files.items():
        (directory / name).write_bytes(content)
    return directory


def write_json_files(directory, **contents):
    """Write each value to `directory`, as the JSON file that its keyword names."""
    files = {f"{name}.json": json.dumps(content).encode() for name, content in contents.items()}
    return write_files(directory, files)
