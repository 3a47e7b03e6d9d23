"""fastText's `.bin` format, in which a word's vector is the mean of its own and its n-grams' rows.

gensim supplies the n-gram hashes. Its loader is not used, because it holds the whole matrix in
memory and never returns from a file that is truncated inside the dictionary.
"""

import mmap
import struct
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from morphdb.datasets.orthography import normalize_nfc
from morphdb.errors import MorphDBError, require_gensim
from morphdb.filesystem import compute_fingerprint
from morphdb.models.embedding import (
    MAX_DIM,
    MAX_WORD_BYTES,
    Array,
    split_row_ranges,
    validate_shape,
)
from morphdb.models.encoder import EncoderOutput, filter_zero_vectors
from morphdb.models.encoders.untrained_baseline import average_rows
from morphdb.models.location import FileLocation
from morphdb.models.metadata import EncoderSpec, ModelMetadata
from morphdb.models.source import SURROGATE, ModelReader, VectorBatch
from morphdb.progress import Progress

MAGIC = struct.pack("<i", 793712314)
# dim, ws, epoch, minCount, neg, wordNgrams, loss, model, bucket, minn, maxn, lrUpdateRate, t
ARGUMENTS = struct.Struct("<12id")
ENTRY_TAIL_BYTES = 10  # after a word: a zero byte, the word's count and its type
SUPERVISED = 3
MAX_NGRAM_LENGTH = 100
BATCH_SIZE_DIVISOR = 4  # batches are smaller than usual, since each word gathers many rows


@dataclass(frozen=True)
class FastTextModel:
    name: str
    data: mmap.mmap
    dictionary_offset: int  # in bytes
    n_words: int
    matrix: Array  # shape (n_words + n_buckets, dim), memory-mapped
    min_n: int
    max_n: int  # 0 if the model has no n-grams

    def iter_batches(self, progress: Progress) -> Iterator[VectorBatch]:
        entries = enumerate(self._iter_words())
        for rows in split_row_ranges(self.n_words, self.matrix.shape[1] * BATCH_SIZE_DIVISOR):
            batch = list(islice(entries, rows.stop - rows.start))
            id_lists = [self._list_rows(word, row) for row, word in batch]
            vectors = average_rows(id_lists, self.matrix.__getitem__)
            progress.step(f"Reading {self.name}", rows.stop, self.n_words)
            yield VectorBatch([word for _, word in batch], vectors)

    def embed_words(
        self, words: Sequence[str], outputs: Collection[str], progress: Progress
    ) -> Iterator[EncoderOutput]:
        valid_words = {word for word in words if not SURROGATE.search(word)}
        word_rows: dict[str, int] = {}
        for row, word in enumerate(map(normalize_nfc, self._iter_words())):
            if word in valid_words:
                word_rows.setdefault(word, row)
        words = [word for word in words if word in valid_words and 0 < len(word) <= MAX_WORD_BYTES]
        dim = self.matrix.shape[1]
        for rows in split_row_ranges(len(words), dim * BATCH_SIZE_DIVISOR):
            progress.step(f"Encoding words with {self.name}", rows.stop, len(words))
            id_lists = [self._list_rows(word, word_rows.get(word)) for word in words[rows]]
            vectors = dict.fromkeys(outputs, average_rows(id_lists, self.matrix.__getitem__))
            yield from filter_zero_vectors(EncoderOutput(words[rows], vectors), self.name)

    def _iter_words(self) -> Iterator[str]:
        offset = self.dictionary_offset
        for _ in range(self.n_words):
            end = self.data.find(b"\0", offset)
            yield self.data[offset:end].decode("utf-8", "surrogateescape")
            offset = end + ENTRY_TAIL_BYTES

    def _list_rows(self, word: str, word_row: int | None) -> list[int]:
        """Return `word_row`, unless it is None, followed by the rows of the n-grams of `word`."""
        from gensim.models.fasttext import ft_ngram_hashes

        rows = [] if word_row is None else [word_row]
        if not self.max_n:
            return rows
        # gensim hashes a byte that is not valid UTF-8 as its backslash escape.
        escaped = word.encode("utf-8", "surrogateescape").decode("utf-8", "backslashreplace")
        buckets = ft_ngram_hashes(escaped, self.min_n, self.max_n, len(self.matrix) - self.n_words)
        return rows + [self.n_words + bucket for bucket in buckets]


def is_fasttext(head: bytes) -> bool:
    if head.startswith(MAGIC):
        return True
    if len(head) < ARGUMENTS.size:
        return False
    # The oldest files have no magic number and start with the arguments.
    dim, *_, loss, model_type, _, _, _, _, _ = ARGUMENTS.unpack_from(head)
    return 1 <= dim <= MAX_DIM and 1 <= loss <= 4 and 1 <= model_type <= SUPERVISED


def read_fasttext(location: FileLocation, progress: Progress) -> ModelReader:
    model, spec = load_fasttext(location), None
    if model.max_n:
        fingerprint = compute_fingerprint(location.path)
        options = {"path": str(location.path), "member": location.member, "pin": fingerprint}
        spec = EncoderSpec(kind="fasttext", options=options)
    return ModelReader(model.iter_batches(progress), ModelMetadata(encoder=spec))


def load_fasttext(location: FileLocation) -> FastTextModel:
    require_gensim(f"Reading fastText's binary format, as in {location},")
    with location.extract_to_disk() as path, path.open("rb") as file:
        data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    try:
        return _parse_model(data, str(location))
    except (struct.error, ValueError, OverflowError) as error:
        raise MorphDBError(
            f"{location} is a truncated or corrupt fastText model. Download it again."
        ) from error


def _parse_model(data: mmap.mmap, label: str) -> FastTextModel:
    def read_fields(layout: str) -> tuple[int, ...]:
        return struct.unpack(layout, data.read(struct.calcsize(layout)))

    version = read_fields("<2i")[1] if data[:4] == MAGIC else None
    dim, *_, model_type, n_buckets, min_n, max_n, _, _ = read_fields(ARGUMENTS.format)
    if version == 11 and model_type == SUPERVISED:
        max_n = 0  # classifiers of that version stored an n-gram length but used no n-grams
    n_entries, n_words, _, _ = read_fields("<3iq")
    validate_shape(label, n_words, dim)
    n_pruned = read_fields("<q")[0] if version is not None else 0
    offset = data.tell()
    for _ in range(n_entries):
        end = data.find(b"\0", data.tell(), data.tell() + MAX_WORD_BYTES)
        if end < 0:
            raise ValueError(f"the word at byte {data.tell()} is not terminated")
        data.seek(end + ENTRY_TAIL_BYTES)
    data.seek(8 * max(n_pruned, 0), 1)
    if version is not None and read_fields("<?")[0]:
        raise MorphDBError(f"{label} is a quantised fastText model. Use its .bin or .vec file.")
    shape = read_fields("<2q")
    has_valid_ngrams = n_buckets >= 0 and min_n >= 0 and 0 <= max_n <= MAX_NGRAM_LENGTH
    if not has_valid_ngrams or n_words > n_entries or shape != (n_words + n_buckets, dim):
        raise ValueError(f"the header does not describe the matrix of shape {shape}")
    matrix = np.frombuffer(data, "<f4", shape[0] * dim, data.tell()).reshape(shape)
    max_n = max_n if n_buckets else 0
    return FastTextModel(Path(label).name, data, offset, n_words, matrix, min_n, max_n)
