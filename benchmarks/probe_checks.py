"""Check the probe's controls on treebanks, and its intervals by simulation.

python -m benchmarks.probe_checks controls de=german.conllu fi=ud:Finnish-TDT
python -m benchmarks.probe_checks intervals --runs 1000
"""

import argparse
import zlib
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import polars as pl

from benchmarks.timing import format_interval, print_table_header, print_table_row
from morphdb.datasets.probe_treebanks import read_probe_set
from morphdb.datasets.sources import find_dataset
from morphdb.metrics.probe.prediction import Probe
from morphdb.metrics.probe.scores import Outcomes, ProbeScores, score_models
from morphdb.metrics.probe.tasks import create_items
from morphdb.models.embedding import Array
from morphdb.models.encoders.untrained_baseline import average_rows, generate_random_rows
from morphdb.progress import Progress

CONTROL_DIM = 300
SIMULATED_DIM = 16
SIMULATED_TASKS = ("first", "second", "third")
MAX_LEMMA_TOKENS = 40


def score_vectors(probe: Probe, vectors_by_model: dict[str, Array]) -> ProbeScores:
    """Return the scores of token vectors on a treebank's items, without a study."""
    labels, all_items = probe.items["label"], np.ones(len(probe.items), bool)
    outcomes = {}
    for model, vectors in vectors_by_model.items():
        predicted, combined_predicted = probe.predict_labels(vectors)
        outcomes[model] = Outcomes(
            is_scored=all_items,
            has_vector=all_items,
            is_correct=(predicted == labels).to_numpy(),
            is_combined_correct=(combined_predicted == labels).to_numpy(),
        )
    items = probe.items.with_columns(spelling_predicted=probe.predict_from_spelling())
    return score_models(items, outcomes)


def create_control_vectors(tokens: pl.DataFrame) -> dict[str, Array]:
    """Return random vectors of n-grams, words and lemmas, which know nothing beyond spelling."""

    def average_keys(column: str, list_keys: Callable[[str], Sequence[str]]) -> Array:
        ids = [[zlib.crc32(key.encode()) for key in list_keys(text)] for text in tokens[column]]
        return average_rows(ids, lambda rows: generate_random_rows(rows, CONTROL_DIM))

    def list_ngrams(word: str, lengths: Sequence[int]) -> list[str]:
        return [f"<{word}>"[i : i + n] for n in lengths for i in range(len(word) + 3 - n)]

    return {
        "Random 3-grams": average_keys("word", lambda word: list_ngrams(word, [3])),
        "Random 3- to 6-grams": average_keys("word", lambda word: list_ngrams(word, range(3, 7))),
        "Random word vectors": average_keys("word", lambda word: [word]),
        "Random lemma vectors": average_keys("cluster", lambda lemma: [lemma]),
    }


def print_controls(treebanks: Sequence[str]) -> None:
    print_table_header("Language", "Labels", "Vectors", "Accuracy", "Majority", "Error reduction")
    for language, _, source in (treebank.partition("=") for treebank in treebanks):
        tokens = read_probe_set(find_dataset(source, "probe set"), language, Progress()).tokens
        shuffled = tokens.with_columns(pl.col("label").shuffle(0).over("task"))
        for label_kind, rows in ("real", tokens), ("shuffled", shuffled):
            probe = Probe(create_items(rows, seed=0))
            scores = score_vectors(probe, create_control_vectors(probe.tokens)).overall
            for row in scores.iter_rows(named=True):
                cells = f"{row['accuracy']:.3f}", f"{row['majority_accuracy']:.3f}"
                reduction = format_interval(row, "error_reduction")
                print_table_row(language, label_kind, row["model"] or "spelling", *cells, reduction)


def simulate_probe_set(rng: np.random.Generator, lemma_count: int, signal: float) -> ProbeScores:
    """Return the scores of two equally good models on a random treebank.

    Lemma frequencies are heavy-tailed. A lemma has its own label preferences and its own vector,
    so that its tokens are correlated. The last letters of a word reveal some of its labels.
    """
    sizes = rng.zipf(2, lemma_count).clip(max=MAX_LEMMA_TOKENS)
    lemmas = np.repeat(np.arange(lemma_count), sizes)
    shape = len(lemmas), len(SIMULATED_TASKS)
    labels = rng.normal(size=(lemma_count, shape[1]))[lemmas] + rng.normal(size=shape) > 0.5
    endings = labels ^ (rng.random(shape) < 0.2)
    words = [
        f"{lemma}{'ab'[a]}{'cd'[b]}{'ef'[c]}"
        for lemma, (a, b, c) in zip(lemmas, endings.tolist(), strict=True)
    ]
    tokens = pl.DataFrame({"word": words, "lemma": lemmas.astype(str)}).with_row_index("token")
    rows = pl.concat(
        tokens.with_columns(task=pl.lit(task), label=pl.Series(column), split=None)
        for task, column in zip(SIMULATED_TASKS, labels.T, strict=True)
    ).cast({"label": pl.String, "split": pl.String})

    def draw_vectors() -> Array:
        vectors = rng.normal(size=(lemma_count, SIMULATED_DIM))[lemmas]
        vectors += rng.normal(size=vectors.shape)
        vectors[:, : shape[1]] += signal * labels
        return vectors

    probe = Probe(create_items(rows, seed=0))
    return score_vectors(probe, {"a": draw_vectors(), "b": draw_vectors()})


def measure_coverage(
    run_count: int, lemma_count: int, signal: float, seed: int = 0
) -> Iterator[tuple[str, float]]:
    """Yield how often each interval contains the true value, which is the mean over all runs."""
    rng = np.random.default_rng(seed)
    runs = [simulate_probe_set(rng, lemma_count, signal) for _ in range(run_count)]
    scores = pl.concat(run.overall.drop_nulls("model") for run in runs)
    for name in "accuracy", "error_reduction":
        is_covered = pl.col(name).mean().is_between(f"{name}_low", f"{name}_high")
        yield name, scores.select(is_covered.mean()).item()
    # Two models share a rank exactly if the interval of their difference contains 0.
    is_tied = pl.lit(0).is_between("difference_low", "difference_high")
    yield "shared rank", pl.concat(run.differences for run in runs).select(is_tied.mean()).item()


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.probe_checks", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("controls").add_argument("treebanks", nargs="+", metavar="LANGUAGE=SOURCE")
    intervals = commands.add_parser("intervals")
    intervals.add_argument("--runs", type=int, default=1000)
    intervals.add_argument("--lemmas", type=int, default=300)
    intervals.add_argument("--signal", type=float, default=3, help="0 is a useless model")
    intervals.add_argument("--seed", type=int, default=0, help="of the simulated treebanks")
    arguments = parser.parse_args()
    if arguments.command == "controls":
        return print_controls(arguments.treebanks)
    print_table_header("Interval", "Coverage")
    coverage = measure_coverage(arguments.runs, arguments.lemmas, arguments.signal, arguments.seed)
    for name, share in coverage:
        print_table_row(name, f"{share:.1%}")
    return None


if __name__ == "__main__":
    main()
