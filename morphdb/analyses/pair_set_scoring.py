"""Scoring one model and its controls on the leaderboard's questions."""

from dataclasses import replace
from functools import cached_property, lru_cache

import numpy as np
import polars as pl

from morphdb.metrics.covariates import compute_covariates
from morphdb.metrics.leaderboard import Outcomes
from morphdb.metrics.scaling import fit_standardisation
from morphdb.metrics.shared_candidates import score_shared_candidates
from morphdb.metrics.significance import (
    compare_concentrations,
    run_control_tests,
    run_relation_tests,
)
from morphdb.metrics.spelling_control import CONTROL_MARGIN, SpellingRegression
from morphdb.metrics.vectors import MISSING, LoadedVectors
from morphdb.models.embedding import Array
from morphdb.pipeline.context import AnalysisContext
from morphdb.pipeline.evaluation_data import MIN_VOCABULARY_ROWS, EvaluationData
from morphdb.pipeline.stored_model import QueryWords


class PairSetScorer:
    """One model on the tested relations of one pair set, with standardised vectors."""

    def __init__(
        self,
        data: EvaluationData,
        pair_set_name: str,
        context: AnalysisContext,
        *,
        allowed_words: pl.Series | None = None,
    ) -> None:
        """With `allowed_words`, the model is scored as if it lacked all other competing words."""
        self._data, self._name, self._seed = data, pair_set_name, context.seed
        language, pair_set = data.index.language, data.pair_sets[pair_set_name]
        self._pairs = context.load_pair_set(language, pair_set_name).filter_tested_rows(
            pair_set.pairs
        )
        tested = replace(pair_set, pairs=self._pairs, questions=None)
        self._match = data.match_pairs(pair_set_name, tested)
        self._relations = self._match.relations
        vocabulary = _match_candidates(context.load_vocabulary(language), data)
        candidates = _match_candidates(QueryWords.from_pair_set(pair_set), data)
        candidates = pl.concat([vocabulary, candidates])
        if allowed_words is not None:
            candidates = candidates.filter(pl.col("word").is_in(allowed_words.implode()))
        self.covered_word_count = candidates["listed_word"].n_unique()
        pair_rows = [
            rows for item in self._relations for rows in (item.roots, item.answers.ravel())
        ]
        self._rows = np.setdiff1d(np.concatenate([candidates["row"], *pair_rows]), [MISSING])
        # With `ignore_case`, an accepted answer may be in a row that no listed word maps to.
        unlisted = np.setdiff1d(self._rows, candidates["row"])
        unlisted_words = pl.DataFrame({"word": data.index.words.gather(unlisted), "row": unlisted})
        self.candidates = pl.concat([candidates["word", "row"], unlisted_words]).unique()
        self.candidates = self.candidates.sort("row", "word")
        self._is_in_vocabulary = np.isin(self._rows, vocabulary["row"])
        if self._is_in_vocabulary.sum() < MIN_VOCABULARY_ROWS:
            self._is_in_vocabulary[:] = True

    @cached_property
    def model_answers(self) -> pl.DataFrame:
        return score_shared_candidates(self._relations, self._model_vectors)

    @property
    def control_error(self) -> float:
        return self._control[1] if self._control else 0.0

    @property
    def has_baseline(self) -> bool:
        return bool(self._data.model and self._data.model.record.untrained_baseline)

    def score_control(self) -> pl.DataFrame | None:
        """Return the spelling control's answers, or None if the model has too few words."""
        if self._control is None:
            return None
        return score_shared_candidates(self._relations, self._control[0], margin=CONTROL_MARGIN)

    def score_baseline(self) -> pl.DataFrame:
        vectors = self._standardise(self._data.baseline_vectors.get_vectors(self._rows))
        return score_shared_candidates(self._relations, vectors)

    def join_answers(
        self, control: pl.DataFrame | None, baseline: pl.DataFrame | None
    ) -> pl.DataFrame:
        """Return the model's answers, with the columns of the two controls' answers beside them."""
        answers = self.model_answers
        for prefix, frame in ("control_", control), ("twin_", baseline):
            frame = answers.clear(len(answers)) if frame is None else frame
            answers = answers.hstack(
                frame.select(pl.col("correct", "competitors").name.prefix(prefix))
            )
        return answers

    def list_pair_rows(self, answers: pl.DataFrame) -> pl.DataFrame:
        """Return the rows of `common_answers`: the covered pairs and the training pairs."""
        # A pair that has the same two rows as an earlier pair takes that pair's answer.
        rows = self._pairs.select("relation", "pair").unique(maintain_order=True)
        rows = rows.join(self._match.duplicate_pairs, "pair", "left", maintain_order="left")
        rows = rows.with_columns(same_as=pl.coalesce("same_as", "pair"), scored=self._is_held_out)
        answers = answers.drop("relation").rename({"pair": "same_as"})
        rows = rows.join(answers, "same_as", "left", maintain_order="left")
        return rows.filter(pl.col("correct").is_not_null() | ~pl.col("scored"))

    def compute_outcomes(self) -> Outcomes:
        baseline = self.score_baseline() if self.has_baseline else None
        rows = self.list_pair_rows(self.join_answers(self.score_control(), baseline))
        return create_outcomes(rows, self.candidates, self.control_error)

    def run_sign_tests(self, answers: pl.DataFrame, prefix: str) -> pl.DataFrame:
        return run_control_tests(answers.filter(self._is_held_out), prefix)

    def compare_directions(self) -> pl.DataFrame:
        """Return the concentration of each relation in the model and in its spelling control."""
        assert self._control is not None
        relations = self._data.match_held_out_pairs(self._name).relations
        tested_names = {relation.name for relation in self._relations}
        relations = [relation for relation in relations if relation.name in tested_names]
        return compare_concentrations(relations, self._model_vectors, self._control[0])

    def run_baseline_direction_tests(self) -> pl.DataFrame:
        data = self._data
        relations = data.match_held_out_pairs(self._name).relations
        covariates = compute_covariates(data.words, data.baseline_vectors, data.index.language)
        return run_relation_tests(
            relations, data.baseline_vectors, covariates, seed=self._seed, direction_only=True
        )

    @cached_property
    def _is_held_out(self) -> pl.Expr:
        return ~pl.col("pair").is_in(self._data.find_training_pairs(self._name))

    @cached_property
    def _model_vectors(self) -> LoadedVectors:
        return self._standardise(self._data.vectors.get_vectors(self._rows))

    @cached_property
    def _control(self) -> tuple[LoadedVectors, float] | None:
        """The spelling control's vectors, and the standard error of its fit."""
        if not self._relations:
            return None
        # In alphabetical order, so that the order of a model's rows can't change its control.
        words = self._data.index.words.gather(self._rows)
        order = words.arg_sort().to_numpy()
        ranks = np.argsort(order)
        pairs = self._match.matched_pairs
        indexes = ranks[np.searchsorted(self._rows, pairs["root_row", "derived_row"].to_numpy())]
        related_pairs = np.column_stack([pairs["relation"].rank("dense"), indexes]).astype(np.intp)
        regression = _create_regression(
            tuple(words.gather(order)), related_pairs.tobytes(), self._seed
        )
        if (mix := regression.fit_mix(self._model_vectors.vectors[order])) is None:
            return None
        return self._standardise(regression.build_table(mix)[ranks]), regression.standard_error

    def _standardise(self, vectors: Array) -> LoadedVectors:
        """Return `vectors`, one for each candidate row, standardised over the vocabulary."""
        if len(vectors) > 1:
            standardisation = fit_standardisation(vectors[self._is_in_vocabulary])
            vectors = standardisation.transform_vectors(vectors)
        return replace(self._data.vectors, rows=self._rows, vectors=vectors)


def create_outcomes(rows: pl.DataFrame, candidates: pl.DataFrame, control_error: float) -> Outcomes:
    """Return the outcomes whose rows of `common_answers` are `rows`."""
    return Outcomes(
        answers=rows.drop_nulls("correct"),
        candidates=candidates,
        training_pairs=rows.filter(~pl.col("scored"))["pair"].sort().to_numpy(),
        control_error=control_error,
    )


@lru_cache(1)  # the layers of a network have the same words
def _create_regression(
    words: tuple[str, ...], related_pairs: bytes, seed: int
) -> SpellingRegression:
    pairs = np.frombuffer(related_pairs, np.intp).reshape(-1, 3)
    return SpellingRegression(pl.Series(words, dtype=pl.String), pairs, seed=seed)


def _match_candidates(query: QueryWords, data: EvaluationData) -> pl.DataFrame:
    """Return `listed_word, row, word`, where `word` identifies a candidate across models.

    A case-folded `walking` may match `Walking`, which is a different and weaker competitor.
    """
    matches = pl.DataFrame({"listed_word": query.words, "row": query.find_rows(data.index)})
    matches = matches.filter(pl.col("row") != MISSING)
    words = data.index.words.gather(matches["row"]) if query.folded else matches["listed_word"]
    return matches.with_columns(word=words)
