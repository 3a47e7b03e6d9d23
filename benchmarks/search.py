"""Exhaustive analogy search, against faiss and against the matrix product alone."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.faiss_search import time_faiss
from benchmarks.timing import Timing, measure_command, time_call
from morphdb import Database
from morphdb.commands.session import read_study
from morphdb.metrics.analogies.solve import solve_analogies
from morphdb.metrics.matching import match_pairs
from morphdb.metrics.vectors import LoadedVectors, Relation, normalize_vectors
from morphdb.pipeline.stored_model import StoredModel
from morphdb.storage.pairs import StoredPairSet

FAISS_SAMPLE_SIZE = 2048
BLOCK_SIZE = 4096


def run_benchmarks(
    text_path: Path, binary_path: Path, vocabulary_path: Path, directory: Path
) -> Iterator[Timing]:
    for path in binary_path, text_path:
        db = Database(directory / f"{path.name}.duckdb")
        options = "--vocabulary", vocabulary_path, "--rule", "literal", "--db", db.path
        seconds, peak_gb = measure_command("ingest", f"model={path}", *options)
        vectors = db.vectors("model").vectors
        inputs = load_relations(db, "literal", vectors)
        ingest = _compare_with_faiss(f"`ingest {path.name}`", seconds, *inputs, directory)
        yield replace(ingest, note=f"{ingest.note}; peak {peak_gb:.2f} GB")

    task, add_seconds = f"3CosAdd search alone, {text_path.name}", time_search(*inputs, "3cosadd")
    yield replace(ingest, task=task, seconds=add_seconds, note="")
    yield Timing(task, add_seconds, "the matrix product alone", _time_matrix_product(*inputs))
    seconds = time_search(*inputs, "3cosmul")
    yield Timing(f"3CosMul, {text_path.name}", seconds, "morphdb's 3CosAdd", add_seconds)
    noise = np.random.default_rng(0).standard_normal(vectors.shape, np.float32)
    inputs = load_relations(db, "literal", noise)
    seconds = time_search(*inputs, "3cosadd")
    yield _compare_with_faiss("3CosAdd search alone, random vectors", seconds, *inputs, directory)


def load_relations(
    db: Database, pair_set: str, vectors: np.ndarray
) -> tuple[list[Relation], LoadedVectors]:
    """Return the relations of the model "model" over in-memory `vectors`, to time without I/O."""
    with read_study(db.path, db.progress) as study:
        model = StoredModel(study, "model", "en")
        pairs = StoredPairSet(study.store, "en", pair_set).all_pairs
        match = match_pairs(pair_set, pairs, model.own_index, model.skipped_words)
    rows = np.arange(len(vectors))
    return match.relations, LoadedVectors(
        rows=rows,
        vectors=vectors,
        groups=model.own_index.groups,
        vocabulary_rows=rows[:10_000],
        iter_blocks=lambda: (vectors[start : start + BLOCK_SIZE] for start in rows[::BLOCK_SIZE]),
    )


def time_search(relations: list[Relation], loaded: LoadedVectors, solver: str) -> float:
    searches = [(relation, solver) for relation in relations]
    return time_call(lambda: solve_analogies(searches, loaded, seed=0), repeat=2)


def _time_matrix_product(relations: list[Relation], loaded: LoadedVectors) -> float:
    sides = np.concatenate([[relation.roots, relation.derived] for relation in relations], axis=1)
    queries = loaded.get_unit_vectors(np.unique(sides))
    scores = np.empty((BLOCK_SIZE, len(queries)), np.float32)

    def multiply_blocks() -> None:
        for block in loaded.iter_blocks():
            np.matmul(block, queries.T, out=scores[: len(block)])

    return time_call(multiply_blocks, repeat=2)


def _compare_with_faiss(
    task: str, seconds: float, relations: list[Relation], loaded: LoadedVectors, directory: Path
) -> Timing:
    question_count = sum(len(relation) * (len(relation) - 1) for relation in relations)
    largest = max(relations, key=len)
    examples, targets = np.random.default_rng(0).integers(len(largest), size=(2, FAISS_SAMPLE_SIZE))
    roots, derived = map(loaded.get_unit_vectors, (largest.roots, largest.derived))
    queries = derived[examples] - roots[examples] + roots[targets]
    sample_seconds, setting = time_faiss(normalize_vectors(loaded.vectors), queries, directory)
    return Timing(
        task,
        seconds,
        f"faiss with `{setting}`, extrapolated from {FAISS_SAMPLE_SIZE:,}",
        sample_seconds * question_count / FAISS_SAMPLE_SIZE,
        "{:,} questions over {:,} × {}".format(question_count, *loaded.vectors.shape),
    )
