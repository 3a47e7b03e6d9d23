"""The digests of a study's inputs, from which analyses derive the keys of their jobs."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from morphdb.pipeline.jobs import Job, ModelPairSetScope, Scope
from morphdb.storage.dataset_kinds import PAIR_SETS, DatasetKind
from morphdb.storage.datasets import DatasetRecord
from morphdb.storage.models import ModelRecord
from morphdb.storage.study import Study

VOCABULARY_KIND = "vocabulary"  # a value of `skipped_datasets.kind`


@dataclass(frozen=True)
class LanguageInputs:
    code: str
    vocabulary_digest: str | None
    models: list[ModelRecord]
    datasets: list[DatasetRecord]

    def get_digests(self, kind: DatasetKind[Any]) -> dict[str, str]:
        """Return the content digest of each dataset of `kind`, by name, in the order of names."""
        return {dataset.name: dataset.digest for dataset in self.datasets if dataset.kind is kind}


class StudyInputs:
    """What `Analysis.list_jobs` may read: inputs, and the jobs and runs of required analyses."""

    def __init__(self, study: Study) -> None:
        self.settings, self.results = study.settings, study.results
        datasets = study.datasets.list_records()
        self.languages = [
            LanguageInputs(
                record.language,
                record.vocabulary_digest,
                study.models.list_records(record.language),
                [dataset for dataset in datasets if dataset.language == record.language],
            )
            for record in study.languages.list_records()
        ]
        self._keys: dict[tuple[str, Scope], str] = {}

    def iter_models(self) -> Iterator[tuple[LanguageInputs, ModelRecord]]:
        """Yield each language with each of its models, unless a model can't be scored in it."""
        for language in self.languages:
            for model in language.models:
                if not self._is_skipped(language.code, model.name, VOCABULARY_KIND, ""):
                    yield language, model

    def iter_model_datasets(
        self, kind: DatasetKind[Any]
    ) -> Iterator[tuple[LanguageInputs, ModelRecord, DatasetRecord]]:
        """Yield each model with each dataset of `kind` that the model can be scored on."""
        for language, model in self.iter_models():
            for dataset in language.datasets:
                key = language.code, model.name, kind.name, dataset.name
                if dataset.kind is kind and not self._is_skipped(*key):
                    yield language, model, dataset

    def iter_model_pair_sets(self) -> Iterator[tuple[ModelPairSetScope, tuple, str]]:
        """Yield (scope, vector inputs, pair set digest) for each model and pair set."""
        for language, model, dataset in self.iter_model_datasets(PAIR_SETS):
            scope = ModelPairSetScope(language.code, model.name, dataset.name)
            yield scope, self.get_vector_inputs(language, model), dataset.digest

    def get_vector_inputs(
        self, language: LanguageInputs, model: ModelRecord, *, reads_vocabulary: bool = True
    ) -> tuple:
        """Return the values that determine which vector `model` gives a word of `language`.

        An encoder always depends on the vocabulary, over which its layers are standardised.
        """
        is_dependent = reads_vocabulary or model.encoder_id or model.is_standardized
        vocabulary_digest = language.vocabulary_digest if is_dependent else None
        baseline = [model.untrained_baseline] if model.has_stored_baseline else []
        return model.digest, vocabulary_digest, self.settings.ignore_case, *baseline

    def _is_skipped(self, *key: str) -> bool:
        return key in self._skipped_datasets

    @cached_property
    def _skipped_datasets(self) -> set[tuple[str, ...]]:
        """Loaded on first use, which follows the encoding of words."""
        return set(self.results.list_skipped_datasets())

    def register_jobs(self, jobs: Iterable[Job]) -> None:
        self._keys |= {(job.task, job.scope): job.key for job in jobs}

    def get_key(self, task: str, scope: Scope) -> str:
        """Return the key of a job of a required analysis."""
        return self._keys[task, scope]

    def list_keys(self, tasks: Collection[str], **scope_fields: str) -> list[str]:
        """Return the sorted keys of the jobs of `tasks` whose scopes have `scope_fields`."""
        return sorted(
            key
            for (task, scope), key in self._keys.items()
            if task in tasks and scope_fields.items() <= vars(scope).items()
        )
