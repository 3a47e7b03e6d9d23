"""Tables and summaries in the terminal."""

import shlex

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support.layers import attach_metadata
from support.synthetic import invoke_cli, make_model, make_pairs, make_roots

from morphdb import Database
from morphdb.reporting.leaderboard_text import FOLDED_LAYERS_NOTE
from morphdb.reporting.terminal import GridCell, print_grid, print_table, shorten_name

LONG_NAME = "a-network-with-a-name-as-long-as-those-on-the-hub"


def get_output_lines(db, *arguments):
    result = invoke_cli(*arguments, "--db", db.path)
    assert result.exit_code == 0, result.output
    return result.stdout.splitlines()


def normalize_whitespace(*lines):
    return " ".join(" ".join(lines).split())


def get_output_text(db, *arguments):
    return normalize_whitespace(*get_output_lines(db, *arguments))


def format_interval(row, name):
    low, high = (round(100 * row[f"{name}_{bound}"]) for bound in ("low", "high"))
    return f"{row[name]:z.0%} ({low}{' to ' if low < 0 else '-'}{high})"


@pytest.fixture(scope="module")
def bilingual_study(tmp_path_factory):
    """Two languages, two pair sets, a model with three layers, and a model of unusable vectors."""
    words, vectors = make_model()
    noise = np.random.default_rng(1).normal(size=vectors.shape)
    models = {
        f"{LONG_NAME}@{layer}": attach_metadata(
            words, vectors + scale * noise, layer=str(layer), revision="abc"
        )
        for layer, scale in enumerate([3, 0, 1.2])
    }
    models["static"] = attach_metadata(words, vectors + 1.5 * noise, revision="abc")
    models["constant"] = words, vectors + 1e6
    pairs = make_pairs(*(("it's past", root, root + "ed") for root in make_roots(30)))
    tags = pl.DataFrame({"word": words, "tag": np.repeat(list("ABCDE"), 30)})
    db = Database(tmp_path_factory.mktemp("bilingual") / "my study.duckdb")
    inputs = {"vocabulary": words, "pairs": {"user set": pairs}, "lexicons": {"forms": tags}}
    db.ingest(models, rule="literal", affixes=["-ed", "un-"], **inputs)
    db.ingest(*list(models)[:4], language="de", rule="none", **inputs)
    return db


@pytest.fixture(scope="module")
def bilingual_summary(bilingual_study):
    return get_output_lines(bilingual_study, "ingest")


def test_print_table_keeps_text_literal_and_aligns_wide_characters(capsys):
    print_table(["word", "n"], [["1e5", 0.5], ["007", None], ["单词", 12], ["[b]\x1b", 3]])
    assert capsys.readouterr().out.splitlines() == [
        "word          n",
        "-------  ------",
        "1e5      0.5000",
        "007        NULL",
        "单词         12",
        r"[b]\x1b       3",
    ]


@pytest.mark.parametrize("values", [[], ["", "a", ""], [":smile: [red]x"], ["a  long " * 99 + "x"]])
def test_print_table_prints_one_line_per_row_in_a_narrow_terminal(capsys, monkeypatch, values):
    monkeypatch.setenv("COLUMNS", "10")
    monkeypatch.setenv("FORCE_COLOR", "1")
    print_table(["[b]"], [[value] for value in values])
    rule = "-" * max(map(len, ["[b]", *values]))
    assert capsys.readouterr().out.splitlines() == ["[b]", rule, *values]


def test_print_grid_labels_layers_and_splits_wide_tables(capsys):
    print_grid([GridCell("net", f"net@{index}", f"column {index}", "x" * 20) for index in range(6)])
    lines = capsys.readouterr().out.splitlines()
    assert [line.split()[2::2] for line in lines if line.startswith("net")] == [
        ["@0", "@1", "@2"],
        ["@3", "@4", "@5"],
    ]


def test_print_grid_separates_input_embeddings_from_layers(capsys):
    print_grid([GridCell("net", "net@3", "de", "a"), GridCell("net", "net", "de", "b")])
    assert capsys.readouterr().out.split()[4:] == ["net@3", "a", "net", "b"]


def test_summary_prints_verdicts_then_tags_then_leaderboard(toy_study_copy):
    lines = list(map(normalize_whitespace, get_output_lines(toy_study_copy, "ingest")))
    pair_counts = [["-ed", "24"], ["-ish", "20"], ["-s", "12"], ["-ly", "5"], []]
    assert [line.split()[:2] for line in lines[3:8]] == pair_counts
    shared, whole, ranked = (
        toy_study_copy.sql(f"FROM {view} model = 'scaled'").row(0, named=True)
        for view in (
            "tag_accuracy WHERE headline AND",
            "lexicon_accuracy WHERE headline AND",
            "leaderboard WHERE",
        )
    )
    learned = format_interval(ranked, "learned")
    accuracies = f"{format_interval(shared, 'accuracy')} {format_interval(whole, 'accuracy')}"
    later_lines = lines[lines.index(f"scaled {accuracies} {learned}") :]
    prefix = f"{ranked['rank']} scaled {learned} {format_interval(ranked, 'score')}"
    assert any(line.startswith(prefix) for line in later_lines)
    assert any(line.startswith("spelling (baseline) ") for line in later_lines)
    baselines = f"{shared['suffix_baseline']:.0%} {whole['suffix_baseline']:.0%}"
    assert f"suffix lookup (baseline) {baselines}" in lines


@pytest.mark.slow
def test_summary_has_a_column_per_language_and_a_row_per_base_model(bilingual_summary):
    lines = bilingual_summary
    assert max(map(len, lines[: lines.index("Next:")])) <= 100
    start = lines.index("Leaderboard, as learned in each language:")
    header, _, first, second, end = lines[start + 1 : start + 6]
    assert header.split() == ["model", "de", "en", "user", "set", "en", "literal"]
    assert first.split()[0].endswith("hub@1") and first.count("*") == 3
    assert (second.split()[0], second.count("*"), end) == ("static", 0, "")
    assert "Not scored: constant (en)" in normalize_whitespace(*lines)


@pytest.mark.slow
def test_summary_suggests_commands_that_succeed(bilingual_summary, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    commands = bilingual_summary[bilingual_summary.index("Next:") + 1 :]
    assert len(commands) == 6
    for _, *arguments in map(shlex.split, commands):
        output_option = ["-o", "chart.json"] * (arguments[0] == "chart")
        assert invoke_cli(*arguments, *output_option).exit_code == 0


def test_leaderboard_folds_layers_unless_layers_flag_is_set(bilingual_study):
    folded = get_output_text(bilingual_study, "leaderboard", "--language=de")
    assert "A rule guessed" not in folded
    assert "hub@0" not in folded and FOLDED_LAYERS_NOTE in folded
    unfolded = get_output_text(bilingual_study, "leaderboard", "--language=de", "--layers")
    assert "hub@0" in unfolded and FOLDED_LAYERS_NOTE not in unfolded


def test_leaderboard_csv_equals_the_view(bilingual_study):
    lines = get_output_lines(bilingual_study, "leaderboard", "--format=csv")
    expected = bilingual_study.leaderboard()
    assert_frame_equal(pl.read_csv("\n".join(lines).encode()).cast(expected.schema), expected)


def test_leaderboard_markdown_folds_layers_and_keeps_full_names(bilingual_study):
    lines = get_output_lines(
        bilingual_study, "leaderboard", "--format=markdown", "--pair-set=literal"
    )
    assert [line.split(" | ")[:2] for line in lines[2:]] == [
        ["| 1", f"{LONG_NAME}@1"],
        ["| 2", "static"],
        ["| ", "spelling (baseline)"],
    ]


def test_leaderboard_notes_case_variant_errors_unless_case_is_ignored(tmp_path):
    words, vectors = make_model()
    ed_rows = slice(30, 60)
    title_words, title_vectors = [word.title() for word in words[ed_rows]], vectors[ed_rows].copy()
    vectors[ed_rows] += np.random.default_rng(7).normal(size=title_vectors.shape) / 2
    db = Database(tmp_path / "study.duckdb")
    model = words + title_words, np.concatenate([vectors, title_vectors])
    db.ingest({"cased": model}, vocabulary=words, rule="literal", affixes=["-ed"])
    assert "answers of cased (100%) are case variants" in get_output_text(db, "leaderboard")
    assert "case variants" not in get_output_text(db, "ingest", "--ignore-case")


def test_ranking_on_guessed_pairs_says_so_and_names_relations_left_out(
    bilingual_study, monkeypatch
):
    without_un = property(lambda pairs: pairs.tested_relations.remove(relation="un-"))
    monkeypatch.setattr("morphdb.storage.pairs.StoredPairSet.ranked_relations", without_un)
    text = get_output_text(bilingual_study, "leaderboard", "--pair-set=literal")
    assert "A rule guessed these pairs" in text and "`ingest --treebank` gives annotated" in text
    assert "wrong on un-, which the ranking leaves out" in text


def test_shorten_name_keeps_the_suffix_of_a_label():
    assert shorten_name(f"{LONG_NAME} (input embeddings)") == (
        "a-network-..on-the-hub (input embeddings)"
    )


@pytest.mark.slow
def test_adapt_prints_parent_whitened_and_adapted_scores(tmp_path):
    words, vectors = make_model(n_roots=200)
    db = Database(tmp_path / "study.duckdb")
    tags = pl.DataFrame({"word": words, "tag": np.repeat(list("ABCDE"), 200)})
    options = {"rule": "literal", "affixes": ["-ed"], "lexicons": {"forms": tags}}
    db.ingest({"m": (words, vectors)}, vocabulary=words, **options)
    text = get_output_text(db, "adapt", "m", "--name", "child")
    scores = db.sql("FROM adaptations WHERE measure = 'tag accuracy'").to_dicts()
    assert " ".join(format_interval(row, "value") for row in scores) in text
    assert "parent whitened adapted" in text and "--similarity" in text
    summary = get_output_text(db, "ingest")
    assert "child was trained on some of these pairs" in summary
    assert "Tags and meaning, on what was held out from child:" in summary


def test_neighbours_groups_tables_by_word_and_shows_tags(toy_study):
    lines = get_output_lines(
        toy_study, "neighbours", "root1", "root2", "--model=unit", "--model=scaled"
    )
    assert [line.split()[2::2] for line in lines if line.startswith("Nearest")] == [
        [word, f"{model}:"] for word in ("root1", "root2") for model in ("unit", "scaled")
    ]
    assert any(line.split()[1::2] == ["root1ed", "VERB|Tense=Past"] for line in lines)


def test_status_prints_a_shared_note_once(bilingual_study):
    text = get_output_text(bilingual_study, "status")
    assert text.count("Revision abc") == 1
    assert f"3 layers of {LONG_NAME} and static: Revision abc." in text
