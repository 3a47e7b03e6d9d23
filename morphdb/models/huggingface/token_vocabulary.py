"""The tokens that a `tokenizer.json` lists, and the words that they spell."""

import json
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from functools import partial
from typing import Any

from morphdb.datasets.orthography import normalize_nfc

type TokenizerConfig = dict[str, Any]  # the content of `tokenizer.json`

SENTENCEPIECE_SPACE = "▁"
# SentencePiece's space, a byte-level space, and SentencePiece's space at byte level.
WORD_START_MARKER = re.compile(f"{SENTENCEPIECE_SPACE}|Ġ|âĸģ")
# Tokenizers do not always declare these tokens as special.
RESERVED_TOKEN = re.compile(r"\[(unused\d+|PAD|UNK|CLS|SEP|MASK)\]|<(S|T|s|/s|unk|pad|mask)>")


def get_tokens(config: TokenizerConfig) -> dict[int, str]:
    """Return the token of each id, excluding added tokens."""
    vocab = config["model"]["vocab"]
    if isinstance(vocab, dict):
        return {int(token_id): token for token, token_id in vocab.items()}
    return {token_id: token for token_id, (token, _) in enumerate(vocab)}  # Unigram has scores


def get_special_ids(config: TokenizerConfig) -> set[int]:
    return {added["id"] for added in config.get("added_tokens") or () if added.get("special")}


def extract_word_candidates(config: TokenizerConfig, *, requires_marker: bool) -> dict[int, str]:
    """Return the word of each token that can be a whole word, in ascending order of id.

    If no token marks a word's start or end, all qualify, or `requires_marker` raises ValueError.
    """
    tokens = get_tokens(config)
    decode_word = _create_word_decoder(config, tokens.values(), requires_marker=requires_marker)
    words = {token_id: decode_word(token) for token_id, token in tokens.items()}
    for added in config.get("added_tokens") or ():  # plain text, unless the token is markup
        if not re.fullmatch(r"<.*>|##.+", added["content"]):
            words.setdefault(added["id"], added["content"].lstrip(f" {SENTENCEPIECE_SPACE}"))
    ids = sorted(words.keys() - get_special_ids(config))
    return select_words((token_id, words[token_id]) for token_id in ids)


def select_words(entries: Iterable[tuple[int, str]]) -> dict[int, str]:
    """Return the (id, text) `entries` whose text is one word, in NFC."""
    return {
        token_id: normalize_nfc(text)
        for token_id, text in entries
        if text.split() == [text] and not RESERVED_TOKEN.fullmatch(text)
    }


def detect_start_marker(tokens: Collection[str], *, is_required: bool) -> str | None:
    """Return the most frequent word-start marker in `tokens`, since a config can name several.

    Unless `is_required`, the marker must start a tenth of the tokens, since `Ġ` is also a letter.
    """
    counts = Counter(match[0] for match in map(WORD_START_MARKER.match, tokens) if match)
    threshold = 0 if is_required else len(tokens) / 10
    return next((marker for marker, count in counts.most_common(1) if count > threshold), None)


def is_byte_level(config: TokenizerConfig) -> bool:
    return '"ByteLevel"' in json.dumps([config.get("normalizer"), config.get("pre_tokenizer")])


def _create_word_decoder(
    config: TokenizerConfig, tokens: Collection[str], *, requires_marker: bool
) -> Callable[[str], str]:
    """Return a function from a token to its word, or to "" if the token is only a subword."""
    from tokenizers.decoders import ByteLevel

    model = config["model"]
    decode_bytes = partial(_decode_bytes, ByteLevel())
    decode: Callable[[str], str] = decode_bytes if is_byte_level(config) else str
    if suffix := model.get("end_of_word_suffix"):
        return lambda token: decode(token.removesuffix(suffix)) if token.endswith(suffix) else ""
    prefix = model.get("continuing_subword_prefix")
    expects_marker = not prefix and model.get("type") != "WordLevel"
    if marker := detect_start_marker(tokens, is_required=expects_marker):
        decode = str if marker == SENTENCEPIECE_SPACE else decode_bytes
        return lambda token: (
            decode(token.removeprefix(marker)).replace(SENTENCEPIECE_SPACE, " ")
            if token.startswith(marker)
            else ""
        )
    if expects_marker and requires_marker:
        raise ValueError(
            "its tokens do not mark where words begin, and its files do not say how to split a "
            "word. Save the tokenizer beside the weights with transformers' save_pretrained"
        )
    return lambda token: "" if prefix and token.startswith(prefix) else decode(token)


def _decode_bytes(decoder: Any, token: str) -> str:
    text = decoder.decode([token])
    return "" if "\N{REPLACEMENT CHARACTER}" in text else text  # an incomplete UTF-8 sequence
