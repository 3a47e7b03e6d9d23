"""A transformer's files, on the hub, in a directory or in memory, at one fixed version."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from weakref import finalize

from morphdb.compression import create_read_error
from morphdb.errors import MorphDBError
from morphdb.filesystem import compute_digest, compute_fingerprint, write_atomically
from morphdb.models.encoder import validate_fingerprint
from morphdb.models.huggingface.hub import Repository
from morphdb.models.huggingface.live_model import LiveModel, find_live_model


def _expand_patterns(names: str) -> list[str]:
    """Return globs that also match in sentence-transformers' subdirectories, like `1_Pooling`."""
    return [prefix + name for name in names.split() for prefix in ("", "[0-9]_*/")]


# A directory's fingerprint always covers these. Studies store it, so the list must not grow.
FINGERPRINT_FILES = _expand_patterns(
    "config.json config_sentence_transformers.json sentence_*_config.json modules.json "
    "tokenizer.json tokenizer_config.json special_tokens_map.json added_tokens.json vocab.txt "
    "vocab.json merges.txt chat_template.jinja model.safetensors.index.json"
)
SENTENCEPIECE_FILES = _expand_patterns("s*piece*.model tokenizer.model")
# The files of the tokenizers that have no tokenizer.json.
TOKENIZER_FILES = _expand_patterns(
    "s*piece*.model spm*.model tokenizer.model tiktoken.model source.spm target.spm bpe.codes "
    "dict.txt vocab-*.json target_vocab.json entity_vocab.json emoji.json tekken.json "
    "prophetnet.tokenizer byte_maps.json normalizer.json word_pronunciation.json word_shape.json"
)
# No pattern matches code, so none is ever downloaded.
CONFIG_FILES = [
    *FINGERPRINT_FILES,
    *TOKENIZER_FILES,
    *_expand_patterns("*processor_config.json chat_template.json pytorch_model.bin.index.json"),
]
SAFETENSORS_FILES = _expand_patterns("model*.safetensors")
PICKLE_FILES = "pytorch_model*.bin"  # used only in a directory that has no safetensors
WEIGHT_FILE_NAMES = "model.safetensors", "pytorch_model.bin"  # in order of preference
LIVE_SOURCE = "the model in memory"


@dataclass(frozen=True)
class Checkpoint:
    source: str  # hf:ORG/NAME, or the absolute path of a directory
    pin: str  # the commit, or the directory's fingerprint; studies store this field name

    @classmethod
    def from_source(cls, source: str) -> Checkpoint:
        if source.startswith("hf:"):
            return cls(source, Repository.from_spec(source).resolve_commit(CONFIG_FILES))
        return cls(source, _compute_checkpoint_fingerprint(Path(source)))

    @classmethod
    def from_options(cls, options: Mapping[str, Any]) -> Checkpoint:
        checkpoint_class = LiveCheckpoint if options["source"] == LIVE_SOURCE else Checkpoint
        return checkpoint_class(options["source"], options["pin"])

    @property
    def repository(self) -> Repository | None:
        return Repository.from_spec(self.source) if self.source.startswith("hf:") else None

    @property
    def revision(self) -> str | None:
        return self.pin if self.repository else None

    def fetch_config_files(self) -> Path:
        """Return a directory that contains at least the configuration and the tokenizer."""
        if not (repository := self.repository):
            return self.fetch_all_files()
        directory = repository.cache_directory / self.pin
        # An earlier morphdb cached fewer tokenizer files, and wrote no marker.
        marker = directory / ".tokenizer-files"
        if not (marker.exists() or any(directory.glob("**/tokenizer.json"))):
            # Without a network connection, the files that are cached may suffice.
            with suppress(MorphDBError, OSError) if directory.exists() else nullcontext():
                repository.cache_files(self.pin, CONFIG_FILES)
                marker.touch()
        return directory

    def fetch_all_files(self) -> Path:
        if repository := self.repository:
            return _download_checkpoint(repository, self.pin)
        self.require_available()
        return Path(self.source)

    def require_available(self) -> None:
        """Raise EncoderUnavailableError if the model is gone or changed. A commit never changes."""
        if not self.repository:
            directory = Path(self.source)
            fingerprint = _compute_checkpoint_fingerprint(directory) if directory.is_dir() else ""
            validate_fingerprint(directory, self.pin, fingerprint)


class LiveCheckpoint(Checkpoint):
    """A (model, tokenizer) pair, whose configuration, tokenizer and input embedding matrix are
    saved in a temporary directory that lasts as long as this object."""

    _live_model: LiveModel | None = None  # keeps a model in memory while its source exists

    @classmethod
    def from_model(cls, live_model: LiveModel) -> LiveCheckpoint:
        checkpoint = cls(LIVE_SOURCE, live_model.register())
        checkpoint._live_model = live_model
        return checkpoint

    def fetch_config_files(self) -> Path:
        return Path(self._directory.name)

    def fetch_all_files(self) -> Path:
        path = self.fetch_config_files() / WEIGHT_FILE_NAMES[0]
        if not path.exists():
            with write_atomically(path) as temporary_path:
                find_live_model(self.pin).save_input_matrix(temporary_path)
        return path.parent

    def require_available(self) -> None:
        find_live_model(self.pin)

    @cached_property
    def _directory(self) -> TemporaryDirectory[str]:
        live_model = find_live_model(self.pin)
        directory = TemporaryDirectory(prefix="morphdb-", ignore_cleanup_errors=True)
        finalize(self, directory.cleanup)
        with translate_parse_errors(self.source, "the configuration or the tokenizer"):
            live_model.save_config_files(Path(directory.name))
        return directory


def _download_checkpoint(repository: Repository, commit: str) -> Path:
    """Return the snapshot, with pickled weights only for the modules that have no safetensors."""
    snapshot = repository.download_files(commit, [*CONFIG_FILES, *SAFETENSORS_FILES])
    directories = {find_transformer_directory(snapshot), *snapshot.glob("[0-9]_*/")}
    patterns = [
        (directory.relative_to(snapshot) / PICKLE_FILES).as_posix()
        for directory in directories
        if not any(directory.glob("*.safetensors"))
        and not directory.name.endswith(("_Pooling", "_Normalize"))
    ]
    return repository.download_files(commit, patterns) if patterns else snapshot


def find_transformer_directory(directory: Path) -> Path:
    """Return `directory`, or the subdirectory in which sentence-transformers saved module 0."""
    files = (file for name in ("vocab.*", "tok*.json") for file in directory.glob(f"0_*/{name}"))
    return next((file.parent for file in files), directory)


def is_checkpoint(directory: Path) -> bool:
    directory = find_transformer_directory(directory)
    return any(directory.glob("*.safetensors")) or any(directory.glob(PICKLE_FILES))


def list_weight_files(directory: Path) -> list[Path]:
    """Return the file or the shards that transformers would load from `directory`."""
    for name in WEIGHT_FILE_NAMES:
        if (directory / name).exists():
            return [directory / name]
        shards = read_json(directory / f"{name}.index.json").get("weight_map") or {}
        paths = sorted({directory / Path(shard).name for shard in shards.values()})
        if any(path.exists() for path in paths):
            return paths
    return []


def _compute_checkpoint_fingerprint(directory: Path) -> str:
    """Return a hash of the model's files only, since `directory` may also hold a study or log."""
    patterns = [*FINGERPRINT_FILES, *SENTENCEPIECE_FILES, *SAFETENSORS_FILES, "*.safetensors"]
    try:
        if not (find_transformer_directory(directory) / "tokenizer.json").exists():
            patterns += TOKENIZER_FILES
        files = {file for pattern in patterns for file in directory.glob(pattern)}
        for module_directory in directory, *directory.glob("[0-9]_*/"):
            if not any(module_directory.glob("*.safetensors")):
                files.update(module_directory.glob(PICKLE_FILES))
        entries = [(str(f.relative_to(directory)), compute_fingerprint(f)) for f in sorted(files)]
    except OSError as error:
        raise create_read_error(error.filename or directory, error) from error
    return compute_digest(entries)


def read_json(path: Path) -> Any:
    """Return the parsed content of `path`, or an empty dict if the file does not exist."""
    return json.loads(path.read_bytes()) if path.exists() else {}


@contextmanager
def translate_parse_errors(label: str, component: str) -> Iterator[None]:
    """Convert the exceptions that a malformed `component` of model `label` causes."""
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError) as error:
        cause = error if isinstance(error, ValueError) else repr(error)
        raise MorphDBError(f"Can't use {component} of {label}: {cause}.") from error
    except OSError as error:
        if hasattr(error, "response"):
            raise  # an HTTP error, which `Repository` translates
        raise create_read_error(error.filename or label, error) from error
