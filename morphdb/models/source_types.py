"""One `ModelSource` for each kind of model. Readers are imported lazily, since they load NumPy."""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field

from morphdb.datasets.downloads import download_gensim_model
from morphdb.models.embedding import Embedding
from morphdb.models.encoders.function import FunctionEncoder
from morphdb.models.huggingface.checkpoint import Checkpoint, find_transformer_directory
from morphdb.models.huggingface.layer_selection import create_layer_metadata
from morphdb.models.huggingface.tokenizer_loading import list_tokenizer_notes
from morphdb.models.location import FileLocation
from morphdb.models.metadata import EncoderSpec, ModelMetadata
from morphdb.models.source import ModelReader, ModelSource, ReadOptions
from morphdb.progress import Progress


class CleanedSource(ModelSource):
    """A source whose raw rows pass through a `CleaningReader`."""

    def open(self, options: ReadOptions, progress: Progress) -> ModelReader:
        from morphdb.models.formats.cleaning import CleaningReader

        label = self.source if self.name else "The model"
        return CleaningReader(self.open_raw(options, progress), label, options)

    @abstractmethod
    def open_raw(
        self, options: ReadOptions, progress: Progress
    ) -> AbstractContextManager[ModelReader]:
        """Return a context manager of the uncleaned rows, which does no work until entered."""


@dataclass(frozen=True, kw_only=True)
class FileSource(CleanedSource):
    """A vector file, a zip member, a spaCy directory or a gensim-data model."""

    location: FileLocation | None  # None to download the gensim-data model when it is read

    @contextmanager
    def open_raw(self, options: ReadOptions, progress: Progress) -> Iterator[ModelReader]:
        from morphdb.models.formats.detection import open_model_file

        location = self.location or FileLocation(download_gensim_model(self.name, progress))
        with open_model_file(location, options, progress) as reader:
            yield reader


@dataclass(frozen=True, kw_only=True)
class MemorySource(CleanedSource):
    embedding: Embedding = field(compare=False)

    @contextmanager
    def open_raw(self, options: ReadOptions, progress: Progress) -> Iterator[ModelReader]:
        from morphdb.models.formats.memory import read_embedding

        yield read_embedding(self.embedding, progress)


class FunctionSource(CleanedSource):
    """A Python function, which has an encoder but no rows."""

    @contextmanager
    def open_raw(self, options: ReadOptions, progress: Progress) -> Iterator[ModelReader]:
        yield ModelReader(metadata=ModelMetadata(encoder=EncoderSpec(kind=FunctionEncoder.kind)))


@dataclass(frozen=True, kw_only=True)
class CheckpointSource(CleanedSource):
    """The input embedding matrix of a transformer."""

    checkpoint: Checkpoint | None  # None to resolve a hub model's commit when it is read

    @contextmanager
    def open_raw(self, options: ReadOptions, progress: Progress) -> Iterator[ModelReader]:
        from morphdb.models.huggingface.input_embeddings import read_input_embeddings

        checkpoint = self.checkpoint or Checkpoint.from_source(self.source)
        yield read_input_embeddings(checkpoint, progress)


@dataclass(frozen=True, kw_only=True)
class LayerSource(CleanedSource):
    """One layer of a transformer, which has an encoder but no rows."""

    checkpoint: Checkpoint
    layer: str
    layer_options: dict[str, str]
    has_notes: bool = True  # one layer reports the notes of the whole checkpoint

    @contextmanager
    def open_raw(self, options: ReadOptions, progress: Progress) -> Iterator[ModelReader]:
        metadata = create_layer_metadata(self.checkpoint, self.layer, self.layer_options)
        directory = find_transformer_directory(self.checkpoint.fetch_config_files())
        yield ModelReader((), metadata, list_tokenizer_notes(directory) if self.has_notes else [])
