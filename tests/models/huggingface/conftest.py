import gc
import shutil
from functools import cache

import pytest
from support.transformer_families import save_checkpoint


@pytest.fixture(scope="session")
def get_checkpoint(tmp_path_factory):
    """A function from a model family to its shared checkpoint, which tests must not modify."""
    pytest.importorskip("sentence_transformers")
    pytest.importorskip("torch").set_num_threads(1)  # for tiny models, threads only add contention
    gc.freeze()  # each deleted encoder triggers a collection, which would traverse these libraries
    return cache(lambda family: save_checkpoint(tmp_path_factory.mktemp(family), family))


@pytest.fixture
def bert_copy(get_checkpoint, tmp_path):
    return shutil.copytree(get_checkpoint("bert"), tmp_path / "bert")
