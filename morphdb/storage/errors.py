"""Translation of DuckDB's and the operating system's errors into messages about a study."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

from morphdb.errors import MorphDBError

LOCK_CONFLICT = re.compile("Could not set lock|already attached|used by another process")
DISK_FULL = re.compile("No space left|quota exceeded|File too large")
PERMISSION_DENIED = re.compile("Permission denied|Read-only file system")


class NoStudyError(MorphDBError):
    def __init__(self, path: Path) -> None:
        super().__init__(f"There is no study at {path} yet. Run `ingest` first.")


class StudyInUseError(MorphDBError):
    """Another process holds a conflicting lock on the study file."""


class UnwritableError(MorphDBError):
    """The study file or its directory is read-only, or the disk is full."""


@contextmanager
def translate_database_errors(path: Path) -> Iterator[None]:
    """Raise a `MorphDBError` about the study at `path` for each database or file system error."""
    try:
        yield
    except duckdb.InterruptException:
        raise KeyboardInterrupt from None
    except RuntimeError as error:
        if "interrupted" in str(error).lower():
            raise KeyboardInterrupt from None
        raise
    except BrokenPipeError:  # standard output was closed, which does not concern the study
        raise
    except (duckdb.Error, OSError) as error:
        raise _create_error(path, str(error)) from error


def _create_error(path: Path, cause: str) -> MorphDBError:
    if LOCK_CONFLICT.search(cause):
        process = re.search(r"PID \d+", cause)
        return StudyInUseError(
            f"{path} is in use by another program{f' ({process[0]})' if process else ''}, such as "
            "an ingest or a notebook with an open connection. Close that program, and try again."
        )
    if DISK_FULL.search(cause):
        return UnwritableError(
            f"The disk ran out of space while writing {path}. Committed results are kept: free "
            "some space, or `remove` a model, and run the command again."
        )
    if PERMISSION_DENIED.search(cause):
        return UnwritableError(
            f"{path} or its directory is read-only, or permission to open it was denied. Work on "
            "a copy of the file, or choose another --db."
        )
    if "Out of Memory" in cause:
        return MorphDBError(
            f"The machine ran out of memory or of temporary disk space while working on {path}. "
            "The study is intact. Request fewer rows or models, or free some memory or space."
        )
    if "WAL does not match" in cause:
        return MorphDBError(f"{path}.wal belongs to an earlier file named {path.name}. Delete it.")
    if re.search("not a valid DuckDB database|Is a directory", cause):
        return MorphDBError(
            f"{path} is not a morphdb study. The file was not modified; choose another --db."
        )
    if not path.parent.exists():
        return MorphDBError(
            f"The directory {path.parent} does not exist. Create it, or choose another --db."
        )
    return MorphDBError(f"Could not use the study {path}: {cause}")
