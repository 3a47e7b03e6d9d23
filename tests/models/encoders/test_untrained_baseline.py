"""Mean pooling, and the hashed random rows of untrained baselines."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from morphdb.models.encoders.untrained_baseline import average_rows, generate_random_rows

MATRIX = np.random.default_rng(0).normal(size=(300, 8)).astype(np.float32)


def test_random_rows_are_standardised_and_uncorrelated():
    rows = generate_random_rows(np.arange(1000), 301)
    assert abs(rows.mean()) < 0.01
    assert abs(rows.std() - 1) < 0.01
    assert np.abs(np.triu(np.corrcoef(rows), 1)).max() < 6 / 301**0.5
    assert np.abs(np.triu(np.corrcoef(rows.T), 1)).max() < 6 / 1000**0.5


def test_random_rows_match_splitmix64():
    # SplitMix64's first output for seed 0 is 0xE220A8397B1DCDAF. Stored baselines depend on it.
    expected = np.array([0xCDAF, 0x7B1D, 0xA839, 0xE220], np.uint16).view(np.int16)
    assert generate_random_rows(np.arange(1), 4)[0] == pytest.approx(expected * 3**0.5 / 2**15)


@given(st.lists(st.lists(st.integers(0, 299), max_size=5), max_size=8))
def test_average_rows_matches_reference_loop(id_lists):
    expected = np.reshape([MATRIX[ids].sum(axis=0) / max(1, len(ids)) for ids in id_lists], (-1, 8))
    np.testing.assert_allclose(average_rows(id_lists, MATRIX.__getitem__), expected, atol=1e-6)
