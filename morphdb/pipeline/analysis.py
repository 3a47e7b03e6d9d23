"""The interface that every analysis implements."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

from morphdb.pipeline.context import AnalysisContext
from morphdb.pipeline.evaluation_data import EvaluationData
from morphdb.pipeline.inputs import StudyInputs
from morphdb.pipeline.jobs import Job, JobResult, ModelScope, Scope


class Analysis[S: Scope](ABC):
    """One kind of cached result. The runner creates an instance for each pass over the study."""

    name: ClassVar[str]  # the value of `runs.task`
    version: ClassVar[int]  # increment when results change, so that studies recompute them
    requires: ClassVar[tuple[type[Analysis[Any]], ...]] = ()
    tables: ClassVar[tuple[str, ...]] = ()  # the tables in sql/results/ that it may write
    # A per-model analysis reads only results of the job's own model, and lists its jobs without
    # reading results. The runner interleaves these analyses, so that a model is loaded once.
    is_per_model: ClassVar[bool] = False
    # A deferrable analysis runs only after the last model of an ingest.
    is_deferrable: ClassVar[bool] = False
    # Whether a job that ended with a warning runs again, because the cause lies outside the study.
    retries_warnings: ClassVar[bool] = False

    def list_tasks(self) -> Sequence[str]:
        """Return every task name that this analysis may give a job."""
        return [self.name]

    def create_job(self, scope: S, *inputs: object) -> Job[S]:
        return Job.from_inputs(self.name, self.version, scope, *inputs)

    @abstractmethod
    def list_jobs(self, inputs: StudyInputs) -> Iterator[Job[S]]:
        """Yield every job whose results the study should have. Results of others are deleted."""

    @abstractmethod
    def run_jobs(self, jobs: Sequence[Job[S]], context: AnalysisContext) -> Iterator[JobResult]:
        """Yield one result for each of `jobs`, which are the jobs that have no stored result."""


class VectorAnalysis[S: ModelScope](Analysis[S]):
    """A per-model analysis whose jobs each read an `EvaluationData`."""

    is_per_model = True

    def run_jobs(self, jobs: Sequence[Job[S]], context: AnalysisContext) -> Iterator[JobResult]:
        for job in jobs:
            data = context.load_evaluation_data(job.scope)
            if data.warning:
                yield JobResult(job, warning=data.warning)
            else:
                yield self.run_job(job, data, context)

    @abstractmethod
    def run_job(self, job: Job[S], data: EvaluationData, context: AnalysisContext) -> JobResult: ...
