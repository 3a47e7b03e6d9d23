"""Affixes, their names (`-ed`, `un-`, the replacement `-en>-ung`), and the `literal` rule."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from morphdb.errors import MorphDBError

MAX_LETTERS = 40
LETTERS = rf"[^\s\->,;/()=+\d][^\s>,;/()=+]{{0,{MAX_LETTERS - 1}}}(?<!-)"
NAME = re.compile(rf"(?P<prefix>{LETTERS})-|(?:-(?P<replaces>{LETTERS})>)?-(?P<suffix>{LETTERS})")

type PairsByAffix = dict[Affix, list[tuple[str, str]]]  # (root, derived) pairs


class Affix(NamedTuple):
    letters: str
    is_prefix: bool = False
    replaces: str = ""  # the root's ending that the suffix replaces

    @classmethod
    def from_name(cls, name: str) -> Affix:
        if match := NAME.fullmatch(name):
            prefix, replaces, suffix = match.groups("")
            return cls(prefix or suffix, is_prefix=bool(prefix), replaces=replaces)
        if max(map(len, re.split(r"[\s>-]", name))) > MAX_LETTERS:
            raise MorphDBError(
                f"{name[:60]!r} exceeds the limit of {MAX_LETTERS} letters for an affix. Put each "
                "affix on a separate line."
            )
        raise MorphDBError(
            f"{name[:60]!r} is not an affix. Write a suffix as -ed, a prefix as un-, and a "
            "replaced ending as -en>-ung."
        )

    @property
    def name(self) -> str:
        if self.is_prefix:
            return f"{self.letters}-"
        return f"-{self.replaces}>-{self.letters}" if self.replaces else f"-{self.letters}"


def find_literal_pairs(words: Sequence[str], affixes: Iterable[Affix]) -> PairsByAffix:
    """Return the pairs of the paper's rule: removing the affix from a word leaves another word."""
    vocabulary = set(words)
    pairs: PairsByAffix = defaultdict(list)
    for word, affix, stem in match_affixes(words, affixes):
        if (root := stem + affix.replaces) in vocabulary and root != word:
            pairs[affix].append((root, word))
    return pairs


def match_affixes(
    words: Iterable[str], affixes: Iterable[Affix]
) -> Iterator[tuple[str, Affix, str]]:
    """Yield (word, affix, stem) for each affix that a word contains. The stem is never empty."""
    by_letters = defaultdict(list)
    for affix in dict.fromkeys(affixes):
        by_letters[affix.is_prefix, affix.letters].append(affix)
    lengths = sorted({(is_prefix, len(letters)) for is_prefix, letters in by_letters})
    for word in words:
        for is_prefix, n in lengths:
            if n < len(word):
                for affix in by_letters.get((is_prefix, word[:n] if is_prefix else word[-n:]), ()):
                    yield word, affix, word[n:] if is_prefix else word[:-n]
