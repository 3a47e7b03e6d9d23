import pytest
from support.datasets import generate_triples

from morphdb.errors import MorphDBError


def test_generate_pairs_rejects_spelling_rule_for_other_language():
    with pytest.raises(MorphDBError, match="only English"):
        generate_triples(["a"], "spelling", "de")


def test_generate_pairs_folds_affixes_for_folded_vocabulary():
    pairs = generate_triples(["regel", "regelmässig"], "discover", "de", ["-mäßig"], folded=True)
    assert pairs == [("-mäßig", "regel", "regelmäßig")]
    pairs = generate_triples(["χώρα", "χώρασ"], "discover", "el", ["-ς", "προσ-"], folded=True)
    assert pairs == [("-ς", "χώρα", "χώρας")]
