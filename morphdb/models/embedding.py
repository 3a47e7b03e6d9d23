"""An in-memory model, and the size limits that every reader enforces."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

from morphdb.errors import MorphDBError
from morphdb.models.metadata import ModelMetadata, TrainingData

if TYPE_CHECKING:
    from numpy.typing import NDArray

    type Array = NDArray[Any]
else:
    Array = Any  # avoids importing NumPy in commands that don't need it

MAX_ROWS = 100_000_000
MAX_DIM = 65_536
MAX_LINE_BYTES = 4 << 20
MAX_WORD_BYTES = 16 << 10
BLOCK_BYTES = 16 << 20  # the amount that is read and parsed at a time


class WordList(list[str]):
    """A model's words, which carry its metadata even when paired with other vectors."""

    def __init__(self, words: Iterable[str], metadata: ModelMetadata) -> None:
        super().__init__(words)
        self.metadata = metadata

    def __getitem__(self, index: Any) -> Any:
        selection = super().__getitem__(index)
        return WordList(selection, self.metadata) if isinstance(index, slice) else selection

    def copy(self) -> WordList:
        return self[:]


class Embedding(NamedTuple):
    """A model in memory: `vectors[i]`, of shape (dim,), is the vector of `words[i]`."""

    words: Sequence[str]
    vectors: Array

    @classmethod
    def from_metadata(
        cls, words: Iterable[str], vectors: Array, metadata: ModelMetadata
    ) -> Embedding:
        """Return an embedding with the fields of `metadata` that stay valid if `vectors` change."""
        provenance = replace(metadata, layer=None, revision=None, encoder=None)
        return cls(WordList(words, provenance), vectors)

    @property
    def metadata(self) -> ModelMetadata:
        return self.words.metadata if isinstance(self.words, WordList) else ModelMetadata()

    @property
    def shown(self) -> TrainingData:
        """The tagged words and pairs that the model or one of its ancestors was trained on."""
        return self.metadata.training_data

    def __repr__(self) -> str:
        shape = getattr(self.vectors, "shape", "?")
        return f"<Embedding of {len(self.words):,} words, shape {shape}>"


def validate_shape(label: str, n_rows: int, dim: int) -> None:
    """Raise an error that starts with `label` if `n_rows` or `dim` is outside the limits."""
    if not 1 <= dim <= MAX_DIM:
        raise MorphDBError(
            f"{label}: the vectors have dimension {dim:,}; expected 1 to {MAX_DIM:,}. "
            "Check that this is a model of word vectors."
        )
    if not 0 <= n_rows <= MAX_ROWS:
        raise MorphDBError(
            f"{label}: {n_rows:,} rows; expected at most {MAX_ROWS:,}. "
            "Check that the file isn't corrupt."
        )


def split_row_ranges(n_rows: int, dim: int) -> list[slice]:
    """Return consecutive row slices that each cover about BLOCK_BYTES of float32 vectors."""
    size = max(1, BLOCK_BYTES // (4 * max(dim, 16)))
    return [slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size)]
