"""Solvers that have one question for each pair, and are fitted on the relation's other pairs."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from morphdb.metrics.analogies.kernels import NO_ROW, TIE_TOLERANCE, process_per_pair_tile
from morphdb.metrics.analogies.scan import Task, TaskResult, Tile, mask_allowed_answers
from morphdb.metrics.vectors import MISSING, LoadedVectors, Relation, split_chunks
from morphdb.models.embedding import Array

QUERIES_PER_TASK = 8192
# lr-map combines linear-map and lrcos: a fraction of the offset, and a tempered class probability.
LR_MAP_STEP, LR_MAP_EXPONENT = 0.5, 0.75
RIDGE_PENALTY = 0.25
MAX_LEAVE_ONE_OUT_PAIRS, N_FOLDS = 50, 10  # BATS has 50 pairs in each relation
# As in vecto: a root has the weight of four random words, and the two classes are balanced.
DERIVED_WEIGHT, ROOT_WEIGHT, RANDOM_WEIGHT = 3.0, 2.4, 0.6
MAX_ITERATIONS, CONVERGENCE_TOLERANCE = 200, 1e-4


@dataclass(frozen=True)
class Classifiers:
    """Logistic regressions that detect derived words. Pair j is held out of model `folds[j]`."""

    weights: Array  # (n_folds, dim)
    biases: Array  # (n_folds,)
    folds: Array  # (m,)
    exponent: float = 1.0  # below 1, the probability has less weight relative to the cosine

    def compute_gates(self, logits: Array) -> Array:
        with np.errstate(over="ignore"):
            inverse = 1 + np.exp(-logits)
        # Not `**`, which NumPy does not vectorise.
        return 1 / inverse if self.exponent == 1 else np.exp(-self.exponent * np.log(inverse))


def predict_derived(roots: Array, derived: Array) -> Array:
    """Return each root plus the offset that a leave-one-out ridge regression predicts."""
    # The intercept is not penalised, so with few pairs the prediction is the mean offset.
    x = roots - roots.mean(0, dtype=np.float64)
    offsets = derived.astype(np.float64) - roots
    y = offsets - offsets.mean(0)
    basis, singular_values, _ = np.linalg.svd(x, full_matrices=False)
    shrinkage = singular_values**2 / (singular_values**2 + RIDGE_PENALTY)
    residuals = y - (basis * shrinkage) @ (basis.T @ y)
    leverage = basis**2 @ shrinkage + 1 / len(x)
    return derived - residuals / (1 - leverage)[:, None]  # the exact leave-one-out residuals


def fit_classifiers(roots: Array, derived: Array, random: Array) -> Classifiers:
    """Fit L2 logistic regressions (C = 1) of `derived` against `roots` and `random`, per fold."""
    m = len(roots)
    folds = np.arange(m) % (m if m <= MAX_LEAVE_ONE_OUT_PAIRS else N_FOLDS)
    vectors = np.concatenate([derived, roots, random])
    basis = np.linalg.qr(vectors.T)[0] if 3 * m < vectors.shape[1] else np.eye(vectors.shape[1])
    x = np.column_stack([vectors @ basis, np.ones(3 * m)]).astype(np.float64)
    labels = (np.arange(3 * m) < m)[:, None]
    weights = np.repeat([DERIVED_WEIGHT, ROOT_WEIGHT, RANDOM_WEIGHT], m)[:, None]
    fold_weights = weights * (np.tile(folds, 3)[:, None] != np.unique(folds))
    penalty = np.append(np.ones(x.shape[1] - 1), 0)[:, None]
    # The logistic loss has a curvature of at most 1/4, so one matrix bounds every fold's Hessian.
    inverse_hessian = np.linalg.inv(x.T @ (weights * x) / 4 + np.diagflat(penalty))
    fit = lookahead = np.zeros((x.shape[1], fold_weights.shape[1]))
    for _ in range(MAX_ITERATIONS):
        errors = (0.5 + 0.5 * np.tanh(x @ lookahead / 2) - labels) * fold_weights
        step = inverse_hessian @ (x.T @ errors + penalty * lookahead)
        fit, previous_fit = lookahead - step, fit
        if np.abs(step).max() < CONVERGENCE_TOLERANCE:
            break
        lookahead = fit + 0.5 * (fit - previous_fit)  # Nesterov momentum
    return Classifiers((basis @ fit[:-1]).T.astype(np.float32), fit[-1].astype(np.float32), folds)


def create_per_pair_tasks(
    relation: Relation, solver: str, loaded: LoadedVectors, rng: np.random.Generator
) -> Iterator[Task]:
    m = len(relation)
    roots, derived = map(loaded.get_unit_vectors, (relation.roots, relation.derived))
    if solver == "mean-offset":  # the sum of all offsets, minus the query pair's offset
        scale = 1 / (m - 1)
        offset_sum = (derived - roots).sum(0, keepdims=True, dtype=np.float64)
        weights, fitted = (1 + scale, -scale, 1.0), offset_sum * scale
    elif solver in ("linear-map", "lr-map"):
        step = LR_MAP_STEP if solver == "lr-map" else 1.0
        weights, fitted = (1 - step, 0.0, step), predict_derived(roots, derived)
    else:
        weights, fitted = (1.0, 0.0, 0.0), np.zeros_like(roots[:1])
    classifiers = None
    if solver in ("lrcos", "lr-map"):
        random = loaded.get_unit_vectors(rng.choice(loaded.vocabulary_rows, m))
        exponent = LR_MAP_EXPONENT if solver == "lr-map" else 1.0
        classifiers = replace(fit_classifiers(roots, derived, random), exponent=exponent)
    for queries in split_chunks(np.arange(m), QUERIES_PER_TASK):
        vectors = (fitted[queries] if len(fitted) > 1 else fitted).astype(np.float32)
        yield PerPairTask(relation, solver, loaded, queries, weights, vectors, classifiers)


@dataclass(eq=False)
class PerPairTask(Task):
    weights: tuple[float, float, float]  # of the root, the derived word and `vectors` in a query
    vectors: Array  # a fitted vector for each query, or one for all queries
    classifiers: Classifiers | None

    def __post_init__(self) -> None:
        self.inputs = self.relation.roots[self.queries], self.relation.derived[self.queries]
        self.rows, self.n_questions = np.concatenate(self.inputs), len(self.queries)
        self.fitted = self.vectors
        if self.classifiers:
            self.fitted = np.concatenate([self.vectors, self.classifiers.weights])

    def start(self, probes: Array, fitted_start: int) -> None:
        n = self.n_questions
        self.gate_probes = slice(fitted_start + len(self.vectors), fitted_start + len(self.fitted))
        folds = self.classifiers.folds[self.queries] if self.classifiers else np.zeros(n, int)
        targets, target_rows = self._find_targets(folds)
        self.is_answerable = (targets > -np.inf)[:, None]
        terms = np.stack([probes[:n], probes[n:], fitted_start + np.arange(n) % len(self.vectors)])
        # A term of weight 0 points to the probe of another term, which saves memory reads.
        terms[np.equal(self.weights, 0)] = terms[np.flatnonzero(self.weights)[0]]
        columns = [*terms, folds, self.loaded.groups[self.inputs[0]], target_rows]
        weights = np.column_stack([np.tile(self.weights, (n, 1)), targets])
        self.tables = np.column_stack(columns).astype(np.int32), weights.astype(np.float32)
        self.best = np.full((2, n), -np.inf, np.float32)
        self.best_rows, self.ranks = np.full((2, n), NO_ROW, np.int32), np.ones(n, np.int32)

    def process_tile(self, tile: Tile) -> None:
        if self.classifiers:
            logits = tile.cosines[self.gate_probes] + self.classifiers.biases[:, None]
            gates = self.classifiers.compute_gates(logits)
        else:
            gates = np.ones((1, len(tile.rows)), np.float32)
        process_per_pair_tile(tile, gates, *self.tables, self.best, self.best_rows, self.ranks)

    def finish(self) -> TaskResult:
        predicted, counts = self.best_rows[..., None], np.ones((self.n_questions, 1), np.int32)
        return self._score_predictions(predicted, counts, self.is_answerable, self.ranks)

    def _find_targets(self, folds: Array) -> tuple[Array, Array]:
        """Return the score (-inf if there is none) and row of each query's best allowed answer."""
        vectors = [*map(self.loaded.get_unit_vectors, self.inputs), self.vectors]
        terms = zip(self.weights, vectors, strict=True)
        query_vectors = np.asarray(sum(weight * term.astype(float) for weight, term in terms))
        answers, roots = self.relation.answers[self.queries], self.inputs[0][:, None]
        query, column = np.nonzero(mask_allowed_answers(answers, self.loaded.groups, roots))
        candidates = self.loaded.get_unit_vectors(answers[query, column])
        scores = np.full(answers.shape, -np.inf)
        scores[query, column] = (candidates * query_vectors[query]).sum(1)
        if self.classifiers:
            logits = (candidates * self.classifiers.weights[folds[query]]).sum(1)
            logits += self.classifiers.biases[folds[query]]
            scores[query, column] *= self.classifiers.compute_gates(logits)
        best = scores.max(1)
        is_tied = (scores >= best[:, None] - TIE_TOLERANCE) & (answers != MISSING)
        return best, np.where(is_tied, answers, np.iinfo(np.int32).max).min(1)
