import gc
import os
from importlib.util import find_spec

import pytest
from hypothesis import HealthCheck, settings

# The tests run in one process for each core, on small arrays, so more threads only compete.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_configure():
    if not find_spec("gensim"):
        raise pytest.UsageError("The tests need gensim: python -m morphdb.install_gensim")


def pytest_collection_finish():
    gc.freeze()  # otherwise each full collection traverses every imported library
    gc.set_threshold(100_000)


def pytest_unconfigure():
    gc.unfreeze()  # torch's GPU build would report the frozen objects as leaks


@pytest.fixture(scope="session")
def shared_study(tmp_path_factory):
    """A study of the synthetic models m0 and m1, built once. Tests must not modify it."""
    from support.synthetic import create_study

    return create_study(tmp_path_factory.mktemp("shared") / "study.duckdb", seeds=(0, 1))


@pytest.fixture
def study_copy(shared_study, tmp_path):
    """A copy of `shared_study` that the test may modify."""
    from support.synthetic import copy_study

    return copy_study(shared_study, tmp_path / "study.duckdb")
