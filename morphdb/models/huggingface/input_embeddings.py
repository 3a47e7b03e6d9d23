"""A transformer's input embedding matrix as a model: a word is the mean of its tokens' rows."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict
from itertools import compress
from pathlib import Path

import numpy as np

from morphdb.errors import MorphDBError
from morphdb.models.embedding import Array, split_row_ranges, validate_shape
from morphdb.models.encoder import BASELINE_OUTPUT, EncoderOutput, filter_zero_vectors
from morphdb.models.encoders.untrained_baseline import pool_subwords
from morphdb.models.huggingface.checkpoint import (
    CONFIG_FILES,
    Checkpoint,
    find_transformer_directory,
    read_json,
    translate_parse_errors,
)
from morphdb.models.huggingface.hub import Repository
from morphdb.models.huggingface.matrix_files import download_matrix, map_input_tensors
from morphdb.models.huggingface.matrix_selection import validate_model_type
from morphdb.models.huggingface.tensors import WEIGHTS_FILE
from morphdb.models.huggingface.token_vocabulary import extract_word_candidates, get_tokens
from morphdb.models.huggingface.tokenization import TokenizedWord, WordTokenizer
from morphdb.models.huggingface.tokenizer_loading import (
    UnrunnableTokenizerError,
    load_word_tokenizer,
)
from morphdb.models.metadata import EncoderSpec, ModelMetadata
from morphdb.models.source import ModelReader, VectorBatch
from morphdb.progress import Progress

INPUT_ONLY_NOTE = (
    "These are the model's input embeddings; --layers output gives what the model returns."
)
WHOLE_WORDS_NOTE = (
    "Its tokenizer's files don't say how to split a word, so words of several tokens are missing."
)


class InputEmbeddingMatrix:
    def __init__(self, checkpoint: Checkpoint, progress: Progress) -> None:
        self._label = checkpoint.source
        self.notes = [INPUT_ONLY_NOTE]
        self.tokenizer: WordTokenizer | None = None  # None if the files only list the tokens
        if repository := checkpoint.repository:
            self._load_from_hub(repository, checkpoint.pin, progress)
        else:
            directory = find_transformer_directory(checkpoint.fetch_all_files())
            self._load_tokenizer(directory)
            self._load_matrix(directory)

    def _load_from_hub(self, repository: Repository, commit: str, progress: Progress) -> None:
        root = repository.cache_directory / commit
        if not (is_cached := (find_transformer_directory(root) / WEIGHTS_FILE).exists()):
            progress.say(
                f"Downloading the input embeddings of {repository.repo_id} from Hugging Face."
            )
            snapshot = repository.cache_files(commit, CONFIG_FILES)
            self._load_tokenizer(find_transformer_directory(root))
            download_matrix(repository, commit, snapshot, self._vocabulary_size, progress)
        try:
            if is_cached:
                self._load_tokenizer(find_transformer_directory(root))
            self._load_matrix(find_transformer_directory(root))
        except MorphDBError as error:
            raise MorphDBError(
                f"{error} If the cached copy is corrupt, delete {repository.cache_directory} and "
                "retry."
            ) from error

    def _load_tokenizer(self, directory: Path) -> None:
        with translate_parse_errors(self._label, "the input embeddings"):
            validate_model_type(read_json(directory / "config.json"))
        with translate_parse_errors(self._label, "the tokenizer"):
            try:
                tokenizer = load_word_tokenizer(directory, self.notes)
            except UnrunnableTokenizerError as error:
                self._candidates = extract_word_candidates(error.config, requires_marker=True)
                self._vocabulary_size = 1 + max(get_tokens(error.config))
            else:
                self._candidates = tokenizer.list_word_candidates()
                self._vocabulary_size = tokenizer.vocabulary_size
                # A tokenizer that accepts none of its own words lacks a step, such as its marker.
                accepted = map(tokenizer.tokenize_word, self._candidates.values())
                self.tokenizer = tokenizer if not self._candidates or any(accepted) else None
        if not self.tokenizer:
            self.notes.append(WHOLE_WORDS_NOTE)

    def _load_matrix(self, directory: Path) -> None:
        with translate_parse_errors(self._label, "the weights"):
            tensors = map_input_tensors(directory, self._vocabulary_size)
            self._matrix, self._weights = next(iter(tensors.values())), tensors.get("weights")
            validate_shape(self._label, *self._matrix.shape)
            n_rows, self._dim = self._matrix.shape
            mapping = tensors["mapping"].raw_values if "mapping" in tensors else np.arange(n_rows)
            rows = self._token_rows = np.asarray(mapping, np.int64)  # by token id
            if rows.ndim != 1 or not np.all((rows >= 0) & (rows < n_rows)):
                raise ValueError(f"`mapping` points outside the {n_rows:,} rows of the matrix")
            if self._weights and self._weights.shape != rows.shape:
                raise ValueError(f"`weights` does not have the expected shape {rows.shape}")
            for token_id in [i for i in self._candidates if not 0 <= i < len(rows)]:
                if token_id < self._vocabulary_size:
                    raise ValueError(
                        f"the matrix has {len(rows):,} rows, too few for the tokenizer"
                    )
                del self._candidates[token_id]  # an added token may have no row

    def iter_batches(self, progress: Progress) -> Iterator[VectorBatch]:
        candidates = list(self._candidates)
        for rows in split_row_ranges(len(candidates), self._dim):
            progress.step(f"Reading {self._label}", rows.stop, len(candidates))
            if words := self._select_whole_words(candidates[rows]):
                yield VectorBatch(list(words.values()), self._get_rows(np.array(list(words))))

    def embed_words(
        self, words: Sequence[str], outputs: Collection[str], progress: Progress
    ) -> Iterator[EncoderOutput]:
        if not self.tokenizer:
            raise MorphDBError(f"Can't run the tokenizer of {self._label}. Upgrade `tokenizers`.")
        for rows in split_row_ranges(len(words), self._dim):
            progress.step(f"Encoding words with {self._label}", rows.stop, len(words))
            tokenized = self.tokenizer.tokenize_words(words[rows])
            batch = [word for word in tokenized if word and max(word.ids) < len(self._token_rows)]
            output = EncoderOutput(
                [word.text for word in batch],
                pool_subwords([word.ids for word in batch], outputs, self._get_rows, self._dim),
                self._list_token_keys(batch),
                [word.boundaries for word in batch],
            )
            yield from filter_zero_vectors(output, self._label)

    def _list_token_keys(self, words: Sequence[TokenizedWord]) -> list[str]:
        ids = {word.ids[0] for word in words if len(word.ids) == 1} & self._candidates.keys()
        whole_words = self._select_whole_words(list(ids))
        return [(len(w.ids) == 1 and whole_words.get(w.ids[0])) or w.key for w in words]

    def _select_whole_words(self, ids: list[int]) -> dict[int, str]:
        """Return the word of each candidate in `ids` that the tokenizer gives just that token.

        Others are unreachable, as `Hund` is for a tokenizer that lowercases.
        """
        texts = [self._candidates[token_id] for token_id in ids]
        entries = zip(ids, texts, strict=True)
        if not self.tokenizer:
            return dict(entries)
        return dict(compress(entries, self.tokenizer.match_whole_words(ids, texts)))

    def _get_rows(self, ids: Array) -> Array:
        rows = self._matrix.read_rows(self._token_rows[ids])
        return rows * self._weights.read_rows(ids)[:, None] if self._weights else rows


def read_input_embeddings(checkpoint: Checkpoint, progress: Progress) -> ModelReader:
    """Return a reader of the rows of the tokens that are a whole word."""
    matrix = InputEmbeddingMatrix(checkpoint, progress)
    spec = EncoderSpec(kind="input table", options=asdict(checkpoint), twin=BASELINE_OUTPUT)
    metadata = ModelMetadata(
        revision=checkpoint.revision, encoder=spec if matrix.tokenizer else None
    )
    return ModelReader(matrix.iter_batches(progress), metadata, matrix.notes)
