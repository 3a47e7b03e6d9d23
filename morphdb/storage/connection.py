"""Opening a study file to read, to write or to rewrite. Each way migrates the file if needed."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path

import duckdb

from morphdb.errors import MorphDBError
from morphdb.progress import Progress
from morphdb.settings import Settings
from morphdb.storage import schema
from morphdb.storage.errors import (
    DISK_FULL,
    NoStudyError,
    StudyInUseError,
    UnwritableError,
    translate_database_errors,
)
from morphdb.storage.schema import FORMAT_VERSION
from morphdb.storage.store import Store, quote_identifier, quote_literal

# Readable by DuckDB 1.4, in row groups small enough that wide vectors fit in the memory limit.
ROW_GROUP_SIZE = 4096
WRITE_OPTIONS = f"STORAGE_VERSION 'v1.4.0', ROW_GROUP_SIZE {ROW_GROUP_SIZE}"
HEADER_BYTES = 3 * 4096  # the file header, which precedes the first block
READING_MEGABYTES = 700  # views spill to disk above this limit


def require_study(path: Path) -> None:
    """Raise `NoStudyError` if no file exists at `path`."""
    with translate_database_errors(path):
        try:
            path.stat()  # `exists` would hide other causes, such as an unreadable directory
        except FileNotFoundError, NotADirectoryError:
            raise NoStudyError(path) from None


@contextmanager
def open_read_only(path: Path, progress: Progress, *, for_query: bool = False) -> Iterator[Store]:
    """Yield the study on a connection that can modify no file.

    `for_query` is for a user's SQL: it lifts the memory limit, and accepts an unwritable file of an
    earlier format.
    """
    with translate_database_errors(path):
        require_study(path)
        with _attach_study(path, "READ_ONLY") as store:
            if (version := _read_format_version(store, path)) is None:
                raise NoStudyError(path)
            if version == FORMAT_VERSION and schema.is_schema_current(store):
                yield _restrict_connection(store, for_query)
                return
        try:
            with open_for_write(path, progress):
                version = FORMAT_VERSION
        except (StudyInUseError, UnwritableError) as error:
            if version < FORMAT_VERSION and not for_query:
                raise type(error)(
                    f"The study has format {version} and must be migrated, but: {error} "
                    "Meanwhile `sql` can read the study."
                ) from error
            if version < FORMAT_VERSION:
                progress.say(f"{path} can't be written, so it is read in format {version}.")
        with _attach_study(path, "READ_ONLY") as store:
            if version == FORMAT_VERSION and not schema.is_schema_current(store):
                schema.create_session_views(store)
            yield _restrict_connection(store, for_query)


@contextmanager
def open_for_write(path: Path, progress: Progress) -> Iterator[Store]:
    """Yield the study, created if missing, in a transaction that only `store.commit()` keeps."""
    with translate_database_errors(path):
        file_existed = path.exists()
        if file_existed:  # opening a foreign database for writing could modify it
            with _attach_study(path, "READ_ONLY") as store:
                _read_format_version(store, path)
        is_new_file = False
        try:
            with _attach_study(path, WRITE_OPTIONS) as store:
                _release_unused_space(store, path)
                store.execute("BEGIN")
                version = _read_format_version(store, path)
                is_new_file = not file_existed and version is None
                _prepare_study(store, path, version, progress)
                store.reserve_memory(dim=_get_max_dim(store))
                yield store
        except duckdb.Error as error:
            if DISK_FULL.search(str(error)):
                with suppress(duckdb.Error), _attach_study(path, WRITE_OPTIONS) as cleanup_store:
                    _release_unused_space(cleanup_store, path)
            raise
        finally:
            if is_new_file and not store.has_committed:
                _delete_database(path)


@contextmanager
def open_for_rewrite(path: Path, progress: Progress) -> Iterator[Store]:
    """Yield the study in a transaction, then replace its file by a copy that has the changes.

    DuckDB leaves deleted rows in a file. Nothing is committed to the old file, so the old study is
    intact until the rename, and locked until after the rename.
    """
    require_study(path)
    new_path = _get_replacement_path(path)
    with open_for_write(path, progress) as store:
        try:
            store.execute("COMMIT; PRAGMA disable_checkpoint_on_shutdown")  # the disk may be full
            store.execute(f"ATTACH {quote_literal(str(new_path))} AS replacement ({WRITE_OPTIONS})")
            shutil.copymode(path, new_path)
            store.execute("COPY FROM DATABASE study TO replacement (SCHEMA); BEGIN")
            yield store
            progress.step("Rewriting the study", 0, None)
            _copy_rows(store)
            store.execute("ROLLBACK; CHECKPOINT replacement; DETACH replacement")
            if os.name == "nt":  # Windows can't replace an open file
                store.execute("USE memory; DETACH study")
            new_path.replace(path.resolve())
            Path(f"{path.resolve()}.wal").unlink(missing_ok=True)  # the old file's log
        except duckdb.Error as error:
            if not DISK_FULL.search(str(error)):
                raise
            raise UnwritableError(
                "The disk ran out of space, and nothing was removed. `remove` writes the remaining "
                f"data to a new file, which takes up to {path.stat().st_size / 1e6:,.0f} MB beside "
                f"{path}. Free that much space, or move the study (and any .wal file) to a larger "
                "disk, and run the command again."
            ) from error
        finally:
            _delete_database(new_path)


def _copy_rows(store: Store) -> None:
    import pyarrow as pa

    tables = store.fetch_column(
        "SELECT [schema_name, table_name] FROM duckdb_tables() WHERE database_name = 'study' "
        "ORDER BY table_oid"
    )
    # A transaction can write to only one file, so a second connection writes the copy.
    store.execute("SET arrow_lossless_conversion = true")
    with store.open_second_connection() as writer:
        writer.execute("BEGIN")
        for name_parts in tables:
            name = ".".join(map(quote_identifier, name_parts))
            relation = store.connection.sql(f"FROM study.{name}")
            with relation.to_arrow_reader(ROW_GROUP_SIZE) as blocks:
                for block in blocks:
                    rows = writer.connection.from_arrow(pa.Table.from_batches([block]))
                    rows.insert_into(f"replacement.{name}")
        writer.execute("COMMIT")


def _release_unused_space(store: Store, path: Path) -> None:
    """Truncate the blocks that an unfinished transaction left after the file's last block."""
    _delete_database(_get_replacement_path(path))
    used_bytes = HEADER_BYTES + store.fetch_value(
        "SELECT total_blocks * block_size FROM pragma_database_size() WHERE database_name = 'study'"
    )
    if path.stat().st_size > used_bytes:
        os.truncate(path, used_bytes)


def _get_replacement_path(path: Path) -> Path:
    return path.resolve().with_name(f".{path.resolve().name}.new")


def _delete_database(path: Path) -> None:
    for file in path, Path(f"{path}.wal"):
        if file.exists():
            file.unlink()


def _prepare_study(store: Store, path: Path, version: int | None, progress: Progress) -> None:
    if version is None:
        schema.create_input_tables(store)
        store.insert_row("settings", **asdict(Settings()), queued_models=[])
        schema.update_schema(store, progress)
    elif version < FORMAT_VERSION:
        from morphdb.storage.migrations import migrate_study

        progress.say(f"Migrating {path} from study format {version} to {FORMAT_VERSION}.")
        migrate_study(store, version, progress)
        store.commit()
        progress.say("Migrated. All inputs and models are kept.")
    elif not schema.is_schema_current(store):
        schema.update_schema(store, progress)
        store.commit()


def _restrict_connection(store: Store, for_query: bool) -> Store:
    store.reserve_memory(READING_MEGABYTES, dim=_get_max_dim(store))
    if for_query:  # a user's query may be unable to spill to disk
        store.execute("RESET memory_limit")
    store.execute("SET enable_external_access = false; SET lock_configuration = true")
    return store


@contextmanager
def _attach_study(path: Path, options: str) -> Iterator[Store]:
    config: dict = {
        "temp_directory": str(Path(tempfile.gettempdir(), f"morphdb-{os.urandom(8).hex()}")),
        "threads": min(4, os.cpu_count() or 1),  # each thread takes a share of the memory limit
        "autoinstall_known_extensions": False,
        "python_enable_replacements": False,
    }
    with duckdb.connect(config=config) as connection:
        store = Store(connection)
        store.reserve_memory()
        store.execute("SET enable_progress_bar = false")
        # TYPE stops DuckDB from opening a CSV or SQLite file as a database.
        path_literal = quote_literal(str(path.resolve()))
        store.execute(f"ATTACH {path_literal} AS study (TYPE duckdb, {options}); USE study")
        yield store


def _read_format_version(store: Store, path: Path) -> int | None:
    """Return the format version, or None for the empty database that a killed ingest can leave."""
    tables = store.fetch_column(
        "SELECT table_name FROM information_schema.tables WHERE table_catalog = 'study'"
    )
    if not tables:
        return None
    if "morphdb_format" not in tables:
        raise MorphDBError(
            f"{path} is a DuckDB database, but not a morphdb study. The file was not modified; "
            "choose another --db."
        )
    version = store.fetch_value("SELECT version FROM morphdb_format")
    if version not in range(1, FORMAT_VERSION + 1):
        raise MorphDBError(
            f"{path} has study format {version}, and this morphdb reads formats up to "
            f"{FORMAT_VERSION}. Upgrade morphdb to open the study."
        )
    return version


def _get_max_dim(store: Store) -> int:
    return store.fetch_value("SELECT max(dim) FROM models") or 0
