"""Small studies with known results, and an offline browser."""

import os
import shutil
from contextlib import contextmanager

import numpy as np
import polars as pl
import pytest
from support.layers import accept_model_sources
from support.synthetic import copy_study, make_pairs

from morphdb import Database

N_ROOTS, DIM = 24, 32
SPECIAL_TEXTS = [
    "</script><b>x",
    "<!--<script>",
    "bell\x07\x1b",
    "back\\",
    "a.b[0]'\"",
    "__proto__",
    "{{7*7}}",
    "слово",
    "单词",
    "\u202eكلمة\uffff",
]


def make_suffix_model(roots, suffixes, *, scale=1.0, seed=0):
    """Return (words, vectors). `suffixes` maps each suffix to (pair count, offset scale)."""
    rng = np.random.default_rng(seed)
    root_vectors = rng.normal(size=(len(roots), DIM))
    words, blocks = list(roots), [root_vectors]
    for suffix, (pair_count, offset_scale) in suffixes.items():
        words += [root + suffix for root in roots[:pair_count]]
        vectors = rng.normal(size=(pair_count, DIM))
        if offset_scale:  # otherwise the derived words are independent of their roots
            vectors = root_vectors[:pair_count] + offset_scale * rng.normal(size=DIM) + vectors / 5
        blocks.append(vectors)
    return words, (np.concatenate(blocks) * scale).astype(np.float32)


def make_suffix_pairs(roots, suffixes, get_relation_name="-{}".format):
    rows = [
        (get_relation_name(suffix), root, root + suffix)
        for suffix, (pair_count, _) in suffixes.items()
        for root in roots[:pair_count]
    ]
    return make_pairs(*rows)


@pytest.fixture(scope="module", autouse=True)
def isolate_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MORPHDB_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="module", autouse=True)
def enable_model_sources():
    """Let `ingest` accept the models that `support.layers` creates."""
    with accept_model_sources():
        yield


@pytest.fixture(scope="session")
def toy_study(tmp_path_factory):
    """`scaled` has long vectors and `partial` lacks -ly. -ed is a direction and -ish is noise."""
    roots = [f"root{index}" for index in range(N_ROOTS)]
    suffixes = {"ed": (24, 2), "ish": (20, 0), "s": (12, 0.01), "ly": (5, 1), "th": (1, 1)}
    without_ly = {suffix: size for suffix, size in suffixes.items() if suffix != "ly"}
    models = {
        "unit": make_suffix_model(roots, suffixes),
        "scaled": make_suffix_model(roots, suffixes, scale=60, seed=1),
        "partial": make_suffix_model(roots, without_ly, seed=2),
    }
    tags = [(root, "VERB") for root in roots] + [(f"{root}ed", "VERB|Tense=Past") for root in roots]
    db = Database(tmp_path_factory.mktemp("study") / "study.duckdb")
    db.ingest(
        models,
        vocabulary=models["unit"][0],
        rule="none",
        pairs={"toy": make_suffix_pairs(roots, suffixes)},
        lexicons={"forms": pl.DataFrame(tags, ["word", "tag"], orient="row")},
    )
    return db


@pytest.fixture
def toy_study_copy(toy_study, tmp_path):
    return copy_study(toy_study, tmp_path / "copy.duckdb")


@pytest.fixture(scope="session")
def special_text_study(tmp_path_factory):
    """A study whose words, relations, tags and input names all need escaping in HTML or SVG."""
    texts = SPECIAL_TEXTS
    suffixes = {suffix: (len(texts), 1 + index / 4) for index, suffix in enumerate("abcdefghij")}
    names = dict(zip(suffixes, texts, strict=True))
    models = {
        name: make_suffix_model(texts, suffixes, seed=seed)
        for seed, name in enumerate(texts[:1] + texts[3:6])
    }
    tags = [(root + suffix, names[suffix]) for root in texts for suffix in "abcd"]
    db = Database(tmp_path_factory.mktemp("special") / "special.duckdb")
    db.ingest(
        models,
        language="en",
        vocabulary=models[texts[0]][0],
        rule="none",
        pairs={texts[0]: make_suffix_pairs(texts, suffixes, names.get)},
        lexicons={texts[0]: pl.DataFrame(tags, ["word", "tag"], orient="row")},
    )
    return db


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("No chromium on PATH.")
    from playwright.sync_api import sync_playwright

    flags = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=path, args=flags)
        yield chromium
        chromium.close()


@pytest.fixture
def open_page(browser):
    """A context manager that opens a file, and fails if the page logs or requests anything."""

    @contextmanager
    def open_file(path):
        page = browser.new_page(offline=True, viewport={"width": 1300, "height": 900})
        page.set_default_timeout(15_000)
        messages, urls = [], []
        page.on("console", lambda message: messages.append(message.text))
        page.on("pageerror", lambda error: messages.append(str(error)))
        page.on("request", lambda request: urls.append(request.url))
        try:
            page.goto(path.as_uri())
            yield page
        finally:
            page.close()
        assert messages == []
        assert urls == [path.as_uri()]

    return open_file
