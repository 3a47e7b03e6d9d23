"""Solving a pair set's analogies against a model's whole vocabulary. Each solver is a task."""

from collections.abc import Iterator, Sequence

from morphdb.analyses.encoded_words import EncodedWords
from morphdb.metrics.vectors import MISSING
from morphdb.pipeline.analysis import Analysis
from morphdb.pipeline.context import AnalysisContext
from morphdb.pipeline.inputs import StudyInputs
from morphdb.pipeline.jobs import Job, JobResult, ModelPairSetScope
from morphdb.settings import SOLVERS


class Analogies(Analysis[ModelPairSetScope]):
    name, version = "analogies", 1
    requires = (EncodedWords,)
    tables = "pair_scores", "wrong_words"
    is_per_model = True

    def list_tasks(self) -> Sequence[str]:
        return SOLVERS

    def list_jobs(self, inputs: StudyInputs) -> Iterator[Job[ModelPairSetScope]]:
        seed = inputs.settings.seed
        for scope, vector_inputs, digest in inputs.iter_model_pair_sets():
            for solver in inputs.settings.solvers:
                yield Job.from_inputs(solver, self.version, scope, vector_inputs, digest, seed)

    def run_jobs(
        self, jobs: Sequence[Job[ModelPairSetScope]], context: AnalysisContext
    ) -> Iterator[JobResult]:
        """Serve all of `jobs` with one scan of the model's vectors."""
        data = context.load_evaluation_data(jobs[0].scope)
        searches = [
            (relation, job.task)
            for job in ([] if data.warning else jobs)
            for relation in data.match_held_out_pairs(job.scope.pair_set).relations
        ]
        if not searches:
            yield from (JobResult(job, warning=data.warning) for job in jobs)
            return
        from morphdb.metrics.analogies.solve import solve_analogies

        def report_progress(fraction: float) -> None:
            context.progress.step(f"{jobs[0].scope.model}: solving analogies", fraction, 1)

        report_progress(0)
        all_scores, all_errors = solve_analogies(
            searches, data.vectors, seed=context.seed, report_progress=report_progress
        )
        for job in jobs:
            columns = {"pair_set": job.scope.pair_set, "solver": job.task}
            scores, errors = all_scores.filter(**columns), all_errors.filter(**columns)
            pairs = data.match_held_out_pairs(job.scope.pair_set).matched_pairs
            predicted = data.index.words.gather(errors["row"].replace(MISSING, None))
            scores = scores.join(pairs["pair", "root", "derived"], "pair", maintain_order="left")
            errors = errors.with_columns(predicted=predicted)
            yield JobResult(job, {"pair_scores": scores, "wrong_words": errors})
