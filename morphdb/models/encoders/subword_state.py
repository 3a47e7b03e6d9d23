"""The stored state of a subword encoder: its blocks, quantised, in an `.npz` archive."""

import io
from collections.abc import Sequence
from itertools import pairwise
from zipfile import BadZipFile, ZipFile

import numpy as np
import polars as pl

from morphdb.errors import MorphDBError
from morphdb.models.embedding import MAX_DIM, Array
from morphdb.models.encoders.subwords import SCHEMES, SubwordBlock, SubwordVocabulary
from morphdb.models.metadata import EncoderSpec

MAX_VECTOR_BYTES = 64 << 20  # the state must fit in a Parquet file's metadata
MAX_STATE_BYTES = 2 * MAX_VECTOR_BYTES  # including the subword strings


def create_subword_spec(
    blocks: Sequence[SubwordBlock], *, dtype: type[np.integer] = np.int16
) -> EncoderSpec:
    """Return the spec that stores `blocks`, quantised to `dtype`.

    Above MAX_VECTOR_BYTES, every block keeps the same fraction of its most frequent subwords.
    """
    n_bytes = np.dtype(dtype).itemsize * sum(block.vectors.size for block in blocks)
    fraction = MAX_VECTOR_BYTES / max(n_bytes, MAX_VECTOR_BYTES)
    arrays: dict[str, Array] = {}
    for index, block in enumerate(blocks):
        n_rows = int(fraction * len(block.vocabulary))
        subwords, vectors = block.vocabulary.subwords.head(n_rows), block.vectors[:n_rows]
        scales = np.abs(vectors).max(axis=1, initial=1e-20) / np.iinfo(dtype).max
        scaled = vectors / scales[:, None]
        arrays |= {
            f"{index}-scheme": np.array(block.vocabulary.scheme),
            f"{index}-length": np.array(block.norm or 0.0),
            f"{index}-letters": np.frombuffer("".join(subwords).encode(), np.uint8),
            f"{index}-sizes": subwords.str.len_chars().to_numpy(),
            f"{index}-vectors": scaled.round(out=scaled).astype(dtype),
            f"{index}-steps": scales,
        }
    np.savez(state := io.BytesIO(), allow_pickle=False, **arrays)
    return EncoderSpec(kind="subwords", state=state.getvalue())


def load_blocks(state: bytes) -> list[SubwordBlock]:
    """Return the blocks in `state`, which is validated because it may come from any file."""
    try:
        with ZipFile(io.BytesIO(state)) as archive:
            is_encoded = any(f.compress_type or f.flag_bits & 1 for f in archive.infolist())
        if is_encoded or len(state) > MAX_STATE_BYTES:
            raise ValueError("the archive is compressed, encrypted or too large")
        with np.load(io.BytesIO(state), allow_pickle=False) as arrays:
            n_blocks = sum(name.endswith("-scheme") for name in arrays)
            blocks = [_load_block(arrays, index) for index in range(n_blocks)]
        if not 1 <= sum(block.vectors.shape[1] for block in blocks) <= MAX_DIM:
            raise ValueError(f"the dimension is not between 1 and {MAX_DIM}")
    except (ValueError, KeyError, TypeError, EOFError, MemoryError, BadZipFile) as error:
        raise MorphDBError(
            "The model's subword vectors are corrupt, or were written by a newer morphdb. "
            "Export the model again, or upgrade morphdb."
        ) from error
    return blocks


def _load_block(arrays: np.lib.npyio.NpzFile, index: int) -> SubwordBlock:
    scheme, norm = str(arrays[f"{index}-scheme"]), float(arrays[f"{index}-length"])
    text = arrays[f"{index}-letters"].tobytes().decode()
    bounds = pairwise([0, *arrays[f"{index}-sizes"].cumsum()])
    subwords = pl.Series([text[start:end] for start, end in bounds], dtype=pl.String)
    quantised, scales = arrays[f"{index}-vectors"], arrays[f"{index}-steps"]
    if not (
        scheme in SCHEMES
        and 0 <= norm < 1e6
        and quantised.dtype in (np.int8, np.int16)
        and (quantised.ndim, scales.ndim) == (2, 1)
        and len(quantised) == len(scales) == len(subwords) == subwords.n_unique()
        and (np.abs(scales) < 1e6).all()
    ):
        raise ValueError(
            f"block {index} has {len(subwords)} subwords, {quantised.dtype} vectors of shape "
            f"{quantised.shape} and scales of shape {scales.shape}; expected one int8 or int16 row "
            "and one finite scale for each distinct subword"
        )
    vectors = quantised * scales.astype(np.float32)[:, None]
    return SubwordBlock(SubwordVocabulary(scheme, subwords), vectors, norm or None)
