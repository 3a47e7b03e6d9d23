"""Mapping a checkpoint's input embedding matrix, and downloading no more than it from the hub."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import IO

from morphdb.filesystem import write_atomically
from morphdb.models.huggingface.checkpoint import (
    find_transformer_directory,
    read_json,
    translate_parse_errors,
)
from morphdb.models.huggingface.hub import Repository
from morphdb.models.huggingface.matrix_selection import select_input_tensors
from morphdb.models.huggingface.tensors import (
    PICKLE_FILE,
    WEIGHTS_FILE,
    MappedTensor,
    copy_tensors,
    list_matrix_files,
    load_pickled_tensors,
    read_headers,
    write_tensors,
)
from morphdb.models.huggingface.tokenizer_loading import EXTRA_ADVICE
from morphdb.progress import Progress

NO_WEIGHTS_MESSAGE = (
    f"there is no {WEIGHTS_FILE} or {PICKLE_FILE}, and no other format is supported. Save the "
    "model with transformers' save_pretrained, and pass that directory"
)


def map_input_tensors(directory: Path, vocabulary_size: int) -> dict[str, MappedTensor]:
    """Return the input embedding matrix, then model2vec's `weights` and `mapping` if present."""
    if (headers := read_headers(partial(_open_file, directory), directory)) is None:
        if not any(directory.glob("pytorch_model*.bin")):
            raise ValueError(NO_WEIGHTS_MESSAGE)
        return _map_pickled_matrix(directory, lambda _: directory, vocabulary_size)
    tensors = select_input_tensors(headers, read_json(directory / "config.json"), vocabulary_size)
    return {name: tensor.map_values(directory) for name, tensor in tensors.items()}


def download_matrix(
    repository: Repository, commit: str, snapshot: Path, vocabulary_size: int, progress: Progress
) -> None:
    """Write WEIGHTS_FILE, with only the input tensors, beside the cached configuration files.

    `snapshot` is the commit's directory in Hugging Face's own cache.
    """
    root = repository.cache_directory / commit
    directory, label = find_transformer_directory(root), f"hf:{repository.repo_id}"
    subdirectory = directory.relative_to(root)

    def download_files(names: list[str]) -> Path:
        patterns = [(subdirectory / name).as_posix() for name in names]
        return repository.download_files(commit, patterns) / subdirectory

    with translate_parse_errors(label, "the weights"):
        # --layers or another program may already have downloaded the weights.
        local_directory = snapshot / subdirectory
        names = list_matrix_files(directory, WEIGHTS_FILE)
        is_local = all((local_directory / name).exists() for name in names)
    with (
        write_atomically(directory / WEIGHTS_FILE) as temporary_path,
        temporary_path.open("wb") as file,
        nullcontext(partial(_open_file, local_directory))
        if is_local
        else repository.open_remote_directory(commit, subdirectory) as open_file,
        translate_parse_errors(label, "the weights"),
    ):
        if (headers := read_headers(open_file, directory)) is None:
            write_tensors(_map_pickled_matrix(directory, download_files, vocabulary_size), file)
        else:
            config = read_json(directory / "config.json")
            tensors = select_input_tensors(headers, config, vocabulary_size)
            copy_tensors(open_file, tensors, file, progress)


def _map_pickled_matrix(
    directory: Path, fetch_files: Callable[[list[str]], Path], vocabulary_size: int
) -> dict[str, MappedTensor]:
    """`fetch_files` takes the names of weight files, and returns the directory that has them."""
    if not find_spec("torch"):
        raise ValueError(
            f"there is no {WEIGHTS_FILE}, and reading {PICKLE_FILE} requires {EXTRA_ADVICE}"
        )
    names = list_matrix_files(directory, PICKLE_FILE)
    weights_directory = fetch_files(names)
    if names == [PICKLE_FILE] and not (weights_directory / PICKLE_FILE).exists():
        raise ValueError(NO_WEIGHTS_MESSAGE)
    pickled = load_pickled_tensors(weights_directory / name for name in names)
    tensors = select_input_tensors(pickled, read_json(directory / "config.json"), vocabulary_size)
    return {name: tensor.map_values() for name, tensor in tensors.items()}


def _open_file(directory: Path, name: str) -> IO[bytes]:
    return (directory / name).open("rb")
