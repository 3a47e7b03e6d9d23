"""A tokenizer that transformers runs in Python, which gives no character offsets."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate, chain
from typing import Any

from morphdb.models.encoder import TextSpans
from morphdb.models.huggingface.token_vocabulary import select_words
from morphdb.models.huggingface.tokenization import (
    TokenIds,
    TokenizedWord,
    TokenSequence,
    WordTokenizer,
)

TOKEN_CACHE_SIZE = 1 << 16
# Ways to partition a text, finest first: into words or CJK clauses, and into sentences.
SEGMENT_PATTERNS = (
    re.compile(r"\s*[^\s。、]*[。、]|\s*\S+|\s+"),
    re.compile(r".*?(?:[.!?](?=\s)|。)|.+", re.DOTALL),
)


class SlowTokenizer(WordTokenizer):
    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        self._special_tokens = list(tokenizer.all_special_tokens)
        self._encode_segment = lru_cache(TOKEN_CACHE_SIZE)(self.encode_ids)
        self.special_ids = frozenset(tokenizer.all_special_ids)
        self.vocabulary_size = tokenizer.vocab_size
        # A space that is a token of its own, as in ByT5, is not part of the following word.
        alone, spaced = self.encode_ids("a"), self.encode_ids(" a")
        self.word_prefix = "" if spaced[len(spaced) - len(alone) :] == alone else " "

    def encode_ids(self, text: str) -> TokenIds:
        # The option also splits ordinary added tokens, so it is set only where it is needed.
        has_special_token = any(token in text for token in self._special_tokens)
        options = {"split_special_tokens": True} if has_special_token else {}
        tokens = self._tokenizer.tokenize(text, **options)
        return tuple(self._tokenizer.convert_tokens_to_ids(tokens))

    def tokenize_words(
        self, texts: Sequence[str], *, add_prefix: bool = True
    ) -> list[TokenizedWord | None]:
        prefix = self.word_prefix if add_prefix else ""
        return [
            TokenizedWord(text, ids, self._find_boundaries(text, ids))
            if self._is_valid_word(text, ids := self.encode_ids(prefix + text))
            else None
            for text in texts
        ]

    def tokenize_spans(self, texts: Sequence[TextSpans]) -> list[TokenSequence]:
        return [self._align_spans(text, spans) for text, spans in texts]

    def get_template_ids(self) -> tuple[list[int], list[int]]:
        ids, content = list(self._tokenizer.encode("a")), list(self.encode_ids("a"))
        start = next(i for i in range(len(ids) + 1) if ids[i : i + len(content)] == content)
        return ids[:start], ids[start + len(content) :]

    def list_word_candidates(self) -> dict[int, str]:
        ids = sorted(set(self._tokenizer.get_vocab().values()) - self.special_ids)
        return select_words((token_id, self._decode_ids([token_id]).strip()) for token_id in ids)

    def _decode_ids(self, ids: Sequence[int]) -> str:
        tokens = self._tokenizer.convert_ids_to_tokens(list(ids))
        return self._tokenizer.convert_tokens_to_string(tokens)

    def _find_boundaries(self, text: str, ids: TokenIds) -> list[int]:
        """Return the offsets in `text` up to which each proper prefix of `ids` spells it."""
        prefixes = ("".join(self._decode_ids(ids[:stop]).split()) for stop in range(1, len(ids)))
        indices = [index for index, character in enumerate(text) if not character.isspace()]
        characters = [text[index].lower() for index in indices]
        counts = {_count_common_prefix([*map(str.lower, p)], characters) for p in prefixes}
        return [indices[count] for count in sorted(counts) if 0 < count < len(indices)]

    def _align_spans(self, text: str, spans: Sequence[tuple[int, int]]) -> TokenSequence:
        """Return the tokens of the whole `text`, and locate `spans` by tokenizing its parts."""
        ids = self.encode_ids(text)
        segments, segment_ids = self._partition_text(text, ids)
        offsets = [0, *accumulate(map(len, segments))]
        token_offsets = [0, *accumulate(map(len, segment_ids))]

        def find_bounds(offset: int) -> tuple[int, int]:
            if (index := bisect_right(offsets, offset) - 1) == len(segments):
                return len(ids), len(ids)
            bounds = self._find_token_bounds(
                segments[index], segment_ids[index], offset - offsets[index]
            )
            return token_offsets[index] + bounds[0], token_offsets[index] + bounds[1]

        ranges = [range(find_bounds(start)[0], find_bounds(end)[1]) for start, end in spans]
        return TokenSequence(ids, ranges)

    def _partition_text(self, text: str, ids: TokenIds) -> tuple[list[str], list[TokenIds]]:
        """Return short segments of `text` whose tokens do not depend on their context, and those.

        Locating an offset tokenizes its segment again, so a long segment takes quadratic time.
        """
        for pattern in SEGMENT_PATTERNS:
            segments = pattern.findall(text)
            segment_ids = list(map(self._encode_segment, segments))
            if tuple(chain.from_iterable(segment_ids)) == ids:
                return segments, segment_ids
        return [text], [ids]

    def _find_token_bounds(self, text: str, ids: TokenIds, offset: int) -> tuple[int, int]:
        """Return the lowest and highest index in `ids` that can correspond to `offset` in `text`.

        They differ if a token straddles `offset`, so that it belongs to the words on both sides.
        """
        before = self._encode_segment(text[:offset])
        if (low := _count_common_prefix(before, ids)) == len(before):
            return low, low
        after = self._encode_segment(text[offset:])
        high = len(ids) - _count_common_prefix(after[::-1], ids[::-1])
        return (high, high) if len(ids) - high == len(after) else (low, max(low, high))


def _count_common_prefix(first: Sequence[object], second: Sequence[object]) -> int:
    mismatches = (i for i, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(mismatches, min(len(first), len(second)))
