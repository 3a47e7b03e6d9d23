"""The only rule for staleness: list the jobs that should exist, delete the results of all other
jobs, and run the jobs that have no result."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from graphlib import TopologicalSorter
from typing import Any, NamedTuple

from morphdb.pipeline.analysis import Analysis
from morphdb.pipeline.context import AnalysisContext
from morphdb.pipeline.inputs import StudyInputs
from morphdb.pipeline.jobs import Job, Scope
from morphdb.storage.results import RunRecord
from morphdb.storage.study import Study
from morphdb.version import VERSION

type Registry = Sequence[type[Analysis[Any]]]
type Batch = dict[Analysis[Any], list[Job]]  # in the order of the analyses' requirements


class StagePlan(NamedTuple):
    stale_keys: list[str]
    batches: list[Batch]


def run_analyses(study: Study, registry: Registry, *, defer: bool = False) -> None:
    """Make the study's results match its inputs. With `defer`, skip the deferrable analyses."""
    for plan in _iter_stage_plans(study, registry, defer=defer, retry=not defer):
        study.results.delete(plan.stale_keys)
        context = AnalysisContext(study)
        for batch in plan.batches:
            _run_batch(batch, context)
    study.results.save_version(None if defer else VERSION)


def has_pending_work(study: Study, registry: Registry) -> bool:
    """Return whether `run_analyses` would delete or compute a result."""
    plans = _iter_stage_plans(study, registry, defer=False, retry=False)
    return any(plan.stale_keys or plan.batches for plan in plans)


def _iter_stage_plans(
    study: Study, registry: Registry, *, defer: bool, retry: bool
) -> Iterator[StagePlan]:
    """Yield each stage's plan. A plan is computed only after the previous one was executed."""
    inputs, stages = StudyInputs(study), _sort_into_stages(registry)
    runs = study.results.list_runs()
    known_tasks = {task for stage in stages for analysis in stage for task in analysis.list_tasks()}
    yield StagePlan([run.key for run in runs if run.task not in known_tasks], [])
    for stage in stages:
        stale_keys, missing_jobs = [], {}
        for analysis in stage:
            jobs = list(analysis.list_jobs(inputs))
            inputs.register_jobs(jobs)
            tasks = analysis.list_tasks()
            stored_keys = {run.key for run in runs if run.task in tasks}
            stale_keys += sorted(stored_keys - {job.key for job in jobs})
            if retry and analysis.retries_warnings:
                retried_keys = {run.key for run in runs if run.task in tasks and run.warning}
                stale_keys += sorted(retried_keys)
                stored_keys -= retried_keys
            if not (defer and analysis.is_deferrable):
                missing_jobs[analysis] = [job for job in jobs if job.key not in stored_keys]
        yield StagePlan(stale_keys, _split_into_batches(missing_jobs, inputs))


def _sort_into_stages(registry: Registry) -> list[list[Analysis[Any]]]:
    """Group analyses so that each follows its requirements, and per-model ones share a stage."""
    sorter = TopologicalSorter({analysis: analysis.requires for analysis in registry})
    depths: dict[type[Analysis[Any]], int] = {}
    stages = defaultdict(list)
    for analysis in sorter.static_order():
        depths[analysis] = max(
            (
                depths[required] + (not (analysis.is_per_model and required.is_per_model))
                for required in analysis.requires
            ),
            default=0,
        )
        stages[depths[analysis]].append(analysis())
    return [stages[depth] for depth in sorted(stages)]


def _split_into_batches(missing_jobs: Batch, inputs: StudyInputs) -> list[Batch]:
    """Return one batch for each model's per-model jobs, then one for each other analysis."""
    models = {model.name: model for language in inputs.languages for model in language.models}

    def get_batch_key(scope: Scope) -> tuple[str, float, str]:
        # One scan of a fixed vocabulary serves all pair sets. The candidates of an encoder depend
        # on the pair set, so each pair set is a separate batch, after the jobs that have none.
        model = models.get(getattr(scope, "model", ""))
        pair_set = "" if model and not model.encoder_id else getattr(scope, "pair_set", "")
        return getattr(scope, "language", ""), model.ordinal if model else float("inf"), pair_set

    model_batches: dict[tuple[str, float, str], Batch] = defaultdict(dict)
    other_batches = []
    for analysis, jobs in missing_jobs.items():
        if analysis.is_per_model:
            for job in jobs:
                model_batches[get_batch_key(job.scope)].setdefault(analysis, []).append(job)
        elif jobs:
            other_batches.append({analysis: jobs})
    return [model_batches[key] for key in sorted(model_batches)] + other_batches


def _run_batch(batch: Batch, context: AnalysisContext) -> None:
    context.start_batch([job for jobs in batch.values() for job in jobs])
    start_time = time.perf_counter()
    for analysis, jobs in batch.items():
        for result in analysis.run_jobs(jobs, context):
            assert set(result.tables) <= set(analysis.tables), "undeclared result table"
            run = RunRecord(
                task=result.job.task,
                key=result.job.key,
                seconds=time.perf_counter() - start_time,
                version=VERSION,
                warning=result.warning,
                fingerprint=result.fingerprint,
                **asdict(result.job.scope),
            )
            context.study.results.save(run, result.tables)
            start_time = time.perf_counter()
