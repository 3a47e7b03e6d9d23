"""`learned` and the verdicts of tables that know only spelling, beside those of real models."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.spelling_tables import DEVELOPMENT_TABLES, HELD_OUT_TABLES
from morphdb import Database, Progress
from morphdb.datasets.contrasts import read_contrasts
from morphdb.datasets.frequency import load_frequent_words
from morphdb.datasets.pairs import read_pairs
from morphdb.datasets.sources import find_dataset
from morphdb.datasets.vocabularies import read_vocabulary

TABLES = DEVELOPMENT_TABLES | HELD_OUT_TABLES
RESULT = """
    SELECT
        score, lookalike_score, twin_score, learned, learned_low, learned_high,
        analogy + direction AS n_direction,
        analogy + direction + spelling + proximity + absent AS n_relations
    FROM leaderboard JOIN model_summary USING (language, pair_set, model)
"""


def load_pairs(args: argparse.Namespace) -> pl.DataFrame:
    kind, read = ("pairs", read_pairs) if args.pairs else ("contrasts", read_contrasts)
    pairs = read(find_dataset(args.pairs or args.contrasts, kind), args.language, Progress()).pairs
    is_sampled = pl.col("pair").rank("dense").over("relation") <= args.max_pairs
    return pairs.filter(is_sampled).select("relation", "root", "derived")


def evaluate_model(model: object, **options: object) -> pl.DataFrame:
    """Return the row of `RESULT` for a study of `model` alone."""
    with tempfile.TemporaryDirectory() as directory:
        db = Database(Path(directory, "study.duckdb"))
        db.ingest({"model": model}, rule="none", solvers="nearest", **options)
        return db.sql(RESULT)


def print_result(name: str, result: pl.DataFrame) -> None:
    cells = (
        f"{column} {value:.3f}" if isinstance(value, float) else f"{column} {value}"
        for column, value in result.row(0, named=True).items()
        if value is not None
    )
    print(name, *cells, sep=" | ", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.spelling_control", description=__doc__)
    parser.add_argument("models", nargs="*", help="any model that `ingest` accepts")
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--pairs")
    source.add_argument("--contrasts")
    parser.add_argument("--language", default="en")
    parser.add_argument("--vocabulary", type=Path, help="the default is wordfreq's list")
    parser.add_argument("--max-pairs", type=int, default=10**9, help="in each relation")
    parser.add_argument("--tables", nargs="*", choices=TABLES, default=list(TABLES))
    args = parser.parse_args()
    pairs = load_pairs(args)
    vocabulary = (
        read_vocabulary(args.vocabulary, args.language)
        if args.vocabulary
        else load_frequent_words(args.language)
    )
    if vocabulary is None:
        parser.error(f"wordfreq has no list for --language {args.language}; pass --vocabulary")
    words = list(dict.fromkeys([*vocabulary.words, *pairs["root"], *pairs["derived"]]))
    options = {"pairs": {"pairs": pairs}, "language": args.language, "vocabulary": args.vocabulary}
    for name in args.tables:
        vectors = TABLES[name](words, np.random.default_rng(0))
        print_result(name, evaluate_model((words, vectors), **options))
    for model in args.models:
        print_result(model, evaluate_model(model, **options))


if __name__ == "__main__":
    main()
