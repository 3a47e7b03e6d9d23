"""The command line: one function per command, each a thin wrapper around `Database`."""

import gc
import io
import os
import re
import signal
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Annotated, Any, override

import typer
from typer import Argument, Option
from typer.core import TyperGroup

from morphdb.database import DEFAULT_PATH, Database, open_study
from morphdb.errors import MorphDBError
from morphdb.formatting import escape_control_characters
from morphdb.reporting import command_output, terminal
from morphdb.settings import CHART_KINDS, POOLINGS, RULES, SOLVERS
from morphdb.training.settings import METHODS, TrainSettings
from morphdb.version import VERSION


class ErrorReportingGroup(TyperGroup):
    """A command group that reports expected failures on stderr, with exit code 1."""

    @override
    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except MorphDBError as error:
            message = "\n".join(map(escape_control_characters, str(error).split("\n")))
        except MemoryError:
            message = "out of memory. Completed results are saved; retry with a smaller input."
        print(f"Error: {message}", file=sys.stderr)
        raise typer.Exit(1)


app = typer.Typer(
    cls=ErrorReportingGroup,
    help="Measure whether word embeddings encode morphology. Start with `ingest`.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Text = str | None
Texts = list[str] | None
StudyPath = Annotated[Path, Option(envvar="MORPHDB_DB", help="The study file.", readable=False)]
DEFAULT_DB = Path(DEFAULT_PATH)
Language = Annotated[Text, Option(help="A code such as de. Default: the study's, else en.")]
LanguageFilter = Annotated[Text, Option(help="The language, if the study has several.")]
Models = Annotated[Texts, Option("--model", help="Only this model. Repeatable.")]
PairSet = Annotated[Text, Option(help="The pair set, if the study has several.")]
Replace = Annotated[bool, Option("--replace", help="Overwrite an input of the same name.")]
Kind = Annotated[Text, Option(help="model, treebank, probe, pairs, lexicon, similarity or table.")]
Device = Annotated[Text, Option(help="Where layers run, such as cpu or cuda:1. Default: the best.")]
Format = Annotated[Text, Option(help="table (the default), csv, json, markdown or latex.")]


@contextmanager
def _open_database(path: Path, device: str | None = None) -> Iterator[Database]:
    with closing(terminal.TerminalProgress()) as progress:
        try:
            yield Database(path, progress=progress, device=device)
        except KeyboardInterrupt:
            progress.say("Interrupted. Completed results are saved; `status` lists them.")
            raise typer.Exit(130) from None


def _collect_options(arguments: dict[str, Any], *, exclude: str) -> dict[str, Any]:
    """Return the `arguments` that are set, as keyword arguments for a `Database` method."""
    names = arguments.keys() - {"db", "device", exclude}
    return {name: arguments[name] for name in names if arguments[name] is not None}


def _print_summary(database: Database) -> None:
    from morphdb.reporting.summary import print_summary

    with open_study(database) as study:
        print_summary(study, None if database.path == Database().path else database.path)


@app.callback(invoke_without_command=True)
def handle_global_options(
    version: Annotated[bool, Option("--version", help="Print the version.")] = False,
) -> None:
    if version:
        print(VERSION)
        raise typer.Exit


@app.command("ingest")
def ingest_inputs(
    models: Annotated[
        Texts,
        Argument(help="A path, gensim-data name or hf:ORG/NAME, with an optional NAME= in front."),
    ] = None,
    paper: Annotated[bool, Option("--paper", help="The paper's inputs (3.1 GB).")] = False,
    language: Language = None,
    limit: Annotated[int | None, Option(help="Only the first N rows of these models.")] = None,
    key_pattern: Annotated[Text, Option(help="A regex whose first group is a key's word.")] = None,
    layers: Annotated[
        Text, Option(help="Transformer layers: all, output, or such as 0,6,12.")
    ] = None,
    contexts: Annotated[Text, Option(help="With --layers: a corpus of sentence contexts.")] = None,
    device: Device = None,
    dtype: Annotated[
        Text, Option(help="With --layers: float32 (the default), bfloat16 or float16.")
    ] = None,
    allow_pickle: Annotated[
        bool, Option("--allow-pickle", help="Load gensim's saved models, which can run code.")
    ] = False,
    vocabulary: Annotated[Path | None, Option(help="A word list, most frequent first.")] = None,
    affixes: Annotated[Path | None, Option(help="A list of affixes such as -ed and un-.")] = None,
    rule: Annotated[Text, Option(help=f"The pair extraction rule: {', '.join(RULES)}.")] = None,
    treebank: Annotated[
        Texts,
        Option(help="[NAME=]PATH or ud:NAME: adds --probe, --contrasts and --lexicon. Repeatable."),
    ] = None,
    probe: Annotated[
        Texts, Option(help="A treebank or a directory of tasks: tokens to probe. Repeatable.")
    ] = None,
    pairs: Annotated[
        Texts,
        Option(help="[NAME=]PATH of pairs, or ud:NAME, unimorph:CODE, morphynet:CODE. Repeatable."),
    ] = None,
    contrasts: Annotated[
        Texts,
        Option(help="A treebank or UniMorph, as for --pairs: forms that differ in one feature."),
    ] = None,
    lexicons: Annotated[Texts, Option("--lexicon", help="Tagged words, as for --pairs.")] = None,
    similarity: Annotated[
        Texts, Option(help="[NAME=]PATH of rated word pairs. Repeatable.")
    ] = None,
    solvers: Annotated[
        Texts, Option("--solver", help=f"{', '.join(SOLVERS)} or all. Repeatable. Two always run.")
    ] = None,
    ignore_case: Annotated[
        bool | None, Option("--ignore-case/--exact-case", help="Match words case-insensitively.")
    ] = None,
    seed: Annotated[int | None, Option(help="The seed of baselines, tests and folds.")] = None,
    pooling: Annotated[
        Text, Option(help=f"The subwords of a word that the probe reads: {', '.join(POOLINGS)}.")
    ] = None,
    replace: Replace = False,
    db: StudyPath = DEFAULT_DB,
) -> None:
    """Add models, treebanks or other data, and compute the missing results.

    Without arguments, a new study gets three small starter models. Options persist in the study.
    """
    options = _collect_options(locals(), exclude="models")
    with _open_database(db, device) as database:
        database.ingest(*models or (), **options)
    _print_summary(database)


@app.command("sql")
def run_sql(
    query: Annotated[str, Argument(help='For example "from affix_verdicts".')],
    format: Format = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="A .csv, .json, .md, .tex or .parquet file.")
    ] = None,
    db: StudyPath = DEFAULT_DB,
) -> None:
    """Run a read-only query. `sql "show tables"` lists the tables and views."""
    from morphdb.commands.table_writers import write_table_file
    from morphdb.storage.user_query import run_query

    with (
        _open_database(db) as database,
        open_study(database, output, for_query=True) as study,
        run_query(study.store, query) as result,
    ):
        if output:
            write_table_file(result, output.expanduser(), format)
        else:
            command_output.print_query_result(result, format or "table")


@app.command("chart")
def draw_chart(
    kind: Annotated[str, Argument(help=f"{', '.join(CHART_KINDS)}.")] = CHART_KINDS[0],
    metric: Annotated[
        Text, Option(help="For layers and leaderboard: probe (the default, if any) or analogy.")
    ] = None,
    affix: Annotated[Texts, Option(help="Such as -ed, or a relation's name. Repeatable.")] = None,
    model: Models = None,
    language: LanguageFilter = None,
    pair_set: PairSet = None,
    probe_set: Annotated[Text, Option(help="The probe set, if the study has several.")] = None,
    lexicon: Annotated[Text, Option(help="The lexicon, if the study has several.")] = None,
    width: Annotated[int | None, Option(help="Panel width in pixels.")] = None,
    height: Annotated[int | None, Option(help="Panel height in pixels.")] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="A .html, .png, .svg, .pdf or .json file.")
    ] = None,
    db: StudyPath = DEFAULT_DB,
) -> None:
    """Draw a chart. The default kind compares an affix's offsets with those of random pairs."""
    options = _collect_options(locals(), exclude="model")
    # Hyphens remain in the default file name, so that `un-` and `-un` get distinct files.
    name_parts = filter(None, [kind, metric, *(affix or ())])
    stem = re.sub(r"[^\w-]+", "_", "_".join(name_parts)).strip("_")[:100]
    output = options.setdefault("output", Path(f"{stem}.html"))
    with _open_database(db) as database:
        database.chart(models=model, **options)
    print(output)


@app.command("analogy")
def solve_analogy(
    a: str,
    b: str,
    c: str,
    model: Models = None,
    language: LanguageFilter = None,
    top: Annotated[int, Option(help="Answers per model.")] = 5,
    device: Device = None,
    db: StudyPath = DEFAULT_DB,
) -> None:
    """Solve the analogy A : B :: C : ? and list each model's top answers."""
    with _open_database(db, device) as database:
        answers = database.analogy(a, b, c, models=model, language=language, top=top)
    rows = [(*row, "(input)" if is_input else "") for *row, is_input in answers.rows()]
    terminal.print_table(["model", "rank", "word", "score", ""], rows)


@app.command("neighbours")
def find_neighbours(
    words: list[str],
    model: Models = None,
    language: LanguageFilter = None,
    top: Annotated[int, Option(help="Neighbours per word and model.")] = 10,
    device: Device = None,
    db: StudyPath = DEFAULT_DB,
) -> None:
    """List the nearest words in each model, with their tags if the study has a lexicon."""
    with _open_database(db, device) as database:
        neighbours = database.neighbours(*words, models=model, language=language, top=top)
    command_output.print_neighbours(neighbours)


@app.command("train")
def train_model(
    corpora: Annotated[list[str], Argument(help="CoNLL-U, text or ud:NAME, compressed or not.")],
    name: Annotated[str, Option(help="The name of the new model.")],
    method: Annotated[str, Option(help=f"{', '.join(METHODS)}.")] = TrainSettings.method,
    language: Language = None,
    max_tokens: Annotated[int | None, Option(help="Only the first N tokens.")] = None,
    tagged_tokens: Annotated[
        int | None,
        Option(help="Train on the first N tokens' tags. Default: hold out 10% of lemmas."),
    ] = None,
    dim: Annotated[int, Option(help="The vector dimension.")] = TrainSettings.dim,
    epochs: Annotated[int, Option(help="Passes over the corpus.")] = TrainSettings.epochs,
    exact_softmax: Annotated[bool, Option("--exact-softmax", help="Disable sampling.")] = False,
    seed: Annotated[int, Option(help="Equal seeds give equal models.")] = TrainSettings.seed,
    device: Device = None,
    replace: Replace = False,
    db: StudyPath = DEFAULT_DB,
) -> None:
    """Train an embedding and add it to the study."""
    options = _collect_options(locals(), exclude="corpora")
    with _open_database(db, device) as database:
        history = database.train(*corpora, **options)
    terminal.print_table(history.columns, history.rows())
    print()
    _print_summary(database)


@app.command("adapt")
def adapt_model(
    model: Annotated[str, Argument(help="A model of the study.")],
    name: Annotated[str, Option(help="The name of the new model.")],
    lexicon: Annotated[Texts, Option(help="A lexicon to train on. Repeatable.")] = None,
    pairs: Annotated[Texts, Option(help="A pair set to train on. Default: all data.")] = None,
    language: LanguageFilter = None,
    device: Device = None,
    replace: Replace = False,
    db: StudyPath = DEFAULT_DB,
) -> None:
    """Train a morphology-aware copy of a model, and compare the copy with its parent."""
    from morphdb.reporting.adaptation_table import print_adaptation

    with _open_database(db, device) as database:
        scores = database.adapt(
            model, name=name, language=language, lexicons=lexicon, pairs=pairs, replace=replace
        )
    print_adaptation(scores)


@app.command("leaderboard")
def show_leaderboard(
    metric: Annotated[
        Text, Option(help="probe or analogy. Default: both in the terminal, and otherwise analogy.")
    ] = None,
    language: Annotated[Text, Option(help="Only this language.")] = None,
    pair_set: Annotated[Text, Option(help="Only this pair set.")] = None,
    probe_set: Annotated[Text, Option(help="Only this probe set.")] = None,
    layers: Annotated[bool, Option("--layers", help="List every layer of a model.")] = False,
    format: Format = None,
    db: StudyPath = DEFAULT_DB,
) -> None:
    """Rank the models as input for a tagger (probe), and by their offsets (analogy)."""
    options = _collect_options(locals(), exclude="layers")
    from morphdb.reporting.leaderboard_table import print_leaderboard

    with _open_database(db) as database, open_study(database) as study:
        print_leaderboard(study, all_layers=layers, **options)


@app.command("report")
def write_report(
    output: Annotated[Path, Option("--output", "-o", help="The HTML file.")] = Path("report.html"),
    db: StudyPath = DEFAULT_DB,
) -> None:
    """Write the whole study as one self-contained HTML page."""
    with _open_database(db) as database:
        database.report(output)
    print(output)


@app.command("reproduce")
def check_claims(
    model: Models = None, pair_set: PairSet = None, db: StudyPath = DEFAULT_DB
) -> None:
    """Check the analogy paper, claim by claim, on this study's models."""
    with _open_database(db) as database:
        claims = database.reproduce(models=model, pair_set=pair_set)
    command_output.print_claims(claims)


@app.command("status")
def show_status(db: StudyPath = DEFAULT_DB) -> None:
    """List the study's inputs, and the rows that were skipped or repaired."""
    with _open_database(db) as database:
        status = database.status()
    command_output.print_status(status)


@app.command("export")
def export_data(
    name: Annotated[str, Argument(help="A model, dataset, table or view.")],
    output: Annotated[Path, Option("--output", "-o", help="Its suffix sets the format.")],
    format: Annotated[Text, Option(help="parquet, text or binary (models), csv or json.")] = None,
    kind: Kind = None,
    language: LanguageFilter = None,
    db: StudyPath = DEFAULT_DB,
) -> None:
    """Write vectors, pairs or results to a file."""
    with _open_database(db) as database:
        database.export(name, output, format=format, kind=kind, language=language)
    print(output)


@app.command("remove")
def remove_input(
    name: Annotated[str, Argument(help="A model, treebank or other dataset.")],
    kind: Kind = None,
    language: Annotated[Text, Option(help="Only this language; a model keeps its others.")] = None,
    db: StudyPath = DEFAULT_DB,
) -> None:
    """Delete an input and its results, and erase their bytes from the study file."""
    with _open_database(db) as database:
        database.remove(name, kind=kind, language=language)


def main() -> None:
    # At the default threshold, garbage collection takes a tenth of a short command's time.
    gc.set_threshold(100_000)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # clean up as after SIGINT
    if isinstance(sys.stdout, io.TextIOWrapper):  # legacy code pages can't encode most characters
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except BrokenPipeError:  # as in `sql ... | head`; stop Python from flushing again at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    finally:
        if "torch" not in sys.modules:  # its GPU build would report frozen objects as leaks
            gc.freeze()
