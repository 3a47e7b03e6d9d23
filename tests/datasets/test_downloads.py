import hashlib
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from morphdb.datasets import downloads
from morphdb.errors import MorphDBError
from morphdb.progress import Progress

MODEL_NAME = "word2vec-google-news-300"
MODEL_URL_PATH = f"/piskvorky/gensim-data/releases/download/{MODEL_NAME}/{MODEL_NAME}.gz"
MODEL_BYTES = b"the bytes of a model"
WORD_LIST = b"the\nof\nand\n"


@pytest.fixture
def github(github, tmp_path, monkeypatch):
    github.files |= {MODEL_URL_PATH: MODEL_BYTES, f"/{downloads.GOOGLE_LIST}": WORD_LIST}
    monkeypatch.setenv("GENSIM_DATA_DIR", str(tmp_path / "gensim"))
    monkeypatch.setitem(downloads.GENSIM_MODELS, MODEL_NAME, hashlib.md5(MODEL_BYTES).hexdigest())
    monkeypatch.setattr(downloads, "GOOGLE_LIST_SHA256", hashlib.sha256(WORD_LIST).hexdigest())
    return github


def test_download_gensim_model_requests_once_and_prints_nothing(github, capfd):
    progress = Mock(Progress)
    for _ in range(2):
        assert downloads.download_gensim_model(MODEL_NAME, progress).read_bytes() == MODEL_BYTES
    assert github.requested_paths == [MODEL_URL_PATH]
    assert MODEL_NAME in progress.say.call_args.args[0]
    assert progress.step.call_args.args[0] == f"Downloading {MODEL_NAME}"
    assert capfd.readouterr() == ("", "")


def test_download_gensim_model_prefers_gensim_cache(github, write_file):
    path = write_file(MODEL_BYTES, f"gensim/{MODEL_NAME}/{MODEL_NAME}.gz")
    assert downloads.download_gensim_model(MODEL_NAME, Progress()) == path
    assert github.requested_paths == []


def test_download_google_word_list_caches_and_verifies_checksum(github):
    path = downloads.download_google_word_list(Progress())
    assert downloads.download_google_word_list(Progress()).read_bytes() == WORD_LIST
    assert len(github.requested_paths) == 1
    path.write_text("corrupt")
    assert downloads.download_google_word_list(Progress()).read_bytes() == WORD_LIST


@pytest.mark.parametrize(
    ("failure", "cause"),
    [("modified", "checksum"), ("truncated", "network"), ("offline", "network")],
)
def test_download_failure_names_remedy_and_leaves_no_files(github, tmp_path, failure, cause):
    github.truncates = failure == "truncated"
    if failure == "modified":
        github.files = dict.fromkeys(github.files, b"<html>")
    if failure == "offline":
        github.shutdown()
        github.server_close()
    with pytest.raises(MorphDBError, match=f"{cause}.*--vocabulary path/to/"):
        downloads.download_google_word_list(Progress())
    with pytest.raises(MorphDBError, match=f"{cause}.*ingest {MODEL_NAME}=path/to/file"):
        downloads.download_gensim_model(MODEL_NAME, Progress())
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


@pytest.mark.parametrize(
    ("status", "expected"),
    [
        (403, "no access (403)."),
        (404, "letter case."),
        (503, "(HTTP 503). Retry later"),
        (None, "reset. Check the network"),
    ],
)
def test_describe_network_error_uses_root_cause(status, expected):
    cause, error = OSError("Connection reset."), RuntimeError("wrapper")
    cause.response, error.__cause__ = SimpleNamespace(status_code=status), cause
    advice_by_status = {403: "no access ({status})."}
    assert expected in downloads.describe_network_error(error, advice_by_status=advice_by_status)
