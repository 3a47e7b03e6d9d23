"""Views, macros and result tables are restored from the scripts; a user's objects are kept."""

import duckdb
import pytest
from support.synthetic import dump_tables, run_cli_process

VERDICTS = "SELECT relation, verdict FROM affix_verdicts"


def execute_sql(db, script):
    with duckdb.connect(db.path) as connection:
        connection.execute(script)


def test_edited_view_is_restored_and_user_objects_are_kept(study_copy):
    verdicts = study_copy.sql(VERDICTS)
    execute_sql(
        study_copy,
        "CREATE OR REPLACE VIEW affix_summary AS SELECT 1; DROP MACRO wilson; "
        "CREATE TABLE notes AS SELECT 'keep' AS key; CREATE VIEW user_view AS FROM notes",
    )
    with duckdb.connect(study_copy.path, read_only=True):  # the lock makes the file unwritable
        process = run_cli_process("sql", VERDICTS, "--format=csv", "--db", study_copy.path)
    assert process.stdout == verdicts.write_csv()
    assert study_copy.sql(VERDICTS).equals(verdicts)
    study_copy.remove("m0")
    with duckdb.connect(study_copy.path, read_only=True) as connection:
        assert connection.sql("FROM user_view").fetchall() == [("keep",)]


@pytest.mark.parametrize("body", ["'low: ' || low", "abs(low) > 0.02", "ifnull(low > 0.02, true)"])
def test_edited_macro_is_restored(study_copy, body):
    execute_sql(study_copy, f"CREATE OR REPLACE MACRO beyond_rarity(low) AS {body}")
    query = "SELECT beyond_rarity(x) FROM (VALUES (0.5), (-0.5), (NULL)) AS inputs(x)"
    assert study_copy.sql(query).to_series().to_list() == [True, False, False]


def test_result_table_with_other_columns_is_recomputed(study_copy, shared_study):
    execute_sql(
        study_copy,
        "ALTER TABLE relation_tests DROP COLUMN p_signs; "
        "UPDATE morphdb_format SET views_digest = ''",
    )
    assert study_copy.sql(VERDICTS).equals(shared_study.sql(VERDICTS))
    assert dump_tables(study_copy) == dump_tables(shared_study)
