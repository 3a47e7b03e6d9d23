"""The tag scores and the neighbour search against brute-force references."""

from collections import Counter

import numpy as np
import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy.stats import ttest_1samp

from morphdb.metrics.neighbours import find_nearest_rows
from morphdb.metrics.tag_prediction import K_VALUES, draw_folds
from morphdb.metrics.tags import draw_random_neighbours, score_tags

SCHEMA = {"word": str, "tag": str, "count": int, "untagged": bool}


def make_vectors(n_words, seed):
    """Return vectors whose cosines are exact multiples of 1/4, which gives many exact ties."""
    rng = np.random.default_rng(seed)
    vectors = rng.permuted(np.tile([1.0] * 4 + [0.0] * 3, (n_words, 1)), axis=1)
    return vectors * rng.choice([-1, 1], vectors.shape) * 2.0 ** rng.integers(4, size=(n_words, 1))


def make_lexicon(n_words, seed, n_values=2):
    """Return {word: {tag: count}} with up to three tags per word, its word groups and its frame."""
    rng, lexicon = np.random.default_rng(seed), {}
    while len(lexicon) < n_words:
        word = "".join("abä"[letter] for letter in rng.integers(3, size=rng.integers(1, 7)))
        lexicon[word] = {
            f"P{rng.integers(2)}" + f"|A={rng.integers(n_values)}" * rng.integers(2): int(count)
            for count in rng.integers(1, 3, rng.integers(1, 4))
        }
    is_untagged = rng.random(n_words) < 0.5
    rows = [
        (word, tag, count, bool(is_untagged[index]))
        for index, (word, tag_counts) in enumerate(lexicon.items())
        for tag, count in tag_counts.items()
    ]
    groups = {"all": np.arange(n_words), "untagged": np.flatnonzero(is_untagged)}
    groups = {name: members for name, members in groups.items() if len(members)}
    return lexicon, groups, pl.DataFrame(rows, SCHEMA, orient="row")


def list_labels(lexicon):
    return [max(sorted(tag_counts), key=tag_counts.get) for tag_counts in lexicon.values()]


def rank_neighbours(vectors):
    directions = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    rankings = np.argsort(-directions @ directions.T, axis=1, kind="stable").tolist()
    return [[j for j in ranking if j != i] for i, ranking in enumerate(rankings)]


def compute_reference_accuracy(lexicon, neighbours, group, seed):
    """Return (n_correct, k, n_correct_majority, n_correct_suffix) for the words of `group`."""
    words, labels = list(lexicon), list_labels(lexicon)

    def count_correct(evaluated, hidden, k):
        def predict_label(i):
            votes = [labels[j] for j in neighbours[i] if not hidden[j]][:k]
            return max(votes, key=votes.count, default=None)

        return sum(predict_label(i) == labels[i] for i in group if evaluated[i])

    n_correct = n_majority = n_suffix = 0
    selected_k = []
    for test, validation in draw_folds(len(words), np.random.default_rng(seed)):
        k = max(K_VALUES, key=lambda k: count_correct(validation, test | validation, k))
        selected_k.append(k)
        n_correct += count_correct(test, test, k)
        training = np.flatnonzero(~test).tolist()
        counts = Counter(labels[j] for j in training)
        ranked = sorted(sorted(counts), key=counts.get, reverse=True)
        for i in (i for i in group if test[i]):
            suffixes = (words[i][start:] for start in range(len(words[i]) + 1))  # longest first
            matches = ([labels[j] for j in training if words[j].endswith(end)] for end in suffixes)
            n_majority += ranked[0] == labels[i]
            n_suffix += max(ranked, key=next(filter(None, matches)).count) == labels[i]
    return n_correct, max(sorted(selected_k), key=selected_k.count), n_majority, n_suffix


def compute_reference_distances(lexicon, neighbours):
    """Return the minimum Hamming distance between the tags of each word and of its `neighbours`."""
    tag_sets = [[set(tag.split("|")) for tag in tag_counts] for tag_counts in lexicon.values()]
    return np.array(
        [
            [min(len(a ^ b) for a in tag_sets[i] for b in tag_sets[j]) for j in row]
            for i, row in enumerate(neighbours)
        ]
    )


@settings(max_examples=15)
@given(st.integers(2, 130), st.integers(0, 999), st.sampled_from([2, 500]))
@example(130, 0, 500)  # more words than N_NEIGHBOURS, and more than 64 tag features
def test_score_tags_equals_reference(n_words, seed, n_values):
    lexicon, groups, tags = make_lexicon(n_words, seed, n_values)
    vectors = make_vectors(n_words, seed)
    accuracy, morphosim = score_tags(vectors, tags, seed=seed)

    neighbours = rank_neighbours(vectors)
    assert accuracy.rows() == [
        (name, len(group), *compute_reference_accuracy(lexicon, neighbours, group, seed))
        for name, group in groups.items()
    ]
    distances = compute_reference_distances(lexicon, [row[:50] for row in neighbours])
    assert morphosim["word_group", "k", "n_words", "mean_distance"].rows() == [
        (name, k, len(group), pytest.approx(distances[group, :k].mean()))
        for name, group in groups.items()
        for k in (5, 10, 25, 50)
        if k < n_words
    ]


@pytest.mark.parametrize("n_rows", [0, 1, 20, 200])
@settings(max_examples=5)
@given(n_words=st.integers(2, 60), seed=st.integers(0, 999))
def test_score_tags_with_model_rows_counts_missing_words_as_errors(n_rows, n_words, seed):
    lexicon, groups, tags = make_lexicon(n_words, seed)
    vectors = make_vectors(201, seed)
    rows = np.random.default_rng(seed).integers(-1 - n_rows // 4, n_rows, n_words).clip(-1)
    scores = score_tags(vectors[rows[rows >= 0]], tags, seed=seed, model_rows=rows)

    neighbours = [
        [j for j in ranking if min(rows[i], rows[j]) >= 0 and rows[i] != rows[j]]
        for i, ranking in enumerate(rank_neighbours(vectors[rows]))
    ]
    expected = []
    for name, group in groups.items():
        n_correct, _, *baselines = compute_reference_accuracy(lexicon, neighbours, group, seed)
        expected.append((name, len(group), (rows[group] >= 0).sum(), n_correct, *baselines))
    assert scores.accuracy.rows() == expected and scores.morphosim.is_empty()


def test_score_tags_excludes_case_variants_with_equal_vectors_from_neighbours():
    rows = [(case(f"w{i}"), f"T{i}", 1, True) for i in range(30) for case in (str, str.upper)]
    vectors = np.random.default_rng(0).normal(size=(30, 8)).repeat(2, axis=0)
    tags = pl.DataFrame(rows, SCHEMA, orient="row")
    accuracy, _ = score_tags(vectors, tags, seed=0, model_rows=np.arange(60))
    assert accuracy["n_correct"].sum() == 0


def test_morphosim_interval_is_t_interval_over_words():
    (lexicon, _, tags), vectors = make_lexicon(40, seed=0), make_vectors(40, seed=0)
    means = compute_reference_distances(lexicon, rank_neighbours(vectors))[:, :5].mean(1)
    morphosim = score_tags(vectors, tags, seed=0).morphosim.filter(word_group="all", k=5)
    interval = morphosim["mean_distance_low", "mean_distance_high"].row(0)
    assert interval == pytest.approx(tuple(ttest_1samp(means, 0).confidence_interval()))


def test_random_distance_estimates_mean_over_other_words():
    (lexicon, _, tags), vectors = make_lexicon(150, seed=0), make_vectors(150, seed=0)
    expected = compute_reference_distances(lexicon, rank_neighbours(vectors)).mean()
    _, morphosim = score_tags(vectors, tags, seed=0)
    assert morphosim["random_distance"][0] == pytest.approx(expected, rel=0.05)
    draws = draw_random_neighbours(np.arange(3), 3, np.random.default_rng(0))
    assert [set(row) for row in draws] == [{1, 2}, {0, 2}, {0, 1}]


def test_score_tags_samples_large_lexicon_independently_of_vectors(monkeypatch):
    monkeypatch.setattr("morphdb.metrics.tags.MAX_COMPARISONS", 200 * 40)
    monkeypatch.setattr("morphdb.metrics.tags.MIN_SAMPLE_SIZE", 1)
    lexicon, _, tags = make_lexicon(200, seed=0)
    labels = np.array(list_labels(lexicon))
    one_hot = score_tags(labels[:, None] == np.unique(labels), tags, seed=0).accuracy
    random = score_tags(make_vectors(200, seed=0), tags, seed=0).accuracy
    assert one_hot["n_words"].to_list() == one_hot["n_correct"].to_list() == [40, 40]
    assert one_hot.drop("n_correct", "k").equals(random.drop("n_correct", "k"))


@pytest.mark.parametrize("n_words", [0, 1])
def test_score_tags_returns_empty_frames_below_two_words(n_words):
    _, _, tags = make_lexicon(n_words, seed=0)
    accuracy, morphosim = score_tags(make_vectors(n_words, seed=0), tags, seed=0)
    assert accuracy.is_empty() and "n_correct" in accuracy.columns
    assert morphosim.is_empty() and "mean_distance" in morphosim.columns


def test_score_tags_rejects_wrong_vector_count():
    with pytest.raises(ValueError, match=r"has 3 words.* 2 vectors"):
        score_tags(make_vectors(2, seed=0), make_lexicon(3, seed=0)[2], seed=0)


def test_draw_folds_tests_each_word_once_and_keeps_validation_disjoint():
    folds = draw_folds(1000, np.random.default_rng(0))
    assert (sum(fold.test for fold in folds) == 1).all()
    for test, validation in folds:
        assert (test.sum(), validation.sum(), (test & validation).sum()) == (100, 90, 0)


@pytest.mark.parametrize("n_queries", [3, 90])
@pytest.mark.parametrize("k", [1, 10, 10**9])
def test_find_nearest_rows_is_independent_of_blocks_and_tiles(monkeypatch, n_queries, k):
    monkeypatch.setattr("morphdb.metrics.neighbours.MAX_TILE_CELLS", 100)
    vectors, groups = make_vectors(90, seed=0), (np.arange(n_queries), np.arange(90))
    blocks = np.split(vectors, [7, 7, 40, 43])
    rows, cosines = find_nearest_rows(vectors[:n_queries], blocks, k, groups=groups)
    assert rows.tolist() == [[*ranking, -1][:k] for ranking in rank_neighbours(vectors)[:n_queries]]
    query, nearest = vectors[0], vectors[rows[0, 0]]
    expected = query @ nearest / np.linalg.norm(query) / np.linalg.norm(nearest)
    assert cosines[0, 0] == pytest.approx(expected)
