"""A study stays consistent after signals, full disks, lock conflicts and read-only files."""

import os
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import duckdb
import numpy as np
import pytest
from support.synthetic import (
    CLI_COMMAND,
    PROJECT_ROOT,
    copy_study,
    create_study,
    dump_tables,
    make_model,
    run_cli_process,
    write_model,
)

from morphdb import Database, MorphDBError

pytestmark = pytest.mark.slow

SECRET_MODEL_BYTES = 5000 * 300 * 4


class Snapshots(NamedTuple):
    model_paths: list[Path]  # the files of the models v1 and v2
    studies: list[Database]  # with m0; with m0 and v1; with m0, v1 and v2
    tables: list[dict]  # dump_tables of each study


def write_padded_model(path, *, seed, dim, extra_words):
    words, vectors = make_model(seed, dim=dim)
    extra_vectors = np.random.default_rng(seed).integers(1, 9, size=(len(extra_words), dim))
    return write_model(path, words + extra_words, [*vectors, *extra_vectors.tolist()])


def write_secret_model(directory):
    secrets = [f"zqxsecret{index}" for index in range(5000)]
    return write_padded_model(directory / "classified.txt", seed=3, dim=300, extra_words=secrets)


def run_with_file_size_limit(max_bytes, *arguments):
    def set_limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (max_bytes, max_bytes))

    return run_cli_process(*arguments, preexec_fn=set_limit)


@pytest.fixture(scope="module")
def snapshots(tmp_path_factory):
    directory = tmp_path_factory.mktemp("snapshots")
    extra_words = [f"w{index}" for index in range(6000)]
    model_paths = [
        write_padded_model(directory / f"v{seed}.txt", seed=seed, dim=200, extra_words=extra_words)
        for seed in (1, 2)
    ]
    studies = [create_study(directory / "initial.duckdb")]
    for path in model_paths:
        studies.append(copy_study(studies[-1], path.with_suffix(".duckdb")))
        studies[-1].ingest(path)
    return Snapshots(model_paths, studies, [dump_tables(study) for study in studies])


@pytest.fixture
def db(snapshots, tmp_path):
    return copy_study(snapshots.studies[0], tmp_path / "study.duckdb")


@pytest.mark.parametrize(
    "signal_number, task, delay_seconds",
    [
        (signal.SIGKILL, "Reading v1", 0.02),
        pytest.param(signal.SIGKILL, "v1: testing", 0.05, marks=pytest.mark.slow),
        pytest.param(signal.SIGKILL, "v2: solving", 0, marks=pytest.mark.slow),
        (signal.SIGKILL, "v2: testing", 0.15),
        pytest.param(signal.SIGINT, "Reading v1", 0.02, marks=pytest.mark.slow),
        (signal.SIGINT, "v1: solving", 0.1),
        pytest.param(signal.SIGINT, "Reading v2", 0, marks=pytest.mark.slow),
        pytest.param(signal.SIGINT, "v2: testing", 0, marks=pytest.mark.slow),
    ],
)
def test_interrupted_ingest_keeps_completed_models_and_resumes(
    snapshots, db, signal_number, task, delay_seconds
):
    command = [*CLI_COMMAND, "ingest", *snapshots.model_paths, "--db", db.path]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True
    ) as process:
        assert any(task in line for line in process.stderr)
        time.sleep(delay_seconds)
        process.send_signal(signal_number)
        remaining_output = process.stderr.read()
    if signal_number == signal.SIGINT:
        assert "Interrupted" in remaining_output and "Traceback" not in remaining_output
    min_completed_models = 1 if "v2" in task else 0
    assert dump_tables(db) in snapshots.tables[min_completed_models:]
    completed_runs = db.sql("FROM runs WHERE model IS NOT NULL").rows()
    db.ingest(*snapshots.model_paths)
    assert dump_tables(db) == snapshots.tables[-1]
    assert set(completed_runs) <= set(db.sql("FROM runs").rows())


def test_ingest_on_full_disk_keeps_completed_models_and_resumes(snapshots, db):
    max_bytes = db.path.stat().st_size + 500_000
    result = run_with_file_size_limit(max_bytes, "ingest", *snapshots.model_paths, "--db", db.path)
    assert result.returncode == 1
    assert "ran out of space" in result.stderr and "Traceback" not in result.stderr
    assert dump_tables(db) in snapshots.tables[:2]
    db.ingest(*snapshots.model_paths)
    assert dump_tables(db) == snapshots.tables[-1]


@pytest.mark.parametrize("read_only", [True, False])
def test_ingest_into_locked_study_reports_lock_holder(snapshots, db, read_only):
    with duckdb.connect(db.path, read_only=read_only):
        result = run_cli_process("ingest", snapshots.model_paths[0], "--db", db.path)
        assert result.returncode == 1
        assert "in use" in result.stderr and f"PID {os.getpid()}" in result.stderr
        with pytest.raises(MorphDBError, match="in use"):
            db.ingest(snapshots.model_paths[0])
    assert dump_tables(db) == snapshots.tables[0]


def test_database_holds_no_lock_between_calls(db):
    db.sql("FROM models")
    db.vectors("m0")
    assert run_cli_process("remove", "m0", "--db", db.path).returncode == 0
    assert db.sql("FROM models").is_empty()


def test_read_only_study_allows_sql_and_rejects_remove(snapshots):
    # Root ignores file permissions, so the subprocess drops root after importing its modules.
    code = """if True:
        import os, sys, morphdb
        db = morphdb.Database(sys.argv[1])
        db.sql("FROM models")
        import morphdb.commands.remove
        if os.geteuid() == 0:
            os.setuid(65534)
        print(len(db.sql("FROM models")))
        try:
            db.remove("m0")
        except morphdb.MorphDBError as error:
            print(error)
    """
    with tempfile.TemporaryDirectory() as directory:
        path = Path(shutil.copy(snapshots.studies[0].path, directory))
        path.chmod(0o444)
        path.parent.chmod(0o555)
        result = subprocess.run(
            [sys.executable, "-c", code, path], cwd=PROJECT_ROOT, capture_output=True, text=True
        )
    assert result.stdout.startswith("1\n") and "read-only" in result.stdout, result.stderr


def test_files_that_are_not_studies_are_rejected_unmodified(snapshots, tmp_path):
    (tmp_path / "table.csv").write_text("a,b\n1,2\n")
    (tmp_path / "empty").touch()
    with duckdb.connect(tmp_path / "other.duckdb") as connection:
        connection.execute("CREATE TABLE models AS SELECT 1 AS id")
    expected = {file: file.read_bytes() for file in tmp_path.iterdir()}
    for path in [*expected, tmp_path]:
        with pytest.raises(MorphDBError, match="not a morphdb study"):
            Database(path).status()
        with pytest.raises(MorphDBError, match="not a morphdb study"):
            Database(path).ingest(snapshots.model_paths[0])
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == expected


def test_newer_study_format_is_rejected_with_its_version(db):
    with duckdb.connect(db.path) as connection:
        connection.execute("UPDATE morphdb_format SET version = 7")
    for method in db.status, db.ingest:
        with pytest.raises(MorphDBError, match="format 7"):
            method()


def test_remove_erases_model_bytes_and_shrinks_file(snapshots, db, tmp_path):
    db.ingest(write_secret_model(tmp_path))
    db.path.chmod(0o600)
    original_size = db.path.stat().st_size
    assert b"classified" in db.path.read_bytes()
    db.remove("classified")
    content = db.path.read_bytes()
    assert b"classified" not in content and b"zqxsecret" not in content
    assert len(content) < original_size - SECRET_MODEL_BYTES
    assert db.path.stat().st_mode & 0o777 == 0o600
    assert dump_tables(db) == snapshots.tables[0]
    assert sorted(file.name for file in tmp_path.iterdir()) == ["classified.txt", "study.duckdb"]


@pytest.mark.parametrize("delay_seconds", [0, pytest.param(0.1, marks=pytest.mark.slow)])
def test_killed_remove_is_atomic(snapshots, tmp_path, delay_seconds):
    db = copy_study(snapshots.studies[-1], tmp_path / "study.duckdb")
    command = [*CLI_COMMAND, "remove", "v2", "--db", db.path]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert any("Rewriting" in line for line in process.stderr)
        time.sleep(delay_seconds)
        process.kill()
    assert dump_tables(db) in snapshots.tables[1:]
    db.ingest()
    assert [file.name for file in tmp_path.iterdir()] == ["study.duckdb"]


def test_remove_succeeds_after_ingest_fills_disk(db, tmp_path):
    path = write_secret_model(tmp_path)
    db.ingest(path)
    original_size = db.path.stat().st_size
    max_bytes, copies = original_size + 5_000_000, [f"copy{index}={path}" for index in range(5)]
    result = run_with_file_size_limit(max_bytes, "ingest", *copies, "--db", db.path)
    assert "ran out of space" in result.stderr
    with duckdb.connect(db.path, read_only=True) as connection:  # `db.sql` would finish results
        stored_copy_count = len(connection.sql("FROM models")) - 2
    # The blocks of the partially written model are released.
    assert db.path.stat().st_size < original_size + (stored_copy_count + 0.5) * SECRET_MODEL_BYTES
    result = run_with_file_size_limit(100_000, "remove", "classified", "--db", db.path)
    assert "nothing was removed" in result.stderr and "Traceback" not in result.stderr
    result = run_with_file_size_limit(max_bytes, "remove", "classified", "--db", db.path)
    assert result.returncode == 0, result.stderr
    assert "classified" not in db.sql("FROM models")["model"]
