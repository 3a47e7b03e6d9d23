"""The lookup of encoder classes by their stored kind."""

import subprocess
import sys
from pathlib import Path

import pytest

from morphdb.errors import MorphDBError
from morphdb.models.encoders.registry import ENCODER_CLASSES, get_encoder_class, open_encoder
from morphdb.models.metadata import EncoderSpec


@pytest.mark.parametrize("kind", ["function", "subwords", "fasttext", "input table", "layers"])
def test_get_encoder_class_resolves_stored_kind(kind):
    assert get_encoder_class(kind).kind == kind


def test_get_encoder_class_imports_no_slow_library():
    script = (
        "import sys; from morphdb.models.encoders.registry import get_encoder_class;"
        "[*map(get_encoder_class, sys.argv[1:])];"
        "print({'numpy', 'polars', 'tokenizers', 'torch', 'huggingface_hub'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", script, *ENCODER_CLASSES]
    assert subprocess.check_output(command, cwd=Path(__file__).parents[3]) == b"set()\n"


def test_unknown_kind_has_default_attributes_and_cannot_be_opened():
    assert not get_encoder_class("future").is_portable
    with pytest.raises(MorphDBError, match=r"'future'\. Upgrade"):
        open_encoder(EncoderSpec(kind="future"))
