"""Corpus encoding, batches and contexts."""

import tracemalloc
from itertools import cycle

import numpy as np
import polars as pl

from morphdb.training.corpus import (
    BOUNDARY,
    encode_corpus,
    extract_contexts,
    iter_batch_positions,
    sample_held_out_positions,
)


def encode_sentences(sentences, max_tokens=None):
    return encode_corpus(sentences, max_tokens=max_tokens, tagged_tokens=None)


def test_encode_corpus_round_trips_sentences_across_chunks(sentences, monkeypatch):
    monkeypatch.setattr("morphdb.training.corpus.CHUNK_SIZE", 5)
    expected = [[form for form, *_ in sentence] for sentence in sentences]
    assert list(encode_sentences(sentences).iter_sentences()) == expected


def test_encode_corpus_allocates_under_eight_bytes_per_token(monkeypatch):
    monkeypatch.setattr("morphdb.training.corpus.CHUNK_SIZE", 1 << 14)
    sentences = cycle([[(f"w{index}", None, None) for index in range(100)]])
    encode_sentences(sentences, max_tokens=10)  # excludes lazy imports from the peak
    tracemalloc.start()
    corpus = encode_sentences(sentences, max_tokens=200_000)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes / corpus.token_count < 8


def test_encode_corpus_holds_out_the_same_tags_with_added_plain_text(sentences):
    plain_text = [[(form, None, None) for form, *_ in sentence] for sentence in sentences[::-2]]
    expected, actual = (
        encode_sentences(text).tags.drop("word_id").sort("word")
        for text in (sentences, plain_text + sentences)
    )
    assert actual.equals(expected)
    assert len(expected.filter(pl.col("training_count") == 0)) > 0


def test_iter_batch_positions_yields_each_training_token_once(sentences):
    rng = np.random.default_rng(0)
    hapaxes = [(f"hapax{index}", None, None) for index in range(2000)]
    corpus = encode_sentences([*sentences, hapaxes])
    held_out = sample_held_out_positions(corpus, rng)
    positions = np.concatenate(list(iter_batch_positions(corpus.tokens, 7, held_out, rng)))
    assert len(held_out) > 20
    assert sorted([*positions, *held_out]) == np.flatnonzero(corpus.tokens != BOUNDARY).tolist()
    assert len(set(corpus.tokens[positions])) == len(corpus.words)


def test_extract_contexts_pads_at_sentence_boundaries():
    pad = BOUNDARY
    tokens, positions = np.array([pad, 1, 2, 3, 4, pad, 5, 6, pad]), np.array([1, 4, 6, 7])
    contexts = extract_contexts(tokens, positions, (-1, -2, -3))
    assert contexts.tolist() == [[pad, pad, pad], [3, 2, 1], [pad, pad, pad], [5, pad, pad]]
    contexts = extract_contexts(tokens, positions, (-1, 1, 2))
    assert contexts.tolist() == [[pad, 2, 3], [3, pad, pad], [pad, 6, pad], [5, pad, pad]]
