"""Tiny tokenizers, helpers that run an encoder, and reference implementations of the encoders."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
from support.checkpoint_files import serialize_tensors, write_files
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

from morphdb.models.discovery import find_models
from morphdb.models.encoder import Encoder
from morphdb.models.encoders.registry import open_encoder
from morphdb.models.source import ReadOptions
from morphdb.progress import Progress

RANDOM_MATRIX = np.random.default_rng(0).normal(size=(300, 8)).astype(np.float32)
LETTERS = "abcdefghijklmnopqrstuvwxyzHW<>/[]"
STEMS, SUFFIXES = ["walk", "talk", "haus", "cafe", "the"], ["ed", "ing"]
WORDS = ["walk", "walked", "talking", "the", "Haus", "zebra", "ox", "walked the ox"]
SPECIAL_TOKENS = ["<s>", "<pad>", "</s>", "<unk>"]


def make_tokenizer(kind: str) -> Tokenizer:
    if kind == "wordpiece":
        tokens = [
            *SPECIAL_TOKENS,
            *STEMS,
            *LETTERS,
            *(f"##{text}" for text in [*SUFFIXES, *LETTERS]),
        ]
        tokenizer = Tokenizer(models.WordPiece(_index_tokens(tokens), unk_token="<unk>"))
        tokenizer.normalizer = normalizers.BertNormalizer(lowercase=True)
        tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    elif kind == "bytes":
        subwords = [*(f"Ġ{stem}" for stem in STEMS), *SUFFIXES]
        merges = list(dict.fromkeys((s[:i], s[i]) for s in subwords for i in range(1, len(s))))
        tokens = [
            *SPECIAL_TOKENS,
            *sorted(pre_tokenizers.ByteLevel.alphabet()),
            *map("".join, merges),
        ]
        tokenizer = Tokenizer(models.BPE(_index_tokens(tokens), merges))
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    else:
        tokens = ["▁", *(f"▁{stem}" for stem in STEMS), *SUFFIXES, *LETTERS]
        scored = [(token, 0.0) for token in SPECIAL_TOKENS] + [(token, -1.0) for token in tokens]
        tokenizer = Tokenizer(models.Unigram(scored, unk_id=3))
        tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    tokenizer.add_special_tokens(SPECIAL_TOKENS)
    return tokenizer


def _index_tokens(tokens):
    return {token: token_id for token_id, token in enumerate(tokens)}


def save_input_embeddings(directory, tokenizer, matrix=RANDOM_MATRIX):
    """Write a checkpoint that has only `tokenizer` and an input embedding matrix."""
    tokenizer.save(str(directory / "tokenizer.json"))
    return write_files(directory, {"model.safetensors": serialize_tensors({"wte.weight": matrix})})


def read_metadata(source):
    reader = source.open(ReadOptions(), Progress())
    list(reader.iter_batches())
    return reader.metadata


def read_encoder_spec(model, suffix="", **options):
    return read_metadata(find_models(model, **options)[suffix]).encoder


def read_layer_spec(model, contexts=None):
    """Return the spec of layer 0, whose encoder also computes every other output."""
    suffix = "@0+context" if contexts else "@0"
    return read_encoder_spec(model, suffix, layers="0", contexts=contexts)


@dataclass
class EncodedWords:
    vectors: dict = field(default_factory=lambda: defaultdict(dict))  # by output, then by word
    token_keys: dict = field(default_factory=dict)  # by word
    token_boundaries: dict = field(default_factory=dict)  # by word

    def get_matrix(self, output, words):
        return np.array([self.vectors[output][word] for word in words])


def encode_words(spec_or_encoder, words, outputs=("vectors",)):
    """Return all batches of an encoder as `EncodedWords`, and assert that they are well formed."""
    is_encoder = isinstance(spec_or_encoder, Encoder)
    encoder = spec_or_encoder if is_encoder else open_encoder(spec_or_encoder)
    result = EncodedWords()
    for batch in encoder.encode_words(words, outputs, Progress()):
        assert set(batch.vectors) == set(outputs)
        for output, vectors in batch.vectors.items():
            assert vectors.dtype == np.float32
            assert result.vectors[output].keys().isdisjoint(batch.words)
            result.vectors[output] |= zip(batch.words, vectors, strict=True)
        result.token_keys |= zip(batch.words, batch.token_keys or (), strict=False)
        result.token_boundaries |= zip(batch.words, batch.token_boundaries or (), strict=False)
    return result


def load_reference_model(directory):
    """Return a function from a text to word indices and states of shape (layers, tokens, dim)."""
    import torch
    from transformers import AutoModel, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(directory)
    model = AutoModel.from_pretrained(directory, dtype=torch.float32)
    model = model.get_encoder() if model.config.is_encoder_decoder else model
    prefix = " " if "Ġ" in "".join(tokenizer.tokenize("a a")[-2:]) else ""

    def run_model(text):
        encoding = tokenizer(prefix + text)
        ids, word_ids = encoding["input_ids"], encoding.word_ids()
        if None not in word_ids:
            ids, word_ids = [model.config.bos_token_id, *ids], [None, *word_ids]
        with torch.no_grad():
            states = model(input_ids=torch.tensor([ids]), output_hidden_states=True).hidden_states
        return word_ids, torch.cat(states).numpy()

    return run_model


def compute_reference_output(directory, words):
    import torch
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(str(directory), device="cpu", model_kwargs={"dtype": torch.float32})
    model.tokenizer.pad_token = model.tokenizer.pad_token or model.tokenizer.eos_token
    return model.encode(words, batch_size=1)


def assert_vectors_close(actual, expected):
    """Assert that corresponding rows have a cosine above 0.9999 and norms within 0.1%."""
    norms = np.linalg.norm(actual, axis=1), np.linalg.norm(expected, axis=1)
    assert ((actual * expected).sum(axis=1) / norms[0] / norms[1]).min() > 0.9999
    np.testing.assert_allclose(*norms, rtol=1e-3)
