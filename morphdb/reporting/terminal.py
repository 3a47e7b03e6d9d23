"""Terminal output: tables and paragraphs on stdout, progress on stderr."""

import re
import shutil
import sys
import textwrap
from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

from morphdb.formatting import escape_control_characters, format_cell, is_numeric
from morphdb.progress import Progress

MAX_LIST_ITEMS = 6  # in one cell
MAX_LINE_WIDTH = 100
MAX_NAME_LENGTH = 42  # so that a row of a summary fits MAX_LINE_WIDTH
COLUMN_GAP = 2
LABEL_SUFFIX = re.compile(r" \([a-z ]+\)$")


class GridCell(NamedTuple):
    base_model: str
    model: str  # `base_model` itself, or one of its layers
    column: str
    text: str


class TerminalProgress(Progress):
    """A progress bar if stderr is a terminal, and otherwise one line per task."""

    def __init__(self) -> None:
        self._bar: Any = None  # a rich.progress.Progress, which is slow to import
        self._task: str | None = None

    def say(self, message: str) -> None:
        self.close()
        print(escape_control_characters(message), file=sys.stderr)

    def step(self, task: str, done: float, total: float | None) -> None:
        is_new_task, self._task = task != self._task, task
        if not sys.stderr.isatty():
            if is_new_task:
                self.say(f"{task} ...")
            return
        if is_new_task or self._bar is None:
            from rich import console, progress

            self.close()
            self._bar = progress.Progress(
                progress.TextColumn("{task.description}", markup=False),
                progress.BarColumn(),
                progress.TaskProgressColumn(),
                progress.TimeElapsedColumn(),
                console=console.Console(stderr=True),
                transient=True,
                redirect_stdout=False,
            )
            self._bar.add_task(escape_control_characters(task), total=total)
            self._bar.start()
        self._bar.update(self._bar.task_ids[0], completed=done, total=total)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.stop()
            self._bar = None


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Print one line per row, never wrapped or truncated, with numeric columns right-aligned."""
    from rich import cells, console, segment, table

    # Rich takes five times as long to measure, pad and wrap each value as a `Text` cell, so each
    # column is one cell of finished lines, with a fixed width.
    grid, columns = table.Table.grid(), []
    for name, *values in zip(header, *rows, strict=True):
        lines = [format_cell(value, MAX_LIST_ITEMS) for value in (name, *values)]
        width = max(map(cells.cell_len, lines))
        if is_numeric(values):
            lines = [" " * (width - cells.cell_len(line)) + line for line in lines]
        lines.insert(1, "-" * width if name else "")
        grid.add_column(width=width + COLUMN_GAP)
        columns.append(segment.Segments(map(segment.Segment, lines), new_lines=True))
    grid.add_row(*columns)
    rendered_lines = console.Console(width=sys.maxsize).render_lines(grid, pad=False)
    print("\n".join("".join(part.text for part in line).rstrip() for line in rendered_lines))


def print_grid(cells: Sequence[GridCell]) -> None:
    """Print a row per model, continuing in further tables if the columns exceed the line width.

    All layers of a model share one row. Its input embedding matrix has a separate row.
    """
    row_keys = [(cell.base_model, cell.model == cell.base_model) for cell in cells]
    row_models: dict[tuple[str, bool], set[str]] = {}
    for key, cell in zip(row_keys, cells, strict=True):
        row_models.setdefault(key, set()).add(cell.model)
    column_texts: dict[str, dict[tuple[str, bool], str]] = {}
    for key, cell in zip(row_keys, cells, strict=True):
        layer = f" {cell.model.removeprefix(cell.base_model)}" * (len(row_models[key]) > 1)
        column_texts.setdefault(cell.column, {})[key] = cell.text + layer
    labels = (key[0] if len(models) > 1 else min(models) for key, models in row_models.items())
    label_column = ["model", *map(shorten_name, labels)]
    columns = [
        [shorten_name(name), *(texts.get(key, "") for key in row_models)]
        for name, texts in column_texts.items()
    ]
    while columns:
        column_count = max(1, count_fitting_columns([label_column, *columns]) - 1)
        header, *rows = zip(label_column, *columns[:column_count], strict=True)
        print_table(header, [row for row in rows if any(row[1:])])
        if columns := columns[column_count:]:
            print()


def count_fitting_columns(columns: Sequence[Sequence[str]]) -> int:
    """Return how many leading `columns` fit MAX_LINE_WIDTH together."""
    from rich.cells import cell_len

    widths = (COLUMN_GAP + max(map(cell_len, map(format_cell, column))) for column in columns)
    return sum(total <= MAX_LINE_WIDTH + COLUMN_GAP for total in accumulate(widths))


def shorten_name(name: str, max_length: int = MAX_NAME_LENGTH) -> str:
    """Return `name` with its middle elided if too long. Long names tend to differ at the ends.

    A label's suffix in parentheses is kept whole.
    """
    if len(name) <= max_length:
        return name
    suffix = match[0] if (match := LABEL_SUFFIX.search(name, len(name) - max_length // 2)) else ""
    half, stem = (max_length - len(suffix) - 2) // 2, name.removesuffix(suffix)
    return f"{stem[:half]}..{stem[-half:]}{suffix}"


def print_paragraph(text: str, *, indent: int = 0, hanging_indent: int = 0) -> None:
    wrapper = textwrap.TextWrapper(
        min(shutil.get_terminal_size((MAX_LINE_WIDTH, 24)).columns, MAX_LINE_WIDTH),
        initial_indent=" " * indent,
        subsequent_indent=" " * hanging_indent,
        break_long_words=False,
        break_on_hyphens=False,
    )
    print(wrapper.fill(escape_control_characters(text)))
