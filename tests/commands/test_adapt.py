"""`adapt`: the adapted model is independent of held-out data, and is scored only on that data."""

import duckdb
import numpy as np
import polars as pl
import pytest
from support.synthetic import copy_study, make_model, make_pairs, make_roots

from morphdb import Database, MorphDBError
from morphdb.storage.models import MISSING_BASELINE_NOTE
from morphdb.training.held_out import is_held_out

pytestmark = pytest.mark.slow

ROOT_COUNT = 300
ROOTS = make_roots(ROOT_COUNT)
WORDS, VECTORS = make_model(n_roots=ROOT_COUNT)
TAGS = np.repeat(["VERB", "VERB|Tense=Past", "ADJ", "NOUN|Number=Plur", "ADV"], ROOT_COUNT)
LEXICON = pl.DataFrame({"word": WORDS, "tag": TAGS, "lemma": ROOTS * 5})
PAIRS = make_pairs(*zip(TAGS[ROOT_COUNT:].tolist(), ROOTS * 4, WORDS[ROOT_COUNT:], strict=True))
HELD_OUT_ROOTS = [root for root in ROOTS if is_held_out(root)]
HELD_OUT_WORDS = set(LEXICON.filter(pl.col("lemma").is_in(HELD_OUT_ROOTS))["word"])
HELD_OUT_PAIRS = {pair for pair in PAIRS["root", "derived"].rows() if pair[0] in HELD_OUT_ROOTS}
BASELINE_QUERY = (
    "SELECT word, vector FROM twin_embeddings "
    "WHERE model = (SELECT twin FROM stored_models WHERE model = '{}') ORDER BY word"
)
PARENT_SCORE_QUERY = "SELECT score FROM leaderboard WHERE model = 'm'"


@pytest.fixture(scope="module", autouse=True)
def short_tagger_training():
    """Five tags that the affixes determine need few steps."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr("morphdb.training.tagger.MAX_STEPS", 40)
        yield


def create_parent_study(path, **datasets):
    db = Database(path)
    db.ingest({"m": (WORDS, VECTORS)}, vocabulary=WORDS, rule="none", solvers="nearest", **datasets)
    return db


@pytest.fixture(scope="module")
def parent_study(tmp_path_factory):
    path = tmp_path_factory.mktemp("adapt") / "parent.duckdb"
    return create_parent_study(path, lexicons={"tags": LEXICON}, pairs={"pairs": PAIRS})


@pytest.fixture(scope="module")
def adapted_study(parent_study):
    db = copy_study(parent_study, parent_study.path.with_name("adapted.duckdb"))
    db.adapt("m", name="child")
    return db


def test_adapt_improves_tag_accuracy_over_parent_and_whitened_control(adapted_study):
    scores = adapted_study.sql("FROM adaptations WHERE measure = 'tag accuracy'")
    controls = scores.filter(pl.col("version") != "adapted")
    assert set(controls["version"]) == {"parent", "whitened"}
    assert scores.filter(version="adapted")["value_low"].item() > controls["value_high"].max()


def test_adapt_records_exactly_the_training_split(adapted_study):
    training_data = adapted_study.vectors("child").shown
    assert training_data.tagged_words == set(WORDS) - HELD_OUT_WORDS
    assert training_data.pairs == set(PAIRS["root", "derived"].rows()) - HELD_OUT_PAIRS


def test_adapted_model_is_scored_on_exactly_the_held_out_split(adapted_study):
    scored_pairs = adapted_study.sql("SELECT root, derived FROM pair_scores WHERE model = 'child'")
    assert set(scored_pairs.rows()) == HELD_OUT_PAIRS
    sample_sizes = adapted_study.sql("SELECT DISTINCT measure, n FROM adaptations ORDER BY ALL")
    assert sample_sizes.rows() == [
        ("learned", len(HELD_OUT_PAIRS)),
        ("tag accuracy", len(HELD_OUT_WORDS)),
    ]


def test_adapted_model_is_bit_identical_without_held_out_data(adapted_study, tmp_path):
    lexicon = LEXICON.filter(~pl.col("lemma").is_in(HELD_OUT_ROOTS))
    pairs = PAIRS.filter(~pl.col("root").is_in(HELD_OUT_ROOTS))
    assert len(lexicon) < len(LEXICON) and len(pairs) < len(PAIRS)
    db = create_parent_study(
        tmp_path / "study.duckdb", lexicons={"tags": lexicon}, pairs={"pairs": pairs}
    )
    db.adapt("m", name="child")
    assert np.array_equal(db.vectors("child").vectors, adapted_study.vectors("child").vectors)
    state_query = "FROM encoder_states ORDER BY model"  # the subword vectors and the baseline
    assert db.sql(state_query).equals(adapted_study.sql(state_query))


def test_adapt_leaves_parent_score_unchanged(parent_study, adapted_study):
    expected = parent_study.sql(PARENT_SCORE_QUERY).item()
    assert adapted_study.sql(PARENT_SCORE_QUERY).item() == expected


def test_adapted_model_encodes_new_words_and_can_be_adapted_again(adapted_study, tmp_path):
    db = copy_study(adapted_study, tmp_path / "study.duckdb")
    db.remove("pairs")  # only to save time
    db.ingest(pairs={"new": make_pairs(*(("x", root, f"re{root}ed") for root in ROOTS[:12]))})
    missing_counts = db.sql("SELECT model, n_missing FROM model_summary")
    assert missing_counts.rows() == [("m", 12), ("child", 0)]
    assert f"re{ROOTS[0]}ed" in db.sql(BASELINE_QUERY.format("child"))["word"]
    db.adapt("child", name="grandchild", pairs="new")
    assert db.vectors("grandchild").shown.tagged_words >= db.vectors("child").shown.tagged_words
    db.remove("m")
    assert db.sql("SELECT parent FROM models")["parent"].to_list() == ["m", "child"]
    assert set(db.sql("FROM adaptations")["model"]) == {"grandchild"}


def test_adapted_noise_has_learned_nothing(tmp_path):
    noise = np.random.default_rng(5).standard_normal((len(WORDS), 64), np.float32)
    db = Database(tmp_path / "study.duckdb")
    options = {"vocabulary": WORDS, "rule": "none", "solvers": "nearest"}
    db.ingest({"noise": (WORDS, noise)}, pairs={"pairs": PAIRS}, **options)
    db.adapt("noise", name="child")
    row = db.sql("FROM leaderboard WHERE model = 'child'").row(0, named=True)
    assert min(row["score"], row["twin_score"]) > 0.2
    assert row["learned_low"] <= 0
    assert row["learned"] < 0.15


def test_baseline_outlives_the_parent_and_travels_with_an_export(adapted_study, tmp_path):
    db = copy_study(adapted_study, tmp_path / "study.duckdb")
    db.export("child", tmp_path / "copy.vec")
    db.remove("m")
    db.ingest(tmp_path / "copy.vec")
    expected = adapted_study.sql(BASELINE_QUERY.format("child"))
    assert len(expected) == len(WORDS)
    assert all(db.sql(BASELINE_QUERY.format(name)).equals(expected) for name in ("child", "copy"))
    query = "SELECT DISTINCT twin_score, learned FROM leaderboard WHERE model IN ('child', 'copy')"
    assert db.sql(query).equals(adapted_study.sql(query))
    db.remove("copy")
    assert db.sql("SELECT count(*) FROM encoder_states").item() == 2


@pytest.mark.parametrize("has_parent", [True, False])
def test_migrated_adapted_model_gets_baseline_or_null_rank(adapted_study, tmp_path, has_parent):
    db = copy_study(adapted_study, tmp_path / "study.duckdb")
    with duckdb.connect(db.path) as connection:
        connection.execute("UPDATE stored_models SET twin = NULL")
    if not has_parent:
        db.remove("m")
    db.ingest()
    query = "SELECT rank, learned, twin_score FROM leaderboard WHERE model = 'child'"
    expected = adapted_study.sql(query).rows() if has_parent else [(None, None, None)]
    assert db.sql(query).rows() == expected
    assert (MISSING_BASELINE_NOTE in str(db.status().rows())) != has_parent


def test_adapt_errors_name_the_remedy(tmp_path):
    db = create_parent_study(tmp_path / "study.duckdb")
    for options, message in [
        ({"name": "child"}, "No training data.*--lexicon"),
        ({"name": "child", "lexicons": "tags.conllu"}, "add files with `ingest`"),
        ({"name": "m", "replace": True}, "--name m-adapted"),
    ]:
        with pytest.raises(MorphDBError, match=message):
            db.adapt("m", **options)
