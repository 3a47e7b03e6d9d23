"""The tensors of weight files, memory-mapped in the dtype in which they are stored.

The safetensors library is not used: it needs the whole file on disk, and torch for bfloat16.
"""

import json
import mmap
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import IO, Any

import numpy as np

from morphdb.models.embedding import Array
from morphdb.models.huggingface.checkpoint import read_json
from morphdb.models.huggingface.hub import FileOpener
from morphdb.models.huggingface.matrix_selection import (
    DTYPES,
    TensorDescription,
    filter_matrix_names,
)
from morphdb.progress import Progress

WEIGHTS_FILE = "model.safetensors"
PICKLE_FILE = "pytorch_model.bin"
MAX_HEADER_BYTES = 100_000_000  # the format's limit
RANGE_BYTES = 16 << 20  # large, because each read from the hub is one request
TORCH_DTYPES = {"float64": "F64", "float32": "F32", "float16": "F16", "bfloat16": "BF16"}


@dataclass(frozen=True)
class MappedTensor:
    dtype: str
    raw_values: Array  # of type DTYPES[dtype]
    memory_map: mmap.mmap | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.raw_values.shape

    def read_rows(self, indices: Array) -> Array:
        """Return a float32 copy of the rows at `indices`."""
        rows = self.raw_values[indices]
        if self.memory_map and hasattr(mmap, "MADV_DONTNEED"):
            self.memory_map.madvise(mmap.MADV_DONTNEED)  # or the pages would stay resident
        if self.dtype == "BF16":  # the upper half of a float32
            return np.left_shift(rows, 16, dtype=np.uint32).view(np.float32)
        with np.errstate(over="ignore"):
            return np.asarray(rows, np.float32)


@dataclass(frozen=True)
class TensorInfo:
    """A tensor in a safetensors file."""

    file_name: str
    dtype: str
    shape: tuple[int, ...]
    offset: int  # in bytes, from the start of the file
    n_bytes: int

    def validate_size(self) -> None:
        if self.n_bytes != _count_bytes(self):
            raise ValueError(
                f"a tensor of {self.n_bytes:,} bytes does not match its shape {self.shape}"
            )

    def map_values(self, directory: Path) -> MappedTensor:
        self.validate_size()
        with (directory / self.file_name).open("rb") as file:
            memory_map = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        if len(memory_map) < self.offset + self.n_bytes:
            raise ValueError(f"{self.file_name} is truncated. Download it again")
        values = np.frombuffer(memory_map, DTYPES[self.dtype], prod(self.shape), self.offset)
        return MappedTensor(self.dtype, values.reshape(self.shape), memory_map)


@dataclass(frozen=True)
class PickledTensor:
    tensor: Any  # a torch tensor

    @property
    def dtype(self) -> str:
        name = str(self.tensor.dtype).removeprefix("torch.")
        return TORCH_DTYPES.get(name, name)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.tensor.shape)

    def map_values(self) -> MappedTensor:
        import torch

        raw_bytes = self.tensor.detach().contiguous().view(torch.uint8).numpy()
        return MappedTensor(self.dtype, raw_bytes.view(DTYPES[self.dtype]))


def list_matrix_files(directory: Path, file_name: str) -> list[str]:
    """Return the shards of `file_name` that may contain the matrix, or `file_name` if unsharded."""
    if not (index := read_json(directory / f"{file_name}.index.json")):
        return [file_name]
    shards = index["weight_map"]
    names = filter_matrix_names(shards, read_json(directory / "config.json"))
    return sorted({Path(shards[name]).name for name in names})


def read_headers(open_file: FileOpener, directory: Path) -> dict[str, TensorInfo] | None:
    """Return the tensors of the safetensors files that may contain the matrix, if there are any.

    `directory` contains the configuration files, and `open_file` opens the weight files.
    """
    try:
        return _read_header(open_file, WEIGHTS_FILE)
    except FileNotFoundError:
        if (files := list_matrix_files(directory, WEIGHTS_FILE)) == [WEIGHTS_FILE]:
            return None
    return {name: info for file in files for name, info in _read_header(open_file, file).items()}


def load_pickled_tensors(paths: Iterable[Path]) -> dict[str, PickledTensor]:
    """Return the tensors of torch's pickles, without running any code in them."""
    from morphdb.models.huggingface.weight_files import map_weight_file

    return {name: PickledTensor(t) for path in paths for name, t in map_weight_file(path).items()}


def copy_tensors(
    open_file: FileOpener, tensors: Mapping[str, TensorInfo], target: IO[bytes], progress: Progress
) -> None:
    """Write to `target` a safetensors file that contains only `tensors`."""
    total_bytes = _write_header(tensors, target)
    for tensor in tensors.values():
        tensor.validate_size()
        with open_file(tensor.file_name) as file:
            file.seek(tensor.offset)
            for start in range(0, tensor.n_bytes, RANGE_BYTES):
                progress.step("Downloading the input embedding matrix", target.tell(), total_bytes)
                size = min(RANGE_BYTES, tensor.n_bytes - start)
                if target.write(file.read(size)) != size:
                    raise ValueError(f"{tensor.file_name} is truncated. Download it again")


def write_tensors(tensors: Mapping[str, MappedTensor], target: IO[bytes]) -> None:
    """Write `tensors` to `target` in safetensors format."""
    _write_header(tensors, target)
    for tensor in tensors.values():
        target.write(tensor.raw_values.data)


def _count_bytes(tensor: TensorDescription) -> int:
    return prod(tensor.shape) * np.dtype(DTYPES[tensor.dtype]).itemsize


def _write_header(tensors: Mapping[str, TensorDescription], target: IO[bytes]) -> int:
    """Write the safetensors header, and return the number of bytes that must follow it."""
    header, total_bytes = {}, 0
    for name, tensor in tensors.items():
        offsets = [total_bytes, total_bytes := total_bytes + _count_bytes(tensor)]
        header[name] = {"dtype": tensor.dtype, "shape": tensor.shape, "data_offsets": offsets}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    target.write(len(text).to_bytes(8, "little") + text)
    return total_bytes


def _read_header(open_file: FileOpener, file_name: str) -> dict[str, TensorInfo]:
    with open_file(file_name) as file:
        if (prefix := file.read(8)) == b"version ":
            raise ValueError(f"{file_name} is a Git LFS pointer. Run `git lfs pull`")
        if not 0 < (size := int.from_bytes(prefix, "little")) <= MAX_HEADER_BYTES:
            raise ValueError(f"{file_name} is not in safetensors format")
        header = json.loads(file.read(size))
    tensors = {}
    for name, entry in header.items():
        if name != "__metadata__":
            start, end = map(int, entry["data_offsets"])
            if start < 0:
                raise ValueError(f"{file_name} is not in safetensors format")
            dtype, shape = entry["dtype"], tuple(map(int, entry["shape"]))
            tensors[name] = TensorInfo(file_name, dtype, shape, 8 + size + start, end - start)
    return tensors
