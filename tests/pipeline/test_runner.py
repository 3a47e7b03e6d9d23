"""The runner, with a registry that contains only analyses defined here."""

import shutil

import polars as pl
import pytest
from support.synthetic import make_model

from morphdb import Database, Progress
from morphdb.analyses import registry
from morphdb.pipeline.analysis import Analysis
from morphdb.pipeline.jobs import JobResult, LanguageScope, ModelScope
from morphdb.pipeline.runner import has_pending_work, run_analyses
from morphdb.storage import scripts
from morphdb.storage.connection import open_for_write
from morphdb.storage.study import Study

WORD_COUNTS_SQL = """
CREATE TABLE IF NOT EXISTS word_counts (
    language VARCHAR NOT NULL,
    model VARCHAR NOT NULL,
    word_count INTEGER NOT NULL,
    key VARCHAR NOT NULL
);
"""
executed_jobs = []


class WordCount(Analysis[ModelScope]):
    name, version = "word count", 1
    tables = ("word_counts",)
    is_per_model = True

    def list_jobs(self, inputs):
        for language, model in inputs.iter_models():
            yield self.create_job(ModelScope(language.code, model.name), model.digest)

    def run_jobs(self, jobs, context):
        for job in jobs:
            executed_jobs.append((self.name, job.scope.model))
            words = context.load_model(job.scope.model, job.scope.language).own_index.words
            yield JobResult(job, {"word_counts": pl.DataFrame({"word_count": [len(words)]})})


class DependentCount(WordCount):
    name, requires = "dependent count", (WordCount,)


class Total(Analysis[LanguageScope]):
    name, version = "total", 1
    requires = (WordCount,)
    is_deferrable = True

    def list_jobs(self, inputs):
        keys = [run.key for run in inputs.results.list_runs(task=WordCount.name)]
        yield self.create_job(LanguageScope("en"), keys)

    def run_jobs(self, jobs, context):
        executed_jobs.append((self.name, None))
        return map(JobResult, jobs)


@pytest.fixture
def db(tmp_path, monkeypatch):
    """A study of the models `a` and `b`, whose only analysis is WordCount."""
    sql_directory = shutil.copytree(scripts.SQL_DIRECTORY, tmp_path / "sql")
    (sql_directory / "results" / "word_count.sql").write_text(WORD_COUNTS_SQL)
    monkeypatch.setattr(scripts, "SQL_DIRECTORY", sql_directory)
    monkeypatch.setattr(registry, "ANALYSES", (WordCount,))
    executed_jobs.clear()
    db = Database(tmp_path / "counts.duckdb")
    db.ingest({"a": make_model(), "b": make_model(n_roots=4)}, vocabulary=["x"], rule="none")
    return db


def get_counts(db):
    return dict(db.sql("SELECT model, word_count FROM word_counts").rows())


def test_registered_analysis_is_computed_cached_invalidated_and_removed(db, monkeypatch):
    assert get_counts(db) == {"a": 150, "b": 20}
    db.ingest()
    assert executed_jobs == [("word count", "a"), ("word count", "b")]
    db.ingest({"b": make_model(n_roots=6)}, replace=True)
    assert get_counts(db) == {"a": 150, "b": 30} and executed_jobs[2:] == [("word count", "b")]
    monkeypatch.setattr(WordCount, "version", 2)
    db.ingest()
    assert len(executed_jobs) == 5 and len(db.sql("FROM word_counts")) == 2
    db.remove("a")
    assert get_counts(db) == {"b": 30}
    monkeypatch.setattr(registry, "ANALYSES", ())
    db.ingest()
    assert get_counts(db) == {} and db.sql("FROM runs").is_empty()


def test_result_table_is_added_to_and_dropped_from_an_existing_study(study_copy, db, monkeypatch):
    assert get_counts(study_copy) == {"m0": 150, "m1": 150}
    monkeypatch.undo()
    assert "word_counts" not in db.sql("SHOW TABLES")["name"]


def test_per_model_analyses_are_interleaved_and_others_follow_their_requirements(db):
    analyses = Total, DependentCount, WordCount
    with open_for_write(db.path, Progress()) as store:
        study = Study(store, Progress())
        run_analyses(study, ())
        executed_jobs.clear()
        run_analyses(study, analyses, defer=True)
        assert has_pending_work(study, analyses)
        run_analyses(study, analyses)
        assert not has_pending_work(study, analyses)
    per_model = [(task, model) for model in "ab" for task in ("word count", "dependent count")]
    assert executed_jobs == [*per_model, ("total", None)]
