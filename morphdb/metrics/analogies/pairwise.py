"""3CosAdd and 3CosMul, which have one question for each example pair and query pair."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from morphdb.metrics.analogies.kernels import (
    BLOCK_SIZE,
    NO_ROW,
    process_pairwise_tile,
    score_pairwise,
)
from morphdb.metrics.analogies.scan import (
    INPUTS_EXCLUDED,
    QUERIES_PER_TASK,
    Task,
    TaskResult,
    Tile,
    mask_allowed_answers,
)
from morphdb.metrics.vectors import MISSING, LoadedVectors, Relation, sample_indices, split_chunks
from morphdb.models.embedding import Array

PAIRWISE_SOLVERS = ("3cosadd", "3cosmul", "3cosadd-reverse")
MAX_EXAMPLES = 2000  # per query
EXAMPLES_PER_TASK = 512  # fewer examples give tighter bounds, and spread a relation over cores
COSINE_ERROR = np.float32(2e-5)  # bounds the difference of two float32 computations of a cosine


def is_sampled(relation: Relation, solver: str) -> bool:
    is_large = len(relation) - 1 > MAX_EXAMPLES
    return is_large and solver in PAIRWISE_SOLVERS and relation.questions is None


def create_pairwise_tasks(
    relation: Relation, solver: str, loaded: LoadedVectors, rng: np.random.Generator
) -> Iterator[Task]:
    if solver == "3cosadd-reverse":
        relation = replace(
            relation, roots=relation.derived, derived=relation.roots, answers=relation.root_answers
        )
    m = len(relation)
    all_examples = sample_indices(MAX_EXAMPLES if is_sampled(relation, solver) else m, m, rng)
    for queries in split_chunks(np.arange(m), QUERIES_PER_TASK):
        if relation.questions is None:
            for examples in split_chunks(all_examples, EXAMPLES_PER_TASK):
                yield PairwiseTask(relation, solver, loaded, queries, examples)
            continue
        questions = relation.questions[np.isin(relation.questions[:, 1], queries)]
        for examples in split_chunks(np.unique(questions[:, 0]), EXAMPLES_PER_TASK):
            subset = questions[np.isin(questions[:, 0], examples)]
            yield PairwiseTask(relation, solver, loaded, np.unique(subset[:, 1]), examples, subset)


@dataclass(eq=False)
class PairwiseTask(Task):
    examples: Array  # indexes into `relation`
    questions: Array | None = None  # as `Relation.questions`

    def __post_init__(self) -> None:
        self.multiply = self.solver == "3cosmul"
        roots, derived = self.relation.roots, self.relation.derived
        self.inputs = roots[self.examples], derived[self.examples], roots[self.queries]
        self.rows, self.fitted = np.concatenate(self.inputs), self.loaded.vectors[:0]
        self.n_questions = len(self.examples) * len(self.queries)

    def start(self, probes: Array, fitted_start: int) -> None:
        n, groups = len(self.examples), self.loaded.groups[self.rows]
        padding = -n % BLOCK_SIZE
        examples = np.column_stack([*probes[: 2 * n].reshape(2, n), *groups[: 2 * n].reshape(2, n)])
        self.example_table = np.pad(examples, [(0, padding), (0, 0)]).astype(np.int32)
        self.query_table = np.column_stack([probes[2 * n :], groups[2 * n :]]).astype(np.int32)
        # The correct answer's score is a lower bound of the best score. Questions that do not
        # count get an infinite bound, which prunes every candidate.
        targets = self._compute_target_scores()
        self.is_answerable = targets > -np.inf
        targets[~self.is_answerable | (self._count_questions() == 0)] = np.inf
        targets = np.pad(targets, [(0, 0), (0, padding)], constant_values=np.inf)
        self.best = np.stack([targets, targets]).reshape(2, len(targets), -1, BLOCK_SIZE)
        self.best_rows = np.full(self.best.shape, NO_ROW, np.int32)
        self.n_tiles = 0

    def process_tile(self, tile: Tile) -> None:
        self.n_tiles += 1
        if self.n_tiles.bit_count() == 1:  # at powers of two, since best scores converge quickly
            self._update_bounds()
        tables = self.example_table, self.query_table, self.shifts, self.lower_bounds
        process_pairwise_tile(tile, *tables, self.best, self.best_rows, self.multiply)

    def finish(self) -> TaskResult:
        predicted = self.best_rows.reshape(2, len(self.queries), -1)[..., : len(self.examples)]
        return self._score_predictions(predicted, self._count_questions(), self.is_answerable)

    def _count_questions(self) -> Array:
        """Return the number of questions for each (query, example)."""
        if self.questions is None:
            return (self.queries[:, None] != self.examples).view(np.uint8)
        counts = np.zeros((len(self.queries), len(self.examples)), np.int32)
        example, query = self.questions.T
        cells = self.queries.searchsorted(query), self.examples.searchsorted(example)
        np.add.at(counts, cells, 1)
        return counts

    def _compute_target_scores(self) -> Array:
        """Return (query, example) lower bounds of the best allowed answer's score, or -inf."""
        (a, a_prime, b), groups = self.inputs, self.loaded.groups
        unit_a, unit_a_prime, unit_b = map(self.loaded.get_unit_vectors, self.inputs)
        targets = np.full((len(b), len(a)), -np.inf, np.float32)
        for answers in self.relation.answers[self.queries].T:
            valid = np.flatnonzero(answers != MISSING)
            vectors = self.loaded.get_unit_vectors(answers[valid])
            scores = score_pairwise(
                vectors @ unit_a.T + COSINE_ERROR,
                vectors @ unit_a_prime.T - COSINE_ERROR,
                (vectors * unit_b[valid]).sum(1) - COSINE_ERROR,
                self.multiply,
            )
            mask = mask_allowed_answers(answers[valid, None], groups, a, a_prime, b[valid, None])
            targets[valid] = np.maximum(targets[valid], np.where(mask, scores, -np.inf))
        return targets

    def _update_bounds(self) -> None:
        """Set `lower_bounds`. Any `shifts` are exact; equalising mean best scores prunes most."""
        best = self.best[INPUTS_EXCLUDED]
        is_counted = np.isfinite(best)
        with np.errstate(invalid="ignore"):  # NaN marks the examples that no question uses
            means = np.sum(best, 0, where=is_counted) / is_counted.sum(0, dtype=np.float32)
        shifts = 1 / means.clip(min=COSINE_ERROR) if self.multiply else -means
        shifted = best * shifts if self.multiply else best + shifts
        bounds = np.fmin.reduce(shifted, 2, initial=np.inf)
        bounds = bounds * (1 - COSINE_ERROR * np.sign(bounds)) - COSINE_ERROR
        self.shifts, self.lower_bounds = shifts.ravel(), np.column_stack([bounds, bounds.min(1)])
