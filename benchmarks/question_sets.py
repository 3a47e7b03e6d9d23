"""Google's analogy questions against gensim, and BATS."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from gensim.models import KeyedVectors
from gensim.test.utils import datapath

from benchmarks.search import load_relations, time_search
from benchmarks.timing import Timing, measure_command, time_call
from morphdb import Database, Embedding
from morphdb.metrics.offsets import measure_offsets
from morphdb.metrics.significance import compute_pairing_consistency

GENSIM_STRIDE = 40  # gensim answers one question in this many


def run_benchmarks(text_path: Path, bats_path: Path, directory: Path) -> Iterator[Timing]:
    db = Database(directory / "sets.duckdb")
    db.ingest({"model": text_path}, rule="none")
    model = db.vectors("model")

    # In lower case, both libraries match the same questions in a model with few capitals.
    path = directory / "questions.txt"
    path.write_text(Path(datapath("questions-words.txt")).read_text().lower())
    questions = [line for line in path.read_text().splitlines() if not line.startswith(":")]
    baseline = (
        f"gensim, extrapolated from {len(questions[::GENSIM_STRIDE])}",
        _estimate_gensim_seconds(model, questions, directory),
    )

    db.ingest(pairs={"google": path})
    query = "SELECT sum(n_questions) FROM analogy_accuracy WHERE solver = '3cosadd'"
    note = f"{db.sql(query).item():,} have their words in {text_path.name}"
    seconds = time_search(*load_relations(db, "google", model.vectors), "3cosadd")
    yield Timing(f"3CosAdd on Google's {len(questions):,} questions", seconds, *baseline, note)
    task = "`ingest` of Google's questions on a stored model"
    db.remove("google")
    seconds = time_call(lambda: db.ingest(pairs={"google": path}))
    yield Timing(f"{task}, from Python", seconds, *baseline)
    db.remove("google")
    seconds, _ = measure_command("ingest", "--pairs", f"google={path}", "--db", db.path)
    yield Timing(task, seconds, *baseline)
    db.remove("google")

    options = "--pairs", f"bats={bats_path}", "--solver", "all", "--db", db.path
    seconds, peak_gb = measure_command("ingest", *options)
    note = f"peak {peak_gb:.2f} GB"
    yield Timing(f"All of BATS, every solver, {text_path.name}", seconds, note=note)

    relations, loaded = load_relations(db, "bats", model.vectors)
    rng = np.random.default_rng(0)

    def measure_relations() -> None:
        for relation in relations:
            sides = loaded.get_vectors(relation.roots), loaded.get_vectors(relation.derived)
            measure_offsets(*sides, 1.0)
            compute_pairing_consistency(*sides, rng)

    task = "Offset concentration and pairing consistency, all of BATS"
    yield Timing(task, time_call(measure_relations))


def _estimate_gensim_seconds(model: Embedding, questions: list[str], directory: Path) -> float:
    """Return gensim's time for all `questions`, extrapolated from a sample."""
    keyed_vectors = KeyedVectors(model.vectors.shape[1])
    keyed_vectors.add_vectors(*model)
    keyed_vectors.fill_norms()
    path = directory / "sample.txt"
    options = {"restrict_vocab": len(model.words), "case_insensitive": False}

    def time_questions(sample: list[str]) -> float:
        path.write_text("\n".join([": sample", *sample]))
        return time_call(lambda: keyed_vectors.evaluate_word_analogies(path, **options))

    overhead = time_questions(questions[:1])
    return overhead + (time_questions(questions[::GENSIM_STRIDE]) - overhead) * GENSIM_STRIDE
