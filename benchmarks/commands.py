"""The latency of each command."""

import os
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks.timing import Timing, measure_command, time_call
from morphdb import Database

MODEL_COUNT, SMALL_MODEL_SIZE = 10, 30_000


def run_benchmarks(text_path: Path, directory: Path) -> Iterator[Timing]:
    yield _time_default_ingest(directory)

    db = Database(directory / "ten.duckdb")
    db.ingest({"large": text_path})
    words, vectors = db.vectors("large")
    shape, noise_scale = (MODEL_COUNT - 1, SMALL_MODEL_SIZE, vectors.shape[1]), 0.3 * vectors.std()
    noise = noise_scale * np.random.default_rng(0).standard_normal(shape, np.float32)
    models = {
        f"m{index}": (words[:SMALL_MODEL_SIZE], noisy)
        for index, noisy in enumerate(vectors[:SMALL_MODEL_SIZE] + noise)
    }
    seconds = time_call(lambda: db.ingest(models))
    yield Timing(f"Nine more models of {SMALL_MODEL_SIZE:,} words, from Python", seconds)
    yield Timing("`--help`", min(measure_command("--help").seconds for _ in range(3)))
    yield from _time_study_commands(db, text_path, directory)

    tiny_db, model = Database(directory / "tiny.duckdb"), {"tiny": (words[:500], vectors[:500])}
    seconds = time_call(lambda: tiny_db.ingest(model, vocabulary=words[:500], rule="literal"))
    yield Timing("A new study of 500 words, from Python", seconds)
    seconds = time_call(lambda: tiny_db.sql("FROM affix_summary"), repeat=5)
    yield Timing("One query, from Python", seconds)


def _time_default_ingest(directory: Path) -> Timing:
    Database(directory / "download.duckdb").ingest(rule="none")
    with patch.dict(os.environ, NUMBA_CACHE_DIR=str(directory / "numba")):
        cold_seconds, _ = measure_command("ingest", "--db", directory / "cold.duckdb")
        seconds, peak_gb = measure_command("ingest", "--db", directory / "warm.duckdb")
    note = f"peak {peak_gb:.2f} GB; {cold_seconds:.1f} s the first time, when numba compiles"
    return Timing("`ingest` without arguments, after download", seconds, note=note)


def _time_study_commands(db: Database, text_path: Path, directory: Path) -> Iterator[Timing]:
    def time_command(*arguments: object) -> float:
        return min(measure_command(*arguments, "--db", db.path).seconds for _ in range(3))

    views = db.sql("SELECT view_name FROM duckdb_views() WHERE database_name = 'study'").to_series()
    view_seconds = {view: time_command("sql", f"from {view}") for view in views}
    slowest = max(view_seconds, key=view_seconds.get)
    note = f"`{slowest}`; the median view takes {np.median([*view_seconds.values()]):.2f} s"
    yield Timing("`sql` on the slowest view, ten models", view_seconds[slowest], note=note)
    note = f"{time_call(db.status, repeat=3):.2f} s from Python"
    yield Timing("`status`", time_command("status"), note=note)
    note = f"{time_call(lambda: db.ingest({'large': text_path}), repeat=3):.2f} s from Python"
    yield Timing("An unchanged `ingest`", time_command("ingest", f"large={text_path}"), note=note)
    question = "walk", "walked", "jump"
    note = f"{time_call(lambda: db.analogy(*question, models='large'), repeat=3):.2f} s from Python"
    seconds = time_command("analogy", *question, "--model", "large")
    yield Timing(f"`analogy`, {text_path.name}", seconds, note=note)
    for suffix in "html", "png":
        seconds = time_command("chart", "--affix", "ed", "-o", directory / f"chart.{suffix}")
        yield Timing(f"`chart --affix ed` as {suffix.upper()}, ten models", seconds)
    seconds = time_command("report", "-o", report_path := directory / "report.html")
    yield Timing("`report`", seconds, note=f"{report_path.stat().st_size / 1e6:.1f} MB")
