"""The arguments of `ingest`, and their resolution to named sources that are not yet read."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, NoReturn
from uuid import uuid4

from morphdb.commands.inputs import validate_name
from morphdb.commands.languages import WordListSpec
from morphdb.commands.names import expand_layers
from morphdb.datasets.sources import DatasetSource, find_dataset
from morphdb.errors import MorphDBError, create_unknown_name_error, validate_integer
from morphdb.models.encoder import DEFAULT_OUTPUT, Encoder
from morphdb.models.source import ModelSource, ReadOptions
from morphdb.progress import Progress
from morphdb.settings import RULES
from morphdb.storage.dataset_kinds import KINDS_BY_READER, PAIR_SETS, TREEBANK, TREEBANK_READERS
from morphdb.storage.models import ModelRecord
from morphdb.storage.study import Study

STARTER_MODELS = (
    "hf:google-bert/bert-base-uncased",
    "hf:openai-community/gpt2",
    "hf:google-t5/t5-small",
)
PAPER_MODELS = (
    "word2vec-google-news-300",
    "glove-wiki-gigaword-300",
    "fasttext-wiki-news-subwords-300",
)
SAMPLE_WORD_COUNT = 3  # stored words on which a Python function is compared with a stored model


class StoredVector(NamedTuple):
    word: str
    vector: Sequence[float]


@dataclass(frozen=True)
class RequestedDataset:
    option: str  # TREEBANK, or a key of KINDS_BY_READER
    name: str
    source: DatasetSource

    @property
    def readers(self) -> tuple[str, ...]:
        return TREEBANK_READERS if self.option == TREEBANK else (self.option,)


@dataclass(frozen=True)
class RequestedModel:
    name: str
    base_model: str
    source: ModelSource


@dataclass(frozen=True, kw_only=True)
class IngestRequest:
    """The arguments of `Database.ingest`. An option that is None keeps its stored value."""

    models: list[Any]  # unresolved, because a spec may be the name of a stored model
    datasets: list[RequestedDataset]
    language: str | None
    rule: str | None
    vocabulary: WordListSpec | None
    affixes: WordListSpec | None
    settings: Mapping[str, Any]  # by field of `Settings`
    limit: int | None
    key_pattern: str | None
    layers: str | Sequence[int | str] | None
    contexts: str | None
    dtype: str | None
    allow_pickle: bool
    replace: bool

    def __post_init__(self) -> None:
        if self.rule is not None and self.rule not in RULES:
            raise create_unknown_name_error("rule", self.rule, RULES)
        if self.limit is not None:
            object.__setattr__(self, "limit", validate_integer("limit", self.limit))


@dataclass(frozen=True, kw_only=True)
class UnreadableSource(ModelSource):
    """A stored model that has no readable file, and is therefore considered unchanged."""

    cause: str

    def open(self, options: ReadOptions, progress: Progress) -> NoReturn:
        raise MorphDBError(
            f"Model {self.name!r} can't be read again. {self.cause} Run `export`, and ingest the "
            "exported file."
        )


def find_requested_models(study: Study, request: IngestRequest) -> list[list[RequestedModel]]:
    """Return one group for each model spec: a single model, or the layers of a base model."""
    from morphdb.models.discovery import find_models

    groups = []
    for name, spec in _iter_named_specs(request.models):
        if records := _find_stored_records(study, name, spec):
            if request.layers is None and request.contexts is None:
                if request.dtype is not None:
                    raise MorphDBError("--dtype requires --layers, as in --layers 6.")
                groups.append([_find_stored_model(record) for record in records])
                continue
            name, spec = records[0].base_model, records[0].source
        sources = find_models(
            spec,
            layers=request.layers,
            contexts=request.contexts,
            language=request.language,
            dtype=request.dtype,
        )
        groups.append([])
        for suffix, source in sources.items():
            base_model = _require_name(name or source.name, "model")
            if source.encoder:
                stored = None if request.replace else study.models.find(base_model + suffix)
                fingerprint = source.fingerprint or _get_function_fingerprint(
                    study, source.encoder, stored
                )
                study.encoders[fingerprint] = source.encoder
                source = replace(source, fingerprint=fingerprint)
            groups[-1].append(RequestedModel(base_model + suffix, base_model, source))
    sources_by_name: dict[str, ModelSource] = {}
    for model in (model for group in groups for model in group):
        first = sources_by_name.setdefault(model.name, model.source)
        if (first.source, first.fingerprint) != (model.source.source, model.source.fingerprint):
            raise _create_duplicate_name_error(model.name, first.source, model.source.source)
    return groups


def list_requested_languages(study: Study, request: IngestRequest) -> list[str]:
    """Return the languages of the stored models that `request` names. Downloads nothing."""
    from morphdb.models.discovery import find_model

    languages: set[str] = set()
    for name, spec in _iter_named_specs(request.models):
        if not (records := _find_stored_records(study, name, spec)):
            if isinstance(spec, str | os.PathLike):
                default_name = find_model(spec).name  # rejects a wrong path before data is read
                name = name or default_name
            records = [
                record
                for record in study.models.list_records()
                if name == (record.name if request.layers is None else record.base_model)
            ]
        languages.update(*(study.models.list_languages(record.name) for record in records))
    return sorted(languages)


def _find_stored_records(study: Study, name: str, spec: Any) -> list[ModelRecord]:
    """Return the stored model or layers that `spec` names. A file of that name takes precedence."""
    if name or not isinstance(spec, str) or os.path.lexists(spec):
        return []
    return [study.models.get(model) for model in expand_layers(study, spec)]


def _find_stored_model(record: ModelRecord) -> RequestedModel:
    """Return a stored model with the current fingerprint of its file, if that is readable."""
    from morphdb.models.discovery import resolve_stored_source

    is_on_hub = record.source.startswith("hf:")
    try:
        if not (is_on_hub or Path(record.source).is_absolute()):
            raise MorphDBError("The model has no source file.")
        source = resolve_stored_source(record.source, record.encoder_spec)
    except MorphDBError as error:
        source = UnreadableSource(
            name=record.name, source=record.source, fingerprint=record.fingerprint, cause=str(error)
        )
    # Format 1 stored a hub model without an encoder. Only ingesting its hub name upgrades it.
    if is_on_hub and not record.encoder_spec:
        source = replace(source, fingerprint=record.fingerprint)
    return RequestedModel(record.name, record.base_model, source)


def _get_function_fingerprint(study: Study, encoder: Encoder, stored: ModelRecord | None) -> str:
    """Return the fingerprint of a Python function: that of `stored` if it matches, else random."""
    if stored and stored.encoder_class is type(encoder):
        is_registered = study.encoders.get(stored.fingerprint) == encoder
        if is_registered or _is_same_encoder(study, encoder, stored.name):
            return stored.fingerprint
    return uuid4().hex


def _is_same_encoder(study: Study, encoder: Encoder, model: str) -> bool:
    """Return whether `encoder` reproduces the first vectors of `model` to within 1%."""
    import numpy as np

    query = "SELECT word, vector FROM embeddings WHERE model = ? ORDER BY position LIMIT ?"
    rows = study.store.fetch_rows(StoredVector, query, model, SAMPLE_WORD_COUNT)
    expected = {row.word: row.vector for row in rows}
    actual = {
        word: vector
        for batch in encoder.encode_words(list(expected), [DEFAULT_OUTPUT], Progress())
        for word, vector in zip(batch.words, batch.vectors[DEFAULT_OUTPUT], strict=True)
    }
    return all(
        len(actual.get(word, ())) == len(vector)
        and np.linalg.norm(actual[word] - vector) < 0.01 * np.linalg.norm(vector)
        for word, vector in expected.items()
    )


def find_requested_datasets(**specs_by_option: Any) -> list[RequestedDataset]:
    datasets = []
    parts_by_key: dict[tuple[str, str | None, str], tuple[str, str, str]] = {}
    for option, specs in specs_by_option.items():
        for name, spec in _iter_named_specs(list(specs) if isinstance(specs, tuple) else specs):
            source = find_dataset(spec, option)
            default_name = f"my-{source.name}" if source.name in RULES else source.name
            dataset = RequestedDataset(
                option, _require_name(name or default_name, "dataset"), source
            )
            for reader in dataset.readers:
                kind = KINDS_BY_READER[reader]
                if name in RULES and kind is PAIR_SETS:
                    raise MorphDBError(f"The name {name!r} is reserved for a rule. Choose another.")
                part = source.source, source.fingerprint, reader
                first = parts_by_key.setdefault((kind.name, source.language, dataset.name), part)
                if first != part:
                    raise _create_duplicate_name_error(dataset.name, first[0], source.source)
            datasets.append(dataset)
    return datasets


def _require_name(name: str, noun: str) -> str:
    if not name:
        raise MorphDBError(f'An in-memory {noun} needs a name: pass {{"NAME": value}}.')
    return validate_name(name)


def _iter_named_specs(specs: Any) -> Iterator[tuple[str, Any]]:
    """Yield (name or "", spec) for a spec, `NAME=spec`, {name: spec}, or a list of these."""
    if isinstance(specs, list):
        for spec in specs:
            yield from _iter_named_specs(spec)
    elif isinstance(specs, Mapping):
        yield from specs.items()
    elif isinstance(specs, str) and re.match(r"[^=/\\]+=.", specs) and not os.path.lexists(specs):
        name, _, spec = specs.partition("=")
        yield name, spec
    elif specs is not None:
        yield "", specs


def _create_duplicate_name_error(name: str, first_source: str, second_source: str) -> MorphDBError:
    return MorphDBError(
        f"{first_source} and {second_source} would both be named {name!r}. Rename one with "
        "NAME=PATH."
    )
