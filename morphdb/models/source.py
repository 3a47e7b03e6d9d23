"""The interface through which every kind of model is read: a source opens a reader of batches."""

import re
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass, field

from morphdb.models.embedding import Array
from morphdb.models.encoder import Encoder
from morphdb.models.metadata import ModelMetadata
from morphdb.progress import Progress

SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True)
class VectorBatch:
    """Consecutive rows of a model."""

    words: Sequence[str]  # before cleaning, invalid UTF-8 bytes are lone surrogates
    vectors: Array  # (len(words), dim); float32 after cleaning
    lines: Sequence[int] | None = None  # the line number of each row, in text formats
    aliases: Sequence[tuple[str, int]] = ()  # (additional word, row index in this batch)
    skipped: Sequence[tuple[str, str]] = ()  # (word, reason)


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    limit: int | None = None  # the maximum number of rows to read
    key_pattern: str | None = None  # a regular expression whose first group is the word
    allow_pickle: bool = False


@dataclass
class ModelReader:
    """One pass over a model. `metadata` is final from the first batch, and `notes` at the end."""

    batches: Iterable[VectorBatch] = ()
    metadata: ModelMetadata = field(default_factory=ModelMetadata)
    notes: list[str] = field(default_factory=list)  # repairs and warnings, one sentence each

    def iter_batches(self) -> Generator[VectorBatch]:
        """Yield the rows. Rows before an invalid one precede its error, so `limit` can avoid it."""
        yield from self.batches


@dataclass(frozen=True)
class ModelSource(ABC):
    """A model that has been located but not read."""

    name: str  # the default model name; empty for a model in memory
    source: str  # an absolute path, a hub name or a description
    fingerprint: str  # changes when the content changes
    encoder: Encoder | None = None  # set for a Python function, which no EncoderSpec can restore

    @abstractmethod
    def open(self, options: ReadOptions, progress: Progress) -> ModelReader:
        """Return a reader of unique NFC words with finite, nonzero float32 vectors."""
