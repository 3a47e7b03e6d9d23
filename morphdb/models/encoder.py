"""The interface of a model that computes a vector for any word."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import ClassVar, NamedTuple

from morphdb.errors import EncoderUnavailableError, MorphDBError
from morphdb.models.embedding import Array
from morphdb.progress import Progress

DEFAULT_OUTPUT = "vectors"
BASELINE_OUTPUT = "twin"  # the stored name of the untrained baseline's output


@dataclass(frozen=True)
class EncoderOutput:
    """Vectors for a batch of the requested words. A word that is in no batch is missing."""

    words: Sequence[str]
    vectors: Mapping[str, Array]  # by output name: float32, finite, shape (len(words), dim)
    # Words with equal keys are one input to the model, as `Haus` and `haus` are to an uncased one.
    # The key of a word in the model's vocabulary is that word. None if there is no tokenizer.
    token_keys: Sequence[str] | None = None
    token_boundaries: Sequence[Sequence[int]] | None = None  # character offsets in each word


class TextSpans(NamedTuple):
    """A sentence as it is written, and the (start, end) character offsets of words in it."""

    text: str
    spans: Sequence[tuple[int, int]]


@dataclass(frozen=True)
class SpanOutput:
    """Vectors for a batch of the requested spans. A span that is in no batch is missing."""

    indices: Array  # into the spans of all requested texts, concatenated in order
    vectors: Mapping[str, Array]  # by output name: float32, finite, shape (len(indices), dim)


class Encoder(ABC):
    """A function from words to vectors. Every failure is a `MorphDBError`.

    Commands read the class attributes without running the encoder, so the module of a subclass
    must import NumPy, polars and torch lazily.
    """

    kind: ClassVar[str]  # stored in `EncoderSpec.kind`
    # Increment when the kind returns other vectors than before, so that stored ones are checked.
    version: ClassVar[int] = 1
    reads_context: ClassVar[bool] = False  # it implements `encode_spans` for its numbered outputs
    has_word_list: ClassVar[bool] = False  # the stored rows are a language's words, not tokens
    strips_reading_aids: ClassVar[bool] = False  # stress and vowel marks would fragment a word
    has_checkpoint: ClassVar[bool] = False  # the spec's options identify a `Checkpoint`
    is_input_embedding: ClassVar[bool] = False  # a transformer without its layers
    learns_spelling: ClassVar[bool] = False  # morphdb trained its subword vectors
    is_persistent: ClassVar[bool] = True  # `open_encoder` can restore it from its spec
    is_portable: ClassVar[bool] = False  # the spec refers to no file, so an export can contain it
    device: str | None = None  # the torch device to run on; None selects the best one

    @abstractmethod
    def encode_words(
        self, words: Sequence[str], outputs: Collection[str], progress: Progress
    ) -> Iterator[EncoderOutput]:
        """Yield the named `outputs` for distinct `words`, in any order and in bounded batches."""

    def encode_spans(
        self, texts: Sequence[TextSpans], outputs: Collection[str], pooling: str, progress: Progress
    ) -> Iterator[SpanOutput]:
        """Yield the named `outputs` for each span in its sentence, in any order and in batches.

        `pooling` selects a span's last or first subword, or the mean of its subwords.
        """
        raise NotImplementedError


def filter_zero_vectors(batch: EncoderOutput, label: str) -> Iterator[EncoderOutput]:
    """Yield `batch` without the words that have a zero vector, unless no word remains.

    Raise if a vector is not finite. `label` names the encoder in the error.
    """
    import numpy as np

    is_nonzero = np.ones(len(batch.words), bool)
    for vectors in batch.vectors.values():
        if not (is_finite := np.isfinite(vectors).all(axis=1)).all():
            word = batch.words[int(is_finite.argmin())]
            raise MorphDBError(
                f"{label} returned a vector for {word[:60]!r} that contains NaN, infinity or a "
                "value too large for float32. Repair or remove the model."
            )
        is_nonzero &= vectors.any(axis=1)
    if is_nonzero.any():
        yield EncoderOutput(
            list(compress(batch.words, is_nonzero)),
            {output: vectors[is_nonzero] for output, vectors in batch.vectors.items()},
            batch.token_keys and list(compress(batch.token_keys, is_nonzero)),
            batch.token_boundaries and list(compress(batch.token_boundaries, is_nonzero)),
        )


def validate_fingerprint(source: object, expected: str, actual: str) -> None:
    """Raise unless `source` has the `expected` fingerprint. `actual` is empty if it is missing."""
    if actual != expected:
        cause = "has changed since it was ingested" if actual else "no longer exists"
        raise EncoderUnavailableError(
            f"{source} {cause}, so the model can't encode new words. Restore the original, "
            "ingest the model again from its current path, or remove the model."
        )
