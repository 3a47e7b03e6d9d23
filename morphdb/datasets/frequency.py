"""Word frequencies from wordfreq."""

from collections.abc import Collection, Iterable
from functools import cache, lru_cache
from itertools import chain
from typing import TYPE_CHECKING

from morphdb.datasets.language_codes import SERBO_CROATIAN
from morphdb.datasets.orthography import fold_word
from morphdb.datasets.pair_set import Vocabulary

if TYPE_CHECKING:
    import polars as pl

VOCABULARY_SIZE = 10_000


def _find_wordfreq_code(language: str) -> str | None:
    """Return the code of the list for exactly `language`; wordfreq would use a related one."""
    import wordfreq

    code = "sh" if language in SERBO_CROATIAN else language
    return code if code in wordfreq.available_languages() else None


def load_frequent_words(language: str) -> Vocabulary | None:
    """Return wordfreq's most frequent words, or None if it has no list for `language`."""
    from wordfreq import top_n_list

    if not (code := _find_wordfreq_code(language)):
        return None
    words = dict.fromkeys(fold_word(word, code) for word in top_n_list(code, VOCABULARY_SIZE))
    return Vocabulary(words=list(words), source=f"wordfreq:{code}", folded=True)


def get_word_frequencies(
    words: Iterable[str], language: str, *, clip_to_minimum: bool = False
) -> list[float] | None:
    """Return each word's relative frequency, or None if wordfreq has no list for `language`.

    An unlisted word has frequency 0 or, with `clip_to_minimum`, the lowest listed frequency.
    """
    import wordfreq

    if not (code := _find_wordfreq_code(language)):
        return None
    # word_frequency() would tokenise the words, which needs further packages in some languages.
    frequencies = wordfreq.get_frequency_dict(code)
    default = next(reversed(frequencies.values())) if clip_to_minimum else 0.0
    return [frequencies.get(normalize_word(word, code), default) for word in words]


def get_other_frequencies(words: Collection[str], language: str) -> dict[str, dict[str, float]]:
    """Return the frequencies of `words` in the small lists of the other languages, by code."""
    import polars as pl
    import wordfreq

    requested = pl.Series(list(words), dtype=pl.String).implode()
    matches = _load_small_lists().filter(pl.col("word").is_in(requested))
    frequencies: dict[str, dict[str, float]] = {}
    for index, word, code in matches.iter_rows():
        frequencies.setdefault(code, {})[word] = wordfreq.cB_to_freq(-index)
    frequencies.pop(_find_wordfreq_code(language) or "", None)
    return frequencies


@cache
def _load_small_lists() -> pl.DataFrame:
    """Return the frequency bin, the word and the language code of each entry in any small list."""
    import polars as pl
    import wordfreq

    frames = []
    for code, path in sorted(wordfreq.available_languages("small").items()):
        bins = wordfreq.read_cBpack(path)  # get_frequency_list would cache every word as a `str`
        words = pl.Series(list(chain.from_iterable(bins)), dtype=pl.String)
        ends = pl.Series(list(map(len, bins))).cum_sum()
        indices = ends.search_sorted(pl.int_range(len(words), eager=True), side="right")
        frames.append(pl.DataFrame({"index": indices, "word": words, "code": code}))
    return pl.concat(frames, rechunk=True)


@lru_cache(1 << 16)  # mostly the same words are looked up for every model
def normalize_word(word: str, language: str) -> str:
    """Return `word` as wordfreq's list for `language` spells it."""
    from wordfreq.preprocess import preprocess_text

    return preprocess_text(word, language)  # type: ignore[arg-type]  # a code is accepted too
