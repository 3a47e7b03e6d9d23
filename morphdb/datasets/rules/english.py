"""The `spelling` rule for English, which accepts happy/happily and rejects corn/corner.

Word classes and inflections come from lemminflect's dictionary, frequencies from wordfreq.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache
from importlib import import_module
from types import ModuleType

from morphdb.datasets.rules.affixes import Affix, PairsByAffix, match_affixes

MIN_ROOT_LENGTH = 3  # letters, unless the dictionary lists the form: go/going
MIN_UNCHECKED_ROOT_LENGTH = 4  # if neither inflections nor word classes can be checked
# A derived word is usually rarer than its root. A much more frequent one is probably not derived
# (corner, display). In Zipf units, where 1 is a factor of ten.
MAX_EXCESS = 1.0
MAX_AMBIGUOUS_EXCESS = 0.3

N, V, A, R = "NOUN", "VERB", "ADJ", "ADV"
PARTICIPLE = "PARTICIPLE"

INFLECTIONS = {"-s", "-es", "-ed", "-ing", "-er", "-est", "-en"}

# Derivational affixes, with the word classes of their roots and derived words (None: unchanged).
DERIVATIONS: list[tuple[str, set[str], set[str] | None]] = [
    ("-able -ible -ive -ative -itive", {V, N}, {A}),
    ("-al -ial", {N, V, A}, {A, N}),
    ("-ful -less -ic -ous -eous -ious", {N, V}, {A}),
    ("-y", {N}, {A}),
    ("-en", {A, N}, {V, A}),
    ("-er -ion -tion -ation -ition -ment", {V}, {N}),
    ("-ity -ty -ness", {A}, {N}),
    ("-ly", {A, N, PARTICIPLE}, {R, A}),
    ("en- em-", {N, A, V}, {V}),
    ("de- re-", {V}, None),
    ("in- im- il- ir-", {A, R}, None),
    ("un- non-", {A, R, V, PARTICIPLE}, None),
    ("anti- mid- semi-", {N, A}, {N, A}),
    ("dis- fore- inter- mis- over- pre- sub- super- trans- under-", {N, V, A}, None),
]
AFFIX_CLASSES = {name: (root, new) for names, root, new in DERIVATIONS for name in names.split()}

# Many simple words, and loans from Latin, merely begin or end with these letters.
AMBIGUOUS = {"-er", "-en", "-y", "de-", "re-", "dis-", "pre-", "in-", "im-", "en-", "em-"}

# Under 80% of these relations' pairs are true derivations (benchmarks/pair_rules.py), so the
# leaderboard leaves them out.
IMPRECISE_RELATIONS = (
    *("de-", "dis-", "em-", "en-", "inter-", "pre-", "re-", "trans-"),
    *("-able", "-eous", "-ious", "-ition", "-itive", "-tion"),
)

VOWELS = "aeiouy"
# One syllable with one short vowel and one last consonant, which doubles: hop, but not hoop.
DOUBLING_STEM = re.compile(r"(?:[^aeiou]*|s?qu)[aeiou][^aeiouwxy]")

# Other alternations before a suffix: (the stem's ending, the root's ending).
ALTERNATIONS = {
    "ly": [("", "le"), ("", "l"), ("u", "ue"), ("ical", "ic")],  # simply, fully, truly, basically
    "ity": [("bil", "ble"), ("os", "ous")],  # ability, curiosity
    "ation": [("ific", "ify"), ("plic", "ply")],  # notification, application
    "ion": [("ss", "t"), ("s", "de"), ("ns", "nd")],  # permission, decision, expansion
    "ive": [("ss", "t"), ("s", "de"), ("ns", "nd")],
    "tion": [("", "e"), ("p", "be")],  # production, description
    "ment": [("u", "ue"), ("dg", "dge")],  # argument, judgment
    "ing": [("y", "ie")],  # dying
    "es": [("v", "f"), ("v", "fe")],  # wolves, knives
}


def find_spelling_pairs(words: Sequence[str], affixes: Iterable[Affix]) -> PairsByAffix:
    vocabulary = set(words)
    pairs: PairsByAffix = defaultdict(list)
    for word, affix, stem in match_affixes(words, affixes):
        for root in _iter_candidate_roots(stem, affix):
            if root in vocabulary and root != word and _is_valid(word.lower(), root.lower(), affix):
                pairs[affix].append((root, word))
                break
    return pairs


def _iter_candidate_roots(stem: str, affix: Affix) -> Iterator[str]:
    """Yield the roots that English spells as `stem` next to `affix`, most likely first."""
    if affix.is_prefix:
        yield stem.removeprefix("-")
        return
    suffix = affix.letters
    if affix.replaces or suffix == "s":
        yield stem + affix.replaces
        return
    if suffix == "ion" and not stem.endswith(("t", "s")):  # not bill/billion
        return
    before_vowel = suffix[0] in VOWELS and suffix != "es"
    if not (before_vowel and DOUBLING_STEM.fullmatch(stem)):
        yield stem
    if before_vowel:
        yield stem + "e"  # making
    if suffix[0] in VOWELS and (stem[-1:] == stem[-2:-1] or stem.endswith("ick")):
        yield stem[:-1]  # stopped, panicked
    if stem.endswith("i"):
        yield stem[:-1] + "y"  # happily
    if suffix in ("ic", "ical", "ist", "ize"):
        yield stem + "y"  # historic
    for stem_end, root_end in ALTERNATIONS.get(suffix, ()):
        if stem.endswith(stem_end):
            yield stem.removesuffix(stem_end) + root_end


def _is_valid(word: str, root: str, affix: Affix) -> bool:
    """Return whether the dictionary and frequencies support a lower-case pair spelled correctly."""
    name = affix.name
    if name in INFLECTIONS:
        if len(root) > 1 and any(root in lemmas for lemmas in _get_lemmas(word).values()):
            return True
        if name not in AFFIX_CLASSES:
            return _is_unlisted_inflection(word, root, name)
    if len(root) < MIN_ROOT_LENGTH or not _get_classes(root):
        return False
    excess = _compute_zipf_excess(word, root)
    if name not in AFFIX_CLASSES:
        return len(root) >= MIN_UNCHECKED_ROOT_LENGTH and excess <= MAX_EXCESS
    if name in AMBIGUOUS and (excess > MAX_AMBIGUOUS_EXCESS or (affix.is_prefix and len(root) < 4)):
        return False
    input_classes, output_classes = AFFIX_CLASSES[name]
    root_classes = _get_classes(root) & input_classes
    if not root_classes or excess > MAX_EXCESS:
        return False
    if not _get_lemmas(word):  # a rare or new word is more likely derived than inherited
        return len(root) >= MIN_UNCHECKED_ROOT_LENGTH and name not in AMBIGUOUS
    if name == "-er" and V in _get_classes(word):  # an agent noun is never a verb, unlike corner
        return False
    if output_classes is None:
        output_classes = root_classes | {A} if PARTICIPLE in root_classes else root_classes
    return bool(_get_classes(word) & output_classes)


def _is_unlisted_inflection(word: str, root: str, suffix: str) -> bool:
    """Accept a word that is not in the dictionary (blogs), but never a listed one (news)."""
    if _get_lemmas(word) or len(root) < MIN_UNCHECKED_ROOT_LENGTH:
        return False
    if _compute_zipf_excess(word, root) > 0 or (suffix == "-s" and root.endswith("s")):
        return False
    if suffix == "-es" and not root.endswith(("s", "x", "z", "ch", "sh", "o", "y")):
        return False
    return bool(_get_classes(root) & ({A} if suffix == "-est" else {N, V}))


def _get_classes(word: str) -> set[str]:
    """Return the word classes in which `word` is a lemma, plus PARTICIPLE if it is one."""
    lemmas = _get_lemmas(word)
    classes = {word_class for word_class, forms in lemmas.items() if word in forms}
    if V in lemmas and V not in classes and word.endswith(("ed", "ing", "en", "wn")):
        classes.add(PARTICIPLE)
    return classes


@lru_cache(maxsize=1 << 16)
def _get_lemmas(word: str) -> dict[str, tuple[str, ...]]:
    return _import_lemminflect().getAllLemmas(word)


@cache
def _import_lemminflect() -> ModuleType:
    """Import lemminflect without spaCy, which it would spend seconds loading only to extend."""

    class SpacyBlocker:
        def find_spec(self, name: str, *_: object) -> None:
            if name == "spacy":
                raise ModuleNotFoundError(name)

    if module := sys.modules.get("lemminflect"):
        return module
    sys.meta_path.insert(0, blocker := SpacyBlocker())
    try:
        return import_module("lemminflect")
    finally:  # so that the application's later import of lemminflect extends spaCy as usual
        sys.meta_path.remove(blocker)
        for name in [name for name in sys.modules if name.partition(".")[0] == "lemminflect"]:
            del sys.modules[name]


def _compute_zipf_excess(word: str, root: str) -> float:
    from wordfreq import zipf_frequency

    return zipf_frequency(word, "en") - zipf_frequency(root, "en")
