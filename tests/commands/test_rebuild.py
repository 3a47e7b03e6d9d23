"""The rebuild script of `status` and the report, and its checksums."""

import hashlib
import html
import re
import shlex
import shutil
import zipfile
from contextlib import chdir

import duckdb
import pytest
from polars.testing import assert_frame_equal
from support.synthetic import invoke_cli, make_model, make_roots, write_model

from morphdb import Database, MorphDBError
from morphdb.commands import sources

WORDS, VECTORS = make_model(n_roots=60)
ROOTS = make_roots(60)
FORMS = {"{}": "VERB\t_\tTense=Pres", "{}ed": "VERB\t_\tTense=Past", "{}s": "NOUN\t_\tNumber=Plur"}
COMPARED_VIEWS = (
    *("leaderboard", "affix_verdicts", "analogy_accuracy", "tag_accuracy", "word_similarity"),
    *("adaptations", "embeddings", "settings", "model_languages", "tagged_words"),
)


def write_similarity_set(path, suffix):
    lines = (f"{root}\t{root}{suffix}\t{score}\n" for score, root in enumerate(ROOTS))
    path.write_text("".join(lines))
    return path


@pytest.fixture
def inputs(tmp_path, monkeypatch):
    """A directory of input files, with names that need shell quoting."""
    monkeypatch.setenv("MORPHDB_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("MORPHDB_DB", raising=False)
    directory = tmp_path / "my files"
    for seed, subdirectory in enumerate("ab"):
        (directory / subdirectory).mkdir(parents=True)
        write_model(directory / subdirectory / "vectors.txt", *make_model(seed, 60))
    with zipfile.ZipFile(directory / "it's.zip", "w") as archive:
        archive.write(directory / "a/vectors.txt", "inner/first.txt")
        archive.write(directory / "b/vectors.txt", "inner/second.txt")
    (directory / "words.txt").write_text("\n".join(WORDS))
    (directory / "affixes.txt").write_text("-ed\nun-\n")
    write_similarity_set(directory / "similarity.txt", "s")
    sentences = (
        "".join(
            f"{token_id}\t{template.format(root)}\t{root}\t{tag}\t_\t_\t_\t_\n"
            for token_id, (template, tag) in enumerate(FORMS.items(), 1)
        )
        for root in ROOTS * 3
    )
    (directory / "bank.conllu").write_text("\n".join(sentences))
    return directory


@pytest.fixture
def db(tmp_path):
    return Database(tmp_path / "study.duckdb")


def get_script(db):
    return db.status().filter(kind="commands")["notes"].item().to_list()


def run_script(lines, directory):
    """Run the script in `directory`, and return the study that it creates."""
    with chdir(directory):
        for arguments in filter(None, (shlex.split(line, comments=True) for line in lines)):
            assert arguments[0] == "morphdb"
            result = invoke_cli(*arguments[1:])
            assert result.exit_code == 0, result.stderr
    return Database(directory / "morphdb.duckdb")


def fetch_views(db):
    with duckdb.connect(db.path, read_only=True) as connection:
        return [connection.sql(f"FROM {view} ORDER BY ALL").pl() for view in COMPARED_VIEWS]


def assert_views_equal(actual, expected):
    for frames in zip(fetch_views(actual), fetch_views(expected), strict=True):
        assert_frame_equal(*frames)


def compute_sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


@pytest.mark.slow
def test_portable_script_rebuilds_study_in_another_directory(db, inputs, tmp_path):
    tags = "".join(f"{root}\tVERB\n{root}s\tNOUN\n" for root in ROOTS[:20])
    (inputs / "b/vectors.txt").write_text(f"word\ttag\n{tags}")
    db.ingest(
        {"-one": inputs / "a/vectors.txt"},
        key_pattern="^(.*)$",
        vocabulary=inputs / "words.txt",
        affixes=inputs / "affixes.txt",
        rule="literal",
        contrasts=inputs / "bank.conllu",
        lexicons={"bank": inputs / "b/vectors.txt"},  # duplicates a file name and a dataset name
        solvers="nearest",
        ignore_case=True,
        seed=3,
    )
    db.adapt("-one", name="by pairs", pairs="bank")
    settings = {"method": "lbl", "dim": 8, "epochs": 1, "exact_softmax": True, "tagged_tokens": 0}
    db.train(inputs / "bank.conllu", name="lbl", language="xx", **settings)
    zipped_model = {"zipped": inputs / "it's.zip/inner/second.txt"}
    db.ingest(zipped_model, limit=200, language="en", similarity=inputs / "similarity.txt", seed=4)
    db.ingest("lbl", language="en")
    page = db.report(tmp_path / "report.html").read_text("utf-8")
    assert tmp_path.name not in page and inputs.name not in page
    script = html.unescape(re.search(r'<pre id="commands">(.*?)</pre>', page, re.DOTALL)[1])

    rebuilt = run_script(script.splitlines(), shutil.copytree(inputs, tmp_path / "copy"))
    assert_views_equal(rebuilt, db)
    assert len(db.sql("FROM adaptations"))
    assert set(re.findall(r"(?m)^# sha256 (\w+)  (\S+)", script)) == {
        (compute_sha256(path), path.relative_to(inputs).as_posix()) for path in inputs.rglob("*.*")
    }


@pytest.mark.slow
def test_script_ingests_layers_of_one_model_in_one_command(db, inputs, tmp_path):
    pytest.importorskip("sentence_transformers")
    from support.transformer_families import save_checkpoint

    models = {"bert": save_checkpoint(inputs / "bert", "bert")}
    options = {"vocabulary": inputs / "words.txt", "affixes": inputs / "affixes.txt"}
    db.ingest(models, layers="0,2", rule="none", **options)
    db.ingest(models, layers="1", contexts=inputs / "bank.conllu")
    lines = get_script(db)
    assert sum("morphdb ingest" in line for line in lines) == 2
    assert compute_sha256(inputs / "bert/model.safetensors") in "".join(lines)
    assert_views_equal(run_script(lines, tmp_path), db)
    with pytest.raises(MorphDBError, match="one of its inputs"):
        db.export("models", inputs / "bank.conllu", format="csv")


@pytest.mark.slow
def test_script_warns_if_parent_encoded_new_words_after_adaptation(db, inputs):
    options = {"vocabulary": inputs / "words.txt", "rule": "none", "solvers": "nearest"}
    db.ingest({"m": inputs / "a/vectors.txt"}, lexicons=inputs / "bank.conllu", **options)
    db.adapt("m", name="encoder")
    db.adapt("encoder", name="child")
    assert "morphdb adapt encoder --name child --language en --lexicon bank" in get_script(db)
    assert "may differ" not in "".join(get_script(db))
    db.ingest(similarity=write_similarity_set(inputs / "new.txt", "ling"))
    warnings = [line for line in get_script(db) if "may differ" in line]
    assert len(warnings) == 1 and warnings[0].startswith("# child may differ")


@pytest.mark.slow
def test_script_lists_unreproducible_inputs_without_checksums(db, inputs):
    edited_path, deleted_path = inputs.glob("?/vectors.txt")
    db.ingest({"in-memory": (WORDS, VECTORS)}, vocabulary=WORDS, rule="literal", solvers="nearest")
    db.adapt("in-memory", name="child")
    assert all(line.startswith("#") for line in get_script(db))  # a bare ingest would download
    db.ingest({"edited": edited_path, "deleted": deleted_path}, rule="none")
    edited_path.write_text(edited_path.read_text().replace("0.", "1.", 1))
    deleted_path.unlink()
    script = "\n".join(get_script(db))
    assert "sha256" not in script and "morphdb adapt" not in script
    for comment in (
        f"{edited_path} has changed",
        f"{deleted_path} can no longer be read",
        "in-memory came from Python",
        "child was adapted from",
        "The list for --vocabulary in en came from Python",
    ):
        assert f"# {comment}" in script


def test_cached_checksum_is_invalidated_when_file_changes(db, inputs, tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "MIN_CACHED_BYTES", 0)
    path = inputs / "a/vectors.txt"
    for seed in 0, 1:
        db.ingest(write_model(path, *make_model(seed)), vocabulary=WORDS, rule="none")
        for _ in range(2):
            assert compute_sha256(path) in get_script(db)[0]
    assert len(list((tmp_path / "cache/checksums").iterdir())) == 2
