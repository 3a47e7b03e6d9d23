"""Serialisation of an exported model's parent, recipe, training data and untrained baseline.

Parquet stores them as key-value metadata. The word2vec formats have no such field, so they get
a JSON sidecar file, which identifies its model by the hashes of the first rows.
"""

import base64
import hashlib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from functools import reduce
from operator import or_
from pathlib import Path, PurePath
from typing import Any, Literal

from morphdb import compression
from morphdb.errors import MorphDBError
from morphdb.filesystem import write_atomically
from morphdb.models.embedding import Array
from morphdb.models.encoders.registry import get_encoder_class
from morphdb.models.location import FileLocation
from morphdb.models.metadata import EncoderSpec, ModelMetadata, TrainingData
from morphdb.models.source import VectorBatch

METADATA_SUFFIX = ".origin.json"
PARQUET_KEY = "morphdb.origin"
HASHED_ROW_COUNT = 16
MAX_FILE_BYTES = 1 << 30
MAX_VALUE_CHARACTERS = 16 << 20  # pyarrow, and so pandas, rejects a metadata value over 100 MB


@dataclass(frozen=True, kw_only=True)
class MetadataRecord:
    """The JSON schema that all formats share. The field names are the keys in the file."""

    format: Literal[1]
    parent: str | None
    recipe: str | None
    tagged_words: list[str]
    pairs: list[tuple[str, str]]
    baseline: bytes | None = None  # as Base64
    is_standardized: bool = False
    aliases: dict[str, str] = field(default_factory=dict)

    def to_metadata(self) -> ModelMetadata:
        return ModelMetadata(
            parent=self.parent,
            recipe=self.recipe,
            training_data=TrainingData(frozenset(self.tagged_words), frozenset(self.pairs)),
            baseline=self.baseline,
            is_standardized=self.is_standardized,
            aliases=self.aliases,
        )


@dataclass(frozen=True, kw_only=True)
class SidecarRecord(MetadataRecord):
    rows: dict[str, str]  # word: vector hash


@dataclass(frozen=True, kw_only=True)
class ParquetRecord(MetadataRecord):
    encoder: EncoderSpec | None = None


def serialize_metadata(metadata: ModelMetadata) -> dict[str, Any]:
    """Return the JSON fields of a `MetadataRecord`, or {} if there is nothing to record."""
    has_content = metadata.training_data or metadata.parent or metadata.recipe or metadata.baseline
    return _list_fields(metadata) if has_content else {}


def _list_fields(metadata: ModelMetadata) -> dict[str, Any]:
    fields: dict[str, Any] = {
        "format": 1,
        "parent": metadata.parent,
        "recipe": metadata.recipe,
        "tagged_words": sorted(metadata.training_data.tagged_words),
        "pairs": sorted(metadata.training_data.pairs),
    }
    if metadata.baseline:  # without one, the fields and so the stored hashes are those of a release
        fields["baseline"] = base64.b64encode(metadata.baseline).decode()
        fields |= {"is_standardized": metadata.is_standardized, "aliases": dict(metadata.aliases)}
    return fields


def _decode_record[Record](content: bytes, record_type: type[Record], label: object) -> Record:
    import msgspec

    try:
        return msgspec.json.decode(content.decode(json.detect_encoding(content)), type=record_type)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise _create_metadata_error(label, str(error)) from error


def _create_metadata_error(label: object, cause: str) -> MorphDBError:
    return MorphDBError(
        f"Invalid metadata in {label}, which has the model's training data and untrained baseline:"
        f" {cause}. "
        "Copy or export the model again, or upgrade morphdb if a later version wrote it."
    )


def encode_parquet_metadata(metadata: ModelMetadata) -> dict[str, str]:
    """Return Parquet key-value pairs: a checksum and chunks of JSON, with a portable encoder."""
    spec, fields = metadata.encoder, serialize_metadata(metadata)
    if spec and spec.state and get_encoder_class(spec.kind).is_portable:
        encoder_fields = asdict(spec) | {"state": base64.b64encode(spec.state).decode()}
        fields = _list_fields(metadata) | {"encoder": encoder_fields}
    if not fields:
        return {}
    text = json.dumps(fields)
    key_values = {PARQUET_KEY: hashlib.sha256(text.encode()).hexdigest()}
    for index, start in enumerate(range(0, len(text), MAX_VALUE_CHARACTERS)):
        key_values[f"{PARQUET_KEY}.{index}"] = text[start : start + MAX_VALUE_CHARACTERS]
    return key_values


def decode_parquet_metadata(key_values: Mapping[bytes, bytes], label: str) -> ModelMetadata:
    prefix = PARQUET_KEY.encode()
    if not (key_count := sum(key.startswith(prefix) for key in key_values)):
        return ModelMetadata()
    content = b"".join(key_values.get(b"%b.%d" % (prefix, i), b"") for i in range(key_count - 1))
    if hashlib.sha256(content).hexdigest().encode() != key_values.get(prefix):
        raise _create_metadata_error(label, "the checksum doesn't match")
    record = _decode_record(content, ParquetRecord, label)
    # Other encoders refer to files or hub models, which an untrusted file must not make us open.
    if (spec := record.encoder) and not (spec.state and get_encoder_class(spec.kind).is_portable):
        cause = f"expected a subword encoder with its weights; got kind {spec.kind!r}"
        raise _create_metadata_error(label, cause + ("" if spec.state else " without weights"))
    return replace(record.to_metadata(), encoder=spec)


def hash_first_rows(batch: VectorBatch) -> dict[str, str]:
    return dict(zip(batch.words[:HASHED_ROW_COUNT], map(_hash_vector, batch.vectors), strict=False))


def _hash_vector(vector: Array) -> str:
    return hashlib.sha256(vector.astype("<f4").tobytes()).hexdigest()[:16]


@contextmanager
def write_with_metadata_file(
    path: Path, metadata: ModelMetadata, row_hashes: Mapping[str, str]
) -> Iterator[Path]:
    """Like `write_atomically`, and replace the sidecar of `path`, or delete it if there is no data.

    The caller fills `row_hashes` in the body. Both the old and the new sidecar exist while the
    vectors are renamed, so a crash leaves either version of the vectors with its metadata.
    """
    fields, target_path = serialize_metadata(metadata), path.resolve()
    final_path = Path(f"{target_path}{METADATA_SUFFIX}")
    pending_path = Path(f"{target_path}.new{METADATA_SUFFIX}")
    with write_atomically(path) as temporary_path:
        if final_path.is_dir():
            raise MorphDBError(f"Can't write the metadata file {final_path}: it is a directory.")
        yield temporary_path
        if fields:
            with write_atomically(pending_path) as sidecar_path:
                text = json.dumps({**fields, "rows": row_hashes}, ensure_ascii=False)
                if sidecar_path.write_bytes(f"{text}\n".encode()) > MAX_FILE_BYTES:
                    raise MorphDBError(
                        f"The metadata file of {path} would exceed {MAX_FILE_BYTES >> 20} MiB. "
                        "Export to a .parquet file instead."
                    )
    with suppress(OSError):  # sidecars are matched by content, so a leftover file is harmless
        if fields:
            pending_path.replace(final_path)
        else:
            final_path.unlink(missing_ok=True)
            pending_path.unlink(missing_ok=True)


def find_metadata_files(location: FileLocation) -> list[FileLocation]:
    """Return the sidecars named after `location`, ignoring compression suffixes on either name."""
    paths = location.path, location.path.resolve()
    stems = map(compression.strip_compression_suffixes, (PurePath(str(location)), *paths))
    pattern = re.compile(
        f"({'|'.join(re.escape(stem.name) for stem in stems)})"
        f"(?i:{'|'.join(map(re.escape, compression.ARCHIVE_SUFFIXES))})*"
        rf"(\.new)?{re.escape(METADATA_SUFFIX)}(\.gz|\.bz2|\.xz)?"
    )
    directories = {path.parent for path in paths}
    files = sorted(file for parent in directories for file in parent.glob(f"*{METADATA_SUFFIX}*"))
    sidecars = [FileLocation(file) for file in files if file.is_file()]
    if location.member:
        members = compression.list_zip_members(location.path)
        sidecars += [FileLocation(location.path, member) for member in members]
    return [sidecar for sidecar in sidecars if pattern.fullmatch(sidecar.name)]


def read_metadata_file(location: FileLocation) -> SidecarRecord:
    with compression.open_decompressed(location.path, location.member) as (stream, _):
        content = stream.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise _create_metadata_error(location, f"the file exceeds {MAX_FILE_BYTES >> 20} MiB")
    return _decode_record(content, SidecarRecord, location)


def match_metadata(records: Sequence[SidecarRecord], batch: VectorBatch) -> ModelMetadata | None:
    """Return the merged metadata of the `records` that describe `batch`, or None if none does.

    A majority of row hashes is enough: removing or editing rows doesn't undo a model's training.
    """
    vectors = dict(zip(batch.words[::-1], batch.vectors[::-1], strict=True))  # first duplicate wins
    matches = []
    for record in records:
        words = record.rows.keys() & vectors.keys()
        if 2 * sum(_hash_vector(vectors[word]) == record.rows[word] for word in words) > len(words):
            matches.append(record.to_metadata())
    if not matches:
        return None
    training_data = reduce(or_, (metadata.training_data for metadata in matches))
    return replace(matches[0], training_data=training_data)
