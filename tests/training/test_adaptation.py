"""Adaptation of a synthetic model whose vectors encode the lemma but not the tag."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from support.encoders import encode_words

from morphdb.datasets.lexicon import Lexicon
from morphdb.errors import MorphDBError
from morphdb.metrics.tags import score_tags
from morphdb.metrics.vector_view import VectorView
from morphdb.metrics.vectors import normalize_vectors
from morphdb.metrics.word_index import NO_ALIASES, WordIndex
from morphdb.models.baseline_state import TableBaseline, encode_baseline
from morphdb.models.encoders.registry import open_encoder
from morphdb.models.encoders.untrained_baseline import generate_random_rows
from morphdb.models.metadata import ModelMetadata, TrainingData
from morphdb.progress import Progress
from morphdb.training import adapter
from morphdb.training.adaptation import Adaptation, fit_whitening
from morphdb.training.baseline_vectors import BaselineEncoder
from morphdb.training.held_out import is_held_out

RNG, DIM = np.random.default_rng(0), 48
FORMS = {"{}": "NOUN|Sing", "{}os": "NOUN|Plur", "{}it": "VERB|Sing", "ge{}": "VERB|Part"}
STEMS = sorted(set(map("".join, RNG.choice(list("bcdfhklmnpr"), (400, 6)))))
ENTRIES = pl.DataFrame(
    [(form.format(stem), tag, stem, 1) for stem in STEMS for form, tag in FORMS.items()],
    ["word", "tag", "lemma", "count"],
    orient="row",
)
IS_HELD_OUT = np.array([is_held_out(lemma) for lemma in ENTRIES["lemma"]])
TRAINING_ENTRIES = ENTRIES.filter(~IS_HELD_OUT)
LEMMA_VECTORS = RNG.standard_normal((len(STEMS), DIM))
VECTORS = (LEMMA_VECTORS.repeat(4, axis=0) + RNG.standard_normal((len(ENTRIES), DIM))).astype("f4")


@pytest.fixture(scope="module", autouse=True)
def short_tagger_training():
    """Four tags that the affixes determine need few steps."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr("morphdb.training.tagger.MAX_STEPS", 40)
        yield


def make_parent(vectors=VECTORS, words=ENTRIES["word"], block_size=700):
    index = WordIndex(words, NO_ALIASES, language="xx", ignore_case=False)
    blocks = np.split(vectors, range(block_size, len(vectors), block_size))
    return VectorView(index, vectors.__getitem__, blocks.__iter__)


def make_lexicon(entries=ENTRIES):
    return Lexicon(entries["word", "tag", "count"], entries["word", "lemma", "count"])


def make_pairs(entries=ENTRIES):
    return entries.select(root="lemma", derived="word", relation="tag")


def run_adaptation(lexicons=(), pair_sets=(), *, parent=None, parent_training_data=None, **fields):
    """Return the adapted model's vectors and metadata."""
    reader = Adaptation(
        parent or make_parent(),
        lexicons,
        pair_sets,
        parent_name="parent",
        parent_metadata=ModelMetadata(
            training_data=parent_training_data or TrainingData(), **fields
        ),
        seed=0,
    ).fit_model(Progress())
    return np.concatenate([batch.vectors for batch in reader.iter_batches()]), reader.metadata


def compute_held_out_tag_accuracy(vectors, entries=ENTRIES):
    scores, _ = score_tags(vectors, entries.with_columns(untagged=IS_HELD_OUT), seed=0)
    return scores["n_correct"][1] / scores["n_words"][1]


def compute_held_out_analogy_accuracy(vectors, form_index=1):
    vectors = normalize_vectors(vectors)
    roots = np.flatnonzero(IS_HELD_OUT)[::4]
    scores = (vectors[roots] + (vectors[form_index::4] - vectors[::4]).mean(axis=0)) @ vectors.T
    scores[np.arange(len(roots)), roots] = -np.inf
    return np.mean(scores.argmax(axis=1) == roots + form_index)


@pytest.fixture(scope="module")
def adapted():
    return run_adaptation([make_lexicon()], [make_pairs()])


def test_whitening_alone_does_not_encode_morphology():
    whitened = fit_whitening(make_parent()).whiten(VECTORS)
    assert compute_held_out_tag_accuracy(whitened) < 0.35
    assert max(compute_held_out_analogy_accuracy(whitened, index) for index in (1, 3)) < 0.5


@pytest.mark.parametrize(
    ("lexicons", "pair_sets"),
    [
        ([make_lexicon()], []),
        ([], [make_pairs()]),
        ([make_lexicon(), Lexicon(make_lexicon().tags[:400])], [make_pairs()]),
    ],
    ids=["lexicon", "pairs", "both"],
)
def test_adapt_model_generalises_to_held_out_words(lexicons, pair_sets):
    vectors, _ = run_adaptation(lexicons, pair_sets)
    assert compute_held_out_tag_accuracy(vectors) > 0.9
    for form_index in (1, 3):  # a suffix and a prefix
        assert compute_held_out_analogy_accuracy(vectors, form_index) > 0.8


def test_shuffled_tags_leave_held_out_accuracy_at_chance():
    permutation = np.random.default_rng(1).permutation(len(ENTRIES))
    shuffled = ENTRIES.with_columns(tag=ENTRIES["tag"].gather(permutation))
    vectors, _ = run_adaptation([make_lexicon(shuffled)])
    assert compute_held_out_tag_accuracy(vectors, shuffled) < 0.35  # chance is 0.25


def test_held_out_entries_do_not_affect_the_adapted_model(adapted):
    expected_vectors, expected_metadata = adapted
    pair_sets = [make_pairs(TRAINING_ENTRIES)]
    vectors, metadata = run_adaptation([make_lexicon(TRAINING_ENTRIES)], pair_sets)
    assert np.array_equal(vectors, expected_vectors)
    assert metadata == expected_metadata
    vectors, _ = run_adaptation([make_lexicon(TRAINING_ENTRIES[1:])], pair_sets)
    assert not np.array_equal(vectors, expected_vectors)  # one training entry does affect it


def test_metadata_merges_the_parents_training_data():
    inherited = TrainingData(frozenset({"old"}), frozenset({("old", "older")}))
    held_out_word = ENTRIES.filter(IS_HELD_OUT)["word"][0]
    root, derived = TRAINING_ENTRIES["word"][:2]
    pairs = [(root, derived, "r"), (root, held_out_word, "r"), (held_out_word, derived, "r")]
    pair_set = pl.DataFrame(pairs, ["root", "derived", "relation"], orient="row")
    _, metadata = run_adaptation([make_lexicon()], [pair_set], parent_training_data=inherited)
    assert metadata.parent == "parent"
    assert metadata.training_data.tagged_words == {"old", *TRAINING_ENTRIES["word"]}
    assert metadata.training_data.pairs == {("old", "older"), (root, derived)}


def test_adapt_model_improves_correlation_with_lemma_similarity(adapted):
    def compute_cosines(vectors):
        vectors = normalize_vectors(vectors)
        return (vectors @ vectors.T)[~np.eye(len(STEMS), dtype=bool)]

    before, after = (
        np.corrcoef(compute_cosines(vectors[::4]), compute_cosines(LEMMA_VECTORS))[0, 1]
        for vectors in (VECTORS, adapted[0])
    )
    assert after > before + 0.1


def test_encoder_recovers_lemma_and_tag_of_out_of_vocabulary_words():
    is_missing = np.arange(len(ENTRIES)) % 40 == 1
    missing, present = ENTRIES.filter(is_missing), ENTRIES.filter(~is_missing)
    parent = make_parent(VECTORS[~is_missing], present["word"])
    vectors, metadata = run_adaptation([make_lexicon()], parent=parent)
    assert metadata.encoder.twin is None
    encoder = open_encoder(metadata.encoder)
    (output,) = encoder.encode_words(missing["word"].to_list(), ["vectors"], Progress())
    for dimensions, column in [(slice(None), "lemma"), (slice(DIM, None), "tag")]:
        scores = output.vectors["vectors"][:, dimensions] @ vectors[:, dimensions].T
        assert (present[column].gather(scores.argmax(axis=1)) == missing[column]).mean() > 0.9


def test_rows_outside_the_core_are_adapted_regardless_of_block_size(monkeypatch):
    monkeypatch.setattr("morphdb.training.adapter.MAX_CORE_ROWS", 600)
    expected, actual = (
        run_adaptation([make_lexicon()], parent=make_parent(block_size=block_size))[0]
        for block_size in (9999, 333)
    )
    np.testing.assert_allclose(actual, expected, atol=1e-4)
    assert compute_held_out_tag_accuracy(actual) > 0.9


@pytest.mark.parametrize("scale", [1, 1e-25, 1e25])
def test_adapt_model_handles_outlier_and_constant_dimensions(scale):
    layer = np.hstack([VECTORS, 300 + 30 * VECTORS[::-1, :1], np.zeros((len(VECTORS), 2))])
    vectors, _ = run_adaptation([make_lexicon()], parent=make_parent((scale * layer).astype("f4")))
    assert vectors.dtype == np.float32
    assert compute_held_out_analogy_accuracy(vectors) > 0.9


def test_adapt_model_handles_fewer_words_than_dimensions():
    parent = make_parent(VECTORS[:2], TRAINING_ENTRIES["word"][:2])
    adapted_vectors, _ = run_adaptation([make_lexicon(TRAINING_ENTRIES[:2])], parent=parent)
    for vectors in (adapted_vectors, fit_whitening(parent).whiten(VECTORS[:2])):
        assert np.isfinite(vectors).all() and vectors.any(axis=1).all()


@pytest.mark.parametrize(
    "lexicons",
    [
        [],
        [make_lexicon(ENTRIES.filter(IS_HELD_OUT))],
        [make_lexicon(ENTRIES.with_columns(pl.col("word") + "?"))],
        [replace(make_lexicon(), tags=ENTRIES.select("word", "count", tag=pl.lit("X")))],
    ],
    ids=["no input", "all held out", "no matching words", "one tag"],
)
def test_adapt_model_without_training_data_names_the_options_to_add(lexicons):
    with pytest.raises(MorphDBError, match=r"No training data.*'parent'.*--lexicon.*--pairs"):
        run_adaptation(lexicons)


@pytest.mark.parametrize("has_parent_baseline", [False, True])
def test_baseline_equals_adaptation_of_the_whole_untrained_parent(monkeypatch, has_parent_baseline):
    monkeypatch.setattr("morphdb.training.adapter.MAX_CORE_ROWS", 600)
    # The baseline's generator has not sampled the examples, so give both taggers the same one.
    create_tagger = adapter.Tagger
    monkeypatch.setattr(
        adapter, "Tagger", lambda *data: create_tagger(*data[:-1], np.random.default_rng(1))
    )
    untrained, state = generate_random_rows(np.arange(len(VECTORS)), DIM), None
    if has_parent_baseline:
        table = TableBaseline.from_blocks(DIM, [(ENTRIES["word"].to_list(), untrained[::-1])])
        untrained, state = table.get_vectors(np.arange(len(VECTORS))), encode_baseline(table)
    lexicons = [make_lexicon(ENTRIES[300:900])]
    _, metadata = run_adaptation(lexicons, baseline=state)
    expected, reference = run_adaptation(lexicons, parent=make_parent(untrained))
    rows, new_word = [1500, 3, 800, 1201], f"{STEMS[0]}osos"
    words = ENTRIES["word"].gather(rows).to_list()
    encoded = encode_words(BaselineEncoder(metadata.baseline), [*words, new_word], ["twin"])
    np.testing.assert_allclose(encoded.get_matrix("twin", words), expected[rows], atol=1e-4)
    expected_new = encode_words(reference.encoder, [new_word]).vectors["vectors"][new_word]
    np.testing.assert_allclose(encoded.vectors["twin"][new_word], expected_new, atol=0.01)
