import random

import pytest
from support.datasets import generate_triples

from morphdb.datasets.frequency import load_frequent_words
from morphdb.datasets.rules.generation import generate_pairs


def test_find_caseless_pairs_ignores_case_but_keeps_letters_distinct():
    words = ["Arbeit", "arbeiten", "Glück", "Unglück", "Maße", "Massen", "bilden", "Bildung"]
    assert generate_triples(words, "discover", "de", ["-en", "un-", "-n", "-en>-ung"]) == [
        ("-en", "Arbeit", "arbeiten"),
        ("un-", "Glück", "Unglück"),
        ("-en>-ung", "bilden", "Bildung"),
    ]
    turkish = generate_triples(["Işık", "ışıklar", "işıklar"], "discover", "tr", ["-lar"])
    assert turkish == [("-lar", "Işık", "ışıklar")]


@pytest.mark.parametrize("language, article, root", [("he", "ה", "ספר"), ("ar", "ال", "باب")])
def test_discover_rule_accepts_three_letter_roots_in_abjads(language, article, root):
    pairs = generate_pairs(load_frequent_words(language), rule="discover", language=language).pairs
    assert pairs.filter(relation=f"{article}-", root=root)["derived"].item() == article + root


def test_discover_rule_finds_synthetic_affixes_and_none_in_noise():
    rng = random.Random(0)
    noise = ["".join(rng.choices("abcdefghiklmnop", k=6 + i % 5)) for i in range(3000)]
    assert not generate_triples(noise, "discover", "xx")
    affixed = [f"zu{word}" for word in noise[:30]] + [f"{word}ßt" for word in noise[30:60]]
    capitalised = [word.capitalize() for word in noise]
    relations = [
        relation for relation, _, _ in generate_triples(capitalised + affixed, "discover", "xx")
    ]
    assert relations == ["zu-"] * 30 + ["-ßt"] * 30


@pytest.mark.parametrize(
    ("language", "affixes"),
    [
        ("de", "un- ver- -en -lich -heit -en>-ung"),
        ("fi", "-n -ssa -lla -kin -sti"),
        ("tr", "-lar -ler -da -den -li"),
        ("es", "re- des- -s -mente -ción -o>-a"),
        ("ru", "не- по- -ов -ами -ся -ть>-л"),
    ],
)
def test_discover_rule_finds_known_affixes(language, affixes):
    pairs = generate_pairs(load_frequent_words(language), rule="discover", language=language).pairs
    assert set(affixes.split()) <= set(pairs["relation"])
    assert pairs["relation"].n_unique() <= 52
