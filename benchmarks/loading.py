"""Reading, storing and loading a text file of vectors, against gensim."""

import time
from collections import deque
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from gensim.models import KeyedVectors

from benchmarks.timing import CommandUsage, Timing, measure_command, time_call
from morphdb import Database, Progress
from morphdb.models.discovery import find_model
from morphdb.models.source import ReadOptions

GENSIM_READ = "gensim, only reading"


def run_benchmarks(text_path: Path, directory: Path) -> Iterator[Timing]:
    """Time `text_path`, an uncompressed word2vec or GloVe text file."""
    with text_path.open("rb") as file:
        has_header = len(file.readline().split()) == 2
    seconds = time_call(lambda: _read_batches(text_path))  # also warms the page cache for gensim
    start = time.perf_counter()
    expected = KeyedVectors.load_word2vec_format(text_path, no_header=not has_header)
    gensim_seconds = time.perf_counter() - start
    note = f"{len(expected):,} × {expected.vector_size}, {text_path.stat().st_size / 1e6:.0f} MB"
    yield Timing(f"Read {text_path.name}", seconds, "gensim", gensim_seconds, note)

    study_path = directory / "text.duckdb"
    seconds, peak_gb = _measure_ingest(text_path, study_path)
    half = _measure_ingest(text_path, directory / "half.duckdb", "--limit", len(expected) // 2)
    note = f"peak {peak_gb:.2f} GB; {half.peak_gb:.2f} GB for half the rows"
    yield Timing(f"Read and store {text_path.name}", seconds, GENSIM_READ, gensim_seconds, note)

    binary_path = directory / "model.bin"
    expected.save_word2vec_format(str(binary_path), binary=True)
    gensim_seconds = time_call(
        lambda: KeyedVectors.load_word2vec_format(binary_path, binary=True), repeat=2
    )
    task = "Read and store word2vec binary"
    seconds, peak_gb = _measure_ingest(binary_path, directory / "binary.duckdb")
    yield Timing(task, seconds, GENSIM_READ, gensim_seconds, f"peak {peak_gb:.2f} GB")
    db = Database(directory / "python.duckdb")
    seconds = time_call(lambda: db.ingest(binary_path, rule="none"))
    yield Timing(f"{task}, from Python", seconds, GENSIM_READ, gensim_seconds)

    seconds = time_call(lambda: Database(study_path).vectors("model"), repeat=2)
    words, vectors = Database(study_path).vectors("model")
    shared_rows = [row for row, word in enumerate(words) if word in expected]
    is_equal = (vectors[shared_rows] == expected[[words[row] for row in shared_rows]]).all(axis=1)
    note = f"{np.count_nonzero(is_equal):,} of {len(words):,} vectors equal gensim's"
    yield Timing("Stored model to NumPy", seconds, "gensim, from binary", gensim_seconds, note)


def _read_batches(path: Path) -> None:
    deque(find_model(path).open(ReadOptions(), Progress()).iter_batches(), maxlen=0)


def _measure_ingest(path: Path, study_path: Path, *options: object) -> CommandUsage:
    return measure_command("ingest", f"model={path}", "--rule=none", "--db", study_path, *options)
