"""The reader of a spaCy pipeline's vectors, in which several words can share a row."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from morphdb.errors import MorphDBError
from morphdb.models.embedding import split_row_ranges, validate_shape
from morphdb.models.source import VectorBatch
from morphdb.progress import Progress


def iter_spacy_batches(vocab: Path, progress: Progress) -> Iterator[VectorBatch]:
    """Yield the rows in the `vocab` directory. A row's word is its first lower-case key, if any."""
    pipeline = vocab.parent
    try:
        keys_by_row = _read_keys_by_row(vocab)
        matrix = np.load(vocab / "vectors", mmap_mode="r") if keys_by_row else np.empty((0, 0))
        if matrix.ndim != 2 or not all(0 <= row < len(matrix) for row in keys_by_row):
            raise ValueError("the keys don't match the matrix")
    except (ValueError, TypeError, AttributeError, EOFError) as error:
        raise MorphDBError(
            f"The vectors of the spaCy model {pipeline} are corrupt ({error}). Download it again."
        ) from error
    if not keys_by_row:
        raise MorphDBError(f"The spaCy model {pipeline} has no vectors. Use an md or lg model.")
    validate_shape(str(pipeline), *matrix.shape)
    # The keys preserve the order of the original vector file; the matrix rows may not.
    rows = list(keys_by_row)
    for block in split_row_ranges(len(rows), matrix.shape[1]):
        words, aliases = [], []
        for index, row in enumerate(rows[block]):
            keys = keys_by_row[row]
            words.append(next((key for key in keys if key == key.lower()), keys[0]))
            aliases += [(key, index) for key in keys if key != words[-1]]
        progress.step(f"Reading {pipeline.name}", block.stop, len(rows))
        yield VectorBatch(words, matrix[rows[block]], aliases=aliases)


def _read_keys_by_row(vocab: Path) -> dict[int, list[str]]:
    try:
        from spacy.strings import StringStore
        from srsly import read_msgpack
    except ImportError as error:
        raise MorphDBError(
            f"{vocab.parent} is a spaCy model. To read it, install spaCy: pip install spacy"
        ) from error
    config_path = vocab / "vectors.cfg"
    if config_path.exists() and json.loads(config_path.read_bytes()).get("mode") == "floret":
        raise MorphDBError(
            f"The spaCy model {vocab.parent} has floret vectors, which have no vocabulary. From "
            "Python, pass (words, matrix) with the vectors of your own word list."
        )
    if not (vocab / "key2row").exists():
        return {}
    strings = StringStore().from_disk(vocab / "strings.json")
    keys_by_row: dict[int, list[str]] = {}
    for key_hash, row in read_msgpack(vocab / "key2row").items():
        if key_hash in strings and (key := strings[key_hash]).strip():
            keys_by_row.setdefault(row, []).append(key)
    return keys_by_row
