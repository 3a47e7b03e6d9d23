"""Downloads of the files of one commit from the Hugging Face hub."""

import os
import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO
from urllib.parse import quote

from morphdb.datasets.downloads import describe_network_error, find_root_cause
from morphdb.errors import MorphDBError
from morphdb.filesystem import get_cache_directory, write_atomically

HUB_SPEC = re.compile(
    r"hf:(?P<repository>(?:\w[\w.-]*/)?(?P<name>\w[\w.-]*))"
    r"(?:@(?P<revision>\w[\w.-]*(?:/\w[\w.-]*)*))?",
    re.ASCII,
)
MAX_TIMEOUT_SECONDS = 2**31 // 1000  # a larger value, set to mean no timeout, overflows the client
ADVICE_BY_STATUS = dict.fromkeys(
    (401, 403, 404),
    "the model does not exist, or access is denied (HTTP {status}). Check the name; for a private "
    "model, set HF_TOKEN.",
) | {429: "too many requests. Wait a few minutes and retry; HF_TOKEN raises the rate limit."}
type FileOpener = Callable[[str], IO[bytes]]  # takes a file name; may raise FileNotFoundError


@dataclass(frozen=True)
class Repository:
    repo_id: str  # ORG/NAME
    name: str
    revision: str  # a branch, tag or commit

    @classmethod
    def from_spec(cls, spec: str) -> Repository:
        if not (match := HUB_SPEC.fullmatch(spec)):
            raise MorphDBError(
                f"{spec!r} is not a hub model's name. Write hf:ORG/NAME, as in "
                "hf:google-bert/bert-base-uncased."
            )
        return cls(match["repository"], match["name"], match["revision"] or "main")

    @property
    def cache_directory(self) -> Path:
        """The directory with one subdirectory per commit and one `.commit` file per revision."""
        return get_cache_directory(f"hub/{self.repo_id.replace('/', '--')}")

    def resolve_commit(self, patterns: Sequence[str]) -> str:
        """Return the cached commit of `revision`. On first use, download the files `patterns`."""
        commit_file = self.cache_directory / f"{quote(self.revision, safe='')}.commit"
        commit = commit_file.read_text("latin-1") if commit_file.exists() else ""
        if not re.fullmatch("[0-9a-f]{40}", commit):
            commit = self.cache_files(self.revision, patterns).name
            with write_atomically(commit_file) as temporary_path:
                temporary_path.write_text(commit)
        return commit

    def cache_files(self, revision: str, patterns: Sequence[str]) -> Path:
        """Download the matching files, copy them to `cache_directory` and return the snapshot."""
        snapshot = self.download_files(revision, patterns)
        for file in [file for pattern in patterns for file in snapshot.glob(pattern)]:
            path = "hub" / Path(self.cache_directory.name) / file.relative_to(snapshot.parent)
            with write_atomically(get_cache_directory(str(path.parent)) / file.name) as copy:
                shutil.copyfile(file, copy)
        return snapshot

    def download_files(self, revision: str, patterns: Sequence[str]) -> Path:
        """Return the snapshot directory in Hugging Face's cache, which also works offline."""
        from huggingface_hub import snapshot_download

        with self._translate_hub_errors():
            endpoint = os.environ.get("HF_ENDPOINT")
            snapshot = snapshot_download(
                self.repo_id, revision=revision, allow_patterns=list(patterns), endpoint=endpoint
            )
        return Path(snapshot)

    @contextmanager
    def open_remote_directory(self, commit: str, directory: Path) -> Iterator[FileOpener]:
        """Yield an opener of the files in `directory`. Each read is one HTTP range request."""
        from huggingface_hub import HfFileSystem

        hub = HfFileSystem(endpoint=os.environ.get("HF_ENDPOINT"), skip_instance_cache=True)

        def open_file(name: str) -> IO[bytes]:
            with self._translate_hub_errors(FileNotFoundError):
                path = f"{self.repo_id}@{commit}/{(directory / name).as_posix()}"
                return hub.open(path, cache_type="none")

        with self._translate_hub_errors():
            yield open_file

    @contextmanager
    def _translate_hub_errors(self, *expected_types: type[Exception]) -> Iterator[None]:
        """Hide the client's progress bars, and convert its errors other than `expected_types`."""
        from huggingface_hub import constants, utils

        constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, MAX_TIMEOUT_SECONDS)
        has_bars = not utils.are_progress_bars_disabled()
        if hides_bars := has_bars and "HF_HUB_DISABLE_PROGRESS_BARS" not in os.environ:
            utils.disable_progress_bars()
        try:
            yield
        except MorphDBError:
            raise
        except Exception as error:  # the client's HTTP library differs between versions
            if isinstance(error, expected_types) and not error.__cause__:
                raise
            raise MorphDBError(
                f"Can't download {self.repo_id} from Hugging Face: {self._describe_error(error)} "
                "To use a local copy, pass its path: ingest path/to/model"
            ) from error
        finally:
            if hides_bars:
                utils.enable_progress_bars()

    def _describe_error(self, error: Exception) -> str:
        from huggingface_hub import constants, errors

        if constants.HF_HUB_OFFLINE:
            return "HF_HUB_OFFLINE is set, and the model is not cached. Unset the variable."
        if isinstance(cause := find_root_cause(error), errors.GatedRepoError):
            return (
                f"the model is gated. Accept its terms at https://huggingface.co/{self.repo_id}, "
                "and set HF_TOKEN to a token of that account."
            )
        if isinstance(cause, errors.RevisionNotFoundError):
            return "the revision does not exist. Check the branch, tag or commit after the @."
        return describe_network_error(error, advice_by_status=ADVICE_BY_STATUS)
