"""Atomic writes, the cache directory, and hashes of files and values."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from morphdb.errors import MorphDBError

if TYPE_CHECKING:
    import polars as pl

SAMPLE_BYTES = 1 << 20


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path with the suffix of `path`, and rename it to `path` on success."""
    if path.exists() and not path.is_file():
        raise MorphDBError(f"Can't write {path}: it is a directory, pipe or device. Name a file.")
    target_path = path.resolve()  # a symbolic link is followed, not replaced
    temporary_path = target_path.with_name(f".{os.getpid()}.{path.name}")
    try:
        temporary_path.touch()
        try:
            yield temporary_path
            temporary_path.replace(target_path)
        finally:
            temporary_path.unlink(missing_ok=True)
    except OSError as error:
        raise MorphDBError(f"Can't write {path}: {error.strerror or error}.") from error


def get_cache_directory(name: str, *, create: bool = True) -> Path:
    """Return the subdirectory `name` of MORPHDB_CACHE, or of the user's cache directory."""
    from platformdirs import user_cache_dir

    root = os.environ.get("MORPHDB_CACHE") or user_cache_dir("morphdb", appauthor=False)
    directory = Path(root, name)
    try:
        if create:
            directory.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise MorphDBError(
            f"Can't create {directory}: {error.strerror}. Set MORPHDB_CACHE to a writable path."
        ) from error
    return directory


def compute_fingerprint(path: Path) -> str:
    """Return a hash that changes when the file or directory at `path` changes.

    A file over SAMPLE_BYTES is identified by its size, modification time, head and tail.
    """
    hasher = hashlib.sha256()
    for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
        if ".git" in file.relative_to(path).parts or not file.is_file():
            continue
        stat = file.stat()
        hasher.update(f"{file.relative_to(path)!r} {stat.st_size}".encode())
        with file.open("rb") as stream:
            hasher.update(stream.read(SAMPLE_BYTES))
            if stat.st_size > SAMPLE_BYTES:
                stream.seek(-SAMPLE_BYTES, 2)
                hasher.update(stream.read() + str(stat.st_mtime_ns).encode())
    return hasher.hexdigest()


def compute_digest(*values: object) -> str:
    """Return the SHA-256 of the `repr` of `values`. Study files store these digests."""
    return hashlib.sha256(repr(values).encode()).hexdigest()


def compute_frame_digest(frame: pl.DataFrame) -> str:
    return hashlib.sha256(frame.write_json().encode()).hexdigest()
