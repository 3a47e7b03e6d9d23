"""Count the true and false pairs that the literal and spelling rules generate.

    python -m benchmarks.pair_rules VOCABULARY UNIMORPH SEGMENTATIONS

UNIMORPH is UniMorph's English file. SEGMENTATIONS is an English word file of the SIGMORPHON 2022
segmentation task, whose rows are like `patronesses<TAB>patron @@ess @@s<TAB>110`.
"""

import argparse
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path

from wordfreq import top_n_list

from benchmarks.timing import print_table_header, print_table_row
from morphdb.datasets.frequency import load_frequent_words
from morphdb.datasets.lines import read_lines
from morphdb.datasets.pair_set import MIN_PAIRS
from morphdb.datasets.rules.english import IMPRECISE_RELATIONS
from morphdb.datasets.rules.generation import generate_pairs
from morphdb.datasets.vocabularies import read_vocabulary

# Returns whether (relation, root, derived) is a true pair, or None if the lexicon cannot decide.
PairValidator = Callable[[str, str, str], bool | None]

LARGE_VOCABULARY_SIZE = 60_000
VERB_SUFFIXES = {"-s", "-es", "-ed", "-ing"}


def create_unimorph_validator(path: Path) -> PairValidator:
    """Return a validator that refutes only pairs with verb suffixes: UniMorph lists only verbs."""
    lemmas_by_form = defaultdict(set)
    for line in filter(None, read_lines(path)):
        lemma, form, _ = line.split("\t")
        if form != lemma:
            lemmas_by_form[form].add(lemma)

    def validate_pair(relation: str, root: str, derived: str) -> bool | None:
        if root in lemmas_by_form.get(derived, ()):
            return True
        return False if derived in lemmas_by_form and relation in VERB_SUFFIXES else None

    return validate_pair


def create_segmentation_validator(path: Path) -> PairValidator:
    """Return a validator that strips morphemes from the affix's side until the root remains."""
    rows = (line.split("\t") for line in read_lines(path) if line)
    morphemes_by_word = {word: morphemes.split(" @@") for word, morphemes, *_ in rows}

    def validate_pair(relation: str, root: str, derived: str) -> bool | None:
        if (morphemes := morphemes_by_word.get(derived)) is None:
            return None
        return _has_root(morphemes, relation, root)

    return validate_pair


def create_morpheme_validator(path: Path) -> PairValidator:
    """Return a validator that also judges a word by its occurrences within segmented words.

    `retail @@ed` shows that `retail` can be one morpheme, and `re @@cover @@y` that `recover` has
    two. The segmentations list too few frequent words to judge a small relation without these.
    """
    exact, normalized = defaultdict(set), defaultdict(set)
    for word, text, *_ in (line.split("\t") for line in read_lines(path) if line):
        morphemes = tuple(text.split(" @@"))
        exact[word].add(morphemes)
        for start, stop in combinations(range(len(morphemes) + 1), 2):
            run = morphemes[start:stop]
            if len(run) == 1:
                exact[run[0]].add(run)
            else:
                normalized[_strip_alternations("".join(run))].add(run)

    def validate_pair(relation: str, root: str, derived: str) -> bool | None:
        runs = exact.get(derived, set()) | normalized.get(_strip_alternations(derived), set())
        if any(_has_root(run, relation, root) for run in runs):
            return True
        return False if derived in exact else None

    return validate_pair


def _has_root(morphemes: Sequence[str], relation: str, root: str) -> bool:
    is_suffix = relation.startswith("-")
    stems = (morphemes[:i] if is_suffix else morphemes[i:] for i in range(1, len(morphemes)))
    return any(_is_segmentation_of(stem, root) for stem in stems)


def _is_segmentation_of(morphemes: Sequence[str], word: str) -> bool:
    if len(morphemes) == 1:
        return morphemes[0] == word
    return _strip_alternations("".join(morphemes)) == _strip_alternations(word)


def _strip_alternations(word: str) -> str:
    """Remove the letters that change at morpheme boundaries, so that use+er matches user."""
    return re.sub(r"(.)\1+", r"\1", re.sub("[eiy]", "", word))


def combine_validators(validators: Sequence[PairValidator]) -> PairValidator:
    """Return a validator that confirms if any of `validators` does, else refutes if any does."""

    def validate_pair(relation: str, root: str, derived: str) -> bool | None:
        results = {validator(relation, root, derived) for validator in validators} - {None}
        return any(results) if results else None

    return validate_pair


def print_relation_precision(validator: PairValidator) -> None:
    """Print the precision of each relation of the spelling rule, on wordfreq's English words.

    A relation with under MIN_PAIRS judged pairs in the default vocabulary is measured on a larger.
    """
    default = load_frequent_words("en")
    assert default is not None
    words = [word for word in top_n_list("en", LARGE_VOCABULARY_SIZE) if word.isalpha()]
    results = {}
    for vocabulary in default, replace(default, words=words):
        pairs = generate_pairs(vocabulary, rule="spelling", language="en").pairs
        for (relation,), rows in pairs.group_by("relation", maintain_order=True):
            if results.get(relation, (0, 0, 0))[1] < MIN_PAIRS:
                counts = Counter(
                    validator(*row) for row in rows["relation", "root", "derived"].rows()
                )
                results[relation] = (
                    len(vocabulary.words),
                    counts[True] + counts[False],
                    counts[True],
                )
    print_table_header("Relation", "Vocabulary", "Judged pairs", "Precision", "Ranked")
    for relation, (size, judged_count, true_count) in results.items():
        precision = f"{true_count / judged_count:.0%}" if judged_count else ""
        is_ranked = "no" if relation in IMPRECISE_RELATIONS else "yes"
        print_table_row(relation, f"{size:,}", str(judged_count), precision, is_ranked)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name in ("vocabulary", "unimorph", "segmentations"):
        parser.add_argument(name, type=Path)
    paths = parser.parse_args()
    validators = {
        "UniMorph": create_unimorph_validator(paths.unimorph),
        "Segmentations": create_segmentation_validator(paths.segmentations),
    }
    validators["Both"] = combine_validators(list(validators.values()))
    vocabulary = read_vocabulary(paths.vocabulary, "en")
    pairs_by_rule = {
        rule: generate_pairs(vocabulary, rule=rule, language="en").pairs
        for rule in ("literal", "spelling")
    }
    print_table_header("Lexicon", "Rule", "Pairs", "True", "False", "Not judged", "False share")
    for lexicon, validator in validators.items():
        for rule, pairs in pairs_by_rule.items():
            counts = Counter(validator(*row) for row in pairs["relation", "root", "derived"].rows())
            false_share = counts[False] / max(counts[True] + counts[False], 1)
            cells = (f"{n:,}" for n in (len(pairs), counts[True], counts[False], counts[None]))
            print_table_row(lexicon, rule, *cells, f"{false_share:.1%}")
    print_relation_precision(create_morpheme_validator(paths.segmentations))


if __name__ == "__main__":
    main()
