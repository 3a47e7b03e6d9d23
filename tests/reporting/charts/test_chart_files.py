"""`save_chart` and notebook output, with text that needs escaping."""

import json
from xml.etree import ElementTree

import polars as pl
import pytest
import vl_convert

from morphdb.errors import MorphDBError
from morphdb.reporting.charts import save_chart
from morphdb.reporting.charts.figure import create_chart, create_panel_title

SCRIPT_TEXT = "</script><b>x"


@pytest.fixture(scope="module")
def chart(special_text_study):
    return special_text_study.chart("verdicts")


@pytest.mark.parametrize(("suffix", "signature"), [("png", b"\x89PNG"), ("PDF", b"%PDF")])
def test_save_chart_selects_format_by_suffix(chart, tmp_path, suffix, signature):
    save_chart(chart, tmp_path / f"chart.{suffix}")
    assert (tmp_path / f"chart.{suffix}").read_bytes().startswith(signature)


def test_save_chart_json_contains_chart_datasets(chart, tmp_path):
    save_chart(chart, tmp_path / "chart.json")
    saved = json.loads((tmp_path / "chart.json").read_text())
    assert saved["datasets"] == chart.to_dict(validate=False)["datasets"]


@pytest.mark.parametrize(
    ("name", "message"), [("chart.jpg", r"Use a suffix: \.html"), ("no/chart.svg", "Can't write")]
)
def test_save_chart_rejects_invalid_path_and_writes_no_file(chart, tmp_path, name, message):
    with pytest.raises(MorphDBError, match=message):
        save_chart(chart, tmp_path / name)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("kind", "affix", "expected"),
    [
        ("leaderboard", None, "The 100 pairs of the set </script><b>x (en)"),
        ("distributions", "bell\x07\x1b", r"bell\x07\x1b: 10 pairs"),
        ("ranks", None, r"\u202eكلمة\uffff  (10)"),
        ("accuracy", None, "a.b[0]'\"  (10)"),
        ("accuracy", SCRIPT_TEXT, "__proto__"),
        ("verdicts", None, "单词  (10)"),
        ("agreement", None, "Rank in back\\"),
        ("offsets", "back\\", "From root to derived word: back\\"),
        ("tags", None, r"bell\x07\x1b"),
        ("morphosim", None, "__proto__"),
    ],
)
def test_svg_escapes_special_text(special_text_study, tmp_path, kind, affix, expected):
    special_text_study.chart(kind, affix=affix, output=tmp_path / "chart.svg")
    texts = list(ElementTree.parse(tmp_path / "chart.svg").getroot().itertext())
    assert expected in texts
    assert any(SCRIPT_TEXT in text for text in texts)


def test_panel_title_renders_name_of_javascript_prototype_property(tmp_path):
    chart = create_chart(pl.DataFrame({"x": [1]})).mark_point().encode(x="x:Q")
    title = create_panel_title("constructor", width=200)
    save_chart(chart.properties(title=title), tmp_path / "chart.svg")
    assert ">constructor<" in (tmp_path / "chart.svg").read_text("utf-8")


def test_save_chart_rejects_empty_rendering(chart, tmp_path, monkeypatch):
    monkeypatch.setattr(vl_convert, "vegalite_to_svg", lambda *_: "<svg/>")
    with pytest.raises(MorphDBError, match="rendered an empty chart"):
        save_chart(chart, tmp_path / "blank.png")
    assert not (tmp_path / "blank.png").exists()


@pytest.mark.slow
def test_html_fits_narrow_viewport_and_names_download_after_file(chart, tmp_path, open_page):
    save_chart(chart, tmp_path / "my verdicts.html")
    with open_page(tmp_path / "my verdicts.html") as page:
        page.set_viewport_size({"width": 390, "height": 800})
        page.wait_for_selector("svg .mark-rect path")
        assert page.locator("meta[name=viewport]").count() == 1
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        assert page.get_by_text("Save as PNG").get_attribute("download") == "my verdicts.png"


def test_notebook_output_escapes_script_tags(chart):
    html = chart._repr_mimebundle_()["text/html"]
    assert html.count("</script>") == html.count("<script") == 1
    assert r"\u003c/script>\u003cb>x" in html


def test_html_shows_tooltips_offline(chart, tmp_path, open_page):
    save_chart(chart, tmp_path / "chart.html")
    with open_page(tmp_path / "chart.html") as page:
        page.wait_for_selector("svg .mark-rect path")
        assert SCRIPT_TEXT in page.locator("svg text").all_text_contents()
        page.locator("svg .mark-rect path").first.hover(force=True)  # the label covers the cell
        assert "<!--<script>" in page.locator("#vg-tooltip-element.visible").inner_text()
        assert page.locator("b").count() == 0


def test_save_chart_caches_bundle_and_tolerates_unwritable_cache(chart, tmp_path, monkeypatch):
    calls = []
    monkeypatch.setattr(vl_convert, "javascript_bundle", lambda **_: calls.append(1) or "bundle()")
    (tmp_path / "file").touch()
    for cache, n_calls in ("cache", 1), ("cache", 1), ("file", 2):
        monkeypatch.setenv("MORPHDB_CACHE", str(tmp_path / cache))
        save_chart(chart, tmp_path / "chart.html")
        assert "bundle()" in (tmp_path / "chart.html").read_text("utf-8")
        assert len(calls) == n_calls
