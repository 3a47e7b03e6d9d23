import gzip

import pytest
from support.datasets import read_lexicon, read_pairs, read_triples

UNIMORPH = "\nHaus\tHäuser\tN;NOM;PL\nHaus\tHaus\tN;NOM;SG\n\nabtun\ttat ab\tPST;V;SG\n"


def test_iter_inflections_supplies_pairs_and_lexicon(write_file):
    path = write_file(gzip.compress(UNIMORPH.encode()), "deu.gz")
    assert read_triples(path) == [("N;NOM;PL", "Haus", "Häuser"), ("PST;V;SG", "abtun", "tat ab")]
    assert read_pairs(path).notes == ["Left out 1 forms that equal their lemma."]
    assert read_lexicon(path).tags.rows() == [
        ("Häuser", "N|NOM|PL", 1),
        ("Haus", "N|NOM|SG", 1),
        ("tat ab", "V|PST|SG", 1),
    ]


def test_read_pairs_accepts_morphynet_tables(write_file):
    derivation = "klar\tunklar\tJ\tJ\tun\tprefix\nlesen\tLesung\tV\tN\tung\tsuffix\n"
    assert read_triples(write_file(derivation)) == [
        ("un- ADJ>ADJ", "klar", "unklar"),
        ("-ung V>N", "lesen", "Lesung"),
    ]
    assert read_triples(write_file("cat\tcats\tN|PL\tcat|s\n")) == [("N|PL", "cat", "cats")]


def test_iter_inflections_ignores_feature_order_and_skips_placeholders(write_file):
    path = write_file("cat\tN;PL\tcats\ndog\tPL;N\tdogs\nmud\tN;PL\tuncountable\nox\tN;PL\t—\n")
    assert read_triples(path) == [("N;PL", "cat", "cats"), ("N;PL", "dog", "dogs")]
    assert read_pairs(path).notes == [
        "Left out 2 rows without a lemma, a form and its features, from line 3 on."
    ]
    assert read_lexicon(path).lemmas.rows() == [("cats", "cat", 1), ("dogs", "dog", 1)]


@pytest.mark.parametrize(
    "content",
    [
        "do\tdoer\tV\tN\ter\tsuffix\ngo\tgoer\tV\tN\t\tsuffix\nold\tolder\tJ\tJ\ter\tsuffix\n",
        "do\tdoer\tV:N\t-er\ngo\tgoer\tV:N\t\nold\tolder\tADJ:ADJ\t-er\n",
    ],
)
def test_iter_derivations_splits_relations_by_word_class(write_file, content):
    pair_set = read_pairs(write_file(content))
    assert pair_set.pairs.rows() == [
        ("-er V>N", 0, "do", "doer", "V"),
        ("-er ADJ>ADJ", 1, "old", "older", "ADJ"),
    ]
    assert pair_set.notes == [
        "Left out 1 row without two words, their classes and an affix, from line 2 on."
    ]
