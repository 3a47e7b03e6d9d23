"""Lossless export of a model as word2vec text, word2vec binary or Parquet."""

import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO
from zipfile import ZIP_DEFLATED, ZipFile

from morphdb.compression import strip_compression_suffixes, wrap_compression
from morphdb.errors import MorphDBError, create_unknown_name_error
from morphdb.models.embedding import MAX_WORD_BYTES, Array
from morphdb.models.metadata import ModelMetadata
from morphdb.models.metadata_file import HASHED_ROW_COUNT, hash_first_rows, write_with_metadata_file
from morphdb.models.source import VectorBatch

FORMAT_BY_SUFFIX = {".txt": "text", ".vec": "text", ".bin": "binary", ".parquet": "parquet"}
# Whitespace terminates a word in both word2vec formats, and so does NUL for readers in C.
WORD_TERMINATOR = re.compile(rb"[\s\0]")


def write_vectors(
    path: str | Path,
    batches: Iterable[VectorBatch],
    *,
    n_words: int,
    dim: int,
    format: str | None = None,
    metadata: ModelMetadata | None = None,
) -> None:
    """Write the words and vectors of `batches`, without aliases, to `path` atomically.

    `format` is "text", "binary" or "parquet", and defaults to that of the suffix. The parent,
    recipe, training data and untrained baseline in `metadata` are exported; Parquet also stores a
    subword encoder.
    """
    path, metadata = Path(path), metadata or ModelMetadata()
    format = format or FORMAT_BY_SUFFIX.get(strip_compression_suffixes(path).suffix.lower())
    if format is None:
        suffixes = ", ".join(FORMAT_BY_SUFFIX)
        raise MorphDBError(f"Can't infer a format from {path.name}. Use a suffix from {suffixes}.")
    if format not in FORMAT_BY_SUFFIX.values():
        raise create_unknown_name_error("vector format", format, FORMAT_BY_SUFFIX.values())
    batches = _check_batches(batches, n_words, dim)
    sidecar_metadata = ModelMetadata() if format == "parquet" else metadata
    row_hashes: dict[str, str] = {}
    with (
        write_with_metadata_file(path, sidecar_metadata, row_hashes) as temporary_path,
        ExitStack() as stack,
    ):
        file = _open_output(temporary_path, path, stack)
        if format == "parquet":
            from morphdb.models.formats.parquet import write_parquet

            write_parquet(file, batches, metadata)
            return
        encode_vectors = _encode_text_vectors if format == "text" else _encode_binary_vectors
        file.write(b"%d %d\n" % (n_words, dim))
        for batch in batches:
            if len(row_hashes) < HASHED_ROW_COUNT:
                row_hashes |= hash_first_rows(batch)
            rows = zip(map(_encode_word, batch.words), encode_vectors(batch.vectors), strict=True)
            file.write(b"".join(b"%b %b\n" % row for row in rows))


def _open_output(temporary_path: Path, path: Path, stack: ExitStack) -> IO[bytes]:
    """Open `temporary_path` for writing, with the compression that the suffix of `path` implies."""
    file = stack.enter_context(temporary_path.open("wb"))
    if path.suffix.lower() == ".zip":
        archive = stack.enter_context(ZipFile(file, "w", ZIP_DEFLATED))
        return stack.enter_context(archive.open(path.stem, "w", force_zip64=True))
    return stack.enter_context(wrap_compression(file, path.name, "wb"))


def _check_batches(batches: Iterable[VectorBatch], n_words: int, dim: int) -> Iterator[VectorBatch]:
    """Yield the non-empty `batches`, and raise if they contradict the header's shape."""
    row_count = 0
    for batch in batches:
        if len(batch.words):
            if (shape := batch.vectors.shape) != (expected := (len(batch.words), dim)):
                raise MorphDBError(f"A batch has vectors of shape {shape}; expected {expected}.")
            row_count += len(batch.words)
            yield batch
    if row_count != n_words:
        raise MorphDBError(f"Expected to write {n_words:,} words, but got {row_count:,}.")


def _encode_word(word: str) -> bytes:
    token = word.encode()
    if not 0 < len(token) < MAX_WORD_BYTES - 1 or WORD_TERMINATOR.search(token):
        raise MorphDBError(
            f"The word2vec formats can't store the word {word[:60]!r}, which contains whitespace "
            "or a NUL byte, or is empty or too long. Export to a .parquet file instead."
        )
    return token


def _encode_text_vectors(vectors: Array) -> list[bytes]:
    import polars as pl

    # polars writes the shortest decimal that round-trips to the same float32.
    frame = pl.DataFrame(vectors.astype("float32", copy=False), orient="row")
    return frame.write_csv(separator=" ", include_header=False).encode().splitlines()


def _encode_binary_vectors(vectors: Array) -> list[bytes]:
    return [vector.tobytes() for vector in vectors.astype("<f4", copy=False)]
