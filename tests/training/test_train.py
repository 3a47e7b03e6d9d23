"""Complete training runs on a synthetic language."""

import os
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

from morphdb.errors import MorphDBError
from morphdb.metrics.tags import score_tags
from morphdb.metrics.vectors import normalize_vectors
from morphdb.models.encoders.registry import open_encoder
from morphdb.progress import Progress
from morphdb.training.held_out import is_held_out
from morphdb.training.settings import METHODS, TAGGED_METHODS, TrainSettings
from morphdb.training.train import train_model


def train_small_model(sentences, **settings):
    settings = TrainSettings(**{"dim": 16, "epochs": 2, **settings})
    return train_model(iter(sentences), settings, Progress())


def list_tagged_words(result):
    return sorted(result.metadata.training_data.tagged_words)


def label_untagged_words(result):
    is_tagged = pl.col("word").is_in(list_tagged_words(result))
    return result.lexicon.tags.with_columns(untagged=~is_tagged)


def compute_tag_accuracy(result):
    """Return the accuracy by word group: `all` and `untagged`."""
    tags = label_untagged_words(result)
    assert tags["word"].unique(maintain_order=True).to_list() == result.embedding.words
    scores, _ = score_tags(result.embedding.vectors, tags, seed=0)
    return dict(scores.select("word_group", pl.col("n_correct") / pl.col("n_words")).rows())


def encode_words(result, words):
    (output,) = open_encoder(result.metadata.encoder).encode_words(words, ["vectors"], Progress())
    assert output.words == words
    return output.vectors["vectors"]


@pytest.mark.parametrize("method", METHODS)
def test_train_model_returns_a_valid_model_determined_by_the_seed(sentences, method):
    sentences = sentences[:150]
    result, repeated, reseeded = (
        train_small_model(sentences, method=method, seed=seed) for seed in (0, 0, 1)
    )
    words, vectors = result.embedding
    forms = [form for sentence in sentences for form, *_ in sentence]
    assert words == sorted(dict.fromkeys(forms), key=forms.count, reverse=True)
    assert (vectors.shape, vectors.dtype) == ((len(words), 16), np.float32)
    assert np.isfinite(vectors).all() and vectors.any(axis=1).all()
    assert np.array_equal(vectors, repeated.embedding.vectors)
    assert not np.array_equal(vectors, reseeded.embedding.vectors)
    assert result.epochs["epoch"].to_list() == [1, 2]
    assert (result.metadata.encoder is None) == (method not in ("fasttext", "morph-lbl-subword"))

    lemmas = {form: lemma or form for sentence in sentences for form, _, lemma in sentence}
    expected = sorted(word for word in words if not is_held_out(lemmas[word]))
    assert list_tagged_words(result) == list_tagged_words(reseeded) == expected
    assert set(result.lexicon.tags["word"]) == set(words)


@pytest.mark.slow
def test_train_model_is_independent_of_pythonhashseed():
    script = """
import hashlib
from morphdb.progress import Progress
from morphdb.training.settings import METHODS, TrainSettings
from morphdb.training.train import train_model
text = [[(f"w{i * j % 47}ing", f"N|A={i % 3}|B={j % 2}", None) for j in range(9)]
        for i in range(90)]
for method in METHODS:
    vectors = train_model(text, TrainSettings(method=method, dim=8), Progress()).embedding.vectors
    print(hashlib.sha256(vectors).hexdigest())
"""
    first_output, second_output = (
        subprocess.check_output(
            [sys.executable, "-c", script],
            env={**os.environ, "PYTHONHASHSEED": seed, "PYTHONPATH": os.pathsep.join(sys.path)},
        )
        for seed in "12"
    )
    assert first_output == second_output


@pytest.mark.parametrize("method", TAGGED_METHODS)
@pytest.mark.parametrize("tagged_tokens", [None, 300])
def test_held_out_tags_do_not_affect_the_vectors(sentences, method, tagged_tokens):
    def train_with_changed_tags(words):
        text = [
            [(form, "ADJ|Odd" if form in words else tag, lemma) for form, tag, lemma in sentence]
            for sentence in sentences[:150]
        ]
        return train_small_model(text, method=method, tagged_tokens=tagged_tokens, epochs=1)

    result = train_with_changed_tags(set())
    vectors = result.embedding.vectors
    held_out = set(label_untagged_words(result).filter("untagged")["word"])
    assert held_out
    assert np.array_equal(vectors, train_with_changed_tags(held_out).embedding.vectors)
    training_word = list_tagged_words(result)[-1]
    assert not np.array_equal(vectors, train_with_changed_tags({training_word}).embedding.vectors)


def test_lbl_learns_tags_from_contexts(sentences):
    assert compute_tag_accuracy(train_small_model(sentences, method="lbl", epochs=5))["all"] > 0.9


def test_only_subwords_generalise_tags_without_informative_contexts(make_sentences):
    sentences = make_sentences(has_articles=False)
    lbl, morph_lbl, subword = (
        compute_tag_accuracy(train_small_model(sentences, method=name, tagged_tokens=500, epochs=5))
        for name in ("lbl", "morph-lbl", "morph-lbl-subword")
    )
    assert morph_lbl["all"] > lbl["all"] + 0.25
    assert morph_lbl["untagged"] < 0.5
    assert subword["untagged"] > 0.75  # chance is 0.25


def test_default_method_solves_analogies_for_out_of_vocabulary_plurals(sentences):
    stems = sorted({lemma for sentence in sentences for *_, lemma in sentence if lemma})
    missing_words = [f"{stem}os" for stem in stems[::3]]
    text = [[token for token in tokens if token[0] not in missing_words] for tokens in sentences]
    result = train_small_model(text, dim=64, epochs=5)
    words = [*result.embedding.words, *missing_words]
    vectors = np.vstack([result.embedding.vectors, encode_words(result, missing_words)])
    vectors = normalize_vectors(vectors)
    roots, plurals = ([words.index(stem + suffix) for stem in stems] for suffix in ("a", "os"))
    offset = (vectors[plurals] - vectors[roots])[1::3].mean(axis=0)
    answers = ((vectors[roots[::3]] + offset) @ vectors.T).argmax(axis=1)
    assert np.mean(answers == plurals[::3]) >= 0.9


def test_fasttext_encoder_matches_gensim_on_out_of_vocabulary_words(monkeypatch):
    from gensim.models import FastText

    gensim_models, build_vocabulary = [], FastText.build_vocab_from_freq

    def record_model(model, frequencies):
        gensim_models.append(model)
        build_vocabulary(model, frequencies)

    monkeypatch.setattr(FastText, "build_vocab_from_freq", record_model)
    text = [[(word, None, None) for word in ("übersehen", "sehenswert", "Nananana", "x")]] * 50
    unseen_words = ["übersehenswert", "Nanananana"]  # all their n-grams occur in the text
    vectors = encode_words(train_small_model(text, method="fasttext"), unseen_words)
    np.testing.assert_allclose(vectors, gensim_models[0].wv[unseen_words], atol=1e-5)
    assert np.abs(vectors).max() > 1e-3


def test_max_tokens_and_tagged_tokens_truncate_within_a_sentence():
    text = [
        [("x", None, None)] * 2,
        [],
        [("a", "A", None), ("b", "B", None), ("a", "C", None), ("c", "C", None), ("d", "D", None)],
    ]
    result = train_small_model(text, method="morph-lbl", max_tokens=6, tagged_tokens=2)
    assert result.embedding.words == ["x", "a", "b", "c"]
    assert list_tagged_words(result) == ["a", "b"]
    assert result.lexicon.tags.rows() == [(*pair, 1) for pair in ("aA", "aC", "bB", "cC")]


@pytest.mark.parametrize("method", METHODS)
def test_train_model_requires_two_distinct_words(method):
    result = train_small_model([[("a", "A", None), ("b", "B", None)]], method=method)
    assert np.isfinite(result.embedding.vectors).all()
    for text in ([], [[("a", "A", None), ("a", "A", None)]]):
        with pytest.raises(MorphDBError, match="at least 2 distinct words"):
            train_small_model(text, method=method)


def test_plain_text_has_no_lexicon_and_is_rejected_by_tagged_methods():
    text = [[("a", None, None), ("b", None, None)]]
    assert train_small_model(text, method="lbl").lexicon is None
    with pytest.raises(MorphDBError, match=r"'morph-lbl' needs tags.*CoNLL-U"):
        train_small_model(text, method="morph-lbl")


@pytest.mark.parametrize("method", ["lbl", "word2vec"])
def test_train_model_reports_completion_of_each_epoch(sentences, method):
    is_complete = {}

    class CompletionRecorder(Progress):
        def step(self, task, done, total):
            is_complete[task] = done == total

    train_model(sentences, TrainSettings(method=method, dim=4, epochs=2), CompletionRecorder())
    assert is_complete["Training, epoch 1 of 2"] and is_complete["Training, epoch 2 of 2"]
