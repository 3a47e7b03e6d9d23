"""The part of a transformer that reads text, with lazy weights from files or a live model."""

from __future__ import annotations

import re
import sys
from collections.abc import Sequence
from copy import copy, deepcopy
from pathlib import Path
from typing import Any

import torch
import transformers

from morphdb.models.huggingface.lazy_weights import create_fp8_weight, create_lazy_weight
from morphdb.models.huggingface.weight_files import map_weights

# These derive their decoder's input from the text, and sentence-transformers pools that decoder.
POOLS_DECODER = {"bart", "bigbird_pegasus", "fsmt", "led", "mbart", "mvp", "plbart"}
LANGUAGE_MODEL_PREFIX = re.compile(r"(model\.)?language_model\.(model\.)?")
SCALE_SUFFIX = "_scale_inv"


def load_model(directory: Path, config: Any, dtype: torch.dtype, device: torch.device) -> Any:
    """Return the model in `directory`, whose stored weights are on `device`."""
    config = deepcopy(config)
    block_shape = _remove_quantisation(config)
    stored = {name: tensor.to(device) for name, tensor in map_weights(directory).items()}
    weights = _create_lazy_weights(stored, block_shape, dtype)
    try:
        return _build_model(config, weights, dtype)
    except ImportError:  # a vision tower may need another package, but text doesn't pass through it
        if not hasattr(config, "text_config"):
            raise
    matches = filter(None, map(LANGUAGE_MODEL_PREFIX.match, weights))
    text_weights = {match.string[match.end() :]: weights[match.string] for match in matches}
    return _build_model(config.text_config, text_weights, dtype)


def copy_live_model(live_model: Any, dtype: torch.dtype, device: torch.device) -> Any:
    """Return a copy of `live_model` that has its own modules, but reads the same weights."""
    if quantisation := getattr(live_model.config, "quantization_config", None):
        raise _create_quantisation_error(dict(quantisation))
    model = copy_modules(_select_text_module(live_model.base_model))
    for module in model.modules():
        for tensors in module._parameters, module._buffers:
            for name, tensor in tensors.items():
                if tensor is not None:
                    # Rotary frequencies are in float32 at any precision.
                    is_exact = tensors is module._buffers and tensor.dtype == torch.float32
                    stored = tensor.detach().to(device)
                    tensors[name] = stored if is_exact else create_lazy_weight(stored, dtype)
    return model


def copy_modules(module: Any) -> Any:
    """Return a copy of the module tree that shares only tensors and configurations with it."""
    duplicate = object.__new__(type(module))
    attributes = vars(duplicate)
    for name, value in vars(module).items():
        # A replaced or compiled `forward` is bound to the original module.
        if name not in ("forward", "_compiled_call_impl"):
            attributes[name] = copy(value) if isinstance(value, dict | set) else value
    children = module._modules.items()
    duplicate._modules = {
        n: None if child is None else copy_modules(child) for n, child in children
    }
    return duplicate


def get_encoder(model: Any) -> Any:
    """Return the module whose hidden states are the numbered layers."""
    has_decoder = model.config.is_encoder_decoder and hasattr(model, "decoder")
    return model.get_encoder() if has_decoder else model


def get_text_config(config: Any) -> Any:
    """Return the configuration of the layers that read text, in a model of several parts."""
    for name in "encoder", "text_config":
        if isinstance(part := getattr(config, name, None), transformers.PreTrainedConfig):
            config = part
    return config


def find_encoder_only_class(config: Any) -> Any:
    """Return the class for an encoder-decoder without its decoder, like T5EncoderModel, or None."""
    family = type(config).__name__.removesuffix("Config")
    return getattr(transformers, f"{family}EncoderModel", None)


def _select_text_module(model: Any) -> Any:
    return model if model.config.model_type in POOLS_DECODER else get_encoder(model)


def _build_model(config: Any, weights: dict[str, torch.Tensor], dtype: torch.dtype) -> Any:
    model_class: Any
    if model_class := find_encoder_only_class(config):
        config.is_encoder_decoder = False
    elif model_class := transformers.MODEL_MAPPING.get(type(config), None):
        saved_name = (config.architectures or [""])[0]
        if isinstance(model_class, tuple):
            classes: tuple[Any, ...] = model_class
            model_class = {c.__name__: c for c in classes}.get(saved_name, classes[0])
        if saved_name.endswith("Encoder"):  # sentence-transformers saves only that part
            model_class = getattr(sys.modules[model_class.__module__], saved_name, model_class)
    else:
        raise ValueError(f"transformers has no base model of the type {config.model_type!r}")
    model, report = model_class.from_pretrained(
        None,
        config=config,
        state_dict=weights,
        dtype=dtype,
        output_loading_info=True,
        use_kernels=False,  # they are code from the hub
        attn_implementation=None,  # config.json could name such a kernel
        experts_implementation="eager",  # converts one expert at a time
    )
    text_module = _select_text_module(model)
    prefix = next(name for name, module in model.named_modules() if module is text_module)
    # transformers would initialise missing tensors randomly, but it computes sinusoids exactly.
    missing = sorted(
        key
        for key in report["missing_keys"]
        if key.startswith(prefix)
        and "pooler" not in key
        and "Sinusoidal" not in type(model.get_submodule(key.rpartition(".")[0])).__name__
    )
    if missing:
        raise ValueError(f"the checkpoint lacks {len(missing)} tensors, such as {missing[0]}")
    return text_module


def _remove_quantisation(config: Any) -> Sequence[int] | None:
    """Delete the FP8 settings from `config` and return their block shape; reject other methods."""
    block_shape = None
    for part in config, get_text_config(config):
        if settings := vars(part).pop("quantization_config", None):
            if settings.get("quant_method") != "fp8":
                raise _create_quantisation_error(settings)
            block_shape = tuple(settings.get("weight_block_size") or (128, 128))
    return block_shape


def _create_lazy_weights(
    stored: dict[str, torch.Tensor], block_shape: Sequence[int] | None, dtype: torch.dtype
) -> dict[str, torch.Tensor]:
    weights: dict[str, torch.Tensor] = {}
    for name, tensor in stored.items():
        scales = stored.get(name + SCALE_SUFFIX) if block_shape else None
        is_float = tensor.is_floating_point()
        if tensor.dtype == torch.float8_e4m3fn and block_shape and scales is not None:
            if scales.dtype == torch.uint8:  # the exponents of powers of two
                scales = (scales.float() - 127).exp2()
            weights[name] = create_fp8_weight(tensor, scales, block_shape, dtype)
        elif name.endswith(SCALE_SUFFIX):
            continue
        elif (is_float and tensor.itemsize == 1) or (not is_float and name.endswith("weight")):
            raise _create_quantisation_error({"quant_method": f"{tensor.dtype} in {name}"})
        else:
            weights[name] = create_lazy_weight(tensor, dtype)
    return weights


def _create_quantisation_error(settings: dict[str, Any]) -> ValueError:
    method = settings.get("quant_method") or "an unnamed method"
    return ValueError(
        f"its weights are quantised ({getattr(method, 'value', method)}), and only a block-FP8 "
        "checkpoint can be dequantised. Use the original model"
    )
