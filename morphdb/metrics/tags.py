"""Tag accuracy and MorphoSim (Cotterell and Schütze): whether neighbours share a word's tag."""

from typing import NamedTuple

import numpy as np
import polars as pl

from morphdb.metrics.neighbours import find_nearest_rows
from morphdb.metrics.parallel import compile_kernel
from morphdb.metrics.tag_prediction import draw_folds, evaluate_baselines, evaluate_knn
from morphdb.metrics.vectors import MISSING
from morphdb.models.embedding import Array

# A fold hides 19% of the neighbours. Fewer than the largest k remain with probability < 1e-12.
N_NEIGHBOURS = 64
# Search time is quadratic in the lexicon size, so above 50,000 words a sample is scored.
MAX_COMPARISONS, MIN_SAMPLE_SIZE = 50_000**2, 5_000
BLOCK_SIZE = 4096
MORPHOSIM_K_VALUES = (5, 10, 25, 50)
N_RANDOM_NEIGHBOURS = 50
ACCURACY_SCHEMA = {"word_group": str} | dict.fromkeys(
    ("n_words", "n_covered", "n_correct", "k", "n_correct_majority", "n_correct_suffix"), int
)
MORPHOSIM_SCHEMA = {"word_group": str, "k": int, "n_words": int} | dict.fromkeys(
    ("mean_distance", "mean_distance_low", "mean_distance_high", "random_distance"), float
)


class TagScores(NamedTuple):
    accuracy: pl.DataFrame  # one row per word group; higher is better
    morphosim: pl.DataFrame  # one row per word group and k; lower is better


def score_tags(
    vectors: Array, tags: pl.DataFrame, *, seed: int, model_rows: Array | None = None
) -> TagScores:
    """Return the scores of the word groups `all` and `untagged`. Neighbours come from all words.

    `tags` has `word, tag, count, untagged`, and `vectors` has a row for each distinct word. The
    folds and baselines depend only on `tags` and `seed`, so they are equal for all models.

    `model_rows` gives each distinct word's row in the model. A MISSING word has no row in `vectors`
    and counts as an error. `accuracy` then has `n_covered` instead of `k`; `morphosim` is empty.
    """
    words = select_most_frequent_tags(tags)
    n_words, labels = len(words), words["label"].to_numpy()
    is_covered = np.ones(n_words, bool) if model_rows is None else model_rows != MISSING
    if (len(is_covered), len(vectors)) != (n_words, is_covered.sum()):
        raise ValueError(
            f"`tags` has {n_words} words; got {len(is_covered)} rows, of which {is_covered.sum()} "
            f"are not MISSING, and {len(vectors)} vectors."
        )
    accuracy, morphosim = [], []
    if n_words > 1:  # a single word has no neighbour
        rng = np.random.default_rng(seed)
        folds = draw_folds(n_words, rng)
        groups = _sample_word_groups(words["untagged"].to_numpy(), rng)
        covered = np.flatnonzero(is_covered)
        scored = np.intersect1d(np.concatenate(list(groups.values())), covered)
        word_ids = covered
        if model_rows is not None:
            word_ids = _merge_words(words["word"].gather(covered), model_rows[covered], vectors)
        all_neighbours = _find_neighbours(vectors, covered, scored, word_ids)
        baselines = evaluate_baselines(words["word"], labels, folds)
        tag_sets = _TagSets(tags) if model_rows is None else None
        for name, members in groups.items():
            queries = members[is_covered[members]]
            neighbours = all_neighbours[np.searchsorted(scored, queries)]
            n_correct, k = evaluate_knn(queries, neighbours, labels, folds)
            baseline_counts = (int(is_correct[members].sum()) for is_correct in baselines)
            accuracy.append((name, len(members), len(queries), n_correct, k, *baseline_counts))
            if tag_sets:
                morphosim += [(name, *row) for row in tag_sets.score(queries, neighbours, rng)]
    unused_column = "n_covered" if model_rows is None else "k"
    return TagScores(
        pl.DataFrame(accuracy, ACCURACY_SCHEMA, orient="row").drop(unused_column),
        pl.DataFrame(morphosim, MORPHOSIM_SCHEMA, orient="row"),
    )


def select_most_frequent_tags(tags: pl.DataFrame) -> pl.DataFrame:
    """Return `word, tag, untagged, label` for each word. Alphabetical order breaks a tie."""
    most_frequent = pl.col("tag").filter(pl.col("count") == pl.col("count").max()).min()
    words = tags.group_by("word", maintain_order=True).agg(most_frequent, pl.col("untagged").all())
    return words.with_columns(label=pl.col("tag").rank("dense").cast(pl.Int64) - 1)


def _sample_word_groups(is_untagged: Array, rng: np.random.Generator) -> dict[str, Array]:
    limit = max(MAX_COMPARISONS // len(is_untagged), MIN_SAMPLE_SIZE)
    shuffled = rng.permutation(len(is_untagged))
    groups = {"all": shuffled, "untagged": shuffled[is_untagged[shuffled]]}
    return {name: np.sort(members[:limit]) for name, members in groups.items() if len(members)}


def _merge_words(words: pl.Series, rows: Array, vectors: Array) -> Array:
    """Return equal ids for words with one row, and for case variants with one vector (The, the)."""
    frame = pl.DataFrame({"word": words.str.to_lowercase(), "row": rows, "sum": vectors.sum(1)})
    frame = frame.with_columns(id=pl.col("row").min().over("word", "sum"))
    return frame.select(pl.col("id").min().over("row")).to_series().to_numpy()


def _find_neighbours(vectors: Array, covered: Array, queries: Array, word_ids: Array) -> Array:
    """Return the `covered` words nearest to each of `queries`, without those of equal word id."""
    if len(covered) < 2:
        return np.empty((len(queries), 0), int)
    vectors, indexes = np.ascontiguousarray(vectors, np.float32), np.searchsorted(covered, queries)
    blocks = (vectors[start : start + BLOCK_SIZE] for start in range(0, len(vectors), BLOCK_SIZE))
    k = min(N_NEIGHBOURS, len(vectors) - 1)
    rows, _ = find_nearest_rows(vectors[indexes], blocks, k, groups=(word_ids[indexes], word_ids))
    return np.where(rows == MISSING, MISSING, covered[rows])


class _TagSets:
    """Each word's tags as bit sets with one bit per feature. Words are in order of appearance."""

    def __init__(self, tags: pl.DataFrame) -> None:
        by_word = tags.group_by("word", maintain_order=True).agg("tag")["tag"]
        names = tags["tag"].unique(maintain_order=True).to_list()
        bit_indexes: dict[str, int] = {}
        masks = [
            sum({1 << bit_indexes.setdefault(part, len(bit_indexes)) for part in name.split("|")})
            for name in names
        ]
        width = len(bit_indexes) // 64 + 1
        buffer = b"".join(mask.to_bytes(8 * width, "little") for mask in masks)
        self._bits = np.frombuffer(buffer, dtype=np.int64).reshape(len(names), width)
        self._starts = np.append(0, by_word.list.len().cum_sum().to_numpy()).astype(np.int64)
        self._tags = by_word.explode().cast(pl.Enum(names)).to_physical().cast(pl.Int64).to_numpy()

    def score(self, words: Array, neighbours: Array, rng: np.random.Generator) -> list[tuple]:
        """Return a row of `MORPHOSIM_SCHEMA`, without `word_group`, for each k."""
        n_words = len(self._starts) - 1
        distances, random_distances = (
            _compute_tag_distances(self._starts, self._tags, self._bits, words, others)
            for others in (neighbours, draw_random_neighbours(words, n_words, rng))
        )
        return [
            (k, len(words), *_estimate_mean(distances[:, :k].mean(1)), random_distances.mean())
            for k in MORPHOSIM_K_VALUES
            if k < n_words
        ]


def draw_random_neighbours(words: Array, n_words: int, rng: np.random.Generator) -> Array:
    """Return, for each of `words`, `N_RANDOM_NEIGHBOURS` uniform draws from the other words."""
    return (words[:, None] + rng.integers(1, n_words, (len(words), N_RANDOM_NEIGHBOURS))) % n_words


def _estimate_mean(distances: Array) -> tuple[float, float | None, float | None]:
    """Return the mean and the bounds of its 95% t interval, which are None for a single value."""
    from scipy.special import stdtrit

    mean, n = float(distances.mean()), len(distances)
    if n < 2:
        return mean, None, None
    margin = float(stdtrit(n - 1, 0.975) * distances.std(ddof=1) / n**0.5)
    return mean, max(mean - margin, 0), mean + margin


@compile_kernel()
def _compute_tag_distances(
    starts: Array, tags: Array, bits: Array, words: Array, neighbours: Array
) -> Array:
    """Return the minimum Hamming distance between the tags of `words[i]` and `neighbours[i, j]`."""
    distances = np.empty(neighbours.shape, np.int32)
    for i in range(len(words)):
        for j in range(neighbours.shape[1]):
            word, neighbour, minimum = words[i], neighbours[i, j], 64 * bits.shape[1]
            for a in range(starts[word], starts[word + 1]):
                for b in range(starts[neighbour], starts[neighbour + 1]):
                    distance = 0
                    for column in range(bits.shape[1]):
                        difference = bits[tags[a], column] ^ bits[tags[b], column]
                        while difference:
                            difference &= difference - 1
                            distance += 1
                    minimum = min(minimum, distance)
            distances[i, j] = minimum
    return distances
