"""The manual's examples run, its links resolve, and it covers the whole public interface."""

import re
import runpy
from contextlib import chdir

import numpy as np
import pytest
import typer.main
from support.datasets import format_conllu
from support.synthetic import PROJECT_ROOT, make_model, make_roots, write_model

from morphdb import Database
from morphdb.cli import app
from morphdb.settings import CHART_KINDS, RULES, SOLVERS
from morphdb.training.settings import METHODS

PAGES = [PROJECT_ROOT / "README.md", *sorted((PROJECT_ROOT / "docs").glob("*.md"))]


def read_page(name):
    return (PROJECT_ROOT / "docs" / name).read_text("utf-8")


def extract_code_blocks(path, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", path.read_text("utf-8"))


@pytest.fixture(scope="module")
def example_study(tmp_path_factory):
    """The study that the examples of python.md create from synthetic input files."""
    directory = tmp_path_factory.mktemp("docs")
    words, vectors = make_model()
    for root, english_root in zip(make_roots(4), ["walk", "jump", "cat", "dog"], strict=True):
        words = [word.replace(root, english_root) for word in words]
    write_model(directory / "glove.txt", words, vectors)
    (directory / "words.txt").write_text("\n".join(words))
    tags = "VERB Tense=Pres", "VERB Tense=Past", "ADJ _", "NOUN _", "ADV _"
    sentences = [
        format_conllu(
            *(f"{words[30 * i + root]} {words[root]} {tag}" for i, tag in enumerate(tags))
        )
        for root in range(1, 30)
    ]
    ambiguous = format_conllu(f"{words[1]} {words[1]} VERB Tense=Past")  # the probe must err
    (directory / "treebank.conllu").write_text("".join(sentences * 5) + ambiguous)
    with chdir(directory):
        exec("\n".join(extract_code_blocks(PROJECT_ROOT / "docs/python.md", "python")), {})
    db = Database(directory / "study.duckdb")
    # One cookbook query needs two models that differ significantly.
    db.ingest({"random": (words, np.random.default_rng(0).normal(size=vectors.shape))})
    return db


@pytest.mark.parametrize(
    "query", [query for path in PAGES for query in extract_code_blocks(path, "sql")]
)
@pytest.mark.slow
def test_sql_example_returns_rows(example_study, query):
    assert len(example_study.sql(query))


@pytest.mark.slow
def test_python_examples_write_output_files(example_study):
    assert all(
        example_study.path.with_name(name).exists() for name in ("centred.bin", "report.html")
    )


def test_python_examples_appear_only_in_executed_page():
    assert [path.name for path in PAGES if extract_code_blocks(path, "python")] == ["python.md"]


def test_cli_page_documents_every_command_and_option():
    sections = dict(re.findall(r"(?ms)^## `(\w+)`\n(.*?)(?=^## |\Z)", read_page("cli.md")))
    commands = typer.main.get_command(app).commands
    assert set(sections) == set(commands)
    for name, command in commands.items():
        flags = {flag for param in command.params for flag in param.opts if flag.startswith("--")}
        assert {flag for flag in flags - {"--db"} if flag not in sections[name]} == set()


def test_manual_documents_every_method_and_option_value():
    terms_by_page = {
        "python.md": [f"{name}(" for name in vars(Database) if not name.startswith("_")],
        "method.md": SOLVERS,
        "charts.md": CHART_KINDS,
        "cli.md": RULES + METHODS,
    }
    for name, terms in terms_by_page.items():
        assert [term for term in terms if f"`{term}" not in read_page(name)] == []


def test_schema_page_matches_generator_output():
    render_page = runpy.run_path(PROJECT_ROOT / "docs/make_schema.py")["render_page"]
    assert render_page() == read_page("schema.md")


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_relative_links_resolve(path):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", path.read_text("utf-8")):
        target_path = path.parent / (target or path.name)
        assert target_path.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target_path.read_text("utf-8"))
            slugs = [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
            assert anchor in slugs
