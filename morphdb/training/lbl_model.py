"""Morph-LBL's parameters, its two losses and their gradients. `d_x` is the gradient for `x`.

The paper's p(w, t | h) ∝ exp((Sᵀf_t + Σ C_i r_{h_i})·q_w + b_w) is exactly p(w | h) p(t | w):
an LBL whose bias is b_w + log Σ_t exp(f_tᵀS q_w), times a softmax tagger on q_w. Since b_w is
free, that whole bias is learned as one parameter, and an untagged token does not update S.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from morphdb.models.embedding import Array
from morphdb.training.parameters import EmbeddingBags, Gradient, Parameter, WeightedSums, add_rows

LEFT_CONTEXT = (-1, -2, -3)  # the paper's n = 4

# docs/training.md says how these and the other defaults were chosen.
WORD_LEARNING_RATE = 0.1
POSITION_LEARNING_RATE = 0.07
SUBTAG_LEARNING_RATE = 0.2
NORM_EPSILON = 0.1  # keeps the gradient finite when a short vector is normalised


class Candidates(NamedTuple):
    """The distinct words in a softmax's denominator, with their log importance weights."""

    word_ids: Array
    log_weights: Array


class LBLModel:
    def __init__(
        self,
        word_counts: Array,
        word_bags: EmbeddingBags,
        tag_bags: EmbeddingBags,
        *,
        dim: int,
        context_offsets: Sequence[int] = LEFT_CONTEXT,
        rng: np.random.Generator,
    ) -> None:
        def create_parameter(bags: EmbeddingBags, norm: float, learning_rate: float) -> Parameter:
            values = rng.standard_normal((bags.row_count, dim), dtype=np.float32)
            values *= norm / dim**0.5
            return Parameter(values, learning_rate)

        self.context_offsets, self.word_bags = context_offsets, word_bags
        self.context_bags = word_bags.with_extra_bag()  # for the sentence boundary
        self.tag_sums = tag_bags.select(np.arange(len(tag_bags)))
        # A rare word gets few updates and keeps its initial noise, so Q starts near zero.
        self.targets = create_parameter(word_bags, 1e-3, WORD_LEARNING_RATE)  # rows of Q's bags
        self.contexts = create_parameter(self.context_bags, 0.1, WORD_LEARNING_RATE)  # and of R's
        self.positions = [  # C
            Parameter(np.eye(dim, dtype=np.float32), POSITION_LEARNING_RATE)
            for _ in context_offsets
        ]
        log_frequencies = np.log(word_counts / word_counts.sum(), dtype=np.float32)
        self.biases = Parameter(log_frequencies[:, None], WORD_LEARNING_RATE)
        self.subtags = create_parameter(tag_bags, 0.1, SUBTAG_LEARNING_RATE)  # S

    def embed_words(self, word_ids: Array) -> Array:
        return self.word_bags.select(word_ids).apply(self.targets.values)

    def compute_word_loss(
        self, contexts: Array, targets: Array, candidates: Candidates
    ) -> tuple[float, list[Gradient]]:
        """Return -Σ log p(w | h) and its gradients; exact if all words are candidates."""
        batch = np.arange(len(targets))
        prediction = Prediction(self, contexts)
        predicted = prediction.values
        word_ids, inverse = np.unique(np.append(targets, candidates.word_ids), return_inverse=True)
        target_rows, candidate_rows = np.split(inverse, [len(targets)])
        sums = self.word_bags.select(word_ids)
        vectors, biases = sums.apply(self.targets.values), self.biases.values[word_ids, 0]
        target_vectors, candidate_vectors = vectors[target_rows], vectors[candidate_rows]

        target_scores = compute_row_dots(predicted, target_vectors) + biases[target_rows]
        scores = predicted @ candidate_vectors.T
        scores += biases[candidate_rows] + candidates.log_weights
        columns = np.full(len(word_ids), -1)
        columns[candidate_rows] = np.arange(len(candidate_rows))
        is_candidate = columns[target_rows] >= 0
        scores[is_candidate, columns[target_rows[is_candidate]]] = -np.inf  # count a target once
        losses = _apply_softmax(scores, target_scores) - target_scores
        d_target_scores = np.expm1(-losses)

        target_sums = WeightedSums(len(word_ids), target_rows, batch, d_target_scores)
        d_vectors = target_sums.apply(predicted)
        d_vectors[candidate_rows] += scores.T @ predicted
        d_biases = np.bincount(target_rows, d_target_scores, len(word_ids)).astype(biases.dtype)
        d_biases[candidate_rows] += scores.sum(axis=0)
        d_predicted = scores @ candidate_vectors
        add_rows(d_predicted, batch, target_vectors, batch, d_target_scores)
        return float(losses.sum()), [
            Gradient(self.targets, *sums.compute_gradient(d_vectors)),
            Gradient(self.biases, word_ids, d_biases[:, None]),
            *prediction.compute_gradients(d_predicted),
        ]

    def compute_tag_loss(
        self, word_ids: Array, tag_ids: Array, *, weight: float, norm: float | None
    ) -> tuple[float, list[Gradient]]:
        """Return -`weight` Σ log p(t | w) and its gradients.

        Scaling q_w to `norm` makes the tagger separate tags by direction, as cosine neighbours do.
        """
        batch = np.arange(len(tag_ids))
        sums = self.word_bags.select(word_ids)
        vectors = sums.apply(self.targets.values)
        if norm is not None:
            scales = norm / np.sqrt(compute_row_dots(vectors, vectors) + NORM_EPSILON**2)[:, None]
            vectors *= scales
        # Summing the scores of sub-tags is much faster than building a vector for every tag.
        scores = self.tag_sums.apply(self.subtags.values @ vectors.T)
        target_scores = scores[tag_ids, batch]
        losses = _apply_softmax(scores.T, np.full_like(target_scores, -np.inf)) - target_scores
        scores[tag_ids, batch] -= 1
        subtag_rows, d_scores = self.tag_sums.compute_gradient(scores)
        d_scores *= weight
        d_vectors = d_scores.T @ self.subtags.values
        if norm is not None:
            d_vectors -= vectors * (compute_row_dots(d_vectors, vectors) / norm**2)[:, None]
            d_vectors *= scales
        return weight * float(losses.sum()), [
            Gradient(self.targets, *sums.compute_gradient(d_vectors)),
            Gradient(self.subtags, subtag_rows, d_scores @ vectors),
        ]


class Prediction:
    """Σ C_i r_{h_i} for each row of `contexts`, with the state that backpropagation needs."""

    def __init__(self, model: LBLModel, contexts: Array) -> None:
        word_ids, inverse = np.unique(contexts % len(model.context_bags), return_inverse=True)
        self._parameter, self._sums = model.contexts, model.context_bags.select(word_ids)
        vectors = self._sums.apply(model.contexts.values)
        batch, ones = np.arange(len(contexts)), np.ones(len(contexts), dtype=np.float32)
        self.values = np.zeros((len(contexts), vectors.shape[1]), vectors.dtype)
        self._positions = []
        for position, column in zip(model.positions, inverse.T, strict=True):
            # Half of a batch's words are duplicates, so multiply each distinct word once.
            rows, indices = np.unique(column, return_inverse=True)
            inputs, word_sums = vectors[rows], WeightedSums(len(rows), indices, batch, ones)
            add_rows(self.values, batch, inputs @ position.values, indices, ones)
            self._positions.append((position, rows, inputs, word_sums))

    def compute_gradients(self, d_values: Array) -> list[Gradient]:
        d_vectors = np.zeros((self._sums.sum_count, d_values.shape[1]), d_values.dtype)
        gradients = []
        for position, rows, inputs, word_sums in self._positions:
            d_outputs = word_sums.apply(d_values)
            gradients.append(Gradient(position, np.arange(inputs.shape[1]), inputs.T @ d_outputs))
            d_vectors[rows] += d_outputs @ position.values.T
        return [*gradients, Gradient(self._parameter, *self._sums.compute_gradient(d_vectors))]


def compute_row_dots(left: Array, right: Array) -> Array:
    return np.einsum("ij,ij->i", left, right)


def _apply_softmax(scores: Array, extra_scores: Array) -> Array:
    """Apply softmax in place to each row, with one of `extra_scores` added to Z. Return log Z."""
    maxima = np.maximum(scores.max(axis=1), extra_scores)
    scores -= maxima[:, None]
    np.exp(scores, out=scores)
    totals = scores.sum(axis=1) + np.exp(extra_scores - maxima)
    scores *= (1 / totals)[:, None]
    return maxima + np.log(totals)
