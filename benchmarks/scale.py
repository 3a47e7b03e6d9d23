"""A model of the paper's size, and studies ten times as large as the default."""

import gzip
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
import wordfreq

from benchmarks.timing import Timing, measure_command
from morphdb import Database, Embedding

LARGE_MODEL_SIZE, ROW_LIMIT, BLOCK_SIZE = 3_000_000, 100_000, 10_000  # rows


def run_benchmarks(text_path: Path, unimorph_path: Path, directory: Path) -> Iterator[Timing]:
    db = Database(directory / "source.duckdb")
    db.ingest({"model": text_path}, rule="none")
    model = db.vectors("model")

    vocabulary_path, pairs_path = directory / "words.txt", directory / "pairs.csv"
    vocabulary_path.write_text("\n".join(wordfreq.top_n_list("en", 100_000)), "utf-8")
    words = [word for word in model.words[:ROW_LIMIT] if word.isalpha()]
    roots, derived = np.random.default_rng(0).choice(words, (2, 25_000))
    pairs = pl.DataFrame({"root": roots, "derived": derived})
    pairs.with_columns(relation=pl.format("r{}", pl.row_index() % 500)).write_csv(pairs_path)
    options_by_study = {
        "The default study": [],
        "A 100,000-word vocabulary": ["--vocabulary", vocabulary_path],
        "All of English UniMorph": ["--rule", "none", "--pairs", unimorph_path],
        "500 relations of 50 random pairs": ["--rule", "none", "--pairs", pairs_path],
    }
    for study, options in options_by_study.items():
        task = f"{study}, first {ROW_LIMIT:,} rows"
        yield _time_ingest(task, directory, text_path, "--limit", ROW_LIMIT, *options)

    _write_large_model(model, directory / "large.bin.gz")
    task = f"Default `ingest`, {LARGE_MODEL_SIZE:,} × {model.vectors.shape[1]} as gzipped binary"
    yield _time_ingest(task, directory, directory / "large.bin.gz")


def _time_ingest(task: str, directory: Path, *arguments: object) -> Timing:
    db = Database(directory / "scale.duckdb")
    seconds, peak_gb = measure_command("ingest", *arguments, "--db", db.path)
    query = "SELECT count(*), sum(n_questions) FROM pair_scores WHERE solver = '3cosadd'"
    note = "{:,} pairs, {:,} questions; peak {:.2f} GB".format(*db.sql(query).row(0), peak_gb)
    db.path.unlink()
    return Timing(task, seconds, note=note)


def _write_large_model(model: Embedding, path: Path) -> None:
    """Write `model` as word2vec binary, padded to LARGE_MODEL_SIZE rows with noisy copies."""
    words, vectors = model
    rng, noise_scale = np.random.default_rng(0), 0.5 * vectors.std()
    with gzip.open(path, "wb", compresslevel=1) as file:
        file.write(f"{LARGE_MODEL_SIZE} {vectors.shape[1]}\n".encode())
        for start in range(0, LARGE_MODEL_SIZE, BLOCK_SIZE):
            copies, rows = np.divmod(np.arange(start, start + BLOCK_SIZE), len(words))
            noise = rng.standard_normal(vectors[rows].shape, np.float32) * noise_scale
            block = vectors[rows] + noise * (copies > 0)[:, None]
            records = (
                (f"{words[row]}#{copy} " if copy else f"{words[row]} ").encode() + vector.tobytes()
                for copy, row, vector in zip(copies, rows, block, strict=True)
            )
            file.write(b"".join(records))
