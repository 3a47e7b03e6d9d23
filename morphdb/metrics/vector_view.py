"""Read access to a model's words and vectors, independent of where the vectors are stored."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from morphdb.metrics.word_index import WordIndex
from morphdb.models.embedding import Array


@dataclass(frozen=True)
class VectorView:
    index: WordIndex
    get_vectors: Callable[[Array], Array]  # (n,) rows of `index` -> (n, dim)
    iter_blocks: Callable[[], Iterator[Array]]  # the vectors of all rows, in row order

    @classmethod
    def from_array(cls, index: WordIndex, vectors: Array) -> VectorView:
        return cls(index, vectors.__getitem__, lambda: iter([vectors]))

    def transform_vectors(self, function: Callable[[Array], Array]) -> VectorView:
        """Return a view that applies `function` to every (n, dim) array when the array is read."""
        return VectorView(
            self.index,
            lambda rows: function(self.get_vectors(rows)),
            lambda: map(function, self.iter_blocks()),
        )
