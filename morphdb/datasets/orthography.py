"""Case folding, and each language's equivalent spellings of one word."""

import re
from collections.abc import Iterable
from functools import cache
from typing import TYPE_CHECKING, NamedTuple
from unicodedata import normalize

if TYPE_CHECKING:
    import polars as pl

type ReplacementTable = dict[str, str]  # a letter or mark: its replacement

DOTLESS_I_LANGUAGES = frozenset({"tr", "az"})
ACCENTS = "".join(map(chr, range(0x300, 0x370)))
GRAVE, ACUTE, CIRCUMFLEX, TILDE, MACRON, BREVE = "\u0300\u0301\u0302\u0303\u0304\u0306"
TONES = GRAVE + ACUTE + MACRON + "\u030f\u0311"
ARABIC_SCRIPT = "ar arz ary acm afb ajp apc fa prs ur ps sd pnb"
INDIC = "as bn gu hi kn ml mr ne or pa sa si ta te"
# German has ß in a few dozen roots. This matches their prefixes, unless the letters also spell
# another word (Masse, floss) or a compound boundary (Aus-sage, Preis-schild).
SHARP_S = re.compile(
    r"(stra|gr[oöuü]|st[oö]|blo|f[uü](?!ssel)|sü|spa|gefä|gemä|mä(?=ssig)|ma(?=ss(?:$|n|g|st))"
    r"|(?:er|gleicher)ma(?=ssen)|(?:^|be)sa(?=ss(?:en)?$)|verga|bu(?=ssg)|preu|strau|äu"
    r"|(?:^|dr)au(?=sse(?:n(?!d)|r))|(?:[bhlrm]|schw|(?<![a-z])w)ei(?=ss(?![acopu]|t[^e]|eite))"
    r"|(?:[ghlnt]|sp|gr)ie)ss"
)


def normalize_nfc(word: str) -> str:
    return normalize("NFC", word)


def lowercase_word(word: str, language: str) -> str:
    """Return `word` in lower case, keeping ß distinct from ss, and ı from i."""
    if language in DOTLESS_I_LANGUAGES:
        word = word.replace("I", "ı").replace("İ", "i")
    return word.lower()


def fold_word(word: str, language: str) -> str:
    """Return `word` as a folded vocabulary spells it: case-folded, with ς and ß restored."""
    folded = normalize_nfc(lowercase_word(word, language).casefold())
    folded = re.sub(r"(?<=[\w-])σ(?=$|>)", "ς", folded)
    return SHARP_S.sub(r"\1ß", folded) if language == "de" else folded


def fold_case(word: str) -> str:
    """Return a case-insensitive key. Turkish i, ı, İ and I are merged, so no language is needed."""
    return word.upper().casefold().replace("i\u0307", "i")


def lowercase_words(words: pl.Series, language: str) -> pl.Series:
    if language in DOTLESS_I_LANGUAGES:
        words = apply_replacements(words, {"I": "ı", "İ": "i"})
    return words.str.to_lowercase()


def compute_folded_keys(words: pl.Series, language: str) -> pl.Series:
    """Return lookup keys that are equal for words that `fold_word` makes equal."""
    keys = apply_replacements(lowercase_words(words, language), _map_to_folded())
    return keys.str.normalize("NFC")


def compute_loose_keys(words: pl.Series, language: str) -> pl.Series:
    """Return lookup keys that are equal for words that differ only in case and optional marks."""
    equivalent, optional, dropped, _ = get_spelling_conventions(language)
    return apply_replacements(compute_folded_keys(words, language), equivalent, optional, dropped)


def strip_reading_aids(words: pl.Series, language: str) -> pl.Series:
    """Return `words` without dictionaries' stress and vowel marks. Zero-width joiners remain."""
    marks = get_spelling_conventions(language).optional
    return apply_replacements(words, {old: new for old, new in marks.items() if old.isprintable()})


def strip_accents(words: pl.Series) -> pl.Series:
    return apply_replacements(words, _map_to_unmarked(ACCENTS))


def apply_replacements(words: pl.Series, *tables: ReplacementTable) -> pl.Series:
    for table in filter(None, tables):
        words = words.str.replace_many(table)
    return words


class SpellingConventions(NamedTuple):
    """The spelling variants that a language's writers, or their software, produce."""

    equivalent: ReplacementTable  # two encodings of one letter
    optional: ReplacementTable  # marks that ordinary text omits
    often_dropped: ReplacementTable  # marks that are often omitted, but distinguish words
    stripped: list[list[ReplacementTable]]  # letters that only software replaces, in alternatives


@cache
def get_spelling_conventions(language: str) -> SpellingConventions:
    def merge_tables(by_codes: dict[str, ReplacementTable]) -> ReplacementTable:
        tables = (table for codes, table in by_codes.items() if language in codes.split())
        return {old: new for table in tables for old, new in table.items()}

    equivalent = {
        "tr az": _map_letters("șț", "şţ") | {"i\u0307": "i"},  # İ, lowercased by English rules
        "ro": _map_letters("şţ", "șț"),
        "el grc": {"ς": "σ"},
        "fa prs ur": _map_letters("يىك ", "ییک\u200c"),
        "uz": _map_letters("ʻ‘`", "'''"),
        "he": _map_letters("׳״־", "'\"-"),
        "sr sh bs": _map_letters("абвгдђежзијклмнопрстћуфхцчш", "abvgdđežzijklmnoprstćufhcčš")
        | _map_letters("љњџ", ["lj", "nj", "dž"]),
    }
    optional = {
        "ru uk be bg mk rue": dict.fromkeys(GRAVE + ACUTE, ""),
        "ru uk be rue": _map_letters("ѐѝ", "еи"),  # distinct letters in Bulgarian and Macedonian
        "sl sh bs hr sr": _map_to_unmarked(TONES + CIRCUMFLEX + "\u0323", "aeiour"),
        "lt": _map_to_unmarked(GRAVE + ACUTE + TILDE, "aeiouylmnr"),
        "fil": _map_to_unmarked(GRAVE + ACUTE + CIRCUMFLEX, "aeiou"),
        "la ang grc": _map_to_unmarked(MACRON + BREVE, "aeiouyæαιυ"),
        "he hbo": dict.fromkeys(set(_join_range(0x591, 0x5C7)) - set("־׀׃׆"), ""),
        ARABIC_SCRIPT: dict.fromkeys(_join_range(0x64B, 0x652) + "\u0670\u0640", "") | {"ٱ": "ا"},
        f"{ARABIC_SCRIPT} {INDIC} he": dict.fromkeys(_join_range(0x200C, 0x200F), ""),
    }
    dropped = {"ru": _map_letters("ё", "е"), "fr": _map_letters("œæ", ["oe", "ae"])}
    accents = [_map_to_unmarked(ACCENTS)]
    if language == "de":
        accents.append(_map_letters("äöü", ["ae", "oe", "ue"]))
    stripped = [accents, [{"ß": "ss"}], [_map_letters("łđøı", "ldoi")]]
    if language in ARABIC_SCRIPT.split():
        hamzas = [[_map_letters("أإآ", "ااا")], [_map_letters("ؤئ", "وي")]]
        stripped = [*hamzas, [{"ة": "ه"}], [{"ى": "ي"}]]
    variants = _map_letters("’ʼ", "''") | merge_tables(equivalent)
    return SpellingConventions(variants, merge_tables(optional), merge_tables(dropped), stripped)


def _map_letters(old: str, new: Iterable[str]) -> ReplacementTable:
    """Return a table from the letters of `old` to the items of `new`, in both letter cases."""
    table = dict(zip(old, new, strict=True))
    capitals = {a.upper(): b.capitalize() for a, b in table.items() if not a.upper().isascii()}
    return capitals | table


def _join_range(first: int, last: int) -> str:
    return "".join(map(chr, range(first, last + 1)))


@cache
def _map_to_unmarked(marks: str, bases: str = "") -> ReplacementTable:
    """Return a table that removes `marks`, both uncomposed and on `bases` (default: any letter)."""
    table = dict.fromkeys(marks, "")
    for letter in _join_range(0xC0, 0x4FF) + _join_range(0x1E00, 0x1FFF):
        base, *combining = list(normalize("NFD", letter))
        if (not bases or base.lower() in bases) and any(mark in marks for mark in combining):
            table[letter] = normalize_nfc(base + "".join(m for m in combining if m not in marks))
    return table


@cache
def _map_to_folded() -> ReplacementTable:
    letters = _join_range(0x80, 0x1FFF) + _join_range(0xFB00, 0xFB17)
    return {letter: letter.casefold() for letter in letters if letter.casefold() != letter.lower()}
