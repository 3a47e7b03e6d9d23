"""The leaderboard's analogies, among candidates that do not depend on a model's vocabulary size.

Jobs whose scope has no model score the baseline `spelling`, whose vectors are character counts.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from morphdb.analyses.encoded_words import EncodedWords
from morphdb.analyses.significance import Significance
from morphdb.datasets.pair_set import MIN_PAIRS, PairSet
from morphdb.metrics.vector_view import VectorView
from morphdb.metrics.vectors import create_rng
from morphdb.metrics.word_index import NO_ALIASES, WordIndex
from morphdb.pipeline.analysis import Analysis
from morphdb.pipeline.context import AnalysisContext
from morphdb.pipeline.evaluation_data import EvaluationData
from morphdb.pipeline.inputs import StudyInputs
from morphdb.pipeline.jobs import Job, JobResult, ModelPairSetScope, PairSetScope
from morphdb.pipeline.stored_model import QueryWords, merge_word_lists
from morphdb.storage.dataset_kinds import PAIR_SETS
from morphdb.storage.pairs import StoredPairSet

if TYPE_CHECKING:
    from morphdb.analyses.pair_set_scoring import PairSetScorer
    from morphdb.metrics.leaderboard import Outcomes

# The spelling baseline covers every word, so its pairs and vocabulary must be bounded.
MAX_SPELLING_PAIRS, MAX_SPELLING_WORDS = 5_000, 20_000


class SharedCandidates(Analysis[ModelPairSetScope | PairSetScope]):
    name, version = "common", 3
    requires = (EncodedWords,)
    tables = "common_answers", "candidate_sets", "candidate_words", "control_tests", "twin_tests"
    is_per_model = True

    def __init__(self) -> None:
        # The layers of one network share an untrained baseline, which is scored once.
        self._baseline_results: dict[tuple, tuple[pl.DataFrame, pl.DataFrame]] = {}

    def list_jobs(self, inputs: StudyInputs) -> Iterator[Job[ModelPairSetScope | PairSetScope]]:
        seed = inputs.settings.seed
        for scope, vector_inputs, digest in inputs.iter_model_pair_sets():
            yield self.create_job(scope, vector_inputs, digest, seed, Significance.version)
        for language in inputs.languages:
            for name, digest in language.get_digests(PAIR_SETS).items() if language.models else ():
                yield self.create_job(
                    PairSetScope(language.code, name), language.vocabulary_digest, digest
                )

    def run_jobs(
        self, jobs: Sequence[Job[ModelPairSetScope | PairSetScope]], context: AnalysisContext
    ) -> Iterator[JobResult]:
        for job in jobs:
            data = _load_evaluation_data(job.scope, context)
            tables = {} if data.warning else self._score_pairs(data, job.scope.pair_set, context)
            yield JobResult(job, tables, warning=data.warning)

    def _score_pairs(
        self, data: EvaluationData, name: str, context: AnalysisContext
    ) -> dict[str, pl.DataFrame]:
        """Return the result rows for the pair set `name`, by table."""
        from morphdb.analyses.pair_set_scoring import PairSetScorer

        scorer = PairSetScorer(data, name, context)
        candidate_set = {"n_words": [scorer.covered_word_count], "control_error": [0.0]}
        if data.model is None:  # the spelling baseline is its own control, and is never compared
            answers = scorer.join_answers(scorer.model_answers, None).drop("^.*competitors$")
            return {
                "common_answers": scorer.list_pair_rows(answers),
                "candidate_sets": pl.DataFrame(candidate_set),
            }
        control, baseline, direction_tests = scorer.score_control(), None, None
        if scorer.has_baseline:
            baseline, direction_tests = self._score_baseline(scorer, data, name)
        answers = scorer.join_answers(control, baseline)
        tables = {
            "common_answers": scorer.list_pair_rows(answers),
            "candidate_sets": pl.DataFrame(
                candidate_set | {"control_error": [scorer.control_error]}
            ),
            "candidate_words": scorer.candidates,
        }
        if control is not None:
            sign_tests = scorer.run_sign_tests(answers, "control")
            tables["control_tests"] = scorer.compare_directions().join(sign_tests, "relation")
        if direction_tests is not None:
            sign_tests = scorer.run_sign_tests(answers, "twin")
            tables["twin_tests"] = direction_tests.join(sign_tests, "relation", "left")
        return tables

    def _score_baseline(
        self, scorer: PairSetScorer, data: EvaluationData, name: str
    ) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Return the untrained baseline's answers, and its tests of direction."""
        assert data.model is not None
        questions = scorer.model_answers["pair"].to_numpy(), data.find_training_pairs(name)
        arrays = *questions, scorer.candidates.hash_rows().to_numpy()
        scope = data.model.record.untrained_baseline, data.index.language, name
        if (key := (*scope, *(array.tobytes() for array in arrays))) not in self._baseline_results:
            results = scorer.score_baseline(), scorer.run_baseline_direction_tests()
            self._baseline_results[key] = results
        return self._baseline_results[key]


def compute_outcomes(
    data: EvaluationData,
    pair_set_name: str,
    context: AnalysisContext,
    *,
    allowed_words: pl.Series | None = None,
) -> Outcomes:
    """Return the outcomes of `data` and its controls, without storing them.

    With `allowed_words`, the model is scored as if it lacked all other competing words.
    """
    from morphdb.analyses.pair_set_scoring import PairSetScorer

    scorer = PairSetScorer(data, pair_set_name, context, allowed_words=allowed_words)
    return scorer.compute_outcomes()


def _load_evaluation_data(
    scope: ModelPairSetScope | PairSetScope, context: AnalysisContext
) -> EvaluationData:
    """Return the data of the scope's model, or of the spelling baseline if it names no model."""
    from morphdb.metrics.spelling_kernels import count_character_ngrams

    if isinstance(scope, ModelPairSetScope):
        return context.load_evaluation_data(scope)
    vocabulary = context.load_vocabulary(scope.language)
    vocabulary = vocabulary._replace(words=vocabulary.words.head(MAX_SPELLING_WORDS))
    pair_set = _sample_pairs(context.load_pair_set(scope.language, scope.pair_set))
    queries = [QueryWords.from_pair_set(pair_set), vocabulary]
    words = merge_word_lists(queries, scope.language)
    index = WordIndex(words, NO_ALIASES, language=scope.language, ignore_case=False)
    view = VectorView.from_array(index, count_character_ngrams(words))
    return EvaluationData(view, vocabulary, {scope.pair_set: pair_set})


def _sample_pairs(stored: StoredPairSet) -> PairSet:
    """Return about MAX_SPELLING_PAIRS pairs, spread evenly, with at least MIN_PAIRS a relation."""
    if stored.pair_count <= MAX_SPELLING_PAIRS:
        return stored.all_pairs
    pairs = stored.load_ranked_pairs().drop("root")
    pairs = pairs[create_rng(0, "letters").permutation(len(pairs))]
    indices = pairs.select(pl.int_range(pl.len()).over("relation")).to_series()
    max_per_relation = max(MIN_PAIRS, np.sort(indices)[:MAX_SPELLING_PAIRS].max(initial=0))
    sampled = pairs.filter(indices < max_per_relation)["pair"].implode()
    subset = stored.load_subset(lambda rows: rows["pair"].is_in(sampled))
    return replace(subset, pairs=subset.pairs.filter(pl.col("pair").is_in(sampled)))
