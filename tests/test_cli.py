"""The command line: output formats, error reporting, exports and process behaviour."""

import csv
import io
import json
import os
import subprocess
import sys
from contextlib import chdir
from unittest.mock import Mock
from zipfile import ZipFile

import numpy as np
import polars as pl
import pytest
from support.synthetic import (
    CLI_COMMAND,
    PROJECT_ROOT,
    invoke_cli,
    make_model,
    make_roots,
    run_cli_process,
    write_model,
)

from morphdb import Database, MorphDBError
from morphdb.commands.table_writers import typeset_table

SPECIAL_WORDS = ["=SUM(A1)", "@x", "it's", 'a"b,c', "\x1b[2J", "[bold]", "'s", "日本語"]
SPECIAL_WORDS_QUERY = "SELECT word, -position AS minus FROM embeddings WHERE position >= 142"


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    """A study at the default path, which `ingest` created from files in its directory."""
    directory = tmp_path_factory.mktemp("cli")
    words, vectors = make_model()
    words[-len(SPECIAL_WORDS) :] = SPECIAL_WORDS
    write_model(directory / "toy.txt", words, vectors)
    (directory / "words.txt").write_text("\n".join(words[: -len(SPECIAL_WORDS)]))
    db = Database(directory / "morphdb.duckdb")
    result = run_command(db, "ingest", "toy.txt", "--vocabulary=words.txt", "--rule=literal")
    assert result.exit_code == 0, result.stderr
    assert "analogy" in result.stdout and "chart --affix" in result.stdout
    return db


def run_command(db, *arguments):
    with chdir(db.path.parent):
        return invoke_cli(*arguments)


def test_sql_prints_special_words_in_each_format(db):
    def print_words(format):
        return run_command(db, "sql", SPECIAL_WORDS_QUERY, "--format", format).stdout

    expected = [[word, str(-142 - index)] for index, word in enumerate(SPECIAL_WORDS)]
    assert list(csv.reader(io.StringIO(print_words("csv")))) == [["word", "minus"], *expected]
    assert [row["word"] for row in json.loads(print_words("json"))] == SPECIAL_WORDS
    table = run_command(db, "sql", SPECIAL_WORDS_QUERY).stdout
    assert "[bold]" in table and r"\x1b[2J" in table and "\x1b" not in table


def test_sql_escapes_formulas_in_csv_file(db, tmp_path):
    run_command(db, "sql", SPECIAL_WORDS_QUERY, "-o", tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.reader(file))
    assert rows[1:4] == [["'=SUM(A1)", "-142"], ["'@x", "-143"], ["it's", "-144"]]


@pytest.mark.parametrize(("format", "name"), [("markdown", "out.md"), ("latex", "out.tex")])
def test_sql_typeset_file_equals_stdout(db, tmp_path, format, name):
    run_command(db, "sql", SPECIAL_WORDS_QUERY, "-o", tmp_path / name)
    stdout = run_command(db, "sql", SPECIAL_WORDS_QUERY, "--format", format).stdout
    assert "日本語" in stdout and (tmp_path / name).read_text("utf-8") == stdout


def test_sql_parquet_file_equals_query_result(db, tmp_path):
    run_command(db, "sql", SPECIAL_WORDS_QUERY, "-o", tmp_path / "out.parquet")
    assert pl.read_parquet(tmp_path / "out.parquet").equals(db.sql(SPECIAL_WORDS_QUERY))


def test_typeset_table_escapes_markup():
    rows = [["[a]|<b>*\n", 0.5], [r"\input{x}--5%_&", None]]
    assert typeset_table(["my_word", "n"], rows, "markdown").splitlines() == [
        r"| my\_word | n |",
        "| --- | ---: |",
        r"| \[a\]\|\<b\>\*\\n | 0.5000 |",
        r"| \\input{x}--5%\_\& |  |",
    ]
    latex = typeset_table(["my_word", "n"], rows, "latex")
    assert latex.splitlines()[::2] == [
        r"\begin{tabular}{lr}",
        r"my\_word & n \\",
        r"{[}a{]}\textbar{}\textless{}b\textgreater{}{*}\textbackslash{}n & 0.5000 \\",
        r"\hline",
    ]
    assert r"\textbackslash{}input\{x\}-{}-5\%\_\& &  \\" in latex


def test_analogy_marks_input_words(db):
    a, b = make_roots(2)
    lines = run_command(db, "analogy", a, f"{a}ed", b, "--top", 150).stdout.splitlines()
    assert lines[2].split()[:3] == ["toy", "1", f"{b}ed"]
    assert {line.split()[2] for line in lines if "(input)" in line} == {a, f"{a}ed", b}


def test_status_prints_model_size(db):
    assert "150 words × 24" in run_command(db, "status").stdout


def test_reproduce_prints_an_outcome_per_claim(db):
    holds = dict(db.reproduce().select("section", "holds").rows())
    expected = {"Table 1": None, "3.1": False, "3.2": False, "Table 3": None}
    assert expected.items() <= holds.items()
    assert "toy: DOES NOT HOLD" in run_command(db, "reproduce").stdout


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["sql", "select mean_diff_nrom from affix_summary"], "mean_diff_norm"),
        (["sql", "from affix_sumary"], "affix_summary"),
        (["chart", "--affix", "edd"], "Did you mean -ed"),
        (["analogy", "a", "b", "c", "--model", "tyo"], "Did you mean toy"),
        (["leaderboard", "--format", "tex"], "Did you mean latex"),
        (["ingest", "--rule", "litteral"], "Did you mean literal"),
        (["ingest", "--solver", "3cosad"], "Did you mean 3cosadd"),
        (["export", "toy", "-o", "toy.txt"], "one of its inputs"),
        (["sql", "select 1", "-o", "morphdb.duckdb", "--format", "csv"], "is the study"),
        (["status", "--db", "none.duckdb"], "Run `ingest`"),
        (["remove", "toy", "--db", "none.duckdb"], "Run `ingest`"),
    ],
)
def test_expected_failure_prints_error_and_exits_with_1(db, arguments, expected):
    result = run_command(db, *arguments)
    assert result.exit_code == 1 and result.stderr.startswith("Error: ")
    assert expected in result.stderr
    assert not (db.path.parent / "none.duckdb").exists()


@pytest.mark.parametrize(
    ("exception", "exit_code", "expected"),
    [
        (MorphDBError("first\x1b\nsecond"), 1, "Error: first\\x1b\nsecond\n"),
        (MemoryError(), 1, "Error: out of memory."),
        (KeyboardInterrupt(), 130, "Interrupted."),
    ],
)
def test_exception_maps_to_message_and_exit_code(monkeypatch, exception, exit_code, expected):
    monkeypatch.setattr(Database, "status", Mock(side_effect=exception))
    result = invoke_cli("status")
    assert result.exit_code == exit_code and result.stderr.startswith(expected)


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM models",
        "SELECT 1; DROP TABLE models",
        "COPY (SELECT 1) TO '{}' (FORMAT csv)",
        "EXPLAIN ANALYZE COPY (SELECT 1) TO '{}' (FORMAT csv)",
        "USE memory; DETACH study; ATTACH '{}' AS s; DELETE FROM s.models",
        "FROM enable_logging(storage = 'file', storage_path = '{}')",
        "",
    ],
)
def test_sql_rejects_statements_that_write(db, query):
    original_bytes = db.path.read_bytes()
    with pytest.raises(MorphDBError):
        db.sql(query.format(db.path))
    assert db.path.read_bytes() == original_bytes


@pytest.mark.parametrize(
    "query",
    [
        "SHOW TABLES",
        "DESCRIBE affix_verdicts",
        "SUMMARIZE pair_norms",
        "EXPLAIN FROM models",
        "PIVOT analogy_accuracy ON solver USING max(accuracy) GROUP BY relation",
    ],
)
def test_sql_accepts_read_only_statements(db, query):
    assert len(db.sql(query))


def test_exported_vectors_round_trip_exactly(db, tmp_path):
    paths = {
        suffix: db.export("toy", tmp_path / f"out.{suffix}") for suffix in ("vec", "bin", "parquet")
    }
    expected = db.vectors("toy")
    other = Database(tmp_path / "other.duckdb")
    other.ingest(paths, vocabulary=expected.words[:30], rule="none")
    for name in paths:
        words, vectors = other.vectors(name)
        assert words == expected.words and np.array_equal(vectors, expected.vectors)


def test_exported_pairs_round_trip(db, tmp_path):
    path = db.export("literal", tmp_path / "mine.csv")
    assert ",'-ed," in path.read_text()
    other = Database(tmp_path / "other.duckdb")
    other.ingest(pairs=path, rule="none")
    query = "SELECT relation, root, derived FROM affix_pairs ORDER BY ALL"
    assert other.sql(query).equals(db.sql(query))


@pytest.mark.slow
def test_export_refuses_to_overwrite_an_input(tmp_path):
    db = Database(tmp_path / "study.duckdb")
    words, vectors = make_model(n_roots=4)
    with ZipFile(tmp_path / "archive.zip", "w") as archive:
        archive.write(write_model(tmp_path / "m0.txt", words, vectors), "m0.txt")
    (tmp_path / "sets").mkdir()
    (tmp_path / "sets/past.csv").write_text("root,derived\ngo,went\n")
    (tmp_path / "affixes.csv").write_text("-ed\n")
    (tmp_path / "corpus.txt").write_text("a b c a b\n" * 20)
    db.ingest(
        tmp_path / "archive.zip/m0.txt",
        vocabulary=words,
        pairs=tmp_path / "sets",
        affixes=tmp_path / "affixes.csv",
    )
    db.train(tmp_path / "corpus.txt", name="corpus", method="lbl", dim=4, epochs=1)
    for name in "sets/past.csv", "affixes.csv", "corpus.txt", "archive.zip":
        with pytest.raises(MorphDBError, match="one of its inputs"):
            db.export("m0", tmp_path / name, format="text")


def test_cli_module_imports_no_slow_library():
    code = "import sys, morphdb.cli; print(*sys.modules)"
    result = subprocess.run([sys.executable, "-c", code], cwd=PROJECT_ROOT, capture_output=True)
    modules = set(result.stdout.decode().split())
    assert "typer" in modules
    assert not modules & {"numpy", "polars", "duckdb", "altair", "numba", "rich.console"}


@pytest.mark.slow
def test_exported_german_pairs_still_match_capitalized_nouns(tmp_path):
    db = Database(tmp_path / "s.duckdb")
    db.ingest(
        {"m": (["Straße", "Straßen", "Bild", "Bilder"], np.eye(4))},
        language="de",
        affixes=["-n", "-er"],
    )
    paths = [db.export("discover", tmp_path / name) for name in ("discover.csv", "other.parquet")]
    pair_counts = db.ingest(pairs=paths).select("pair_set", "n_pairs").rows()
    assert dict(pair_counts) == {"discover": 2, "my-discover": 2, "other": 2}


def test_stdout_escapes_characters_that_its_encoding_lacks(db):
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    result = run_cli_process("sql", "SELECT 'дом' AS word", "--db", db.path, env=environment)
    assert (result.returncode, result.stdout.split()[-1]) == (0, r"\u0434\u043e\u043c")


def test_closed_stdout_pipe_prints_no_error(db):
    command = [*CLI_COMMAND, "sql", "FROM range(1000000)", "--format=csv", "--db", db.path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        child.stdout.readline()
        child.stdout.close()
        assert child.stderr.read() == b""
