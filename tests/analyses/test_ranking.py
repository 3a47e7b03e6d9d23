"""The leaderboard's views, on models whose order is known."""

from itertools import pairwise
from string import ascii_lowercase

import numpy as np
import pytest
from support.synthetic import (
    RecordingProgress,
    invoke_cli,
    make_model,
    make_pairs,
    make_roots,
)

from morphdb import Database, MorphDBError
from morphdb.models.embedding import Embedding
from morphdb.models.metadata import ModelMetadata, TrainingData

WORDS, VECTORS = make_model(n_roots=60)
ROOTS = make_roots(60)


def make_noisy_model(deviation, seed):
    return WORDS, VECTORS + deviation * np.random.default_rng(seed).normal(size=VECTORS.shape)


def standardise_vectors(vectors):
    return (vectors - vectors.mean(0)) / vectors.std(0)


def make_bigram_model():
    grams = [[*word, *map("".join, pairwise(word))] for word in WORDS]
    columns = sorted({gram for word_grams in grams for gram in word_grams})
    return WORDS, np.array([[word_grams.count(gram) for gram in columns] for word_grams in grams])


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    db = Database(tmp_path_factory.mktemp("ranking") / "s.duckdb", progress=RecordingProgress())
    half = np.arange(len(WORDS)) % 2 == 0
    models = {
        "good": make_noisy_model(0.2, 1),
        "as good": make_noisy_model(0.2, 2),
        "poor": make_noisy_model(1.0, 3),
        "standardised": (WORDS, standardise_vectors(make_noisy_model(1.0, 3)[1])),
        "half": (np.array(WORDS)[half].tolist(), VECTORS[half]),
        "letters": make_bigram_model(),
    }
    db.ingest(models, vocabulary=WORDS, rule="literal")
    return db


def get_leaderboard_rows(db, **options):
    return {row["model"]: row for row in db.leaderboard(**options).to_dicts()}


def test_score_equals_brute_force(db):
    unit_vectors = dict(zip(WORDS, standardise_vectors(make_noisy_model(1.0, 3)[1]), strict=True))
    unit_vectors = {word: vector / np.linalg.norm(vector) for word, vector in unit_vectors.items()}
    counts = {}
    for name, template in {"-ed": "{}ed", "un-": "un{}", "-s": "{}s", "-ly": "{}ly"}.items():
        offsets = {root: unit_vectors[template.format(root)] - unit_vectors[root] for root in ROOTS}
        queries = {r: unit_vectors[r] + (sum(offsets.values()) - offsets[r]) / 59 for r in ROOTS}
        predicted = {
            r: max(set(WORDS) - {r}, key=lambda w: unit_vectors[w] @ q) for r, q in queries.items()
        }
        counts[name] = sum(word == template.format(root) for root, word in predicted.items())
    rows = db.sql("SELECT relation, n_correct FROM leaderboard_relations WHERE model = 'poor'")
    assert dict(rows.rows()) == counts
    assert get_leaderboard_rows(db)["poor"]["score"] == pytest.approx(sum(counts.values()) / 240)


def test_ranks_follow_the_paired_intervals(db):
    rows = get_leaderboard_rows(db)
    assert rows["good"]["rank"] == rows["as good"]["rank"] == 1 < rows["poor"]["rank"]
    assert rows["half"]["coverage"] == pytest.approx(0.5)
    assert rows["half"]["score"] == pytest.approx(rows["half"]["covered_score"] / 2)
    differences = db.sql("FROM leaderboard_differences")
    assert len(differences) == 6 * 5
    assert rows["half"]["candidate_coverage"] == 0.5 and rows["good"]["candidate_coverage"] == 1
    for row in differences.to_dicts():
        assert row["difference"] == pytest.approx(row["learned_a"] - row["learned_b"])
        assert row["same_candidates"] == ("half" not in (row["model_a"], row["model_b"]))
    for row in differences.filter("same_candidates").to_dicts():
        expected = rows[row["model_a"]]["learned"] - rows[row["model_b"]]["learned"]
        assert row["difference"] == pytest.approx(expected)


def test_standardised_copy_equals_its_original(db):
    rows = get_leaderboard_rows(db)
    assert rows["standardised"] | {"model": "poor"} == pytest.approx(rows["poor"])


def test_bigram_counts_have_learned_near_zero(db):
    rows = get_leaderboard_rows(db)
    assert min(rows["letters"]["score"], rows["spelling"]["score"]) > rows["poor"]["score"]
    assert abs(rows["letters"]["learned"]) < 0.05 and rows["poor"]["learned"] > 0.2
    assert rows["letters"]["only_spelling"] and not rows["poor"]["only_spelling"]
    assert rows["spelling"]["is_baseline"] and rows["spelling"]["rank"] is None
    verdicts = db.sql("SELECT verdict FROM affix_verdicts WHERE model = 'letters'")["verdict"]
    assert "spelling" in verdicts and not {"direction", "analogy"} & set(verdicts)


@pytest.mark.slow
def test_score_is_independent_of_other_models_and_pair_sets(db, tmp_path):
    single_model_db = Database(tmp_path / "s.duckdb")
    single_model_db.ingest({"poor": make_noisy_model(1.0, 3)}, vocabulary=WORDS, rule="literal")
    expected = get_leaderboard_rows(single_model_db)["poor"]
    assert expected | {"rank": None} == get_leaderboard_rows(db)["poor"] | {"rank": None}
    more = make_pairs(*(("back", f"{root}ed", root) for root in ROOTS))
    single_model_db.ingest(pairs={"more": more}, lexicons=(), solvers="3cosmul")
    assert get_leaderboard_rows(single_model_db, pair_set="literal")["poor"] == expected
    with pytest.raises(MorphDBError, match="Did you mean more"):
        single_model_db.leaderboard(pair_set="mor")


def test_pair_with_equal_vectors_is_a_leaderboard_miss_and_otherwise_excluded(tmp_path):
    vectors = VECTORS.copy()
    vectors[60:120] = vectors[:60]
    db = Database(tmp_path / "s.duckdb")
    db.ingest({"m": (WORDS, vectors)}, vocabulary=WORDS, rule="literal")
    query = "FROM leaderboard_relations WHERE relation = '-ed' AND NOT is_baseline"
    assert db.sql(query).select("n_pairs", "n_correct").row(0) == (60, 0)
    assert "-ed" not in db.sql("FROM analogy_accuracy")["relation"]
    assert set(db.sql("FROM coverage")["reason"]) == {"same vector as the root"}


@pytest.mark.slow
def test_model_below_float32_precision_is_reported_and_not_scored(tmp_path):
    db = Database(tmp_path / "s.duckdb", progress=RecordingProgress())
    models = {"fine": (WORDS, VECTORS), "shifted": (WORDS, VECTORS + 10_000)}
    db.ingest(models, vocabulary=WORDS, rule="literal")
    assert any("shifted is not scored" in line for line in db.progress.messages)
    assert "float32" in db.status().filter(name="shifted")["notes"][0][0]
    assert set(get_leaderboard_rows(db)) == {"fine", "spelling"}
    assert set(db.sql("FROM analogy_accuracy")["model"]) == {"fine"}


def test_answer_rows_include_root_and_derived(db):
    for table in "pair_scores", "wrong_answers":
        rows = db.sql(f"SELECT root, derived FROM {table} WHERE relation = '-ly'").rows()
        assert rows and all(derived == f"{root}ly" for root, derived in rows)


@pytest.mark.slow
def test_control_is_fitted_on_a_model_of_only_the_test_words(tmp_path):
    rng = np.random.default_rng(0)
    roots = ["".join(rng.choice(list("abcdfghklmnoprtu"), 7)) for _ in range(40)]
    words = [*roots, *(f"{root}ed" for root in roots)]
    counts = np.array([[word.count(letter) for letter in ascii_lowercase] for word in words])
    meanings = rng.normal(size=(40, 26))
    planted = np.vstack([meanings, meanings + 1 + 1.5 * rng.normal(size=(40, 26))])
    db = Database(tmp_path / "s.duckdb")
    rows = [("past", root, f"{root}ed") for root in roots]
    rows += [("past", "same", "same"), *(("few", root, f"{root}ed") for root in roots[:9])]
    models = {"letters": (words, counts), "planted": (words, planted)}
    db.ingest(models, pairs={"p": make_pairs(*rows)}, rule="none")
    letters, planted = (get_leaderboard_rows(db)[name] for name in models)
    assert letters["score"] > planted["score"] and letters["learned"] <= 0.05
    assert (letters["rank"], planted["rank"]) == (2, 1)
    assert planted["n_pairs"] == 40
    verdicts = db.sql("SELECT model, verdict FROM affix_verdicts WHERE relation = 'past'")
    assert dict(verdicts.rows())["letters"] == "spelling"


@pytest.mark.slow
def test_fallback_vocabulary_is_independent_of_ingest_order(tmp_path):
    pairs = {"p": make_pairs(*(("past", root, f"{root}ed") for root in ROOTS))}
    incremental_db, single_step_db = (
        Database(tmp_path / "1.duckdb"),
        Database(tmp_path / "2.duckdb"),
    )
    incremental_db.ingest(pairs=pairs, language="eu", rule="literal", affixes=["-s"])
    incremental_db.ingest({"m": make_noisy_model(1, 0)})
    single_step_db.ingest(
        {"m": make_noisy_model(1, 0)}, pairs=pairs, language="eu", rule="literal", affixes=["-s"]
    )
    assert incremental_db.leaderboard().equals(single_step_db.leaderboard())
    single_step_db.ingest({"other": make_noisy_model(1, 1)})
    output = invoke_cli("leaderboard", "--db", single_step_db.path).stdout
    assert " ".join(output.split()).count("words of m, which favours") == 1


@pytest.fixture(scope="module")
def competitor_db(tmp_path_factory):
    """A model whose vocabulary has close competitors, two trimmed copies, and two trained ones."""
    rng = np.random.default_rng(0)
    competitors = [f"{root[::-1]}x" for root in ROOTS]
    words = [*WORDS, *competitors]
    vectors = np.vstack([VECTORS, VECTORS[60:120]]) + 0.2 * rng.normal(size=(360, 24))
    models = {"full": (words, vectors)}
    for name, size in {"without 20": 340, "without 60": 300}.items():
        models[name] = words[:size], vectors[:size]
    for name, roots in {"trained": ROOTS[:20], "trained on others": ROOTS[20:30]}.items():
        training_data = TrainingData(pairs=frozenset((root, f"{root}ed") for root in roots))
        metadata = ModelMetadata(training_data=training_data)
        models[name] = Embedding.from_metadata(words, vectors, metadata)
    db = Database(tmp_path_factory.mktemp("competitors") / "s.duckdb")
    db.ingest(models, vocabulary=words, rule="literal")
    return db


@pytest.mark.parametrize("model", ["without 20", "without 60"])
@pytest.mark.slow
def test_copy_without_competitors_ties_with_the_full_model(competitor_db, model):
    rows = get_leaderboard_rows(competitor_db)
    assert rows[model]["score"] > rows["full"]["score"] + 0.025
    assert rows[model]["rank"] == rows["full"]["rank"] == 1
    query = f"FROM leaderboard_differences WHERE model_a = '{model}' AND model_b = 'full'"
    assert competitor_db.sql(query)["difference"][0] == 0


def test_held_out_leaderboard_scores_all_eligible_models_on_the_same_pairs(competitor_db):
    rows = get_leaderboard_rows(competitor_db)
    assert (rows["full"]["test_set"], rows["trained"]["test_set"]) == (None, "trained")
    table = competitor_db.sql("FROM held_out_leaderboard WHERE test_set = 'trained'")
    assert set(table["model"]) == set(rows) - {"trained on others"}
    assert set(table["n_pairs"]) == {rows["full"]["n_pairs"] - 20}
    held_out = table.rows_by_key("model", named=True, unique=True)
    assert (
        held_out["trained"]["learned"] == held_out["full"]["learned"] == rows["trained"]["learned"]
    )
    assert table.filter("is_trained")["model"].to_list() == ["trained"]
    assert len(competitor_db.sql("FROM held_out_differences WHERE test_set = 'trained'")) == 4 * 3
    means = "SELECT model, avg(score) FROM held_out_relations WHERE test_set = 'trained' GROUP BY 1"
    assert dict(competitor_db.sql(means).rows()) == pytest.approx(
        dict(table["model", "score"].rows())
    )
