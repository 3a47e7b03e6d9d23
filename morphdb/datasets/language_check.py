"""Detection of a dataset that is clearly not in the language that morphdb assumed for it.

A low share of known words is no evidence, since rare derivations and nonce words have one too.
The evidence is a language that fits much better, another alphabet, or unknown running text.
"""

from collections.abc import Sequence
from random import Random

from morphdb.datasets import frequency
from morphdb.errors import MorphDBError

SAMPLE_SIZE = 2_000
COMMON_FREQUENCY = 1e-6  # the lowest in wordfreq's small lists
MAX_COMMON_SHARE = 0.5  # with more common words of the assumed language, no list is compared
# A word votes for another language if it is FREQUENCY_RATIO times as frequent there. That language
# needs MIN_VOTES, MIN_VOTE_SHARE of the words, and VOTE_RATIO times the assumed language's votes.
FREQUENCY_RATIO, VOTE_RATIO = 10, 1.5
MIN_VOTES, MIN_VOTE_SHARE = 8, 0.04
MIN_WORD_LENGTH = 2
MAX_FOREIGN_LETTER_SHARE = 0.25
MIN_TEXT_WORDS, MIN_TEXT_COVERAGE = 500, 0.25
MIN_NOTE_WORDS, MIN_KNOWN_SHARE = 300, 0.15
# Their frequent words lack many characters, and wordfreq does not split their text at spaces.
CJK_LANGUAGES = ("ja", "ko", "zh")


def validate_assumed_language(
    name: str, words: Sequence[str], language: str, *, is_running_text: bool = False
) -> None:
    """Raise if the `words` of the dataset `name` are clearly not in `language`.

    With `is_running_text`, they are all the tokens of some sentences.
    """
    if mismatch := find_language_mismatch(words, language, is_running_text=is_running_text):
        evidence, code = mismatch
        example = f", such as --language {code}" if code else ""
        raise MorphDBError(
            f"No --language was given, so {_format_language(language)} was assumed, but {name} "
            f"{evidence}. Repeat the command with --language and the right code{example}. To "
            f"override this check, pass --language {language}."
        )


def describe_unknown_words(words: Sequence[str], language: str) -> list[str]:
    """Return a note if few `words` are known in the assumed `language`, or no note."""
    sample = _sample_words(sorted(filter(_is_word, set(words))))
    frequencies = len(sample) >= MIN_NOTE_WORDS and frequency.get_word_frequencies(sample, language)
    if not frequencies or (share := sum(map(bool, frequencies)) / len(sample)) >= MIN_KNOWN_SHARE:
        return []
    return [
        f"{_format_language(language)} was assumed, but wordfreq lists only {share:.0%} of its "
        "words. If they are in another language, `remove` it and add it again with --language."
    ]


def find_language_mismatch(
    words: Sequence[str], language: str, *, is_running_text: bool = False
) -> tuple[str, str | None] | None:
    """Return the evidence against `language`, with the code of any language that fits better."""
    distinct_words = sorted(filter(_is_word, set(words)))
    sample = _sample_words(distinct_words)
    frequencies = len(sample) >= MIN_VOTES and frequency.get_word_frequencies(sample, language)
    if not frequencies or _compute_common_share(frequencies) > MAX_COMMON_SHARE:
        return None
    votes, own_votes, code = _find_best_language(sample, frequencies, language)
    if votes >= max(MIN_VOTES, MIN_VOTE_SHARE * len(sample), VOTE_RATIO * own_votes):
        evidence = (
            f"fits {_format_language(code)} better: of {len(sample):,} words, {votes:,} are more "
            f"frequent in {code}, and {own_votes:,} in {language}"
        )
        return evidence, code
    if language in CJK_LANGUAGES:
        return None
    foreign_words = _list_words_with_foreign_letters(sample, language)
    if len(foreign_words) >= max(MIN_VOTES, MAX_FOREIGN_LETTER_SHARE * len(sample)):
        share, example = len(foreign_words) / len(sample), foreign_words[0][:60]
        return f"has foreign letters in {share:.0%} of its words, such as {example!r}", None
    if is_running_text and len(distinct_words) >= MIN_TEXT_WORDS:
        tokens = _sample_words(list(filter(_is_word, words)))
        share = _compute_common_share(frequency.get_word_frequencies(tokens, language) or [])
        if share < MIN_TEXT_COVERAGE:
            return f"has that language's common words in only {share:.0%} of its text", None
    return None


def _is_word(text: str) -> bool:
    return len(text) >= MIN_WORD_LENGTH and text[0].isalpha() and " " not in text


def _sample_words(words: list[str]) -> list[str]:
    return Random(0).sample(words, min(len(words), SAMPLE_SIZE))


def _compute_common_share(frequencies: Sequence[float]) -> float:
    return sum(value >= COMMON_FREQUENCY for value in frequencies) / len(frequencies)


def _find_best_language(
    words: Sequence[str], frequencies: Sequence[float], language: str
) -> tuple[int, int, str]:
    """Return the votes for the best other language, the votes for `language`, and the code.

    Rare words count only for `language`, whose `frequencies` come from wordfreq's largest list.
    """
    keys = [word.casefold() for word in words]
    results = []
    for code, other_frequencies in frequency.get_other_frequencies(keys, language).items():
        pairs = list(zip(frequencies, (other_frequencies.get(k, 0) for k in keys), strict=True))
        votes = sum(other > FREQUENCY_RATIO * own for own, other in pairs)
        results.append((votes, sum(own > other for own, other in pairs), code))
    return max(results, key=lambda result: result[0], default=(0, 0, ""))


def _list_words_with_foreign_letters(words: Sequence[str], language: str) -> list[str]:
    vocabulary = frequency.load_frequent_words(language)
    alphabet = set("".join(vocabulary.words if vocabulary else ()).casefold())
    return [
        word
        for word in words
        if any(map(str.isalpha, set(frequency.normalize_word(word, language)) - alphabet))
    ]


def _format_language(code: str) -> str:
    import langcodes

    return f"{langcodes.Language.make(code).display_name()} ({code})"
