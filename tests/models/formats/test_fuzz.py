"""Fuzz tests: a corrupt file must produce valid batches or a MorphDBError.

For a longer run, set MORPHDB_FUZZ_ROUNDS.
"""

import gzip
import io
import os
import random
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from gensim.test.utils import datapath
from support.checkpoint_files import (
    EMBEDDING_MATRIX,
    make_bert_files,
    serialize_tensors,
    write_files,
)
from support.vector_files import MATRIX, WORDS, format_binary, format_text, read_model

from morphdb.datasets.orthography import normalize_nfc
from morphdb.errors import MorphDBError

ROUNDS = int(os.environ.get("MORPHDB_FUZZ_ROUNDS", 100))
INSERTIONS = [
    *[b" ", b"\n", b"\r", b"\t", b"\0", b"\xff", b"\xff" * 4, b"\xef\xbb\xbf", b"\xcc\x81"],
    *[b"nan", b"inf", b"-", b"0", b"9" * 20, b"e99", b'"', b",", b"[", b"{}", b"null"],
]


def make_zip() -> bytes:
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr(zipfile.ZipInfo("m.txt"), format_text(), zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def make_parquet() -> bytes:
    pl.DataFrame({"word": WORDS, "vector": MATRIX}).write_parquet(buffer := io.BytesIO())
    return buffer.getvalue()


CHECKPOINT_FILES = make_bert_files() | {
    "model.safetensors": serialize_tensors({"wte.weight": EMBEDDING_MATRIX})
}
SEED_FILES = {
    "m.vec": format_text(),
    "m.txt": format_text(header=False),
    "m.csv": b'"","word","V1","V2"\n"1","a,""b",0.5,1\n"2","c",-2,3.25\n"3","d",4e-3,5\n',
    "m.bin": format_binary(),
    "m.w2v": format_binary(end=b""),
    "m.gz": gzip.compress(format_text(), mtime=0),
    "m.zip": make_zip(),
    "m.parquet": make_parquet(),
    "fasttext.bin": Path(datapath("toy-model.bin")).read_bytes(),
    **CHECKPOINT_FILES,
}


def apply_mutations(content: bytes, rng: random.Random) -> bytes:
    for _ in range(rng.randint(1, 3)):
        # Half of the mutations target the first 100 bytes, which contain the headers.
        start = rng.randint(0, rng.choice([len(content), min(len(content), 100)]))
        inserted = rng.choice([b"", rng.randbytes(1), rng.choice(INSERTIONS), content[:start]])
        removed_count = rng.choice(
            [0, 1, len(inserted), len(inserted), rng.randint(0, len(content))]
        )
        content = content[:start] + inserted + content[start + removed_count :]
    return content


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", SEED_FILES)
def test_corrupt_file_yields_valid_rows_or_morphdb_error(tmp_path, name):
    rng = random.Random(name)
    spec = write_files(tmp_path, CHECKPOINT_FILES) if name in CHECKPOINT_FILES else tmp_path / name
    rejected_count = 0
    for _ in range(ROUNDS):
        (tmp_path / name).write_bytes(apply_mutations(SEED_FILES[name], rng))
        try:
            model = read_model(spec)
        except MorphDBError:
            rejected_count += 1
            continue
        assert len({normalize_nfc(word).encode() for word in model.words}) == len(model.vectors)
        assert np.isfinite(model.vectors).all()
        assert model.vectors.any(axis=1).all()
    assert 0 < rejected_count < ROUNDS
