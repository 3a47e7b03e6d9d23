import pytest
from support.datasets import generate_triples

from morphdb.datasets.pair_set import Vocabulary
from morphdb.datasets.rules.generation import generate_pairs


@pytest.mark.parametrize(
    "case",
    [
        "-ly happy happily", "-ly simple simply", "-ed stop stopped", "-ed try tried",
        "-ing make making", "-ing die dying", "-ing go going", "-es city cities",
        "-es wolf wolves", "-er big bigger", "-er teach teacher", "-ness happy happiness",
        "-ity able ability", "-ion decide decision", "un- expected unexpected",
        "re- build rebuild",
    ],
)  # fmt: skip
def test_spelling_rule_accepts_spelling_changes(case):
    relation, root, derived = case.split()
    assert generate_triples([root, derived], "spelling") == [(relation, root, derived)]


@pytest.mark.parametrize(
    "words",
    ["member remember", "corn corner", "a as", "b bed", "new news", "bill billion", "flow flower"],
)
def test_spelling_rule_rejects_false_pairs(words):
    assert generate_triples(words.split(), "literal")
    assert not generate_triples(words.split(), "spelling")


def test_spelling_rule_disambiguates_root_and_accepts_variants():
    words = "hop hope hoping hopping travel traveled travelled"
    vocabulary = Vocabulary(words=words.split(), source="test")
    assert generate_pairs(vocabulary, rule="spelling", language="en").pairs[:, :4].rows() == [
        ("-ed", 0, "travel", "traveled"),
        ("-ed", 0, "travel", "travelled"),
        ("-ing", 1, "hope", "hoping"),
        ("-ing", 2, "hop", "hopping"),
    ]
