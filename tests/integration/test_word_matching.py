"""Matching a dataset's words to a model's rows, and the reasons reported for missing words."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from gensim.models import KeyedVectors
from gensim.test.utils import datapath
from support.synthetic import make_model, make_pairs

from morphdb import Database
from morphdb.metrics.word_index import WordIndex


def find_words(words, queries, *, language="en", ignore_case=False, folded=False, aliases=()):
    """Return the item of `words` that matches each of `queries`, or None."""
    aliases = pl.DataFrame(aliases, {"word": pl.String, "position": pl.Int32}, orient="row")
    index = WordIndex(pl.Series(words), aliases, language=language, ignore_case=ignore_case)
    return [words[row] if row >= 0 else None for row in index.find_rows(queries, folded=folded)]


def test_find_rows_is_case_sensitive_unless_model_is_lowercase():
    assert find_words(["Paris", "walk"], ["paris", "Walk", "walk"]) == [None, None, "walk"]
    assert find_words(["<UNK>", "paris"], ["Paris"]) == ["paris"]


def test_find_rows_maps_folded_words_to_model_spelling():
    german_words = ["gehen", "Haus", "Straße", "haus", "Gehen", "Strasse"]
    matches = find_words(german_words, ["haus", "strasse", "gehen"], language="de", folded=True)
    assert matches == ["Haus", "Straße", "gehen"]
    assert find_words(["Walk", "walk", "John"], ["walk", "john"], folded=True) == ["walk", "John"]


def test_find_rows_with_ignore_case_keeps_distinct_letters_separate():
    matches = find_words(["Masse"], ["Maße", "MASSE"], language="de", ignore_case=True)
    assert matches == [None, "Masse"]
    matches = find_words(["Kız", "İl"], ["KIZ", "kiz", "il", "ıl"], language="tr", ignore_case=True)
    assert matches == ["Kız", None, "İl", None]


def test_find_rows_resolves_alias():
    assert find_words(["walk", "Cat"], ["Walk"], aliases=[("Walk", 0)]) == ["walk"]


def test_coverage_reports_reason_for_each_missing_word(tmp_path):
    words = ["walk", "walked", "Talk", "talked", "pad", "padded", "jump"]
    vectors = np.random.default_rng(0).normal(size=(7, 4))
    vectors[4] = 0
    rows = [("past", root, f"{root}ed") for root in ("walk", "talk", "jump")]
    pairs = make_pairs(*rows, ("past", "pad", "padded"), ("noun", "talked", "TALKED"))
    db = Database(tmp_path / "study.duckdb")
    db.ingest({"m": (words, vectors)}, pairs={"p": pairs}, vocabulary=words, rule="none")
    assert dict(db.sql("SELECT word, reason FROM coverage").rows()) == {
        "talk": "only in another case",
        "TALKED": "only in another case",
        "jumped": "not in the model",
        "pad": "zero vector",
    }
    db.ingest(ignore_case=True)
    reason = db.sql("SELECT reason FROM coverage WHERE word = 'TALKED'").item()
    assert reason == "same vector as the root"
    assert "zero vector" in db.status()["notes"][0][0]


def test_status_reports_cause_of_zero_coverage(tmp_path):
    words, vectors = make_model()
    key_transforms = {
        "--key-pattern": "{}_VERB".format,
        "--ignore-case": str.title,
        "Cyrillic script": "ж{}".format,
    }
    models = {
        f"m{index}": (list(map(transform, words)), vectors)
        for index, transform in enumerate(key_transforms.values())
    }
    db = Database(tmp_path / "study.duckdb")
    db.ingest(models, vocabulary=words, rule="literal")
    assert db.sql("FROM analogy_accuracy").is_empty()
    model_notes = db.status().filter(kind="model")["notes"]
    for cause, notes in zip(key_transforms, model_notes, strict=True):
        assert cause in notes[0]


def test_pairs_with_identical_rows_are_counted_once(tmp_path):
    words = ["walk", "walked"]
    pairs = {"p": make_pairs(("past", "walk", "walked"), ("past", "Walk", "Walked"))}
    db = Database(tmp_path / "study.duckdb")
    summary = db.ingest({"m": (words, np.eye(2))}, pairs=pairs, vocabulary=words, rule="none")
    assert summary.select("n_pairs", "n_missing").row(0) == (1, 1)
    assert db.sql("FROM coverage")["reason"].item() == "same vectors as another pair"


@pytest.mark.slow
def test_analogy_accuracy_on_google_questions_matches_gensim(tmp_path):
    path = datapath("questions-words.txt")
    lines = [line for line in Path(path).read_text().splitlines() if line[0] != ":"]
    words = sorted({word for line in lines for word in line.split()})[::2]
    model = KeyedVectors(6)
    model.add_vectors(words, np.random.default_rng(0).normal(size=(len(words), 6)))
    db = Database(tmp_path / "study.duckdb")
    solvers = ["3cosadd", "3cosmul"]
    db.ingest({"m": model}, pairs=path, vocabulary=words, rule="none", solvers=solvers)

    _, sections = model.evaluate_word_analogies(path, case_insensitive=False)
    expected = {solver: {} for solver in solvers}
    for section in sections[:-1]:
        if questions := section["correct"] + section["incorrect"]:
            cosmul_correct_count = sum(
                model.most_similar_cosmul([b, c], [a], 1)[0][0] == d for a, b, c, d in questions
            )
            expected["3cosadd"][section["section"]] = len(section["correct"]), len(questions)
            expected["3cosmul"][section["section"]] = cosmul_correct_count, len(questions)
    query = (
        "SELECT relation, n_correct, n_questions + n_unanswerable FROM analogy_accuracy "
        "WHERE solver = ? AND n_questions > 0"
    )
    for solver in solvers:
        assert db.sql(query, [solver]).rows_by_key("relation", unique=True) == expected[solver]

    answers = db.analogy(*words[:3], top=8).filter(is_input=False).head(5)
    expected_answers = dict(model.most_similar(words[1:3], words[:1], topn=5))
    assert answers["word"].to_list() == list(expected_answers)
    assert answers["score"].to_list() == pytest.approx(list(expected_answers.values()), abs=1e-5)
