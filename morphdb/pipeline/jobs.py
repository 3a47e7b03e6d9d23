"""A job is one cached unit of work. Its scope names the inputs that its results belong to.

The field names of a scope are columns of the table `runs`, and are hashed into the job's key.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING

from morphdb.filesystem import compute_digest

if TYPE_CHECKING:
    import polars as pl

# Increment when a model's words are matched differently, which affects every analysis.
MATCHING_VERSION = 1


@dataclass(frozen=True)
class Scope:
    """The base class of scopes."""


@dataclass(frozen=True)
class EncoderScope(Scope):
    dataset: str  # the encoder's ID


@dataclass(frozen=True)
class LanguageScope(Scope):
    language: str


@dataclass(frozen=True)
class PairSetScope(LanguageScope):
    pair_set: str


@dataclass(frozen=True)
class LexiconScope(LanguageScope):
    lexicon: str


@dataclass(frozen=True)
class ModelScope(LanguageScope):
    model: str


@dataclass(frozen=True)
class ModelPairSetScope(ModelScope):
    pair_set: str


@dataclass(frozen=True)
class ModelLexiconScope(ModelScope):
    lexicon: str


@dataclass(frozen=True)
class ModelDatasetScope(ModelScope):
    dataset: str


@dataclass(frozen=True)
class Job[S: Scope]:
    task: str
    key: str
    scope: S

    @classmethod
    def from_inputs(cls, task: str, version: int, scope: S, *inputs: object) -> Job[S]:
        """Return the job whose key hashes `inputs`: every value that its results depend on."""
        names = sorted(asdict(scope).items())
        return cls(task, compute_digest(task, version, MATCHING_VERSION, names, inputs)[:20], scope)


@dataclass(frozen=True)
class JobResult:
    """The rows that a job computed, by table name. The runner adds the scope's columns."""

    job: Job
    tables: Mapping[str, pl.DataFrame] = field(default_factory=dict)
    warning: str | None = None  # stored with the run, and shown by `status`
    fingerprint: str | None = None  # a hash of the result, for the keys of dependent jobs
