"""A checkpoint's tensors, memory-mapped in the dtype in which they are stored."""

from __future__ import annotations

import pickle
from pathlib import Path

import torch
from safetensors import safe_open

from morphdb.models.huggingface.checkpoint import list_weight_files

PICKLE_MAGIC = b"\x80"  # a current file is a zip archive instead


def map_weights(directory: Path) -> dict[str, torch.Tensor]:
    """Return every tensor of the checkpoint in `directory`. No value is read until it is used."""
    if not (paths := list_weight_files(directory)):
        raise ValueError("there is no model.safetensors or pytorch_model.bin")
    return {name: tensor for path in paths for name, tensor in map_weight_file(path).items()}


def map_weight_file(path: Path) -> dict[str, torch.Tensor]:
    """Return the tensors of a safetensors file, or of a pickle that contains only tensors."""
    with path.open("rb") as stream:
        if (magic := stream.read(8)) == b"version ":
            raise ValueError(f"{path.name} is a Git LFS pointer. Run `git lfs pull`")
    if path.suffix == ".safetensors":
        with safe_open(path, "pt") as file:
            return {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    if magic.startswith(PICKLE_MAGIC):
        raise ValueError(
            f"{path.name} has the format of torch before 1.6, which torch loads only by running "
            "code from the file. Use a revision that has model.safetensors, such as "
            "hf:ORG/NAME@refs/pr/1, or if you trust the file, save it again with save_pretrained"
        )
    try:
        tensors = torch.load(path, "cpu", weights_only=True, mmap=True)
    except pickle.UnpicklingError as error:
        raise ValueError(
            f"{path.name} is corrupt, or is a pickle with code, which morphdb never runs"
        ) from error
    except (RuntimeError, EOFError, OSError) as error:
        raise ValueError(f"{path.name} is truncated or corrupt. Download it again") from error
    if not isinstance(tensors, dict):
        raise ValueError(f"{path.name} contains a {type(tensors).__name__}; expected a state dict")
    return {name: value for name, value in tensors.items() if isinstance(value, torch.Tensor)}
