"""Time morphdb against other libraries, and print the table of docs/performance.md."""

import argparse
import os
import platform
import tempfile
from importlib import import_module
from pathlib import Path

from benchmarks.timing import TABLE_COLUMNS, print_table_header, print_table_row

# The input files that each module's `run_benchmarks` takes, before an empty work directory.
INPUTS_BY_MODULE = {
    "loading": ["text"],
    "search": ["text", "binary", "vocabulary"],
    "question_sets": ["text", "bats"],
    "scale": ["text", "unimorph"],
    "bounds": ["text", "unimorph"],
    "commands": ["text"],
    "training": ["corpus"],
    "encoding": [],
}
INPUT_HELP = {
    "text": "a large English model as word2vec or GloVe text",
    "binary": "a second English model",
    "vocabulary": "google-10000-english.txt",
    "bats": "the BATS directory",
    "unimorph": "English UniMorph",
    "corpus": "a CoNLL-U treebank",
}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    for name, help_text in INPUT_HELP.items():
        parser.add_argument(f"--{name}", type=Path, help=help_text)
    parser.add_argument(
        "--only", nargs="+", choices=INPUTS_BY_MODULE, help="default: all whose inputs are passed"
    )
    arguments = vars(parser.parse_args())
    paths_by_module = {
        module: [arguments[name] for name in INPUTS_BY_MODULE[module]]
        for module in arguments["only"] or INPUTS_BY_MODULE
    }
    runnable = {module: paths for module, paths in paths_by_module.items() if all(paths)}
    if arguments["only"] and runnable != paths_by_module:
        parser.error(f"an input is missing; the benchmarks need these options: {INPUTS_BY_MODULE}")
    for name in "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE":  # NumPy is fastest with its defaults
        os.environ.pop(name, None)
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}\n")
    print_table_header(*TABLE_COLUMNS)
    for module, paths in runnable.items():
        with tempfile.TemporaryDirectory() as work_directory:
            run_benchmarks = import_module(f"benchmarks.{module}").run_benchmarks
            for timing in run_benchmarks(*paths, Path(work_directory)):
                print_table_row(*timing.format_cells())


main()
