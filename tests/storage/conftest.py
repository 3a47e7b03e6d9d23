import pytest
from support.synthetic import RecordingProgress

from morphdb.storage.connection import open_for_write
from morphdb.storage.study import Study


@pytest.fixture
def study(tmp_path):
    """An empty study in an open transaction. No analysis runs on it."""
    progress = RecordingProgress()
    with open_for_write(tmp_path / "study.duckdb", progress) as store:
        yield Study(store, progress)
