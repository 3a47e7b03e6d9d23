"""Classifying each wrong answer to an analogy by its relation to the question's words."""

from collections.abc import Iterator, Sequence

import polars as pl

from morphdb.analyses.analogies import Analogies
from morphdb.analyses.offsets import Offsets
from morphdb.datasets.orthography import compute_loose_keys
from morphdb.pipeline.analysis import Analysis
from morphdb.pipeline.context import AnalysisContext
from morphdb.pipeline.inputs import StudyInputs
from morphdb.pipeline.jobs import Job, JobResult, ModelPairSetScope
from morphdb.storage.dataset_kinds import LEXICONS, PAIR_SETS
from morphdb.storage.pairs import fetch_relevant_rows

IN_SCOPE = "language = ? AND model = ? AND pair_set = ?"
WRONG_ANSWERS = f"""
    SELECT DISTINCT relation, pair, solver LIKE '%-reverse' AS reverse, predicted FROM wrong_words
    WHERE {IN_SCOPE} AND predicted IS NOT NULL
"""


class ErrorTypes(Analysis[ModelPairSetScope]):
    name, version = "mistakes", 1
    requires = Analogies, Offsets
    tables = ("wrong_kinds",)

    def list_jobs(self, inputs: StudyInputs) -> Iterator[Job[ModelPairSetScope]]:
        # Word families come from all pair sets and lexicons of the language.
        family_digests = {
            language.code: (language.get_digests(PAIR_SETS), language.get_digests(LEXICONS))
            for language in inputs.languages
        }
        for scope, *_ in inputs.iter_model_pair_sets():
            solver_keys = [inputs.get_key(solver, scope) for solver in inputs.settings.solvers]
            yield self.create_job(scope, solver_keys, family_digests[scope.language])

    def run_jobs(
        self, jobs: Sequence[Job[ModelPairSetScope]], context: AnalysisContext
    ) -> Iterator[JobResult]:
        return (JobResult(job, _classify_wrong_answers(job.scope, context)) for job in jobs)


def _classify_wrong_answers(
    scope: ModelPairSetScope, context: AnalysisContext
) -> dict[str, pl.DataFrame]:
    from morphdb.metrics.error_types import UNRELATED, classify_errors, extract_family_links

    store, language = context.store, scope.language
    params = language, scope.model, scope.pair_set
    answers = store.fetch_frame(WRONG_ANSWERS, *params)
    if answers.is_empty():
        return {}
    covered = store.fetch_frame(f"SELECT pair, root FROM pair_norms WHERE {IN_SCOPE}", *params)
    words = pl.concat([answers["predicted"], covered["root"]]).unique()
    word_keys = compute_loose_keys(words, language).implode()

    def has_relevant_word(rows: pl.DataFrame, column: str = "word") -> pl.Series:
        return compute_loose_keys(rows[column], language).is_in(word_keys)

    def is_relevant_pair(rows: pl.DataFrame) -> pl.Series:
        return has_relevant_word(rows, "derived") | rows["pair"].is_in(covered["pair"].implode())

    pairs = {
        name: context.load_pair_set(language, name).load_subset(is_relevant_pair).pairs
        for name in context.study.datasets.list_names(PAIR_SETS, language)
    }
    query = "SELECT word, lemma FROM lexicon_lemmas WHERE language = ?"
    lemmas = fetch_relevant_rows(
        store, query, language, is_relevant=has_relevant_word, sample_by="lemma"
    )
    families = pl.concat([*map(extract_family_links, pairs.values()), lemmas]).unique()
    answers = classify_errors(answers, pairs[scope.pair_set], families=families, language=language)
    return {"wrong_kinds": answers.filter(pl.col("kind") != UNRELATED)}
