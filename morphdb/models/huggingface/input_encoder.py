"""The encoder of a transformer's input embedding matrix, which needs no torch."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from morphdb.models.encoder import Encoder, EncoderOutput
from morphdb.models.huggingface.checkpoint import Checkpoint
from morphdb.models.metadata import EncoderSpec
from morphdb.progress import Progress


class InputEmbeddingEncoder(Encoder):
    kind = "input table"
    version = 2
    strips_reading_aids = has_checkpoint = is_input_embedding = True

    def __init__(self, spec: EncoderSpec) -> None:
        self._checkpoint = Checkpoint.from_options(spec.options)
        self._matrix: Any = None  # an InputEmbeddingMatrix, loaded on first use

    def encode_words(
        self, words: Sequence[str], outputs: Collection[str], progress: Progress
    ) -> Iterator[EncoderOutput]:
        from morphdb.models.huggingface.input_embeddings import InputEmbeddingMatrix

        self._matrix = self._matrix or InputEmbeddingMatrix(self._checkpoint, progress)
        yield from self._matrix.embed_words(words, outputs, progress)
