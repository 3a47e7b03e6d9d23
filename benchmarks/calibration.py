"""Error rates of verdicts, intervals and ranks on data with a known ground truth.

Without arguments, runs simulations. With models, evaluates them on placebo and real relations.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import expit, logit, ndtri

from benchmarks.placebos import SUFFIX_LETTERS, count_direction_verdicts
from morphdb import Database
from morphdb.metrics.leaderboard import Outcomes, rank_models

RELATION_KINDS = "random", "near", "two classes", "planted"
# (relations, pairs per relation, distinct roots)
LEADERBOARD_SIZES = (20, 50, 100), (20, 50, 1000), (40, 10, 30), (3, 20, 30)
CONTROL_ERROR = 0.07  # in log odds, as for a vocabulary of 10,000 words


def simulate_verdicts(
    directory: Path, kinds: list[str], *, n_pairs: int, dim: int, seed: int = 0
) -> pl.DataFrame:
    """Return the verdicts and p-values of a study with one relation for each item of `kinds`."""
    rng = np.random.default_rng(seed)
    roots, noise = rng.normal(size=(2, len(kinds), n_pairs, dim))
    shift, other_shift = rng.normal(size=(2, len(kinds), 1, dim))
    sides_by_kind = {
        "random": (roots, noise),
        "near": (roots, roots + 0.5 * noise),
        "two classes": (roots + shift, noise + other_shift),
        "planted": (roots, roots + 0.5 * shift + noise),  # a fifth of the offset's variance
    }
    words, blocks, pairs = [], [], []
    for relation, kind in enumerate(kinds):
        names = [f"w{relation}x{index}" for index in range(2 * n_pairs)]
        words += names
        blocks += [side[relation] for side in sides_by_kind[kind]]
        pairs += [(f"{kind}/{relation}", *names[index::n_pairs]) for index in range(n_pairs)]
    db = Database(Path(tempfile.mkdtemp(dir=directory), "simulated.duckdb"))
    db.ingest(
        {"simulated": (words, np.concatenate(blocks))},
        pairs={"pairs": pl.DataFrame(pairs, ["relation", "root", "derived"], orient="row")},
        vocabulary=rng.permutation(words).tolist(),
        rule="none",
        solvers="nearest",
    )
    return db.sql(
        "SELECT split_part(relation, '/', 1) AS kind, verdict, p_shuffle, p_signs "
        "FROM affix_verdicts JOIN relation_tests USING (model, pair_set, relation)"
    )


def compute_verdict_rates(verdicts: pl.DataFrame) -> pl.DataFrame:
    return verdicts.group_by("kind", maintain_order=True).agg(
        above_absent=(pl.col("verdict") != "absent").mean(),
        above_proximity=pl.col("verdict").is_in(["direction", "analogy"]).mean(),
        shuffle_alone=(pl.col("p_shuffle") <= 0.05).mean(),
        signs_alone=(pl.col("p_signs") <= 0.05).mean(),
    )


def simulate_interval_coverage(
    n_relations: int, n_pairs: int, n_roots: int, *, trials: int, seed: int = 0
) -> dict[str, float]:
    """Return the coverage of the `score` and `learned` intervals, and equal models' tie rate.

    Each root has one random effect for both models and one per model, in all of its relations.
    The control shares the first effect, and its accuracy has an error from its fit.
    """
    rng = np.random.default_rng(seed)
    accuracies = np.linspace(0.4, 0.8, n_relations)
    true_score, control_score = accuracies.mean(), 0.2
    true_learned = (true_score - control_score) / (1 - control_score)
    relations = np.repeat(np.arange(n_relations), n_pairs)
    is_covered = []
    for trial in range(trials):
        roots = np.concatenate([rng.choice(n_roots, n_pairs, replace=False) for _ in accuracies])
        pairs = pl.DataFrame({"relation": relations, "root": [f"{trial}.{i}" for i in roots]})
        pairs = pairs.cast(pl.String).with_row_index("pair")
        root_effects, outcomes = rng.normal(size=n_roots), {}
        for model in "ab":
            latent = (root_effects + rng.normal(size=n_roots))[roots] + rng.normal(size=len(roots))
            correct = latent / np.sqrt(3) < ndtri(accuracies)[relations]
            control_latent = root_effects[roots] + np.sqrt(2) * rng.normal(size=len(roots))
            fitted_score = expit(logit(control_score) + CONTROL_ERROR * rng.normal())
            control_correct = control_latent / np.sqrt(3) < ndtri(fitted_score)
            answers = pairs.select("pair", correct=correct, control_correct=control_correct)
            outcomes[model] = Outcomes(answers=answers, control_error=CONTROL_ERROR)
        scores, differences = rank_models(pairs, outcomes, seed=seed)
        row, difference = scores.row(0, named=True), differences.row(0, named=True)
        is_covered.append(
            {
                "score": row["score_low"] <= true_score <= row["score_high"],
                "learned": row["learned_low"] <= true_learned <= row["learned_high"],
                "same_rank": difference["difference_low"] <= 0 <= difference["difference_high"],
            }
        )
    return pl.DataFrame(is_covered).mean().row(0, named=True)


def print_rates(title: str, rates: dict[str, float]) -> None:
    print(title, *(f"{name} {rate:.1%}" for name, rate in rates.items()), sep=" | ", flush=True)


def run_simulations(directory: Path, trials: int) -> None:
    for size in LEADERBOARD_SIZES:
        title = "{} relations of {} pairs, {} roots".format(*size)
        print_rates(title, simulate_interval_coverage(*size, trials=trials))
    studies = {kind: [kind] * 400 for kind in RELATION_KINDS} | {"mixed": [*RELATION_KINDS] * 100}
    for n_pairs, dim in (10, 50), (30, 300):
        for name, kinds in studies.items():
            verdicts = simulate_verdicts(directory, kinds, n_pairs=n_pairs, dim=dim)
            table = compute_verdict_rates(verdicts)
            for kind, rates in table.rows_by_key("kind", named=True, unique=True).items():
                print_rates(f"{n_pairs} pairs, {dim} dimensions, {name} | {kind}", rates)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.calibration", description=__doc__)
    parser.add_argument("models", nargs="*", help="any model that `ingest` accepts")
    parser.add_argument("--pairs", nargs="+", default=(), help="real morphological relations")
    parser.add_argument("--language", default="en", choices=SUFFIX_LETTERS)
    parser.add_argument("--trials", type=int, default=2000, help="leaderboards of each size")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        if not args.models:
            run_simulations(Path(directory), args.trials)
        for model in args.models:
            table = count_direction_verdicts(model, args.pairs, args.language, Path(directory))
            for (title,), counts in table.partition_by("frequency", as_dict=True).items():
                cells = (f"{kind} {count} of {total}" for _, kind, count, total in counts.rows())
                print(model, title, *cells, sep=" | ", flush=True)


if __name__ == "__main__":
    main()
