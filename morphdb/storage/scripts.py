"""The SQL files of the directory sql/, which a wheel contains inside the package."""

from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).parent.parent
SQL_DIRECTORY = _PACKAGE / "sql" if (_PACKAGE / "sql").is_dir() else _PACKAGE.parent / "sql"


def load_scripts(pattern: str) -> dict[str, str]:
    """Return the text of each file that matches the glob `pattern`, by the file's stem."""
    return _read_scripts(SQL_DIRECTORY, pattern)


def load_query(name: str) -> str:
    """Return the text of sql/queries/`name`.sql."""
    return load_scripts(f"queries/{name}.sql")[name]


@cache
def _read_scripts(directory: Path, pattern: str) -> dict[str, str]:
    return {file.stem: file.read_text("utf-8") for file in sorted(directory.glob(pattern))}
