"""The pair set that a rule generates from a vocabulary."""

from collections.abc import Sequence

from morphdb.datasets.orthography import fold_word
from morphdb.datasets.pair_set import PairSet, Vocabulary, group_by_root
from morphdb.datasets.rules.affixes import Affix, find_literal_pairs
from morphdb.datasets.rules.discovery import discover_affixes, find_caseless_pairs
from morphdb.datasets.rules.english import find_spelling_pairs
from morphdb.errors import MorphDBError

# Scholastic's list of the most frequent English affixes, which the paper uses.
_PREFIXES = (
    "anti de dis en em fore in im il ir inter mid mis non over pre re semi sub super trans un under"
)
_SUFFIXES = (
    "able ible al ial ed en er est ful ic ing ion tion ation ition ity ty ive ative itive less ly "
    "ment ness ous eous ious s es y"
)
ENGLISH_AFFIXES = (
    *(f"{prefix}-" for prefix in _PREFIXES.split()),
    *(f"-{suffix}" for suffix in _SUFFIXES.split()),
)


def generate_pairs(
    vocabulary: Vocabulary, *, rule: str, language: str, affixes: Sequence[str] | None = None
) -> PairSet:
    """Return the pairs that `rule` finds, ordered by affix and then by derived word's rank.

    If `affixes` is None, `discover` infers the affixes and the other rules use ENGLISH_AFFIXES.
    """
    if rule == "spelling" and language != "en":
        raise MorphDBError(
            f"The spelling rule supports only English, not {language!r}. Use --rule discover."
        )
    words, folded = vocabulary.words, vocabulary.folded
    if folded:  # words and affixes must agree on ß and ς, however they were typed
        words = list(dict.fromkeys(fold_word(word, language) for word in words))
    if affixes is None and rule == "discover":
        by_name = {affix.name: affix for affix in discover_affixes(words, language)}
    else:
        names = ENGLISH_AFFIXES if affixes is None else affixes
        by_name = {n: Affix.from_name(fold_word(n, language) if folded else n) for n in names}

    if rule == "literal":
        pairs = find_literal_pairs(words, by_name.values())
    elif rule == "spelling":
        pairs = find_spelling_pairs(words, by_name.values())
    else:
        pairs = find_caseless_pairs(words, by_name.values(), language)

    triples = [(name, *pair) for name, affix in by_name.items() for pair in pairs[affix]]
    notes = []
    if not by_name:
        notes.append("No affix recurs often enough in the vocabulary. Give more words, or affixes.")
    if affixes is not None and (unused := [n for n, affix in by_name.items() if not pairs[affix]]):
        notes.append(f"The vocabulary has no pair for {', '.join(unused)}.")
    return PairSet(group_by_root(triples), notes=notes, folded=folded)
