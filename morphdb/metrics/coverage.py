"""Diagnosis of why a model covers few pairs of a pair set."""

import unicodedata
from collections import Counter

import numpy as np
import polars as pl

from morphdb.datasets.frequency import get_word_frequencies, load_frequent_words
from morphdb.datasets.orthography import lowercase_words, strip_accents
from morphdb.formatting import escape_control_characters, format_count
from morphdb.metrics.matching import ABSENT, N_EXAMPLES, OTHER_CASE, SAME_VECTOR, Match
from morphdb.metrics.vectors import MISSING
from morphdb.metrics.word_index import WordIndex

LOW_COVERAGE = 0.1
TINY_MODEL_WORDS, SMALL_MODEL_WORDS = 1_000, 100_000
MIN_COMMON_FREQUENCY = 1e-6  # any large model of the language has the words of this frequency
# LANGUAGE is a placeholder for the study's language code, since such models are multilingual.
KEY_PATTERNS = (
    *(r"^/c/LANGUAGE/(.+)$", r"^LANGUAGE[:_/](.+)$"),  # language prefixes
    *(r"^(.+)_[A-Z]+$", r"^(.+)[|/#.:][A-Z]+$", r"^(.+)[-_.][nvajr]$"),  # part-of-speech suffixes
    *(r"^[▁Ġ](.+)$", r"^(.+)</w>$", r'^"(.+)"$'),  # word boundary markers and quotes
)


def explain_low_coverage(
    match: Match, index: WordIndex, *, has_row_limit: bool = False, n_unread: int = 0
) -> str | None:
    """Return the likely cause and the remedy if coverage is below `LOW_COVERAGE`, otherwise None.

    `has_row_limit` says that --limit was used. `n_unread` counts missing pairs outside `match`.
    """
    missing = match.missing_pairs.join(match.duplicate_pairs, "pair", "anti", maintain_order="left")
    n_matched = len(match.matched_pairs)
    if n_matched >= LOW_COVERAGE * (n_matched + missing["pair"].n_unique() + n_unread):
        return None
    if cause := _detect_key_pattern(index):
        return escape_control_characters(cause)
    reason = Counter(missing["reason"].to_list()).most_common(1)[0][0]
    words = missing.filter(reason=reason)["word"].unique(maintain_order=True)
    if reason == OTHER_CASE:
        cause = "The model's words are in another letter case: add --ignore-case."
    elif reason == SAME_VECTOR:
        cause = f"Most derived words, such as {words[0]}, have the same vector as their root."
    elif reason != ABSENT:
        cause = f"Most missing words, such as {words[0]}, were skipped in the model: {reason}."
    else:
        cause = (
            _detect_spelling_mismatch(words, index)
            or (None if has_row_limit else _detect_lemma_model(match.matched_pairs, missing))
            or _explain_size_or_language(words, index, has_row_limit)
        )
    return escape_control_characters(cause)


def _detect_key_pattern(index: WordIndex) -> str | None:
    for template in KEY_PATTERNS:
        is_match = index.key_sample.str.contains(template.replace("LANGUAGE", "[a-z]{2,3}"))
        if is_match.sum() > len(is_match) / 3:
            pattern = template.replace("LANGUAGE", index.language)
            if len(keys := index.words.filter(index.words.str.contains(pattern))):
                return f"The model's keys look like {keys[0]}: add --key-pattern '{pattern}'."
            return (
                f"The model's keys look like {index.key_sample.filter(is_match)[0]}, and no key "
                f"has the language code {index.language!r} (see --language)."
            )
    return None


def _detect_spelling_mismatch(words: pl.Series, index: WordIndex) -> str | None:
    def find_example(mask: pl.Series) -> str | None:
        """Return the first of `words` in `mask`, if `mask` selects at least half of `words`."""
        return words.filter(mask)[0] if 2 * mask.sum() >= len(words) else None

    (script, _), *_ = _count_scripts(words).most_common(1) or [("", 0)]
    model_scripts = _count_scripts(index.key_sample)
    if script and model_scripts[script] < model_scripts.total() / 100:
        return (
            f"The model's words are in {model_scripts.most_common(1)[0][0]} script, and the pairs "
            f"in {script}. Check --language, and that the pairs are intended for this model."
        )
    if word := find_example(words.str.contains(r"\w[ _]\w")):
        return f"Most missing forms are multiword, such as {word!r}; the model has no such keys."
    if word := find_example(words.str.contains(r"[^\p{L}\p{M}\p{Cf}'’-]|^-|-$")):
        return (
            f"The pairs' words contain characters that the model's words lack, as in {word!r}. "
            "Remove the characters or, if the encoding is wrong, save the file as UTF-8."
        )
    keys = strip_accents(lowercase_words(index.words, index.language)).implode()
    if word := find_example(strip_accents(lowercase_words(words, index.language)).is_in(keys)):
        return (
            f"The model has words such as {word} only with other accents, which may be different "
            "words. Use the model's spelling in the pairs, or check --language."
        )
    return None


def _count_scripts(words: pl.Series) -> Counter[str]:
    """Return the number of words by the script of their first letter."""
    scripts: Counter[str] = Counter()
    for letter, count in words.str.extract(r"(\p{L})").drop_nulls().value_counts().iter_rows():
        scripts[unicodedata.name(letter, "another").split()[0].title()] += count
    return scripts


def _detect_lemma_model(matched: pl.DataFrame, missing: pl.DataFrame) -> str | None:
    roots = pl.concat([matched["root"], missing["root"]]).unique()
    n_roots = len(roots) - missing.filter(pl.col("word") == pl.col("root"))["root"].n_unique()
    # A model of lemmas can still have the forms that are also roots, and a few other forms.
    n_forms = matched.filter(~pl.col("derived").is_in(roots.implode())).height
    if n_roots < 0.7 * len(roots) or n_forms > 0.05 * n_roots:
        return None
    return (
        f"The model has {'all' if n_roots == len(roots) else f'{n_roots:,} of the'} "
        f"{format_count(len(roots), 'root')} and {'almost none' if n_forms else 'none'} of their "
        "forms, so it may contain only lemmas and cannot be evaluated on inflection."
    )


def _explain_size_or_language(words: pl.Series, index: WordIndex, has_row_limit: bool) -> str:
    size, language = format_count(len(index.words), "word"), repr(index.language)
    examples = ", ".join(words.head(N_EXAMPLES))
    first_words = f"The model's first words are: {' '.join(index.words.head(8))}"
    hint = f"so it may be in another language (see --language). {first_words}"
    frequent = load_frequent_words(index.language)
    if frequent and len(index.words) >= TINY_MODEL_WORDS:
        count = (index.find_rows(frequent.words[:100], folded=True) != MISSING).sum()
        if count < 50:
            return f"The model has only {count} of the 100 most frequent {language} words, {hint}"
    if has_row_limit:
        return f"--limit kept only the first {size}, which lack {examples}. Raise or omit --limit."
    if len(index.words) < TINY_MODEL_WORDS:
        return f"The model has only {size}. {first_words}"
    frequencies = get_word_frequencies(words, index.language)
    if frequencies and np.median(frequencies) < MIN_COMMON_FREQUENCY:
        return (
            f"The missing words, such as {examples}, are rare in {language} or not of that "
            f"language, and the model has {size}."
        )
    if len(index.words) < SMALL_MODEL_WORDS:
        return f"The model has only {size}, and lacks {examples}."
    if frequencies:
        return f"The model lacks words that are common in {language}, such as {examples}, {hint}"
    return f"The model lacks words such as {examples}; `coverage` lists them all. {first_words}"
