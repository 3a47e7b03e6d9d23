"""Comparing an adapted model with its parent, and with the whitened parent as the control."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from morphdb.analyses.ranking import load_outcomes
from morphdb.analyses.shared_candidates import SharedCandidates, compute_outcomes
from morphdb.analyses.similarity import Similarity, load_pairs, score_word_pairs
from morphdb.analyses.tags import LexiconTags, load_shared_words
from morphdb.pipeline.analysis import Analysis
from morphdb.pipeline.context import AnalysisContext
from morphdb.pipeline.evaluation_data import EvaluationData
from morphdb.pipeline.inputs import StudyInputs
from morphdb.pipeline.jobs import Job, JobResult, ModelScope, PairSetScope
from morphdb.pipeline.stored_model import QueryWords, StoredModel

SCHEMA = {"measure": str, "input": str, "version": str, "n": int} | dict.fromkeys(
    ("value", "value_low", "value_high"), float
)
# The datasets on which both models have a score.
SCORED_DATASETS = """
    SELECT coalesce(pair_set, lexicon, dataset) FROM runs
    WHERE language = ? AND model IN (?, ?) AND task = ? AND warning IS NULL
    GROUP BY ALL HAVING count(*) = 2 ORDER BY 1
"""


class Score(NamedTuple):
    version: str  # parent, whitened or adapted
    item_count: int
    value: float | None
    low: float | None = None
    high: float | None = None


class AdaptationComparison(Analysis[ModelScope]):
    """Has a job for an adapted model only while the study contains its unchanged parent."""

    name, version = "adaptation", 2
    requires = SharedCandidates, LexiconTags, Similarity
    tables = ("adaptation_scores",)

    def list_jobs(self, inputs: StudyInputs) -> Iterator[Job[ModelScope]]:
        tasks = [analysis.name for analysis in self.requires]
        for language, model in inputs.iter_models():
            if model.parent and model.parent_digest in {other.digest for other in language.models}:
                keys = inputs.list_keys(tasks, language=language.code, model=model.name)
                keys += inputs.list_keys(tasks, language=language.code, model=model.parent)
                yield self.create_job(ModelScope(language.code, model.name), sorted(keys))

    def run_jobs(
        self, jobs: Sequence[Job[ModelScope]], context: AnalysisContext
    ) -> Iterator[JobResult]:
        for job in jobs:
            context.progress.step(f"{job.scope.model}: comparing with its parent", 0, None)
            comparison = Comparison(job.scope, context)
            measures = {
                SharedCandidates.name: ("learned", comparison.score_analogies),
                LexiconTags.name: ("tag accuracy", comparison.score_tags),
                Similarity.name: ("similarity", comparison.score_similarity),
            }
            params = job.scope.language, comparison.parent.name, comparison.child.name
            rows = [
                (measure, dataset, *score)
                for task, (measure, score_dataset) in measures.items()
                for dataset in context.store.fetch_column(SCORED_DATASETS, *params, task)
                for score in score_dataset(dataset)
            ]
            yield JobResult(job, {"adaptation_scores": pl.DataFrame(rows, SCHEMA, orient="row")})


class Comparison:
    """Scores the three versions of one adapted model. Whitening needs no morphological data."""

    def __init__(self, scope: ModelScope, context: AnalysisContext) -> None:
        from morphdb.training.adaptation import fit_whitening

        self._context, self._language = context, scope.language
        self.child = StoredModel(context.study, scope.model, scope.language)
        self.parent = StoredModel(context.study, str(self.child.record.parent), scope.language)
        self._whiten = fit_whitening(self.parent.create_full_view()).whiten
        self._view_factories = {
            "parent": self.parent.create_view,
            "whitened": lambda query: self.parent.create_view(query).transform_vectors(
                self._whiten
            ),
            "adapted": self.child.create_view,
        }

    def score_analogies(self, pair_set_name: str) -> Iterator[Score]:
        """Yield each version's `learned`, against its own controls, on the held-out pairs."""
        from morphdb.metrics.leaderboard import rank_models
        from morphdb.training.whitening import Whitening

        context, scope = self._context, PairSetScope(self._language, pair_set_name)
        pair_set = context.load_pair_set(self._language, pair_set_name)
        if (pairs := pair_set.load_ranked_pairs()).is_empty():
            return
        parent, child = (
            load_outcomes(context.study, scope, m.name) for m in (self.parent, self.child)
        )
        vocabulary, pair_sets = context.load_vocabulary(self._language), {pair_set_name: pair_set}
        data = EvaluationData.from_model(self.parent, vocabulary, pair_sets, self._whiten)
        if self.parent.record.untrained_baseline:  # the same treatment, fitted on its own vectors
            baseline = data.baseline_vectors
            vectors = Whitening(baseline.vectors).whiten(baseline.vectors)
            data.baseline_vectors = replace(baseline, vectors=vectors)
        whitened = compute_outcomes(data, pair_set_name, context)
        outcomes = {
            "parent": replace(parent, training_pairs=child.training_pairs),
            "whitened": replace(whitened, training_pairs=child.training_pairs),
            "adapted": child,
        }
        scores, _ = rank_models(pairs, outcomes, seed=context.seed)
        columns = scores.select("model", "n_pairs", "learned", "learned_low", "learned_high")
        yield from map(Score._make, columns.rows())

    def score_tags(self, lexicon: str) -> Iterator[Score]:
        """Yield each version's tag accuracy on the untagged words that the parent also has."""
        from morphdb.metrics.tags import score_tags

        models = [self.parent.name, self.child.name]
        tags = load_shared_words(self._context.study, self._language, lexicon, models)
        query = QueryWords(tags["word"].unique(maintain_order=True))
        for version, create_view in self._view_factories.items():
            view = create_view(query)
            vectors = view.get_vectors(query.find_rows(view.index))
            counts = score_tags(vectors, tags, seed=self._context.seed).accuracy
            untagged = counts.filter(word_group="untagged").select("n_words", "n_correct")
            for word_count, correct_count in untagged.rows():
                yield Score(version, word_count, correct_count / word_count)

    def score_similarity(self, dataset: str) -> Iterator[Score]:
        """Yield each version's correlation on the pairs whose words no training data linked."""
        pairs = load_pairs(self._context.study, self._language, dataset, self.child.name)
        if (pairs := pairs.filter(~pl.col("is_training"))).is_empty():
            return
        for version, create_view in self._view_factories.items():
            scores, cause = score_word_pairs(pairs, create_view, self._context.seed)
            if not cause:
                columns = scores.select("n_pairs", "spearman", "spearman_low", "spearman_high")
                yield Score(version, *columns.row(0))
