"""Small synthetic models and pair sets with known results, and helpers that build studies."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl

from morphdb import Database, Progress

PROJECT_ROOT = Path(__file__).parents[2]
CLI_COMMAND = [sys.executable, str(PROJECT_ROOT / "cli.py")]
SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprtv" for vowel in "aiou"]


class RecordingProgress(Progress):
    """Records every message and task name. Like docs/python.md, it has no default arguments."""

    def __init__(self):
        self.messages, self.tasks = [], []

    def say(self, message):
        self.messages.append(message)

    def step(self, task, done, total):
        self.tasks.append(task)


def make_roots(count):
    base = len(SYLLABLES)
    return [
        "".join(SYLLABLES[index // base**power % base] for power in range(3)) + "k"
        for index in range(count)
    ]


def make_model(seed=0, n_roots=30, dim=24):
    """Return (words, vectors): -ed and un- are constant offsets, -s is near its root, -ly noise."""
    rng = np.random.default_rng(seed)
    base = rng.normal(size=(n_roots, dim))
    blocks = {
        "{}": base,
        "{}ed": base + 1.2 * rng.normal(size=dim) + 0.1 * rng.normal(size=base.shape),
        "un{}": base + 1.2 * rng.normal(size=dim) + 0.1 * rng.normal(size=base.shape),
        "{}s": base + 0.3 * rng.normal(size=base.shape),
        "{}ly": rng.normal(size=base.shape),
    }
    words = [template.format(root) for template in blocks for root in make_roots(n_roots)]
    return words, np.concatenate(list(blocks.values()), dtype=np.float32)


def write_model(path, words, vectors):
    lines = (
        f"{word} {' '.join(map(str, row))}\n" for word, row in zip(words, vectors, strict=True)
    )
    path.write_text("".join(lines), "utf-8")
    return path


def make_pairs(*rows):
    return pl.DataFrame(rows, ["relation", "root", "derived"], orient="row")


def create_study(path, seeds=(0,), **options):
    """Return a new study with the model `m<seed>` for each of `seeds`."""
    db = Database(path, progress=RecordingProgress())
    models = {f"m{seed}": make_model(seed) for seed in seeds}
    db.ingest(models, vocabulary=make_model()[0], rule="literal", **options)
    return db


def copy_study(db, path):
    """Return a copy of the study `db` at `path`, for a test that modifies a shared study."""
    return Database(shutil.copy(db.path, path), progress=RecordingProgress())


def dump_tables(db):
    """Return the sorted rows of every table, without the columns that depend on time or order."""
    from morphdb.storage.connection import open_read_only

    tables = {}
    with open_read_only(db.path, db.progress) as store:
        for name in store.fetch_column("SELECT table_name FROM duckdb_tables()"):
            rows = store.fetch_frame(f"FROM {name}")
            rows = rows.drop("seconds", "version", "results_version", "ordinal", strict=False)
            rows = rows.with_columns(pl.col(pl.Float64).round(9))
            tables[name] = sorted(rows.write_ndjson().splitlines())
    return tables


def invoke_cli(*arguments):
    """Run a command in this process. The result has `exit_code`, `stdout` and `stderr`."""
    from typer.testing import CliRunner

    from morphdb.cli import app

    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def run_cli_process(*arguments, **options):
    """Run a command in a subprocess. Only tests of signals, pipes, locks and imports need one."""
    command = [*CLI_COMMAND, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, **options)
