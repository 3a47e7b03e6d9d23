"""The data of each kind of chart, and the errors for options that select nothing to draw."""

import json
from itertools import combinations

import altair as alt
import duckdb
import numpy as np
import polars as pl
import pytest
from support.charts import get_spec, get_subtitle, iter_subcharts, list_layers, list_rows
from support.layers import create_baseline_state, make_layer
from support.synthetic import copy_study, make_pairs

from morphdb import Database
from morphdb.commands.projections import MAX_ARROWS
from morphdb.errors import MorphDBError
from morphdb.reporting.charts import figure
from morphdb.reporting.charts.distributions import merge_bins
from morphdb.reporting.palette import MODEL_COLOURS
from morphdb.settings import CHART_KINDS
from morphdb.storage.models import ModelRecord

KINDS = [kind for kind in CHART_KINDS if kind != "probe"]  # see test_probe_charts.py


@pytest.fixture(scope="module")
def full_study(toy_study, tmp_path_factory):
    """`toy_study` plus training losses, and three layers of `net` with the vectors of `unit`."""
    db = copy_study(toy_study, tmp_path_factory.mktemp("full") / "full.duckdb")
    words, vectors = db.vectors("unit")
    baseline = create_baseline_state(words, vectors.shape[1])
    scales = {"output": 1, "10": 2, "2": 0.5}
    db.ingest(
        {
            f"net@{layer}": make_layer(layer, words, scale * vectors, baseline=baseline)
            for layer, scale in scales.items()
        }
    )
    with duckdb.connect(db.path) as connection:
        connection.execute(
            "INSERT INTO training_epochs VALUES "
            "('unit', 1, 5, 90, 1), ('unit', 2, 4, 'inf', 1), ('scaled', 1, NULL, NULL, 1)"
        )
    return db


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_is_valid_vega_lite_with_requested_size_and_tooltips(full_study, kind):
    models = {"layers": "net", "agreement": ["unit", "scaled"]}.get(kind, "unit")
    spec = full_study.chart(kind, models=models, width=222, height=222).to_dict(validate=True)
    assert spec["datasets"]
    charts = list(iter_subcharts(spec))
    assert {(chart["width"], chart["height"]) for chart in charts if "width" in chart} == {
        (222, 222)
    }
    encodings = [chart.get("encoding", {}) for chart in charts]
    titles = [field["title"] for encoding in encodings for field in encoding.get("tooltip", ())]
    assert titles and not any(title[0].islower() or "_" in title for title in titles)


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_labels_input_embeddings(full_study, kind, monkeypatch):
    is_unit = property(lambda record: record.name == "unit")
    monkeypatch.setattr(ModelRecord, "is_input_embedding", is_unit)
    models = {"layers": ["unit", "net"], "tags": "unit"}.get(kind, ["unit", "scaled"])
    assert "unit (input embeddings)" in json.dumps(get_spec(full_study.chart(kind, models=models)))


@pytest.mark.parametrize("affix", [None, "ed"])
def test_layers_are_ordered_by_depth_with_scores_and_controls_of_view(full_study, affix):
    spec = get_spec(full_study.chart("layers", affix=affix))
    view = "leaderboard_relations WHERE relation = '-ed'" if affix else "leaderboard"
    expected = {row["model"]: row for row in full_study.sql(f"FROM {view}").to_dicts()}
    (_, (spelling,)), *_, (_, points) = list_layers(spec, 0, -1)
    assert spelling["value"] == pytest.approx(expected["spelling"]["score"], abs=1e-5)
    positions = {row["model"]: row["x"] for row in points}
    assert sorted(positions, key=positions.get) == [
        *("net@2", "net@10", "net@output", "unit", "scaled", "partial")
    ]
    assert (positions["net@2"], positions["net@10"]) == (2, 10)
    for row in points:
        assert row["score"] == pytest.approx(expected[row["model"]]["score"], abs=1e-5)
    controls = list_rows(spec, "variable")
    assert {row["mark"] for row in controls} == {"spelling control", "untrained baseline"}
    for row in controls:
        assert row["value"] == pytest.approx(expected[row["model"]][row["variable"]], abs=1e-5)


def test_leaderboard_shows_one_layer_per_transformer_with_untrained_baseline(full_study):
    spec = get_spec(full_study.chart("leaderboard"))
    assert len({row["model"] for row in list_rows(spec, "text")}) == 4
    (control,) = [row for row in list_rows(spec, "mark") if row["mark"] == "untrained baseline"]
    query = f"SELECT twin_score FROM leaderboard WHERE model = '{control['model']}'"
    assert control["score"] == pytest.approx(full_study.sql(query).item(), abs=1e-5)


def test_training_omits_models_without_loss(full_study):
    spec = get_spec(full_study.chart("training", models=["unit", "scaled", "partial"]))
    drawn = {(row["model"], row["loss"], row["perplexity"]) for row in list_rows(spec, "loss")}
    assert drawn == {("unit", 5, 90), ("unit", 4, None)}
    assert "scaled and partial" in get_subtitle(spec)


def test_distributions_of_one_model_use_original_units(toy_study):
    spec = get_spec(toy_study.chart(affix="ed", models="scaled"))
    (mean,) = toy_study.sql(
        "SELECT mean_diff_norm FROM affix_summary WHERE model = 'scaled' AND relation = '-ed'"
    ).row(0)
    (_, bars), (_, rule) = list_layers(spec, 0, 1)
    assert rule[0]["start"] == pytest.approx(mean, rel=1e-5)
    assert sum(bar["share"] for bar in bars) == pytest.approx(1, abs=1e-4)
    assert bars[0]["start"] <= mean <= bars[-1]["end"]
    assert "24 pairs" in json.dumps(spec)


def test_distributions_of_several_models_are_ratios_to_random_baseline(toy_study):
    spec = get_spec(toy_study.chart(affix="ed"))
    ratios = dict(
        toy_study.sql(
            "SELECT model, diff_of_diffs_ratio FROM affix_summary WHERE relation = '-ed'"
        ).rows()
    )
    for row, model in enumerate(["unit", "scaled", "partial"]):
        (_, random), (_, random_mean), _, (_, mean) = list_layers(spec, row, 2)
        assert random_mean[0]["start"] == 1
        histogram_mean = sum(bar["share"] * (bar["start"] + bar["end"]) / 2 for bar in random)
        assert histogram_mean == pytest.approx(1, abs=0.02)
        assert mean[0]["start"] == pytest.approx(ratios[model], rel=1e-5)


def test_merge_bins_adds_outlier_to_last_bar():
    bins = pl.DataFrame(
        {"model": "m", "relation": "-s", "measure": "diff_norm", "n": [500, 499, 1]}
    ).with_columns(bin_start=pl.Series([0.0, 4, 400]), bin_end=pl.Series([1.0, 5, 401]))
    assert merge_bins(bins, 1000).select("start", "end", "share").rows() == [
        (0, 2, 0.5),
        (4, 6, 0.5),
    ]


def test_distributions_default_to_largest_relation(toy_study):
    assert "-ed" in get_spec(toy_study.chart())["title"]["text"][0]


def test_distributions_omit_and_report_model_without_relation(toy_study):
    spec = get_spec(toy_study.chart(affix="ly"))
    assert len(spec["vconcat"]) == 2
    assert "Omitted, with no pairs: partial." in get_subtitle(spec)


def test_distributions_of_single_pair_omit_offset_distances(toy_study):
    spec = get_spec(toy_study.chart(affix="th", models="unit"))
    assert spec["vconcat"][0]["hconcat"][2]["title"]["subtitle"] == ["needs two pairs"]
    assert len(list_layers(spec, 0, 2)) == 2


def test_model_colour_is_independent_of_selection(toy_study):
    with_others = list_layers(get_spec(toy_study.chart()), 1, 1)[0][0]["color"]
    alone = list_layers(get_spec(toy_study.chart(models="scaled")), 0, 1)[0][0]["color"]
    assert with_others == alone == MODEL_COLOURS[1]


def test_ranks_are_sorted_by_mean_offset_distance(toy_study):
    spec = get_spec(toy_study.chart("ranks"))
    labels = spec["vconcat"][0]["layer"][0]["encoding"]["y"]["scale"]["domain"]
    assert labels[-1] == "-ish  (20)"
    assert not any(label.startswith("-th") for label in labels)
    assert all(row["value"] == row["diff_of_diffs_ratio"] for row in list_rows(spec, "rank"))


def test_verdicts_match_view(toy_study):
    drawn = list_rows(get_spec(toy_study.chart("verdicts")), "verdict")
    stored = toy_study.sql("SELECT model, relation, verdict FROM affix_verdicts").rows()
    assert {(row["model"], row["relation"], row["verdict"]) for row in drawn} == set(stored)


def test_verdicts_over_row_limit_show_largest_relations_with_note(toy_study, monkeypatch):
    monkeypatch.setattr(figure, "MAX_ROWS", 2)
    spec = get_spec(toy_study.chart("verdicts"))
    assert {row["relation"] for row in list_rows(spec, "verdict")} == {"-ed", "-ish"}
    assert "2 largest of 5 relations" in get_subtitle(spec)


def test_accuracy_of_one_relation_shows_solvers_with_and_without_inputs(toy_study):
    spec = get_spec(toy_study.chart("accuracy", affix="s", models="unit"))
    drawn = {(row["solver"], row["mark"]): row["accuracy"] for row in list_rows(spec, "mark")}
    assert drawn["nearest", "inputs excluded"] == 1
    assert drawn["nearest", "inputs allowed"] == 0  # the root is the nearest word to itself
    assert len(drawn) == 6


def test_agreement_title_matches_correlation_in_view(toy_study):
    (spearman,) = toy_study.sql(
        "SELECT spearman FROM rank_agreement WHERE model_a = 'scaled' AND model_b = 'unit'"
    ).row(0)
    panel = get_spec(toy_study.chart("agreement"))["vconcat"][0]["hconcat"][0]
    assert panel["title"]["text"] == [f"Spearman {spearman:.2f}"]


def test_agreement_of_five_models_is_correlation_matrix(full_study):
    models = ["unit", "scaled", "partial", "net@10", "net@2"]
    cells = list_rows(full_study.chart("agreement", models=models).to_dict(), "spearman")
    correlations = {(cell["model_a"], cell["model_b"]): cell["spearman"] for cell in cells}
    assert list(correlations) == list(combinations(models, 2))
    assert correlations["unit", "net@10"] == correlations["net@10", "net@2"] == 1


def test_offsets_of_constant_direction_are_parallel(toy_study):
    arrows = list_rows(get_spec(toy_study.chart("offsets", affix="ed", models="unit")), "angle")
    assert len(arrows) == MAX_ARROWS
    assert all(abs(arrow["angle"] - 90) < 15 for arrow in arrows)  # clockwise from straight up


def test_tags_use_same_sample_for_every_model(toy_study):
    points = pl.DataFrame(list_rows(get_spec(toy_study.chart("tags")), "tag"))
    assert points.group_by("word").len()["len"].to_list() == [3] * 48
    assert (points["word"].str.ends_with("ed") == (points["tag"] == "VERB|Tense=Past")).all()


def test_leaderboard_matches_view_including_spelling_baseline(toy_study):
    spec, view = get_spec(toy_study.chart("leaderboard")), toy_study.leaderboard()
    for column in "learned", "learned_low", "learned_high", "score":
        rows = [row for row in list_rows(spec, column) if "mark" not in row]  # no controls
        drawn = {row.get("model"): row[column] for row in rows}
        for row in view.filter(~pl.col("is_baseline") | (column == "score")).to_dicts():
            assert drawn[row["model"]] == pytest.approx(row[column], abs=1e-5)
    alone = list_rows(get_spec(toy_study.chart("leaderboard", models="scaled")), "label")
    assert {row["label"] for row in alone} == {"1. scaled"}


def test_multiple_affixes_give_stacked_figures_or_rows(toy_study):
    spec = toy_study.chart(affix=["ed", "ly", "-ed"], models="unit").to_dict(validate=True)
    assert "-ed" in spec["title"]["text"][0] and len(spec["vconcat"]) == 2
    assert "-ly" in spec["vconcat"][1]["title"]["text"][0]
    for kind in "ranks", "accuracy", "verdicts":
        rows = list_rows(get_spec(toy_study.chart(kind, affix=["ed", "s"])), "relation")
        assert {row["relation"] for row in rows} == {"-ed", "-s"}


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("rank", {}, "Did you mean ranks"),
        ("ed", {}, "Use --affix=ed"),
        ("distributions", {"affix": "edd"}, "Did you mean -ed"),
        ("distributions", {"models": "unti"}, "Did you mean unit"),
        ("distributions", {"pair_set": "toys"}, "Did you mean toy"),
        ("distributions", {"lexicon": "forms"}, "does not accept --lexicon"),
        ("distributions", {"affix": "ly", "models": "partial"}, "no pairs of -ly in partial"),
        ("agreement", {"affix": "ed"}, "does not accept --affix"),
        ("accuracy", {"affix": "th"}, "too few pairs of -th"),
        ("agreement", {"models": "unit"}, "needs two models"),
        ("tags", {"lexicon": "form"}, "Did you mean forms"),
        ("morphosim", {"pair_set": "toy"}, "does not accept --pair-set"),
        ("layers", {}, "--layers all"),
        ("leaderboard", {"pair_set": "toys"}, "Did you mean toy"),
        ("ranks", {"affix": ["ed", 3]}, "affix must be a string"),
        ("ranks", {"width": 0}, "at least 50"),
        ("ranks", {"height": 10**6}, "at most 2,000"),
        ("probe", {}, "ingest --treebank"),
        ("layers", {"metric": "probe"}, "ingest --treebank"),
        ("layers", {"metric": "prob"}, "Did you mean probe"),
        ("layers", {"metric": "probe", "affix": "ed"}, "The probe has no affixes"),
        ("layers", {"metric": "analogy", "probe_set": "ud"}, "Draw each chart alone"),
        ("ranks", {"metric": "probe"}, "does not accept --metric"),
        ("training", {}, "No loss was recorded"),
    ],
)
def test_invalid_options_raise_error_with_remedy(toy_study, kind, options, message):
    with pytest.raises(MorphDBError, match=message):
        toy_study.chart(kind, **options)


@pytest.mark.slow
def test_affix_selects_pair_set_unless_ambiguous(toy_study_copy):
    pairs = pl.DataFrame({"relation": ["-ed", "next"], "root": "root0", "derived": "root1"})
    toy_study_copy.ingest(pairs={"more": pairs})
    assert "Pair set: more." in get_subtitle(get_spec(toy_study_copy.chart(affix="next")))
    assert "Pair set: toy." in get_subtitle(
        get_spec(toy_study_copy.chart(affix="ed", pair_set="toy"))
    )
    with pytest.raises(MorphDBError, match="--pair-set more or --pair-set toy"):
        toy_study_copy.chart(affix="ed")


@pytest.mark.slow
def test_chart_requires_single_language(toy_study_copy):
    words = ["haus", "hauses", "baum", "baumes"]
    pairs = {"toy": make_pairs(("-es", "haus", "hauses"), ("-es", "baum", "baumes"))}
    models = {"de": (words, np.eye(4, dtype=np.float32))}
    toy_study_copy.ingest(models, language="de", vocabulary=words, rule="none", pairs=pairs)
    with pytest.raises(MorphDBError, match="--language de or --language en"):
        toy_study_copy.chart("verdicts")
    with pytest.raises(MorphDBError, match="one language"):
        toy_study_copy.chart(affix="ed", models=["unit", "de"])
    with pytest.raises(MorphDBError, match="no lexicon for de"):
        toy_study_copy.chart("tags", models="de")
    assert len(get_spec(toy_study_copy.chart(affix="es"))["vconcat"]) == 1
    page = toy_study_copy.report(toy_study_copy.path.with_name("report.html")).read_text("utf-8")
    assert "toy (de)" in page
    assert "toy (en)" in page


@pytest.mark.slow
def test_chart_without_pair_set_suggests_ingest(tmp_path):
    db = Database(tmp_path / "study.duckdb")
    db.ingest({"m": (["a", "b"], np.eye(2))}, vocabulary=["a", "b"], rule="none")
    with pytest.raises(MorphDBError, match="ingest --pairs"):
        db.chart()
    assert "no ranking yet" in db.report(tmp_path / "report.html").read_text("utf-8")


@pytest.mark.parametrize(("values", "minimum"), [([0.2, None], 0), ([-0.3], -0.3), ([-9.0], -9)])
def test_percentage_axis_includes_negative_values(values, minimum):
    channel = figure.encode_percentage(alt.X, "learned", values).to_dict()
    assert channel["scale"]["domain"] == [minimum, 1]
    ticks = channel["axis"]["values"]
    assert 0 in ticks and 3 < len(ticks) < 9 and min(ticks) >= minimum


def test_create_chart_has_no_row_limit():
    chart = figure.create_chart(pl.DataFrame({"x": range(6000)})).mark_point().encode(x="x:Q")
    assert len(list_rows(chart.to_dict(), "x")) == 6000
