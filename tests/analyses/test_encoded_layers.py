"""A transformer's layers through a whole study, on a tiny checkpoint with random weights."""

import shutil
from itertools import permutations

import numpy as np
import pytest
from support.encoders import assert_vectors_close
from support.synthetic import (
    dump_tables,
    make_pairs,
    make_roots,
)
from support.transformer_families import compute_reference_layers, save_checkpoint

from morphdb import Database, MorphDBError
from morphdb.analyses import encoded_words
from morphdb.models.huggingface.layer_encoder import LayerEncoder

pytestmark = pytest.mark.slow

pytest.importorskip("sentence_transformers")

ROOTS = make_roots(30)
CORPUS_ROOTS = ROOTS[:25]
MODELS = ["bert@1", "bert@1+context", "bert@output"]


def make_suffix_pairs(suffix):
    return {suffix: make_pairs(*((suffix, root, root + suffix) for root in ROOTS))}


@pytest.fixture(scope="module")
def input_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("layers")
    bert, corpus = save_checkpoint(directory / "bert", "bert"), directory / "corpus.txt"
    corpus.write_text("".join(f"the {root} {root}ed the {root}ing\n" for root in CORPUS_ROOTS))
    db = Database(directory / "s.duckdb")
    db.ingest(bert, layers="1,output", vocabulary=ROOTS, rule="none", pairs=make_suffix_pairs("ed"))
    db.ingest(bert, layers=1, contexts=corpus)
    return directory


@pytest.fixture
def db(input_directory, tmp_path):
    return Database(shutil.copy(input_directory / "s.duckdb", tmp_path))


@pytest.fixture
def encoded_batches(monkeypatch):
    """The words of each pass over a network."""
    passes, encode = [], LayerEncoder.encode_words

    def record_words(encoder, words, *arguments):
        passes.append(sorted(words))
        return encode(encoder, words, *arguments)

    monkeypatch.setattr(LayerEncoder, "encode_words", record_words)
    return passes


@pytest.fixture
def move_input(input_directory, tmp_path):
    """Moves one of the study's inputs to another directory until the test ends."""
    moved = []
    yield lambda name: moved.append(name) or (input_directory / name).rename(tmp_path / name)
    for name in moved:
        (tmp_path / name).rename(input_directory / name)


def test_random_weights_get_the_verdict_spelling(db):
    verdicts = db.sql("SELECT model, verdict FROM affix_verdicts ORDER BY 1")
    assert verdicts.rows() == [(model, "spelling") for model in MODELS]
    splits = db.sql("SELECT split, n_pairs FROM tokenization ORDER BY model")
    assert splits.rows() == [("aligned", 30), ("aligned", len(CORPUS_ROOTS)), ("aligned", 30)]


def test_export_contains_unstandardised_layer_vectors(db, input_directory, tmp_path):
    lines = db.export("bert@1", tmp_path / "out.txt").read_text().splitlines()[1:]
    words, rows = zip(*(line.split(" ", 1) for line in lines), strict=True)
    assert len(words) == 60
    assert_vectors_close(
        np.loadtxt(rows), compute_reference_layers(input_directory / "bert", words)[1]
    )


def test_only_new_words_are_encoded(db, encoded_batches):
    expected = db.sql("FROM leaderboard WHERE pair_set = 'ed' ORDER BY model")
    db.ingest(pairs=make_suffix_pairs("ing"))
    assert encoded_batches == [sorted(f"{root}ing" for root in ROOTS)] * 2  # alone, and in context
    db.ingest("bert@1", language="de", vocabulary=[*ROOTS, "haus"], rule="none")
    assert encoded_batches[2:] == [["haus"]]
    assert db.sql("FROM leaderboard WHERE pair_set = 'ed' ORDER BY model").equals(expected)


def test_model_without_checkpoint_is_skipped_on_new_data_until_restored(db, input_directory):
    expected = db.sql("FROM leaderboard")
    moved = (input_directory / "bert").rename(input_directory / "moved")
    try:
        assert "ing" not in db.ingest(pairs=make_suffix_pairs("ing"))["pair_set"]
    finally:
        moved.rename(input_directory / "bert")
    assert db.sql("FROM leaderboard WHERE NOT is_baseline").equals(
        expected.filter(is_baseline=False)
    )
    assert db.sql("FROM missing_words WHERE pair_set = 'ing'").is_empty()
    assert any("on ing" in note for note in db.status().filter(name="bert@1")["notes"][0])
    assert sorted(db.ingest().filter(pair_set="ing")["model"]) == MODELS


def test_model_without_its_corpus_is_skipped_on_new_data(db, move_input):
    move_input("corpus.txt")
    summary = db.ingest(pairs=make_suffix_pairs("ing"))
    assert sorted(summary.filter(pair_set="ing")["model"]) == ["bert@1", "bert@output"]


def test_model_without_checkpoint_can_be_removed(db, move_input):
    move_input("bert")
    db.remove("bert@1")
    assert sorted(db.sql("SELECT model FROM models")["model"]) == MODELS[1:]
    db.remove("bert")
    tables = dump_tables(db)
    assert tables["embeddings"] == tables["twin_embeddings"] == tables["encoded_words"] == []


def test_moved_corpus_is_read_from_its_new_path(db, input_directory, move_input):
    summary = db.ingest(
        input_directory / "bert",
        layers=1,
        contexts=move_input("corpus.txt"),
        pairs=make_suffix_pairs("ing"),
    )
    in_context = summary.filter(model="bert@1+context", pair_set="ing")
    assert in_context["n_pairs"].item() == len(CORPUS_ROOTS)


@pytest.mark.parametrize(("limit", "value"), [("MAX_WORDS", 89), ("MAX_VALUES", 1_000)])
def test_encoding_above_a_limit_is_refused(db, monkeypatch, limit, value):
    monkeypatch.setattr(encoded_words, limit, value)
    with pytest.raises(MorphDBError, match=rf"{value:,}.* limit|limit is {value:,}"):
        db.ingest(pairs=make_suffix_pairs("ing"))


def test_transformer_input_has_no_length_marks(input_directory, tmp_path):
    plain = [("plural", f"{root}a", f"{root}as") for root in ROOTS]
    marked = [(name, root, f"{root[:-1]}ās") for name, root, _ in plain]
    pairs = {"plain": make_pairs(*plain), "marked": make_pairs(*marked)}
    db = Database(tmp_path / "s.duckdb")
    db.ingest(
        input_directory / "bert",
        layers=1,
        language="la",
        vocabulary=ROOTS,
        rule="none",
        pairs=pairs,
    )
    query = "SELECT derived_word, cosine FROM pair_norms WHERE pair_set = ? ORDER BY pair"
    assert len(cosines := db.sql(query, ["marked"])) == 30
    assert cosines.equals(db.sql(query, ["plain"]))


@pytest.mark.parametrize("in_context", [False, True])
@pytest.mark.parametrize(
    ("language", "letters", "mark", "prefix"),
    [("ru", "бурда", "\u0301", "по"), ("fa", "بردسن", "\u064e", "می\u200c")],
)
def test_words_with_reading_aids_are_covered(tmp_path, language, letters, mark, prefix, in_context):
    plain = ["".join(letter_order) for letter_order in permutations(letters, 3)][:12]
    marked = [word[:2] + mark + word[2:] for word in plain]
    corpus = tmp_path / "corpus.txt"
    corpus.write_text("".join(f"{word} {prefix}{word}\n" for word in marked), "utf-8")
    db = Database(tmp_path / "s.duckdb")
    db.ingest(
        save_checkpoint(tmp_path / "gpt", "gpt2"),
        language=language,
        vocabulary=plain,
        rule="none",
        pairs={"marked": make_pairs(*(("x", word, prefix + word) for word in marked))},
        **({"layers": 1, "contexts": corpus} if in_context else {}),
    )
    assert len(db.sql("FROM pair_norms")) == len(plain)
    if not in_context:  # words outside the study
        cosines = [db.neighbours(word + word)["cosine"].to_list() for word in (plain[0], marked[0])]
        assert cosines[0] == cosines[1]
