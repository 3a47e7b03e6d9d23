"""A Python function as a model."""

import numpy as np
import pytest
from scipy.sparse import csr_array
from support.encoders import encode_words, read_metadata

from morphdb.errors import MorphDBError
from morphdb.models.discovery import find_model
from morphdb.models.encoders.function import WORDS_PER_CALL, FunctionEncoder
from morphdb.models.encoders.registry import open_encoder


def count_letters(words):
    return [[word.count("a"), word.count("b")] for word in words]


def make_tensor(words):
    torch = pytest.importorskip("torch")
    return torch.tensor(count_letters(words), dtype=torch.bfloat16, requires_grad=True)


FUNCTIONS = {
    "lists": count_letters,
    "tensor": make_tensor,
    "list of tensors": lambda words: list(make_tensor(words)),
    "iterator": lambda words: iter(np.array(count_letters(words), np.float16)),
    "sparse matrix": lambda words: csr_array(count_letters(words)),
}


@pytest.mark.parametrize("result_type", FUNCTIONS)
def test_encode_words_accepts_result_type_and_omits_zero_rows(result_type):
    encoder = FunctionEncoder(FUNCTIONS[result_type])
    vectors = encode_words(encoder, ["abb", "xyz", "a"]).vectors["vectors"]
    assert {word: row.tolist() for word, row in vectors.items()} == {"abb": [1, 2], "a": [1, 0]}


def test_function_source_has_encoder_that_spec_cannot_restore():
    source = find_model(count_letters)
    assert (source.name, source.source, source.fingerprint) == ("", "memory", "")
    assert source.encoder == FunctionEncoder(count_letters) != FunctionEncoder(make_tensor)
    with pytest.raises(MorphDBError, match="pass it again"):
        open_encoder(read_metadata(source).encoder)


def test_encode_words_passes_bounded_copies_of_word_list():
    batch_sizes = []

    def invert_argument(words):
        batch_sizes.append(len(words))
        words.reverse()
        return count_letters(words[::-1])

    words = tuple("a" * length for length in range(1, WORDS_PER_CALL + 3))
    encoded = encode_words(FunctionEncoder(invert_argument), words)
    assert encoded.get_matrix("vectors", words).tolist() == count_letters(words)
    assert batch_sizes == [WORDS_PER_CALL, 2]


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda words: 1 / 0, "raised ZeroDivisionError"),
        (lambda words: None, "returned None for 256 words"),
        (lambda words: dict.fromkeys(words, 1), "returned {"),
        (lambda words: words, r"returned <U\d+ of shape"),
        (lambda words: np.ones((3, len(words))), r"shape \(3, 256\) for 256 words"),
        (lambda words: np.ones((len(words), 0)), "dimension 0"),
        (lambda words: [[1] * len(word) for word in words], "returned no matrix"),
        (lambda words: np.ones((len(words), len(words))), "dimension 44; expected 256"),
        (lambda words: [[np.nan if word == "7" else 1] for word in words], "'7'.*NaN"),
        (lambda words: np.full((len(words), 2), 1e300), "too large"),
    ],
)
def test_encode_words_rejects_invalid_result(function, message):
    with pytest.raises(MorphDBError, match=message):
        encode_words(FunctionEncoder(function), [str(number) for number in range(300)])
