"""The losses against the paper's formula, and the gradients against finite differences."""

from operator import methodcaller

import numpy as np
import polars as pl
import pytest
from scipy.special import logsumexp

from morphdb.models.encoders.subwords import SubwordVocabulary
from morphdb.training.corpus import BOUNDARY, WeightedSampler, list_all_candidates
from morphdb.training.lbl_model import Candidates, LBLModel
from morphdb.training.parameters import build_tag_bags, build_word_bags

WORDS = pl.Series(["walk", "walks", "walked", "talks", "talked", "Walk"])
TAGS = ["VERB", "VERB|Past", "VERB|Sing", "NOUN|Sing"]
CONTEXTS = np.array([[BOUNDARY] * 3, [0, BOUNDARY, BOUNDARY], [1, 1, 0], [1, 4, 5], [2, 3, 1]])
TARGETS, TAG_IDS = np.array([0, 1, 1, 3, 5]), np.array([0, 2, 3, 2, 1])
ALL_CANDIDATES = list_all_candidates(len(WORDS))
SAMPLED_CANDIDATES = Candidates(np.array([1, 2, 5]), np.log([2.0, 0.5, 3.0]))  # 1, 5 are targets
LOSSES = {
    "exact": methodcaller("compute_word_loss", CONTEXTS, TARGETS, ALL_CANDIDATES),
    "sampled": methodcaller("compute_word_loss", CONTEXTS, TARGETS, SAMPLED_CANDIDATES),
    "tags": methodcaller("compute_tag_loss", TARGETS, TAG_IDS, weight=2.0, norm=None),
    "normalised tags": methodcaller("compute_tag_loss", TARGETS, TAG_IDS, weight=2.0, norm=5.0),
}


def list_parameters(model):
    return [model.targets, model.contexts, model.biases, model.subtags, *model.positions]


@pytest.fixture(params=["words", "subwords"])
def model(request):
    """A float64 model with random parameters, since many gradients vanish at initialisation."""
    rng, subwords = np.random.default_rng(0), None
    if request.param == "subwords":
        subwords = SubwordVocabulary.from_words(WORDS, "spelling", min_word_count=2)
    word_bags = build_word_bags(WORDS, subwords)
    model = LBLModel(np.ones(len(WORDS)), word_bags, build_tag_bags(TAGS), dim=4, rng=rng)
    for parameter in list_parameters(model):
        parameter.values = 0.3 * rng.standard_normal(parameter.values.shape)
    return model


@pytest.mark.parametrize("compute_loss", LOSSES.values(), ids=LOSSES)
def test_gradients_match_finite_differences(model, compute_loss):
    gradients = {gradient.parameter: gradient for gradient in compute_loss(model)[1]}
    for parameter in list_parameters(model):
        analytic, numeric = np.zeros((2, *parameter.values.shape))
        if gradient := gradients.get(parameter):
            analytic[gradient.rows] = gradient.values
        for index in np.ndindex(parameter.values.shape):
            parameter.values[index] += 1e-6
            upper_loss = compute_loss(model)[0]
            parameter.values[index] -= 2e-6
            numeric[index] = (upper_loss - compute_loss(model)[0]) / 2e-6
            parameter.values[index] += 1e-6
        np.testing.assert_allclose(analytic, numeric, atol=1e-6)


def test_word_and_tag_losses_factorise_the_papers_joint_distribution(model):
    # q, r, f, s, b, c and h are the paper's symbols.
    q = model.embed_words(np.arange(len(WORDS)))
    r = model.context_bags.select(np.arange(len(WORDS) + 1)).apply(model.contexts.values)
    subtags = list(dict.fromkeys(subtag for tag in TAGS for subtag in tag.split("|")))
    f = np.array([[subtag in tag.split("|") for subtag in subtags] for tag in TAGS], dtype=float)
    s, b = model.subtags.values, model.biases.values[:, 0].copy()
    model.biases.values[:, 0] = b + logsumexp(f @ s @ q.T, axis=0)

    for context in CONTEXTS:
        h = sum(r[word] @ c.values for word, c in zip(context, model.positions, strict=True))
        joint = np.exp((f @ s + h) @ q.T + b)  # (tag, word)
        joint /= joint.sum()
        for tag, word in np.ndindex(joint.shape):
            word_ids = np.array([word])
            word_loss, _ = model.compute_word_loss(context[None], word_ids, ALL_CANDIDATES)
            tag_loss, _ = model.compute_tag_loss(word_ids, np.array([tag]), weight=1.0, norm=None)
            assert np.exp(-word_loss - tag_loss) == pytest.approx(joint[tag, word])
            assert np.exp(-word_loss) == pytest.approx(joint[:, word].sum())


def test_sampled_softmax_normaliser_is_unbiased(model):
    rng = np.random.default_rng(0)
    sampler = WeightedSampler(np.array([8.0, 4, 3, 2, 2, 1]))

    def compute_inverse_probability(candidates):
        return np.exp(model.compute_word_loss(CONTEXTS[3:4], TARGETS[3:4], candidates)[0])

    estimates = [compute_inverse_probability(sampler.sample_candidates(4, rng)) for _ in range(500)]
    expected = compute_inverse_probability(ALL_CANDIDATES)
    assert np.mean(estimates) == pytest.approx(expected, rel=0.05)
