"""The device that runs a transformer, and whether the weights fit in its memory."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from pathlib import Path

import torch

from morphdb.errors import MorphDBError
from morphdb.models.huggingface.checkpoint import WEIGHT_FILE_NAMES, list_weight_files, read_json

MEMORY_PER_WEIGHT_BYTE = 1.1  # a tenth for the converted matrix, the baseline and the activations
MEMINFO_FILE = Path("/proc/meminfo")
CGROUP_LIMIT_FILES = ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"]


def select_device(name: str | None) -> torch.device:
    """Return the device `name`, or if it is None the accelerator, if there is one."""
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    try:
        device = torch.device(name or accelerator or "cpu")
        if device.type == "meta":
            raise ValueError("it holds no values")
        return torch.empty(1, device=device).device  # this has the device's index
    except Exception as error:  # each backend has its own exception type
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise MorphDBError(
            f"Can't use the device {name or str(accelerator)!r}: {cause[:200]}. Use --device cpu."
        ) from error


def measure_weight_bytes(directory: Path) -> int:
    """Return the size of the weights. Before they are downloaded, only shards have a known size."""
    if paths := list_weight_files(directory):
        return sum(path.stat().st_size for path in paths)
    indexes = (read_json(directory / f"{name}.index.json") for name in WEIGHT_FILE_NAMES)
    return max(int(index.get("metadata", {}).get("total_size", 0)) for index in indexes)


def require_memory(label: str, weight_bytes: int, device: torch.device) -> None:
    """Raise if `device` can't hold the model `label`, whose weights have `weight_bytes`."""
    required, available = weight_bytes * MEMORY_PER_WEIGHT_BYTE, measure_available_bytes(device)
    if available is not None and required > available:
        remedy = "a machine with more memory" if device.type == "cpu" else "--device cpu"
        raise MorphDBError(
            f"The layers of {label} need {required / 1e9:,.1f} GB of memory, but only "
            f"{available / 1e9:,.1f} GB is available on {device}. Use {remedy} or a smaller model, "
            "or omit --layers to read only its input embedding matrix."
        )


def measure_available_bytes(device: torch.device) -> int | None:
    """Return how much memory this process can still use on `device`, or None if that is unknown."""
    if device.type != "cpu":
        backend = torch.get_device_module(device)
        if hasattr(backend, "mem_get_info"):
            cached = backend.memory_reserved(device) - backend.memory_allocated(device)
            return backend.mem_get_info(device)[0] + cached
        return getattr(backend, "recommended_max_memory", lambda: None)()
    limits = []
    with suppress(AttributeError, ValueError, OSError):  # Windows has no sysconf
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    with suppress(OSError):
        available = re.findall(r"MemAvailable: +(\d+) kB", MEMINFO_FILE.read_text())
        limits += [1024 * int(kilobytes) for kilobytes in available]
    for path in CGROUP_LIMIT_FILES:
        with suppress(OSError, ValueError):  # the file says "max" if there is no limit
            limits.append(int(Path(path).read_text()))
    return min(limits, default=None)
