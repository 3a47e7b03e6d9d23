"""Parquet files with a word column, and either one list column or one column per dimension."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from morphdb.compression import create_read_error
from morphdb.errors import MorphDBError
from morphdb.models.embedding import BLOCK_BYTES, Array, validate_shape
from morphdb.models.location import FileLocation
from morphdb.models.metadata import ModelMetadata
from morphdb.models.metadata_file import decode_parquet_metadata, encode_parquet_metadata
from morphdb.models.source import ModelReader, VectorBatch
from morphdb.progress import Progress

BATCH_ROWS = 2048


@contextmanager
def open_parquet(location: FileLocation, progress: Progress) -> Iterator[ModelReader]:
    try:
        with (
            location.extract_to_disk() as path,
            # These settings stream a large row group, which the defaults would load in full.
            pq.ParquetFile(path, buffer_size=BLOCK_BYTES, pre_buffer=False) as file,
        ):
            metadata = decode_parquet_metadata(file.metadata.metadata or {}, str(location))
            yield ModelReader(_iter_batches(file, location, progress), metadata)
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise create_read_error(location, error) from error


def _iter_batches(
    file: pq.ParquetFile, location: FileLocation, progress: Progress
) -> Iterator[VectorBatch]:
    word_column, vector_columns = _select_columns(file.schema_arrow, location)
    row_count, dim = 0, None
    for batch in file.iter_batches(BATCH_ROWS, columns=[word_column, *vector_columns]):
        vectors = _extract_vectors(batch.select(vector_columns), dim)
        dim = vectors.shape[1]
        validate_shape(str(location), file.metadata.num_rows, dim)
        keys = batch[word_column].to_pylist()[: len(vectors)]
        row_count += len(keys)
        progress.step(f"Reading {location.name}", row_count, file.metadata.num_rows)
        yield VectorBatch([key or "" for key in keys], vectors)
        if len(vectors) < len(batch):
            raise MorphDBError(
                f"{location}, row {row_count + 1}: the vector is null or its dimension is not "
                f"{dim}, as in the other rows. Remove the row."
            )


def write_parquet(file: IO[bytes], batches: Iterable[VectorBatch], metadata: ModelMetadata) -> None:
    """Write the columns `word` and `vector`, with one row group per batch."""
    schema = pa.schema({"word": pa.string(), "vector": pa.list_(pa.float32())})
    # Dictionary encoding and compression are slow on floats and barely reduce their size.
    with pq.ParquetWriter(file, schema, use_dictionary=False, compression="none") as writer:
        writer.add_key_value_metadata(encode_parquet_metadata(metadata))
        for batch in batches:
            values = np.ascontiguousarray(batch.vectors, np.float32)
            lists = pa.FixedSizeListArray.from_arrays(values.reshape(-1), values.shape[1])
            writer.write_table(pa.table([pa.array(batch.words, pa.string()), lists], schema=schema))


def _select_columns(schema: pa.Schema, location: FileLocation) -> tuple[str, list[str]]:
    """Return the name of the word column and the names of the vector columns."""
    text_columns = [field.name for field in schema if _is_text(field.type)]
    list_columns = [field.name for field in schema if _is_numeric_list(field.type)]
    float_columns = [field.name for field in schema if pa.types.is_floating(field.type)]
    text_columns = ["word"] if "word" in text_columns else text_columns
    list_columns = ["vector"] if "vector" in list_columns else list_columns
    has_vectors = len(list_columns) == 1 or (not list_columns and len(float_columns) > 1)
    if len(text_columns) != 1 or not has_vectors or len(set(schema.names)) < len(schema.names):
        raise MorphDBError(
            f"{location} has the columns {', '.join(schema.names[:10])}; expected a text column "
            "`word`, and a list column `vector` or one float column per dimension."
        )
    return text_columns[0], list_columns or float_columns


def _is_text(data_type: pa.DataType) -> bool:
    data_type = data_type.value_type if pa.types.is_dictionary(data_type) else data_type
    return data_type in (pa.string(), pa.large_string(), pa.string_view())


def _is_numeric_list(data_type: pa.DataType) -> bool:
    return isinstance(data_type, pa.ListType | pa.LargeListType | pa.FixedSizeListType) and (
        pa.types.is_floating(data_type.value_type) or pa.types.is_integer(data_type.value_type)
    )


def _extract_vectors(batch: pa.RecordBatch, dim: int | None) -> Array:
    """Return the vectors before the first whose length is not `dim`. A null value becomes NaN."""
    if batch.num_columns > 1:
        return np.column_stack([column.to_numpy(zero_copy_only=False) for column in batch])
    lengths = pc.list_value_length(batch[0]).fill_null(0).to_numpy()
    dim = dim or int(lengths[0] or lengths.max())
    valid_count = int(np.append(lengths != dim, True).argmax())
    return batch[0][:valid_count].flatten().to_numpy(zero_copy_only=False).reshape(valid_count, dim)
