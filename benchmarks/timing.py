"""Measurement and Markdown output, shared by all benchmarks."""

import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

CLI_PATH = Path(__file__).parent.parent / "cli.py"
TABLE_COLUMNS = "Task", "morphdb", "Baseline", "Baseline time", "Speed-up", "Notes"


@dataclass(frozen=True)
class Timing:
    """One table row. `baseline` names a competitor or a lower bound, and any extrapolation."""

    task: str
    seconds: float
    baseline: str = ""
    baseline_seconds: float | None = None
    note: str = ""

    def format_cells(self) -> list[str]:
        comparison = ["", ""]
        if self.baseline_seconds is not None:
            speed_up = self.baseline_seconds / self.seconds
            comparison = [f"{_format_number(self.baseline_seconds)} s", _format_number(speed_up)]
        seconds = f"{_format_number(self.seconds)} s"
        return [self.task, seconds, self.baseline, *comparison, self.note]


class CommandUsage(NamedTuple):
    seconds: float  # wall time
    peak_gb: float


def _format_number(value: float) -> str:
    return f"{value:,.{2 if value < 10 else 1 if value < 100 else 0}f}"


def format_interval(row: dict, column: str) -> str:
    return f"{row[column]:.3f} ({row[f'{column}_low']:.2f} to {row[f'{column}_high']:.2f})"


def print_table_row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_table_header(*columns: str) -> None:
    print_table_row(*columns)
    print("|---" * len(columns) + "|")


def time_call(function: Callable[[], object], *, repeat: int = 1) -> float:
    """Return the minimum wall time of `repeat` calls of `function`, in seconds."""
    durations = []
    for _ in range(repeat):
        start = time.perf_counter()
        function()
        durations.append(time.perf_counter() - start)
    return min(durations)


def measure_command(*arguments: object) -> CommandUsage:
    # A child process inherits its parent's peak memory, so a small launcher starts the command.
    launcher = (
        "import resource, subprocess, sys, time; start = time.perf_counter();"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [sys.executable, "-c", launcher, sys.executable, CLI_PATH, *map(str, arguments)]
    process = subprocess.run(command, capture_output=True, text=True)
    if process.returncode:
        raise RuntimeError(process.stderr)
    seconds, max_rss = map(float, process.stdout.split())
    return CommandUsage(seconds, max_rss / (1e9 if sys.platform == "darwin" else 1e6))
