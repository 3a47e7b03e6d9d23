"""The probe: what a linear classifier reads from each token's vector, and the models' ranking."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from morphdb.analyses.encoded_words import EncodedWords
from morphdb.analyses.probe_vectors import load_word_vectors, spool_token_vectors
from morphdb.errors import EncoderUnavailableError
from morphdb.formatting import format_list
from morphdb.metrics.probe.tasks import create_items
from morphdb.models.embedding import Array
from morphdb.models.encoder import Encoder
from morphdb.models.metadata import EncoderSpec
from morphdb.pipeline.analysis import Analysis
from morphdb.pipeline.context import AnalysisContext
from morphdb.pipeline.inputs import StudyInputs
from morphdb.pipeline.jobs import Job, JobResult, LanguageScope, ModelDatasetScope
from morphdb.storage.dataset_kinds import PROBE_SETS
from morphdb.storage.study import Study

if TYPE_CHECKING:
    from morphdb.metrics.probe.prediction import Probe
    from morphdb.metrics.probe.scores import Outcomes

BASELINE_TASK = "probe baseline"


@dataclass(frozen=True)
class ProbeSetScope(LanguageScope):
    dataset: str


type ProbeScope = ProbeSetScope | ModelDatasetScope  # the spelling baseline's, and a model's


class LinearProbe(Analysis[ProbeScope]):
    """Not per-model, because the layers of an encoder share one pass over the sentences."""

    name, version = "probe", 1
    requires = (EncodedWords,)
    tables = "probe_items", "probe_results"
    retries_warnings = True

    def list_tasks(self) -> Sequence[str]:
        return self.name, BASELINE_TASK

    def list_jobs(self, inputs: StudyInputs) -> Iterator[Job[ProbeScope]]:
        seed = inputs.settings.seed
        for language in inputs.languages:
            for name, digest in language.get_digests(PROBE_SETS).items() if language.models else ():
                scope = ProbeSetScope(language.code, name)
                yield Job.from_inputs(BASELINE_TASK, self.version, scope, digest, seed)
        for language, model, dataset in inputs.iter_model_datasets(PROBE_SETS):
            if model.reads_context:
                vector_inputs: tuple = model.digest, inputs.settings.pooling
            else:
                vector_inputs = inputs.get_vector_inputs(language, model, reads_vocabulary=False)
            model_scope = ModelDatasetScope(language.code, model.name, dataset.name)
            yield self.create_job(model_scope, vector_inputs, dataset.digest, seed)

    def run_jobs(
        self, jobs: Sequence[Job[ProbeScope]], context: AnalysisContext
    ) -> Iterator[JobResult]:
        runner = _ProbeRunner(context)
        layer_jobs: dict[str | None, list[Job[ModelDatasetScope]]] = defaultdict(list)
        for job in jobs:
            if isinstance(job.scope, ProbeSetScope):
                yield runner.probe_spelling(job)
                continue
            model_job = Job(job.task, job.key, job.scope)
            if (record := context.study.models.get(job.scope.model)).reads_context:
                layer_jobs[record.encoder_id].append(model_job)
            else:
                yield runner.probe_words(model_job)
        for encoder_jobs in layer_jobs.values():
            yield from runner.probe_layers(encoder_jobs)


class ProbeRanking(Analysis[ProbeSetScope]):
    name, version = "probe ranking", 2
    requires = (LinearProbe,)
    tables = "probe_scores", "probe_task_scores", "probe_score_differences"

    def list_jobs(self, inputs: StudyInputs) -> Iterator[Job[ProbeSetScope]]:
        for language in inputs.languages:
            for name in language.get_digests(PROBE_SETS) if language.models else ():
                scope = ProbeSetScope(language.code, name)
                # A skipped job has the key that it will have when it succeeds.
                runs = inputs.results.list_runs(task=LinearProbe.name, warning=None, **vars(scope))
                keys = {run.model: run.key for run in runs}
                ordered_keys = [keys[model.name] for model in language.models if model.name in keys]
                yield self.create_job(scope, inputs.get_key(BASELINE_TASK, scope), ordered_keys)

    def run_jobs(
        self, jobs: Sequence[Job[ProbeSetScope]], context: AnalysisContext
    ) -> Iterator[JobResult]:
        from morphdb.metrics.probe.scores import score_models

        for job in jobs:
            study, scope = context.study, job.scope
            items = _load_items(study, scope).with_row_index("item")
            query = (
                "SELECT item, spelling_predicted FROM probe_items WHERE language=? AND dataset=?"
            )
            spelling = study.store.fetch_frame(query, scope.language, scope.dataset)
            items = items.cast({"item": pl.Int32}).join(spelling, "item", maintain_order="left")
            outcomes = {
                model.name: model_outcomes
                for model in study.models.list_records(scope.language)
                if (model_outcomes := _load_outcomes(study, scope, model.name, items))
            }
            tables = zip(self.tables, score_models(items, outcomes), strict=True)
            yield JobResult(job, dict(tables))


class _ProbeRunner:
    """Runs the jobs of one batch, which share each probe set's folds and spelling baseline."""

    def __init__(self, context: AnalysisContext) -> None:
        self._context, self._study, self._progress = context, context.study, context.progress
        self._get_probe = cache(self._create_probe)

    def probe_spelling(self, job: Job[ProbeScope]) -> JobResult:
        probe = self._get_probe(job.scope.language, job.scope.dataset)
        rows = probe.items.with_columns(spelling_predicted=probe.predict_from_spelling())
        rows = rows.with_row_index("item").filter("is_tested")
        columns = "item", "task", "token", "fold", "is_ambiguous", "spelling_predicted"
        return JobResult(job, {"probe_items": rows.select(columns)})

    def probe_words(self, job: Job[ModelDatasetScope]) -> JobResult:
        scope = job.scope
        probe = self._get_probe(scope.language, scope.dataset)
        self._progress.step(f"{scope.model}: probing {scope.dataset}", 0, None)
        model = self._context.load_model(scope.model, scope.language)
        vectors, untrained_vectors, is_held_out = load_word_vectors(model, probe.tokens)
        if not is_held_out[probe.items.filter("is_tested")["token"]].any():
            warning = (
                f"{scope.model} is not probed on {scope.dataset}: it was trained on the tags of "
                "every lemma there. Add a probe set with other lemmas."
            )
            self._progress.say(warning)
            return JobResult(job, warning=warning)
        untrained = (
            None if untrained_vectors is None else probe.predict_labels(untrained_vectors)[0]
        )
        return _create_result(job, probe, vectors, untrained, is_held_out)

    def probe_layers(self, jobs: list[Job[ModelDatasetScope]]) -> Iterator[JobResult]:
        """Yield the results of `jobs`, whose models are numbered layers of one encoder."""
        jobs_by_set = defaultdict(list)
        for job in jobs:
            jobs_by_set[job.scope.language, job.scope.dataset].append(job)
        encoder = None
        for set_jobs in jobs_by_set.values():
            records = [self._study.models.get(job.scope.model) for job in set_jobs]
            specs = [record.encoder_spec for record in records if record.encoder_spec]
            try:
                encoder = encoder or self._study.open_encoder(records[0])
                yield from self._probe_outputs(encoder, set_jobs, specs)
            except EncoderUnavailableError as error:
                names = format_list([record.name for record in records], 3)
                warning = f"Skipped {names} on {set_jobs[0].scope.dataset}. {error}"
                self._progress.say(warning)
                yield from (JobResult(job, warning=warning) for job in set_jobs)

    def _probe_outputs(
        self, encoder: Encoder, jobs: list[Job[ModelDatasetScope]], specs: list[EncoderSpec]
    ) -> Iterator[JobResult]:
        scope, pooling = jobs[0].scope, self._study.settings.pooling
        tokens = _load_token_spans(self._study, scope)
        baseline_outputs = {spec.twin for spec in specs if spec.twin}
        outputs = {spec.output for spec in specs} | baseline_outputs
        with spool_token_vectors(encoder, tokens, outputs, pooling, self._progress) as spool:
            probe = self._get_probe(scope.language, scope.dataset)
            untrained: dict[str | None, pl.Series] = {
                output: probe.predict_labels(spool.load_vectors(output))[0]
                for output in baseline_outputs
            }
            for index, (job, spec) in enumerate(zip(jobs, specs, strict=True)):
                self._progress.step(f"Probing layers on {scope.dataset}", index, len(jobs))
                vectors = spool.load_vectors(spec.output)
                yield _create_result(job, probe, vectors, untrained.get(spec.twin))

    def _create_probe(self, language: str, dataset: str) -> Probe:
        from morphdb.metrics.probe.prediction import Probe

        self._progress.step(f"Probing spelling on {dataset}", 0, None)
        return Probe(_load_items(self._study, ProbeSetScope(language, dataset)))


def _load_items(study: Study, scope: ProbeSetScope) -> pl.DataFrame:
    """Return the probe set's items. A row's index is its `item` in the result tables."""
    query = "FROM probe_tokens WHERE language = ? AND probe_set = ? ORDER BY task, token"
    tokens = study.store.fetch_frame(query, scope.language, scope.dataset)
    return create_items(tokens, study.settings.seed)


def _load_token_spans(study: Study, scope: ModelDatasetScope) -> pl.DataFrame:
    return study.store.fetch_frame(
        "SELECT DISTINCT token, sentence_index, sentence, start_offset, end_offset "
        "FROM probe_tokens JOIN probe_sentences USING (language, probe_set, sentence_index) "
        "WHERE language = ? AND probe_set = ? ORDER BY token",
        scope.language,
        scope.dataset,
    )


def _create_result(
    job: Job[ModelDatasetScope],
    probe: Probe,
    vectors: Array,
    untrained_predicted: pl.Series | None,
    is_held_out: Array | None = None,
) -> JobResult:
    predicted, combined_predicted = probe.predict_labels(vectors, is_held_out)
    tokens = probe.items["token"].to_numpy()
    rows = pl.select(
        item=np.arange(len(tokens)),
        predicted=predicted,
        combined_predicted=combined_predicted,
        untrained_predicted=untrained_predicted,
        has_vector=vectors.any(1)[tokens],
    )
    is_scored = probe.items["is_tested"].to_numpy()
    if is_held_out is not None:
        is_scored = is_scored & is_held_out[tokens]
    return JobResult(job, {"probe_results": rows.filter(is_scored)})


def _load_outcomes(
    study: Study, scope: ProbeSetScope, model: str, items: pl.DataFrame
) -> Outcomes | None:
    """Return the stored results of `model` on the tested `items`, or None if it has none."""
    from morphdb.metrics.probe.scores import Outcomes

    query = "FROM probe_results WHERE language = ? AND dataset = ? AND model = ?"
    results = study.store.fetch_frame(query, scope.language, scope.dataset, model)
    if results.is_empty():
        return None
    rows = items["item", "label"].join(results, "item", "left", maintain_order="left")

    def mask_correct(column: str) -> Array:
        return rows[column].eq_missing(rows["label"]).to_numpy()

    has_baseline = results["untrained_predicted"].is_not_null().any()
    return Outcomes(
        is_scored=rows["predicted"].is_not_null().to_numpy(),
        has_vector=rows["has_vector"].fill_null(False).to_numpy(),
        is_correct=mask_correct("predicted"),
        is_combined_correct=mask_correct("combined_predicted"),
        is_untrained_correct=mask_correct("untrained_predicted") if has_baseline else None,
    )
