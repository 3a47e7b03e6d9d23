"""The training loop of LBL, Morph-LBL and Morph-LBL with subwords."""

import math
import time

import numpy as np
import polars as pl

from morphdb.models.embedding import Array
from morphdb.models.encoders.subwords import SubwordBlock, SubwordVocabulary
from morphdb.progress import Progress
from morphdb.training.corpus import (
    Corpus,
    WeightedSampler,
    extract_contexts,
    iter_batch_positions,
    list_all_candidates,
    sample_held_out_positions,
)
from morphdb.training.lbl_model import LEFT_CONTEXT, LBLModel, Prediction, compute_row_dots
from morphdb.training.parameters import apply_gradients, build_tag_bags, build_word_bags
from morphdb.training.settings import TAGGED_METHODS, EpochStats, TrainSettings

# A small corpus gets smaller batches, because an epoch needs enough updates.
MIN_BATCH_SIZE, MAX_BATCH_SIZE = 128, 1024
MIN_BATCH_COUNT, TARGET_BATCH_COUNT = 16, 128
NEGATIVE_COUNT = 256
TAG_LOSS_WEIGHT = 4.0
SUBWORD_TAGGER_NORM = 5.0  # morph-lbl keeps the paper's unnormalised tagger
SUBWORD_CONTEXT = (-1, -2, 1)
WORDS_PER_CHUNK = 4096


def train_lbl(
    corpus: Corpus, settings: TrainSettings, rng: np.random.Generator, progress: Progress
) -> tuple[Array, list[SubwordBlock], list[EpochStats]]:
    """Return the (words, dim) vectors, the subword block if any, and each epoch's statistics."""
    trainer = LBLTrainer(corpus, settings, rng)
    epochs = [trainer.run_epoch(epoch, progress) for epoch in range(1, settings.epochs + 1)]
    model, blocks = trainer.model, []
    if trainer.subwords is not None:
        blocks.append(SubwordBlock(trainer.subwords, model.targets.values[len(corpus.words) :], 1))
    return np.concatenate(list(map(model.embed_words, _split_word_ids(corpus)))), blocks, epochs


class LBLTrainer:
    """Alternates a batch of words in context with a batch of (word, tag) examples."""

    def __init__(self, corpus: Corpus, settings: TrainSettings, rng: np.random.Generator) -> None:
        self.corpus, self.settings, self.rng = corpus, settings, rng
        self.held_out = sample_held_out_positions(corpus, rng)
        self.negative_sampler = WeightedSampler(corpus.word_counts**0.75)
        size = np.clip(corpus.token_count / TARGET_BATCH_COUNT, MIN_BATCH_SIZE, MAX_BATCH_SIZE)
        self.batch_count = max(math.ceil(corpus.token_count / size), MIN_BATCH_COUNT)

        # Training reads tags only here, so a held-out tag cannot leak into the model.
        count = pl.col("training_count")
        examples = corpus.tags.filter(count > 0, settings.method in TAGGED_METHODS)
        tags, self.example_tag_ids = np.unique(examples["tag"].to_numpy(), return_inverse=True)
        self.example_word_ids = examples["word_id"].to_numpy()
        # Sample word types uniformly: untagged words resemble rare words, not `the`.
        weights = examples.select(count / count.sum().over("word_id"))
        self.example_sampler = WeightedSampler(weights.to_series().to_numpy())
        self.tag_batch_size = math.ceil(int(examples["training_count"].sum()) / self.batch_count)

        words, has_subwords = pl.Series(corpus.words), settings.method == "morph-lbl-subword"
        self.subwords = None
        if has_subwords:
            self.subwords = SubwordVocabulary.from_words(words, "spelling", min_word_count=2)
        self.model = LBLModel(
            corpus.word_counts,
            build_word_bags(words, self.subwords),
            build_tag_bags(tags.tolist(), include_full_tag=has_subwords),
            dim=settings.dim,
            context_offsets=SUBWORD_CONTEXT if has_subwords else LEFT_CONTEXT,
            rng=rng,
        )

    def run_epoch(self, epoch: int, progress: Progress) -> EpochStats:
        task, tokens = self.settings.format_epoch_task(epoch), self.corpus.tokens
        total = self.corpus.token_count - len(self.held_out)
        loss, done, start = 0.0, 0, time.perf_counter()
        for positions in iter_batch_positions(tokens, self.batch_count, self.held_out, self.rng):
            if len(positions):
                loss += self._train_word_batch(positions)
            if self.tag_batch_size:
                loss += self._train_tag_batch()
            done += len(positions)
            progress.step(task, done, total)
        tokens_per_second = total / (time.perf_counter() - start)
        return EpochStats(epoch, loss / total, self.compute_perplexity(), tokens_per_second)

    def compute_perplexity(self) -> float | None:
        """Return the exact-softmax perplexity of the held-out tokens, if any. Lower is better."""
        model, tokens, positions = self.model, self.corpus.tokens, self.held_out
        if not len(positions):
            return None
        contexts = extract_contexts(tokens, positions, model.context_offsets)
        predicted = Prediction(model, contexts).values
        biases, targets = model.biases.values[:, 0], tokens[positions].astype(np.int64)
        log_totals = np.full(len(positions), -np.inf)
        for word_ids in _split_word_ids(self.corpus):
            scores = predicted @ model.embed_words(word_ids).T + biases[word_ids]
            maxima = scores.max(axis=1)
            totals = np.exp(scores - maxima[:, None]).sum(axis=1)
            log_totals = np.logaddexp(log_totals, maxima + np.log(totals))
        target_scores = compute_row_dots(predicted, model.embed_words(targets)) + biases[targets]
        return float(np.exp(np.mean(log_totals - target_scores)))

    def _train_word_batch(self, positions: Array) -> float:
        if self.settings.exact_softmax:
            candidates = list_all_candidates(len(self.corpus.words))
        else:
            candidates = self.negative_sampler.sample_candidates(NEGATIVE_COUNT, self.rng)
        tokens = self.corpus.tokens
        contexts = extract_contexts(tokens, positions, self.model.context_offsets)
        loss, gradients = self.model.compute_word_loss(contexts, tokens[positions], candidates)
        apply_gradients(*gradients)
        return loss

    def _train_tag_batch(self) -> float:
        examples = self.example_sampler.sample_indices(self.tag_batch_size, self.rng)
        loss, gradients = self.model.compute_tag_loss(
            self.example_word_ids[examples],
            self.example_tag_ids[examples],
            weight=TAG_LOSS_WEIGHT,
            norm=None if self.subwords is None else SUBWORD_TAGGER_NORM,
        )
        apply_gradients(*gradients)
        return loss


def _split_word_ids(corpus: Corpus) -> list[Array]:
    word_count = len(corpus.words)
    return np.array_split(np.arange(word_count), math.ceil(word_count / WORDS_PER_CHUNK))
