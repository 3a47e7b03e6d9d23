"""Speed and accuracy of training.

`run_benchmarks` yields the timings. As a program, this prints the tables of docs/training.md:

    python -m benchmarks.training tags TREEBANK... [--seed 1] [--methods lbl morph-lbl]
    python -m benchmarks.training analogies LANGUAGE=TREEBANK... [--text FILE]
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from scipy.sparse import csr_array
from scipy.special import softmax

from benchmarks.timing import Timing, format_interval, print_table_header, print_table_row
from benchmarks.training_speed import (
    measure_memory_per_token,
    time_tag_scoring,
    time_training_methods,
)
from morphdb import Database, Progress
from morphdb.datasets.corpora import read_corpora
from morphdb.metrics.tags import score_tags, select_most_frequent_tags
from morphdb.training.corpus import (
    BOUNDARY,
    Corpus,
    encode_corpus,
    extract_contexts,
    truncate_corpus,
)
from morphdb.training.lbl_model import LEFT_CONTEXT
from morphdb.training.parameters import Gradient, Parameter, apply_gradients
from morphdb.training.settings import METHODS, TrainSettings
from morphdb.training.train import TrainingResult, train_model

PAPER_TOKEN_COUNT = 200_000


def run_benchmarks(treebank_path: Path, directory: Path) -> Iterator[Timing]:
    sentences = list(read_corpora([treebank_path], "", Progress()))
    yield from time_training_methods(sentences, PAPER_TOKEN_COUNT)
    yield time_tag_scoring()
    yield measure_memory_per_token(sentences)


def compute_tag_accuracies(result: TrainingResult, seed: int) -> dict[str, float]:
    """Return percentages. In `untagged_only`, tagged words are excluded as neighbours too."""
    row_by_word = {word: row for row, word in enumerate(result.embedding.words)}

    def compute_percentages(tags: pl.DataFrame) -> pl.DataFrame:
        rows = [row_by_word[word] for word in tags["word"].unique(maintain_order=True)]
        accuracy, _ = score_tags(result.embedding.vectors[rows], tags, seed=seed)
        return accuracy.select(pl.col("^n_correct.*$") * 100 / pl.col("n_words"))

    is_tagged = pl.col("word").is_in(list(result.metadata.training_data.tagged_words))
    tags = result.lexicon.tags.with_columns(untagged=~is_tagged)
    percentages = compute_percentages(tags)
    return {
        "all": percentages["n_correct"][0],
        "untagged": percentages["n_correct"][1],
        "untagged_only": compute_percentages(tags.filter("untagged"))["n_correct"][0],
        "majority": percentages["n_correct_majority"][1],
        "suffix": percentages["n_correct_suffix"][1],
    }


def compute_left_context_accuracy(corpus: Corpus) -> float:
    """Return the accuracy, in percent, of predicting untagged words' tags from left context.

    A linear classifier is trained to predict each tagged token's tag from the three words before
    it. An untagged word gets the tag with the highest total probability over its tokens.
    """
    is_tagged = pl.col("training_count").sum().over("word") > 0
    words = select_most_frequent_tags(corpus.tags.with_columns(untagged=~is_tagged))
    words = pl.DataFrame({"word": corpus.words}).join(words, "word", "left", maintain_order="left")
    labels = words["label"].fill_null(-1).to_numpy()
    is_untagged = words["untagged"].fill_null(False).to_numpy()
    positions = np.flatnonzero((corpus.tokens != BOUNDARY) & (labels[corpus.tokens] >= 0))
    targets, id_count, width = corpus.tokens[positions], len(words) + 1, len(LEFT_CONTEXT)

    contexts = extract_contexts(corpus.tokens, positions, LEFT_CONTEXT) % id_count
    columns = (contexts + id_count * np.arange(width)).ravel()
    row_offsets = range(0, contexts.size + 1, width)
    inputs = csr_array((np.ones(contexts.size, np.float32), columns, row_offsets))

    # Sample word types uniformly, because untagged words resemble rare words.
    training = np.flatnonzero(~is_untagged[targets])
    sample_weights = 1 / corpus.word_counts[targets[training]]
    sample_size = 10 * len(np.unique(targets[training]))
    rng = np.random.default_rng(0)
    sample = rng.choice(training, sample_size, p=sample_weights / sample_weights.sum())
    weights = Parameter(np.zeros((inputs.shape[1], labels.max() + 1), np.float32), 0.5)
    for batch in np.array_split(sample, sample_size // 64 + 1):
        d_scores = softmax(inputs[batch] @ weights.values, axis=1)
        d_scores[np.arange(len(batch)), labels[targets[batch]]] -= 1
        rows = np.unique(inputs[batch].indices)
        apply_gradients(Gradient(weights, rows, inputs[batch][:, rows].T @ d_scores))

    held_out = np.flatnonzero(is_untagged[targets])
    totals = np.zeros((len(words), weights.values.shape[1]), np.float32)
    np.add.at(totals, targets[held_out], softmax(inputs[held_out] @ weights.values, axis=1))
    return 100 * np.mean((totals.argmax(axis=1) == labels)[is_untagged])


def print_tag_table(args: argparse.Namespace) -> None:
    scores = "All", "Untagged", "Untagged neighbours only", "Majority", "Suffix lookup"
    print_table_header("Treebank", "Method", *scores)
    for path in map(Path, args.treebanks):
        sentences = list(truncate_corpus(read_corpora([path], "", Progress()), PAPER_TOKEN_COUNT))
        tagged_tokens = sum(map(len, sentences)) // 2
        corpus = encode_corpus(sentences, max_tokens=None, tagged_tokens=tagged_tokens)
        control = f"{compute_left_context_accuracy(corpus):.1f}"
        print_table_row(path.name, "left-context classifier", "", control, "", "", "")
        sentences += read_corpora(args.text, "", Progress())
        for method in args.methods or METHODS:
            settings = TrainSettings(method=method, tagged_tokens=tagged_tokens, **args.settings)
            result = train_model(sentences, settings, Progress())
            accuracies = compute_tag_accuracies(result, args.seed).values()
            print_table_row(path.name, method, *(f"{accuracy:.1f}" for accuracy in accuracies))


def print_analogy_table(args: argparse.Namespace) -> None:
    scores = "`score`", "Spelling control", "`learned`"
    print_table_header("Treebank", "Method", "Pairs", *scores, "Untagged", "Suffix lookup")
    for language, treebank in (argument.split("=", 1) for argument in args.treebanks):
        with tempfile.TemporaryDirectory() as directory:
            db = Database(Path(directory, "study.duckdb"), progress=Progress())
            db.ingest(contrasts=treebank, language=language, rule="none", solvers="nearest")
            for method in args.methods or ("fasttext", TrainSettings().method):
                db.train(treebank, *args.text, name=method, method=method, **args.settings)
            rows = db.sql(
                "FROM leaderboard JOIN tag_accuracy USING (model) WHERE headline ORDER BY model"
            )
        for row in rows.to_dicts():
            print_table_row(
                *(Path(treebank).name, row["model"], f"{row['n_pairs']:,}"),
                format_interval(row, "score"),
                f"{row['lookalike_score'] or 0:.2f}",
                format_interval(row, "learned"),
                *(f"{100 * row[column]:.1f}" for column in ("accuracy", "suffix_baseline")),
            )


def main() -> None:
    printers = {"tags": print_tag_table, "analogies": print_analogy_table}
    parser = argparse.ArgumentParser(
        description="tags: accuracy on a treebank's first 200,000 tokens, half of them tagged. "
        "analogies: the leaderboard on the treebank's held-out contrasts."
    )
    parser.add_argument("table", choices=printers)
    parser.add_argument("treebanks", nargs="+", help="for analogies, LANGUAGE=PATH")
    parser.add_argument("--methods", nargs="+", choices=METHODS)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--epochs", type=int, default=TrainSettings().epochs)
    parser.add_argument("--text", nargs="+", type=Path, default=[], help="plain text to add")
    args = parser.parse_args()
    args.settings = {"seed": args.seed, "epochs": args.epochs}
    printers[args.table](args)


if __name__ == "__main__":
    main()
