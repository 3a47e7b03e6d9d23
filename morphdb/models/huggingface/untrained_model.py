"""A transformer's untrained baseline: the same architecture with one layer and random weights."""

from __future__ import annotations

import zlib
from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np
import torch
from transformers import PreTrainedModel

from morphdb.models.encoders.untrained_baseline import generate_random_rows
from morphdb.models.huggingface.layer_selection import DEPTH_KEYS
from morphdb.models.huggingface.model_loading import find_encoder_only_class, get_text_config

STUB_VOCABULARY_SIZE = 251  # no other embedding matrix has this size
VOCABULARY_KEYS = "vocab_size", "vocab_size_per_layer_input"
HASH_BLOCK_VALUES = 1 << 20


def create_untrained_model(model: Any) -> Any:
    """Return the float32 baseline of the part of `model` that reads text. This reseeds torch."""
    config = get_text_config(model.config)
    text_model = next(
        module
        for module in model.modules()
        if isinstance(module, PreTrainedModel) and type(module.config) is type(config)
    )
    model_class = find_encoder_only_class(config) or type(text_model)
    torch.default_generator.manual_seed(0)
    untrained = model_class(_create_one_layer_config(config)).float().requires_grad_(False)
    prefix = "language_model" if hasattr(model.config, "text_config") else ""
    for name, weights in untrained.named_parameters(prefix):
        _initialise_weights(name, weights)
    for stub in untrained.modules():
        if isinstance(stub, torch.nn.Embedding) and stub.num_embeddings == STUB_VOCABULARY_SIZE:
            stub.padding_idx = None
            stub.register_forward_pre_hook(partial(_fill_stub, _round_std(stub.weight)))
    # The stubs accept every id, and a forward pass may compare ids with these sizes.
    vars(untrained.config).update({k: v for k, v in vars(config).items() if k in VOCABULARY_KEYS})
    return untrained


def reset_head(head: torch.nn.Module) -> torch.nn.Module:
    """Replace the weights of the modules that pool a model's output. This reseeds torch."""
    torch.default_generator.manual_seed(0)
    for module in head.requires_grad_(False).modules():
        getattr(module, "reset_parameters", lambda: None)()
    for name, weights in head.named_parameters():
        _initialise_weights(name, weights)
    return head


def _create_one_layer_config(config: Any) -> Any:
    """Return a copy of `config` with one layer and a stub for each embedding matrix."""
    config = deepcopy(config)
    settings = vars(config)
    depth = next(settings[key] for key in DEPTH_KEYS if settings.get(key))
    for key, value in settings.items():
        if isinstance(value, list) and len(value) == depth:  # one entry for each layer
            settings[key] = value[:1]
        elif key in (*DEPTH_KEYS, "decoder_layers") and value:
            settings[key] = 1
        elif key in VOCABULARY_KEYS:
            settings[key] = STUB_VOCABULARY_SIZE
        elif key == "num_kv_shared_layers" or (
            key == "pad_token_id" and (value or 0) >= STUB_VOCABULARY_SIZE
        ):
            settings[key] = 0
    return config


def _round_std(weights: torch.Tensor) -> float:
    return float(f"{weights.std(correction=0):.1g}")


def _initialise_weights(name: str, weights: torch.Tensor) -> None:
    """Overwrite `weights` with hashes of `name` that have the same standard deviation.

    torch's random numbers can change between versions, but stored baseline vectors must not.
    """
    if std := _round_std(weights):
        first_id, dim = zlib.crc32(name.encode()) << 24, weights.shape[-1]
        for rows in weights.view(-1, dim).split(max(1, HASH_BLOCK_VALUES // dim)):
            ids = first_id + np.arange(len(rows))
            rows.copy_(torch.from_numpy(generate_random_rows(ids, dim) * std))
            first_id += len(rows)


def _fill_stub(std: float, stub: Any, inputs: tuple[torch.Tensor]) -> tuple[torch.Tensor]:
    """Fill the embedding `stub` with random rows for the input ids, and return their indices."""
    ids, indices = inputs[0].unique(return_inverse=True)
    rows = generate_random_rows(ids.cpu().numpy(), stub.embedding_dim) * std
    stub.weight = torch.nn.Parameter(torch.from_numpy(rows).to(ids.device), requires_grad=False)
    return (indices,)
