"""The hypothesis tests behind each relation's verdict."""

from collections.abc import Iterator

from morphdb.analyses.analogies import Analogies
from morphdb.pipeline.analysis import VectorAnalysis
from morphdb.pipeline.context import AnalysisContext
from morphdb.pipeline.evaluation_data import EvaluationData
from morphdb.pipeline.inputs import StudyInputs
from morphdb.pipeline.jobs import Job, JobResult, ModelPairSetScope
from morphdb.settings import REQUIRED_SOLVERS

PAIR_SCORES = """
    SELECT relation, pair, solver, n_correct FROM pair_scores
    WHERE language = ? AND model = ? AND pair_set = ?
"""


class Significance(VectorAnalysis[ModelPairSetScope]):
    name, version = "tests", 1
    requires = (Analogies,)
    tables = ("relation_tests",)

    def list_jobs(self, inputs: StudyInputs) -> Iterator[Job[ModelPairSetScope]]:
        for scope, *_ in inputs.iter_model_pair_sets():
            yield self.create_job(scope, [inputs.get_key(task, scope) for task in REQUIRED_SOLVERS])

    def run_job(
        self, job: Job[ModelPairSetScope], data: EvaluationData, context: AnalysisContext
    ) -> JobResult:
        from morphdb.metrics.covariates import compute_covariates
        from morphdb.metrics.significance import run_relation_tests, run_retrieval_tests

        scope = job.scope
        context.progress.step(f"{scope.model}: testing offsets", 0, None)
        covariates = compute_covariates(data.words, data.vectors, scope.language)
        relations = data.match_held_out_pairs(scope.pair_set).relations
        tests = run_relation_tests(relations, data.vectors, covariates, seed=context.seed)
        scores = context.store.fetch_frame(PAIR_SCORES, scope.language, scope.model, scope.pair_set)
        return JobResult(
            job, {"relation_tests": tests.join(run_retrieval_tests(scores), "relation")}
        )
