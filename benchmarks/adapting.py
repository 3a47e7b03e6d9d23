"""The scores, CPU time and memory of `adapt`.

    python -m benchmarks.adapting MODEL TREEBANK [--language en] [--pairs PATH...]
        [--similarity PATH...]

Runs `ingest` and `adapt` on a new study, and prints the view `adaptations`. The training data is
the treebank's tags and contrasts, and the pairs.
"""

import argparse
import resource
import tempfile
from pathlib import Path

from benchmarks.timing import format_interval, measure_command, print_table_header, print_table_row
from morphdb import Database


def get_child_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def print_command_usage(command: str, *arguments: object) -> None:
    start = get_child_cpu_seconds()
    _, peak_gb = measure_command(command, *arguments)
    cpu_seconds = get_child_cpu_seconds() - start
    print(f"`{command}`: {cpu_seconds:.0f} CPU seconds, {peak_gb:.2f} GB at peak")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", type=Path)
    parser.add_argument("treebank")
    parser.add_argument("--language", default="en")
    parser.add_argument("--pairs", nargs="+", default=[])
    parser.add_argument("--similarity", nargs="+", default=[])
    args = parser.parse_args()

    inputs = [f"--lexicon={args.treebank}", f"--contrasts=contrasts={args.treebank}"]
    inputs += [f"--{kind}={path}" for kind in ("pairs", "similarity") for path in vars(args)[kind]]
    with tempfile.TemporaryDirectory() as work_directory:
        study_path = Path(work_directory, "study.duckdb")
        options = "--db", study_path, "--language", args.language
        print_command_usage("ingest", f"parent={args.model}", *inputs, *options)
        print_command_usage("adapt", "parent", "--name", "child", *options)
        scores = Database(study_path).sql("FROM adaptations")
    print()
    print_table_header(f"`{args.model.name}`", "n", "Parent", "Whitened", "Adapted")
    for key, versions in scores.group_by("measure", "dataset", maintain_order=True):
        cells = [format_interval(row, "value") for row in versions.to_dicts()]
        print_table_row(", ".join(key), f"{versions['n'][0]:,}", *cells)


if __name__ == "__main__":
    main()
