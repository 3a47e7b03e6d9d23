"""The claims and the tables of the analogy paper."""

from enum import Enum
from typing import NamedTuple


class Claim(Enum):
    """A (section, paraphrase) pair. The paraphrase states the threshold that morphdb applies."""

    SEMANTIC = "Table 1", "Most of ten semantic analogies are solved (8 by word2vec)."
    LISTED = "Table 2", "Ten listed analogies from past tense to root fail (threshold: most fail)."
    CLOSEST = "Table 2", "None is solved among the ten pairs of pairs with the closest offsets."
    PAIRWISE = "3.1", "No analogy between two pairs with the same affix is ever solved."
    MEAN_OFFSET = "3.2", "Adding an affix's mean offset to a root never gives the derived word."
    SPREAD = (
        "3.3",
        "No affix's offset lengths are much tighter than random pairs' (under half the spread).",
    )
    NOT_ZERO = (
        "3.4",
        "Differences of differences stay far from zero (over a quarter of random pairs').",
    )
    ABOVE_RANDOM = (
        "3.4",
        "For many affixes (a quarter or more) they are larger than for random words.",
    )
    NO_DIRECTION = "3.4", "So the offsets of an affix share no direction."
    AGREEMENT = "3.5", "Models order the affixes alike (Spearman's coefficient over 0.5)."
    EXAMPLES = "3.5", "On average -s, -ed and -ty are more regular than -tion, -ious and de-."
    PLURAL = "3.5", "The plural -s is the most regular affix (of those with ten or more pairs)."
    ORDER = "Table 3", "word2vec and GloVe agree most, and fastText and GloVe least."


class AnalogyQuestion(NamedTuple):
    a: str
    b: str
    c: str
    target: str
    paper_answer: str | None = None  # the answer of word2vec in the paper


TABLE_1 = [
    AnalogyQuestion("man", "king", "woman", "queen", "queen"),
    AnalogyQuestion("student", "learn", "teacher", "teach", "teach"),
    AnalogyQuestion("big", "small", "wide", "narrow", "narrow"),
    AnalogyQuestion("man", "woman", "uncle", "aunt", "aunt"),
    AnalogyQuestion("little", "big", "dwarf", "giant", "dwarfs"),
    AnalogyQuestion("boy", "girl", "man", "woman", "woman"),
    AnalogyQuestion("high", "low", "up", "down", "down"),
    AnalogyQuestion("paris", "france", "tokyo", "japan", "japan"),
    AnalogyQuestion("brother", "sister", "grandson", "granddaughter", "granddaughter"),
    AnalogyQuestion("food", "eat", "toy", "play", "Legos"),
]
TABLE_2 = [
    AnalogyQuestion("fixed", "fix", "fined", "fine", "fining"),
    AnalogyQuestion("presented", "present", "allowed", "allow", "permitted"),
    AnalogyQuestion("supported", "support", "signed", "sign", "signing"),
    AnalogyQuestion("informed", "inform", "worked", "work", "working"),
    AnalogyQuestion("sorted", "sort", "covered", "cover", "kind"),
    AnalogyQuestion("intended", "intend", "viewed", "view", "see"),
    AnalogyQuestion("extended", "extend", "owned", "own", "owns"),
    AnalogyQuestion("played", "play", "liked", "like", "loved"),
    AnalogyQuestion("returned", "return", "blamed", "blame", "blames"),
    AnalogyQuestion("passed", "pass", "ended", "end", "ending"),
]
REGULAR_AFFIXES, IRREGULAR_AFFIXES = ("-s", "-ed", "-ty"), ("-tion", "-ious", "de-")
TABLE_3 = {  # Spearman correlations
    ("word2vec", "glove"): 0.88337,
    ("word2vec", "fasttext"): 0.66449,
    ("fasttext", "glove"): 0.58122,
}
