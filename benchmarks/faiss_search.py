"""Times faiss in a subprocess, because its BLAS reads environment variables only at start-up."""

import os
import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.timing import time_call

# faiss's bundled OpenBLAS falls back to slow kernels on a processor that it does not recognise.
CORE_TYPES = ("", "Haswell", "SkylakeX")


def time_faiss(vectors: np.ndarray, queries: np.ndarray, directory: Path) -> tuple[float, str]:
    """Return the seconds to find each query's top four rows, and the BLAS setting used."""
    core_type = _find_fastest_core_type(directory)
    setting = f"OPENBLAS_CORETYPE={core_type}" if core_type else "defaults"
    return _time_subprocess(vectors, queries, directory, core_type), setting


@cache
def _find_fastest_core_type(directory: Path) -> str:
    vectors = np.random.default_rng(0).standard_normal((30_000, 300), np.float32)
    queries = vectors[:2048]
    return min(CORE_TYPES, key=lambda name: _time_subprocess(vectors, queries, directory, name))


def _time_subprocess(
    vectors: np.ndarray, queries: np.ndarray, directory: Path, core_type: str
) -> float:
    np.savez(directory / "faiss.npz", vectors=vectors, queries=queries)
    command = [sys.executable, "-m", "benchmarks.faiss_search", directory / "faiss.npz"]
    environment = os.environ | ({"OPENBLAS_CORETYPE": core_type} if core_type else {})
    process = subprocess.run(command, env=environment, capture_output=True, text=True)
    if process.returncode > 0:
        raise RuntimeError(process.stderr)
    return float(process.stdout or "inf")  # an unsupported instruction kills the subprocess


if __name__ == "__main__":
    import faiss

    vectors, queries = np.load(sys.argv[1]).values()
    index = faiss.IndexFlatIP(vectors.shape[1])
    index.add(vectors)
    print(time_call(lambda: index.search(queries, 4)))  # the three input words, and the answer
