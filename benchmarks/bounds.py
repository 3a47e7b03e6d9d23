"""Time and memory with very large lexicons, one very large relation, and many models."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.timing import Timing, measure_command
from morphdb import Database, Embedding

LEXICON_SIZES, FORMS_PER_LEMMA = (2_400_000, 4_800_000), 40
RELATION_SIZE = 15_000
SMALL_STUDY_SIZE, LARGE_STUDY_SIZE = 3, 30  # models
SMALL_MODEL_SIZE = 10_000  # rows


def run_benchmarks(text_path: Path, unimorph_path: Path, directory: Path) -> Iterator[Timing]:
    db = Database(directory / "source.duckdb")
    db.ingest({"model": text_path}, limit=30_000, rule="none", pairs={"real": unimorph_path})
    db.export("model", model_path := directory / "model.bin")
    real_pairs = db.sql("SELECT root, derived, relation FROM affix_pairs WHERE hash(root) % 10 = 0")
    for row_count in LEXICON_SIZES:
        yield _time_large_lexicon(model_path, real_pairs, row_count, directory)
    yield _time_large_relation(directory)
    yield from _time_many_models(db.vectors("model"), unimorph_path, directory)


def _time_large_lexicon(
    model_path: Path, real_pairs: pl.DataFrame, row_count: int, directory: Path
) -> Timing:
    """Time a lexicon of `real_pairs`, padded to `row_count` with out-of-vocabulary words."""
    lemma, form = pl.col("index") // FORMS_PER_LEMMA, pl.col("index") % FORMS_PER_LEMMA
    synthetic_pairs = pl.select(index=pl.int_range(row_count - len(real_pairs))).select(
        root=pl.format("kirja{}", lemma),
        derived=pl.format("kirja{}ssä{}nikin", lemma, form),
        relation=pl.format("N;IN+ESS;PL;LGSPEC{}", form),
    )
    path = directory / "large.tsv"
    pl.concat([real_pairs, synthetic_pairs]).write_csv(path, separator="\t", include_header=False)
    db_option = "--db", directory / f"{row_count}.duckdb"
    ingest = measure_command("ingest", model_path, "--rule", "none", "--pairs", path, *db_option)
    report = measure_command("report", "-o", directory / "report.html", *db_option)
    export = measure_command("export", "coverage", "-o", directory / "coverage.parquet", *db_option)
    note = "peak {:.2f} GB; `report` {:.1f} s, {:.2f} GB; `export coverage` {:.1f} s, {:.2f} GB"
    task = f"`ingest` of {row_count:,} UniMorph rows, mostly uncovered"
    return Timing(task, ingest.seconds, note=note.format(ingest.peak_gb, *report, *export))


def _time_large_relation(directory: Path) -> Timing:
    """Time a relation with noisy offsets, so that most questions have distinct wrong answers."""
    roots, noise = np.random.default_rng(0).standard_normal((2, RELATION_SIZE, 50), np.float32)
    pairs = pl.select(root=pl.format("w{}", pl.int_range(RELATION_SIZE)))
    pairs = pairs.with_columns(derived=pl.col("root") + "s")
    pairs.write_csv(directory / "relation.csv")
    source_db = Database(directory / "source.duckdb")
    model = [*pairs["root"], *pairs["derived"]], np.vstack([roots, roots / 2 + noise + 0.3])
    source_db.ingest({"noisy": model}, language="eo")
    source_db.export("noisy", directory / "noisy.bin")
    db = Database(directory / "relation.duckdb")
    options = "--rule", "none", "--pairs", directory / "relation.csv", "--db", db.path
    seconds, peak_gb = measure_command("ingest", directory / "noisy.bin", *options)
    row_count = db.sql("SELECT count(*) FROM wrong_answers").item()
    note = f"peak {peak_gb:.2f} GB; {row_count:,} rows of `wrong_answers`"
    return Timing(f"`ingest` of one relation of {RELATION_SIZE:,} pairs", seconds, note=note)


def _time_many_models(model: Embedding, unimorph_path: Path, directory: Path) -> Iterator[Timing]:
    """Time a growing study of noisy copies of `model`'s first rows, on English UniMorph."""
    db, rng = Database(directory / "many.duckdb"), np.random.default_rng(0)
    db.ingest(rule="none", pairs=unimorph_path)
    words, vectors = model.words[:SMALL_MODEL_SIZE], model.vectors[:SMALL_MODEL_SIZE, :100]
    report_path, ingests, reports = directory / "many.html", [], []
    for model_count in range(1, LARGE_STUDY_SIZE + 1):
        noisy = vectors + 0.3 * vectors.std() * rng.standard_normal(vectors.shape, np.float32)
        path = directory / f"m{model_count}.parquet"
        pl.DataFrame({"word": words, "vector": noisy}).write_parquet(path)
        if model_count in (SMALL_STUDY_SIZE, LARGE_STUDY_SIZE):
            ingests.append(measure_command("ingest", path, "--db", db.path))
            reports.append(measure_command("report", "-o", report_path, "--db", db.path))
        else:
            db.ingest(path)
    small, large = ingests
    task = f"`ingest` of model {LARGE_STUDY_SIZE} of a study"
    note = f"peaks {large.peak_gb:.2f} and {small.peak_gb:.2f} GB"
    yield Timing(task, large.seconds, f"model {SMALL_STUDY_SIZE}", small.seconds, note)
    small, large = reports
    task = f"`report` on {LARGE_STUDY_SIZE} models"
    note = f"{report_path.stat().st_size / 1e6:.1f} MB"
    yield Timing(task, large.seconds, f"{SMALL_STUDY_SIZE} models", small.seconds, note)
    views = "leaderboard", "leaderboard_relations", "leaderboard_differences"
    seconds = max(measure_command("sql", f"from {view}", "--db", db.path).seconds for view in views)
    yield Timing(f"`sql` on the slowest leaderboard view, {LARGE_STUDY_SIZE} models", seconds)
