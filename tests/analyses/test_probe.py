"""The probe in a study: its views, its single pass over the sentences, and its test sets."""

import re
import shutil

import numpy as np
import polars as pl
import pytest
from support.layers import accept_model_sources, attach_metadata, make_layer
from support.probing import LEMMAS, create_tag_vectors, write_treebank
from support.synthetic import RecordingProgress, copy_study
from support.transformer_families import save_checkpoint

from morphdb import Database
from morphdb.analyses import probe_vectors
from morphdb.errors import MorphDBError
from morphdb.models.encoder import BASELINE_OUTPUT, Encoder, SpanOutput
from morphdb.models.huggingface.layer_encoder import LayerEncoder
from morphdb.models.metadata import TrainingData
from morphdb.progress import Progress

WORDS, VECTORS = create_tag_vectors()
OPTIONS = {"language": "en", "rule": "none", "vocabulary": WORDS[:40]}


@pytest.fixture(scope="module")
def treebank(tmp_path_factory):
    return write_treebank(tmp_path_factory.mktemp("treebank") / "tb.conllu")


@pytest.fixture(scope="module")
def db(tmp_path_factory, treebank):
    rows = {word: row for row, word in enumerate(WORDS)}

    def encode_words(words):
        return create_tag_vectors(seed=1)[1][[rows.get(word, 0) for word in words]]

    models = {
        "tags": (WORDS, VECTORS),
        "function": encode_words,
        "half": (WORDS[:120], VECTORS[:120]),
    }
    db = Database(tmp_path_factory.mktemp("probe") / "s.duckdb", progress=RecordingProgress())
    db.ingest(models, probe=treebank, **OPTIONS)
    return db


def fetch_by_model(db, query):
    return db.sql(query).rows_by_key("model", named=True, unique=True)


def test_leaderboard_ranks_models_by_what_their_vectors_contain(db):
    rows = fetch_by_model(db, "FROM probe_leaderboard")
    ranks = {model: row["rank"] for model, row in rows.items()}
    assert ranks == {"tags": 1, "function": 1, "half": 3, "spelling": None}
    assert rows["half"]["coverage"] == pytest.approx(0.5, abs=0.07)
    # Spelling gives Number, and the vectors add Gender. Neither gives Case.
    assert rows["spelling"]["accuracy"] == pytest.approx(2 / 3, abs=0.05)
    assert rows["tags"]["accuracy"] == pytest.approx(5 / 6, abs=0.03)
    assert rows["tags"]["error_reduction_low"] < 0.5 < rows["tags"]["error_reduction_high"]
    assert rows["tags"]["ambiguous_accuracy_low"] < 0.5 < rows["tags"]["ambiguous_accuracy_high"]
    assert (rows["tags"]["n_tokens"], rows["tags"]["n_tasks"]) == (480, 3)


def test_every_score_can_be_recomputed_from_the_predictions(db):
    predictions, label = db.sql("FROM probe_predictions"), pl.col("label")
    by_task = predictions.group_by("model", "task").agg(
        accuracy=pl.col("is_correct").mean(),
        spelling_accuracy=(pl.col("spelling_predicted") == label).mean(),
        majority_accuracy=label.unique_counts().max() / pl.len(),
        combined=(pl.col("combined_predicted") == label).mean(),
    )
    columns = "accuracy", "spelling_accuracy", "majority_accuracy"
    actual = db.sql("FROM probe_accuracy ORDER BY model, task")[columns]
    np.testing.assert_allclose(actual, by_task.sort("model", "task")[columns])
    means = by_task.drop("task").group_by("model").mean().sort("model")
    leaderboard = db.sql("FROM probe_leaderboard ORDER BY model")
    np.testing.assert_allclose(leaderboard[columns], means[columns])
    expected_reductions = 1 - (1 - means["combined"]) / (1 - means["spelling_accuracy"])
    np.testing.assert_allclose(leaderboard["error_reduction"], expected_reductions)
    accuracies = dict(means["model", "accuracy"].rows())
    differences = db.sql("SELECT model_a, model_b, difference FROM probe_differences").rows()
    assert len(differences) == 6
    assert all(value == pytest.approx(accuracies[a] - accuracies[b]) for a, b, value in differences)
    assert all(
        row["sentence"][row["start_offset"] : row["end_offset"]] == row["word"]
        for row in predictions.iter_rows(named=True)
    )


def test_trained_model_is_compared_on_its_held_out_lemmas(db, tmp_path):
    db = copy_study(db, tmp_path / "s.duckdb")
    before = db.sql("FROM probe_leaderboard")
    # One tagged form excludes its whole lemma, in any letter case.
    training_data = TrainingData(frozenset(f"{lemma}s".upper() for lemma in LEMMAS[30:]))
    with accept_model_sources():
        db.ingest({"child": attach_metadata(WORDS, VECTORS, training_data=training_data)})
    assert db.sql("FROM probe_leaderboard WHERE test_set IS NULL").equals(before)
    lemmas = db.sql("SELECT lemma FROM probe_predictions WHERE model = 'child'")["lemma"]
    treebank_words = db.sql("SELECT lemma, word FROM probe_tokens")
    trained = treebank_words.filter(
        pl.col("word").str.ends_with("s"), pl.col("lemma").is_in(LEMMAS[30:])
    )
    assert set(lemmas) == set(treebank_words["lemma"]) - set(trained["lemma"])
    rows = fetch_by_model(db, "FROM probe_held_out_leaderboard WHERE test_set = 'child'")
    assert rows.keys() == {"child", "tags", "half", "function", "spelling"}
    assert {row["n_tokens"] for row in rows.values()} == {len(lemmas) // 3}
    assert [model for model, row in rows.items() if row["is_trained"]] == ["child"]
    own_row = fetch_by_model(db, "FROM probe_leaderboard")["child"]
    assert own_row | {"is_trained": True} == rows["child"]
    for view in "probe_differences", "probe_held_out_differences":
        query = f"SELECT difference FROM {view} WHERE model_a = 'child' AND model_b = 'half'"
        expected = rows["child"]["accuracy"] - rows["half"]["accuracy"]
        assert db.sql(query).item() == pytest.approx(expected)


def test_input_embeddings_are_not_the_best_layer_of_their_network(db, tmp_path):
    db = copy_study(db, tmp_path / "s.duckdb")
    layer = make_layer(1, *create_tag_vectors(noise=5))
    with accept_model_sources():
        db.ingest({"net": (WORDS, VECTORS), "net@1": layer})
    rows = fetch_by_model(db, "FROM probe_leaderboard WHERE base_model = 'net'")
    assert rows["net"]["rank"] < rows["net@1"]["rank"]
    assert all(row["best_layer_model"] == model for model, row in rows.items())
    assert rows["net@1"]["ties_with_best_layer"]


def test_lower_cased_model_has_vectors_for_capitalised_nouns(treebank, tmp_path):
    text = re.sub(
        r"\w+\t\w+\tNOUN", lambda match: match[0].title()[:-4] + "NOUN", treebank.read_text()
    )
    (path := tmp_path / "capitalised.conllu").write_text(text)
    db = Database(tmp_path / "s.duckdb", progress=RecordingProgress())
    db.ingest({"tags": (WORDS, VECTORS)}, probe=path, **OPTIONS | {"language": "de"})
    rows = db.sql("FROM probe_predictions WHERE model = 'tags'")
    assert len(rows) and all(map(str.istitle, rows["word"])) and rows["has_vector"].all()


def test_probe_set_with_one_lemma_is_reported_without_a_claim(treebank, tmp_path):
    text = re.sub(r"\w+\tNOUN", "lemma\tNOUN", treebank.read_text())
    (path := tmp_path / "one.conllu").write_text(text)
    db = Database(tmp_path / "s.duckdb", progress=RecordingProgress())
    with accept_model_sources():
        db.ingest({"net@1": make_layer(1, WORDS, VECTORS)}, probe=path, **OPTIONS)
    row = fetch_by_model(db, "FROM probe_leaderboard")["net@1"]
    assert (row["lead_over_spelling_low"], row["error_reduction_low"]) == (-1, None)
    assert "too few lemmas" in str(db.chart("leaderboard", metric="probe").to_dict())


@pytest.mark.slow
def test_layers_share_one_pass_and_a_missing_checkpoint_is_skipped(treebank, tmp_path, monkeypatch):
    calls, encode_spans = [], LayerEncoder.encode_spans

    def record_call(self, texts, outputs, pooling, progress):
        calls.append((len(texts), set(outputs), pooling))
        for batch in encode_spans(self, texts, outputs, pooling, progress):
            # Zeros make layer 2 clearly worse than the others.
            yield SpanOutput(batch.indices, {**batch.vectors, "2": 0 * batch.vectors["2"]})

    monkeypatch.setattr(LayerEncoder, "encode_spans", record_call)
    checkpoint = save_checkpoint(tmp_path / "net", "bert")
    db = Database(tmp_path / "s.duckdb", progress=RecordingProgress())
    db.ingest(checkpoint, layers="0,1,2", probe=treebank, pooling="mean", **OPTIONS)
    assert calls == [(120, {"0", "1", "2", BASELINE_OUTPUT}, "mean")]
    layers = db.sql("FROM probe_leaderboard WHERE NOT is_baseline ORDER BY accuracy DESC, layer")
    assert set(layers["best_layer_model"]) == {layers["model"][0]}
    assert layers["untrained_accuracy"].n_unique() == 1 and layers["untrained_accuracy"][0] > 0.4
    query = "SELECT model_b FROM probe_differences WHERE model_a = '{}' AND difference_low > 0"
    outranked = set(db.sql(query.format(layers["model"][0]))["model_b"])
    assert set(layers.filter(~pl.col("ties_with_best_layer"))["model"]) == outranked
    assert "net@2" in outranked

    shutil.move(checkpoint, tmp_path / "moved")
    db.ingest(probe={"second": write_treebank(tmp_path / "second.conllu", 60)})
    assert any(message.startswith("Skipped net@0") for message in db.progress.messages)
    count_query = "SELECT count(*) FROM probe_leaderboard WHERE NOT is_baseline"
    assert db.sql(count_query).item() == 3
    shutil.move(tmp_path / "moved", checkpoint)
    db.ingest(language="en")
    assert db.sql(count_query).item() == 6


class OffsetEncoder(Encoder):
    """Yields each span's offsets as its vector, in reverse order and without the first span."""

    def encode_words(self, words, outputs, progress):
        raise NotImplementedError

    def encode_spans(self, texts, outputs, pooling, progress):
        spans = np.array([span for text in texts for span in text.spans], np.float32)
        for indices in np.array_split(np.arange(1, len(spans))[::-1], 2):
            yield SpanOutput(indices, {name: int(name) * spans[indices] for name in outputs})


SPAN_TOKENS = pl.DataFrame(
    [(0, 0, "a b", 0, 1), (1, 1, "cc dd", 0, 2), (2, 0, "a b", 2, 3), (3, 1, "cc dd", 3, 5)],
    ["token", "sentence_index", "sentence", "start_offset", "end_offset"],
    orient="row",
)


def open_spool():
    arguments = OffsetEncoder(), SPAN_TOKENS, ["1", "2"], "last", Progress()
    return probe_vectors.spool_token_vectors(*arguments)


def test_spool_returns_each_output_by_token_with_zeros_for_a_missing_span():
    with open_spool() as spool:
        assert spool.load_vectors("2").tolist() == [[0, 0], [0, 4], [4, 6], [6, 10]]
        assert spool.load_vectors("1").tolist() == [[0, 0], [0, 2], [2, 3], [3, 5]]


def test_unwritable_temporary_directory_is_an_error_with_a_remedy(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "missing"))
    with pytest.raises(MorphDBError, match="Set TMPDIR"), open_spool():
        pass
