"""The encoder of fastText's `.bin` files, compared with gensim."""

import gzip
import shutil
import zipfile
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from gensim.models.fasttext import load_facebook_vectors
from gensim.test.utils import datapath
from support.encoders import encode_words, read_encoder_spec

from morphdb.errors import MorphDBError

UNSEEN_WORDS = ["unwalkedness", "Häuser", "хозяйками", "a b", "q"]
load_reference_vectors = cache(load_facebook_vectors)


@pytest.mark.parametrize("name", ["lee_fasttext.bin", "crime-and-punishment.bin"])
@pytest.mark.parametrize("suffix", ["", ".gz", ".zip"])
def test_encode_words_matches_gensim(tmp_path, name, suffix):
    content, path = Path(datapath(name)).read_bytes(), tmp_path / f"{name}{suffix}"
    if suffix == ".zip":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr(name, content)
    else:
        path.write_bytes(gzip.compress(content, 1) if suffix else content)
    expected = load_reference_vectors(datapath(name))
    words = [*UNSEEN_WORDS, expected.index_to_key[5]]
    actual = encode_words(read_encoder_spec(path), words).get_matrix("vectors", words)
    np.testing.assert_allclose(actual, expected[words], atol=1e-6)


def test_encode_words_rejects_modified_or_deleted_file(tmp_path):
    path = Path(shutil.copy(datapath("crime-and-punishment.bin"), tmp_path))
    spec = read_encoder_spec(path)
    path.write_bytes(path.read_bytes() + b"\0")
    with pytest.raises(MorphDBError, match="has changed"):
        encode_words(spec, UNSEEN_WORDS)
    path.unlink()
    with pytest.raises(MorphDBError, match="no longer exists"):
        encode_words(spec, UNSEEN_WORDS)


def test_encoder_skips_invalid_words_and_has_no_untrained_baseline():
    spec = read_encoder_spec(datapath("lee_fasttext_new.bin"))
    encoded = encode_words(spec, ["government", "", "\ud800"], ["vectors"])
    assert list(encoded.vectors["vectors"]) == ["government"]
    assert spec.twin is None
