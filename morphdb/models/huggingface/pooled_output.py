"""The prompt, pooling and later modules with which sentence-transformers encodes a text."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path
from typing import Any, cast

import torch

from morphdb.models.huggingface.checkpoint import find_transformer_directory, read_json
from morphdb.models.huggingface.tokenization import TokenIds, WordTokenizer

DEFAULT_TEXT_METHOD = {"method": "forward", "method_output_name": "last_hidden_state"}


class SentenceSettings:
    """The sentence-transformers files of a model. A model without them gets the defaults."""

    def __init__(self, directory: Path | None) -> None:
        self.directory = directory
        self.modules: list[dict[str, str]] = []
        self.model_settings: dict[str, Any] = {}
        self.transformer_settings: dict[str, Any] = {}
        if not directory or not (modules := read_json(directory / "modules.json")):
            return
        if not all(module["type"].startswith("sentence_transformers.") for module in modules):
            raise ValueError("the model needs custom code, which morphdb never runs")
        settings = read_json(directory / "config_sentence_transformers.json")
        if settings.get("model_type", "SentenceTransformer") == "SentenceTransformer":
            self.modules, self.model_settings = modules, settings
            for path in find_transformer_directory(directory).glob("sentence_*_config.json"):
                self.transformer_settings |= read_json(path)

    def get_config_overrides(self) -> dict[str, Any]:
        settings = self.transformer_settings
        return settings.get("config_args") or settings.get("config_kwargs") or {}


class SentencePooler:
    """`tokenizer` is from transformers, and `words` wraps it."""

    def __init__(
        self, settings: SentenceSettings, tokenizer: Any, words: WordTokenizer, config: Any
    ) -> None:
        self._settings, self._tokenizer, self._words = settings, tokenizer, words
        self._config = config
        prompts = settings.model_settings.get("prompts") or {}
        self._prompt: str = prompts.get(settings.model_settings.get("default_prompt_name")) or ""
        self._modalities = settings.transformer_settings.get("modality_config") or {}
        # A chat template belongs to the output only if the model was saved with it and a prompt.
        self._uses_chat = bool(self._prompt) and "message" in self._modalities
        self._special_tokens = [
            token.content for token in tokenizer.added_tokens_decoder.values() if token.special
        ]

    def tokenize_queries(self, words: list[str]) -> list[TokenIds]:
        """Return the token ids that sentence-transformers' `encode` would run for each word."""
        start_ids, end_ids = self._words.get_template_ids()
        id_lists = []
        for word in words:
            text = self._prompt + word
            if self._settings.transformer_settings.get("do_lower_case"):
                text = text.lower()
            # Special tokens in the prompt are markup, whereas those in a word are plain text.
            if self._has_special_token(word) or not (
                self._uses_chat or self._has_special_token(text)
            ):
                id_lists.append((*start_ids, *self._words.encode_ids(text), *end_ids))
            elif self._uses_chat:
                id_lists.append(self._apply_chat_template(word))
            else:
                id_lists.append(tuple(self._tokenizer(text)["input_ids"]))
        return id_lists

    def pool_states(
        self, head: torch.nn.Module, ids: torch.Tensor, states: torch.Tensor, layers: Any
    ) -> torch.Tensor:
        """Return one vector for each row of `ids`, from the model's last hidden `states`."""
        features: dict[str, Any] = {"input_ids": ids, "attention_mask": torch.ones_like(ids)}
        features |= {"token_embeddings": states.float(), **self._prompt_features}
        if layers:
            features["all_layer_embeddings"] = [layer.float() for layer in layers]
        truncate_dim = self._settings.model_settings.get("truncate_dim")
        return head(features)["sentence_embedding"][:, :truncate_dim]

    def load_head(self, dim: int) -> torch.nn.Module:
        """Return the modules that follow the transformer, whose states have `dim` values."""
        from sentence_transformers.sentence_transformer.modules import Pooling
        from sentence_transformers.util import import_from_string

        if (method := self._modalities.get("text", DEFAULT_TEXT_METHOD)) != DEFAULT_TEXT_METHOD:
            raise ValueError(f"its output is not pooled from the last hidden state, but {method}")
        if not self._settings.modules:
            is_causal_lm = (self._config.architectures or [""])[0].endswith("ForCausalLM")
            is_causal = is_causal_lm and getattr(self._config, "is_causal", True)
            return torch.nn.Sequential(Pooling(dim, "lasttoken" if is_causal else "mean"))
        modules = [
            cast(Any, import_from_string(entry["type"])).load(
                str(self._settings.directory), subfolder=entry["path"], local_files_only=True
            )
            for entry in self._settings.modules[1:]
        ]
        return torch.nn.Sequential(*modules).float()

    @cached_property
    def _prompt_features(self) -> dict[str, Any]:
        """The prompt length, for pooling modules that exclude the prompt."""
        if not self._prompt or self._uses_chat:
            return {}
        ids = self.tokenize_queries([""])[0]
        return {"prompt_length": len(ids) - (ids[-1] in self._tokenizer.all_special_ids)}

    def _has_special_token(self, text: str) -> bool:
        return any(token in text for token in self._special_tokens)

    def _apply_chat_template(self, word: str) -> TokenIds:
        is_flat = self._modalities["message"].get("format") != "structured"
        messages = [
            {"role": role, "content": text if is_flat else [{"type": "text", "text": text}]}
            for role, text in [("system", self._prompt), ("user", word)]
        ]
        processing = self._settings.transformer_settings.get("processing_kwargs") or {}
        options = processing.get("chat_template", {}) | {"tokenize": True, "return_dict": True}
        return tuple(self._tokenizer.apply_chat_template(messages, **options)["input_ids"])
