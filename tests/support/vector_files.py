"""A small model in each word2vec format, and helpers that read a whole model into memory."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from morphdb.errors import MorphDBError
from morphdb.models.discovery import find_model
from morphdb.models.metadata import ModelMetadata
from morphdb.models.source import ReadOptions
from morphdb.progress import Progress

WORDS = ["walk", "walked", "Straße", "走"]
MATRIX = np.array([[0.1, -2, 3], [4, 5.5, -6e-7], [7, 0, 9e8], [-1, 0.25, 1 / 3]], np.float32)


@dataclass
class LoadedModel:
    words: list[str]
    vectors: np.ndarray
    aliases: dict[str, str]  # alias: the word of its row
    skipped: list[tuple[str, str]]
    notes: str  # one note per line
    metadata: ModelMetadata

    def assert_equal(self, words=WORDS, matrix=MATRIX) -> None:
        assert self.words == list(words), self.words
        assert self.vectors.shape == matrix.shape, self.vectors.shape
        assert self.vectors.tobytes() == matrix.astype(np.float32).tobytes(), self.vectors


class RecordingProgress(Progress):
    def __init__(self):
        self.messages, self.steps = [], []

    def say(self, message):
        self.messages.append(message)

    def step(self, task, done=0, total=None):
        self.steps.append((task, done, total))


def read_model(spec, progress=None, **options) -> LoadedModel:
    reader = find_model(spec).open(ReadOptions(**options), progress or Progress())
    batches = list(reader.iter_batches())
    assert all(batch.vectors.dtype == np.float32 for batch in batches)
    return LoadedModel(
        [word for batch in batches for word in batch.words],
        np.concatenate([batch.vectors for batch in batches] or [np.empty((0, 0), np.float32)]),
        {alias: batch.words[row] for batch in batches for alias, row in batch.aliases},
        [entry for batch in batches for entry in batch.skipped],
        "\n".join(reader.notes),
        reader.metadata,
    )


def get_read_error(spec, **options) -> str:
    """Return the message of the MorphDBError that reading `spec` must raise."""
    with pytest.raises(MorphDBError) as error:
        read_model(spec, **options)
    return str(error.value)


def write_file(path: Path, content: bytes) -> Path:
    path.write_bytes(content)
    return path


def format_text(words=WORDS, matrix=MATRIX, *, header=True) -> bytes:
    lines = [" ".join([word, *map(str, row)]) for word, row in zip(words, matrix, strict=True)]
    return (b"%d %d\n" % matrix.shape if header else b"") + "\n".join([*lines, ""]).encode()


def format_binary(words=WORDS, matrix=MATRIX, *, end=b"\n") -> bytes:
    records = [
        word.encode("utf-8", "surrogateescape") + b" " + row.tobytes() + end
        for word, row in zip(words, matrix, strict=True)
    ]
    return b"%d %d\n" % matrix.shape + b"".join(records)
