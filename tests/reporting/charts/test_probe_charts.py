"""The charts of the probe, and the separate test set of a trained model in every chart."""

from xml.etree import ElementTree

import polars as pl
import pytest
from support.charts import get_spec, get_subtitle, list_panel_rows, list_rows
from support.layers import make_layer
from support.probing import GENDERS, LEMMAS, create_tag_vectors, write_treebank
from support.synthetic import make_pairs

from morphdb import Database
from morphdb.reporting.charts import render_svg

pytestmark = pytest.mark.slow

STATIC_MODEL = "</script>a.b[0]'"
UNTRAINED_MODELS = {STATIC_MODEL, "net@1", "net@2"}
ALL_MODELS = {*UNTRAINED_MODELS, "child"}


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    """A study of a static model, its adapted `child`, and two layers, of which `net@2` is noisy."""
    directory = tmp_path_factory.mktemp("probe_charts")
    words, vectors = create_tag_vectors()
    tags = [f"NOUN|{GENDERS[lemma]}|{number}" for lemma in LEMMAS for number in ("Sing", "Plur")]
    lemmas = [lemma for lemma in LEMMAS for _ in range(2)]
    db = Database(directory / "study.duckdb")
    db.ingest(
        {
            STATIC_MODEL: (words, vectors),
            "net@1": make_layer(1, *create_tag_vectors(1)),
            "net@2": make_layer(2, *create_tag_vectors(2, noise=5)),
        },
        vocabulary=words,
        language="xx",
        rule="none",
        solvers="mean-offset",
        pairs={"plural": make_pairs(*(("-s", lemma, f"{lemma}s") for lemma in LEMMAS))},
        lexicons={"tags": pl.DataFrame({"word": words, "tag": tags, "lemma": lemmas})},
        probe={"ud": write_treebank(directory / "ud.conllu")},
    )
    db.adapt(STATIC_MODEL, name="child")
    return db


@pytest.mark.parametrize("kind", ["probe", "layers"])
def test_probe_chart_is_valid_vega_lite_and_renders_names_as_text(db, kind):
    chart = db.chart(kind, probe_set="ud", models=[STATIC_MODEL, "net"])
    chart.to_dict(validate=True)
    texts = list(ElementTree.fromstring(render_svg(chart)).itertext())
    assert any(text.endswith(STATIC_MODEL) for text in texts)
    assert any(text.startswith("spelling") for text in texts)


def test_heat_map_equals_view_and_marks_clear_leads(db):
    spec = get_spec(db.chart("probe", models="net"))
    cells = {(row["model"], row["label"].split("  ")[0]): row for row in list_rows(spec, "lead")}
    expected = db.sql(
        "SELECT model, task, accuracy, lead_over_spelling_low > 0 FROM probe_accuracy UNION ALL "
        "SELECT model, 'All tasks', accuracy, lead_over_spelling_low > 0 FROM probe_leaderboard"
    ).filter(pl.col("model").is_in(["net@1", "net@2", "spelling"]))
    assert len(cells) == len(expected) == 12
    for model, task, accuracy, is_ahead in expected.rows():
        assert cells[model, task]["is_clear"] == bool(is_ahead)
        assert cells[model, task]["accuracy"] == pytest.approx(accuracy, abs=1e-5)
    assert cells["net@1", "NOUN Gender"]["is_clear"]
    assert not cells["net@2", "NOUN Number"]["is_clear"]
    assert cells["net@2", "NOUN Number"]["lead"] < -0.2


def test_metric_defaults_to_probe_unless_an_option_selects_analogies(db):
    assert "Probe set: ud." in get_subtitle(get_spec(db.chart("layers")))
    for options in {"metric": "analogy"}, {"affix": "s"}, {"pair_set": "plural"}:
        assert "Pair set: plural." in get_subtitle(get_spec(db.chart("layers", **options)))
    spec = get_spec(db.chart("leaderboard", models="net"))
    assert list_panel_rows(spec, spec["vconcat"][0], "accuracy")
    assert list_panel_rows(spec, spec["vconcat"][1], "learned")


@pytest.mark.parametrize(
    ("kind", "options", "column"),
    [
        ("layers", {"metric": "probe"}, "n_tokens"),
        ("layers", {"metric": "analogy"}, "n_pairs"),
        ("layers", {"affix": "s"}, "n_pairs"),
        ("leaderboard", {"metric": "probe", "models": sorted(ALL_MODELS)}, "n_tokens"),
        ("morphosim", {}, "n_words"),
    ],
)
def test_trained_model_is_compared_only_on_its_held_out_items(db, kind, options, column):
    spec = get_spec(db.chart(kind, **options))
    panels = spec["vconcat"][0]["hconcat"] if kind == "morphosim" else spec["vconcat"]
    main, held_out = (list_panel_rows(spec, panel, column) for panel in panels)
    assert {row["model"] for row in main} == UNTRAINED_MODELS
    assert {row["model"] for row in held_out} == ALL_MODELS
    (main_count,), (held_out_count,) = ({row[column] for row in rows} for rows in (main, held_out))
    assert held_out_count < main_count / 4
    assert "held out from child" in " ".join(panels[1]["title"]["text"])


@pytest.mark.parametrize(
    ("kind", "column"), [("ranks", "rank"), ("verdicts", "verdict"), ("probe", "lead")]
)
def test_trained_model_has_its_own_panel(db, kind, column):
    spec = get_spec(db.chart(kind))
    models = [
        {row["model"] for row in list_panel_rows(spec, panel, column)} & ALL_MODELS
        for panel in spec["vconcat"]
    ]
    assert models == [UNTRAINED_MODELS, {"child"}]


def test_held_out_test_set_is_omitted_without_its_trained_model(db):
    assert len(get_spec(db.chart("layers", models="net"))["vconcat"]) == 1
