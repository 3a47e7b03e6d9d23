"""The real Hugging Face client, run against a mock hub on the loopback interface."""

import json
import re
import shutil
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants, snapshot_download
from support.checkpoint_files import (
    BERT_VECTORS,
    BERT_WORDS,
    EMBEDDING_MATRIX,
    make_bert_files,
    serialize_tensors,
)
from support.encoders import assert_vectors_close, encode_words, read_metadata
from support.synthetic import RecordingProgress
from support.tokenizer_files import write_tokenizer_files
from support.vector_files import get_read_error, read_model

from morphdb.errors import MorphDBError
from morphdb.models.discovery import find_models, resolve_stored_source
from morphdb.models.huggingface import tensors
from morphdb.models.huggingface.checkpoint import Checkpoint

FIRST_COMMIT, SECOND_COMMIT = "a" * 40, "b" * 40
BERT_FILES = make_bert_files()
WALKED_VECTOR = EMBEDDING_MATRIX[2:4].mean(axis=0).tolist()


class MockHub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), MockHubHandler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files = {}  # by URL path
        self.responses = []  # (URL path, body size) of each GET
        self.error = None  # (status, X-Error-Code) for every request

    def add_commit(self, commit, files, revision="main"):
        tree = [{"type": "file", "path": n, "size": len(c), "oid": "0"} for n, c in files.items()]
        info = json.dumps({"id": "org/tiny", "sha": commit}).encode()
        for name in revision, commit:
            self.files[f"/api/models/org/tiny/revision/{name}"] = info
        self.files[f"/api/models/org/tiny/tree/{commit}"] = json.dumps(tree).encode()
        self.files |= {f"/org/tiny/resolve/{commit}/{name}": data for name, data in files.items()}

    def stop(self):
        self.shutdown()
        self.server_close()


class MockHubHandler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        body, commit = self.server.files[self.path], self.path.split("/")[4]
        etag = f'"{abs(hash(body))}"'
        self.write_headers(200, len(body), {"ETag": etag, "X-Repo-Commit": commit})

    def do_GET(self):
        path = self.path.partition("?")[0]
        if self.server.error or path not in self.server.files:
            status, code = self.server.error or (404, "RepoNotFound")
            self.write_headers(status, 0, {"X-Error-Code": code})
            body = b""
        else:
            body = self.server.files[path]
            if bounds := re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("range", "")):
                body = body[int(bounds[1]) : int(bounds[2]) + 1]
            self.write_headers(206 if bounds else 200, len(body), {})
        self.server.responses.append((path, len(body)))
        self.wfile.write(body)

    def write_headers(self, status, size, headers):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": str(size)}).items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A mock hub that serves org/tiny. A connection to any other address fails the test."""
    server, get_address_info = MockHub(), socket.getaddrinfo

    def resolve_mock_address(host, port, *arguments, **options):
        if (host, port) != server.server_address:
            pytest.fail(f"The test tried to connect to {host}:{port}.")
        return get_address_info(host, port, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", resolve_mock_address)
    monkeypatch.setattr("time.sleep", lambda seconds: None)  # between the client's retries
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("HF_ENDPOINT", server.url)
    monkeypatch.setenv("MORPHDB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "huggingface"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    server.add_commit(FIRST_COMMIT, BERT_FILES | {"pytorch_model.bin": b"x", "modeling.py": b"x"})
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield server
    server.stop()


def encode_walked(metadata):
    return encode_words(metadata.encoder, ["walked"]).vectors["vectors"]["walked"].tolist()


def delete_caches(tmp_path):
    for name in "cache", "huggingface":
        shutil.rmtree(tmp_path / name)


def test_only_input_embedding_matrix_is_downloaded_and_cached(hub, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(tensors, "RANGE_BYTES", 48)
    progress = RecordingProgress()
    assert read_model("hf:org/tiny", progress, limit=1).words == BERT_WORDS[:1]
    assert "org/tiny" in progress.messages[0]
    assert sum(size for _, size in hub.responses) < len(BERT_FILES["model.safetensors"]) / 100
    assert not [path for path, _ in hub.responses if path.endswith((".bin", ".py"))]
    hub.stop()
    shutil.rmtree(tmp_path / "huggingface")
    model = read_model("hf:org/tiny", progress)
    model.assert_equal(BERT_WORDS, BERT_VECTORS)
    assert encode_walked(model.metadata) == WALKED_VECTOR
    assert len(progress.messages) == 1
    assert capsys.readouterr() == ("", "")


def test_stored_spec_keeps_its_commit_after_hub_update(hub, tmp_path):
    first = read_model("hf:org/tiny").metadata
    weights = serialize_tensors({"wte.weight": -EMBEDDING_MATRIX})
    hub.add_commit(SECOND_COMMIT, BERT_FILES | {"model.safetensors": weights})
    delete_caches(tmp_path)
    second = read_model("hf:org/tiny").metadata
    assert (first.revision, second.revision) == (FIRST_COMMIT, SECOND_COMMIT)
    assert encode_walked(first) == WALKED_VECTOR == [-value for value in encode_walked(second)]
    shutil.rmtree(tmp_path / "cache")
    hub.stop()
    with pytest.raises(MorphDBError, match=r"org/tiny.*network"):
        encode_walked(first)


def test_cached_layers_need_no_requests(hub, get_checkpoint, tmp_path):
    files = {file.name: file.read_bytes() for file in get_checkpoint("bert").iterdir()}
    hub.add_commit(SECOND_COMMIT, files)
    source = find_models("hf:org/tiny", layers="all")["@2"]
    spec = read_metadata(source).encoder
    assert not [path for path, _ in hub.responses if path.endswith(".safetensors")]
    expected = encode_words(spec, ["walked"], ["2"]).get_matrix("2", ["walked"])
    hub.responses.clear()
    assert find_models("hf:org/tiny", layers="all")["@2"].fingerprint == source.fingerprint
    actual = encode_words(spec, ["walked"], ["2"]).get_matrix("2", ["walked"])
    assert_vectors_close(actual, expected)
    assert read_model("hf:org/tiny").words[0] == "walk"
    assert hub.responses == []
    hub.stop()
    delete_caches(tmp_path)
    assert resolve_stored_source(source.source, spec).fingerprint == source.fingerprint
    with pytest.raises(MorphDBError, match="network connection"):
        encode_words(spec, ["walked"], ["2"])


@pytest.mark.parametrize("has_safetensors", [True, False])
def test_layers_download_pickle_only_without_safetensors(hub, has_safetensors):
    extra_names = {"spm.model", "bpe.codes", "preprocessor_config.json", "2_Dense/config.json"}
    names = extra_names | {"pytorch_model.bin", "2_Dense/pytorch_model.bin", "config.json"}
    names |= {"model.safetensors"} if has_safetensors else set()
    unused_names = {"modeling.py", "training_args.bin", "original/tokenizer.model", "tf_model.h5"}
    hub.add_commit(SECOND_COMMIT, {name: name.encode() for name in names | unused_names})
    snapshot = Checkpoint.from_source("hf:org/tiny").fetch_all_files()
    downloaded = {str(path.relative_to(snapshot)) for path in snapshot.rglob("*.*")}
    assert downloaded == names - ({"pytorch_model.bin"} if has_safetensors else set())


def test_revision_can_be_pull_request(hub):
    hub.add_commit(SECOND_COMMIT, BERT_FILES, "refs%2Fpr%2F7")
    assert read_model("hf:org/tiny@refs/pr/7").metadata.revision == SECOND_COMMIT
    assert read_model("hf:org/tiny").metadata.revision == FIRST_COMMIT


def test_offline_mode_uses_hugging_face_cache(hub, monkeypatch):
    snapshot_download("org/tiny", endpoint=hub.url)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    hub.responses.clear()
    read_model("hf:org/tiny").assert_equal(BERT_WORDS, BERT_VECTORS)
    assert "HF_HUB_OFFLINE is set" in get_read_error("hf:org/other")
    assert hub.responses == []


def test_corrupt_cache_error_names_directory_to_delete(hub, tmp_path):
    read_model("hf:org/tiny")
    [cached_file] = (tmp_path / "cache").rglob("*.safetensors")
    cached_file.write_bytes(cached_file.read_bytes()[:-20])
    assert f"delete {tmp_path / 'cache/hub/org--tiny'} and" in get_read_error("hf:org/tiny")


def test_truncated_download_is_not_cached(hub, tmp_path):
    path = f"/org/tiny/resolve/{FIRST_COMMIT}/model.safetensors"
    hub.files[path] = BERT_FILES["model.safetensors"][:16_400]
    assert "truncated" in get_read_error("hf:org/tiny")
    assert not list((tmp_path / "cache").rglob("*.safetensors"))
    hub.files[path] = BERT_FILES["model.safetensors"]
    read_model("hf:org/tiny").assert_equal(BERT_WORDS, BERT_VECTORS)


def test_large_timeout_does_not_overflow(hub, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 10**9)
    assert read_model("hf:org/tiny").words == BERT_WORDS


def test_pickled_matrix_and_slow_tokenizer_are_downloaded_and_cached(hub, tmp_path):
    torch = pytest.importorskip("torch")
    (directory := tmp_path / "model").mkdir()
    matrix = torch.arange(300.0).repeat(4, 1).T.half()  # row i is i, and is not contiguous
    torch.save({"wte.weight": matrix}, write_tokenizer_files(directory, "phobert") / "shard.bin")
    shards = {"wte.weight": "pytorch_model-1.bin", "mlp.weight": "pytorch_model-2.bin"}
    (directory / "shard.bin").rename(directory / shards["wte.weight"])
    files = {file.name: file.read_bytes() for file in directory.iterdir()}
    files["pytorch_model.bin.index.json"] = json.dumps({"weight_map": shards}).encode()
    hub.add_commit(SECOND_COMMIT, files | {shards["mlp.weight"]: b"x"})
    metadata = read_model("hf:org/tiny").metadata
    assert not [path for path, _ in hub.responses if path.endswith(shards["mlp.weight"])]
    hub.stop()
    shutil.rmtree(tmp_path / "huggingface")
    assert encode_walked(metadata) == [5.5] * 4  # the ids of walk@@ and ed are 5 and 6


def test_repository_without_safetensors_is_rejected(hub):
    hub.add_commit(SECOND_COMMIT, {"tokenizer.json": BERT_FILES["tokenizer.json"]})
    assert "there is no model.safetensors" in get_read_error("hf:org/tiny")


@pytest.mark.parametrize(
    ("status", "error_code", "remedy"),
    [
        (429, "", "Wait a few minutes"),
        (401, "GatedRepo", "Accept its terms at https://huggingface.co/org/tiny"),
        (401, "", "(HTTP 401). Check the name"),
        (404, "RepoNotFound", "set HF_TOKEN"),
        (404, "RevisionNotFound", "revision does not exist"),
        (503, "", "Retry later"),
    ],
)
def test_http_error_reports_matching_remedy(hub, status, error_code, remedy):
    hub.error = status, error_code
    assert remedy in get_read_error("hf:org/tiny")


def test_connection_error_suggests_local_copy(hub):
    hub.stop()
    message = get_read_error("hf:org/tiny")
    assert "network" in message
    assert "ingest path/to/model" in message
