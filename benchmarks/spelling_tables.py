"""Embedding matrices that are functions of spelling alone, so that their `learned` should be 0."""

import zlib
from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
from itertools import combinations

import numpy as np
from scipy.sparse import csr_array

from morphdb.metrics.vectors import normalize_vectors

type TableBuilder = Callable[[list[str], np.random.Generator], np.ndarray]
type FeatureExtractor = Callable[[str], Iterable[str]]

MAX_LETTERS = 24


def list_ngrams(word: str, lengths: Iterable[int]) -> list[str]:
    padded = f"<{word}>"
    return [padded[i : i + n] for n in lengths for i in range(len(padded) - n + 1)]


def count_features(words: list[str], extract: FeatureExtractor) -> csr_array:
    columns: dict[str, int] = {}
    cells = [
        (row, columns.setdefault(feature, len(columns)))
        for row, word in enumerate(words)
        for feature in extract(word)
    ]
    return csr_array((np.ones(len(cells), "f4"), np.transpose(cells)), (len(words), len(columns)))


def sum_random_vectors(
    extract: FeatureExtractor,
    words: list[str],
    rng: np.random.Generator,
    *,
    dim: int = 300,
    use_idf: bool = False,
) -> np.ndarray:
    counts = count_features(words, extract)
    if use_idf:
        counts = counts * np.log(len(words) / (counts > 0).sum(0)).astype("f4")
    return counts @ rng.standard_normal((counts.shape[1], dim), "f4")


def build_count_table(
    extract: FeatureExtractor, words: list[str], rng: np.random.Generator, *, dim: int = 600
) -> np.ndarray:
    """Return the counts of the `dim` most frequent features."""
    counts = count_features(words, extract)
    return counts[:, np.argsort(-counts.sum(0), kind="stable")[:dim]].toarray()


def build_bpe_table(words: list[str], rng: np.random.Generator, *, size: int) -> np.ndarray:
    from tokenizers import Tokenizer, models, trainers

    tokenizer = Tokenizer(models.BPE())
    tokenizer.train_from_iterator(words, trainers.BpeTrainer(vocab_size=size, show_progress=False))
    return sum_random_vectors(lambda word: tokenizer.encode(word).tokens, words, rng)


def encode_letters(words: list[str]) -> np.ndarray:
    """Return (n_words, MAX_LETTERS) indexes of letters by frequency, from 1, padded with 0."""
    ranks = Counter("".join(words)).most_common()
    indexes = {letter: index for index, (letter, _) in enumerate(ranks, 1)}
    return np.array(
        [[indexes.get(c, 0) for c in word[:MAX_LETTERS].ljust(MAX_LETTERS, "\0")] for word in words]
    )


def build_cnn_table(words: list[str], rng: np.random.Generator) -> np.ndarray:
    """Return the max-pooled outputs of random convolutions of widths 2 to 4 over the letters."""
    letters = np.pad(encode_letters(words), ((0, 0), (1, 3)))
    blocks = []
    for width in 2, 3, 4:
        filters = rng.standard_normal((width, letters.max() + 1, 100), "f4")
        pooled = np.full((len(words), 100), -np.inf, "f4")
        for start in range(MAX_LETTERS):
            rows = np.flatnonzero(letters[:, max(start, 1)])
            outputs = sum(filters[i][letters[rows, start + i]] for i in range(width))
            pooled[rows] = np.maximum(pooled[rows], outputs)
        blocks.append(pooled)
    return np.hstack(blocks)


def build_rnn_table(words: list[str], rng: np.random.Generator, dim: int = 200) -> np.ndarray:
    """Return the mean state of a random recurrent network over the letters."""
    letters = encode_letters(words)
    inputs = rng.standard_normal((letters.max() + 1, dim), "f4") / 2
    recurrence = rng.standard_normal((dim, dim), "f4") / np.float32(np.sqrt(dim))
    states, totals = np.zeros((2, len(words), dim), "f4")
    for column in letters.T:
        rows = np.flatnonzero(column)
        states[rows] = np.tanh(states[rows] @ recurrence + inputs[column[rows]])
        totals[rows] += states[rows]
    return normalize_vectors(totals)


def build_edit_distance_table(words: list[str], rng: np.random.Generator) -> np.ndarray:
    """Return each word's Levenshtein similarity to 200 random words."""
    letters = encode_letters(words).T.astype(np.int16)
    lengths, columns = np.count_nonzero(letters, axis=0), []
    for anchor in rng.choice(len(words), 200):
        distances = np.repeat(np.arange(MAX_LETTERS + 1, dtype=np.int8)[:, None], len(words), 1)
        for letter in letters[: lengths[anchor], anchor]:
            costs = np.minimum(distances[:-1] + (letters != letter), distances[1:] + 1)
            distances[0] += 1
            for index, cost in enumerate(costs):
                distances[index + 1] = np.minimum(cost, distances[index] + 1)
        distance = distances[lengths, np.arange(len(words))]
        columns.append(1 - distance / np.maximum(lengths, lengths[anchor]))
    return np.column_stack(columns).astype("f4")


def list_hashed_ngrams(word: str) -> list[str]:
    """Return the rows that fastText sums: the word's own, and its n-grams' hash buckets."""
    return [word, *(str(zlib.crc32(g.encode()) % 50_000) for g in list_ngrams(word, range(3, 7)))]


def list_skip_grams(word: str) -> list[str]:
    """Return the ordered pairs of letters that are at most three positions apart."""
    return [a + b for (i, a), (j, b) in combinations(enumerate(f"<{word}>"), 2) if j - i <= 3]


def list_affixes(word: str) -> list[str]:
    return [affix for n in range(1, 6) for affix in (f"<{word[:n]}", f"{word[-n:]}>")]


def list_prefixes(word: str) -> list[str]:
    return [f"<{word[:length]}" for length in range(1, len(word) + 1)]


# The control was developed on these tables.
DEVELOPMENT_TABLES: dict[str, TableBuilder] = {
    "3-grams": partial(sum_random_vectors, partial(list_ngrams, lengths=[3])),
    "4-grams": partial(sum_random_vectors, partial(list_ngrams, lengths=[4])),
    "first 4 and last 2 letters": partial(sum_random_vectors, lambda w: [f"<{w[:4]}", w[-2:]]),
    "untrained fastText": partial(sum_random_vectors, list_hashed_ngrams, dim=100),
    "positional one-hots": partial(build_count_table, lambda w: map(str, enumerate(w))),
    "tf-idf of 2- to 4-grams": partial(
        sum_random_vectors, partial(list_ngrams, lengths=[2, 3, 4]), use_idf=True
    ),
    "character CNN": build_cnn_table,
    "1,000 BPE subwords": partial(build_bpe_table, size=1000),
    "character RNN": build_rnn_table,
    "letters": partial(sum_random_vectors, list, dim=50),
    "all prefixes and last 2 letters": partial(
        sum_random_vectors, lambda w: [*list_prefixes(w), w[-2:]]
    ),
    "first 5 and last 2 letters": partial(sum_random_vectors, lambda w: [f"<{w[:5]}", w[-2:]]),
    "first 6 and last 2 letters": partial(sum_random_vectors, lambda w: [f"<{w[:6]}", w[-2:]]),
    "6-grams and last 2 letters": partial(
        sum_random_vectors, lambda w: [*(list_ngrams(w, [6]) or [f"<{w}>"]), w[-2:]]
    ),
}
# No choice in the control was based on these tables.
HELD_OUT_TABLES: dict[str, TableBuilder] = {
    "skip-grams": partial(sum_random_vectors, list_skip_grams),
    "edit distances": build_edit_distance_table,
    "prefixes and suffixes": partial(sum_random_vectors, list_affixes),
    "2- and 3-gram counts": partial(build_count_table, partial(list_ngrams, lengths=[2, 3])),
    "5-grams": partial(sum_random_vectors, partial(list_ngrams, lengths=[5])),
    "4,000 BPE subwords": partial(build_bpe_table, size=4000),
    "first 7 and last 3 letters": partial(sum_random_vectors, lambda w: [f"<{w[:7]}", w[-3:]]),
    "5- to 9-grams and last letter": partial(
        sum_random_vectors, lambda w: [*list_ngrams(w, range(5, 10)), w[-1]]
    ),
}
