import numpy as np
from support.vectors import make_index

from morphdb.metrics.vector_view import VectorView


def test_transform_vectors_composes_on_rows_and_blocks():
    view = VectorView.from_array(make_index(["a", "b"]), np.array([[1.0], [2.0]]))
    transformed = view.transform_vectors(lambda vectors: vectors + 1).transform_vectors(np.square)
    assert transformed.index is view.index
    assert transformed.get_vectors(np.array([1, 0])).tolist() == [[9], [4]]
    for _ in range(2):  # each call starts a new iterator
        assert np.concatenate(list(transformed.iter_blocks())).tolist() == [[4], [9]]
    assert view.get_vectors(np.array([1])).tolist() == [[2]]
