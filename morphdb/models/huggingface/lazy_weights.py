"""Weights that stay as they are stored, and are converted for one operation at a time.

A float32 pass over a bfloat16 checkpoint therefore needs the mapped file and one float32 matrix.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch.utils._pytree import tree_map_only

# Returns the stored values at an index into dimension 0, in any dtype and on any device.
RowReader = Callable[[Any], torch.Tensor]
ALL_ROWS = slice(None)
CPU = torch.device("cpu")
aten = torch.ops.aten


class LazyWeight(torch.Tensor):
    """A tensor that has the dtype and device of the forward pass, but holds no values."""

    read_rows: RowReader
    stored: torch.Tensor | None  # the values, if they are one tensor that needs only a cast

    def __new__(
        cls,
        read_rows: RowReader,
        shape: Sequence[int],
        dtype: torch.dtype,
        device: torch.device = CPU,
        stored: torch.Tensor | None = None,
    ) -> LazyWeight:
        weight: Any = torch.Tensor._make_wrapper_subclass(cls, shape, dtype=dtype, device=device)
        weight.read_rows, weight.stored = read_rows, stored
        return weight

    def __repr__(self) -> str:  # type: ignore[override]
        return f"LazyWeight({tuple(self.shape)}, {self.dtype})"

    def load_rows(self, index: Any = ALL_ROWS) -> torch.Tensor:
        return self.read_rows(index).to(self.device, self.dtype)

    def cast(self, dtype: torch.dtype, device: torch.device) -> LazyWeight:
        return LazyWeight(self.read_rows, self.shape, dtype, device, self.stored)

    @classmethod
    def __torch_dispatch__(  # type: ignore[override]
        cls, operation: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        first, kwargs, kind = args[0], kwargs or {}, operation.overloadpacket
        if isinstance(first, LazyWeight):
            if kind in (aten.detach, aten.alias, aten._to_copy):
                return first.cast(
                    kwargs.get("dtype") or first.dtype, kwargs.get("device") or first.device
                )
            if kind is aten.embedding:
                return first.load_rows(args[1])
            if kind is aten.select and args[1] == 0:  # one expert of a mixture
                return first.load_rows(args[2])
            if operation._schema.is_mutable:  # RWKV rescales its weights in place
                first.stored = first.load_rows().clone()
                first.read_rows = first.stored.__getitem__
                operation(first.stored, *args[1:], **kwargs)
                return first
        elif kind in (aten.stack, aten.cat) and all(isinstance(w, LazyWeight) for w in first):
            # transformers joins the experts of a mixture, which are stored separately.
            dim = args[1] if len(args) > 1 else 0
            if dim == 0 if kind is aten.stack else dim > 0:
                shapes = [torch.empty(weight.shape, device="meta") for weight in first]
                read = _read_stack if kind is aten.stack else partial(_read_concatenation, dim)
                return cls(partial(read, first), operation(shapes, dim).shape, first[0].dtype)
        args, kwargs = tree_map_only(cls, cls.load_rows, (args, kwargs))
        return operation(*args, **kwargs)


def create_lazy_weight(stored: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    """Return `stored` as a tensor of `dtype`. Vectors are small, so they are converted at once."""
    if not stored.is_floating_point():
        return stored
    if stored.dim() < 2:
        return stored.to(dtype)
    return LazyWeight(partial(_read_rows, stored), stored.shape, dtype, stored=stored)


def create_fp8_weight(
    codes: torch.Tensor, scales: torch.Tensor, block_shape: Sequence[int], dtype: torch.dtype
) -> LazyWeight:
    """Return the product of FP8 `codes` and `scales`, which has one value for each block."""
    scales = scales.float() if scales.dim() >= 2 else scales.float().reshape(1, 1)
    sizes = codes.shape[-2:]
    if scales.shape[-2:] == (1, 1):
        block_shape = sizes
    expected = tuple(-(-size // block) for size, block in zip(sizes, block_shape, strict=True))
    if scales.shape[-2:] != expected:
        raise ValueError(
            f"its FP8 quantisation has scales of shape {tuple(scales.shape)}; expected {expected}"
        )

    def read_rows(index: Any) -> torch.Tensor:
        is_stack = codes.dim() > 2
        values, factors = (codes[index], scales[index]) if is_stack else (codes, scales)
        factors = factors.repeat_interleave(block_shape[1], -1)[..., : sizes[1]]
        values = values.float()
        for block, rows in enumerate(values.split(block_shape[0], -2)):
            rows *= factors[..., block : block + 1, :]
        return values if is_stack else _read_rows(values, index)

    return LazyWeight(read_rows, codes.shape, dtype)


def move_weights(model: torch.nn.Module, device: torch.device) -> None:
    """Put `model` in evaluation mode on `device`, where its stored weights must already be."""
    for module in model.modules():
        module.training = False
        tensor_groups: list[dict[str, Any]] = [module._parameters, module._buffers]
        for tensors in tensor_groups:
            for name, tensor in tensors.items():
                if isinstance(tensor, LazyWeight):
                    stored = tensor.stored
                    needs_cast = stored is None or stored.dtype != tensor.dtype
                    tensors[name] = tensor.cast(tensor.dtype, device) if needs_cast else stored
                elif tensor is not None:
                    tensors[name] = tensor.detach().to(device)


def _read_rows(stored: torch.Tensor, index: Any) -> torch.Tensor:
    return stored[index.to(stored.device) if isinstance(index, torch.Tensor) else index]


def _read_stack(weights: Sequence[LazyWeight], index: Any) -> torch.Tensor:
    if isinstance(index, int):
        return weights[index].read_rows(ALL_ROWS)
    return _read_rows(torch.stack([weight.read_rows(ALL_ROWS) for weight in weights]), index)


def _read_concatenation(dim: int, weights: Sequence[LazyWeight], index: Any) -> torch.Tensor:
    return torch.cat([weight.read_rows(index) for weight in weights], dim - weights[0].dim())
