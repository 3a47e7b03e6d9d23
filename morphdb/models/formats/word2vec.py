"""The reader of word2vec binary files and of text files: word2vec, GloVe, `.vec` and CSV."""

from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from typing import IO

import numpy as np
import polars as pl

from morphdb.errors import MorphDBError
from morphdb.models.embedding import BLOCK_BYTES, MAX_LINE_BYTES, MAX_WORD_BYTES, Array
from morphdb.models.formats.columns import NUMBER, TRAILING_FLOAT
from morphdb.models.formats.layout import Layout, create_line_length_error, detect_layout
from morphdb.models.location import FileLocation
from morphdb.models.metadata_file import find_metadata_files, match_metadata, read_metadata_file
from morphdb.models.source import ModelReader, VectorBatch
from morphdb.progress import Progress

MISMATCH_NOTE = "The metadata file {} describes different vectors, and was ignored."
ROW_COUNT_NOTE = "The header says {:,} rows, but the file has {:,}. All were read."


@dataclass(kw_only=True)
class Word2VecReader(ModelReader):
    """A reader with one thread for decompression and one for parsing."""

    location: FileLocation
    progress: Progress
    head: bytes  # the bytes already read from `stream`
    stream: IO[bytes]  # decompressed
    file: IO[bytes]  # the file on disk, whose position measures progress

    def iter_batches(self) -> Generator[VectorBatch]:
        location = self.location
        layout = detect_layout(self.head, str(location))
        self.notes += layout.notes
        parse_blocks = _parse_binary if layout.is_binary else _parse_text
        records = {file: read_metadata_file(file) for file in find_metadata_files(location)}
        file_size, row_count = location.path.stat().st_size, 0
        with (
            closing(_prefetch_items(self._iter_blocks(layout.offset))) as blocks,
            closing(_prefetch_items(parse_blocks(blocks, layout, str(location)))) as batches,
        ):
            for batch in batches:
                if records and batch.words and not row_count:
                    if metadata := match_metadata(list(records.values()), batch):
                        self.metadata = metadata
                    else:
                        self.notes.append(MISMATCH_NOTE.format(next(iter(records))))
                row_count += len(batch.words)
                self.progress.step(f"Reading {location.name}", self.file.tell(), file_size)
                yield batch
        if layout.n_rows not in (None, row_count):
            self.notes.append(ROW_COUNT_NOTE.format(layout.n_rows, row_count))

    def _iter_blocks(self, offset: int) -> Generator[bytes]:
        yield self.head[offset:]
        while block := self.stream.read(BLOCK_BYTES):
            yield block


def _prefetch_items[Item](items: Generator[Item]) -> Generator[Item]:
    """Yield `items`, computing the next one on a worker thread."""
    with closing(items), ThreadPoolExecutor(1) as executor:
        future = executor.submit(lambda: next(items, None))
        while (item := future.result()) is not None:
            future = executor.submit(lambda: next(items, None))
            yield item


def _parse_text(blocks: Iterable[bytes], layout: Layout, label: str) -> Generator[VectorBatch]:
    row_count = 0
    for first_line, lines, is_terminated in _split_lines(blocks, layout.first_line, label):
        # Truncation inside the last value leaves a valid row, so only the header reveals it.
        if not is_terminated and row_count + 1 < (layout.n_rows or 0):
            raise MorphDBError(
                f"{label}, line {first_line}: the file ends mid-line, in row {row_count + 1:,} of "
                f"the {layout.n_rows:,} in its header. Download it again, or correct the header."
            )
        plain = layout.dialect.is_plain and _parse_plain_lines(lines, first_line, layout)
        for batch in [plain] if plain else _parse_lines(lines, first_line, layout, label):
            row_count += len(batch.words)
            yield batch


def _split_lines(
    blocks: Iterable[bytes], first_line: int, label: str
) -> Iterator[tuple[int, list[bytes], bool]]:
    """Yield (number of the first line, lines, whether a newline terminates the last line)."""
    partial_line = b""
    for block in blocks:
        if len(block) >= BLOCK_BYTES and block.isspace():
            raise MorphDBError(
                f"{label}, line {first_line}: megabytes of whitespace. Check the file's integrity."
            )
        lines = block.split(b"\n")
        lines[0] = partial_line + lines[0]
        if max(map(len, lines)) > MAX_LINE_BYTES:
            raise create_line_length_error(label, first_line + lines.index(max(lines, key=len)))
        partial_line = lines.pop()
        if lines:
            yield first_line, lines, True
        first_line += len(lines)
    if partial_line.strip():
        yield first_line, [partial_line], False


def _parse_plain_lines(lines: list[bytes], first_line: int, layout: Layout) -> VectorBatch | None:
    """Return the rows by a fast path, or None unless all are valid and use single spaces."""
    tokens: list[bytes] = []
    value_texts: list[bytes] = []
    for line in lines:
        token, _, value_text = line.rstrip().partition(b" ")
        if not value_text or token.split() != [token]:
            return None
        tokens.append(token)
        value_texts += value_text, b"nan"
    # A NaN sentinel after each row is cheaper than counting the row's fields.
    values = _parse_floats(value_texts)
    if len(values) != len(lines) * (layout.dim + 1):
        return None
    vectors = values.reshape(-1, layout.dim + 1)[:, :-1]
    if np.isnan(vectors).any():
        return None
    words = list(map(layout.dialect.decode_word, tokens))
    return VectorBatch(words, vectors, range(first_line, first_line + len(lines)))


def _parse_lines(
    lines: list[bytes], first_line: int, layout: Layout, label: str
) -> Iterator[VectorBatch]:
    """Yield the rows before the first invalid line, then raise the error for that line."""
    tokens, value_texts, line_numbers = [], [], []
    error_line = None
    for line_number, line in enumerate(lines, first_line):
        token, fields = layout.dialect.split_row(line, layout.dim)
        if token is None and not fields:
            continue
        if token is None or _contains_values(token, layout):
            error_line = line_number
            break
        tokens.append(token)
        value_texts.append(layout.dialect.join_values(fields))
        line_numbers.append(line_number)
    vectors = _parse_floats(value_texts).reshape(-1, layout.dim)
    if len(invalid_rows := np.flatnonzero(np.isnan(vectors).any(axis=1))):
        valid_count = invalid_rows[0]
        error_line = line_numbers[valid_count]
        tokens, vectors = tokens[:valid_count], vectors[:valid_count]
    yield VectorBatch(list(map(layout.dialect.decode_word, tokens)), vectors, line_numbers)
    if error_line is not None:
        cause = _describe_invalid_line(lines[error_line - first_line], layout)
        raise MorphDBError(
            f"{label}, line {error_line}: {cause}. "
            "Correct or remove the line, or download the file again if it is truncated."
        )


def _contains_values(token: bytes, layout: Layout) -> bool:
    """Return whether `token` includes values, due to a missing newline or an extra CSV field."""
    separator = layout.dialect.separator
    if separator and not token.endswith(b'"') and TRAILING_FLOAT.search(token):
        return separator in token
    fields = token.split(separator)[1:]
    return sum(bool(NUMBER.fullmatch(field)) for field in fields) >= max(layout.dim - 1, 2)


def _parse_floats(value_texts: list[bytes]) -> Array:
    """Return all space-separated fields as one float32 array, with NaN for non-numeric ones."""
    # One long column parses faster than `dim` short ones. The header also prevents polars from
    # interpreting the first bytes as a byte order mark or a compression signature.
    frame = pl.read_csv(
        b" ".join([b"value", *value_texts, b""]),
        eol_char=" ",
        separator="\n",
        quote_char=None,
        schema={"value": pl.Float32},
        ignore_errors=True,
    )
    return frame.to_series().to_numpy()


def _describe_invalid_line(line: bytes, layout: Layout) -> str:
    dim = layout.dim
    token, fields = layout.dialect.split_row(line, dim)
    if token is None:
        prefix = line.strip()[:40].decode(errors="replace")
        return f"expected a word and {dim} values, but found {len(fields)} fields in {prefix!r}"
    if _contains_values(token, layout):
        return f"more than {dim} values; the line may contain two rows"
    is_invalid = np.isnan(_parse_floats([layout.dialect.join_values(fields)]))
    field = fields[int(is_invalid.argmax())][:40].decode(errors="replace")
    return f"expected a word and {dim} values, but {field!r} is not a number"


def _parse_binary(blocks: Iterable[bytes], layout: Layout, label: str) -> Generator[VectorBatch]:
    """Yield the records in `blocks`: each is a word, a space and `layout.dim` float32 values."""
    row_count, remainder = 0, b""
    for block in blocks:
        tokens, vectors, remainder = _split_records(remainder + block, 4 * layout.dim)
        words = [token.decode("utf-8", "surrogateescape") for token in tokens]
        yield VectorBatch(words, np.frombuffer(vectors, "<f4").reshape(-1, layout.dim))
        row_count += len(tokens)
        if len(remainder) > MAX_WORD_BYTES + 4 * layout.dim:
            break
    if len(remainder) >= MAX_WORD_BYTES and b" " not in remainder[:MAX_WORD_BYTES]:
        raise MorphDBError(
            f"{label}, row {row_count + 1}: the word is longer than the limit of "
            f"{MAX_WORD_BYTES >> 10} KiB. Remove the row, or download the file again if corrupt."
        )
    if remainder.strip() or len(remainder) > MAX_WORD_BYTES:
        raise MorphDBError(
            f"{label}, row {row_count + 1}: expected a word and {layout.dim} float32 values. The "
            "file is truncated or corrupt, or its header is wrong; download or export it again."
        )


def _split_records(data: bytes, vector_size: int) -> tuple[list[bytes], bytes, bytes]:
    """Return the tokens and vector bytes of the complete records in `data`, and the remainder."""
    view = memoryview(data)
    tokens, vectors = [], []
    offset = 0
    while (space_offset := data.find(b" ", offset, offset + MAX_WORD_BYTES)) >= 0:
        end = space_offset + 1 + vector_size
        # The original word2vec tool ends each record with a newline; gensim doesn't.
        token = data[offset:space_offset].lstrip(b"\r\n")
        # These bytes occur in floats but never in words, so they indicate misalignment.
        if end > len(data) or b"\n" in token or b"\0" in token:
            break
        tokens.append(token)
        vectors.append(view[space_offset + 1 : end])
        offset = end
    return tokens, b"".join(vectors), data[offset:]
