"""Validation, repair and deduplication of the rows of every model."""

import re
from collections import Counter
from collections.abc import Generator, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import replace

import numpy as np

from morphdb.datasets.orthography import normalize_nfc
from morphdb.errors import MorphDBError
from morphdb.models.embedding import Array, validate_shape
from morphdb.models.metadata import ModelMetadata, TrainingData
from morphdb.models.source import SURROGATE, ModelReader, ReadOptions, VectorBatch

ESCAPED_NOTE = "Words that weren't valid UTF-8, kept with their bytes escaped"
NFC_NOTE = "Words respelled in composed form (NFC)"
SPACE_NOTE = "Words that hold spaces, kept whole"
REPAIR_NOTES = (ESCAPED_NOTE, NFC_NOTE, SPACE_NOTE)


class CleaningReader(ModelReader):
    """A reader of the usable rows among the first `options.limit` rows of another reader."""

    def __init__(
        self, raw_context: AbstractContextManager[ModelReader], label: str, options: ReadOptions
    ) -> None:
        if options.limit is not None and options.limit < 1:
            raise MorphDBError(f"--limit must be at least 1; got {options.limit}.")
        super().__init__()
        self._raw_context, self._label, self._limit = raw_context, label, options.limit
        self._key_pattern = _compile_key_pattern(options.key_pattern)
        self._seen_words = WordHashSet()
        self._row_count = self._usable_count = 0
        self._counts: Counter[str] = Counter()  # by repair note or skip reason
        self._examples: dict[str, str] = {}  # the first word of each count

    def iter_batches(self) -> Generator[VectorBatch]:
        with self._raw_context as raw_reader, closing(raw_reader.iter_batches()) as batches:
            for batch in batches:
                if not self._row_count:  # the aliases are needed with the first rows
                    self.metadata = self._normalize_metadata(raw_reader.metadata)
                if len(batch.words):
                    yield self._clean_batch(batch)
                if self._row_count == self._limit:
                    break
        if not self._usable_count and (self._row_count or not raw_reader.metadata.encoder):
            raise self._create_empty_model_error()
        if not self._row_count:
            self.metadata = self._normalize_metadata(raw_reader.metadata)
        self.notes = raw_reader.notes + [
            f"{note}: {self._counts[note]:,}, such as {self._examples[note]!r}."
            for note in REPAIR_NOTES
            if note in self._counts
        ]

    def _clean_batch(self, batch: VectorBatch) -> VectorBatch:
        n_rows = len(batch.words)
        if self._limit is not None:
            n_rows = min(n_rows, self._limit - self._row_count)
        vectors = self._validate_vectors(batch, n_rows)
        self._row_count += n_rows
        validate_shape(self._label, self._row_count, vectors.shape[1])

        # The first usable key of a row becomes its word, and the other usable keys its aliases.
        aliases = [(key, row) for key, row in batch.aliases if row < n_rows]
        keys = [*batch.words[:n_rows], *(key for key, _ in aliases)]
        key_rows = np.array([*range(n_rows), *(row for _, row in aliases)])
        words, usable, skipped = self._filter_keys(keys, np.take(vectors.any(axis=1), key_rows))
        rows, first_indices = np.unique(key_rows[usable], return_index=True)
        alias_indices = np.delete(usable, first_indices)
        alias_rows = rows.searchsorted(key_rows[alias_indices]).tolist()
        self._usable_count += len(rows)
        return VectorBatch(
            [words[i] for i in usable[first_indices].tolist()],
            vectors if len(rows) == n_rows else vectors[rows],
            aliases=[(words[i], row) for i, row in zip(alias_indices, alias_rows, strict=True)],
            skipped=skipped,
        )

    def _validate_vectors(self, batch: VectorBatch, n_rows: int) -> Array:
        """Return the first `n_rows` vectors as float32, or raise if one is not finite."""
        with np.errstate(over="ignore", invalid="ignore"):
            vectors = np.ascontiguousarray(batch.vectors[:n_rows], np.float32)
        if not (is_finite := np.isfinite(vectors).all(axis=1)).all():
            i = int(is_finite.argmin())
            position = f"line {batch.lines[i]}" if batch.lines else f"row {self._row_count + i + 1}"
            raise MorphDBError(
                f"{self._label}, {position}: the vector of {batch.words[i][:60]!r} contains NaN, "
                "infinity or a value too large for float32. Remove the row or export it again."
            )
        return vectors

    def _filter_keys(
        self, keys: list[str], is_nonzero: Array
    ) -> tuple[list[str], Array, list[tuple[str, str]]]:
        """Return each key's word, the indices of usable words, and (word, reason) for the rest."""
        words = [key if key.isascii() and " " not in key else self._repair_key(key) for key in keys]
        reasons = {index: "empty word" for index, word in enumerate(words) if not word}
        if self._key_pattern:
            for index, key in enumerate(words):
                if word := self._extract_word(key):
                    words[index] = word
                else:
                    reasons.setdefault(index, "key pattern")
        valid = np.delete(np.arange(len(words)), list(reasons))
        is_new = self._seen_words.add_words([words[index] for index in valid.tolist()])
        reasons |= dict.fromkeys(valid[~is_new].tolist(), "duplicate")
        reasons |= dict.fromkeys(valid[is_new & ~is_nonzero[valid]].tolist(), "zero vector")
        skipped = [(words[index], reasons[index]) for index in sorted(reasons)]
        for word, reason in skipped:
            self._count_word(reason, word)
        return words, valid[is_new & is_nonzero[valid]], skipped

    def _repair_key(self, key: str) -> str:
        if SURROGATE.search(key):
            # The suffix distinguishes the key from a token that contains a literal `\xc3`.
            key = SURROGATE.sub(_escape_surrogate, key) + "\N{REPLACEMENT CHARACTER}"
            self._count_word(ESCAPED_NOTE, key)
        word = normalize_nfc(key)
        if word != key:
            self._count_word(NFC_NOTE, word)
        if " " in word:
            self._count_word(SPACE_NOTE, word)
        return word

    def _extract_word(self, key: str) -> str:
        """Return the first group of the key pattern in `key`, or "" if there is no match."""
        match = self._key_pattern.fullmatch(key) if self._key_pattern else None
        return normalize_nfc(match[1] or "") if match else ""

    def _count_word(self, category: str, word: str) -> None:
        self._counts[category] += 1
        self._examples.setdefault(category, word[:60])

    def _normalize_metadata(self, metadata: ModelMetadata) -> ModelMetadata:
        """Return `metadata` with its training data spelled like the cleaned words."""

        def normalize_key(key: str) -> str:
            return self._extract_word(normalize_nfc(key)) or normalize_nfc(key)

        original = metadata.training_data
        pairs = frozenset((normalize_key(a), normalize_key(b)) for a, b in original.pairs)
        training_data = TrainingData(frozenset(map(normalize_key, original.tagged_words)), pairs)
        if metadata.encoder:  # an encoder still accepts the original keys
            training_data |= original
        aliases = {} if self._key_pattern else metadata.aliases
        return replace(metadata, training_data=training_data, aliases=aliases)

    def _create_empty_model_error(self) -> MorphDBError:
        cause = "; ".join(
            f"{count:,} skipped as {reason!r}, such as {self._examples[reason]!r}"
            for reason, count in self._counts.items()
            if reason not in REPAIR_NOTES
        )
        hint = " Check --key-pattern against that key." if "key pattern" in self._counts else ""
        return MorphDBError(f"{self._label} has no usable vector: {cause or 'no rows'}.{hint}")


class WordHashSet:
    """A set of 64-bit word hashes. A set of three million strings would take 300 MB.

    The probability of any collision among three million words is 1 in 4 million.
    """

    def __init__(self) -> None:
        self._runs: list[Array] = []  # each is sorted, and over twice as long as the next

    def add_words(self, words: Sequence[str]) -> Array:
        """Add `words`, and return a boolean mask of those that occur for the first time."""
        # Python hashes a string's storage, in which "ab" and "扡" are the same two bytes.
        hashes = np.fromiter(map(hash, map(str.encode, words)), np.int64, len(words))
        new_hashes, first_indices = np.unique(hashes, return_index=True)
        for run in self._runs:
            is_absent = run.take(run.searchsorted(new_hashes), mode="clip") != new_hashes
            new_hashes, first_indices = new_hashes[is_absent], first_indices[is_absent]
        while self._runs and len(self._runs[-1]) <= 2 * len(new_hashes):
            new_hashes = np.concatenate([self._runs.pop(), new_hashes])
            new_hashes.sort(kind="stable")
        if len(new_hashes):
            self._runs.append(new_hashes)
        is_new = np.zeros(len(words), bool)
        is_new[first_indices] = True
        return is_new


def _escape_surrogate(match: re.Match[str]) -> str:
    code = ord(match[0])
    return f"\\x{code - 0xDC00:02x}" if 0xDC80 <= code <= 0xDCFF else f"\\u{code:04x}"


def _compile_key_pattern(key_pattern: str | None) -> re.Pattern[str] | None:
    if key_pattern is None:
        return None
    option, example = f"--key-pattern {key_pattern!r}", "as in '(.+)_[A-Z]+' or '/c/en/(.+)'"
    try:
        pattern = re.compile(key_pattern)
    except re.error as error:
        raise MorphDBError(f"{option} must be a regular expression, {example}: {error}.") from error
    if not pattern.groups:
        raise MorphDBError(f"{option} needs a capturing group around the word, {example}.")
    return pattern
