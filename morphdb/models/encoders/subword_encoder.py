"""The encoder of trained and adapted models."""

from collections.abc import Collection, Iterator, Sequence

from morphdb.models.embedding import split_row_ranges
from morphdb.models.encoder import Encoder, EncoderOutput
from morphdb.models.metadata import EncoderSpec
from morphdb.progress import Progress


class SubwordEncoder(Encoder):
    """An encoder that uses spelling alone, so a word's stored row takes precedence over it.

    A word is missing unless every block contains one of its subwords.
    """

    kind = "subwords"
    has_word_list = learns_spelling = is_portable = True

    def __init__(self, spec: EncoderSpec) -> None:
        from morphdb.models.encoders.subword_state import load_blocks

        self._blocks = load_blocks(spec.state or b"")

    def encode_words(
        self, words: Sequence[str], outputs: Collection[str], progress: Progress
    ) -> Iterator[EncoderOutput]:
        import numpy as np
        import polars as pl

        dim = sum(block.vectors.shape[1] for block in self._blocks)
        for rows in split_row_ranges(len(words), dim):
            batch = pl.Series(words[rows], dtype=pl.String)
            parts = [block.embed_words(batch) for block in self._blocks]
            is_known = np.all([part.any(axis=1) for part in parts], axis=0)
            progress.step("Summing subword vectors", rows.stop, len(words))
            if is_known.any():
                vectors = dict.fromkeys(outputs, np.hstack(parts)[is_known])
                yield EncoderOutput(batch.filter(is_known).to_list(), vectors)
