"""One training run: encode the corpus, then fit an LBL model, gensim's skip-gram or both."""

import time
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from threadpoolctl import threadpool_info, threadpool_limits

from morphdb.datasets.corpora import Sentence
from morphdb.datasets.lexicon import Lexicon
from morphdb.errors import MorphDBError
from morphdb.metrics.vectors import normalize_vectors
from morphdb.models.embedding import Array, Embedding
from morphdb.models.encoders.subword_state import create_subword_spec
from morphdb.models.encoders.subwords import SubwordBlock, SubwordVocabulary
from morphdb.models.metadata import ModelMetadata, TrainingData
from morphdb.progress import Progress
from morphdb.training.corpus import Corpus, encode_corpus
from morphdb.training.lbl_trainer import train_lbl
from morphdb.training.settings import GENSIM_METHODS, TAGGED_METHODS, EpochStats, TrainSettings
from morphdb.training.whitening import Whitening, compute_subword_means

EPOCH_SCHEMA = {"epoch": int, "loss": float, "perplexity": float, "tokens_per_second": float}
SEMANTIC_NORM = 0.65  # the form half has norm 1; more helps analogies and lowers tag accuracy
MAX_WORD_WEIGHT = 0.5  # of a frequent word's skip-gram vector, relative to its stem vector
HALF_WEIGHT_COUNT = 20  # a word with this many tokens gets half of MAX_WORD_WEIGHT

WINDOW_SIZE = 5
MAX_SENTENCE_LENGTH = 10_000  # gensim silently truncates a longer sentence
BUCKETS_PER_WORD = 20  # fastText's fixed two million would take 1.6 GB for the smallest corpus
MAX_BUCKETS = 2_000_000


@dataclass(frozen=True)
class TrainingResult:
    embedding: Embedding  # most frequent word first
    lexicon: Lexicon | None  # all of the corpus's tags, held out or not; None for plain text
    metadata: ModelMetadata  # tags that are not held out count as training data for every method
    epochs: pl.DataFrame  # one row of `EpochStats` per epoch


def train_model(
    sentences: Iterable[Sentence], settings: TrainSettings, progress: Progress
) -> TrainingResult:
    """Train on sentences of (form, tag, lemma). The same seed gives the same result."""
    settings.require_libraries()
    corpus = encode_corpus(
        _report_reading(sentences, progress),
        max_tokens=settings.max_tokens,
        tagged_tokens=settings.tagged_tokens,
    )
    tags = corpus.tags
    if settings.method in TAGGED_METHODS and tags.is_empty():
        raise MorphDBError(
            f"Method {settings.method!r} needs tags, but the {corpus.token_count:,} tokens read "
            "have none. Pass a CoNLL-U file as the first corpus, or use lbl, word2vec or fasttext."
        )
    progress.say(f"Read {corpus.token_count:,} tokens of {len(corpus.words):,} word types.")
    rng = np.random.default_rng(settings.seed)
    train_vectors = _train_skipgram if settings.method in GENSIM_METHODS else train_lbl
    if settings.method == "morph-lbl-subword":
        train_vectors = _train_lbl_and_skipgram
    with restrict_blas_threads():
        vectors, blocks, epochs = train_vectors(corpus, settings, rng, progress)
    return TrainingResult(
        embedding=Embedding(corpus.words, vectors),
        lexicon=Lexicon(tags["word", "tag", "count"], corpus.lemmas) if len(tags) else None,
        metadata=ModelMetadata(
            recipe=str(settings),
            training_data=TrainingData(frozenset(tags["word"].filter(tags["training_count"] > 0))),
            encoder=create_subword_spec(blocks) if blocks else None,
        ),
        epochs=pl.DataFrame(epochs, schema=EPOCH_SCHEMA, orient="row"),
    )


def restrict_blas_threads() -> AbstractContextManager:
    """Limit BLAS to two threads: the products are small, and the count affects rounding."""
    counts = [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]
    return threadpool_limits(min([2, *counts]), user_api="blas")


def _train_lbl_and_skipgram(
    corpus: Corpus, settings: TrainSettings, rng: np.random.Generator, progress: Progress
) -> tuple[Array, list[SubwordBlock], list[EpochStats]]:
    """Concatenate Morph-LBL vectors (form) with skip-gram vectors averaged by stem (semantics).

    With the form half alone, neighbours share a suffix but not a lemma.
    """
    semantic_dim = settings.dim // 2
    form_settings = replace(settings, dim=settings.dim - semantic_dim)
    form, blocks, epochs = train_lbl(corpus, form_settings, rng, progress)
    if not semantic_dim:
        return form, blocks, epochs
    skipgram_settings = TrainSettings(method="word2vec", dim=semantic_dim, epochs=settings.epochs)
    skipgram, _, _ = _train_skipgram(corpus, skipgram_settings, rng, progress, "Training skip-gram")
    skipgram, words = Whitening(skipgram).whiten(skipgram), pl.Series(corpus.words)
    stems = compute_subword_means(
        SubwordVocabulary.from_words(words, "stems"), words, skipgram, norm=1
    )
    weights = MAX_WORD_WEIGHT * corpus.word_counts / (corpus.word_counts + HALF_WEIGHT_COUNT)
    semantic = stems.embed_words(words) + skipgram * weights[:, None].astype(np.float32)
    vectors = np.hstack([normalize_vectors(form), SEMANTIC_NORM * normalize_vectors(semantic)])
    return vectors, [*blocks, replace(stems, norm=SEMANTIC_NORM)], epochs


def _report_reading(sentences: Iterable[Sentence], progress: Progress) -> Iterator[Sentence]:
    for index, sentence in enumerate(sentences):
        if index % 5000 == 0:
            progress.step("Reading sentences", index, None)
        yield sentence


def _train_skipgram(
    corpus: Corpus,
    settings: TrainSettings,
    rng: np.random.Generator,
    progress: Progress,
    label: str = "Training",
) -> tuple[Array, list[SubwordBlock], list[EpochStats]]:
    """Train gensim's word2vec or fastText, and return the same values as `train_lbl`."""
    from gensim.models import FastText, Word2Vec
    from gensim.models.fasttext import ft_hash_bytes

    options = {
        "vector_size": settings.dim,
        "sg": 1,
        "window": WINDOW_SIZE,
        "min_count": 1,
        "workers": 1,  # more threads race, so the seed would not determine the result
        "seed": int(rng.integers(2**31)),
    }
    if settings.method == "fasttext":
        model = FastText(bucket=min(BUCKETS_PER_WORD * len(corpus.words), MAX_BUCKETS), **options)
    else:
        model = Word2Vec(**options)
    model.build_vocab_from_freq(dict(zip(corpus.words, corpus.word_counts.tolist(), strict=True)))

    learning_rates = np.linspace(model.alpha, model.min_alpha, settings.epochs + 1)
    epochs, blocks = [], []
    for epoch in range(1, settings.epochs + 1):
        start = time.perf_counter()
        model.train(
            _iter_gensim_sentences(corpus, settings.format_epoch_task(epoch, label), progress),
            total_words=corpus.token_count,
            epochs=1,
            start_alpha=learning_rates[epoch - 1],
            end_alpha=learning_rates[epoch],
        )
        # No loss: gensim has none for fastText, and sums word2vec's in a float32 that saturates.
        tokens_per_second = corpus.token_count / (time.perf_counter() - start)
        epochs.append(EpochStats(epoch, None, None, tokens_per_second))
    if settings.method == "fasttext":
        ngrams = SubwordVocabulary.from_words(pl.Series(corpus.words), "fasttext")
        buckets = [ft_hash_bytes(ngram.encode()) % model.wv.bucket for ngram in ngrams.subwords]
        blocks.append(SubwordBlock(ngrams, model.wv.vectors_ngrams[buckets], None))
    return model.wv.vectors[[model.wv.key_to_index[word] for word in corpus.words]], blocks, epochs


def _iter_gensim_sentences(corpus: Corpus, task: str, progress: Progress) -> Iterator[list[str]]:
    done, total = 0, corpus.token_count
    for index, sentence in enumerate(corpus.iter_sentences()):
        if index % 500 == 0:
            progress.step(task, done, total)
        for start in range(0, len(sentence), MAX_SENTENCE_LENGTH):
            yield sentence[start : start + MAX_SENTENCE_LENGTH]
        done += len(sentence)
    progress.step(task, total, total)
