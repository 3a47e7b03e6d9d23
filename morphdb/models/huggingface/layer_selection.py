"""The models that `--layers` and `--contexts` select from a transformer. Imports no torch."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from importlib.util import find_spec
from os import PathLike
from typing import Any

from morphdb.errors import MorphDBError
from morphdb.models.encoder import BASELINE_OUTPUT
from morphdb.models.huggingface.checkpoint import (
    Checkpoint,
    find_transformer_directory,
    read_json,
    translate_parse_errors,
)
from morphdb.models.huggingface.tokenizer_loading import load_word_tokenizer
from morphdb.models.metadata import EncoderSpec, ModelMetadata

# The stored names of the pooled output and its baseline. A layer's output is named by its number.
POOLED_OUTPUT, POOLED_BASELINE = POOLED_OUTPUTS = "output", "output twin"
# The key for the number of layers in `config.json`, which depends on the model family.
DEPTH_KEYS = ("encoder_layers", "num_hidden_layers", "num_layers", "n_layers", "n_layer")
DTYPES = ("float32", "bfloat16", "float16")  # of a forward pass; the first is the default
CANINE_EXTRA_LAYERS = 4  # the input and output of a character encoder, before and after its stack


def select_layers(
    layers: str | Sequence[int | str], checkpoint: Checkpoint, *, in_context: bool
) -> list[str]:
    """Return the requested layer numbers in ascending order, then POOLED_OUTPUT if requested."""
    items = layers.split(",") if isinstance(layers, str) else layers
    names = [str(n).strip().lower() for n in (items if isinstance(items, Iterable) else [items])]
    if not names or not all(re.fullmatch(r"all|output|[0-9]{1,9}", name) for name in names):
        raise MorphDBError(
            f"--layers takes all, output or numbers from 0, as in 0,6,12; got {layers!r}."
        )
    if in_context and POOLED_OUTPUT in names:
        raise MorphDBError("--contexts requires numbered layers: `output` encodes a word alone.")
    depth = _read_depth(checkpoint)
    numbers = {int(name) for name in names if name.isdigit()}
    if max(numbers, default=0) > depth:
        raise MorphDBError(
            f"{checkpoint.source} has no layer {max(numbers)}. Its layers are 0 to {depth}."
        )
    has_pooled = POOLED_OUTPUT in names or ("all" in names and not in_context)
    numbered = range(depth + 1) if "all" in names else sorted(numbers)
    return [*map(str, numbered), *[POOLED_OUTPUT] * has_pooled]


def count_layers(config: Mapping[str, Any]) -> int:
    """Return the index of the last hidden state for the content of `config.json`, or else 0."""
    for name in "encoder", "text_config":
        if isinstance(config.get(name), dict):
            config = config[name]
    depth = next((int(config[key]) for key in DEPTH_KEYS if config.get(key)), 0)
    return depth + CANINE_EXTRA_LAYERS * (config.get("model_type") == "canine")


def parse_dtype(dtype: object) -> str:
    """Return the name in DTYPES of `dtype`, which is None, a name or a torch dtype."""
    name = DTYPES[0] if dtype is None else str(dtype).lower().removeprefix("torch.")
    if name not in DTYPES:
        raise MorphDBError(f"--dtype takes one of {', '.join(DTYPES)}; got {dtype!r}.")
    return name


def _read_depth(checkpoint: Checkpoint) -> int:
    with translate_parse_errors(checkpoint.source, "config.json"):
        directory = find_transformer_directory(checkpoint.fetch_config_files())
        depth = count_layers(read_json(directory / "config.json"))
    if not 0 < depth < 10_000:
        raise MorphDBError(
            f"{checkpoint.source} has no config.json with a number of layers. Omit --layers to "
            "evaluate its input embedding matrix."
        )
    return depth


def create_layer_options(
    checkpoint: Checkpoint, corpus: object, language: str | None, dtype: str
) -> dict[str, str]:
    """Return the `EncoderSpec.options` that all layers of `checkpoint` share."""
    options = asdict(checkpoint) | ({} if dtype == DTYPES[0] else {"dtype": dtype})
    if corpus is None:
        return options
    from morphdb.datasets.sources import find_dataset

    if not isinstance(corpus, str | PathLike) or corpus == "":
        raise MorphDBError("--contexts takes one corpus, by its path or its name.")
    dataset = find_dataset(corpus, "corpus")
    return options | {
        "contexts": dataset.source,
        "contexts_pin": dataset.fingerprint,
        "language": dataset.language or language or "",
    }


def create_layer_metadata(
    checkpoint: Checkpoint, layer: str, options: dict[str, str]
) -> ModelMetadata:
    spec = EncoderSpec(kind="layers", options=options, output=layer, twin=POOLED_BASELINE)
    if layer != POOLED_OUTPUT:
        spec = replace(spec, twin=BASELINE_OUTPUT, standardise=True)
    elif _needs_word_prefix(checkpoint):
        # Without its leading space a word has other tokens and boundaries, so the pooled output
        # needs a separate pass. Different options make it a separate encoder.
        spec = replace(spec, options={**options, "bare": True})
    return ModelMetadata(layer=layer, revision=checkpoint.revision, encoder=spec)


def _needs_word_prefix(checkpoint: Checkpoint) -> bool:
    directory = find_transformer_directory(checkpoint.fetch_config_files())
    try:
        with translate_parse_errors(checkpoint.source, "the tokenizer"):
            return bool(load_word_tokenizer(directory).word_prefix)
    except MorphDBError:  # the encoder reports the error
        return True


def require_torch() -> None:
    if not all(map(find_spec, ["torch", "transformers", "sentence_transformers"])):
        raise MorphDBError(
            "--layers requires the extra `encoders`, which includes torch. Install it from "
            'morphdb\'s source directory: pip install ".[encoders]"'
        )
