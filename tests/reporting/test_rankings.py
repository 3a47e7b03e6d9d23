"""Both metrics' rankings in the terminal, in paper tables and in the report."""

import io
import re

import numpy as np
import polars as pl
import pytest
from support.layers import attach_metadata, make_layer
from support.probing import LEMMAS, create_tag_vectors, write_treebank
from support.synthetic import copy_study, invoke_cli

from morphdb import Database
from morphdb.models.metadata import TrainingData
from morphdb.reporting.intervals import format_column
from morphdb.storage.connection import open_for_write
from morphdb.storage.models import ModelRecord

pytestmark = pytest.mark.slow

TRAINED_LEMMAS = LEMMAS[:60]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Layers 1 and 2 of `net` are equal and layer 0 is noise. `trained` saw half of the lemmas."""
    directory = tmp_path_factory.mktemp("rankings")
    words, vectors = create_tag_vectors()
    vectors[:, 2:] += np.repeat(np.random.default_rng(1).normal(size=(len(LEMMAS), 10)), 2, axis=0)
    noise = np.random.default_rng(2).normal(size=vectors.shape)
    models = {f"net@{layer}": make_layer(layer, words, vectors) for layer in (1, 2)}
    models["net@0"] = make_layer(0, words, noise)
    models["static"] = words, vectors + 0.5 * noise
    pairs = frozenset((lemma, f"{lemma}s") for lemma in TRAINED_LEMMAS)
    training_data = TrainingData(frozenset(word for pair in pairs for word in pair), pairs)
    models["trained"] = attach_metadata(words, vectors + 0.2 * noise, training_data=training_data)
    db = Database(directory / "study.duckdb")
    treebank = write_treebank(directory / "toy.conllu")
    db.ingest(models, language="xx", vocabulary=words, solvers="nearest", treebank=treebank)
    return db


def run_command(db, *arguments):
    result = invoke_cli(*arguments, "--db", db.path)
    assert result.exit_code == 0, result.output
    return result.stdout


def normalize_whitespace(text):
    return " ".join(text.split())


def parse_markdown(text):
    """Return the rows of each table, with the header first."""
    tables = (table.splitlines() for table in text.split("\n\n"))
    return [[line[2:-2].split(" | ") for line in [header, *rows]] for header, _, *rows in tables]


def test_summary_ends_with_the_probe_ranking_and_its_sentence(study, tmp_path):
    text = normalize_whitespace(run_command(copy_study(study, tmp_path / "s.duckdb"), "ingest"))
    best = study.leaderboard(metric="probe").filter(model="net@1")
    [accuracy], reduction = format_column(best, "accuracy"), best["error_reduction"].item()
    sentence = (
        f"net at layer 1 tags {accuracy} of features correctly and removes {reduction:.0%} of the "
        "errors of spelling alone; layer 2 can't be told from it."
    )
    parts = ["Tags and meaning, on what was held out from trained", "ANALOGY.", "PROBE.", sentence]
    positions = [text.index(part) for part in [*parts, "On ambiguous forms", "chart probe"]]
    assert positions == sorted(positions)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ([], ["PROBE", "ANALOGY"]),
        (["--metric=analogy"], ["ANALOGY"]),
        (["--probe-set=toy"], ["PROBE"]),
    ],
)
def test_terminal_prints_each_selected_metric(study, options, expected):
    assert re.findall(r"(?m)^([A-Z]+)\. ", run_command(study, "leaderboard", *options)) == expected


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["--metric=prob"], "Did you mean probe?"),
        (["--language=de"], "Unknown ranked language 'de'"),
        (["--probe-set=toys"], "Unknown ranked probe set 'toys'"),
        (["--probe-set=toy", "--metric=analogy"], "Omit --pair-set and --metric analogy"),
    ],
)
def test_leaderboard_rejects_invalid_selection(study, options, expected):
    result = invoke_cli("leaderboard", *options, "--db", study.path)
    assert result.exit_code == 1 and expected in result.stderr


def test_missing_metric_names_the_remedy(toy_study):
    result = invoke_cli("leaderboard", "--metric=probe", "--db", toy_study.path)
    assert "ingest --treebank" in result.stderr and "--metric analogy" in result.stderr


@pytest.mark.parametrize(
    ("options", "view", "column"),
    [
        ([], "held_out_leaderboard", "learned"),
        (["--metric=probe"], "probe_held_out_leaderboard", "accuracy"),
    ],
)
def test_trained_model_has_a_table_of_its_own(study, options, view, column):
    main, held_out = parse_markdown(
        run_command(study, "leaderboard", "--format=markdown", *options)
    )
    assert {row[1] for row in main[1:]} == {"net@1", "static", "spelling (baseline)"}
    assert held_out[0][1].endswith("held out from trained")
    expected = study.sql(f"FROM {view} WHERE model IN ('net@1', 'static', 'trained')")
    assert {row[1]: row[2] for row in held_out[1:-1]} == dict(
        zip(expected["model"], format_column(expected, column), strict=True)
    )
    rows = pl.read_csv(io.StringIO(run_command(study, "leaderboard", "--format=csv", *options)))
    counts = rows.group_by("test_set").agg(pl.col("^n_(pairs|tokens)$").n_unique(), pl.len())
    assert sorted(counts.rows(), key=str) == [("trained", 1, 6), (None, 1, 5)]


@pytest.fixture
def static_is_input_embedding(monkeypatch):
    is_static = property(lambda model: model.name == "static")
    monkeypatch.setattr(ModelRecord, "is_input_embedding", is_static)


@pytest.mark.usefixtures("static_is_input_embedding")
@pytest.mark.parametrize("metric", ["probe", "analogy"])
def test_input_embeddings_are_labelled_in_every_format(study, metric):
    def get_output(format):
        return run_command(study, "leaderboard", f"--metric={metric}", f"--format={format}")

    for format in "table", "latex":
        text = normalize_whitespace(get_output(format))
        assert text.count("static") == text.count("static (input embeddings)") > 0
    rows = pl.read_json(io.StringIO(get_output("json")))
    assert set(rows.filter("is_input_embedding")["model"]) == {"static"}


def test_leaderboard_notes_list_skipped_and_unverified_models(study, tmp_path, monkeypatch):
    db = copy_study(study, tmp_path / "s.duckdb")
    with open_for_write(db.path, db.progress) as store:
        store.execute("INSERT INTO skipped_datasets VALUES ('xx', 'net@0', 'probe', 'toy', '')")
        store.commit()
    monkeypatch.setattr(ModelRecord, "is_outdated", property(lambda model: model.name == "static"))
    probe, analogy = normalize_whitespace(run_command(db, "leaderboard")).split("ANALOGY.")
    assert "net@0 is not scored on toy" in probe and "not scored" not in analogy
    assert all("The vectors of static are unverified" in text for text in (probe, analogy))


@pytest.mark.usefixtures("static_is_input_embedding")
def test_report_opens_with_the_probe_and_its_charts(study, tmp_path, open_page):
    best = study.leaderboard(metric="probe").filter(model="net@1")
    with open_page(study.report(tmp_path / "report.html")) as page:
        page.wait_for_selector(".grid button")
        order = page.locator("section").evaluate_all("nodes => nodes.map(section => section.id)")
        assert order[:2] == ["probe", "ranking"]
        assert format_column(best, "accuracy")[0] in page.inner_text("#probe strong")
        widths = page.locator("#probe img").evaluate_all("nodes => nodes.map(i => i.naturalWidth)")
        assert len(widths) == 2 and min(widths) > 100
        for selector in "#probe .ranking", "#ranking .ranking", "#tags .tags":
            main, held_out = page.locator(f"{selector}:visible").all_inner_texts()
            assert "trained" not in main and "trained" in held_out
        text = normalize_whitespace(
            page.locator("section:not(#sources)").evaluate_all(
                "nodes => nodes.map(section => section.innerText).join()"
            )
        )
        assert text.count("static") == text.count("static (input embeddings)")
