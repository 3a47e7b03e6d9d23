"""The analogy leaderboard: the scores and paired differences of all models on one pair set."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from operator import itemgetter
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from morphdb.analyses.shared_candidates import SharedCandidates, compute_outcomes
from morphdb.pipeline.analysis import Analysis
from morphdb.pipeline.context import AnalysisContext
from morphdb.pipeline.evaluation_data import EvaluationData
from morphdb.pipeline.inputs import StudyInputs
from morphdb.pipeline.jobs import Job, JobResult, PairSetScope
from morphdb.storage.dataset_kinds import PAIR_SETS
from morphdb.storage.study import Study

if TYPE_CHECKING:
    from morphdb.metrics.leaderboard import Outcomes
    from morphdb.models.embedding import Array

SPELLING_BASELINE = ""  # no model can have this name
MIN_TRIMMED_PAIR_SHARE = 0.95  # of another model's pairs, in a model with a subset of its words
MAX_RESCORED_SCORE_DIFFERENCE = 0.05  # a refit can't explain a larger difference in `score`
MODEL_ROWS = "WHERE coalesce(model, '') = ? AND language = ? AND pair_set = ?"
CANDIDATE_COVERAGE = """
    WITH listed_words AS (
        SELECT word FROM vocabulary WHERE language = $1
        UNION SELECT unnest([root, derived]) FROM affix_pairs WHERE language = $1 AND pair_set = $2
    )
    SELECT model, n_words / (SELECT count(*) FROM listed_words) AS candidate_coverage
    FROM candidate_sets WHERE language = $1 AND pair_set = $2
"""


class Ranking(Analysis[PairSetScope]):
    name, version = "ranking", 2
    requires = (SharedCandidates,)
    tables = (
        *("ranked_relations", "ranking_scores", "ranking_differences"),
        *("held_out_ranking_scores", "held_out_ranking_differences"),
    )

    def list_jobs(self, inputs: StudyInputs) -> Iterator[Job[PairSetScope]]:
        for language in inputs.languages:
            for name in language.get_digests(PAIR_SETS) if language.models else ():
                scope = PairSetScope(language.code, name)
                keys = inputs.list_keys([SharedCandidates.name], **vars(scope))
                yield self.create_job(scope, keys, inputs.settings.seed)

    def run_jobs(
        self, jobs: Sequence[Job[PairSetScope]], context: AnalysisContext
    ) -> Iterator[JobResult]:
        for job in jobs:
            pair_set = context.load_pair_set(job.scope.language, job.scope.pair_set)
            if (pairs := pair_set.load_ranked_pairs()).is_empty():
                yield JobResult(job)
                continue
            tables = _PairSetRanking(job.scope, pairs, context).build_tables()
            yield JobResult(job, tables | {"ranked_relations": pair_set.ranked_relations})


def load_outcomes(study: Study, scope: PairSetScope, model: str) -> Outcomes:
    """Return the stored answers of `model`, or of the spelling baseline, on a pair set."""
    from morphdb.analyses.pair_set_scoring import create_outcomes

    store, params = study.store, (model, scope.language, scope.pair_set)
    columns = "pair, scored, COLUMNS('(correct|competitors)$')"
    outcomes = create_outcomes(
        store.fetch_frame(f"SELECT {columns} FROM common_answers {MODEL_ROWS}", *params),
        store.fetch_frame(f'SELECT word, "row" FROM candidate_words {MODEL_ROWS}', *params),
        store.fetch_value(f"SELECT control_error FROM candidate_sets {MODEL_ROWS}", *params) or 0.0,
    )
    record = study.models.find(model)
    return replace(outcomes, lacks_baseline=bool(record and record.lacks_required_baseline))


class _PairSetRanking:
    """The leaderboard of one pair set, and one more for each trained model's held-out pairs."""

    def __init__(self, scope: PairSetScope, pairs: pl.DataFrame, context: AnalysisContext) -> None:
        self._scope, self._pairs, self._context = scope, pairs, context
        study = context.study
        runs = study.results.list_runs(task=SharedCandidates.name, warning=None, **vars(scope))
        scored_models = {run.model for run in runs}
        records = study.models.list_records(scope.language)
        self._outcomes = {
            record.name: load_outcomes(study, scope, record.name)
            for record in sorted(records, key=lambda record: record.ordinal)
            if record.name in scored_models
        }
        self._spelling = load_outcomes(study, scope, SPELLING_BASELINE)
        self._coverage = study.store.fetch_frame(CANDIDATE_COVERAGE, scope.language, scope.pair_set)
        self._rescored: dict[tuple[str, str], Outcomes] = {}

    def build_tables(self) -> dict[str, pl.DataFrame]:
        training_pairs = {
            model: np.intersect1d(outcomes.training_pairs, self._pairs["pair"])
            for model, outcomes in self._outcomes.items()
        }
        owners: dict[bytes, str] = {}  # the first model of each set of training pairs
        test_sets = {
            model: owners.setdefault(pairs.tobytes(), model)
            for model, pairs in training_pairs.items()
            if len(pairs)
        }

        def get_test_set(column: str) -> pl.Expr:
            return pl.col(column).replace_strict(test_sets, default=None, return_dtype=pl.String)

        scores, differences = self._rank_models(list(self._outcomes), None)
        if comparisons := self._list_doubtful_comparisons(differences):
            self._score_among_trimmed_words(comparisons)
            scores, differences = self._rank_models(list(self._outcomes), None)
        first, second = get_test_set("model_a"), get_test_set("model_b")
        both = pl.format(
            "{}, {}", pl.min_horizontal(first, second), pl.max_horizontal(first, second)
        )
        compared_on = pl.when(first != second).then(both).otherwise(pl.coalesce(first, second))
        tables = {
            "ranking_scores": [scores.with_columns(test_set=get_test_set("model"))],
            "ranking_differences": [differences.with_columns(test_set=compared_on)],
        }
        for owner in owners.values():
            excluded = training_pairs[owner]
            models = [m for m, pairs in training_pairs.items() if np.isin(pairs, excluded).all()]
            scores, differences = self._rank_models(models, excluded)
            scores = scores.with_columns(is_trained=get_test_set("model").eq_missing(owner))
            for table, rows in {"scores": scores, "differences": differences}.items():
                rows = rows.with_columns(test_set=pl.lit(owner))
                tables.setdefault(f"held_out_ranking_{table}", []).append(rows)
        return {table: pl.concat(frames) for table, frames in tables.items()}

    def _rank_models(
        self, models: list[str], excluded: Array | None
    ) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Return the scores, with the spelling baseline's, and the differences of `models`.

        The pairs `excluded` replace each model's own training pairs.
        """
        from morphdb.metrics.leaderboard import rank_models

        def exclude_pairs(outcomes: Outcomes) -> Outcomes:
            return outcomes if excluded is None else replace(outcomes, training_pairs=excluded)

        seed = self._context.seed
        outcomes = {model: exclude_pairs(self._outcomes[model]) for model in models}
        rescored = {names: exclude_pairs(item) for names, item in self._rescored.items()}
        scores, differences = rank_models(self._pairs, outcomes, seed=seed, rescored=rescored)
        sample = self._pairs.filter(pl.col("pair").is_in(self._spelling.answers["pair"].implode()))
        spelling = {SPELLING_BASELINE: exclude_pairs(self._spelling)}
        baseline, _ = rank_models(sample, spelling, seed=seed)
        baseline = baseline.with_columns(
            model=pl.lit(None, pl.String), learned_low="learned", learned_high="learned"
        )
        scores = pl.concat([scores, baseline])
        return scores.join(self._coverage, "model", "left", nulls_equal=True), differences

    def _list_doubtful_comparisons(self, differences: pl.DataFrame) -> list[tuple[str, str]]:
        """Return each (full model, trimmed model) whose lead may be due to the trimming alone.

        Stored competitors give a model's answers among fewer candidates, but its standardisation
        and its control were fitted on all of them. That matters if the scores are close.
        """
        close_leads = differences.filter(
            ~pl.col("same_candidates"),
            (pl.col("difference_low") > 0) | (pl.col("difference_high") < 0),
            pl.col("score_difference").abs() <= MAX_RESCORED_SCORE_DIFFERENCE,
        )
        return [
            (full, trimmed)
            for full, trimmed in sorted(close_leads["model_a", "model_b"].rows())
            if _is_trimmed(self._outcomes[trimmed], self._outcomes[full])
        ]

    def _score_among_trimmed_words(self, comparisons: list[tuple[str, str]]) -> None:
        """Score each full model again from its vectors, with only the trimmed model's words."""
        context, language, name = self._context, self._scope.language, self._scope.pair_set
        for full, model_comparisons in groupby(comparisons, itemgetter(0)):
            data = EvaluationData.from_model(
                context.load_model(full, language),
                context.load_vocabulary(language),
                {name: context.load_pair_set(language, name)},
            )
            for _, trimmed in model_comparisons:
                words = self._outcomes[trimmed].candidates["word"]
                outcomes = compute_outcomes(data, name, context, allowed_words=words)
                self._rescored[full, trimmed] = outcomes


def _is_trimmed(outcomes: Outcomes, full: Outcomes) -> bool:
    """Return whether `outcomes` has nearly all the pairs of `full`, and a subset of its words."""
    has_pairs = len(outcomes.answers) >= MIN_TRIMMED_PAIR_SHARE * len(full.answers)
    return has_pairs and outcomes.candidates["word"].is_in(full.candidates["word"].implode()).all()
