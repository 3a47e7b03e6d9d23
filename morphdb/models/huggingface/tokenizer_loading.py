"""The constructors of `WordTokenizer`, each of which tokenizes as `AutoTokenizer` does."""

import json
import logging
import warnings
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from morphdb.models.huggingface.checkpoint import read_json
from morphdb.models.huggingface.fast_tokenizer import FastTokenizer
from morphdb.models.huggingface.slow_tokenizer import SlowTokenizer
from morphdb.models.huggingface.token_vocabulary import TokenizerConfig
from morphdb.models.huggingface.tokenization import WordTokenizer
from morphdb.models.huggingface.tokenizer_files import TokenizerFiles

EXTRA_ADVICE = (
    'the extra `encoders`. Install it from morphdb\'s source directory: pip install ".[encoders]"'
)
TOKENIZER_PATTERNS = ("tokenizer.json", "*vocab*", "*.model", "*.spm", "tekken.json")


class UnrunnableTokenizerError(ValueError):
    """The files list the tokens, in `config`, but do not say how to split a word."""

    def __init__(self, cause: object, config: TokenizerConfig) -> None:
        super().__init__(cause)
        self.config = config


def load_word_tokenizer(directory: Path, notes: list[str] | None = None) -> WordTokenizer:
    """Return the tokenizer in `directory`. transformers is imported only if the files need it.

    Raise ValueError if it can't run. Each assumption is appended to `notes`.
    """
    files = TokenizerFiles(directory)
    notes = [] if notes is None else notes
    notes += files.list_case_notes()
    if config := files.exact_config:
        return _create_fast_tokenizer(config)
    if not files.declared_class:
        _require_vocabulary_file(directory)
    try:
        if files.is_identified or not files.inferred_config:
            return wrap_tokenizer(load_auto_tokenizer(directory))
    except ValueError as error:
        if not files.inferred_config:
            raise
        notes.append(
            f"Its tokenizer was built from its files, and may differ from transformers': {error}."
        )
    return _create_fast_tokenizer(files.inferred_config)


def list_tokenizer_notes(directory: Path) -> list[str]:
    """Return the assumptions that `AutoTokenizer` makes silently about the files in `directory`."""
    with suppress(ValueError, LookupError, TypeError, AttributeError, OSError):
        return TokenizerFiles(directory).list_case_notes()
    return []  # loading the tokenizer reports the error


def load_auto_tokenizer(directory: Path) -> Any:
    """Return transformers' tokenizer, without running custom code. Raise ValueError on failure."""
    settings = read_json(directory / "tokenizer_config.json")
    if not find_spec("transformers"):
        name = settings.get("tokenizer_class") or "a tokenizer of this kind"
        raise ValueError(f"running {name} requires {EXTRA_ADVICE}")
    # These options can enable SentencePiece's sampling, which is its dropout.
    options: dict[str, Any] = {"sp_model_kwargs": {}} if settings.get("sp_model_kwargs") else {}
    level = logging.root.manager.disable
    try:
        logging.disable(logging.WARNING)
        with warnings.catch_warnings(action="ignore"):
            from transformers import AutoTokenizer

            tokenizer = AutoTokenizer.from_pretrained(
                directory, local_files_only=True, trust_remote_code=False, **options
            )
    except Exception as error:  # each class fails in its own way
        raise ValueError(_describe_error(error, directory)) from error
    finally:
        logging.disable(level)
    # Without its files, a class silently gets a vocabulary of only its special tokens.
    if file_names := getattr(tokenizer, "vocab_files_names", None):
        _require_vocabulary_file(directory, *file_names.values())
    return tokenizer


def wrap_tokenizer(tokenizer: Any) -> WordTokenizer:
    """Return a transformers tokenizer as a `WordTokenizer`, without modifying it."""
    try:
        config = json.loads(tokenizer.backend_tokenizer.to_str())
    except Exception:  # there is no backend, or it has a step written in Python
        return SlowTokenizer(tokenizer)
    return FastTokenizer(config)


def _require_vocabulary_file(directory: Path, *extra_patterns: str) -> None:
    if not any(any(directory.glob(name)) for name in (*TOKENIZER_PATTERNS, *extra_patterns)):
        raise ValueError(
            "there is no tokenizer.json or other vocabulary file. For a text model, save its "
            "tokenizer beside the weights with transformers' save_pretrained"
        )


def _create_fast_tokenizer(config: TokenizerConfig) -> WordTokenizer:
    try:
        return FastTokenizer(config)
    except ValueError as error:
        raise UnrunnableTokenizerError(error, config) from error


def _describe_error(error: Exception, directory: Path) -> str:
    if "trust_remote_code" in str(error):
        return "the tokenizer needs custom code, which morphdb never runs"
    if any(directory.glob("*.model")) and not find_spec("sentencepiece"):
        return f"its SentencePiece file requires {EXTRA_ADVICE}"
    cause = " ".join(str(error).split()).rstrip(".") or type(error).__name__
    return f"transformers can't load it: {cause[:300]}"
