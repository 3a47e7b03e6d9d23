"""The tokens that precede a text, so that a causal model turns no word into an attention sink.

A causal model gives its first token a huge, constant hidden state. After an unsuitable first token,
such as a chat marker, some words get that state too, so each candidate is checked by its norms.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from morphdb.models.huggingface.hidden_states import HiddenStateReader
from morphdb.models.huggingface.model_loading import get_text_config
from morphdb.models.huggingface.tokenization import TokenIds, WordTokenizer

MAX_NORM_RATIO = 8  # to the median norm; a sink's ratio is in the tens or hundreds
DOCUMENT_SEPARATOR = "<|endoftext|>"
FUNCTION_WORDS = "the of and a to in is for on that with by as at from"  # most often sinks
SAMPLE_SIZE = 96


class Prefix(NamedTuple):
    ids: TokenIds
    norm_ratio: float = 1  # of the largest norm among the sampled words to the median


def select_prefix(
    reader: HiddenStateReader, tokenizer: Any, words: WordTokenizer, vocabulary_size: int
) -> Prefix:
    """Return the first candidate that makes no sink, or else the one with the least extreme norms.

    `tokenizer` is from transformers, and `words` wraps it.
    """
    start_ids, end_ids = words.get_template_ids()
    sample = _sample_word_ids(tokenizer, words, min(vocabulary_size, len(tokenizer)))
    if (start_ids or end_ids) and not _is_causal(reader, sample):
        return Prefix(tuple(start_ids))
    prefixes = []
    for ids in dict.fromkeys(_iter_candidates(tokenizer, words, reader.model.config)):
        if ids and all(0 <= token_id < vocabulary_size for token_id in ids):
            prefixes.append(Prefix(ids, _measure_norm_ratio(reader, ids, sample)))
            if prefixes[-1].norm_ratio <= MAX_NORM_RATIO:
                break
    return min(prefixes, key=lambda prefix: prefix.norm_ratio, default=Prefix(()))


def _iter_candidates(tokenizer: Any, words: WordTokenizer, config: Any) -> Iterator[TokenIds]:
    """Yield the model's own start of a document, and then alternatives, in order of preference."""
    config, line_break = get_text_config(config), words.encode_ids("\n")
    if start_ids := tuple(words.get_template_ids()[0]):
        yield from (start_ids, start_ids + line_break)
    for candidate in (
        tokenizer.get_added_vocab().get(DOCUMENT_SEPARATOR),
        tokenizer.bos_token_id,
        getattr(config, "bos_token_id", None),
        tokenizer.eos_token_id,
        getattr(config, "eos_token_id", None),
    ):
        if isinstance(candidate, int):
            yield from ((candidate,), line_break)
    yield from (line_break, words.encode_ids("."))


def _sample_word_ids(tokenizer: Any, words: WordTokenizer, n_ids: int) -> list[int]:
    """Return alphabetic tokens. Low ids, which are usually frequent tokens, are sampled densely."""
    spread = np.geomspace(max(1, n_ids // 200), n_ids - 1, SAMPLE_SIZE).astype(int).tolist()
    ids = {*words.encode_ids(words.word_prefix + FUNCTION_WORDS), *spread}
    ids = {token_id for token_id in ids if token_id < n_ids}
    alphabetic = [i for i in sorted(ids) if tokenizer.decode([i]).strip().isalpha()]
    return alphabetic if len(alphabetic) > 1 else sorted(ids)


def _is_causal(reader: HiddenStateReader, sample: Sequence[int]) -> bool:
    """Return whether the first token's state is independent of the tokens that follow it."""
    states = []
    for token_id in sample[0], sample[-1]:
        ids = torch.tensor([[sample[0], *[token_id] * 3]], device=reader.device)
        reader.read_layers(ids, [min(2, reader.depth)], lambda _, x: states.append(x[0, 0]))
    tolerance = max(1e-5, torch.finfo(states[0].dtype).eps)
    first, second = (state.float() for state in states)
    return bool((first - second).norm() <= tolerance * first.norm())


def _measure_norm_ratio(reader: HiddenStateReader, prefix: TokenIds, sample: list[int]) -> float:
    """Return the largest ratio of a word's norm to the median, in the first half of the layers."""
    # A second word supplies the median if the prefix makes every first word a sink.
    rows = [[*prefix, *pair] for pair in zip(sample, reversed(sample), strict=True)]
    ratios = []

    def measure_layer(layer: int, states: torch.Tensor) -> None:
        norms = states[:, len(prefix) :].float().norm(dim=2)
        ratio = norms.max() / norms.median(dim=0).values.min()
        ratios.append(float(ratio.nan_to_num(nan=1)))

    layers = range(1, (reader.depth + 1) // 2 + 1)
    reader.read_layers(torch.tensor(rows, device=reader.device), layers, measure_layer)
    return max(ratios)
