"""The LBL training loop and its perplexity."""

import numpy as np
import pytest

from morphdb.progress import Progress
from morphdb.training.corpus import encode_corpus, extract_contexts, list_all_candidates
from morphdb.training.lbl_trainer import LBLTrainer, train_lbl
from morphdb.training.settings import TrainSettings


@pytest.mark.parametrize("exact_softmax", [False, True])
def test_train_lbl_approaches_the_optimal_perplexity(make_sentences, exact_softmax):
    corpus = encode_corpus(make_sentences(2000), max_tokens=None, tagged_tokens=None)
    settings = TrainSettings(method="lbl", dim=16, epochs=4, exact_softmax=exact_softmax)
    _, _, epochs = train_lbl(corpus, settings, np.random.default_rng(0), Progress())
    losses = [epoch.loss for epoch in epochs]
    assert losses == sorted(losses, reverse=True)
    # An article is one of 4, and the next word is one of 60.
    assert epochs[-1].perplexity == pytest.approx((4 * 60) ** 0.5, rel=0.2)


def test_compute_perplexity_matches_the_exact_softmax_loss(sentences, monkeypatch):
    monkeypatch.setattr("morphdb.training.lbl_trainer.WORDS_PER_CHUNK", 50)
    corpus = encode_corpus(sentences, max_tokens=None, tagged_tokens=None)
    trainer = LBLTrainer(corpus, TrainSettings(dim=8), np.random.default_rng(0))
    perplexity = trainer.run_epoch(1, Progress()).perplexity
    positions, candidates = trainer.held_out, list_all_candidates(len(corpus.words))
    contexts = extract_contexts(corpus.tokens, positions, trainer.model.context_offsets)
    loss, _ = trainer.model.compute_word_loss(contexts, corpus.tokens[positions], candidates)
    assert perplexity == pytest.approx(np.exp(loss / len(positions)), rel=1e-4)
