"""Lookup of a study's words in a model's word list, across letter case and variant spellings."""

from collections.abc import Sequence
from functools import cached_property
from itertools import product

import numpy as np
import polars as pl

from morphdb.datasets import orthography
from morphdb.datasets.frequency import get_word_frequencies
from morphdb.datasets.orthography import apply_replacements, compute_folded_keys, lowercase_words
from morphdb.metrics.vectors import MISSING
from morphdb.models.embedding import Array

NO_ALIASES = pl.DataFrame(schema={"word": pl.String, "position": pl.Int32})
CAPITALISED_NOUN_LANGUAGES = frozenset({"de", "lb"})
KEY_SAMPLE_SIZE = 50_000
MAX_STRAY_MARK_FRACTION = 1e-4  # of keys with accents, in a model that counts as unaccented
MAX_TYPO_RATIO = 0.5  # unaccented to accented frequency; above, the unaccented form is a word


class WordIndex:
    """A model's keys: `words[row]`, and further keys in `aliases` (`word`, `position`)."""

    def __init__(
        self, words: pl.Series, aliases: pl.DataFrame, *, language: str, ignore_case: bool
    ) -> None:
        self.words, self.aliases = words, aliases
        self.language, self.ignore_case = language, ignore_case
        keys = pl.DataFrame({"word": words, "position": np.arange(len(words), dtype=np.int32)})
        self._keys = pl.concat([keys, aliases]) if len(aliases) else keys

    def with_encoded_words(self, words: pl.Series, aliases: pl.DataFrame) -> WordIndex:
        """Return the index with `words` appended. The detected spelling conventions are kept."""
        words, aliases = pl.concat([self.words, words]), pl.concat([self.aliases, aliases])
        index = WordIndex(words, aliases, language=self.language, ignore_case=self.ignore_case)
        if len(self.words):
            index.has_capitals, index.key_sample = self.has_capitals, self.key_sample
        return index

    @cached_property
    def key_sample(self) -> pl.Series:
        return self._keys["word"].gather_every(len(self._keys) // KEY_SAMPLE_SIZE + 1)

    @cached_property
    def has_capitals(self) -> bool:
        """Whether the model is cased, ignoring `<UNK>` and a few outliers such as `Unknown`."""
        n_cased = self._n_capitalised + int(self._keys["word"].str.contains(r"^\p{Ll}").sum())
        return self._n_capitalised > max(min(3, n_cased // 8), n_cased // 200)

    @cached_property
    def groups(self) -> Array:
        """For each row, the first row that counts as the same word."""
        if not self.ignore_case:
            return np.arange(len(self.words), dtype=np.int32)
        keys = self._lowercase_keys.head(len(self.words))
        return keys.select(pl.col("position").min().over("word")).to_series().to_numpy().copy()

    def find_rows(self, words: Sequence[str] | pl.Series, *, folded: bool = False) -> Array:
        """Return each word's row, or MISSING. `folded` says that `words` are wordfreq's spellings.

        Pass the complete list: a variant spelling never takes the row of another word in `words`.
        """
        return self.match_words(words, folded=folded)[0]

    def can_match(self, words: pl.Series, *, folded: bool) -> pl.Series:
        """Return whether each word could match a row, in any word list or letter case."""
        rows, _ = self.match_words(words, folded=folded, allow_collisions=True)
        return self.find_rows_ignoring_case(words).is_not_null() | pl.Series(rows != MISSING)

    def match_words(
        self, words: Sequence[str] | pl.Series, *, folded: bool, allow_collisions: bool = False
    ) -> tuple[Array, Array]:
        """Return the result of `find_rows`, and a mask of the matches by variant spelling."""
        original = pl.Series("word", words, dtype=pl.String)
        lookups = [(original, self._keys)]
        if self.ignore_case or not self._n_capitalised:
            lookups.append((lowercase_words(original, self.language), self._lowercase_keys))
        elif not self.has_capitals:  # an outlier such as `Number` is a marker, not `number`
            lookups.append((lowercase_words(original, self.language), self._keys))
        if folded:
            lookups.append((compute_folded_keys(original, self.language), self._folded_keys))
        attempts = [_lookup_rows(*lookup) for lookup in lookups]
        if folded and self.language in CAPITALISED_NOUN_LANGUAGES:
            # German models have a rare, undertrained `haus` beside `Haus`, so the lower row wins.
            attempts.insert(0, attempts.pop())
        exact_rows = rows = _merge_rows(*attempts)
        if rows.has_nulls():
            rows = self._match_variants(original, rows, lookups[-1], allow_collisions)
        is_respelled = rows.is_not_null() & exact_rows.is_null()
        return rows.fill_null(MISSING).to_numpy().astype(np.int32), is_respelled.to_numpy()

    def find_rows_ignoring_case(self, words: pl.Series) -> pl.Series:
        """Return the first row whose key equals each word in lower case, or null."""
        return _lookup_rows(lowercase_words(words, self.language), self._lowercase_keys)

    @cached_property
    def _n_capitalised(self) -> int:
        return int(self._keys["word"].str.contains(r"^\p{Lu}\p{Ll}").sum())

    @cached_property
    def _lowercase_keys(self) -> pl.DataFrame:
        return self._keys.with_columns(lowercase_words(self._keys["word"], self.language))

    @cached_property
    def _folded_keys(self) -> pl.DataFrame:
        return self._keys.with_columns(compute_folded_keys(self._keys["word"], self.language))

    def _match_variants(
        self,
        original: pl.Series,
        rows: pl.Series,
        lookup: tuple[pl.Series, pl.DataFrame],
        allow_collisions: bool,
    ) -> pl.Series:
        """Fill the nulls in `rows`. `lookup` holds `original` and the keys in one letter case."""
        (words, keys), rules = lookup, orthography.get_spelling_conventions(self.language)
        words = apply_replacements(words, rules.equivalent)
        keys = keys.with_columns(apply_replacements(keys["word"], rules.equivalent))
        with_joiners = _lookup_rows(orthography.strip_reading_aids(words, self.language), keys)
        rows = _merge_rows(rows, *_lookup_optional_marks(words, keys, rules.optional), with_joiners)
        unmarked = apply_replacements(words, rules.optional)
        guesses = [self._lookup_stripped(unmarked, keys)]
        if rules.often_dropped:
            guesses[:0] = _lookup_optional_marks(unmarked, keys, rules.often_dropped)
        if not self.has_capitals:  # lowercased by English rules, Turkish Irmak is irmak
            dotted = lowercase_words(original.str.replace("^I", "i"), self.language)
            guesses.append(_lookup_rows(dotted, keys).set(~original.str.starts_with("I"), None))
        guessed_rows = _merge_rows(rows, *guesses)
        if allow_collisions:
            return guessed_rows
        # These letters distinguish words, so a guess is dropped if two words would share its row.
        frame = pl.select(word=lowercase_words(unmarked, self.language), row=guessed_rows)
        is_unique = pl.col("word").n_unique().over("row") == 1
        return _merge_rows(rows, frame.select(pl.when(is_unique).then("row")).to_series())

    def _lookup_stripped(self, words: pl.Series, keys: pl.DataFrame) -> pl.Series:
        """Return the rows of `words` after replacing the letters that the whole model lacks."""
        sample, limit = self.key_sample, MAX_STRAY_MARK_FRACTION * len(self.key_sample)
        applicable = [
            alternatives
            for alternatives in orthography.get_spelling_conventions(self.language).stripped
            if (apply_replacements(sample, alternatives[0]) != sample).sum() <= limit
        ]
        spellings = (apply_replacements(words, *tables) for tables in product(*applicable))
        attempts = ((bare, _lookup_rows(bare.set(bare == words, None), keys)) for bare in spellings)
        stripped, rows = min(attempts, key=lambda attempt: attempt[1].null_count())
        if len(indexes := rows.is_not_null().arg_true()):
            is_word = _are_words(stripped.gather(indexes), words.gather(indexes), self.language)
            rows = rows.scatter(indexes.filter(is_word), None)
        return rows


def _are_words(stripped: pl.Series, marked: pl.Series, language: str) -> list[bool]:
    """Return whether each stripped spelling is a separate word, as `hablo` is from `habló`."""
    frequencies = get_word_frequencies([*stripped, *marked], language) or [0] * (2 * len(marked))
    # wordfreq merges Strasse and Straße, but `fold_word` restores the correct spelling.
    return [
        frequencies[i] > MAX_TYPO_RATIO * frequencies[len(marked) + i]
        and orthography.fold_word(bare, language) != orthography.lowercase_word(word, language)
        for i, (bare, word) in enumerate(zip(stripped, marked, strict=True))
    ]


def _lookup_optional_marks(
    words: pl.Series, keys: pl.DataFrame, marks: orthography.ReplacementTable
) -> list[pl.Series]:
    """Return the rows by exact key, by the word without `marks`, and by a unique marked key."""
    if not marks:
        return [_lookup_rows(words, keys)]
    marked = keys.filter(pl.col("word").str.contains_any(list(marks)))
    marked = marked.with_columns(unmarked=apply_replacements(marked["word"], marks))
    unambiguous = marked.filter(pl.col("word").n_unique().over("unmarked") == 1)
    return [
        _lookup_rows(words, keys),
        _lookup_rows(apply_replacements(words, marks), keys),
        _lookup_rows(words, unambiguous.select("position", word="unmarked")),
    ]


def _merge_rows(*attempts: pl.Series) -> pl.Series:
    return pl.select(pl.coalesce(*attempts)).to_series()


def _lookup_rows(words: pl.Series, keys: pl.DataFrame) -> pl.Series:
    matching_keys = keys.filter(pl.col("word").is_in(words.implode()))
    lowest = matching_keys.group_by("word").agg(pl.col("position").min())
    return words.to_frame("word").join(lowest, "word", "left", maintain_order="left")["position"]
