"""The probe's folds and classifiers, against scikit-learn and against data with known answers."""

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support.probing import create_token_rows
from support.synthetic import make_roots

from morphdb.metrics.probe.prediction import Probe
from morphdb.metrics.probe.spelling import create_spelling_features
from morphdb.metrics.probe.tasks import N_FOLDS, create_items, group_tasks

TOKEN_COUNT = 300
WORDS = make_roots(TOKEN_COUNT)


def create_probe(*task_rows):
    return Probe(create_items(pl.concat(task_rows), seed=0))


def get_accuracy(probe, predicted):
    return (predicted == probe.items["label"]).mean()


def create_vectors(rng, labels, dim):
    """Return noisy vectors with unequal scales and offsets, a constant and a rare dimension."""
    vectors = rng.normal(size=(len(labels), dim)) + 0.5 * rng.normal(size=(4, dim))[labels]
    vectors = vectors * rng.lognormal(0, 2, dim) + rng.normal(0, 5, dim)
    vectors[:, 0], vectors[:, 1] = 3, np.arange(len(labels)) == 0
    return vectors.astype(np.float32)


def predict_with_scikit_learn(classifier, features, items):
    predicted, labels = np.empty(len(items), object), items["label"].to_numpy()
    for fold in range(N_FOLDS):
        is_tested = (items["fold"] == fold).to_numpy()
        classifier.fit(features[~is_tested], labels[~is_tested])
        predicted[is_tested] = classifier.predict(features[is_tested])
    return predicted.tolist()


@pytest.mark.parametrize("dim", [20, 270, 400], ids=["primal", "underdetermined", "dual"])
def test_predictions_equal_ridge_classifier_in_each_task_of_a_group(dim):
    rng = np.random.default_rng(0)
    labels = rng.choice(4, TOKEN_COUNT, p=[0.4, 0.3, 0.2, 0.1])
    vectors = create_vectors(rng, labels, dim)
    other_labels = rng.integers(2, size=TOKEN_COUNT)
    probe = create_probe(
        create_token_rows(WORDS, labels, task="a"), create_token_rows(WORDS, other_labels, task="b")
    )
    classifier = make_pipeline(StandardScaler(), RidgeClassifier(alpha=0.3 * dim))
    expected = [
        label
        for items in probe.items.partition_by("task", maintain_order=True)
        for label in predict_with_scikit_learn(classifier, vectors.astype(float), items)
    ]
    assert len(group_tasks(probe.items)) == 1
    assert probe.predict_labels(vectors)[0].to_list() == expected


def test_spelling_baseline_equals_ridge_classifier():
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=TOKEN_COUNT)
    words = [
        root + "aeo"[code] * (rng.random() < 0.6) for root, code in zip(WORDS, labels, strict=True)
    ]
    probe, features = (
        create_probe(create_token_rows(words, labels)),
        create_spelling_features(words),
    )
    expected = predict_with_scikit_learn(RidgeClassifier(0.3), features.toarray(), probe.items)
    # Conjugate gradients stop at a tolerance, which can change a near tie.
    assert (probe.predict_from_spelling() == pl.Series(expected)).mean() > 0.99


@pytest.mark.parametrize("has_dev_file", [True, False])
def test_task_directory_trains_on_train_and_tests_on_test(has_dev_file):
    rng = np.random.default_rng(0)
    labels = rng.integers(4, size=TOKEN_COUNT)
    splits = rng.choice(["train", "test", "dev"][: 2 + has_dev_file], TOKEN_COUNT)
    vectors = create_vectors(rng, labels, 10)
    predicted, _ = create_probe(create_token_rows(WORDS, labels, splits=splits)).predict_labels(
        vectors
    )
    classifier = make_pipeline(StandardScaler(), RidgeClassifier(alpha=3))
    classifier.fit(vectors[splits == "train"], labels[splits == "train"].astype(str))
    assert predicted.is_not_null().to_list() == (splits == "test").tolist()
    assert (
        predicted.drop_nulls().to_list() == classifier.predict(vectors[splits == "test"]).tolist()
    )


def test_task_shares_a_factorisation_only_if_it_has_most_of_the_tokens():
    labels = np.arange(TOKEN_COUNT) // 2 % 2
    rows = {task: create_token_rows(WORDS, labels, task=task) for task in ("all", "most", "half")}
    probe = create_probe(rows["all"], rows["most"][30:], rows["half"][::2])
    assert [len(group.tasks) for group in group_tasks(probe.items)] == [2, 1]
    assert get_accuracy(probe, probe.predict_labels(labels[:, None])[0]) == 1


def test_test_labels_change_neither_the_classifier_nor_the_weight():
    rng = np.random.default_rng(0)
    labels = rng.integers(4, size=TOKEN_COUNT)
    vectors, probe = create_vectors(rng, labels, 8), create_probe(create_token_rows(WORDS, labels))
    is_tested = probe.items["fold"] == 2
    changed = create_probe(create_token_rows(WORDS, np.where(is_tested, 3 - labels, labels)))
    for before, after in zip(*(p.predict_labels(vectors) for p in (probe, changed)), strict=True):
        assert before.filter(is_tested).equals(after.filter(is_tested))
        assert not before.equals(after)


@pytest.mark.parametrize("has_lemmas", [True, False])
def test_vectors_that_identify_a_lemma_do_not_leak_across_folds(has_lemmas):
    rng, codes = np.random.default_rng(0), np.arange(1000) % 200
    lemmas = [WORDS[code].upper() if i < 500 else WORDS[code] for i, code in enumerate(codes)]
    words = (
        [f"{lemma}{index // 200}" for index, lemma in enumerate(lemmas)] if has_lemmas else lemmas
    )
    labels = rng.integers(2, size=200)[codes]
    probe = create_probe(create_token_rows(words, labels, lemmas if has_lemmas else None))
    assert (
        probe.items.group_by(pl.Series("code", codes)).agg(pl.col("fold").n_unique())["fold"].max()
        == 1
    )
    predicted, _ = probe.predict_labels(rng.normal(size=(200, 250))[codes])
    assert get_accuracy(probe, predicted) < 0.7  # a leak would give 1


def test_no_classifier_beats_the_majority_label_after_shuffling_the_labels():
    rng = np.random.default_rng(0)
    labels = (rng.random(TOKEN_COUNT) < 0.3).astype(int)
    words = [root + "ao"[code] for root, code in zip(WORDS, labels, strict=True)]
    # With this many dimensions, a classifier that saw a test label would reproduce it.
    vectors = rng.normal(size=(TOKEN_COUNT, 400)) + np.outer(labels, rng.normal(size=400))

    def list_accuracies(labels):
        probe = create_probe(create_token_rows(words, labels))
        predictions = probe.predict_from_spelling(), *probe.predict_labels(vectors)
        return [get_accuracy(probe, predicted) for predicted in predictions]

    assert min(list_accuracies(labels)) > 0.9
    assert max(list_accuracies(rng.permutation(labels))) < 1 - labels.mean() + 0.02


def test_combination_takes_from_the_vectors_only_what_spelling_lacks():
    rng = np.random.default_rng(0)
    labels, is_marked = rng.integers(2, size=TOKEN_COUNT), rng.random(TOKEN_COUNT) < 0.6
    words = [
        root + "ao"[code] * int(mark)
        for root, code, mark in zip(WORDS, labels, is_marked, strict=True)
    ]
    probe = create_probe(create_token_rows(words, labels))
    spelling_accuracy = get_accuracy(probe, probe.predict_from_spelling())
    _, with_noise = probe.predict_labels(rng.normal(size=(TOKEN_COUNT, 100)))
    assert get_accuracy(probe, with_noise) == pytest.approx(spelling_accuracy, abs=0.02)
    alone, combined = probe.predict_labels((~is_marked * (labels - 0.5))[:, None])
    assert max(get_accuracy(probe, alone), spelling_accuracy) < 0.85
    assert get_accuracy(probe, combined) > 0.95


def test_constant_vectors_do_not_gain_from_an_overfitted_baseline():
    probe = create_probe(
        create_token_rows(WORDS, np.random.default_rng(0).random(TOKEN_COUNT) < 0.3)
    )
    _, combined = probe.predict_labels(np.zeros((TOKEN_COUNT, 4)))
    assert combined.equals(probe.predict_from_spelling())


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("scale", [0, 1e-30, 1e30])
def test_extreme_vectors_give_predictions(scale):
    labels = np.arange(TOKEN_COUNT) % 3 == 0
    probe = create_probe(create_token_rows(WORDS, labels))
    predicted, _ = probe.predict_labels((scale * labels[:, None]).astype(np.float32))
    assert get_accuracy(probe, predicted) == pytest.approx(1 if scale else 2 / 3)


@pytest.mark.filterwarnings("error")
def test_task_with_one_lemma_has_no_training_fold_and_still_gives_predictions():
    probe = create_probe(create_token_rows(["is", "are"] * 5, [0, 1] * 5, ["be"] * 10))
    assert get_accuracy(probe, probe.predict_labels(np.eye(10))[1]) == 0.5


def test_ambiguous_forms_have_several_labels_in_one_task():
    words = ["Haus", "Haus", "haus", "Hauses"]
    cases = create_token_rows(words, ["Nom", "Acc", "Dat", "Gen"], task="Case")
    numbers = create_token_rows(words, ["Sing"] * 4, task="Number")
    is_ambiguous = create_items(pl.concat([cases, numbers]), seed=0)["is_ambiguous"]
    assert is_ambiguous.to_list() == [True, True, *[False] * 6]
