"""A transformer's hidden states, from a forward pass that stops at the deepest requested layer."""

from __future__ import annotations

from collections.abc import Callable, Collection
from contextlib import ExitStack, suppress
from functools import cached_property, partial
from itertools import starmap
from typing import Any, NamedTuple

import torch

from morphdb.models.huggingface.layer_selection import count_layers
from morphdb.models.huggingface.model_loading import copy_modules, get_encoder, get_text_config

# Receives a layer's number and its states, with shape (sequences, tokens, dim).
StateConsumer = Callable[[int, torch.Tensor], None]
TRIAL_BLOCKS = 3


class StopForwardPass(Exception):
    """Raised by a hook once the deepest requested layer is known."""


class BlockStack(NamedTuple):
    blocks: Any  # a ModuleList; the input of block k is hidden state k
    ends_in_output: bool  # the last hidden state is the model's output, after its final norm


class HiddenStateReader:
    """Layer k is transformers' `hidden_states[k]`, aligned with the tokens."""

    def __init__(self, model: Any, device: torch.device) -> None:
        self.model, self._encoder, self.device = model, get_encoder(model), device
        self._config = get_text_config(model.config)
        self.depth = count_layers(self._config.to_dict())
        # CANINE's middle layers have one position for each group of this many characters.
        self._group_size: int = getattr(self._config, "downsampling_rate", 1)

    def read_layers(
        self, ids: torch.Tensor, layers: Collection[int], consume: StateConsumer
    ) -> torch.Tensor | None:
        """Pass each of `layers` to `consume`. Return the output, unless the pass stopped early."""
        stack = self._stack
        if not stack or (self.depth in layers and not stack.ends_in_output):
            result = self._run_model(self._encoder, ids, output_hidden_states=True)
            for layer in layers:
                consume(layer, self._align_states(result.hidden_states[layer], ids))
            return self._align_states(result.last_hidden_state, ids)

        def read_input(layer: int, block: Any, args: Any, kwargs: Any) -> None:
            consume(layer, self._align_states(_get_block_input(args, kwargs), ids))
            if layer == max(layers):
                raise StopForwardPass

        with ExitStack() as hooks, suppress(StopForwardPass):
            for layer in set(layers) - {self.depth}:
                hook, block = partial(read_input, layer), stack.blocks[layer]
                hooks.enter_context(block.register_forward_pre_hook(hook, with_kwargs=True))
            output = self._run_model(self._encoder, ids).last_hidden_state
            consume(self.depth, output)
            return output
        return None

    def read_output(
        self, ids: torch.Tensor, layers: Collection[int], consume: StateConsumer
    ) -> tuple[Any, Any]:
        """Like `read_layers`, but return the whole model's output, and all of its hidden states if
        its configuration requests them."""
        has_layers = self._config.output_hidden_states
        if self.model is self._encoder and not has_layers:
            return self.read_layers(ids, {*layers, self.depth}, consume), None
        if layers:
            self.read_layers(ids, layers, consume)
        result = self._run_model(self.model, ids, output_hidden_states=has_layers)
        return self._align_states(result.last_hidden_state, ids), result.get("hidden_states")

    def _run_model(self, model: Any, ids: torch.Tensor, output_hidden_states: bool = False) -> Any:
        mask = torch.ones_like(ids)
        if (n_missing := self._group_size - ids.shape[1]) > 0:
            ids, mask = (torch.nn.functional.pad(x, (0, n_missing)) for x in (ids, mask))
        return model(
            input_ids=ids,
            attention_mask=mask,
            output_hidden_states=output_hidden_states,
            return_dict=True,
            use_cache=False,
        )

    def _align_states(self, states: torch.Tensor, ids: torch.Tensor) -> torch.Tensor:
        if states.dim() == 4 and hasattr(self._config, "altup_active_idx"):
            states = states[self._config.altup_active_idx]  # Gemma 3n has parallel streams
        if self._group_size > 1 and states.shape[1] < ids.shape[1]:
            # Position 0 is [CLS], and the last group also covers the remaining characters.
            groups = 1 + torch.arange(ids.shape[1], device=ids.device) // self._group_size
            states = states[:, groups.clamp(max=states.shape[1] - 1)]
        if states.dim() != 3 or len(states) != len(ids) or states.shape[1] < ids.shape[1]:
            raise ValueError(
                f"a hidden state has shape {tuple(states.shape)}; expected one vector for each of "
                f"{tuple(ids.shape)} tokens"
            )
        return states[:, : ids.shape[1]]

    @cached_property
    def _stack(self) -> BlockStack | None:
        """The blocks, if a trial with the first few shows that their inputs are the hidden states.

        That is not so where blocks are shared, as in ALBERT, or states are transposed, as in XLNet.
        """
        for name, module in self._encoder.named_modules():
            if isinstance(module, torch.nn.ModuleList) and len(module) == self.depth:
                with suppress(IndexError, ValueError):  # the model needs all of its blocks
                    if (ends_in_output := self._check_blocks(name)) is not None:
                        return BlockStack(module, ends_in_output)
        return None

    def _check_blocks(self, name: str) -> bool | None:
        """Return `BlockStack.ends_in_output`, or None if the module `name` is not the stack."""
        encoder, inputs = copy_modules(self._encoder), []
        blocks = encoder.get_submodule(name)
        del blocks[TRIAL_BLOCKS:]
        for block in blocks:
            block.register_forward_pre_hook(
                lambda _, args, kwargs: inputs.append(_get_block_input(args, kwargs)),
                with_kwargs=True,
            )
        ids = torch.tensor([[3, 4, 3], [4, 4, 3]], device=self.device)
        result = self._run_model(encoder, ids, output_hidden_states=True)
        *states, last_state = result.hidden_states
        pairs = zip(inputs, states, strict=False)
        if len(inputs) == len(states) == len(blocks) and all(starmap(_is_equal, pairs)):
            return _is_equal(last_state, result.last_hidden_state)
        return None


def _get_block_input(args: Any, kwargs: Any) -> Any:
    return args[0] if args else kwargs.get("hidden_states")


def _is_equal(first: Any, second: Any) -> bool:
    return isinstance(first, torch.Tensor) and torch.equal(first, second)
