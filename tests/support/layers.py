"""In-memory models with the metadata of a transformer's layers, which need no transformer.

`ingest` drops such metadata from a (words, vectors) tuple, so these helpers return a ModelSource.
Ingest it inside `accept_model_sources()`, which tests/reporting/conftest.py enters for each module.
"""

from contextlib import contextmanager
from unittest.mock import patch

import numpy as np

from morphdb.commands import request
from morphdb.models import discovery
from morphdb.models.baseline_state import TokenBaseline, encode_baseline
from morphdb.models.embedding import Embedding, WordList
from morphdb.models.formats.memory import hash_embedding
from morphdb.models.metadata import ModelMetadata
from morphdb.models.source import ModelSource
from morphdb.models.source_types import MemorySource


@contextmanager
def accept_model_sources():
    """Let `ingest` accept a ModelSource, and store `net@2` as a layer of the base model `net`."""
    find_model, requested_model_class = discovery.find_model, request.RequestedModel

    def resolve_source(spec):
        return spec if isinstance(spec, ModelSource) else find_model(spec)

    def create_requested_model(name, base_model, source):
        if isinstance(source, MemorySource) and source.embedding.metadata.layer:
            base_model = name.partition("@")[0]
        return requested_model_class(name, base_model, source)

    with (
        patch.object(discovery, "find_model", resolve_source),
        patch.object(request, "RequestedModel", create_requested_model),
    ):
        yield


def attach_metadata(words, vectors, **fields):
    """Return a source whose reader has `ModelMetadata(**fields)`."""
    embedding = Embedding(WordList(words, ModelMetadata(**fields)), np.asarray(vectors))
    fingerprint = hash_embedding(embedding)
    return MemorySource(name="", source="memory", fingerprint=fingerprint, embedding=embedding)


def make_layer(layer, words, vectors, **fields):
    return attach_metadata(words, vectors, layer=str(layer), **fields)


def create_baseline_state(words, dim):
    """Return the state of an untrained baseline that gives each word a random vector."""
    return encode_baseline(TokenBaseline(dim, list(words), [[row] for row in range(len(words))]))
