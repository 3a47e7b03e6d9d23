"""The interface of a transformer's tokenizer, which input embeddings and layers share."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from morphdb.models.encoder import TextSpans

type TokenIds = tuple[int, ...]

MAX_WORD_TOKENS = 64


class TokenizedWord(NamedTuple):
    text: str
    ids: TokenIds
    boundaries: Sequence[int]  # character offsets between the tokens

    @property
    def key(self) -> str:
        """The ids as a string. It contains a space, so it equals no whole-word token."""
        return "".join(f" {token_id}" for token_id in self.ids)


class TokenSequence(NamedTuple):
    """One input of a transformer: a single word or a sentence."""

    ids: TokenIds
    spans: Sequence[range]  # the indices in `ids` of each requested word


class WordTokenizer(ABC):
    """A deterministic tokenizer that adds no special tokens, and reads `</s>` as plain text."""

    word_prefix: str  # a space if a word has other tokens in running text than alone, else empty
    special_ids: frozenset[int]  # includes the id of the unknown token
    vocabulary_size: int  # excludes added tokens

    @abstractmethod
    def tokenize_words(
        self, texts: Sequence[str], *, add_prefix: bool = True
    ) -> list[TokenizedWord | None]:
        """Return each word's tokens, or None if one is unknown or they exceed MAX_WORD_TOKENS."""

    @abstractmethod
    def tokenize_spans(self, texts: Sequence[TextSpans]) -> list[TokenSequence]:
        """Return each text's tokens, and those that overlap each span, which may be none."""

    @abstractmethod
    def get_template_ids(self) -> tuple[list[int], list[int]]:
        """Return the ids of the special tokens that precede a text, and of those that follow it."""

    @abstractmethod
    def list_word_candidates(self) -> dict[int, str]:
        """Return the word that each token spells, by ascending id, omitting evident subwords."""

    def match_whole_words(self, ids: Sequence[int], texts: Sequence[str]) -> list[bool]:
        """Return whether each of `texts` is tokenized as only the corresponding one of `ids`."""
        words = zip(ids, self.tokenize_words(texts), strict=True)
        return [word is not None and word.ids == (token_id,) for token_id, word in words]

    def tokenize_word(self, text: str, *, add_prefix: bool = True) -> TokenizedWord | None:
        return self.tokenize_words([text], add_prefix=add_prefix)[0]

    def encode_ids(self, text: str) -> TokenIds:
        return self.tokenize_spans([TextSpans(text, ())])[0].ids

    def _is_valid_word(self, text: str, ids: Sequence[int]) -> bool:
        has_valid_length = bool(text.strip()) and 0 < len(ids) <= MAX_WORD_TOKENS
        return has_valid_length and self.special_ids.isdisjoint(ids)
