"""Compressed files and zip members, and the signatures of files that are in another format."""

import lzma
import re
import zipfile
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePath, PurePosixPath
from typing import IO

from morphdb.errors import MorphDBError

COMPRESSION_SUFFIXES = (".gz", ".bz2", ".xz")
ARCHIVE_SUFFIXES = (*COMPRESSION_SUFFIXES, ".zip")
READ_ERRORS = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)
# zipfile raises the last two for a password, an unknown method, or a corrupt name or offset.
ZIP_ERRORS = (*READ_ERRORS, RuntimeError, ValueError)

TEXT_START = rb"(?i)(\xef\xbb\xbf)?\s*+"
FILE_SIGNATURES = {  # format name: (pattern of the first bytes, description and remedy)
    "git-lfs": (
        TEXT_START + rb"version https://git-lfs",
        "a Git LFS pointer, not the file itself. Run `git lfs pull`",
    ),
    "html": (  # `<html> 0.1 0.2` is the first row of a vector file
        TEXT_START + rb"<(!doctype html|html\b(?!>[ \t]+[-\d]))",
        "an HTML page, probably saved by a failed download. Download the raw file instead",
    ),
    "xml": (
        TEXT_START + rb"<(!doctype |\?xml )",
        "an HTML or XML page, probably saved by a failed download. Download the file again",
    ),
    "rtf": (TEXT_START + rb"\{\\rtf", "rich text. Save it as plain text"),
    "conllu": (
        rb"(#.*+\n)*+1[-\d]*+(\t[^\t\n]++){2}\t[A-Z_]++(\t[^\t\n]++){6}\n",
        "a treebank, not a model. Pass it to --contrasts, --lexicon or `train`",
    ),
    "gzip": (rb"\x1f\x8b", "compressed with gzip. Give it a name that ends in .gz"),
    "bzip2": (rb"BZh\d1AY", "compressed with bzip2. Give it a name that ends in .bz2"),
    "xz": (rb"\xfd7zXZ", "compressed with xz. Give it a name that ends in .xz"),
    "zip": (
        rb"PK\x03\x04",
        "a zip archive or a PyTorch checkpoint. Give an archive a name that ends in .zip; "
        "save a checkpoint as safetensors",
    ),
    "tar": (rb"(?s).{257}ustar[\0 ][0 ]", "a tar archive. Extract it and pass the model's path"),
    "npy": (rb"\x93NUMPY", "a NumPy array, which has no words. From Python, pass (words, matrix)"),
    "safetensors": (
        rb'(?s).{4}\0{4}\{"',
        "a safetensors file, which has no words. Pass its directory instead",
    ),
    "cr-text": (rb"[^\0\n\r]++\r[^\0\n]++\Z", "text with CR line endings. Save it with LF or CRLF"),
    "utf-16": (rb"\xff\xfe|\xfe\xff", "UTF-16 text. Save it as UTF-8"),
}


def reject_known_formats(
    head: bytes, source: object, formats: Iterable[str] = FILE_SIGNATURES
) -> None:
    """Raise if `head`, the first bytes of `source`, has the signature of one of `formats`."""
    for format_name in formats:
        pattern, description = FILE_SIGNATURES[format_name]
        if re.match(pattern, head):
            raise MorphDBError(f"{source} is {description}.")


def create_read_error(source: object, error: Exception) -> MorphDBError:
    """Return the user-facing error for `error`, which was raised while reading `source`."""
    if isinstance(error, OSError) and error.strerror:
        return MorphDBError(f"Can't read {source}: {error.strerror}.")
    return MorphDBError(
        f"Can't read {source}: {str(error).rstrip('.')}. If the file is truncated or corrupt, "
        "download it again."
    )


def strip_compression_suffixes[PathType: PurePath](path: PathType) -> PathType:
    """Return `a.vec` for `a.vec.gz` or `a.vec.zip`."""
    while path.suffix.lower() in ARCHIVE_SUFFIXES:
        path = path.with_suffix("")
    return path


def list_zip_members(archive: Path) -> list[str]:
    """Return the names of the files in `archive`, without its directory entries."""
    try:
        with zipfile.ZipFile(archive) as zip_file:
            return [n for n in zip_file.namelist() if PurePosixPath(n).name and n[-1] != "/"]
    except ZIP_ERRORS as error:
        raise create_read_error(archive, error) from error


def wrap_compression(
    file: IO[bytes], name: str, mode: str, *, suffixes: Collection[str] = COMPRESSION_SUFFIXES
) -> IO[bytes]:
    """Return `file`, wrapped in a compression codec if the suffix of `name` is in `suffixes`."""
    if PurePath(name).suffix.lower() not in suffixes:
        return file
    from smart_open.compression import compression_wrapper

    return compression_wrapper(file, mode, filename=name)


@contextmanager
def open_decompressed(
    path: Path, member: str | None = None, *, suffixes: Collection[str] = COMPRESSION_SUFFIXES
) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
    """Yield the decompressed stream of `path` or of its zip `member`, and the file on disk.

    The file's position measures progress. A read error in the body becomes a MorphDBError.
    """
    source = f"{path}/{member}" if member else str(path)
    with ExitStack() as stack:
        try:
            stream: IO[bytes]
            stream = file = stack.enter_context(path.open("rb"))
            if member:
                archive = stack.enter_context(zipfile.ZipFile(file))
                stream = stack.enter_context(archive.open(member))
        except ZIP_ERRORS as error:
            raise create_read_error(source, error) from error
        try:
            stream = stack.enter_context(wrap_compression(stream, source, "rb", suffixes=suffixes))
            yield stream, file
        except READ_ERRORS as error:
            raise create_read_error(source, error) from error
