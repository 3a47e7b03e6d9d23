"""The vectors that a model gives the tokens of a probe set, and which tokens it was trained on."""

from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from tempfile import TemporaryFile, gettempdir
from typing import IO, NamedTuple

import numpy as np
import polars as pl

from morphdb.datasets.orthography import fold_case
from morphdb.errors import MorphDBError
from morphdb.metrics.vectors import MISSING
from morphdb.models.embedding import Array
from morphdb.models.encoder import Encoder, TextSpans
from morphdb.pipeline.evaluation_data import mask_tagged_words
from morphdb.pipeline.stored_model import QueryWords, StoredModel
from morphdb.progress import Progress


class WordVectors(NamedTuple):
    """One row for each token, with zeros for a word that the model lacks."""

    vectors: Array
    untrained_vectors: Array | None
    is_held_out: Array  # the model was trained on no word of the token's lemma


def load_word_vectors(model: StoredModel, tokens: pl.DataFrame) -> WordVectors:
    """Return the vectors of a model that reads no context. `tokens` has `word` and `cluster`."""
    query = QueryWords(tokens["word"].unique().sort())
    view = model.create_view(query)
    rows = query.find_rows(view.index)[query.words.search_sorted(tokens["word"]).to_numpy()]
    has_vector = rows != MISSING
    distinct_rows, inverse = np.unique(rows[has_vector], return_inverse=True)

    def expand_to_tokens(vectors: Array) -> Array:
        token_vectors = np.zeros((len(tokens), vectors.shape[1]), np.float32)
        token_vectors[has_vector] = vectors[inverse]
        return token_vectors

    untrained_vectors, is_held_out = None, np.ones(len(tokens), bool)
    if model.record.untrained_baseline:
        words = view.index.words.gather(distinct_rows)
        untrained_vectors = expand_to_tokens(model.get_baseline_vectors(words))
    if training_data := model.training_data:
        keys = set(map(fold_case, training_data.tagged_words.union(*training_data.pairs)))
        is_trained = mask_tagged_words(tokens["word"], rows, view.index, training_data)
        for column in "word", "cluster":
            is_trained |= [fold_case(word) in keys for word in tokens[column]]
        trained_clusters = tokens["cluster"].filter(is_trained).implode()
        is_held_out = ~tokens["cluster"].is_in(trained_clusters).to_numpy()
    vectors = expand_to_tokens(view.get_vectors(distinct_rows))
    return WordVectors(vectors, untrained_vectors, is_held_out)


class VectorSpool:
    """Each output's token vectors in a temporary file, so that memory does not grow with depth."""

    def __init__(self, files: dict[str, IO[bytes]], token_count: int) -> None:
        self._files, self._token_count = files, token_count
        self._batch_tokens: list[Array] = []
        self._dims = dict.fromkeys(files, 1)

    def append(self, tokens: Array, vectors_by_output: dict[str, Array]) -> None:
        self._batch_tokens.append(tokens)
        with _translate_file_errors():
            for output, file in self._files.items():
                self._dims[output] = vectors_by_output[output].shape[1]
                file.write(np.ascontiguousarray(vectors_by_output[output], np.float32).data)
                file.flush()

    def load_vectors(self, output: str) -> Array:
        """Return one row for each token, with zeros for a token that was in no batch."""
        file, dim = self._files[output], self._dims[output]
        vectors = np.zeros((self._token_count, dim), np.float32)
        file.seek(0)
        for tokens in self._batch_tokens:
            block = np.frombuffer(file.read(len(tokens) * dim * vectors.itemsize), np.float32)
            vectors[tokens] = block.reshape(-1, dim)
        return vectors


@contextmanager
def spool_token_vectors(
    encoder: Encoder,
    tokens: pl.DataFrame,
    outputs: Collection[str],
    pooling: str,
    progress: Progress,
) -> Iterator[VectorSpool]:
    """Run each sentence once for all `outputs`, and yield the vectors of `tokens`.

    `tokens` has `token, sentence_index, sentence, start_offset, end_offset`.
    """
    sentences = tokens.partition_by("sentence_index", maintain_order=True)
    texts = [
        TextSpans(rows["sentence"][0], rows["start_offset", "end_offset"].rows())
        for rows in sentences
    ]
    span_tokens = np.concatenate([rows["token"].to_numpy() for rows in sentences])
    with ExitStack() as stack:
        with _translate_file_errors():
            files = {
                name: stack.enter_context(TemporaryFile(prefix="morphdb-")) for name in outputs
            }
        spool = VectorSpool(dict(files), len(tokens))
        for batch in encoder.encode_spans(texts, outputs, pooling, progress):
            spool.append(span_tokens[batch.indices], dict(batch.vectors))
        yield spool


@contextmanager
def _translate_file_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise MorphDBError(
            f"Can't write the probe's token vectors to {gettempdir()}: {error.strerror}. Set "
            "TMPDIR to a disk with free space, or request fewer --layers."
        ) from error
