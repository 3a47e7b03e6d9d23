"""Transformers that the user holds in memory, identified by a hash of their content.

Only weak references to the models are kept, so a study never keeps one in memory.
"""

from __future__ import annotations

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from morphdb.errors import EncoderUnavailableError, MorphDBError
from morphdb.filesystem import compute_digest

# Saving, training or calling a model and its tokenizer changes these without changing a vector.
VOLATILE_KEYS = {"_name_or_path", "architectures", "dtype", "use_cache", "padding", "truncation"}
HASH_THREADS = 4

_tokenizers_by_model: WeakKeyDictionary[Any, dict[str, Any]] = WeakKeyDictionary()  # by fingerprint


class LiveModel(NamedTuple):
    model: Any  # a PreTrainedModel
    tokenizer: Any

    def register(self) -> str:
        """Return the fingerprint under which `find_live_model` finds the current weights."""
        fingerprint = self.compute_fingerprint()
        _tokenizers_by_model.setdefault(self.model, {})[fingerprint] = self.tokenizer
        return fingerprint

    def compute_fingerprint(self) -> str:
        """Return a hash of the weights, the configuration and the tokenizer, on any device."""
        tensors = dict(self.model.named_parameters())  # a tied matrix occurs once
        state = self.model.state_dict()
        tensors |= {name: buffer for name, buffer in self.model.named_buffers() if name in state}
        if names := [name for name, tensor in tensors.items() if tensor.is_meta]:
            raise MorphDBError(
                f"The model's tensor {names[0]} is offloaded or was never loaded. Save the model "
                "with save_pretrained, and pass that directory."
            )
        with ThreadPoolExecutor(HASH_THREADS) as executor:
            digests = list(executor.map(_hash_tensor, tensors.values()))
        backend = getattr(self.tokenizer, "backend_tokenizer", None)
        return compute_digest(
            [type(self.model).__name__, type(self.tokenizer).__name__],
            list(zip(tensors, digests, strict=True)),
            [  # the state of PEFT's adapter layers
                (module.active_adapters, module.disable_adapters)
                for module in self.model.modules()
                if hasattr(module, "base_layer")
            ],
            _hash_settings(self.model.config.to_json_string(use_diff=False)),
            _hash_settings(backend.to_str() if backend else json.dumps(self.tokenizer.get_vocab())),
        )

    def save_config_files(self, directory: Path) -> None:
        self.model.config.to_json_file(directory / "config.json", use_diff=False)
        self.tokenizer.save_pretrained(directory)

    def save_input_matrix(self, path: Path) -> None:
        from safetensors.torch import save_file

        try:
            matrix = self.model.get_input_embeddings().weight
        except (NotImplementedError, AttributeError) as error:
            raise MorphDBError(
                f"{type(self.model).__name__} has no input embedding matrix. Pass `layers`."
            ) from error
        if hasattr(self.model.get_input_embeddings(), "base_layer"):
            raise MorphDBError(
                f"The input embeddings of {type(self.model).__name__} have a PEFT adapter, which "
                "their matrix does not include. Call merge_and_unload first, or pass `layers=0`."
            )
        save_file({"embed_tokens.weight": matrix.detach().cpu().contiguous()}, path)


def parse_live_model(spec: object) -> LiveModel | None:
    """Return `spec` if it is a (model, tokenizer) pair, or None if it has no transformers model."""
    if not (transformers := sys.modules.get("transformers.modeling_utils")):
        return None
    if isinstance(spec, transformers.PreTrainedModel):
        raise MorphDBError("A transformers model needs its tokenizer: pass (model, tokenizer).")
    if not (isinstance(spec, tuple | list) and len(spec) == 2):
        return None
    from torch.nn import Module
    from transformers import PreTrainedTokenizerBase

    if not any(isinstance(item, Module | PreTrainedTokenizerBase) for item in spec):
        return None
    if hasattr(spec[0], "default_prompt_name"):
        raise MorphDBError(
            "A SentenceTransformer can't be a live model, since its pooling and prompt would be "
            "ignored. Pass its saved directory, or the function `model.encode`."
        )
    # The model may be inside a wrapper from torch.compile, DistributedDataParallel or PEFT.
    modules = spec[0].modules() if isinstance(spec[0], Module) else ()
    model = next((m for m in modules if isinstance(m, transformers.PreTrainedModel)), None)
    tokenizer = getattr(spec[1], "tokenizer", spec[1])  # a multimodal model has a processor
    if model is None or not isinstance(tokenizer, PreTrainedTokenizerBase):
        raise MorphDBError(
            "A live model is (model, tokenizer), both from transformers; got "
            f"({type(spec[0]).__name__}, {type(spec[1]).__name__})."
        )
    return LiveModel(model, tokenizer)


def find_live_model(fingerprint: str) -> LiveModel:
    """Return the registered model that has `fingerprint` now."""
    candidates = [
        LiveModel(model, tokenizers[fingerprint])
        for model, tokenizers in _tokenizers_by_model.items()
        if fingerprint in tokenizers
    ]
    for candidate in candidates:
        if candidate.compute_fingerprint() == fingerprint:
            return candidate
    cause = "has changed since it was ingested" if candidates else "no longer exists"
    raise EncoderUnavailableError(
        f"The (model, tokenizer) pair {cause}, so it can't encode new words. Pass it again with "
        "the same weights, or ingest the datasets before the model."
    )


def _hash_tensor(tensor: Any) -> str:
    import torch

    raw_bytes = tensor.detach().cpu().contiguous().flatten().view(torch.uint8).numpy()
    return f"{tensor.dtype} {tuple(tensor.shape)} {sha256(raw_bytes).hexdigest()}"


def _hash_settings(text: str) -> str:
    settings = json.loads(
        text, object_pairs_hook=lambda pairs: {k: v for k, v in pairs if k not in VOLATILE_KEYS}
    )
    return sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()
