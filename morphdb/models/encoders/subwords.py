"""Word vectors as sums of the vectors of character n-grams and other subwords."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from morphdb.models.embedding import Array

WORD = pl.col("word")
LOWERCASE = WORD.str.to_lowercase()
# The shape of `Haus` is `Xx`, of `3.50` is `9.9`, and of `e-mail` is `x-x`.
WORD_SHAPE = (
    WORD.str.replace_all(r"[[\p{L}\p{M}]--\p{Lu}]+", "x")
    .str.replace_all(r"\p{Lu}+", "X")
    .str.replace_all(r"\d+", "9")
)


@dataclass(frozen=True)
class NgramRule:
    """The subwords `marker` + n-gram, for the n-grams of `text` at `anchor` with `lengths`."""

    marker: str
    text: pl.Expr
    anchor: Literal["whole", "start", "end", "any"] = "whole"
    lengths: Sequence[int] = ()


AFFIX_RULES = [
    NgramRule("?", WORD_SHAPE),
    NgramRule("-", LOWERCASE, "end", range(1, 9)),
    NgramRule("+", LOWERCASE, "start", range(1, 4)),
]
INNER_TRIGRAMS = NgramRule("~", LOWERCASE.str.slice(1).str.head(-1), "any", [3])
SCHEMES = {
    "ends": AFFIX_RULES,
    "spelling": [*AFFIX_RULES, NgramRule("=", LOWERCASE), INNER_TRIGRAMS],
    "fasttext": [NgramRule("", "<" + WORD + ">", "any", range(3, 7))],
    "stems": [
        NgramRule("+", LOWERCASE, "start", range(1, 9)),
        NgramRule("~", LOWERCASE + ">", "any", [5]),
    ],
}


def extract_subwords(words: pl.Series, scheme: str) -> pl.DataFrame:
    """Return the columns `word_index` and `subword`, with one row per occurrence in `words`."""
    frame = words.to_frame("word").with_row_index("word_index")
    text, offset, queries = pl.col("text"), pl.col("offset"), []
    for rule in SCHEMES[scheme]:
        texts = frame.select("word_index", text=rule.text)
        query = texts.with_columns(length=text.str.len_chars()).lazy()
        if rule.anchor == "whole":
            queries.append(query.select("word_index", subword=rule.marker + text))
        for n in rule.lengths:
            max_offset = pl.col("length").cast(pl.Int64) - n
            rows = query.filter(max_offset >= 0)
            ngram = text.str.head(n) if rule.anchor == "start" else text.str.tail(n)
            if rule.anchor == "any":
                rows = rows.with_columns(offset=pl.int_ranges(0, max_offset + 1)).explode("offset")
                ngram = text.str.slice(offset, n)
            queries.append(rows.select("word_index", subword=rule.marker + ngram))
    return pl.concat(queries).collect(engine="in-memory")


@dataclass(frozen=True)
class SubwordVocabulary:
    scheme: str  # a key of SCHEMES
    subwords: pl.Series  # distinct, in descending order of the number of words that contain them

    @classmethod
    def from_words(
        cls, words: pl.Series, scheme: str, *, min_word_count: int = 1
    ) -> SubwordVocabulary:
        index = pl.col("word_index")
        groups = extract_subwords(words, scheme).group_by("subword")
        counts = groups.agg(index.min(), n=index.n_unique()).filter(pl.col("n") >= min_word_count)
        counts = counts.sort("n", index, "subword", descending=[True, False, False])
        return cls(scheme, counts["subword"])

    def __len__(self) -> int:
        return len(self.subwords)

    def head(self, count: int) -> SubwordVocabulary:
        return SubwordVocabulary(self.scheme, self.subwords.head(count))

    def count_subwords(self, words: pl.Series) -> csr_array:
        """Return the count of each subword in each word, with shape (len(words), len(self))."""
        columns = self.subwords.to_frame("subword").with_row_index("column")
        matches = extract_subwords(words, self.scheme).join(columns, "subword")
        indices = matches["word_index"].to_numpy(), matches["column"].to_numpy()
        return csr_array((np.ones(len(matches), np.float32), indices), (len(words), len(self)))


@dataclass(frozen=True)
class SubwordBlock:
    """Adjacent dimensions of a word vector: the sum of its subword vectors, scaled to `norm`."""

    vocabulary: SubwordVocabulary
    vectors: Array  # shape (len(vocabulary), block dimension)
    norm: float | None  # None: divide by the number of subwords, known or not, as fastText does

    def embed_words(self, words: pl.Series) -> Array:
        """Return one float32 row per word, which is zero if no subword of the word is known."""
        sums = self.vocabulary.count_subwords(words) @ self.vectors
        if self.norm is not None:
            divisors = np.sqrt(np.einsum("ij,ij->i", sums, sums)) / self.norm
        else:
            word_indices = extract_subwords(words, self.vocabulary.scheme)["word_index"]
            divisors = np.bincount(word_indices, minlength=len(words))
        return sums / np.where(divisors > 0, divisors, 1).astype(np.float32)[:, None]
