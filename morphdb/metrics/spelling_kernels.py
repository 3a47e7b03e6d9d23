"""Measures of how alike two words are spelled, as inner products of sparse feature vectors."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from morphdb.models.embedding import Array

FEATURE_LENGTHS = range(1, 9)  # of n-grams, prefixes and suffixes
STEM_LENGTH = 5  # words that share this many consecutive letters may be related
BOUNDARY = "\0"
LETTER_COUNTS = "letter counts"
HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
MAX_NGRAM_COLUMNS = 1024


@dataclass(frozen=True)
class SpellingKernel:
    name: str
    features: csr_array  # (n_words, n_features), with rows of unit norm, except "letter counts"
    hashes: Array  # (n_features,) uint64; a feature has the same hash in every word list
    is_stem: bool  # whether its features are so long that many words which share one are related


def build_kernels(words: Sequence[str] | pl.Series) -> list[SpellingKernel]:
    """Return each kernel's features of `words`. Letter case is kept."""
    kernels = []
    for name, is_stem, rows, hashes in _iter_features(words):
        hashes, columns = np.unique(hashes, return_inverse=True)
        features = csr_array(
            (np.ones(len(rows), np.float32), (rows, columns)), (len(words), len(hashes))
        )
        norms = np.sqrt((features * features).sum(1))
        if name == LETTER_COUNTS:  # in a sum over letters, a longer word has a larger norm
            norms[:] = np.sqrt(np.mean(norms**2))
        features.data /= np.repeat(norms, np.diff(features.indptr))
        kernels.append(SpellingKernel(name, features, hashes, is_stem))
    return kernels


def hash_words(words: Sequence[str] | pl.Series) -> Array:
    """Return a uint64 for each word that is the same on every platform."""
    codes, rows, offsets = _encode_words(words)
    return np.add.reduceat(_combine_hashes(_combine_hashes(offsets, codes), 0), _find_starts(rows))


def _iter_features(words: Sequence[str] | pl.Series) -> Iterator[tuple[str, bool, Array, Array]]:
    """Yield each kernel's name, `is_stem`, and the word index and hash of every occurrence."""
    codes, rows, offsets = _encode_words(words)
    starts, word_indexes = _find_starts(rows), np.arange(len(words))
    lengths = np.bincount(rows)
    remaining = lengths[rows] - offsets  # the characters from this one to the word's end
    is_letter = (offsets > 0) & (remaining > 1)
    ngrams = {0: np.zeros(len(codes), np.uint64)}
    for length in FEATURE_LENGTHS:  # an n-gram that reaches the end of its word is cut off there
        next_codes = np.where(remaining >= length, np.roll(codes, 1 - length), 0)
        ngrams[length] = _combine_hashes(ngrams[length - 1] + np.uint64(1), next_codes)
        is_included = is_letter if length == 1 else (remaining >= length) | (offsets == 0)
        is_stem = length > STEM_LENGTH  # one of an n-gram's characters may be a boundary
        yield f"{length}-grams", is_stem, rows[is_included], ngrams[length][is_included]
    for length in FEATURE_LENGTHS:
        hashes = _combine_hashes(ngrams[length][starts + 1], 1)
        yield f"first {length}", length >= STEM_LENGTH, word_indexes, hashes
    for length in FEATURE_LENGTHS:
        hashes = _combine_hashes(ngrams[length][starts + (lengths - 1 - length).clip(min=0)], 2)
        yield f"last {length}", length >= STEM_LENGTH, word_indexes, hashes
    from_start = _combine_hashes(_combine_hashes(ngrams[1], 3), offsets)
    from_end = _combine_hashes(_combine_hashes(ngrams[1], 4), remaining)
    yield "letters from the start", False, rows[is_letter], from_start[is_letter]
    yield "letters from the end", False, rows[is_letter], from_end[is_letter]
    yield "length", False, word_indexes, _combine_hashes(_combine_hashes(lengths, 0), 5)
    yield LETTER_COUNTS, False, rows[is_letter], _combine_hashes(ngrams[1][is_letter], 6)
    # The hash of an affix is the sum, modulo 2**64, of the hashes of its positioned characters.
    sums = np.cumsum(from_start)
    prefixes = sums - (sums - from_start)[starts][rows]
    yield "all prefixes", True, rows[is_letter], prefixes[is_letter]
    sums = np.cumsum(from_end)
    suffixes = sums[starts + lengths - 1][rows] - (sums - from_end)
    yield "all suffixes", True, rows[is_letter], suffixes[is_letter]


def _encode_words(words: Sequence[str] | pl.Series) -> tuple[Array, Array, Array]:
    """Return each character's code, word index and offset, with a boundary around every word."""
    padded = BOUNDARY + pl.Series(words, dtype=pl.String) + BOUNDARY
    lengths = padded.str.len_chars().to_numpy().astype(np.int64)
    codes = np.frombuffer("".join(padded).encode("utf-32-le"), np.uint32)
    rows = np.repeat(np.arange(len(words)), lengths)
    return codes, rows, np.arange(len(codes)) - (np.cumsum(lengths) - lengths)[rows]


def _find_starts(rows: Array) -> Array:
    return np.flatnonzero(np.diff(rows, prepend=-1))


def _combine_hashes(hashes: Array, values: Array | int) -> Array:
    mixed = (hashes.astype(np.uint64) * HASH_MULTIPLIER) ^ np.asarray(values, np.uint64)
    mixed *= HASH_MULTIPLIER
    return mixed ^ (mixed >> np.uint64(29))


def count_character_ngrams(words: Sequence[str] | pl.Series) -> Array:
    """Return the counts of each word's characters and bigrams, including word boundaries.

    N-grams beyond the `MAX_NGRAM_COLUMNS` most frequent share the second half of the columns.
    """
    text = "\0".join(["", *words, ""])
    codes = np.frombuffer(text.encode("utf-32-le"), np.uint32).astype(np.int64)
    rows, letters = np.cumsum(codes == 0) - 1, np.flatnonzero(codes)
    ngrams = np.concatenate([codes[letters], (codes[:-1] + 1) << 21 | codes[1:]])
    _, ngram_ids, counts = np.unique(ngrams, return_inverse=True, return_counts=True)
    ranks, half = np.argsort(np.argsort(-counts, kind="stable")), MAX_NGRAM_COLUMNS // 2
    columns = np.where(ranks < MAX_NGRAM_COLUMNS, ranks, half + ranks % half)
    matrix = np.zeros((len(words), np.clip(len(counts), 1, MAX_NGRAM_COLUMNS)), np.float32)
    np.add.at(matrix, (np.concatenate([rows[letters], rows[:-1]]), columns[ngram_ids]), 1)
    return matrix
