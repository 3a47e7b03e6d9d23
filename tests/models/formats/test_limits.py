"""Size limits and peak memory of the readers, measured in a subprocess."""

import gzip
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support.vector_files import format_binary, format_text, write_file

from morphdb.models.embedding import BLOCK_BYTES

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's memory limit")

READER_SCRIPT = """
import resource, sys, tracemalloc
resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
import morphdb.models.formats.detection
from morphdb.models.discovery import find_model
from morphdb.models.source import ReadOptions
from morphdb.errors import MorphDBError
from morphdb.progress import Progress
tracemalloc.start()
for path in sys.argv[1:]:
    tracemalloc.reset_peak()
    try:
        for batch in find_model(path).open(ReadOptions(), Progress()).iter_batches():
            pass
        print(tracemalloc.get_traced_memory()[1])
    except MorphDBError as error:
        print(error)
"""


def read_with_memory_limit(paths):
    """Return, for each path, the error message or else the peak allocation in bytes."""
    command = [sys.executable, "-c", READER_SCRIPT, *paths]
    output = subprocess.check_output(command, cwd=Path(__file__).parents[3], text=True, timeout=60)
    return output.splitlines()


def make_huge_gzip(prefix: bytes, repeated: bytes) -> bytes:
    """Return gzip data that decompresses to `prefix` and 4 GB of `repeated`."""
    return gzip.compress(prefix) + gzip.compress(repeated * (2**22 // len(repeated))) * 1024


@pytest.mark.slow
def test_reader_rejects_oversized_input_within_memory_limit(tmp_path):
    cases = [
        (gzip.compress(b"1000000000000" + format_text()[1:]), "at most 100,000,000"),
        (gzip.compress(b"1000000000000" + format_binary()[1:]), "at most 100,000,000"),
        (gzip.compress(b"1 1000000000000\na 1\n"), "1 to 65,536"),
        (gzip.compress(b"a" + b" 1" * 70_000), "1 to 65,536"),
        (make_huge_gzip(b"", b"a"), "line 1: longer than"),
        (make_huge_gzip(b"", b"\0"), "line 1: longer than"),
        (make_huge_gzip(b"a", b" 1"), "line 1: longer than"),
        (make_huge_gzip(b"1 3\n", b"1"), "line 2: longer than"),
        (make_huge_gzip(format_text(), b"a"), "line 6: longer than"),
        (make_huge_gzip(format_text(), b" "), "whitespace"),
        (make_huge_gzip(format_binary(), b"a"), "row 5"),
        (make_huge_gzip(format_binary(), b"\n"), "row 5"),
    ]
    paths = [write_file(tmp_path / f"{i}.gz", content) for i, (content, _) in enumerate(cases)]
    for message, (_, expected_message) in zip(read_with_memory_limit(paths), cases, strict=True):
        assert expected_message in message


@pytest.mark.slow
def test_peak_memory_is_independent_of_file_size(tmp_path):
    paths = []
    for n_blocks in 6, 12:  # enough to fill every stage of the reader
        n_rows = n_blocks * BLOCK_BYTES // 8000
        matrix = np.full((n_rows, 2000), 0.1, np.float32)
        paths.append(
            write_file(tmp_path / f"{n_rows}.bin", format_binary(map(str, range(n_rows)), matrix))
        )
    small_peak, large_peak = map(int, read_with_memory_limit(paths))
    assert large_peak - small_peak < (paths[1].stat().st_size - paths[0].stat().st_size) / 4
