"""The stored states of untrained baselines."""

from compression import zstd

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from morphdb.errors import MorphDBError
from morphdb.models import baseline_state
from morphdb.models.baseline_state import (
    TableBaseline,
    TokenBaseline,
    decode_baseline,
    encode_baseline,
)
from morphdb.models.encoders.untrained_baseline import (
    TOKEN_IDS_OUTPUT,
    pool_subwords,
    unpack_token_ids,
)

TOKENS = {"type": "tokens", "dim": 2, "words": ["a"], "token_ids": [[0]]}
TABLE = {"type": "table", "dim": 2, "words": ["a"], "values": bytes(4), "scales": bytes(4)}
ADAPTED = {"type": "adapted", "dim": 2, "words": ["a", "b"], "parent": TOKENS, "seed": 0} | {
    "is_parent_standardized": False,
    "related_words": [],
    "examples": [[(0, "X", 1), (1, "Y", 1)]],
}


def encode_fields(fields):
    return zstd.compress(msgspec.msgpack.encode(fields))


@given(st.lists(st.lists(st.integers(0, 2**24 - 1), min_size=1, max_size=5), max_size=6))
def test_token_baseline_reproduces_the_encoder_output_exactly(id_lists):
    outputs = pool_subwords(id_lists, ["twin", TOKEN_IDS_OUTPUT], None, 6)
    token_ids = unpack_token_ids(outputs[TOKEN_IDS_OUTPUT])
    assert token_ids == id_lists
    baseline = decode_baseline(encode_baseline(TokenBaseline(6, ["w"] * len(id_lists), token_ids)))
    assert np.array_equal(baseline.get_vectors(np.arange(len(id_lists))), outputs["twin"])


def test_table_baseline_keeps_the_relative_precision_of_each_row():
    scales = np.array([[1e-8], [1], [0], [1e8]], np.float32)
    vectors = scales * np.random.default_rng(0).standard_normal((4, 16), np.float32)
    table = TableBaseline.from_blocks(16, [("ab", vectors[:2]), ("cd", vectors[2:])])
    decoded = decode_baseline(encode_baseline(table))
    assert decoded.words == list("abcd")
    assert (np.abs(decoded.get_vectors(np.arange(4)) - vectors) <= 1e-4 * scales).all()


@pytest.mark.parametrize(
    ("valid", "change"),
    [
        (TOKENS, {"type": "from a later version"}),
        (TOKENS, {"dim": 0}),
        (TOKENS, {"token_ids": []}),
        (TOKENS, {"token_ids": [[-1]]}),
        (TABLE, {"values": bytes(2)}),
        (TABLE, {"scales": np.float32("nan").tobytes()}),
        (ADAPTED, {"examples": []}),
        (ADAPTED, {"examples": [[(0, "X", 1), (2, "Y", 1)]]}),
        (ADAPTED, {"parent": TOKENS | {"words": []}}),
    ],
)
def test_decode_baseline_rejects_inconsistent_fields(valid, change):
    assert decode_baseline(encode_fields(valid)).dim == 2
    with pytest.raises(MorphDBError, match=r"baseline is corrupt.*Export the model again"):
        decode_baseline(encode_fields(valid | change))


def test_decode_baseline_rejects_damaged_or_oversized_data(monkeypatch):
    state = encode_baseline(TokenBaseline(2, ["walked"], [[7]]))
    for damaged in b"", state[:-1], state.replace(b"walked", b"talked"):
        with pytest.raises(MorphDBError, match="corrupt"):
            decode_baseline(damaged)
    monkeypatch.setattr(baseline_state, "MAX_STATE_BYTES", 10)
    with pytest.raises(MorphDBError, match="too large"):
        decode_baseline(state)
