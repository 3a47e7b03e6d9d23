"""Checking stored vectors that an earlier version of their encoder computed.

A model whose vectors the current encoder reproduces keeps its results. Any other is read again.
"""

from collections import defaultdict
from dataclasses import fields, replace
from typing import TYPE_CHECKING

from morphdb.commands.inputs import save_model
from morphdb.errors import MorphDBError
from morphdb.formatting import format_list
from morphdb.models.source import ModelSource, ReadOptions
from morphdb.progress import Progress
from morphdb.storage.models import OUTDATED_NOTE, ModelProvenance, ModelRecord
from morphdb.storage.study import Study

if TYPE_CHECKING:
    import polars as pl

SAMPLE_WORDS = 500
MAX_RELATIVE_ERROR = 1e-3


def refresh_outdated_models(study: Study) -> None:
    """Verify or replace each outdated model. One whose source is unavailable stays outdated."""
    models_by_encoder = defaultdict(list)
    for model in study.models.list_records():
        if model.is_outdated:
            models_by_encoder[model.encoder_id].append(model)
    for models in models_by_encoder.values():
        names = format_list([model.name for model in models], 3)
        study.progress.step(f"Checking the stored vectors of {names}", 0, None)
        try:
            is_reproduced = _are_vectors_reproduced(study, models)
            sources = [] if is_reproduced else [_find_source(model) for model in models]
        except MorphDBError as error:
            study.progress.say(f"{_describe_outdated(names)} The check failed: {error}")
            continue
        if is_reproduced:
            for model in models:
                study.models.update_encoder_version(model)
            continue
        study.progress.say(f"An earlier morphdb encoded {names} incorrectly. Encoding again.")
        for model, source in zip(models, sources, strict=True):
            _warn_about_children(study, model)
            _read_again(study, model, source)


def warn_about_outdated_models(study: Study) -> None:
    if names := [model.name for model in study.models.list_records() if model.is_outdated]:
        advice = "`ingest` checks them against the checkpoint, and encodes them again if needed."
        study.progress.say(f"{_describe_outdated(format_list(names, 3))} {advice}")


def _describe_outdated(names: str) -> str:
    return f"{names}: {OUTDATED_NOTE}"


def _are_vectors_reproduced(study: Study, models: list[ModelRecord]) -> bool:
    """Return whether the encoder of `models` gives a sample of words their stored vectors."""
    import numpy as np

    from morphdb.storage.vectors import VectorTable

    tables = {}  # by output of the encoder
    for model in models:
        assert model.encoder_spec is not None
        tables[model.encoder_spec.output] = VectorTable(study.store, model.name)
        if (output := model.encoder_spec.twin) and model.untrained_baseline:
            tables[output] = VectorTable(study.store, model.untrained_baseline, is_baseline=True)
    words, own_count = VectorTable(study.store, models[0].name).load_words(), models[0].n_own_words
    # Own rows and encoded words are computed differently, so the sample has both.
    parts = words.head(own_count), words.slice(own_count)
    sample = [word for part in parts for word in _sample_words(part)]
    batches = list(study.open_encoder(models[0]).encode_words(sample, set(tables), Progress()))
    encoded_words = [word for batch in batches for word in batch.words]
    indices = {word: index for index, word in enumerate(encoded_words)}
    if len(indices) != len(sample):
        return False
    for output, table in tables.items():
        stored_words = table.load_words()
        if (stored_words := stored_words.filter(stored_words.is_in(sample))).is_empty():
            continue
        encoded = np.concatenate([batch.vectors[output] for batch in batches])
        if table.get_dim() != encoded.shape[1]:
            return False
        stored = table.load_vectors(table.find_positions(stored_words), encoded.shape[1])
        errors = np.linalg.norm(encoded[[indices[word] for word in stored_words]] - stored, axis=1)
        if (errors > MAX_RELATIVE_ERROR * np.linalg.norm(stored, axis=1)).any():
            return False
    return True


def _sample_words(words: pl.Series) -> pl.Series:
    """Return evenly spaced words, and as many that are not plain ASCII, where tokenizers differ."""
    is_plain = words.str.contains("^[a-z]+$")
    plain, other = (
        part.gather_every(len(part) // SAMPLE_WORDS + 1)
        for part in (words.filter(is_plain), words.filter(~is_plain))
    )
    return plain.append(other)


def _find_source(model: ModelRecord) -> ModelSource:
    from morphdb.models.discovery import resolve_stored_source

    return resolve_stored_source(model.source, model.encoder_spec)


def _warn_about_children(study: Study, parent: ModelRecord) -> None:
    """Add a note to each model that was adapted, directly or not, from incorrect vectors."""
    for model in study.models.list_records():
        if model.parent_digest == parent.digest:
            note = f"Adapted from incorrect vectors of {parent.name}. Run `adapt --replace` again."
            study.models.add_note(model, note)
            study.progress.say(f"{model.name}: {note}")
            _warn_about_children(study, model)


def _read_again(study: Study, model: ModelRecord, source: ModelSource) -> None:
    values = {field.name: getattr(model, field.name) for field in fields(ModelProvenance)}
    provenance = replace(ModelProvenance(**values), fingerprint=source.fingerprint)
    options = ReadOptions(limit=model.row_limit, key_pattern=model.key_pattern)
    save_model(study, provenance, source.open(options, study.progress))
