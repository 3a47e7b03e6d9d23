"""The tokenizer files of a checkpoint, read without transformers."""

from functools import cached_property
from pathlib import Path
from typing import Any

from morphdb.models.huggingface.checkpoint import read_json
from morphdb.models.huggingface.token_vocabulary import (
    TokenizerConfig,
    detect_start_marker,
    is_byte_level,
)
from morphdb.models.huggingface.tokenizer_classes import (
    GENERIC_CLASS,
    TOKENIZER_CLASSES,
    get_token_text,
    resolve_class_name,
)

ADDED_TOKEN_FLAGS = ("special", "normalized", "single_word", "lstrip", "rstrip")
TOKEN_LIST_KEYS = ("additional_special_tokens", "extra_special_tokens")


class TokenizerFiles:
    """A malformed file raises ValueError, LookupError, TypeError or AttributeError."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.settings: dict[str, Any] = read_json(directory / "tokenizer_config.json")
        if "added_tokens_decoder" not in self.settings:  # the layout of older transformers
            self.settings |= read_json(directory / "special_tokens_map.json")
        model_config = read_json(directory / "config.json")
        self.model_type: str | None = model_config.get("model_type")
        self.declared_class: str | None = (model_config | self.settings).get("tokenizer_class")
        self._class_name = resolve_class_name(self.declared_class, self.model_type)
        self.has_json = (directory / "tokenizer.json").exists()

    @cached_property
    def exact_config(self) -> TokenizerConfig | None:
        """A config that tokenizes as `AutoTokenizer` does, or None if that takes transformers."""
        if self._class_name == GENERIC_CLASS:
            return self._stored_config if self.has_json else None
        tokenizer_class = TOKENIZER_CLASSES.get(self._class_name or "")
        if not tokenizer_class or not (config := self._stored_config):
            return None
        if self._class_name == "LlamaTokenizer" and self.has_json and is_byte_level(config):
            return config  # `AutoTokenizer` overrides the class, which can't run such a vocabulary
        model = config["model"]
        algorithm = "BPE" if "merges" in model else "Unigram" if "unk_id" in model else "WordPiece"
        if model.get("type", algorithm) != tokenizer_class.algorithm:
            return None
        return tokenizer_class.rebuild_config(config, self.settings)

    @cached_property
    def inferred_config(self) -> TokenizerConfig | None:
        """The config that the vocabulary files imply, whatever the class. It may not be runnable.

        None if there are no such files, or if only the declared class knows how to read them.
        """
        if self.has_json:
            return self._stored_config
        if not (config := self._stored_config) or self._has_custom_format(config["model"]):
            return None
        vocab = config["model"]["vocab"]
        if config["model"]["type"] == "WordPiece":
            if detect_start_marker(vocab, is_required=False):
                return config | {"model": {"vocab": vocab}}
            settings = {"do_lower_case": not self._capitalised_token} | self.settings
            return TOKENIZER_CLASSES["BertTokenizer"].rebuild_config(config, settings)
        if sum(token.endswith("</w>") for token in vocab) > len(vocab) / 10:
            return config | {"model": {"vocab": vocab, "end_of_word_suffix": "</w>"}}
        if detect_start_marker(vocab, is_required=True) != "Ġ":
            return config | {"model": {"vocab": vocab}}
        return TOKENIZER_CLASSES["GPT2Tokenizer"].rebuild_config(config, self.settings)

    @property
    def is_identified(self) -> bool:
        """Whether the files name a class or a model type, one of which `AutoTokenizer` needs."""
        return bool(self.declared_class or self.model_type)

    def list_case_notes(self) -> list[str]:
        """Return a note if a BERT tokenizer's letter case is a guess."""
        if "do_lower_case" in self.settings:
            return []
        if self._class_name == "BertTokenizer":
            config = self.exact_config
        else:
            config = None if self.is_identified or self.has_json else self.inferred_config
        normalizer = (config or {}).get("normalizer") or {}
        if not self._stored_config or normalizer.get("type") != "BertNormalizer":
            return []
        is_lowercase = normalizer["lowercase"]
        if (self._stored_config.get("normalizer") or {}).get("lowercase") == is_lowercase:
            return []
        guess = "words are lowercased" if is_lowercase else "words keep their case"
        if self.is_identified:
            guess += ", as in transformers"
        if is_lowercase and self._capitalised_token:
            guess += f", although the vocabulary has {self._capitalised_token!r}"
        return [
            "Its tokenizer_config.json does not set do_lower_case, so the case was guessed: "
            f"{guess}. If that is wrong, set do_lower_case to {str(not is_lowercase).lower()}."
        ]

    def _has_custom_format(self, model: dict[str, Any]) -> bool:
        """Return whether the vocabulary only shares its file name with BERT's or GPT-2's."""
        if "japanese" in f"{self.declared_class} {self.model_type}".lower():
            return True  # a morphological analyser precedes WordPiece
        is_standard = "merges" in model or (model["type"] and "[UNK]" in model["vocab"])
        return bool(self.declared_class) and not is_standard

    @cached_property
    def _capitalised_token(self) -> str | None:
        vocab = self._stored_config["model"]["vocab"] if self._stored_config else {}
        tokens = (token for token in vocab if token.istitle() and token.isalpha())
        return min(tokens, key=lambda token: (len(token) < 2, vocab[token]), default=None)

    @cached_property
    def _stored_config(self) -> TokenizerConfig | None:
        """`tokenizer.json`, or else only the model of the legacy files, with the added tokens."""
        if self.has_json:
            config = read_json(self.directory / "tokenizer.json")
        elif model := _read_legacy_model(self.directory):
            config = {"model": model}
        else:
            return None
        return config | {"added_tokens": self._list_added_tokens(config.get("added_tokens") or [])}

    def _list_added_tokens(self, stored_tokens: list[dict[str, Any]]) -> list[dict[str, Any]]:
        named = [token for key, token in self.settings.items() if key.endswith("_token")]
        for key in TOKEN_LIST_KEYS:
            tokens = self.settings.get(key) or []
            named += tokens.values() if isinstance(tokens, dict) else tokens
        special = {get_token_text(token) for token in named if isinstance(token, str | dict)}
        by_id = {
            token_id: {"content": text, "special": text in special}
            for text, token_id in read_json(self.directory / "added_tokens.json").items()
        }
        by_id |= {token["id"]: token for token in stored_tokens}
        by_id |= {int(i): t for i, t in (self.settings.get("added_tokens_decoder") or {}).items()}
        defaults = dict.fromkeys(ADDED_TOKEN_FLAGS, False)
        return [
            defaults | {"normalized": not token.get("special")} | token | {"id": token_id}
            for token_id, token in sorted(by_id.items())
        ]


def _read_legacy_model(directory: Path) -> dict[str, Any] | None:
    from tokenizers.models import BPE, WordPiece

    vocab_txt, vocab_json = directory / "vocab.txt", directory / "vocab.json"
    try:
        if vocab_json.exists() and (merges_txt := directory / "merges.txt").exists():
            vocab, merges = BPE.read_file(str(vocab_json), str(merges_txt))
            return {"type": "BPE", "vocab": vocab, "merges": merges}
        if vocab_txt.exists():
            return {"type": "WordPiece", "vocab": WordPiece.read_file(str(vocab_txt))}
    except Exception as error:  # the library defines no exception type
        raise ValueError(error) from error
    return {"type": None, "vocab": vocab} if (vocab := read_json(vocab_json)) else None
