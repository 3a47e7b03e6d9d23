"""The files from which a study's inputs were read, and their checksums."""

import hashlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

from morphdb.commands.languages import list_user_datasets
from morphdb.datasets.sources import find_dataset
from morphdb.errors import MorphDBError
from morphdb.filesystem import (
    compute_digest,
    compute_fingerprint,
    get_cache_directory,
    write_atomically,
)
from morphdb.formatting import escape_control_characters
from morphdb.storage.models import ModelRecord
from morphdb.storage.study import Study

# Returns whether a file still has its stored fingerprint. None if no fingerprint was stored.
type UnchangedCheck = Callable[[], bool] | None

BLOCK_BYTES = 1 << 20
MIN_CACHED_BYTES = 1 << 25  # the checksum of a smaller input is not worth caching


def list_source_paths(study: Study) -> list[str]:
    """Return the absolute path of each input file or directory."""
    return list(_group_checks_by_path(study))


def describe_checksums(study: Study, file_names: Mapping[str, str]) -> Iterator[str]:
    """Yield a shell comment with each file's SHA-256, or stating that it changed or is missing.

    `file_names` maps a path to the name to display in its place.
    """
    for source, checks in _group_checks_by_path(study).items():
        name = file_names.get(source, source)
        try:
            if all(is_unchanged() for is_unchanged in checks if is_unchanged):
                caveat = "" if any(checks) else " (as it is now)"
                checksums = _iter_checksums(Path(source), Path(name))
                lines = [f"sha256 {checksum}  {label}{caveat}" for label, checksum in checksums]
            else:
                lines = [f"{name} has changed since it was read."]
        except OSError, MorphDBError:
            lines = [f"{name} can no longer be read at its original path."]
        yield from (escape_control_characters(f"# {line}") for line in lines)


def _group_checks_by_path(study: Study) -> dict[str, list[UnchangedCheck]]:
    checks_by_path: dict[str, list[UnchangedCheck]] = {}
    for source, check in _iter_sources(study):
        if source and Path(source).is_absolute():
            checks_by_path.setdefault(source, []).append(check)
    return checks_by_path


def _iter_sources(study: Study) -> Iterator[tuple[str | None, UnchangedCheck]]:
    for model in study.models.list_records():
        yield model.source, partial(_is_model_unchanged, model)
        yield from ((corpus, None) for corpus in model.corpora or ())
        if (spec := model.encoder_spec) and (corpus := spec.options.get("contexts")):
            yield corpus, partial(_is_dataset_unchanged, corpus, spec.options["contexts_pin"])
    for dataset in list_user_datasets(study):
        yield dataset.source, partial(_is_dataset_unchanged, dataset.source, dataset.fingerprint)
    for language in study.languages.list_records():
        yield language.vocabulary_source, None
        yield language.affixes_source, None


def _is_model_unchanged(model: ModelRecord) -> bool:
    from morphdb.models.discovery import resolve_stored_source

    return resolve_stored_source(model.source, model.encoder_spec).fingerprint == model.fingerprint


def _is_dataset_unchanged(source: str, fingerprint: str) -> bool:
    return find_dataset(source, "pairs").fingerprint == fingerprint


def _iter_checksums(path: Path, label: Path) -> Iterator[tuple[str, str]]:
    """Yield (label, SHA-256) for a file, a member's archive, each weight file, or a directory."""
    while not path.exists() and any(parent.is_file() for parent in path.parents):
        path, label = path.parent, label.parent
    if not path.is_dir():
        yield str(label), _compute_sha256([path])
    elif weight_files := sorted(path.rglob("*.safetensors")):
        for file in weight_files:
            yield str(label / file.relative_to(path)), _compute_sha256([file])
    else:
        names = sorted(file.relative_to(path).as_posix() for file in path.rglob("*"))
        visible_paths = (path / name for name in names if "/." not in f"/{name}")
        yield f"{label}/", _compute_sha256([file for file in visible_paths if file.is_file()])


def _compute_sha256(files: list[Path]) -> str:
    """Return the SHA-256 of the concatenated `files`. The result for large files is cached."""
    if not all(file.is_file() for file in files):
        raise FileNotFoundError
    cache_key = None
    if sum(file.stat().st_size for file in files) >= MIN_CACHED_BYTES:
        cache_key = compute_digest([(str(file), compute_fingerprint(file)) for file in files])
        with suppress(OSError):
            return (get_cache_directory("checksums", create=False) / cache_key).read_text()
    hasher = hashlib.sha256()
    for file in files:
        with file.open("rb") as stream:
            while block := stream.read(BLOCK_BYTES):
                hasher.update(block)
    if cache_key:
        with (
            suppress(MorphDBError),
            write_atomically(get_cache_directory("checksums") / cache_key) as temporary_path,
        ):
            temporary_path.write_text(hasher.hexdigest())
    return hasher.hexdigest()
