"""Cached downloads of files and repositories from GitHub, and messages for network errors."""

import os
import tarfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from morphdb.compression import READ_ERRORS
from morphdb.errors import MorphDBError
from morphdb.filesystem import get_cache_directory
from morphdb.progress import Progress

TIMEOUT_SECONDS = 30
COMMIT_FILE = ".commit"

GOOGLE_LIST = (
    "first20hours/google-10000-english/raw/d0736d492489198e4f9d650c7ab4143bc14c1e9e/"
    "google-10000-english.txt"
)
GOOGLE_LIST_SHA256 = "9c965d384526facc59260e94f8ccff1582633fa385004abe1455ed457062acbc"

# Each model is one file. The MD5 checksums are those of gensim-data's list.json.
GENSIM_MODELS = {
    "conceptnet-numberbatch-17-06-300": "fd642d457adcd0ea94da0cd21b150847",
    "fasttext-wiki-news-subwords-300": "de2bb3a20c46ce65c9c131e1ad9a77af",
    "glove-twitter-25": "50db0211d7e7a2dcd362c6b774762793",
    "glove-twitter-50": "c168f18641f8c8a00fe30984c4799b2b",
    "glove-twitter-100": "b04f7bed38756d64cf55b58ce7e97b15",
    "glove-twitter-200": "e52e8392d1860b95d5308a525817d8f9",
    "glove-wiki-gigaword-50": "c289bc5d7f2f02c6dc9f2f9b67641813",
    "glove-wiki-gigaword-100": "40ec481866001177b8cd4cb0df92924f",
    "glove-wiki-gigaword-200": "59652db361b7a87ee73834a6c391dfc1",
    "glove-wiki-gigaword-300": "29e9329ac2241937d55b852e8284e89b",
    "word2vec-google-news-300": "a5e5354d40acb95f9ec66d5977d140ef",
    "word2vec-ruscorpora-300": "9bdebdc8ae6d17d20839dd9b5af10bc4",
}


def download_google_word_list(progress: Progress) -> Path:
    """Return the cached path of the 10,000 words that the paper used."""
    path = get_cache_directory("words") / "google-10000-english.txt"
    remedy = f"add --vocabulary path/to/{path.name}"
    _download_file(GOOGLE_LIST, path, GOOGLE_LIST_SHA256, path.stem, remedy, progress)
    return path


def download_gensim_model(name: str, progress: Progress) -> Path:
    """Return the cached path of a gensim-data model. A copy in gensim's cache is preferred."""
    gensim_cache = Path(os.environ.get("GENSIM_DATA_DIR") or Path.home() / "gensim-data")
    if (path := gensim_cache / name / f"{name}.gz").exists():
        return path
    path = get_cache_directory("gensim-data") / f"{name}.gz"
    if not path.exists():  # pooch would otherwise hash gigabytes on every call
        url_path = f"piskvorky/gensim-data/releases/download/{name}/{name}.gz"
        remedy = f"pass its path: ingest {name}=path/to/file"
        _download_file(url_path, path, f"md5:{GENSIM_MODELS[name]}", name, remedy, progress)
    return path


def download_repository(repository: str, revision: str, progress: Progress) -> tuple[Path, str]:
    """Return the cached directory of OWNER/NAME at `revision`, and its commit ("" if unknown)."""
    directory = get_cache_directory(f"repositories/{repository}") / revision
    if not directory.exists():
        url_path = f"{repository}/archive/{revision}.tar.gz"
        try:
            with TemporaryDirectory(dir=directory.parent) as temporary:
                tar_path, extracted = Path(temporary, "archive"), Path(temporary, "files")
                _download_file(url_path, tar_path, None, repository, "pass its directory", progress)
                with tarfile.open(tar_path) as archive:
                    archive.extractall(extracted, filter="data")
                    commit = archive.pax_headers.get("comment", "")  # written by `git archive`
                [root] = extracted.iterdir()
                (root / COMMIT_FILE).write_text(commit)
                root.rename(directory)
        except (*READ_ERRORS, tarfile.TarError, ValueError) as error:
            if not directory.exists():  # a concurrent process may have created it
                raise MorphDBError(
                    f"Can't extract {url_path} in {directory.parent} ({error}). Check the free "
                    "disk space and retry, or pass the directory of a clone."
                ) from error
        finally:
            with suppress(OSError):
                directory.parent.rmdir()  # succeeds only if empty, as after a mistyped name
    return directory, (directory / COMMIT_FILE).read_text()


def _download_file(
    url_path: str, path: Path, checksum: str | None, name: str, remedy: str, progress: Progress
) -> None:
    """Download `url_path` to `path`. `remedy` tells the user how to pass a local copy instead."""
    import pooch
    import requests

    url = f"{os.environ.get('MORPHDB_GITHUB_URL', 'https://github.com').rstrip('/')}/{url_path}"
    progress_bar = _ProgressAdapter(name, progress)
    downloader = pooch.HTTPDownloader(progress_bar, chunk_size=1 << 20, timeout=TIMEOUT_SECONDS)

    def run_downloader(*args: object) -> None:
        progress.say(f"Fetching {name} from {url}")
        downloader(*args)

    pooch.get_logger().setLevel("WARNING")
    hint = f"To use a local copy, {remedy}"
    try:
        pooch.retrieve(url, checksum, path.name, path.parent, downloader=run_downloader)
    except requests.RequestException as error:
        advice = describe_network_error(error, timeout_seconds=TIMEOUT_SECONDS)
        raise MorphDBError(f"Can't download {url}: {advice} {hint}") from error
    except ValueError as error:
        raise MorphDBError(f"{url} does not match the expected checksum. Retry. {hint}") from error
    except OSError as error:
        raise MorphDBError(
            f"Can't write {path}: {error.strerror}. Set MORPHDB_CACHE to a directory with free "
            "disk space."
        ) from error


def find_root_cause(error: BaseException) -> BaseException:
    """Return the first error in the chain of causes with an HTTP status, or else the innermost."""
    # requests passes the cause as an argument and does not set `__cause__`.
    causes = [cause for cause in (error.__cause__, *error.args) if isinstance(cause, BaseException)]
    return error if _get_http_status(error) or not causes else find_root_cause(causes[0])


def describe_network_error(
    error: BaseException,
    *,
    advice_by_status: Mapping[int, str] | None = None,
    timeout_seconds: float | None = None,
) -> str:
    """Return the cause of a failed request and its remedy, as the end of an error message.

    `advice_by_status` overrides the text for an HTTP status, which replaces any `{status}` in it.
    """
    error = find_root_cause(error)
    status = _get_http_status(error)
    if status and advice_by_status and status in advice_by_status:
        return advice_by_status[status].replace("{status}", str(status))
    if status == 404:
        return "the URL does not exist (HTTP 404). Check the name and its letter case."
    if status:
        return f"the server refused or failed (HTTP {status}). Retry later, after a few minutes."
    cause = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
    if timeout_seconds and "timed out" in cause:
        cause = f"no response for {timeout_seconds} seconds"
    return f"{cause}. Check the network connection and the free disk space, and retry."


def _get_http_status(error: BaseException) -> int | None:
    return getattr(getattr(error, "response", None), "status_code", None)


class _ProgressAdapter:
    """The progress bar interface that pooch expects, forwarded to a `Progress` in megabytes."""

    def __init__(self, name: str, progress: Progress) -> None:
        self.task, self.progress = f"Downloading {name}", progress
        self.done = self.total = 0

    def update(self, n_bytes: int) -> None:
        self.done = min(self.done + n_bytes, self.total or self.done + n_bytes)
        self.progress.step(self.task, self.done / 1e6, self.total / 1e6 or None)

    def reset(self) -> None:
        """Do nothing: pooch calls `reset` and `close` after the last byte."""

    close = reset
