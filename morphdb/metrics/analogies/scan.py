"""One scan of a model's vocabulary that serves many solvers.

Every solver's score is a function of the cosines between a candidate and a few thousand probes:
the study's words and fitted vectors. Each tile of candidates therefore costs one matrix product,
which all tasks read.
"""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass, field
from itertools import accumulate
from threading import Lock, local
from typing import NamedTuple

import numpy as np

from morphdb.metrics.analogies.kernels import hash_rows
from morphdb.metrics.parallel import CORE_COUNT, open_thread_pool
from morphdb.metrics.vectors import MISSING, LoadedVectors, Relation, normalize_vectors
from morphdb.models.embedding import Array

MAX_TILE_WIDTH = 1500  # candidates
MAX_COSINES = 24_000_000  # per thread
MAX_QUESTIONS, MAX_PROBES = 12_000_000, 40_000  # per scan; a question takes 18 bytes
QUERIES_PER_TASK = 4096
INPUTS_EXCLUDED, INPUTS_ALLOWED = 0, 1  # the two modes in which a best answer is tracked


class SearchKey(NamedTuple):
    pair_set: str
    relation: str
    solver: str


@dataclass(frozen=True)
class TaskResult:
    key: SearchKey
    query_chunk: int  # tasks that share a query are consecutive and have the same chunk index
    counts: dict[str, Array]  # columns with one row per query pair
    errors: dict[str, Array]  # columns with one row per query pair and wrong answer


class Tile(NamedTuple):
    cosines: Array  # (probe, candidate)
    rows: Array  # of the candidates
    groups: Array  # of the candidates
    hashes: Array  # of the vectors, by model row; set for the rows scanned so far


@dataclass(eq=False)
class Task(ABC):
    """A set of questions and their best answers so far. Tiles may arrive in any order."""

    relation: Relation
    solver: str
    loaded: LoadedVectors
    queries: Array  # indexes into `relation`
    rows: Array = field(init=False)  # the model rows that the task needs as probes
    fitted: Array = field(init=False)  # (n, dim) additional probes
    n_questions: int = field(init=False)

    @abstractmethod
    def start(self, probes: Array, fitted_start: int) -> None:
        """Allocate state. `probes` and `fitted_start` locate `rows` and `fitted` in a tile."""

    @abstractmethod
    def process_tile(self, tile: Tile) -> None: ...

    @abstractmethod
    def finish(self) -> TaskResult: ...

    def _score_predictions(
        self, predicted: Array, weights: Array, is_answerable: Array, ranks: Array | None = None
    ) -> TaskResult:
        """Score `predicted` rows (mode, query, example). `weights` counts each question's uses."""
        relation, queries = self.relation, self.queries
        is_correct = np.zeros(predicted.shape, bool)
        for answers in relation.answers[queries].T:
            present = np.flatnonzero(answers != MISSING)
            is_correct[:, present] |= predicted[:, present] == answers[present, None]
        counted, pairs = weights * is_answerable, relation.pairs[queries]
        query, example = np.nonzero(counted * ~is_correct[INPUTS_EXCLUDED])
        codes = query << 32 | predicted[INPUTS_EXCLUDED, query, example]
        codes, n = np.unique(np.repeat(codes, counted[query, example]), return_counts=True)
        n_questions = counted.sum(1, dtype=np.int32)
        if ranks is None:
            ranks = np.zeros(len(queries), np.int32)
        else:  # in a near tie, the rank must agree with the prediction
            ranks = np.where(is_correct[INPUTS_EXCLUDED, :, 0], 1, np.maximum(ranks, 2))
        n_correct = [(counted * mask).sum(1, dtype=np.int32) for mask in is_correct]
        counts = {
            "pair": pairs,
            "n_questions": n_questions,
            "n_unanswerable": weights.sum(1, dtype=np.int32) - n_questions,
            "n_correct": n_correct[INPUTS_EXCLUDED],
            "n_correct_inputs_allowed": n_correct[INPUTS_ALLOWED],
            "answer_rank": (ranks * (n_questions > 0)).astype(np.int32),
        }
        errors = {"pair": pairs[codes >> 32], "row": codes.astype("i4"), "n": n.astype("i4")}
        key = SearchKey(relation.pair_set, relation.name, self.solver)
        return TaskResult(key, queries[0] // QUERIES_PER_TASK, counts, errors)


def mask_allowed_answers(answers: Array, groups: Array, *excluded: Array) -> Array:
    """Return whether each row in `answers` is present and outside the `excluded` rows' groups."""
    is_allowed = answers != MISSING
    for rows in excluded:
        is_allowed = is_allowed & (groups[answers] != groups[rows])
    return is_allowed


def scan_vocabulary(
    tasks: list[Task], loaded: LoadedVectors, report_progress: Callable[[float], None]
) -> Iterator[TaskResult]:
    """Yield each task's result, in as few scans as fit in memory. Progress is from 0 to 1."""
    batches = deque(_batch_tasks(tasks))
    tasks.clear()  # so that each batch's state is freed after its scan
    n_scans = len(batches)
    while batches:
        batch = batches.popleft()
        with open_thread_pool() as pool:
            for fraction in _run_scan(batch, loaded, pool):
                report_progress((n_scans - len(batches) - 1 + fraction) / n_scans)
            results = list(pool.map(lambda task: task.finish(), batch))
        batch.clear()
        yield from results


def _batch_tasks(tasks: Iterable[Task]) -> Iterator[list[Task]]:
    batch: list[Task] = []
    rows: set[int] = set()
    n_questions = n_fitted = 0
    for task in tasks:
        has_max_probes = len(rows) + n_fitted > MAX_PROBES
        if batch and (has_max_probes or n_questions + task.n_questions > MAX_QUESTIONS):
            yield batch
            batch, rows, n_questions, n_fitted = [], set(), 0, 0
        batch.append(task)
        rows.update(task.rows.tolist())
        n_questions, n_fitted = n_questions + task.n_questions, n_fitted + len(task.fitted)
    if batch:
        yield batch


def _run_scan(tasks: list[Task], loaded: LoadedVectors, pool: Executor) -> Iterator[float]:
    """Pass every tile to every task, and yield the fraction of rows processed."""
    probe_rows = np.unique(np.concatenate([task.rows for task in tasks]))
    starts = accumulate((len(task.fitted) for task in tasks), initial=len(probe_rows))
    find_probes = probe_rows.searchsorted
    list(pool.map(lambda task, start: task.start(find_probes(task.rows), start), tasks, starts))
    fitted = (task.fitted for task in tasks)
    probes = np.concatenate([loaded.get_unit_vectors(probe_rows), *fitted], dtype=np.float32)
    width = min(MAX_TILE_WIDTH, MAX_COSINES // len(probes))
    hashes = np.empty(len(loaded.groups), np.uint64)
    locks, buffers = [Lock() for _ in tasks], local()

    def process_tile(rows: Array, vectors: Array) -> int:
        if not hasattr(buffers, "cosines"):  # an allocation per tile would cause page faults
            buffers.cosines = np.empty(len(probes) * width, np.float32)
        cosines = buffers.cosines[: len(probes) * len(rows)].reshape(len(probes), -1)
        candidates = normalize_vectors(vectors)
        hashes[rows] = hash_rows(candidates)
        tile = Tile(np.matmul(probes, candidates.T, out=cosines), rows, loaded.groups[rows], hashes)
        for task, lock in zip(tasks, locks, strict=True):
            with lock:
                task.process_tile(tile)
        return len(rows)

    n_processed = 0
    tiles = _iter_tiles(loaded, probe_rows, width)
    for n_rows in pool.map(lambda tile: process_tile(*tile), tiles, buffersize=4 * CORE_COUNT):
        n_processed += n_rows
        yield n_processed / len(loaded.groups)


def _iter_tiles(loaded: LoadedVectors, probe_rows: Array, width: int) -> Iterator[tuple]:
    """Yield (rows, vectors). `probe_rows` come first: their high scores tighten the bounds."""

    def iter_blocks() -> Iterator[tuple[Array, Array]]:
        yield probe_rows.astype(np.int32), loaded.get_vectors(probe_rows)
        is_remaining = np.ones(len(loaded.groups), bool)
        is_remaining[probe_rows] = False
        start = 0
        for block in loaded.iter_blocks():
            indexes = np.flatnonzero(is_remaining[start : start + len(block)]).astype(np.int32)
            yield start + indexes, block if len(indexes) == len(block) else block[indexes]
            start += len(block)

    rows, vectors = np.empty(0, np.int32), loaded.vectors[:0]
    for block_rows, block in iter_blocks():
        # Only the partial tile of the previous block is copied; the other tiles are views.
        n_free = width - len(rows)
        rows = np.concatenate([rows, block_rows[:n_free]])
        vectors = np.concatenate([vectors, block[:n_free]])
        for start in range(n_free, len(block_rows) + 1, width):
            yield rows, vectors
            rows, vectors = block_rows[start : start + width], block[start : start + width]
    if len(rows):
        yield rows, vectors
