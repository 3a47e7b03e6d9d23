"""A tokenizer that the `tokenizers` library runs, with character offsets."""

import json
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import accumulate
from typing import Any

from morphdb.models.encoder import TextSpans
from morphdb.models.huggingface.token_vocabulary import (
    TokenizerConfig,
    extract_word_candidates,
    get_special_ids,
    get_tokens,
)
from morphdb.models.huggingface.tokenization import TokenizedWord, TokenSequence, WordTokenizer

PLACEHOLDER_ID = 2**31  # no token has this id
GROUP_SIZE = 64  # words that are checked in one text


class FastTokenizer(WordTokenizer):
    def __init__(self, config: TokenizerConfig) -> None:
        """Raise ValueError if `config` does not define a runnable tokenizer."""
        self._config, tokens = config, get_tokens(config)
        model = self._model = dict(config["model"])
        self.vocabulary_size = 1 + max(tokens)
        unknown_token = model.get("unk_token")
        unknown_id = model.get("unk_id")
        unknown_ids = {
            i for i, token in tokens.items() if i == unknown_id or token == unknown_token
        }
        self.special_ids = frozenset(get_special_ids(config) | unknown_ids)
        if isinstance(model["vocab"], list):  # Unigram would still select `</s>` for plain text
            model["vocab"] = [
                (token, -1e4 if token_id in self.special_ids else score)
                for token_id, (token, score) in enumerate(model["vocab"])
            ]
        elif "merges" in model:
            model["dropout"] = None
            # Without an unknown token, BPE skips an unknown character. This makes it raise.
            model = model | {"unk_token": unknown_token or "<no such token>"}
        self._tokenizer = self._create_tokenizer(model)
        # A word needs a leading space, unless the tokenizer inserts one or ignores spaces.
        ignores_space = self._normalize_text("a a") == 2 * self._normalize_text("a")
        is_wordpiece = model.get("continuing_subword_prefix") == "##"
        self.word_prefix = "" if ignores_space or is_wordpiece else " "

    def tokenize_words(
        self, texts: Sequence[str], *, add_prefix: bool = True
    ) -> list[TokenizedWord | None]:
        prefix = self.word_prefix if add_prefix else ""
        encodings = _encode_texts(self._tokenizer.encode_batch, [prefix + text for text in texts])
        words: list[TokenizedWord | None] = []
        for text, encoding in zip(texts, encodings, strict=True):
            if encoding and self._is_valid_word(text, ids := tuple(encoding.ids)):
                starts = sorted({start - len(prefix) for start, _ in encoding.offsets})
                words.append(TokenizedWord(text, ids, [s for s in starts if 0 < s < len(text)]))
            else:
                words.append(None)
        return words

    def match_whole_words(self, ids: Sequence[int], texts: Sequence[str]) -> list[bool]:
        # Nearly all words match, and one text of many words takes half the time of separate texts.
        groups = [slice(start, start + GROUP_SIZE) for start in range(0, len(ids), GROUP_SIZE)]
        joined = [self.word_prefix + " ".join(texts[group]) for group in groups]
        encodings = _encode_texts(self._tokenizer.encode_batch_fast, joined)  # without offsets
        matches: list[bool] = []
        for group, encoding in zip(groups, encodings, strict=True):
            if encoding and encoding.ids == list(ids[group]):
                matches += [token_id not in self.special_ids for token_id in ids[group]]
            else:
                matches += super().match_whole_words(ids[group], texts[group])
        return matches

    def tokenize_spans(self, texts: Sequence[TextSpans]) -> list[TokenSequence]:
        encodings = _encode_texts(self._tokenizer.encode_batch, [text for text, _ in texts])
        sequences = []
        for (text, spans), encoding in zip(texts, encodings, strict=True):
            if encoding is None:
                (encoding,) = _encode_texts(self._skipping_tokenizer.encode_batch, [text])
            ids, offsets = (tuple(encoding.ids), encoding.offsets) if encoding else ((), [])
            sequences.append(TokenSequence(ids, _find_token_ranges(text, spans, offsets)))
        return sequences

    def get_template_ids(self) -> tuple[list[int], list[int]]:
        encoding = self._tokenizer.encode("", add_special_tokens=False)
        encoding.pad(1, pad_id=PLACEHOLDER_ID)
        ids = self._tokenizer.post_process(encoding).ids
        return ids[: ids.index(PLACEHOLDER_ID)], ids[ids.index(PLACEHOLDER_ID) + 1 :]

    def list_word_candidates(self) -> dict[int, str]:
        return extract_word_candidates(self._config, requires_marker=False)

    @cached_property
    def _skipping_tokenizer(self) -> Any:
        """The tokenizer for sentences with a character that BPE skips, as in transformers."""
        return self._create_tokenizer(self._model)

    def _create_tokenizer(self, model: dict[str, Any]) -> Any:
        from tokenizers import Tokenizer

        overrides = {"model": model, "decoder": None, "padding": None, "truncation": None}
        try:
            tokenizer = Tokenizer.from_str(json.dumps(self._config | overrides))
        except Exception as error:  # the library defines no exception type
            raise ValueError(error) from error
        tokenizer.encode_special_tokens = True  # that is, as ordinary text
        return tokenizer

    def _normalize_text(self, text: str) -> str:
        if normalizer := self._tokenizer.normalizer:
            text = normalizer.normalize_str(text)
        if pre_tokenizer := self._tokenizer.pre_tokenizer:
            text = "".join(segment for segment, _ in pre_tokenizer.pre_tokenize_str(text))
        return text


def _find_token_ranges(
    text: str, spans: Sequence[tuple[int, int]], offsets: Sequence[tuple[int, int]]
) -> list[range]:
    """Return the tokens that overlap each span, with a bare word-start marker before them."""
    starts = list(accumulate((start for start, _ in offsets), max))
    ends = list(accumulate((end for _, end in offsets), max))
    ranges = []
    for start, end in spans:
        tokens = range(bisect_right(ends, start), bisect_left(starts, end))
        # A bare `Ġ` or `▁` has the offsets of the space before the word, or none if trimmed.
        if tokens and tokens.start and text[start - 1 : start] == " ":
            has_marker = offsets[tokens.start - 1] in ((start - 1, start), (start, start))
            tokens = range(tokens.start - has_marker, tokens.stop)
        ranges.append(tokens)
    return ranges


def _encode_texts(encode_batch: Callable[..., list[Any]], texts: list[str]) -> list[Any]:
    """Return the `Encoding` of each text, or None for one that needs an undefined unknown token."""
    try:
        return encode_batch(texts, add_special_tokens=False)
    except Exception:  # the library defines no exception type, and fails the whole batch
        if len(texts) <= 1:
            return [None] * len(texts)
    return [encoding for text in texts for encoding in _encode_texts(encode_batch, [text])]
