"""Name validation and progress messages for the commands that store a model or a dataset."""

from collections.abc import Container
from pathlib import Path
from typing import Any

from morphdb.datasets.sources import MEMORY_SOURCE
from morphdb.errors import MorphDBError
from morphdb.models.source import ModelReader
from morphdb.storage.datasets import DatasetProvenance
from morphdb.storage.models import ModelProvenance
from morphdb.storage.study import Study

MAX_NAME_LENGTH = 100


def validate_name(name: object) -> str:
    if (
        isinstance(name, str)
        and name.strip()
        and name.isprintable()
        and len(name) <= MAX_NAME_LENGTH
    ):
        return name
    raise MorphDBError(f"Invalid name {name!r}. Use 1 to {MAX_NAME_LENGTH} printable characters.")


def require_unused_model_name(study: Study, name: str) -> None:
    if study.models.find(name):
        raise MorphDBError(
            f"The study already has a model named {name!r}. Choose another --name, or pass "
            "--replace to overwrite that model."
        )


def require_same_file(noun: str, stored: ModelProvenance | DatasetProvenance, source: str) -> None:
    """Raise unless `source` is the file of `stored`: only then is --replace implied."""
    if stored.source != source or source == MEMORY_SOURCE:
        raise MorphDBError(
            f"The study already has a {noun} named {stored.name!r}, from {stored.source}. Choose "
            f"another name with NAME=PATH, or pass --replace to overwrite that {noun}."
        )


def has_moved(stored_source: str, source: str) -> bool:
    stored_path = Path(stored_source)
    return stored_source != source and stored_path.is_absolute() and not stored_path.exists()


def save_model(study: Study, provenance: ModelProvenance, reader: ModelReader) -> None:
    """Store a model, and report its size and notes."""
    if study.models.find(provenance.name):
        study.progress.say(f"Replacing {provenance.name} and its results.")
    model = study.models.save(provenance, reader)
    if model.n_words:
        study.progress.say(f"{model.name}: {model.n_words:,} words, {model.dim} dimensions.")
    for note in study.models.list_notes(model.name):
        study.progress.say(f"{model.name}: {note}")


def save_dataset(
    study: Study, provenance: DatasetProvenance, content: Any, reported_notes: Container[str] = ()
) -> None:
    """Store the `content` that a dataset reader returned, and report its size and new notes."""
    study.datasets.save(provenance, content)
    notes = [note for note in content.notes if note not in reported_notes]
    for message in f"{provenance.kind.describe_size(content)}.", *notes:
        study.progress.say(f"{provenance.name}: {message}")
