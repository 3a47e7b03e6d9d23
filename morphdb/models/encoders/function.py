"""An encoder that calls a Python function from a list of words to a matrix."""

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

from morphdb.errors import MorphDBError
from morphdb.models.embedding import Array, validate_shape
from morphdb.models.encoder import DEFAULT_OUTPUT, Encoder, EncoderOutput, filter_zero_vectors
from morphdb.progress import Progress

WORDS_PER_CALL = 256
REMEDY = "It must take a list of words and return one numeric row per word, zeros if unknown."


class FunctionEncoder(Encoder):
    kind = "function"
    is_persistent = False

    def __init__(self, function: Callable[[list[str]], Any]) -> None:
        self._function = function
        self._label = f"The function {getattr(function, '__name__', type(function).__name__)}"
        self._dim = 0  # set by the first call

    def __eq__(self, other: object) -> bool:
        return isinstance(other, FunctionEncoder) and self._function == other._function

    def encode_words(
        self, words: Sequence[str], outputs: Collection[str], progress: Progress
    ) -> Iterator[EncoderOutput]:
        for start in range(0, len(words), WORDS_PER_CALL):
            progress.step("Encoding words", start, len(words))
            batch = words[start : start + WORDS_PER_CALL]
            vectors = {DEFAULT_OUTPUT: self._call_function(batch)}
            yield from filter_zero_vectors(EncoderOutput(batch, vectors), self._label)

    def _call_function(self, words: Sequence[str]) -> Array:
        """Return the validated result for `words` as float32, with shape (len(words), dim)."""
        import numpy as np

        try:
            result = self._function(list(words))
        except Exception as error:
            raise MorphDBError(
                f"{self._label} raised {type(error).__name__}: {error}, for the batch of "
                f"{len(words):,} words that starts with {words[0][:60]!r}. {REMEDY}"
            ) from error
        try:
            is_row_list = isinstance(result, Iterator | list | tuple)
            matrix = np.asarray([*map(_to_dense, result)] if is_row_list else _to_dense(result))
        except Exception as error:  # rows of different lengths, or an error inside a generator
            raise MorphDBError(f"{self._label} returned no matrix ({error}). {REMEDY}") from error
        if matrix.ndim != 2 or len(matrix) != len(words) or matrix.dtype.kind not in "fiub":
            actual = f"{matrix.dtype} of shape {matrix.shape}" if matrix.ndim else repr(result)[:60]
            raise MorphDBError(f"{self._label} returned {actual} for {len(words)} words. {REMEDY}")
        validate_shape(self._label, *matrix.shape)
        self._dim = self._dim or matrix.shape[1]
        if matrix.shape[1] != self._dim:
            raise MorphDBError(
                f"{self._label} returned vectors of dimension {matrix.shape[1]:,}; expected "
                f"{self._dim:,}, as in its first call. All vectors must have the same dimension."
            )
        with np.errstate(over="ignore"):
            return matrix.astype(np.float32)


def _to_dense(values: Any) -> Any:
    if hasattr(values, "detach"):  # a torch tensor, of any dtype and on any device
        return values.detach().cpu().float().numpy()
    return values.toarray() if hasattr(values, "toarray") else values
