"""Selection of the reader for a file or directory from its content."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from morphdb.compression import create_read_error, open_decompressed, reject_known_formats
from morphdb.errors import MorphDBError
from morphdb.models.embedding import MAX_LINE_BYTES
from morphdb.models.encoders.fasttext import is_fasttext, read_fasttext
from morphdb.models.formats.memory import read_pickle
from morphdb.models.formats.parquet import open_parquet
from morphdb.models.formats.spacy_pipeline import iter_spacy_batches
from morphdb.models.formats.word2vec import Word2VecReader
from morphdb.models.location import FileLocation
from morphdb.models.source import ModelReader, ReadOptions
from morphdb.progress import Progress

PICKLE_SIGNATURE = re.compile(rb"\x80[\x02-\x05]|ccopy_reg\n|\([dl]p\d+\n")
PARQUET_SIGNATURE = re.compile(rb"PAR1[\x15\x19]")


@contextmanager
def open_model_file(
    location: FileLocation, options: ReadOptions, progress: Progress
) -> Iterator[ModelReader]:
    """Yield a reader of the uncleaned rows at `location`."""
    try:
        if location.path.is_dir():
            yield _read_directory(location.path, progress)
            return
        with open_decompressed(location.path, location.member) as (stream, file):
            head = stream.read(MAX_LINE_BYTES + 1)
            if PICKLE_SIGNATURE.match(head):
                yield read_pickle(location, progress, allow_pickle=options.allow_pickle)
            elif is_fasttext(head):
                yield read_fasttext(location, progress)
            elif PARQUET_SIGNATURE.match(head):
                with open_parquet(location, progress) as reader:
                    yield reader
            else:
                reject_known_formats(head, location)
                yield Word2VecReader(
                    location=location, progress=progress, head=head, stream=stream, file=file
                )
    except OSError as error:
        raise create_read_error(error.filename or location, error) from error


def _read_directory(directory: Path, progress: Progress) -> ModelReader:
    # An installed spaCy package has its pipeline in a subdirectory.
    paths = [*directory.glob("vocab/strings.json"), *directory.glob("*/vocab/strings.json")]
    if len(paths) == 1:
        return ModelReader(iter_spacy_batches(paths[0].parent, progress))
    names = ", ".join(sorted(path.name for path in directory.iterdir())[:10])
    hint = f"It contains {names}; pass the path of the vector file." if names else "It is empty."
    raise MorphDBError(f"The directory {directory} is not a spaCy or safetensors model. {hint}")
