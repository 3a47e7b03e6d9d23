"""Faster matrix products for a transformer's linear layers on a CPU."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import torch
from transformers.pytorch_utils import Conv1D

from morphdb.models.huggingface.lazy_weights import ALL_ROWS, LazyWeight

CPU_PASS_TOKENS = 1024  # per forward pass; more do not fit in the CPU cache
MAX_SHARED_LENGTH = 10  # in a longer sequence, copying costs more than its first token
MAX_PACKED_BYTES = 450_000_000  # packed weights are a second copy, so only small models get one


class LinearKernel:
    """A linear layer's `forward`. oneDNN beats torch's default only with AVX-512."""

    def __init__(self, linear: Any, buffer: torch.Tensor, *, keeps_packed: bool) -> None:
        """`buffer` has the bytes into which each layer converts its weight, if that is lazy."""
        self._buffer = buffer
        self._weight, self._bias = linear.weight, linear.bias
        self._is_transposed = isinstance(linear, Conv1D)
        self._keeps_packed = keeps_packed
        self._uses_onednn = (
            linear.weight.dtype == torch.float32
            and torch.backends.mkldnn.is_available()
            and torch.backends.cpu.get_cpu_capability() == "AVX512"
        )

    def __call__(self, x: torch.Tensor) -> torch.Tensor:
        """A decoder's first token, which is equal in every sequence, is computed once."""
        is_short = x.dim() == 3 and len(x) > 1 and x.shape[1] <= MAX_SHARED_LENGTH
        if not (is_short and torch.equal(x[1:, 0], x[:-1, 0])):
            return self._multiply(x.contiguous())
        y = self._multiply(torch.cat([x[0, :1], x[:, 1:].flatten(0, 1)]))
        first, rest = y[:1].expand(len(x), 1, -1), y[1:].unflatten(0, x[:, 1:].shape[:2])
        return torch.cat([first, rest], dim=1)

    def _multiply(self, x: torch.Tensor) -> torch.Tensor:
        if not self._uses_onednn:
            return torch.nn.functional.linear(x, self._load_matrix(), self._bias)
        matrix = self._packed_matrix if self._keeps_packed else self._load_matrix()
        return torch.ops.mkldnn._linear_pointwise(x, matrix, self._bias, "none", [], "")

    def _load_matrix(self) -> torch.Tensor:
        weight = self._weight
        if isinstance(weight, LazyWeight):  # a new allocation would cost a fault for each page
            target = self._buffer.view(weight.dtype)[: weight.numel()].view(weight.shape)
            weight = target.copy_(weight.read_rows(ALL_ROWS))
        return weight.T if self._is_transposed else weight

    @cached_property
    def _packed_matrix(self) -> torch.Tensor:
        matrix = self._load_matrix().contiguous()
        return torch.ops.mkldnn._reorder_linear_weight(matrix, CPU_PASS_TOKENS)


def install_linear_kernels(model: torch.nn.Module) -> None:
    # A hook may compute the weight anew for each call, as pruning does.
    linears: list[Any] = [
        module
        for module in model.modules()
        if type(module) in (torch.nn.Linear, Conv1D) and not module._forward_pre_hooks
    ]
    sizes = [4 * linear.weight.numel() for linear in linears]
    buffer = torch.empty(max(sizes, default=0), dtype=torch.uint8)
    for linear in linears:
        linear.forward = LinearKernel(linear, buffer, keeps_packed=sum(sizes) <= MAX_PACKED_BYTES)
