"""A study written by a release opens, complete, in this version.

Never regenerate the study files. Their input files no longer exist.
- format-1: release 0.1.0, as `create_study(path)`.
- format-1-two-languages: release 0.1.0, as `create_two_model_study`, followed by a Basque model
  `trained` by morph-lbl, which added the lexicon `corpus`.
- format-2: release 0.2.0, with the vector file m0 in English and German, two layers of a random
  BERT, a trained and an adapted model, and a dataset of every kind.
"""

import lzma
import signal
import subprocess
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support.synthetic import (
    CLI_COMMAND,
    RecordingProgress,
    create_study,
    dump_tables,
    make_model,
    make_pairs,
    make_roots,
    run_cli_process,
)

from morphdb import Database
from morphdb.storage.connection import open_read_only
from morphdb.storage.models import AdaptSettings
from morphdb.storage.study import Study
from morphdb.training.settings import TrainSettings

TAGS = ["VERB", "VERB|Tense=Past", "ADJ", "NOUN|Number=Plur", "ADV"]
INPUTS = "embeddings", "vocabulary", "lexicon_tags", "tagged_words", "training_epochs", "models"


def extract_study(name, directory):
    db = Database(directory / "released.duckdb", progress=RecordingProgress())
    db.path.write_bytes(lzma.decompress(Path(__file__).with_name(f"{name}.duckdb.xz").read_bytes()))
    return db


def query_without_migration(db, *queries):
    with duckdb.connect(db.path, read_only=True) as connection:
        return [connection.sql(query).pl() for query in queries]


def create_two_model_study(path):
    return create_study(
        path,
        seeds=(0, 1),
        lexicons={"tags": pl.DataFrame({"word": make_model()[0], "tag": np.repeat(TAGS, 30)})},
        pairs={"mine": make_pairs(*(("past", root, f"{root}ed") for root in make_roots(33)))},
    )


def test_format_1_study_accepts_a_new_model(tmp_path):
    db = extract_study("format-1", tmp_path)
    assert db.ingest({"m1": make_model(1)})["analogy"].to_list() == [2, 2]
    assert np.array_equal(db.vectors("m0").vectors, make_model(0)[1])


@pytest.mark.slow
def test_format_1_inputs_are_kept_and_results_equal_a_new_study(tmp_path):
    db = extract_study("format-1-two-languages", tmp_path)
    inputs = query_without_migration(db, *(f"FROM {table} ORDER BY ALL" for table in INPUTS))
    query = "SELECT n_words FROM tag_accuracy WHERE model = 'trained' AND headline"
    assert db.sql(query).item() == 12
    assert "Migrating" in db.progress.messages[0]
    for table, rows in zip(INPUTS, inputs, strict=True):
        assert db.sql(f"SELECT {', '.join(rows.columns)} FROM {table} ORDER BY ALL").equals(rows)
    db.remove("trained")
    db.remove("corpus")
    assert dump_tables(db) == dump_tables(create_two_model_study(tmp_path / "new.duckdb"))


def test_format_2_keeps_inputs_columns_and_results_whose_analysis_is_unchanged(tmp_path):
    db = extract_study("format-2", tmp_path)
    runs = "FROM runs WHERE task IN ('baseline', 'offsets', '3cosadd', 'mean-offset', 'tests')"
    views = "affix_summary", "analogy_accuracy", "analogy_errors", "coverage", "tokenization"
    queries = [f"{runs} ORDER BY key", *(f"FROM {name} ORDER BY ALL" for name in (*INPUTS, *views))]
    columns = (
        "SELECT table_name, column_name FROM duckdb_columns() "
        "WHERE table_name IN (SELECT unnest(views) FROM morphdb_format)"
    )
    released_columns, *expected = query_without_migration(db, columns, *queries)
    assert set(db.leaderboard()["model"]) >= {"m0", "bert@0", "bert@1", "trained"}
    current_columns, *actual = query_without_migration(db, columns, *queries)
    assert set(released_columns.rows()) <= set(current_columns.rows())
    for actual_rows, expected_rows in zip(actual, expected, strict=True):
        assert_frame_equal(actual_rows, expected_rows)


def test_format_2_descriptions_become_columns(tmp_path):
    db = extract_study("format-2", tmp_path)
    with open_read_only(db.path, db.progress) as store:
        study = Study(store, db.progress)
        models = {record.name: record for record in study.models.list_records()}
        readers = {(d.kind.name, d.name): d.reader for d in study.datasets.list_records(None, "en")}
    assert models["bert@1"].base_model == "bert" and models["m0"].base_model == "m0"
    assert models["trained"].training_settings == TrainSettings(dim=8, epochs=1, seed=3)
    assert models["adapted"].adaptation_settings == AdaptSettings(
        language="en", lexicons=["corpus"], pair_sets=["past"], seed=0
    )
    assert [readers["pairs", name] for name in ("corpus", "past", "literal")] == [
        "contrasts",
        "pairs",
        "rule",
    ]


@pytest.mark.parametrize(
    ("name", "trigger"),
    [("format-2", "Migrating the results"), ("format-1-two-languages", "solving analogies")],
)
@pytest.mark.slow
def test_sigkill_during_migration_preserves_vectors_and_results(tmp_path, name, trigger):
    db = extract_study(name, tmp_path)
    queries = "FROM embeddings ORDER BY ALL", "SELECT DISTINCT model FROM pair_scores ORDER BY 1"
    expected = query_without_migration(db, *queries)
    command = [*CLI_COMMAND, "status", "--db", db.path]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert any(trigger in line for line in process.stderr)
        process.send_signal(signal.SIGKILL)
    assert process.returncode == -signal.SIGKILL
    for query, rows in zip(queries, expected, strict=True):
        assert db.sql(query).equals(rows)


def test_sql_reads_an_unwritable_study_of_an_earlier_format(tmp_path):
    db = extract_study("format-1-two-languages", tmp_path)
    content = db.path.read_bytes()
    with duckdb.connect(db.path, read_only=True):
        process = run_cli_process("sql", "SELECT count(*) FROM affix_verdicts", "--db", db.path)
        assert process.returncode == 0 and process.stdout.split()[-1] == "12"
        message = run_cli_process("status", "--db", db.path).stderr
        assert "must be migrated" in message and "in use" in message
    assert db.path.read_bytes() == content


def test_format_2_migration_renames_colliding_user_objects_and_drops_unused_results(tmp_path):
    db = extract_study("format-2", tmp_path)
    with duckdb.connect(db.path) as connection:
        connection.execute(
            "CREATE TABLE probe_results AS SELECT 'a' AS key; "
            "CREATE TABLE probe_sets AS SELECT 'b'; CREATE VIEW probe_accuracy AS SELECT 'c'"
        )
    with open_read_only(db.path, db.progress) as store:
        names = "probe_results", "probe_sets", "probe_accuracy"
        assert [store.fetch_value(f"FROM user_{name}") for name in names] == ["a", "b", "c"]
        assert "lookalike_answers" not in store.fetch_column("SHOW TABLES")
    assert sum("Renamed your" in message for message in db.progress.messages) == 3
