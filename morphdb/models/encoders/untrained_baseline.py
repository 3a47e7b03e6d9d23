"""Mean pooling of subword vectors, and the random vectors of an untrained baseline."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from itertools import chain, islice

import numpy as np

from morphdb.models.embedding import Array
from morphdb.models.encoder import BASELINE_OUTPUT

TOKEN_IDS_OUTPUT = "token ids"  # each id plus 1, padded with zeros; exact in float32 below 2**24

type RowGetter = Callable[[Array], Array]  # from distinct, ascending ids to their vectors


def average_rows(id_lists: Sequence[Sequence[int]], get_rows: RowGetter) -> Array:
    """Return the float32 mean of the rows of each id list, or zeros for an empty list."""
    from scipy.sparse import csr_array

    lengths = np.array([len(ids) for ids in id_lists], np.int64)
    ids, columns = np.unique(np.fromiter(chain.from_iterable(id_lists), int), return_inverse=True)
    ones = np.ones(len(columns), np.float32)
    counts = csr_array((ones, columns, np.r_[0, lengths.cumsum()]), (len(id_lists), len(ids)))
    sums = counts @ np.asarray(get_rows(ids), np.float32)
    return sums / np.maximum(lengths, 1, dtype=np.float32)[:, None]


def pool_subwords(
    id_lists: Sequence[Sequence[int]], outputs: Collection[str], get_rows: RowGetter, dim: int
) -> dict[str, Array]:
    """Return each output's mean vectors. The baseline averages random rows for the same ids."""
    getters = {BASELINE_OUTPUT: partial(generate_random_rows, dim=dim)}
    return {
        output: _pack_token_ids(id_lists)
        if output == TOKEN_IDS_OUTPUT
        else average_rows(id_lists, getters.get(output, get_rows))
        for output in outputs
    }


def _pack_token_ids(id_lists: Sequence[Sequence[int]]) -> Array:
    lengths = np.array([len(ids) for ids in id_lists], np.int64)
    packed = np.zeros((len(id_lists), lengths.max(initial=1)), np.float32)
    is_token = np.arange(packed.shape[1]) < lengths[:, None]
    packed[is_token] = np.fromiter(chain.from_iterable(id_lists), int) + 1
    return packed


def unpack_token_ids(packed: Array) -> list[list[int]]:
    """Return the id lists of a TOKEN_IDS_OUTPUT."""
    ids = iter((packed[packed > 0].astype(np.int64) - 1).tolist())
    return [list(islice(ids, length)) for length in np.count_nonzero(packed, axis=1).tolist()]


def generate_random_rows(ids: Array, dim: int) -> Array:
    """Return independent float32 values with mean 0 and variance 1, with shape (len(ids), dim).

    A row is a SplitMix64 hash of its id, so it is equal in every process and version.
    """
    n_hashes = -(-dim // 4)
    bits = ids.astype(np.uint64)[:, None] * np.uint64(n_hashes) + np.arange(n_hashes, dtype="u8")
    bits = (bits + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return bits.astype("<u8").view("<i2")[:, :dim] * np.float32(3**0.5 / 2**15)
