"""A transformer in torch: its hidden states and pooled output, trained and untrained.

This module avoids syntax that is newer than Python 3.12, which many GPU machines still have.
"""

from __future__ import annotations

import logging
import sys
import warnings
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from copy import deepcopy
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import AutoConfig
from transformers.utils import logging as transformers_logging

from morphdb.errors import MorphDBError
from morphdb.models.embedding import Array
from morphdb.models.encoder import BASELINE_OUTPUT
from morphdb.models.huggingface.checkpoint import (
    Checkpoint,
    LiveCheckpoint,
    find_transformer_directory,
)
from morphdb.models.huggingface.devices import measure_weight_bytes, require_memory, select_device
from morphdb.models.huggingface.hidden_states import HiddenStateReader
from morphdb.models.huggingface.layer_selection import POOLED_BASELINE, POOLED_OUTPUT
from morphdb.models.huggingface.lazy_weights import move_weights
from morphdb.models.huggingface.linear_kernels import CPU_PASS_TOKENS, install_linear_kernels
from morphdb.models.huggingface.live_model import find_live_model
from morphdb.models.huggingface.model_loading import copy_live_model, get_text_config, load_model
from morphdb.models.huggingface.neutral_prefix import select_prefix
from morphdb.models.huggingface.pooled_output import SentencePooler, SentenceSettings
from morphdb.models.huggingface.tokenization import TokenizedWord, TokenSequence
from morphdb.models.huggingface.tokenizer_loading import load_auto_tokenizer, wrap_tokenizer
from morphdb.models.huggingface.untrained_model import create_untrained_model, reset_head

MAX_SEQUENCE_TOKENS = 512
MAX_BATCH_VALUES = 8 << 20  # in one `EncoderOutput`, summed over its outputs
GPU_PASS_TOKENS = 8192
BASELINE_LAYER = 1


class TransformerRunner:
    def __init__(self, checkpoint: Checkpoint, dtype: str, device: str | None) -> None:
        """`dtype` is one of DTYPES. The default `device` is a live model's own, or the best one."""
        self.label, self._dtype = checkpoint.source, getattr(torch, dtype)
        self._device = torch.device("cpu")
        with self._guard_model_call():
            is_live = isinstance(checkpoint, LiveCheckpoint)
            load = self._load_live_model if is_live else self._load_checkpoint
            model, tokenizer, config, settings = load(checkpoint, device)
            self._trained = HiddenStateReader(self._prepare_module(model), self._device)
            self.tokenizer = wrap_tokenizer(tokenizer)
            self._pooler = SentencePooler(settings, tokenizer, self.tokenizer, config)
            text_config = get_text_config(config)
            self._dim: int = text_config.hidden_size
            self.vocabulary_size = sys.maxunicode + 1  # CANINE hashes code points
            with suppress(NotImplementedError):
                self.vocabulary_size = len(model.get_input_embeddings().weight)
            self.prefix = select_prefix(
                self._trained, tokenizer, self.tokenizer, self.vocabulary_size
            )
            self._end_ids = self.tokenizer.get_template_ids()[1]
            # RoBERTa reserves its first two positions.
            positions = (getattr(text_config, "max_position_embeddings", 0) or 0) - 2
            length = min(positions, MAX_SEQUENCE_TOKENS) if positions > 0 else MAX_SEQUENCE_TOKENS
            self.max_tokens = length - len(self.prefix.ids) - len(self._end_ids)

    def _load_checkpoint(self, checkpoint: Checkpoint, device: str | None) -> tuple[Any, ...]:
        self._device = select_device(device)

        def check_size(directory: Path) -> Path:
            weight_bytes = measure_weight_bytes(find_transformer_directory(directory))
            require_memory(self.label, weight_bytes, self._device)
            return directory

        check_size(checkpoint.fetch_config_files())  # before a download
        settings = SentenceSettings(root := check_size(checkpoint.fetch_all_files()))
        directory = find_transformer_directory(root)
        options = {"local_files_only": True, "trust_remote_code": False}
        config = AutoConfig.from_pretrained(directory, **settings.get_config_overrides() | options)
        model = load_model(directory, config, self._dtype, self._device)
        return model, load_auto_tokenizer(directory), config, settings

    def _load_live_model(self, checkpoint: Checkpoint, device: str | None) -> tuple[Any, ...]:
        model, tokenizer = find_live_model(checkpoint.pin)
        self._device = select_device(device or str(model.device))
        if n_bytes := sum(p.nbytes for p in model.parameters() if p.device != self._device):
            require_memory(self.label, n_bytes, self._device)
        config = deepcopy(model.config)
        config.architectures = [type(model).__name__]
        model = copy_live_model(model, self._dtype, self._device)
        return model, tokenizer, config, SentenceSettings(None)

    def get_batch_size(self, outputs: Collection[str]) -> int:
        """Return the number of words whose vectors for `outputs` fit in MAX_BATCH_VALUES."""
        return max(1, MAX_BATCH_VALUES // (self._dim * len(outputs)))

    def tokenize_word(self, text: str, *, add_prefix: bool = True) -> TokenizedWord | None:
        """Return the tokens of `text`, or None if they are too many or one has no embedding."""
        word = self.tokenizer.tokenize_word(text, add_prefix=add_prefix)
        fits = word and len(word.ids) <= self.max_tokens and max(word.ids) < self.vocabulary_size
        return word if fits else None

    def add_special_tokens(self, sequence: TokenSequence) -> TokenSequence:
        shift = len(self.prefix.ids)
        spans = [range(span.start + shift, span.stop + shift) for span in sequence.spans]
        return TokenSequence((*self.prefix.ids, *sequence.ids, *self._end_ids), spans)

    def tokenize_queries(self, words: list[str]) -> list[tuple[int, ...]]:
        """Return the token ids from which each word's pooled output is computed."""
        with self._guard_model_call():
            return self._pooler.tokenize_queries(words)

    def embed_spans(
        self, sequences: Sequence[TokenSequence], outputs: Collection[str]
    ) -> dict[str, Array]:
        """Return a float32 matrix for each output, with the mean of each span, in order.

        The pooled outputs require one span per sequence. Equal lengths run together, unpadded.
        """
        starts = np.cumsum([0, *(len(sequence.spans) for sequence in sequences)])
        lengths = [len(sequence.ids) for sequence in sequences]
        n_tokens = CPU_PASS_TOKENS if self._device.type == "cpu" else GPU_PASS_TOKENS
        matrices: dict[str, Array] = {}
        order = sorted(range(len(sequences)), key=lengths.__getitem__)
        for length, group in groupby(order, lengths.__getitem__):
            indices = list(group)
            for batch in np.array_split(indices, -(-len(indices) // max(1, n_tokens // length))):
                rows = np.concatenate([np.arange(starts[i], starts[i + 1]) for i in batch])
                with self._guard_model_call():
                    results = self._run_models([sequences[i] for i in batch], outputs)
                    for name, vectors in results.items():
                        if name not in matrices:
                            matrices[name] = np.empty((starts[-1], vectors.shape[1]), np.float32)
                        matrices[name][rows] = vectors.cpu().numpy()
        return matrices

    def _run_models(
        self, batch: list[TokenSequence], outputs: Collection[str]
    ) -> dict[str, torch.Tensor]:
        ids = torch.tensor([sequence.ids for sequence in batch], device=self._device)
        spans = [(row * ids.shape[1], span) for row, s in enumerate(batch) for span in s.spans]
        tokens = [offset + index for offset, span in spans for index in span]
        token_rows = torch.tensor(tokens, dtype=torch.long, device=self._device)
        offsets = torch.tensor([0, *(len(span) for _, span in spans)]).cumsum(0)[:-1].to(ids.device)
        results: dict[str, torch.Tensor] = {}

        def run_model(reader: HiddenStateReader, names: dict[int, str], pooled: str) -> None:
            def pool_spans(layer: int, states: torch.Tensor) -> None:
                if layer in names:
                    rows = states.flatten(0, 1).float()
                    results[names[layer]] = torch.nn.functional.embedding_bag(
                        token_rows, rows, offsets, mode="mean"
                    )

            if pooled not in outputs:
                reader.read_layers(ids, names, pool_spans)
                return
            states, layers = reader.read_output(ids, names, pool_spans)
            head = self._trained_head if reader is self._trained else self._untrained_head
            results[pooled] = self._pooler.pool_states(head, ids, states, layers)

        numbered = {int(name): name for name in outputs if name.isdigit()}
        if numbered or POOLED_OUTPUT in outputs:
            run_model(self._trained, numbered, POOLED_OUTPUT)
        baseline = {BASELINE_LAYER: BASELINE_OUTPUT} if BASELINE_OUTPUT in outputs else {}
        if baseline or POOLED_BASELINE in outputs:
            run_model(self._untrained_reader, baseline, POOLED_BASELINE)
        return results

    @cached_property
    def _trained_head(self) -> torch.nn.Module:
        """The pooling and later modules, in float32."""
        return self._pooler.load_head(self._dim).eval().to(self._device)

    @cached_property
    def _untrained_reader(self) -> HiddenStateReader:
        model = create_untrained_model(self._trained.model)
        return HiddenStateReader(self._prepare_module(model), self._device)

    @cached_property
    def _untrained_head(self) -> torch.nn.Module:
        return reset_head(self._pooler.load_head(self._dim)).eval().to(self._device)

    def _prepare_module(self, module: torch.nn.Module) -> torch.nn.Module:
        move_weights(module, self._device)
        if self._device.type == "cpu":
            install_linear_kernels(module)
        return module

    @contextmanager
    def _guard_model_call(self) -> Iterator[None]:
        """Silence the libraries, keep the caller's torch state, and convert any exception."""
        level = logging.root.manager.disable
        has_bars = transformers_logging.is_progress_bar_enabled()
        try:
            with (
                warnings.catch_warnings(action="ignore"),
                torch.random.fork_rng(devices=[]),
                torch.no_grad(),
                torch.autocast(self._device.type, enabled=False),
            ):
                logging.disable(logging.WARNING)
                if has_bars:
                    transformers_logging.disable_progress_bar()
                yield
        except MorphDBError:
            raise
        except Exception as error:
            raise self._create_error(error) from error
        finally:
            logging.disable(level)
            if has_bars:
                with warnings.catch_warnings(action="ignore"):
                    transformers_logging.enable_progress_bar()

    def _create_error(self, error: Exception) -> MorphDBError:
        cause = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
        if "trust_remote_code" in str(error):
            cause = "the model needs custom code, which morphdb never runs"
        if self._device.type != "cpu" and isinstance(error, RuntimeError | TypeError):
            return MorphDBError(
                f"Can't run the layers of {self.label} on {self._device}: {cause[:300]}. "
                "Use --device cpu."
            )
        return MorphDBError(
            f"Can't run the layers of {self.label}: {cause[:300]}. Omit --layers to read its "
            "input embedding matrix, or ingest a Python function that runs the model."
        )
