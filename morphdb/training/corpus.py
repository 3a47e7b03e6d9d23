"""A corpus as token ids, four bytes per token, and the sampling of training batches."""

from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from morphdb.datasets.corpora import Sentence
from morphdb.errors import MorphDBError
from morphdb.models.embedding import Array
from morphdb.training.held_out import find_held_out_words
from morphdb.training.lbl_model import Candidates

BOUNDARY = -1  # the token id before every sentence, and after the last
CHUNK_SIZE = 1 << 18  # tokens processed at a time, to avoid a second copy of the corpus
MAX_HELD_OUT_TOKENS = 1000
MIN_TOKENS_PER_HELD_OUT = 50


@dataclass(frozen=True, kw_only=True)
class Corpus:
    words: list[str]  # most frequent first
    word_counts: Array
    tokens: Array  # int32: indices into `words`, or BOUNDARY
    tags: pl.DataFrame  # `word_id, word, tag, count`, and the `training_count` that is not held out
    lemmas: pl.DataFrame  # `word, lemma, count`

    @property
    def token_count(self) -> int:
        return int(self.word_counts.sum())

    def iter_sentences(self) -> Iterator[list[str]]:
        sentence: list[str] = []
        for start in range(1, len(self.tokens), CHUNK_SIZE):
            for token in self.tokens[start : start + CHUNK_SIZE].tolist():
                if token == BOUNDARY:
                    yield sentence
                    sentence = []
                else:
                    sentence.append(self.words[token])


def encode_corpus(
    sentences: Iterable[Sentence], *, max_tokens: int | None, tagged_tokens: int | None
) -> Corpus:
    """Read `sentences` in one pass, and split their tags into training and held-out counts."""
    word_ids: dict[str, int] = {}
    token_buffer = array("i", [BOUNDARY])
    tag_counts: Counter[tuple[str, str]] = Counter()
    training_counts: Counter[tuple[str, str]] = Counter()
    lemma_counts: Counter[tuple[str, str | None]] = Counter()
    tagged_count = 0
    for sentence in truncate_corpus(sentences, max_tokens):
        token_buffer.extend([word_ids.setdefault(form, len(word_ids)) for form, _, _ in sentence])
        token_buffer.append(BOUNDARY)
        if tagged := [(form, tag) for form, tag, _ in sentence if tag is not None]:
            tag_counts.update(tagged)
            lemma_counts.update((form, lemma) for form, tag, lemma in sentence if tag is not None)
            if tagged_tokens is not None and tagged_count < tagged_tokens:
                training_counts.update(tagged[: tagged_tokens - tagged_count])
            tagged_count += len(tagged)
    if len(word_ids) < 2:
        raise MorphDBError(
            f"Training needs at least 2 distinct words; the corpus has {len(word_ids)}. "
            "Pass a CoNLL-U file, or text with spaces between words."
        )

    tokens = np.frombuffer(token_buffer, dtype=np.int32)
    words, word_counts = _sort_ids_by_frequency(tokens, list(word_ids))
    if tagged_tokens is None:
        held_out = find_held_out_words(lemma_counts)
        training_counts.update({key: n for key, n in tag_counts.items() if key[0] not in held_out})
    word_ids = {word: index for index, word in enumerate(words)}
    tags = pl.DataFrame(
        [(word_ids[key[0]], *key, n, training_counts[key]) for key, n in tag_counts.items()],
        schema={"word_id": int, "word": str, "tag": str, "count": int, "training_count": int},
        orient="row",
    ).sort("word_id", "tag")
    lemmas = pl.DataFrame(
        [(word, lemma, n) for (word, lemma), n in lemma_counts.items() if lemma is not None],
        schema={"word": str, "lemma": str, "count": int},
        orient="row",
    )
    return Corpus(words=words, word_counts=word_counts, tokens=tokens, tags=tags, lemmas=lemmas)


def truncate_corpus(sentences: Iterable[Sentence], max_tokens: int | None) -> Iterator[Sentence]:
    for sentence in filter(None, sentences):
        if max_tokens is not None:
            if len(sentence) >= max_tokens:
                yield sentence[:max_tokens]
                return
            max_tokens -= len(sentence)
        yield sentence


def _sort_ids_by_frequency(tokens: Array, words: list[str]) -> tuple[list[str], Array]:
    """Renumber `tokens` in place, and return the words and their counts in the new order."""
    chunks = [tokens[start : start + CHUNK_SIZE] for start in range(0, len(tokens), CHUNK_SIZE)]
    counts = np.zeros(len(words), dtype=np.int64)
    for chunk in chunks:
        counts += np.bincount(chunk[chunk != BOUNDARY], minlength=len(words))
    order = np.argsort(-counts, kind="stable")
    new_ids = np.append(np.argsort(order), BOUNDARY)  # index -1 maps BOUNDARY to itself
    for chunk in chunks:
        chunk[:] = new_ids[chunk]
    return [words[index] for index in order], counts[order]


class WeightedSampler:
    def __init__(self, weights: Array) -> None:
        self._probabilities = weights / weights.sum()
        self._cdf = np.cumsum(self._probabilities)[:-1]

    def sample_indices(self, count: int, rng: np.random.Generator) -> Array:
        # Stratified sampling has the expectation of independent draws, and a lower variance.
        return np.searchsorted(self._cdf, (np.arange(count) + rng.random(count)) / count, "right")

    def sample_candidates(self, count: int, rng: np.random.Generator) -> Candidates:
        """Return `count` draws, weighted so that their sum estimates the sum over all words."""
        word_ids, draw_counts = np.unique(self.sample_indices(count, rng), return_counts=True)
        weights = draw_counts / (count * self._probabilities[word_ids])
        return Candidates(word_ids, np.log(weights).astype(np.float32))


def list_all_candidates(word_count: int) -> Candidates:
    return Candidates(np.arange(word_count), np.zeros(word_count, dtype=np.float32))


def sample_held_out_positions(corpus: Corpus, rng: np.random.Generator) -> Array:
    """Return sorted token positions for perplexity. Every word keeps a token for training."""
    count = min(MAX_HELD_OUT_TOKENS, corpus.token_count // MIN_TOKENS_PER_HELD_OUT)
    positions = np.unique(rng.integers(len(corpus.tokens), size=count))
    positions = positions[corpus.tokens[positions] != BOUNDARY]
    word_ids = corpus.tokens[positions]
    return positions[np.bincount(word_ids)[word_ids] < corpus.word_counts[word_ids]]


def iter_batch_positions(
    tokens: Array, batch_count: int, held_out: Array, rng: np.random.Generator
) -> Iterator[Array]:
    """Yield every training position once. Strided batches shuffle the text without a copy."""
    for start in rng.permutation(batch_count):
        is_training = tokens[start::batch_count] != BOUNDARY
        is_training[held_out[held_out % batch_count == start] // batch_count] = False
        yield start + batch_count * np.flatnonzero(is_training)


def extract_contexts(tokens: Array, positions: Array, offsets: Sequence[int]) -> Array:
    """Return the (positions, offsets) matrix of word ids, with BOUNDARY outside the sentence.

    On each side, `offsets` must be consecutive and start next to the token, as in (-1, -2, 1).
    """
    word_ids = tokens.take(np.add.outer(positions, offsets), mode="clip").astype(np.int64)
    for side in (np.less(offsets, 0), np.greater(offsets, 0)):
        is_outside = np.logical_or.accumulate((word_ids == BOUNDARY) & side, axis=1)
        word_ids[is_outside & side] = BOUNDARY
    return word_ids
