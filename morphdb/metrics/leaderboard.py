"""Model scores relative to their controls, with paired confidence intervals."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np
import polars as pl

from morphdb.metrics.root_bootstrap import N_REPLICATES, RootBootstrap, compute_mean
from morphdb.metrics.vectors import create_rng
from morphdb.models.embedding import Array

MIN_HEADROOM = 0.25  # the smallest divisor of `learned`; a smaller one would magnify noise
CONTROL_TOLERANCE = 0.05  # the `learned` that a model of spelling alone may reach
# The prefix of each score's columns `correct` and `competitors` in `Outcomes.answers`.
PREFIXES = {"score": "", "lookalike_score": "control_", "twin_score": "twin_"}
SCORE_SCHEMA = {
    "model": str,
    **dict.fromkeys(("learned", "learned_low", "learned_high"), float),
    **dict.fromkeys(("score", "score_low", "score_high", "covered_score", "coverage"), float),
    **dict.fromkeys(("lookalike_score", "twin_score"), float),
    "n_pairs": pl.Int32,
    "only_spelling": bool,
}
DIFFERENCE_SCHEMA = {
    "model_a": str,
    "model_b": str,
    **dict.fromkeys(("difference", "difference_low", "difference_high"), float),
    **dict.fromkeys(("score_difference", "covered_difference", "learned_a", "learned_b"), float),
    "n_pairs": pl.Int32,
    "same_candidates": bool,
}
NO_CANDIDATES = pl.DataFrame(schema={"word": pl.String, "row": pl.Int32})

type Measures = dict[str, Array]  # for each defined measure, the estimate and then any replicates


@dataclass(frozen=True, kw_only=True)
class Outcomes:
    """One model's results on one pair set, with those of its controls."""

    # One row per covered pair: `pair`, and for each of `PREFIXES` the columns `correct` and
    # `competitors` of `score_shared_candidates`. A control that does not exist is null or absent.
    answers: pl.DataFrame
    candidates: pl.DataFrame = field(default_factory=NO_CANDIDATES.clone)  # word, row
    training_pairs: Array = field(default_factory=lambda: np.empty(0, np.int32))  # not scored
    control_error: float = 0.0  # the standard error that the fit adds to the control's log odds
    lacks_baseline: bool = False  # a required control is missing, so `learned` is undefined


def rank_models(
    pairs: pl.DataFrame,
    outcomes: Mapping[str, Outcomes],
    *,
    seed: int,
    rescored: Mapping[tuple[str, str], Outcomes] | None = None,
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the scores of each model, and the differences of each two models in both orders.

    `pairs` holds the `relation, pair, root` to score. A measure without pairs is null.
    `rescored[a, b]` replaces the outcomes of model a in its comparison with model b.
    """
    pairs = pairs.sort("pair")
    bootstrap, pair_ids = RootBootstrap(pairs, seed), pairs["pair"].to_numpy()
    scorers = {name: _ModelScorer(pair_ids, bootstrap, outcomes[name], seed) for name in outcomes}
    scores = [scorer.summarise_scores() | {"model": name} for name, scorer in scorers.items()]
    replacements = {
        names: _ModelScorer(pair_ids, bootstrap, item, seed)
        for names, item in (rescored or {}).items()
    }
    differences = []
    for name_a, name_b in combinations(sorted(scorers), 2):
        scorer_a = replacements.get((name_a, name_b), scorers[name_a])
        scorer_b = replacements.get((name_b, name_a), scorers[name_b])
        if row := _compare_models(scorer_a, scorer_b):
            row["same_candidates"] = scorers[name_a].word_set_key == scorers[name_b].word_set_key
            differences.append({"model_a": name_a, "model_b": name_b, **row})
    forward = pl.DataFrame(differences, DIFFERENCE_SCHEMA)
    backward = forward.with_columns(
        **{name: 0 - pl.col(name) for name in DIFFERENCE_SCHEMA if name.endswith("difference")},
        difference_low=0 - pl.col("difference_high"),
        difference_high=0 - pl.col("difference_low"),
        model_a="model_b",
        model_b="model_a",
        learned_a="learned_b",
        learned_b="learned_a",
    )
    return pl.DataFrame(scores, SCORE_SCHEMA), pl.concat([forward, backward])


def compute_learned(score: Array, control: Array) -> Array:
    """Return (score − control) / (1 − control), with a divisor that keeps it within [−1, 1]."""
    min_divisor = np.where(score >= control, MIN_HEADROOM, control)
    return (score - control) / np.maximum(1 - control, min_divisor)


class _Answers:
    """The answers of a model or of one of its controls, among any subset of the candidates."""

    def __init__(self, answers: pl.DataFrame, prefix: str) -> None:
        self._is_correct = answers[f"{prefix}correct"].fill_null(False).to_numpy()
        no_lists = pl.repeat(None, len(answers), dtype=pl.List(pl.Int32), eager=True)
        lists = answers.get_column(f"{prefix}competitors", default=no_lists)
        lengths = lists.list.len().fill_null(0).to_numpy().astype(np.int64)
        self._has_competitors = lengths > 0
        self._starts = (np.cumsum(lengths) - lengths)[self._has_competitors]
        self._competitors = lists.filter(self._has_competitors).explode().drop_nulls().to_numpy()

    def mask_correct(self, is_candidate: Array | None) -> Array:
        """Return whether each answer is correct among the model rows in the mask, or among all."""
        is_correct = self._is_correct.copy()
        if is_candidate is not None and len(self._starts):
            is_outranked = np.logical_or.reduceat(is_candidate[self._competitors], self._starts)
            is_correct[self._has_competitors] = ~is_outranked
        return is_correct


class _ModelScorer:
    """The measures of one model. Subsets of pairs are indexes into `pair_ids`."""

    def __init__(
        self, pair_ids: Array, bootstrap: RootBootstrap, outcomes: Outcomes, seed: int
    ) -> None:
        answers = outcomes.answers.filter(np.isin(outcomes.answers["pair"], pair_ids))
        self._bootstrap, self.pair_count = bootstrap, len(pair_ids)
        self._control_error, self.lacks_baseline = outcomes.control_error, outcomes.lacks_baseline
        self._covered = np.searchsorted(pair_ids, answers["pair"])
        self.training_pairs = np.flatnonzero(np.isin(pair_ids, outcomes.training_pairs))
        self._answers = {
            measure: _Answers(answers, prefix)
            for measure, prefix in PREFIXES.items()
            if not prefix or (f"{prefix}correct" in answers and answers[f"{prefix}correct"].count())
        }
        self._rows = outcomes.candidates["row"].to_numpy()
        self.word_hashes = outcomes.candidates["word"].hash()
        self.word_set_key = hash(self.word_hashes.unique().sort().to_numpy().tobytes())
        # The two models of a comparison have independent errors in their controls' fits.
        errors = create_rng(seed, "control errors").standard_normal((2, N_REPLICATES))
        self._fit_errors = {1: np.append(0, errors[0]), -1: np.append(0, errors[1])}
        self._cache: dict[tuple[bytes, int, int], Measures] = {}

    def summarise_scores(self) -> dict[str, float]:
        """Return the model's row of `SCORE_SCHEMA`, among its own candidates."""
        row = _summarise_measures(self.get_measures(self.training_pairs, self))
        is_explained = False
        if "learned" in row:
            control = max(row.get("lookalike_score", 0), row.get("twin_score", 0))
            is_negligible = row["learned_low"] <= CONTROL_TOLERANCE * row["coverage"]
            # On few pairs any lead is uncertain, which does not show that spelling explains it.
            is_explained = bool(is_negligible and control >= row["score"] / 2)
        pair_count = self.pair_count - len(self.training_pairs)
        return row | {"n_pairs": pair_count, "only_spelling": is_explained}

    def get_measures(self, excluded: Array, other: _ModelScorer, sign: int = 1) -> Measures:
        """Return the measures without the `excluded` pairs, among the candidates that `other` has.

        `sign` is that of the pseudo-observations of `score`.
        """
        if (key := (excluded.tobytes(), other.word_set_key, sign)) not in self._cache:
            self._cache[key] = self._compute_measures(excluded, other, sign)
        return self._cache[key]

    def _compute_measures(self, excluded: Array, other: _ModelScorer, sign: int) -> Measures:
        count_pairs, estimate = self._bootstrap.count_pairs, self._bootstrap.estimate_mean
        scored = self._bootstrap.all_counts
        if len(excluded):
            scored = scored - count_pairs(excluded)
        is_candidate = None
        if other.word_set_key != self.word_set_key:
            is_candidate = np.zeros(self._rows.max(initial=0) + 1, bool)
            is_shared = self.word_hashes.is_in(other.word_hashes.implode()).to_numpy()
            is_candidate[self._rows[is_shared]] = True
        is_scored = ~np.isin(self._covered, excluded)
        covered = count_pairs(self._covered[is_scored])
        means = {"coverage": compute_mean(covered, scored)}
        for measure, answers in self._answers.items():
            correct = count_pairs(self._covered[is_scored & answers.mask_correct(is_candidate)])
            means[measure] = estimate(correct, scored, sign=sign * (measure == "score"))
            if measure == "score":
                means["covered_score"] = compute_mean(correct, covered, min_pairs=2)
        measures = {name: values for name, values in means.items() if values is not None}
        if "score" in measures and not self.lacks_baseline:
            control = measures.get("lookalike_score", np.zeros(1))
            fit_error = self._control_error * control[0] * (1 - control[0])
            control = (control + fit_error * self._fit_errors[sign]).clip(0, 1)
            control = np.maximum(control, measures.get("twin_score", 0))
            measures["learned"] = compute_learned(measures["score"], control)
        return measures


def _summarise_measures(measures: Measures) -> dict[str, float]:
    """Return each measure's estimate as `name`, and its 95% interval as `name_low`, `name_high`."""
    row: dict[str, float] = {}
    for name, values in measures.items():
        estimate, (low, high) = values[0], np.quantile(values, [0.025, 0.975])
        row[name] = estimate
        row |= {f"{name}_low": min(low, estimate), f"{name}_high": max(high, estimate)}
    return row


def _compare_models(scorer_a: _ModelScorer, scorer_b: _ModelScorer) -> dict[str, float]:
    """Return the defined differences, on the pairs and candidates that the two models share."""
    if scorer_a.lacks_baseline or scorer_b.lacks_baseline:
        return {}
    excluded = np.union1d(scorer_a.training_pairs, scorer_b.training_pairs)
    # Opposite signs, so that the pseudo-observations of the two models do not cancel.
    first = scorer_a.get_measures(excluded, scorer_b)
    second = scorer_b.get_measures(excluded, scorer_a, sign=-1)
    row: dict[str, float] = {"n_pairs": scorer_a.pair_count - len(excluded)}
    if "learned" in first and "learned" in second:
        row |= _summarise_measures({"difference": first["learned"] - second["learned"]})
        row |= {"learned_a": first["learned"][0], "learned_b": second["learned"][0]}
    for measure, column in ("score", "score_difference"), ("covered_score", "covered_difference"):
        if measure in first and measure in second:
            row[column] = first[measure][0] - second[measure][0]
    return row
