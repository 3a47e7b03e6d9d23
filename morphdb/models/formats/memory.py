"""Readers of in-memory models: (words, matrix) tuples, and gensim's objects and pickles."""

import hashlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from morphdb.errors import MorphDBError, require_gensim
from morphdb.models.embedding import Embedding, split_row_ranges, validate_shape
from morphdb.models.location import FileLocation
from morphdb.models.metadata_file import serialize_metadata
from morphdb.models.source import ModelReader, VectorBatch
from morphdb.progress import Progress


def convert_to_embedding(model: Any, label: str) -> Embedding:
    """Return a validated embedding for a (words, matrix) tuple, `KeyedVectors` or gensim model."""
    model = getattr(model, "wv", getattr(model, "kv", model))
    if hasattr(model, "index_to_key") and hasattr(model, "vectors"):
        # gensim allows integer keys, and pads with None where it allocated too many rows.
        keys = [str(key) for key in model.index_to_key if key is not None]
        model = keys, model.vectors[: len(keys)]
    if not isinstance(model, tuple) or len(model) != 2:
        raise MorphDBError(
            f"{label} is a {type(model).__name__}, not word vectors. A model is a path, a name, "
            "gensim KeyedVectors or a (words, matrix) tuple."
        )
    try:
        words, matrix = list(model[0]), np.asarray(model[1])
    except (TypeError, ValueError) as error:
        raise MorphDBError(f"{label} must be a list of words and a matrix: {error}") from error
    if not all(isinstance(word, str) for word in words):
        raise MorphDBError(f"{label} must be (words, matrix), where every word is a string.")
    if matrix.ndim != 2 or len(matrix) != len(words) or matrix.dtype.kind not in "fiu":
        raise MorphDBError(
            f"{label} has {len(words):,} words, so its matrix must be numeric with "
            f"{len(words):,} rows; got {matrix.dtype} of shape {matrix.shape}."
        )
    validate_shape(label, *matrix.shape)
    return Embedding.from_metadata(map(str, words), matrix, Embedding(*model).metadata)


def hash_embedding(embedding: Embedding) -> str:
    """Return the SHA-256 of the words, vectors and metadata. Study files store this digest."""
    words, matrix = embedding
    hasher = hashlib.sha256(f"{matrix.shape} {matrix.dtype}".encode())
    if fields := serialize_metadata(embedding.metadata):
        hasher.update(ascii(fields).encode())
    for rows in split_row_ranges(*matrix.shape):
        hasher.update(ascii(words[rows]).encode())
        hasher.update(np.ascontiguousarray(matrix[rows]).data)
    return hasher.hexdigest()


def read_embedding(embedding: Embedding, progress: Progress) -> ModelReader:
    return ModelReader(_iter_batches(embedding, progress), embedding.metadata)


def _iter_batches(embedding: Embedding, progress: Progress) -> Iterator[VectorBatch]:
    words, matrix = embedding
    for rows in split_row_ranges(*matrix.shape):
        progress.step("Reading vectors", rows.stop, len(words))
        yield VectorBatch(list(words[rows]), matrix[rows])


def read_pickle(location: FileLocation, progress: Progress, *, allow_pickle: bool) -> ModelReader:
    if not allow_pickle:
        raise MorphDBError(
            f"{location} is a Python pickle, the format of gensim's saved models. Loading a pickle "
            "can execute arbitrary code: if you trust this file, add --allow-pickle."
        )
    if location.member:
        raise MorphDBError(f"Extract {location.path} first: gensim can't load a model from a zip.")
    require_gensim(f"Reading {location}")
    from gensim.utils import SaveLoad

    try:
        model = SaveLoad.load(str(location.path))
    except Exception as error:  # unpickling can raise any exception
        raise MorphDBError(
            f"gensim can't load the pickle {location} ({type(error).__name__}: {error}). It is "
            "not a gensim model, its .npy files are missing, or its gensim version is too old. "
            "Save the vectors with save_word2vec_format in the version that created them."
        ) from error
    return read_embedding(convert_to_embedding(model, f"The pickle {location}"), progress)
