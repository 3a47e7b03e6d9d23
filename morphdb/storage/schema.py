"""Creating a study's tables, and keeping its result tables and views equal to the scripts.

Only the input tables belong to the file format. Results can be computed again and views hold no
data, so both are replaced whenever their scripts change.
"""

import re
from collections.abc import Collection
from graphlib import TopologicalSorter
from typing import NamedTuple

import duckdb

from morphdb.filesystem import compute_digest
from morphdb.progress import Progress
from morphdb.storage.scripts import load_scripts
from morphdb.storage.store import Store, quote_identifier

FORMAT_VERSION = 3
TABLE_DEFINITION = re.compile(r"CREATE TABLE IF NOT EXISTS (\w+) \((.*?)\);", re.DOTALL)
COLUMN_DEFINITION = re.compile(r"(\w+) ([A-Z\[\]]+)( NOT NULL)?")


class Column(NamedTuple):
    name: str
    type: str
    is_required: bool


class View(NamedTuple):
    view_name: str
    sql: str


def create_input_tables(store: Store) -> None:
    """Create the input tables that the study lacks, and record the current format version."""
    store.execute(load_scripts("inputs.sql")["inputs"])
    store.delete_rows("morphdb_format")
    store.insert_row("morphdb_format", version=FORMAT_VERSION, views=[], result_tables=[])


def list_result_tables() -> list[str]:
    return list(_parse_result_tables())


def delete_results(store: Store, keys: list[str]) -> None:
    """Delete the runs that have one of `keys`, and their rows in every result table."""
    if keys:
        store.delete_rows(*list_result_tables(), "runs", key=keys)


def is_format_current(store: Store) -> bool:
    return store.fetch_value("SELECT version FROM morphdb_format") == FORMAT_VERSION


def is_schema_current(store: Store) -> bool:
    return store.fetch_value("SELECT views_digest FROM morphdb_format") == _hash_schema(store)


def update_schema(store: Store, progress: Progress) -> None:
    """Replace the result tables and views that differ from the scripts. A user's own are kept."""
    views = _list_views()
    created_names = store.fetch_value("SELECT views || result_tables FROM morphdb_format")
    rename_user_objects(store, {*views, *list_result_tables()} - set(created_names), progress)
    _update_result_tables(store)
    for name in {*store.fetch_value("SELECT views FROM morphdb_format"), *views}:
        store.execute(f"DROP VIEW IF EXISTS {quote_identifier(name)}")
    _create_views(store)
    names = {"views": views, "result_tables": list_result_tables()}
    store.update_rows("morphdb_format", {}, **names, views_digest=_hash_schema(store))


def rename_user_objects(store: Store, reserved_names: Collection[str], progress: Progress) -> None:
    """Rename each table or view that a user created under one of `reserved_names`."""
    objects = store.fetch_column(
        "SELECT (lower(table_name), table_type) FROM information_schema.tables "
        "WHERE table_catalog = 'study' AND table_schema = 'main'"
    )
    used_names = {name for name, _ in objects}
    for name, object_type in objects:
        if name in reserved_names:
            new_name, keyword = f"user_{name}", "VIEW" if object_type == "VIEW" else "TABLE"
            while new_name in used_names:
                new_name = f"user_{new_name}"
            store.execute(f"ALTER {keyword} {name} RENAME TO {new_name}")
            progress.say(
                f"Renamed your {keyword.lower()} {name} to {new_name}: morphdb now uses that name."
            )


def create_session_views(store: Store) -> None:
    """Create the current views for this connection only, over a file that can't be written."""
    outdated_tables = _list_outdated_result_tables(store)
    store.execute("SET search_path = 'memory.main,study.main'")
    for name, definition in _parse_result_tables().items():
        if name in outdated_tables:
            store.execute(f"CREATE TABLE memory.{name} ({definition})")
    _create_views(store)


def _update_result_tables(store: Store) -> None:
    """Recreate each outdated result table, and delete the runs that had rows in the old table."""
    removed_tables = set(store.fetch_value("SELECT result_tables FROM morphdb_format"))
    removed_tables -= set(list_result_tables())
    outdated_tables = removed_tables | _list_outdated_result_tables(store)
    stale_keys = []
    for name in outdated_tables.intersection(_list_tables(store)):
        stale_keys += store.fetch_column(f"SELECT DISTINCT key FROM {quote_identifier(name)}")
        store.execute(f"DROP TABLE {quote_identifier(name)}")
    store.execute("\n".join(load_scripts("results/*.sql").values()))
    delete_results(store, stale_keys)
    if outdated_tables:
        store.update_rows("morphdb_format", {}, results_version=None)


def _list_outdated_result_tables(store: Store) -> set[str]:
    """Return the result tables that the study lacks, or has with other columns than the script."""
    query = (
        "SELECT column_name AS name, column_type AS type, \"null\" = 'NO' AS is_required "
        "FROM (DESCRIBE study.{})"
    )
    existing_tables = _list_tables(store)
    return {
        name
        for name, definition in _parse_result_tables().items()
        if name not in existing_tables
        or store.fetch_rows(Column, query.format(name)) != _parse_columns(definition)
    }


def _list_tables(store: Store) -> list[str]:
    query = "SELECT table_name FROM duckdb_tables() WHERE database_name = 'study'"
    return store.fetch_column(f"{query} AND schema_name = 'main'")


def _parse_result_tables() -> dict[str, str]:
    """Return the text of each result table's column definitions, by table name."""
    return dict(TABLE_DEFINITION.findall("".join(load_scripts("results/*.sql").values())))


def _parse_columns(definition: str) -> list[Column]:
    matches = COLUMN_DEFINITION.findall(definition)
    return [Column(name, type_name, bool(not_null)) for name, type_name, not_null in matches]


def _create_views(store: Store) -> None:
    scripts = load_scripts("views/*.sql")
    store.execute(load_scripts("macros.sql")["macros"])
    store.execute("\n".join(scripts[name] for name in _list_views()))


def _list_views() -> list[str]:
    """Return the names of the views, each after the views that it reads."""
    scripts = load_scripts("views/*.sql")
    dependencies = {
        name: [source for source in re.findall(r"(?:FROM|JOIN) (\w+)", text) if source in scripts]
        for name, text in scripts.items()
    }
    return list(TopologicalSorter(dependencies).static_order())


def _hash_schema(store: Store) -> str:
    """Return a digest of the scripts and of the stored views, which a user may have edited."""
    query = "SELECT view_name, sql FROM duckdb_views() WHERE database_name = 'study'"
    # DuckDB prints the names after EXCLUDE in any order, and adds brackets after a reload.
    tokens = {
        view.view_name: sorted(re.findall(r"\w+|[^\s()]", view.sql))
        for view in store.fetch_rows(View, query)
    }
    scripts = [load_scripts(pattern) for pattern in ("*.sql", "results/*.sql", "views/*.sql")]
    view_tokens = [tokens.get(name) for name in load_scripts("views/*.sql")]
    return compute_digest(scripts, view_tokens, _evaluate_macros(store))


def _evaluate_macros(store: Store) -> list[tuple[object, ...]]:
    """Return the macros' values on fixed inputs. Listing their definitions would be slower."""
    signatures = re.findall(
        r"MACRO (\w+)\((.*?)\) AS(?! TABLE)", load_scripts("macros.sql")["macros"]
    )
    calls = [
        f"try(round({name}({', '.join('x791'[: parameters.count(',') + 1])})::DOUBLE, 9))"
        for name, parameters in signatures
    ]
    inputs = "SELECT unnest(list(0.97 ** range ORDER BY range) || [0, -1, NULL]) FROM range(200)"
    try:
        # Unlike `execute`, `sql` does not abort the transaction if a macro is missing.
        return store.connection.sql(f"SELECT {', '.join(calls)} FROM ({inputs}) AS _(x)").fetchall()
    except duckdb.CatalogException, duckdb.BinderException:
        return []
