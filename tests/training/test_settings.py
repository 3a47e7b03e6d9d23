"""Validation and formatting of `TrainSettings`."""

import pytest

from morphdb.errors import MorphDBError
from morphdb.training.settings import TrainSettings


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"method": "morphlbl"}, "Did you mean morph-lbl"),
        ({"dim": 0}, "dim"),
        ({"epochs": 1.5}, "epochs"),
        ({"seed": -1}, "seed"),
        ({"max_tokens": 0}, "max_tokens"),
        ({"tagged_tokens": -1}, "tagged_tokens"),
        ({"method": "morph-lbl", "tagged_tokens": 0}, "needs tags, but tagged_tokens is 0"),
        ({"method": "word2vec", "exact_softmax": True}, "no exact softmax"),
    ],
)
def test_invalid_settings_raise_an_error_naming_the_field(fields, message):
    with pytest.raises(MorphDBError, match=message):
        TrainSettings(**fields)


def test_str_omits_unset_fields_but_keeps_zero_tagged_tokens():
    assert str(TrainSettings()) == "method=morph-lbl-subword, dim=200, epochs=5"
    settings = TrainSettings(method="lbl", tagged_tokens=0, seed=3)
    assert str(settings) == "method=lbl, tagged_tokens=0, dim=200, epochs=5, seed=3"
