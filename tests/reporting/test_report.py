"""The HTML report, opened in an offline browser."""

import re
import shlex
from contextlib import contextmanager
from itertools import compress

import polars as pl
import pytest
from support.layers import make_layer
from support.synthetic import make_model, make_pairs, make_roots

from morphdb import Database
from morphdb.database import open_study
from morphdb.reporting import report_data
from morphdb.reporting.leaderboard import load_leaderboards
from morphdb.reporting.leaderboard_text import describe_leaderboard

pytestmark = pytest.mark.slow

SCRIPT_END_TAG = "</script><b>x"
DATIVE, PLURAL, PAST = "NOUN|Case=Dat|Number=Plur", "N;GEN;PL", "VERB Tense=Pres>Past"
N_ROOTS = 120
GET_CONTENT_WIDTH = """() => Math.max(document.documentElement.scrollWidth, ...[
    ...document.querySelectorAll("td, th, pre, svg")].map(
    node => node.getBoundingClientRect().right))"""


@pytest.fixture(scope="module")
def toy_report(toy_study, tmp_path_factory):
    return toy_study.report(tmp_path_factory.mktemp("report") / "report.html")


@pytest.fixture(scope="module")
def full_study(tmp_path_factory):
    """A study that fills every section. Word frequency is in reverse order of the pairs."""
    words, vectors = make_model(n_roots=N_ROOTS)
    noise = make_model(1, N_ROOTS)[1][::-1]
    roots, templates = make_roots(N_ROOTS), {DATIVE: "{}ed", PLURAL: "un{}", PAST: "{}s"}
    rows = [(name, root, form.format(root)) for name, form in templates.items() for root in roots]
    rows += [(f"rare {index}", root, f"{root}ly") for index, root in enumerate(roots[:50])]
    models = {
        f"net@{layer}": make_layer(layer, words, vectors + 0.45 * layer * noise)
        for layer in range(3)
    }
    is_covered = [not word.endswith("ed") or index % 10 > 0 for index, word in enumerate(words)]
    noisy_vectors = vectors + 0.7 * noise[::-1, ::-1]
    models["partial"] = list(compress(words, is_covered)), noisy_vectors[is_covered]
    tags = [tag for tag in "ABCDE" for _ in roots]
    db = Database(tmp_path_factory.mktemp("full") / "full.duckdb")
    db.ingest(
        models,
        vocabulary=words[::-1],
        rule="none",
        solvers="nearest",
        pairs={"forms": make_pairs(*rows)},
        lexicons={"tags": pl.DataFrame({"word": words, "tag": tags, "lemma": roots * 5})},
        similarity={"alike": pl.DataFrame({"a": roots, "b": roots[::-1], "score": range(N_ROOTS)})},
    )
    db.adapt("partial", name="child")
    other_pairs = {"few": make_pairs(*rows[:30])}
    db.ingest("partial", language="xx", vocabulary=words, rule="none", pairs=other_pairs)
    return db


@pytest.fixture(scope="module")
def full_report(full_study):
    return full_study.report(full_study.path.with_name("report.html"))


@pytest.fixture
def open_report(open_page):
    @contextmanager
    def open_and_wait(path):
        with open_page(path) as page:
            page.wait_for_selector(".grid button")
            yield page

    return open_and_wait


def find_cell(page, relation, model):
    row = page.locator(".grid tbody tr").filter(has=page.get_by_text(relation, exact=True))
    return row.first.locator(f"button[title^='{model}:']")


def read_table(page, table):
    rows = page.locator(table).first.locator("tbody tr")
    return rows.evaluate_all(
        "rows => rows.map(row => [...row.cells].map(td => td.innerText.trim()))"
    )


def read_relations(page):
    return page.locator(".grid tbody th").all_inner_texts()


def read_detail_title(page):
    return page.inner_text("#detail h3")


def format_interval(value, low, high):
    return f"{value:z.0%} ({100 * low:z.0f}{' to ' if low < -0.005 else '-'}{100 * high:z.0f})"


def test_report_sections_match_the_views(full_study, full_report, open_report):
    layers = full_study.leaderboard(language="en")
    with open_study(full_study) as study:
        leaderboard = load_leaderboards(study)[0]
    with open_report(full_report) as page:
        order = page.locator("section").evaluate_all("nodes => nodes.map(section => section.id)")
        assert order[:5] == ["ranking", "languages", "depth", "adapting", "verdicts"]
        sentence = page.locator("#ranking strong").first
        assert sentence.inner_text() == describe_leaderboard(leaderboard)[0]
        assert sentence.bounding_box()["y"] < 400
        learned = leaderboard.frame.select("learned", "learned_low", "learned_high").rows()
        assert [row[1] for row in read_table(page, ".ranking")] == [
            format_interval(*row) for row in learned
        ]
        by_language = {row[0]: row[1:] for row in read_table(page, "#languages table")}
        assert by_language["net"][0].startswith("@0 ") and by_language["net"][1] == "-"
        heights = page.locator("#depth circle").evaluate_all(
            "nodes => nodes.map(c => c.cy.baseVal.value)"
        )
        scores = layers.filter(pl.col("model").str.starts_with("net@")).sort("model")["score"]
        assert [1 - y / 100 for y in heights] == pytest.approx(scores.to_list(), abs=0.001)
        assert page.locator("#depth svg .spelling").count() == 1
        adapted = full_study.sql(
            "SELECT value, value_low, value_high FROM adaptations WHERE measure = 'tag accuracy'"
        )
        assert read_table(page, "#adapting table")[-1][1:] == [
            format_interval(*row) for row in adapted.rows()
        ]
        tags = page.locator("#tags table.tags").first
        assert re.search(r"(?s)Tag accuracy.*Learned.*Similarity.*Suffix lookup", tags.inner_text())
        glossary = {term.lower() for term in page.locator("dfn, dt").all_inner_texts()}
        assert {"learned", "untrained baseline", "whitened", "offset", "spelling"} <= glossary
        assert "held out" in glossary


def test_printed_queries_are_shell_safe_and_return_rows(full_study, full_report, open_report):
    with open_report(full_report) as page:
        find_cell(page, DATIVE, "partial").click()
        page.select_option("#versus", label="net@2")
        queries = page.locator(".sql pre").all_text_contents()
        find_cell(page, PAST, "net@2").click()
        queries += page.locator("#detail pre").all_text_contents()
        assert sum("WHERE language = 'en'" in query for query in queries) >= 3
        assert page.locator("section:not(:has(.sql)), #detail:not(:has(.sql))").count() == 0
    for query in set(queries):
        assert not query.startswith("-") and not set(query) & set("$`!")
        assert shlex.split(f'"{query}"') == [query]
        assert len(full_study.sql(query)), query


def test_selecting_a_cell_renders_its_evidence(toy_study, toy_report, open_report):
    where = "WHERE model = 'scaled' AND relation = '-ish'"
    accuracy = dict(toy_study.sql(f"SELECT solver, accuracy FROM analogy_accuracy {where}").rows())
    verdict = toy_study.sql(f"SELECT verdict FROM affix_verdicts {where}").item()
    wrong_answers = toy_study.sql(
        f"SELECT root || ' → ' || derived, predicted FROM wrong_answers {where} "
        "AND solver = 'mean-offset' ORDER BY pair"
    ).rows()
    with open_report(toy_report) as page:
        assert read_detail_title(page) == "-ed in unit analogy"
        find_cell(page, "-ish", "scaled").click()
        assert read_detail_title(page) == f"-ish in scaled {verdict}"
        assert page.locator("[aria-current]").all_inner_texts() == [verdict]
        assert page.locator("#detail svg").count() == 2
        percentages = {
            row[0].split()[0]: int(row[1].split("%")[0]) for row in read_table(page, ".accuracy")
        }
        assert percentages == pytest.approx(
            {name: 100 * value for name, value in accuracy.items()}, abs=0.6
        )
        errors = [tuple(row[:2]) for row in read_table(page, ".pairs") if row[1] != "✓"]
        assert errors == wrong_answers[: report_data.MAX_EXAMPLES]
        find_cell(page, "-ly", "partial").click()
        assert read_detail_title(page) == "-ly in partial no pairs"
        assert "root0ly" in page.inner_text(".missing")


@pytest.mark.parametrize("names", [("partial", "net@2"), ("net@2", "net@1")])
def test_model_comparison_uses_shared_pairs(full_study, full_report, open_report, names):
    # An answer is correct unless a word that the other model has too outranks it.
    outcomes = full_study.sql(
        """WITH outcomes AS (
            SELECT pair, model, correct OR (competitors IS NOT NULL AND NOT EXISTS (
                FROM candidate_words a JOIN candidate_words b USING (language, pair_set, word)
                WHERE language = 'en' AND a.model = answers.model AND b.model IN ($2, $3)
                    AND b.model <> a.model AND list_contains(competitors, a.row)
            )) AS correct
            FROM common_answers answers
            WHERE language = 'en' AND relation = $1 AND answers.correct IS NOT NULL
        )
        SELECT root || ' → ' || derived AS pair, a.correct::INTEGER - b.correct::INTEGER AS lead
        FROM outcomes a JOIN outcomes b USING (pair) JOIN affix_pairs USING (pair)
        WHERE language = 'en' AND a.model = $2 AND b.model = $3""",
        [DATIVE, *names],
    )
    pair_count, total, squares = (
        len(outcomes),
        abs(outcomes["lead"].sum()),
        outcomes["lead"].abs().sum(),
    )
    bounds = full_study.sql(
        "SELECT 100 * paired_bound($1, $2, $3, side) FROM (VALUES (-1), (1)) AS _(side)",
        [total, squares, pair_count],
    ).to_series()
    with open_report(full_report) as page:
        find_cell(page, DATIVE, names[0]).click()
        page.select_option("#versus", label=names[1])
        sentence = page.inner_text(".sentence")
        assert f"{names[outcomes['lead'].sum() < 0]} is ahead" in sentence
        figures = [int(number) for number in re.findall(r"(?<![@\d])\d+", sentence)]
        assert figures == pytest.approx([pair_count, 100 * total / pair_count, *bounds], abs=0.6)
        *_, counts, examples = read_table(page, ".comparison")
        for column, lead in (1, 1), (2, -1):
            expected = set(outcomes.filter(lead=lead)["pair"])
            assert int(counts[column]) == len(expected)
            assert set(re.findall(r"\w+ → \w+", examples[column])) <= expected
        assert "→" in "".join(examples)


def test_examples_and_missing_words_are_sorted_by_frequency(full_study, full_report, open_report):
    missing_roots = make_roots(N_ROOTS)[::10][::-1]
    with open_report(full_report) as page:
        find_cell(page, DATIVE, "net@0").click()
        roots = [row[0].split()[0] for row in read_table(page, ".pairs") if row[1] == "✓"]
        assert roots == make_roots(N_ROOTS)[::-1][: report_data.MAX_EXAMPLES]
        assert page.locator(".missing").count() == 0
        find_cell(page, DATIVE, "partial").click()
        words = page.locator(".missing bdi").all_inner_texts()
        assert words == [f"{root}ed" for root in missing_roots[: report_data.MAX_MISSING_PAIRS]]
        assert re.search(r"12 pairs.*most frequent 6", page.inner_text(".missing"))
        assert len(full_study.sql(page.locator("#detail pre").last.text_content())) == 12


def test_filter_matches_feature_synonyms_in_any_order(full_report, open_report):
    with open_report(full_report) as page:
        for text, expected in {
            "dative plural": {DATIVE},
            "Plur Dat": {DATIVE},
            "plural noun": {DATIVE, PLURAL},
            "pst verb": {PAST},
            "dative singular": set(),
        }.items():
            page.fill("#filter", text)
            assert set(read_relations(page)) == expected
            start = f"{len(read_relations(page))} of 54 relations" if expected else "No match"
            assert page.inner_text("#matches").startswith(start)


def test_keyboard_navigates_a_filtered_grid(toy_report, open_report):
    with open_report(toy_report) as page:
        page.fill("#filter", "S")
        assert read_relations(page) == ["-ish", "-s"]
        for key in "Tab", "Enter", "ArrowDown", "ArrowRight", "ArrowDown":
            page.keyboard.press(key)
        assert read_detail_title(page).startswith("-s in scaled")


def test_url_fragment_restores_selection_and_filter(full_report, open_page):
    with open_page(full_report) as page:
        page.fill("#filter", "plural")
        find_cell(page, DATIVE, "net@1").click()
        find_cell(page, PLURAL, "partial").click()
        page.select_option("#versus", label="net@2")
        page.click("nav a")
        link = page.url
        page.go_back()
        page.wait_for_selector(f"#detail h3:has-text('{DATIVE} in net@1')")
        linked_page = page.context.browser.new_page(offline=True)
        linked_page.goto(link)
        assert read_detail_title(linked_page).startswith(f"{PLURAL} in partial")
        assert linked_page.input_value("#filter") == "plural" and PAST not in read_relations(
            linked_page
        )
        assert "net@2" in linked_page.inner_text(".comparison thead")
        assert 0 < linked_page.locator("[aria-current]").bounding_box()["y"] < 720
        linked_page.close()


@pytest.mark.parametrize("width", [390, 1300])
def test_detail_panel_is_visible_without_horizontal_overflow(full_report, open_report, width):
    with open_report(full_report) as page:
        page.set_viewport_size({"width": width, "height": 800})
        page.locator("details").evaluate_all("nodes => nodes.forEach(node => node.open = true)")
        for relation in "rare 9", DATIVE:
            find_cell(page, relation, "net@0").click()
            assert 0 <= page.locator("#detail h3").bounding_box()["y"] < 700
            find_cell(page, relation, "net@0").click(trial=True)  # the panel doesn't hide it
            assert page.evaluate(GET_CONTENT_WIDTH) <= width


def test_dark_scheme_applies_to_screen_but_not_print(full_report, open_report):
    get_brightness = "() => +getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0]"
    with open_report(full_report) as page:
        page.emulate_media(color_scheme="dark")
        assert page.evaluate(get_brightness) < 50
        page.emulate_media(media="print")
        page.set_viewport_size({"width": 700, "height": 1000})
        assert page.evaluate(get_brightness) == 255 and page.evaluate(GET_CONTENT_WIDTH) <= 700


def test_cell_beyond_max_cells_shows_verdict_and_query(
    toy_study, tmp_path, open_report, monkeypatch
):
    monkeypatch.setattr(report_data, "MAX_CELLS", 6)
    with open_report(toy_study.report(tmp_path / "report.html")) as page:
        find_cell(page, "-ish", "partial").click()
        assert page.locator("#detail svg").count() == 2
        find_cell(page, "-s", "unit").click()
        assert page.locator("#detail svg").count() == 0
        rows = toy_study.sql(page.locator("#detail pre").first.text_content())
        assert read_detail_title(page) == f"-s in unit {rows['verdict'].item()}"


def test_report_without_pairs_suggests_ingest(tmp_path, open_page):
    db = Database(tmp_path / "s.duckdb")
    db.ingest({"m": make_model()}, vocabulary=make_model()[0], rule="none")
    with open_page(db.report(tmp_path / "report.html")) as page:
        assert "ingest --pairs" in page.inner_text("#ranking")


def test_special_characters_render_as_text_in_every_cell(special_text_study, tmp_path, open_report):
    with open_report(special_text_study.report(tmp_path / "report.html")) as page:
        assert {SCRIPT_END_TAG, r"bell\x07\x1b", "{{7*7}}", "单词", "__proto__"} <= set(
            read_relations(page)
        )
        cells = page.locator(".grid button").evaluate_all(
            """nodes => nodes.map(b => (b.click(), ["#detail h3", "#detail", "#detail pre"].map(
                (part) => document.querySelector(part).textContent)))"""
        )
        assert len({heading for heading, *_ in cells}) == 40
        for _, text, _ in cells:
            assert f"{SCRIPT_END_TAG} → {SCRIPT_END_TAG}" in text
            assert not re.search("NaN|undefined|null|[\x07\u202e]", text)
        assert SCRIPT_END_TAG in page.title()
        assert page.locator("b:not(.interval b)").count() == 0
    union_query = " UNION ".join(
        f"SELECT model, relation FROM affix_summary AS a WHERE {where}"
        for *_, query in cells
        for where in re.findall(r"WHERE (.*?)(?: AND b\.model|$)", query, re.S)
    )
    assert len(special_text_study.sql(union_query)) == 40  # one distinct row per cell
