"""The state of an untrained baseline: what its vectors are computed from, without any checkpoint.

A state is stored in the study and in every export. The tags and field names are part of both
formats. A state may come from any file, so decoding validates it.
"""

from collections.abc import Sequence
from compression import zstd
from typing import Annotated

import msgspec
import numpy as np

from morphdb.errors import MorphDBError
from morphdb.models.embedding import MAX_DIM, Array
from morphdb.models.encoders.untrained_baseline import average_rows, generate_random_rows

MAX_STATE_BYTES = 2 << 30  # after decompression
QUANTISED_TYPE = np.dtype("<i2")  # rounding changes a cosine by about 1e-6

type Dimension = Annotated[int, msgspec.Meta(ge=1, le=MAX_DIM)]
type Index = Annotated[int, msgspec.Meta(ge=0, lt=1 << 31)]
type TagCount = tuple[Index, str, Annotated[int, msgspec.Meta(ge=1, lt=1 << 48)]]


class TokenBaseline(msgspec.Struct, tag="tokens"):
    """The baseline of input embeddings: a word's vector is the mean of its tokens' random rows."""

    dim: Dimension
    words: list[str]
    token_ids: list[list[Index]]

    def __post_init__(self) -> None:
        if len(self.token_ids) != len(self.words):
            raise ValueError(f"{len(self.token_ids)} token lists for {len(self.words)} words")

    def get_vectors(self, rows: Array) -> Array:
        id_lists = [self.token_ids[row] for row in rows.tolist()]
        return average_rows(id_lists, lambda ids: generate_random_rows(ids, self.dim))


class TableBaseline(msgspec.Struct, tag="table"):
    """The quantised outputs of an untrained network, which can't be computed without it."""

    dim: Dimension
    words: list[str]
    values: bytes  # QUANTISED_TYPE, shape (len(words), dim)
    scales: bytes  # float32, one for each word

    def __post_init__(self) -> None:
        scales = np.frombuffer(self.scales, "<f4")
        value_bytes = len(self.words) * self.dim * QUANTISED_TYPE.itemsize
        if (len(self.values), len(scales)) != (value_bytes, len(self.words)):
            raise ValueError(f"the arrays don't have {len(self.words)} rows")
        if not (np.abs(scales) < 1e30).all():
            raise ValueError("a scale is too large or not a number")

    @classmethod
    def from_blocks(cls, dim: int, blocks: Sequence[tuple[Sequence[str], Array]]) -> TableBaseline:
        """Return the table of `blocks`, each of which has words and their vectors."""
        values, scales = [], []
        for _, vectors in blocks:
            steps = np.abs(vectors).max(axis=1, initial=1e-20) / np.iinfo(QUANTISED_TYPE).max
            values.append((vectors / steps[:, None]).round().astype(QUANTISED_TYPE).tobytes())
            scales.append(steps.astype("<f4").tobytes())
        words = [word for block_words, _ in blocks for word in block_words]
        return cls(dim, words, b"".join(values), b"".join(scales))

    def get_vectors(self, rows: Array) -> Array:
        values = np.frombuffer(self.values, QUANTISED_TYPE).reshape(-1, self.dim)
        return values[rows] * np.frombuffer(self.scales, "<f4")[rows, None]


class AdaptedBaseline(msgspec.Struct, tag="adapted", kw_only=True):
    """The inputs of an adaptation, with a parent that was never trained.

    Its vectors would be as large as the model, so they are computed for the requested words only.
    """

    dim: Dimension  # of the parent
    words: list[str]  # the parent's, in row order
    parent: TokenBaseline | TableBaseline | AdaptedBaseline | None  # None: random vectors
    is_parent_standardized: bool
    related_words: list[tuple[str, str]]
    examples: list[list[TagCount]]  # for each tagger: row, tag and count, sorted
    seed: Annotated[int, msgspec.Meta(ge=0)]

    def __post_init__(self) -> None:
        if not (self.examples and all(len({tag for _, tag, _ in e}) > 1 for e in self.examples)):
            raise ValueError("a tagger has fewer than 2 tags")
        if max(row for tags in self.examples for row, _, _ in tags) >= len(self.words):
            raise ValueError(f"an example is outside the {len(self.words)} words")


type Baseline = TokenBaseline | TableBaseline | AdaptedBaseline


def encode_baseline(baseline: Baseline) -> bytes:
    options: dict[int, int] = {zstd.CompressionParameter.checksum_flag: 1}
    return zstd.compress(msgspec.msgpack.encode(baseline), options=options)


def decode_baseline(state: bytes) -> Baseline:
    try:
        decompressor = zstd.ZstdDecompressor()
        content = decompressor.decompress(state, MAX_STATE_BYTES)
        if not decompressor.eof:
            raise ValueError("the data is truncated or too large")
        return msgspec.msgpack.decode(content, type=Baseline)
    except (zstd.ZstdError, msgspec.DecodeError, ValueError, RecursionError) as error:
        raise MorphDBError(
            f"The model's untrained baseline is corrupt, or was written by a newer morphdb "
            f"({error}). Export the model again, or upgrade morphdb."
        ) from error
