"""The models that `--layers` and `--contexts` select."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support.encoders import make_tokenizer, read_metadata, save_input_embeddings

from morphdb.errors import MorphDBError
from morphdb.models.discovery import find_models
from morphdb.models.huggingface import layer_selection


@pytest.fixture
def checkpoint(tmp_path, monkeypatch):
    """A checkpoint that declares two layers. Selecting layers does not load their weights."""
    monkeypatch.setattr(layer_selection, "find_spec", lambda name: True)
    (directory := tmp_path / "bert").mkdir()
    (directory / "config.json").write_text('{"num_hidden_layers": 2}')
    return save_input_embeddings(directory, make_tokenizer("wordpiece"))


def test_find_models_returns_one_source_per_selected_layer(checkpoint):
    alone = find_models(checkpoint, layers="all")
    assert list(alone) == ["@0", "@1", "@2", "@output"]
    assert list(find_models(checkpoint, layers=["Output", 2, "0", 2])) == ["@0", "@2", "@output"]
    in_context = find_models(checkpoint, layers="all", contexts=__file__)
    assert list(in_context) == ["@0+context", "@1+context", "@2+context"]
    sources = [*find_models(checkpoint).values(), *alone.values(), *in_context.values()]
    assert {(source.name, source.source) for source in sources} == {("bert", str(checkpoint))}
    assert len({source.fingerprint for source in sources}) == len(sources)


def test_only_numbered_layers_are_standardised(checkpoint):
    layer, pooled = map(read_metadata, find_models(checkpoint, layers="1,output").values())
    assert (layer.layer, layer.encoder.twin) == ("1", "twin")
    assert (pooled.layer, pooled.encoder.twin) == ("output", "output twin")
    assert layer.encoder.standardise
    assert not pooled.encoder.standardise
    assert layer.encoder.options == pooled.encoder.options


def test_find_models_imports_no_slow_library(checkpoint):
    script = (
        "import sys; from morphdb.models.discovery import find_models;"
        "from morphdb.models.huggingface import layer_selection; layer_selection.find_spec = bool;"
        "find_models(sys.argv[1], layers='all');"
        "print({'numpy', 'torch', 'transformers', 'huggingface_hub'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", script, checkpoint]
    assert subprocess.check_output(command, cwd=Path(__file__).parents[3]) == b"set()\n"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"layers": "0,3"}, "has no layer 3. Its layers are 0 to 2"),
        ({"layers": "-1"}, "takes all, output or numbers"),
        ({"layers": []}, "takes all, output or numbers"),
        ({"contexts": "corpus.txt"}, "--contexts requires --layers"),
        ({"layers": "output", "contexts": __file__}, "requires numbered layers"),
        ({"layers": "1", "contexts": "missing.txt"}, "missing.txt"),
        ({"layers": "1", "contexts": [["a"]]}, "one corpus"),
    ],
)
def test_find_models_rejects_invalid_options(checkpoint, options, message):
    with pytest.raises(MorphDBError, match=message):
        find_models(checkpoint, **options)


@pytest.mark.parametrize(
    "model", [__file__, (["a"], np.ones((1, 2))), len], ids=["file", "array", "function"]
)
def test_layers_require_transformer(model):
    with pytest.raises(MorphDBError, match="requires a transformer"):
        find_models(model, layers="all")


def test_layers_require_config_json(checkpoint):
    (checkpoint / "config.json").unlink()
    with pytest.raises(MorphDBError, match="Omit --layers"):
        find_models(checkpoint, layers="all")


def test_layers_without_torch_report_install_command(checkpoint, monkeypatch):
    monkeypatch.setattr(layer_selection, "find_spec", lambda name: None)
    with pytest.raises(MorphDBError, match=r'pip install "\.\[encoders\]"'):
        find_models(checkpoint, layers="all")
