"""Trained models that are saved on disk but not yet imported into their study.

`train` saves its result in a directory first, so that a locked study, a full disk or an interrupt
loses nothing. Every `ingest` and `train` imports the pending models.
"""

import json
import os
import re
import shutil
import tempfile
import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import asdict, dataclass
from itertools import chain, count
from pathlib import Path
from typing import TYPE_CHECKING

from morphdb.commands.inputs import save_dataset, save_model
from morphdb.commands.outdated_models import refresh_outdated_models
from morphdb.commands.session import update_results
from morphdb.errors import MorphDBError
from morphdb.filesystem import compute_digest, compute_frame_digest, get_cache_directory
from morphdb.models.embedding import split_row_ranges
from morphdb.models.source import ModelReader, ReadOptions, VectorBatch
from morphdb.progress import Progress
from morphdb.storage.dataset_kinds import LEXICONS, TRAINING_SOURCE
from morphdb.storage.datasets import DatasetProvenance
from morphdb.storage.models import ModelProvenance
from morphdb.storage.study import Study
from morphdb.training.settings import TrainSettings

if TYPE_CHECKING:
    from morphdb.datasets.lexicon import Lexicon
    from morphdb.training.train import TrainingResult

MANIFEST_NAME = "about.json"  # written last, so its presence marks a directory as complete
MAX_INCOMPLETE_AGE_NS = 86_400 * 10**9  # an older incomplete directory is from a killed process


@dataclass(frozen=True, kw_only=True)
class Manifest:
    """The content of about.json."""

    name: str
    language: str
    source: str
    corpora: list[str]
    lexicon: str  # the name for the lexicon of the corpus's tags
    replace: bool
    training_settings: TrainSettings | None


def list_pending_models(study_path: Path) -> list[Path]:
    """Return the directories that contain a complete trained model, oldest first."""
    return [path for path in _list_model_directories(study_path) if (path / MANIFEST_NAME).exists()]


def _list_parent_directories(study_path: Path) -> list[Path]:
    """Return the directories that may hold pending models, in order of preference."""
    name = f"morphdb-trained-{compute_digest(str(study_path.resolve()))[:16]}"
    sibling = study_path.with_name(f"{study_path.name}.trained")
    return [sibling, get_cache_directory(name, create=False), Path(tempfile.gettempdir(), name)]


def _list_model_directories(study_path: Path) -> list[Path]:
    *parents, temporary_parent = _list_parent_directories(study_path)
    with suppress(OSError):  # any user can create that path, so it counts only if this one owns it
        if os.name != "posix" or temporary_parent.lstat().st_uid == os.getuid():
            parents.append(temporary_parent)
    directories = (directory for parent in parents for directory in parent.glob("*-*/"))
    return sorted(directories, key=lambda directory: directory.name)


def save_pending_model(study_path: Path, result: TrainingResult, manifest: Manifest) -> Path:
    """Save `result` under the first writable parent directory, and return its directory."""
    failures = []
    for index, parent in enumerate(_list_parent_directories(study_path)):
        directory = parent / f"{time.time_ns()}-{os.getpid()}"
        try:
            parent.mkdir(0o700 if index else 0o777, parents=True, exist_ok=True)
            directory.mkdir()
            _write_model_files(directory, result, manifest)
        except (OSError, MorphDBError) as error:
            cause = getattr(error.__cause__ or error, "strerror", error)
            failures.append(f"{parent.parent} ({cause})")
        else:
            return directory
        finally:
            if not (directory / MANIFEST_NAME).exists():
                _delete_directory(directory)
    raise MorphDBError(
        f"Can't save the trained model in {', nor in '.join(failures)}. Free some disk space, or "
        "set MORPHDB_CACHE to a directory on another disk, and run `train` again."
    )


def _write_model_files(directory: Path, result: TrainingResult, manifest: Manifest) -> None:
    from pyarrow.parquet import write_table

    from morphdb.models.export import write_vectors

    words, vectors = result.embedding
    batches = (VectorBatch(words[rows], vectors[rows]) for rows in split_row_ranges(*vectors.shape))
    path, dim = directory / "vectors.parquet", vectors.shape[1]
    write_vectors(path, batches, n_words=len(words), dim=dim, metadata=result.metadata)
    frames = {"epochs": result.epochs}
    if result.lexicon:
        frames |= {"tags": result.lexicon.tags, "lemmas": result.lexicon.lemmas}
    for name, frame in frames.items():
        with (directory / f"{name}.parquet").open("wb") as file:
            write_table(frame.to_arrow(), file)
    (directory / "about.part").write_text(json.dumps(asdict(manifest)), "utf-8")
    (directory / "about.part").rename(directory / MANIFEST_NAME)


def import_pending_models(study: Study, study_path: Path) -> None:
    """Commit each pending model with its results, and delete abandoned directories."""
    for directory in _list_model_directories(study_path):
        if (directory / MANIFEST_NAME).exists():
            fingerprint = compute_digest(directory.name)
            # The model is already stored if a process was killed between commit and cleanup.
            if all(model.fingerprint != fingerprint for model in study.models.list_records()):
                _reject_unsupported_format(directory)
                refresh_outdated_models(study)
                _import_model(study, directory, fingerprint)
                update_results(study)
                study.store.commit()
            (directory / MANIFEST_NAME).unlink()
            _delete_directory(directory)
        elif _is_abandoned(directory):
            _delete_directory(directory)


def _is_abandoned(directory: Path) -> bool:
    match = re.fullmatch(r"(?P<created_ns>\d+)-\d+", directory.name)
    return bool(match and time.time_ns() - int(match["created_ns"]) > MAX_INCOMPLETE_AGE_NS)


def _delete_directory(directory: Path) -> None:
    shutil.rmtree(directory, ignore_errors=True)
    with suppress(OSError):  # the parent is not empty if another process is saving a model
        directory.parent.rmdir()


def _read_manifest(directory: Path) -> Manifest:
    from morphdb.storage.migrations import parse_training_settings

    fields = json.loads((directory / MANIFEST_NAME).read_text("utf-8"))
    values = fields.pop("training_settings", None)  # absent if release 0.2.0 wrote the file
    settings = TrainSettings(**values) if values else parse_training_settings(fields["source"])
    return Manifest(**fields, training_settings=settings)


def _reject_unsupported_format(directory: Path) -> None:
    """Raise if release 0.1.0 wrote `directory`: its vectors have the column `tagged`."""
    import polars as pl

    with suppress(pl.exceptions.PolarsError, OSError):  # `_import_model` reports corruption
        if "tagged" in pl.scan_parquet(directory / "vectors.parquet", glob=False).collect_schema():
            raise MorphDBError(
                f"The trained model in {directory} was saved by morphdb 0.1.0. Import it with "
                "`ingest` in morphdb 0.2.0, or delete that directory and run `train` again."
            )


def _import_model(study: Study, directory: Path, fingerprint: str) -> None:
    import polars as pl

    from morphdb.datasets.lexicon import Lexicon
    from morphdb.models.discovery import find_model

    try:
        manifest = _read_manifest(directory)
        paths = (path for path in directory.glob("*.parquet") if path.stem != "vectors")
        frames = {path.stem: pl.read_parquet(path, glob=False) for path in paths}
        epochs = frames.pop("epochs")
        lexicon = Lexicon(frames["tags"], lemmas=frames["lemmas"]) if frames else None
        reader = find_model(directory / "vectors.parquet").open(ReadOptions(), Progress())
        batches = list(reader.iter_batches())  # read now, to report corruption as such
    except (pl.exceptions.PolarsError, MorphDBError, ValueError, KeyError, TypeError) as error:
        raise MorphDBError(
            f"The trained model in {directory} is corrupt. Delete that directory."
        ) from error
    name = _make_unique_name(manifest.name, [] if manifest.replace else study.models.list_names())
    provenance = ModelProvenance(
        name=name,
        base_model=name,
        source=manifest.source,
        fingerprint=fingerprint,
        corpora=manifest.corpora,
        training_settings=manifest.training_settings,
    )
    save_model(study, provenance, ModelReader(batches, reader.metadata, reader.notes))
    study.languages.add(manifest.language)
    study.models.add_language(name, manifest.language)
    study.store.append_rows("training_epochs", epochs, model=name)
    if lexicon:
        _save_lexicon_if_new(study, manifest.language, manifest.lexicon, lexicon)


def _save_lexicon_if_new(study: Study, language: str, name: str, lexicon: Lexicon) -> None:
    tags = lexicon.tags.sort("word", "tag")
    stored_names = study.datasets.list_names(LEXICONS, language)
    if any(tags.equals(study.datasets.load_tags(language, stored)) for stored in stored_names):
        return
    provenance = DatasetProvenance(
        kind=LEXICONS,
        language=language,
        name=_make_unique_name(name, stored_names),
        reader="lexicon",
        source=TRAINING_SOURCE,
        fingerprint=compute_frame_digest(tags),
    )
    save_dataset(study, provenance, lexicon)


def _make_unique_name(name: str, used_names: Collection[str]) -> str:
    candidates = chain([name], (f"{name}-{number}" for number in count(2)))
    return next(candidate for candidate in candidates if candidate not in used_names)
