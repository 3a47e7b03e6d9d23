"""Time the probe against the usual script, or print its accuracy beside the analogies' `learned`.

python -m benchmarks.probing speed de=german.conllu --model FacebookAI/xlm-roberta-base
python -m benchmarks.probing compare de=german.conllu fi=ud:Finnish-TDT \\
    --models FacebookAI/xlm-roberta-base --layers 0,3,6,9,12 --vectors de=german.vec
"""

import argparse
import tempfile
import time
import warnings
from collections.abc import Iterator, Sequence
from itertools import batched, product
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import smart_open
from scipy.stats import spearmanr
from wordfreq import top_n_list

from benchmarks.timing import (
    TABLE_COLUMNS,
    Timing,
    format_interval,
    measure_command,
    print_table_header,
    print_table_row,
)
from morphdb import Database
from morphdb.metrics.probe.tasks import N_FOLDS
from morphdb.models.discovery import find_models
from morphdb.models.embedding import Array
from morphdb.models.huggingface.checkpoint import Checkpoint

BATCH_SIZE = 32
MIN_RANKED_MODELS = 3  # for a rank correlation
COMPARISON_QUERY = """
    SELECT language, model, probe.base_model,
        accuracy, accuracy_low, accuracy_high, spelling_accuracy,
        error_reduction, error_reduction_low, error_reduction_high,
        learned, learned_low, learned_high
    FROM probe_leaderboard AS probe JOIN leaderboard USING (language, model)
    WHERE NOT probe.is_baseline AND learned IS NOT NULL AND pair_set = probe_set
    ORDER BY probe.base_model, try_cast(probe.layer AS INTEGER)
"""


def truncate_treebank(source: str, max_tokens: int | None, directory: Path) -> str:
    """Return a CoNLL-U file with the first sentences of the file `source`, or `source` itself."""
    if max_tokens is None:
        return source
    path, token_count = directory / f"{Path(source).name.partition('.')[0]}.conllu", 0
    with (
        smart_open.open(source, encoding="utf-8") as lines,
        path.open("w", encoding="utf-8") as file,
    ):
        for line in lines:
            file.write(line)
            token_count += line.partition("\t")[0].isdecimal()
            if token_count >= max_tokens and not line.strip():
                break
    return str(path)


def resolve_model(model: str) -> str:
    return model if Path(model).exists() else f"hf:{model}"


def time_probing(arguments: argparse.Namespace, directory: Path) -> Iterator[Timing]:
    """Time whole commands, so that each side imports its libraries and loads the model."""
    language, _, source = arguments.treebank.partition("=")
    treebank = truncate_treebank(source, arguments.tokens, directory)
    model = resolve_model(arguments.model)

    def measure_probe(name: str, layers: str) -> tuple[Database, float, float]:
        db = Database(directory / f"{name}.duckdb")
        db.ingest(
            model, layers=layers, language=language, rule="none", vocabulary=top_n_list("en", 200)
        )
        return db, *measure_command("ingest", "--probe", treebank, "--db", db.path)

    # `--layers all` would add the pooled output, which encodes each word alone in a second pass.
    suffixes = [suffix.removeprefix("@") for suffix in find_models(model, layers="all")]
    db, seconds, peak_gb = measure_probe("deep", ",".join(filter(str.isdecimal, suffixes)))
    *_, shallow_peak_gb = measure_probe("shallow", "0,1")
    items = db.sql("FROM probe_predictions WHERE is_baseline ORDER BY task, token")
    tokens = items.unique("token").sort("token")
    checkpoint_directory = Checkpoint.from_source(model).fetch_all_files()

    start = time.perf_counter()
    from transformers import AutoModel, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(checkpoint_directory)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    network = AutoModel.from_pretrained(checkpoint_directory, dtype="float32").eval()
    if position_count := getattr(network.config, "max_position_embeddings", None):
        tokenizer.model_max_length = position_count - 2  # RoBERTa reserves two positions
    setup_seconds = time.perf_counter() - start

    sentences = tokens["sentence"].unique(maintain_order=True).to_list()
    start = time.perf_counter()
    by_length = sorted(sentences, key=lambda text: len(tokenizer(text)["input_ids"]))
    for _ in iter_hidden_states(network, tokenizer, by_length, all_layers=False):
        pass
    bare_seconds = time.perf_counter() - start

    start = time.perf_counter()
    vectors = embed_last_subwords(network, tokenizer, sentences, tokens)
    padded_seconds = time.perf_counter() - start
    fit_seconds, fit_note = time_logistic_regressions(vectors, items, arguments.fits)

    task = f"Probe {len(vectors)} layers on {len(sentences):,} sentences"
    weights_gb = sum(weights.nbytes for weights in network.parameters()) / 1e9
    yield Timing(
        task,
        seconds,
        "transformers with padded batches of 32, then `LogisticRegression`",
        setup_seconds + padded_seconds + fit_seconds,
        f"{padded_seconds:.0f} s for the forward pass; {fit_note}",
    )
    yield Timing(
        task,
        seconds,
        "a bare forward pass, in batches of 32 sorted by length",
        setup_seconds + bare_seconds,
        f"{seconds / (setup_seconds + bare_seconds):.2f} times the bare pass, of which "
        f"{setup_seconds:.1f} s is loading. Peak memory {peak_gb:.2f} GB with {weights_gb:.2f} GB "
        f"of weights; {shallow_peak_gb:.2f} GB for layers 0 and 1",
    )


def iter_hidden_states(
    network: Any, tokenizer: Any, sentences: Sequence[str], *, all_layers: bool
) -> Iterator[tuple[Sequence[str], Any, Any]]:
    """Yield each batch's sentences, their encoding, and the network's hidden states."""
    import torch

    for batch in batched(sentences, BATCH_SIZE, strict=False):
        encoding = tokenizer(list(batch), padding=True, truncation=True, return_tensors="pt")
        with torch.inference_mode():
            states = network(**encoding, output_hidden_states=all_layers).hidden_states
        yield batch, encoding, states


def embed_last_subwords(
    network: Any, tokenizer: Any, sentences: Sequence[str], tokens: pl.DataFrame
) -> Array:
    """Return the vectors of `tokens`, with shape (layers, tokens, dim)."""
    spans = tokens["sentence", "token", "end_offset"].rows_by_key("sentence")
    shape = network.config.num_hidden_layers + 1, len(tokens), network.config.hidden_size
    vectors = np.zeros(shape, np.float32)
    for batch, encoding, states in iter_hidden_states(
        network, tokenizer, sentences, all_layers=True
    ):
        layers = np.stack([state.numpy() for state in states])
        for row, sentence in enumerate(batch):
            for token, end_offset in spans[sentence]:
                if (position := encoding.char_to_token(row, end_offset - 1)) is not None:
                    vectors[:, token] = layers[:, row, position]
    return vectors


def time_logistic_regressions(
    vectors: Array, items: pl.DataFrame, max_fits: int | None
) -> tuple[float, str]:
    """Return the time of one fit per layer, task and fold, extrapolated from `max_fits` fits."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    fits = list(product(range(len(vectors)), items.partition_by("task"), range(N_FOLDS)))
    sampled = np.random.default_rng(0).permutation(len(fits))[:max_fits]
    start = time.perf_counter()
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        for layer, rows, fold in (fits[index] for index in sampled):
            training, test = rows.filter(pl.col("fold") != fold), rows.filter(fold=fold)
            classifier = LogisticRegression().fit(
                vectors[layer, training["token"]], training["label"]
            )
            if len(test):
                classifier.predict(vectors[layer, test["token"]])
    seconds = (time.perf_counter() - start) * len(fits) / len(sampled)
    return seconds, f"{seconds:.0f} s for {len(fits):,} fits, of which {len(sampled):,} were run"


def score_language(arguments: argparse.Namespace, treebank: str, directory: Path) -> pl.DataFrame:
    """Return both metrics of every model on one treebank. An existing study is reused."""
    language, _, source = treebank.partition("=")
    db = Database((arguments.directory or directory) / f"{language}.duckdb")
    size = arguments.vocabulary_size
    source = truncate_treebank(source, arguments.tokens, db.path.parent)
    db.ingest(
        probe=source,
        contrasts=source,
        rule="none",
        language=language,
        vocabulary=top_n_list(language, size) if size else None,
        solvers="mean-offset",
    )
    for vector_language, _, path in (spec.partition("=") for spec in arguments.vectors):
        if vector_language == language:
            db.ingest(path, language=language, limit=arguments.limit)
    if arguments.models:
        db.ingest(*map(resolve_model, arguments.models), layers=arguments.layers, language=language)
    return db.sql(COMPARISON_QUERY)


def print_comparison(scores: pl.DataFrame) -> None:
    intervals = "accuracy", "error_reduction", "learned"
    titles = "Probe accuracy", "Error reduction", "`learned`"
    print_table_header("Language", "Model", "Spelling alone", *titles)
    for row in scores.iter_rows(named=True):
        cells = ("" if row[name] is None else format_interval(row, name) for name in intervals)
        print_table_row(row["language"], row["model"], f"{row['spelling_accuracy']:.3f}", *cells)
    print()
    print_table_header("Language", "Models", "Count", "Spearman of accuracy and `learned`")
    for (language,), rows in scores.group_by("language", maintain_order=True):
        for (name,), group in [(("all",), rows), *rows.group_by("base_model", maintain_order=True)]:
            if len(group) >= MIN_RANKED_MODELS:
                correlation = spearmanr(group["accuracy"], group["learned"]).statistic
                print_table_row(language, name, len(group), f"{correlation:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.probing", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    speed, compare = commands.add_parser("speed"), commands.add_parser("compare")
    speed.add_argument("treebank", metavar="LANGUAGE=SOURCE")
    speed.add_argument("--model", default="FacebookAI/xlm-roberta-base")
    speed.add_argument("--fits", type=int, help="run this many of the usual script's fits")
    compare.add_argument("treebanks", nargs="+", metavar="LANGUAGE=SOURCE")
    compare.add_argument("--models", nargs="+", default=[], help="hub names or directories")
    compare.add_argument("--layers", default="all")
    compare.add_argument("--vectors", nargs="+", default=[], metavar="LANGUAGE=FILE")
    compare.add_argument("--limit", type=int, help="read this many rows of each vector file")
    compare.add_argument("--vocabulary-size", type=int, help="default: morphdb's vocabulary")
    compare.add_argument("--directory", type=Path, help="keep the studies here, to resume a run")
    for command in speed, compare:
        command.add_argument("--tokens", type=int, help="use the start of a local treebank file")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        if arguments.command == "speed":
            print_table_header(*TABLE_COLUMNS)
            for timing in time_probing(arguments, directory):
                print_table_row(*timing.format_cells())
        else:
            frames = [score_language(arguments, name, directory) for name in arguments.treebanks]
            print_comparison(pl.concat(frames))


if __name__ == "__main__":
    main()
