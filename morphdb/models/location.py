"""The location of a model: a directory, a plain or compressed file, or a zip member."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path, PurePath
from tempfile import TemporaryDirectory

from morphdb.compression import COMPRESSION_SUFFIXES, list_zip_members, open_decompressed
from morphdb.errors import MorphDBError

AUXILIARY_MEMBER = re.compile(
    r"(^|/)(\.|__MACOSX/|readme|licen[cs]e)|(\.json(\.gz|\.bz2|\.xz)?|\.md|\.pdf)$", re.I
)


@dataclass(frozen=True)
class FileLocation:
    path: Path
    member: str | None = None  # a name inside the zip archive at `path`

    def __str__(self) -> str:
        return f"{self.path}/{self.member}" if self.member else str(self.path)

    @property
    def name(self) -> str:
        return PurePath(self.member or self.path).name

    @contextmanager
    def extract_to_disk(self) -> Iterator[Path]:
        """Yield an uncompressed file with the content, for formats that need random access."""
        if not self.member and self.path.suffix.lower() not in COMPRESSION_SUFFIXES:
            yield self.path
            return
        with TemporaryDirectory(prefix="morphdb-") as directory:
            path = Path(directory, "extracted")
            with open_decompressed(self.path, self.member) as (stream, _), path.open("wb") as file:
                shutil.copyfileobj(stream, file)
            yield path


def resolve_location(path: Path) -> FileLocation | None:
    """Return the file, directory or zip member at `path`, or None if there is none."""
    for archive in [path, *path.parents]:
        if archive.suffix.lower() == ".zip" and archive.is_file():
            requested = None if archive == path else path.relative_to(archive).as_posix()
            return FileLocation(archive, _select_member(archive, requested))
    try:
        path.stat()  # `exists` would hide other errors, such as an unreadable directory
    except FileNotFoundError, NotADirectoryError:
        return None
    return FileLocation(path)


def _select_member(archive: Path, requested: str | None) -> str:
    """Return the `requested` member of `archive`, or by default its only vector file."""
    members = list_zip_members(archive)
    if requested is not None and requested in members:
        return requested
    candidates = [member for member in members if not AUXILIARY_MEMBER.search(member)]
    if not candidates:
        raise MorphDBError(f"{archive} contains no vector file.")
    if requested is None and len(candidates) == 1:
        return candidates[0]
    problem = "contains several files" if requested is None else f"has no member {requested}"
    examples = get_close_matches(requested, candidates, n=1, cutoff=0) if requested else candidates
    raise MorphDBError(
        f"{archive} {problem}. Select one of {', '.join(candidates[:20])} by its path, as in "
        f"{archive}/{examples[0]}"
    )
