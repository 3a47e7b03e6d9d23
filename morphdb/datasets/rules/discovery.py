"""The `discover` rule, which infers the affixes of a concatenative language from spelling."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations
from typing import Any
from unicodedata import bidirectional, category

from morphdb.datasets.orthography import lowercase_word
from morphdb.datasets.pair_set import MIN_PAIRS
from morphdb.datasets.rules.affixes import Affix, PairsByAffix, match_affixes

MAX_WORDS = 30_000  # affixes are selected on the most frequent words, then matched against all
MAX_LETTERS = 6
MIN_STEM = 3  # letters
MIN_STEM_AFTER_PREFIX = 4
MIN_SHARED_STEM = 4  # if neither word is the other's stem
MAX_PREFIXES, MAX_SUFFIXES, MAX_REPLACEMENTS = 15, 25, 12
MAX_ENDINGS = 40  # a stem with more endings is only a frequent initial substring
# The minimum ratio of an affix's pair count to chance. Most final splits that leave a word are real
# suffixes, so chance is overestimated for suffixes.
MIN_PREFIX_LIFT, MIN_SUFFIX_LIFT = 3.0, 1.15
# The share of the words with an affix that is sufficient at any lift, for languages where nearly
# all splits are affixes (as with Hebrew and Arabic articles).
SUFFICIENT_PREFIX_SHARE, SUFFICIENT_SUFFIX_SHARE = 0.5, 0.25


def discover_affixes(words: Sequence[str], language: str) -> list[Affix]:
    """Return prefixes, suffixes and replaced endings, each kind in descending productivity."""
    keys = list(_group_by_lowercase(words[:MAX_WORDS], language))
    prefixes = _find_productive_affixes(keys, is_prefix=True)[:MAX_PREFIXES]
    suffixes = _find_productive_affixes(keys, is_prefix=False)[:MAX_SUFFIXES]
    return [*prefixes, *suffixes, *_find_replacements(keys, suffixes)]


def find_caseless_pairs(
    words: Sequence[str], affixes: Iterable[Affix], language: str
) -> PairsByAffix:
    """Return the literal rule's pairs, ignoring case (Glück/Unglück) and very short roots."""
    spellings = _group_by_lowercase(words, language)
    pairs: PairsByAffix = defaultdict(list)
    for key, affix, stem in match_affixes(spellings, affixes):
        # Right-to-left scripts omit vowels, so three letters are a full word in them.
        is_abjad = bidirectional(stem[0]) in ("R", "AL")
        min_length = MIN_STEM_AFTER_PREFIX if affix.is_prefix and not is_abjad else MIN_STEM
        roots = spellings.get(stem + affix.replaces)
        if roots and len(stem) >= min_length and affix.replaces != affix.letters:
            for word in spellings[key]:
                # Of Essen and essen, prefer the root that is capitalised like the derived word.
                same_case = (root for root in roots if root[0].isupper() == word[0].isupper())
                pairs[affix].append((next(same_case, roots[0]), word))
    return pairs


def _group_by_lowercase(words: Sequence[str], language: str) -> dict[str, list[str]]:
    """Return the spellings of each lower-case word, excluding numbers and punctuation."""
    spellings = defaultdict(list)
    for word in words:
        # Vowel signs in Indic scripts are marks, not letters.
        if word.isalpha() or all(category(char)[0] in "LM" or char in "'’-" for char in word):
            spellings[lowercase_word(word, language)].append(word)
    return spellings


def _find_productive_affixes(words: Sequence[str], *, is_prefix: bool) -> list[Affix]:
    """Return the affixes whose removal leaves a word more often than expected by chance."""
    if is_prefix:
        words = [word[::-1] for word in words]
    vocabulary = set(words)
    n_splits: Counter[tuple[str, int]] = Counter()  # by affix letters and stem length
    n_pairs: Counter[str] = Counter()
    contexts = defaultdict(set)  # the stems' letters next to each affix
    n_stems: Counter[int] = Counter()
    n_word_stems: Counter[int] = Counter()
    for stem, letters in _iter_splits(words, MIN_STEM_AFTER_PREFIX if is_prefix else MIN_STEM):
        n_splits[letters, len(stem)] += 1
        n_stems[len(stem)] += 1
        if stem in vocabulary:
            n_pairs[letters] += 1
            contexts[letters].add(stem[-MIN_STEM:])
            n_word_stems[len(stem)] += 1
    # Short stems are words by chance more often than long ones.
    n_expected: dict[str, float] = defaultdict(float)
    n_words: Counter[str] = Counter()
    for (letters, length), count in n_splits.items():
        n_expected[letters] += count * n_word_stems[length] / n_stems[length]
        n_words[letters] += count
    lift = MIN_PREFIX_LIFT if is_prefix else MIN_SUFFIX_LIFT
    share = SUFFICIENT_PREFIX_SHARE if is_prefix else SUFFICIENT_SUFFIX_SHARE
    productive = [
        letters
        for letters, count in _sort_by_count(n_pairs)
        if count >= max(MIN_PAIRS, min(lift * n_expected[letters], share * n_words[letters]))
        # The start of one verb with many forms is not a prefix: Turkish kayb-etti.
        and (not is_prefix or len(contexts[letters]) >= MIN_PAIRS)
    ]
    return [
        Affix(letters[::-1] if is_prefix else letters, is_prefix)
        for letters in productive
        if not _is_stacked(letters, set(productive), min_inner_length=2 if is_prefix else 3)
    ]


def _is_stacked(letters: str, affixes: set[str], *, min_inner_length: int) -> bool:
    """Return whether `letters` is two affixes (-lich-en), which repeat the inner one's pairs."""
    splits = ((letters[:i], letters[i:]) for i in range(min_inner_length, len(letters)))
    return any(inner in affixes and outer in affixes for inner, outer in splits)


def _find_replacements(words: Sequence[str], suffixes: Iterable[Affix]) -> list[Affix]:
    """Return the endings that alternate on many stems and link words that are not yet linked.

    Without the second condition, a paradigm would yield a rule for every two of its forms.
    """
    from scipy.cluster.hierarchy import DisjointSet

    endings_by_stem = defaultdict(list)
    for stem, ending in _iter_splits(words, MIN_SHARED_STEM):
        endings_by_stem[stem].append(ending)
    stems_by_endings = defaultdict(list)
    for stem, endings in endings_by_stem.items():
        if len(endings) <= MAX_ENDINGS:
            for a, b in combinations(sorted(endings), 2):
                if a[0] != b[0]:  # otherwise the longer stem counts this pair
                    stems_by_endings[a, b].append(stem)
    counts = {key: len(stems) for key, stems in stems_by_endings.items() if len(stems) >= MIN_PAIRS}
    n_alternations: Counter[str] = Counter()
    for (a, b), count in counts.items():
        n_alternations.update({a: count, b: count})

    families = DisjointSet(words)
    for word, _, stem in match_affixes(words, suffixes):
        if stem in families and len(stem) >= MIN_STEM:
            families.merge(stem, word)
    replacements: list[Affix] = []
    for (a, b), count in _sort_by_count(counts):
        links = [(stem + a, stem + b) for stem in stems_by_endings[a, b]]
        if 2 * sum(not families.connected(*link) for link in links) > count:
            for link in links:
                families.merge(*link)
            # The ending with more alternations is assumed to be the root's.
            old, new = (a, b) if n_alternations[a] >= n_alternations[b] else (b, a)
            replacements.append(Affix(new, replaces=old))
            if len(replacements) == MAX_REPLACEMENTS:
                break
    return replacements


def _iter_splits(words: Iterable[str], min_stem_length: int) -> Iterator[tuple[str, str]]:
    """Yield every split of each word into a stem and an ending of at most MAX_LETTERS letters."""
    for word in words:
        for index in range(max(min_stem_length, len(word) - MAX_LETTERS), len(word)):
            if "-" not in word[index:]:
                yield word[:index], word[index:]


def _sort_by_count(counts: dict[Any, int]) -> list[tuple[Any, int]]:
    return sorted(counts.items(), key=lambda item: (-item[1], item[0]))
