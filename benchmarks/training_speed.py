"""Speed and memory of training and of tag scoring."""

import tracemalloc
from collections.abc import Iterator
from itertools import cycle

import numpy as np
import polars as pl

from benchmarks.timing import Timing, time_call
from morphdb.datasets.corpora import Sentence
from morphdb.metrics.tags import score_tags
from morphdb.progress import Progress
from morphdb.training.corpus import Corpus, encode_corpus, extract_contexts, iter_batch_positions
from morphdb.training.lbl_model import LEFT_CONTEXT
from morphdb.training.lbl_trainer import MAX_BATCH_SIZE, NEGATIVE_COUNT, TAG_LOSS_WEIGHT, LBLTrainer
from morphdb.training.settings import TrainSettings
from morphdb.training.train import restrict_blas_threads, train_model

DIM = TrainSettings().dim
CONTEXT_DIM = len(LEFT_CONTEXT) * DIM
LONG_RUN_TOKENS = 10_000_000
LONG_RUN_DIM = 16  # the dimension costs memory per word type, not per token


def time_training_methods(sentences: list[Sentence], max_tokens: int) -> Iterator[Timing]:
    rng = np.random.default_rng(0)
    token_count = min(sum(map(len, sentences)), max_tokens)
    corpus = encode_corpus(sentences, max_tokens=token_count, tagged_tokens=token_count // 2)

    def time_epoch(method: str, baseline: str, baseline_seconds: float | None) -> Timing:
        trainer = LBLTrainer(corpus, TrainSettings(method=method), rng)
        with restrict_blas_threads():
            speed = max(trainer.run_epoch(epoch, Progress()).tokens_per_second for epoch in (1, 2))
        note = f"{speed:,.0f} tokens/s"
        note += f" against {token_count / baseline_seconds:,.0f}" if baseline_seconds else ""
        task = f"An epoch of {method}, {token_count:,} tokens"
        return Timing(task, token_count / speed, baseline, baseline_seconds, note)

    def time_run(method: str) -> float:
        settings = TrainSettings(method=method, max_tokens=token_count)
        return time_call(lambda: train_model(sentences, settings, Progress()))

    yield time_epoch("lbl", "the matrix products alone", _time_matrix_products(token_count, rng))
    try:
        baseline = "PyTorch", _time_torch_epoch(corpus, rng)
    except ImportError:
        baseline = "PyTorch (not installed)", None
    yield time_epoch("morph-lbl", *baseline)
    task = f"A whole run of morph-lbl-subword, {token_count:,} tokens"
    yield Timing(task, time_run("morph-lbl-subword"), "gensim's fastText", time_run("fasttext"))


def _time_matrix_products(token_count: int, rng: np.random.Generator) -> float:
    """Return the seconds of an epoch's products: two forward and four backward per batch."""
    shapes = [(MAX_BATCH_SIZE, CONTEXT_DIM), (CONTEXT_DIM, DIM), (NEGATIVE_COUNT, DIM)]
    inputs, positions, negatives = (rng.random(shape, dtype=np.float32) for shape in shapes)

    def multiply_matrices() -> object:
        predicted = inputs @ positions
        scores = predicted @ negatives.T
        d_predicted = scores @ negatives
        return scores.T @ predicted, inputs.T @ d_predicted, d_predicted @ positions.T

    with restrict_blas_threads():
        return time_call(multiply_matrices, repeat=50) * token_count / MAX_BATCH_SIZE


def _time_torch_epoch(corpus: Corpus, rng: np.random.Generator) -> float:
    """Time Morph-LBL with autograd, and the same batches, sampled softmax and sparse updates."""
    import torch
    from torch import nn
    from torch.nn.functional import cross_entropy

    tokens, row_count = corpus.tokens, len(corpus.words) + 1
    trainer = LBLTrainer(corpus, TrainSettings(method="morph-lbl"), rng)
    tag_sums, subtag_count = trainer.model.tag_sums, len(trainer.model.subtags.values)
    indicators = torch.zeros(tag_sums.sum_count, subtag_count)
    indicators[tag_sums.sum_indices, tag_sums.rows] = 1
    # q, r, b, c and s are the paper's symbols.
    q, r, b = (nn.Embedding(row_count, dim, sparse=True) for dim in (DIM, DIM, 1))
    c, s = nn.Linear(CONTEXT_DIM, DIM, bias=False), nn.Linear(DIM, subtag_count, bias=False)
    for embedding in (q, r, b):
        nn.init.normal_(embedding.weight, std=0.01)
    optimiser = torch.optim.Adagrad(
        nn.ModuleList([q, r, b, c, s]).parameters(), lr=0.1, initial_accumulator_value=1.0
    )

    def run_epoch() -> None:
        for positions in iter_batch_positions(tokens, trainer.batch_count, trainer.held_out, rng):
            contexts = extract_contexts(tokens, positions, LEFT_CONTEXT) % row_count
            targets = torch.from_numpy(tokens[positions]).long()
            candidates = trainer.negative_sampler.sample_candidates(NEGATIVE_COUNT, rng)
            negatives, log_weights = map(torch.from_numpy, candidates)
            predicted = c(r(torch.from_numpy(contexts)).flatten(1))
            target_scores = (predicted * q(targets)).sum(1, keepdim=True) + b(targets)
            scores = predicted @ q(negatives).T + (b(negatives).T + log_weights)
            scores = scores.masked_fill(targets[:, None] == negatives, -1e9)
            scores = torch.cat([target_scores, scores], 1)
            loss = cross_entropy(scores, torch.zeros_like(targets), reduction="sum")
            examples = trainer.example_sampler.sample_indices(trainer.tag_batch_size, rng)
            tag_scores = s(q(torch.from_numpy(trainer.example_word_ids[examples]))) @ indicators.T
            tag_ids = torch.from_numpy(trainer.example_tag_ids[examples])
            loss += TAG_LOSS_WEIGHT * cross_entropy(tag_scores, tag_ids, reduction="sum")
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()

    with torch.sparse.check_sparse_tensor_invariants(False):
        return time_call(run_epoch, repeat=2)


def time_tag_scoring(word_count: int = 50_000) -> Timing:
    rng = np.random.default_rng(0)
    letters = rng.choice(list("aeiklnst"), (2 * word_count, 10))
    words = list(dict.fromkeys(map("".join, letters)))[:word_count]
    tags = pl.DataFrame(
        {
            "word": words * 2,
            "tag": [f"P{a}|A={b}|B={c}" for a, b, c in rng.integers(10, size=(2 * word_count, 3))],
            "count": rng.integers(1, 9, 2 * word_count),
            "untagged": np.tile(rng.random(word_count) < 0.4, 2),
        }
    ).unique(["word", "tag"], maintain_order=True)
    vectors = rng.standard_normal((word_count, DIM), dtype=np.float32)
    task = f"Tag accuracy and MorphoSim of {word_count:,} word types"
    return Timing(task, time_call(lambda: score_tags(vectors, tags, seed=0)), note="synthetic data")


def measure_memory_per_token(sentences: list[Sentence]) -> Timing:
    """Train on repetitions of `sentences`, so that the vocabulary's memory stays constant."""
    plain_text = [[(form, None, None) for form, *_ in sentence] for sentence in sentences]

    def measure_run(max_tokens: int) -> tuple[float, int]:
        settings = TrainSettings(method="lbl", max_tokens=max_tokens, dim=LONG_RUN_DIM, epochs=1)
        tracemalloc.start()
        try:
            seconds = time_call(lambda: train_model(cycle(plain_text), settings, Progress()))
            return seconds, tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    measure_run(1000)  # a warm-up, which imports modules and loads kernels
    _, short_run_bytes = measure_run(LONG_RUN_TOKENS // 10)
    seconds, peak_bytes = measure_run(LONG_RUN_TOKENS)
    bytes_per_token = (peak_bytes - short_run_bytes) / (0.9 * LONG_RUN_TOKENS)
    note = (
        f"{peak_bytes / 1e6:.0f} MB allocated at peak, {bytes_per_token:.1f} bytes "
        "for each token past the first million; slowed by tracing allocations"
    )
    task = f"Reading and an epoch of lbl, {LONG_RUN_TOKENS:,} tokens, dimension {LONG_RUN_DIM}"
    return Timing(task, seconds, note=note)
