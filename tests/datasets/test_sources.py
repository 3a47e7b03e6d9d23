import io
import lzma
import subprocess
import sys
import tarfile
import zipfile
from threading import Event

import pytest
from support.datasets import (
    format_conllu,
    read_contrasts,
    read_lexicon,
    read_pairs,
    read_probe_set,
    read_triples,
)

from morphdb.datasets import downloads, probe_treebanks
from morphdb.datasets.corpora import read_corpora
from morphdb.datasets.sources import PROJECTS, find_dataset, resolve_source_revision
from morphdb.errors import MorphDBError
from morphdb.progress import Progress

COMMIT = "0123456789" * 4


def create_zip(text):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("table.tsv", text)
    return buffer.getvalue()


REPOSITORIES = {
    f"UniversalDependencies/UD_Turkish-X/archive/{PROJECTS['ud'].revision}": {
        "README.md": "# License\n\nSee below.\n\nLicense: CC BY-SA 4.0\n",
        "tr_x-ud-dev.conllu": format_conllu("evler ev NOUN Number=Plur"),
        "tr_x-ud-train.conllu": format_conllu("ev ev NOUN Number=Sing"),
        "not-to-release/draft.conllu": format_conllu("atlar at NOUN Number=Plur"),
    },
    "unimorph/fin/archive/HEAD": {
        "fin.1": "talo\ttalo\tN;SG\ntalo\ttalot\tN;PL\n",
        "fin.2.xz": lzma.compress(b"kala\tkalat\tPL;N\n"),
        "fin.derivations": "talo\ttaloton\tN:ADJ\t-ton\n",
    },
    f"kbatsuren/MorphyNet/archive/{PROJECTS['morphynet'].revision}": {
        "README.md": "## License: \nhttps://creativecommons.org/licenses/by-sa/3.0/\n",
        "deu/deu.derivational.v1.tsv": "klar\tunklar\tJ\tJ\tun\tprefix\n",
        "rus/rus.derivational.v1.tsv": "дом\tдомик\tN\tN\tик\tsuffix\n",
        "rus/rus.inflectional.v1.zip": create_zip("дом\tдома\tN|PL\tдом|а\n"),
    },
}


@pytest.fixture
def github(github, write_file, tmp_path):
    for url_path, files in REPOSITORIES.items():
        name = url_path.split("/")[1]
        for path, content in files.items():
            write_file(content, f"clones/{name}/{path}")
        compressed = io.BytesIO()
        with tarfile.open(
            fileobj=compressed, mode="w:gz", pax_headers={"comment": COMMIT}
        ) as archive:
            archive.add(tmp_path / "clones" / name, f"{name}-top")
        github.files[f"/{url_path}.tar.gz"] = compressed.getvalue()
    return github


@pytest.mark.parametrize(
    ("spec", "clone", "language", "derived", "words"),
    [
        ("ud:Turkish-X", "UD_Turkish-X", "tr", ["evler"], ["ev", "evler"]),
        ("unimorph:fi", "fin", "fi", ["talot", "kalat"], ["talo", "talot", "kalat"]),
        ("morphynet:rus", "MorphyNet/rus", "ru", ["домик"], ["дома"]),
    ],
)
def test_dataset_name_and_clone_yield_equal_data(
    github, tmp_path, capfd, spec, clone, language, derived, words
):
    sources = spec, tmp_path / "clones" / clone
    assert [find_dataset(source, "pairs").language for source in sources] == [language] * 2
    assert github.requested_paths == []
    for source in sources:
        assert read_pairs(source).pairs["derived"].to_list() == derived
        assert read_pairs(source).pairs["relation"].n_unique() == 1
        assert read_lexicon(source).tags["word"].to_list() == words
    assert len(github.requested_paths) == 1
    assert capfd.readouterr() == ("", "")


def test_treebank_name_is_accepted_as_contrasts_and_corpus(github):
    assert read_triples("ud:Turkish-X", read=read_contrasts) == [
        ("NOUN Number=Sing>Plur", "ev", "evler")
    ]
    assert [s[0][0] for s in read_corpora(["ud:Turkish-X"], "tr", Progress())] == ["ev", "evler"]


def test_treebank_name_is_accepted_as_probe_set(github, monkeypatch):
    monkeypatch.setattr(probe_treebanks, "MIN_VALUE_TOKENS", 1)
    monkeypatch.setattr(probe_treebanks, "MIN_TASK_TOKENS", 1)
    probe_set = read_probe_set("ud:Turkish-X")
    assert probe_set.tokens.select("word", "label").rows() == [("ev", "Sing"), ("evler", "Plur")]
    assert "CC BY-SA 4.0" in probe_set.notes[0]


def test_download_dataset_reports_revision_and_licence(github):
    dataset = find_dataset("unimorph:fin", "pairs")
    assert resolve_source_revision(dataset, Progress()) == f"unimorph:fin@{COMMIT}"
    assert COMMIT in read_lexicon("unimorph:fin").notes[0]
    assert "licence CC BY-SA 4.0. For how to cite" in read_pairs("ud:Turkish-X").notes[0]
    assert "by-sa/3.0" in read_pairs("morphynet:deu").notes[0]
    assert find_dataset("ud:Turkish-X@r2.4", "pairs").source == "ud:Turkish-X@r2.4"


def test_list_data_files_selects_morphynet_directory_by_language(github, tmp_path):
    assert read_triples(tmp_path / "clones/MorphyNet", "de") == [("un- ADJ>ADJ", "klar", "unklar")]
    with pytest.raises(MorphDBError, match="has no 'en'"):
        read_pairs(tmp_path / "clones/MorphyNet")
    with pytest.raises(MorphDBError, match="only derivations"):
        read_lexicon("morphynet:deu")


@pytest.mark.parametrize(
    ("failure", "message"),
    [("missing", "Check the name"), ("truncated", "network"), ("corrupt", "extract")],
)
def test_download_repository_leaves_no_files_on_failure(github, tmp_path, failure, message):
    github.truncates = failure == "truncated"
    github.files = {} if failure == "missing" else dict.fromkeys(github.files, b"<html>")
    with pytest.raises(MorphDBError, match=message):
        read_pairs("unimorph:fin")
    assert not list((tmp_path / "cache/repositories/unimorph").iterdir())


@pytest.mark.parametrize(
    ("spec", "kind", "message"),
    [
        ("ud:Turkish", "pairs", "like ud:Turkish-IMST"),
        ("unimorph:../x", "pairs", "like unimorph:tur"),
        ("morphynet:tur", "pairs", "Its languages are"),
        ("unimorph:tur", "corpus", "no sentences"),
    ],
)
def test_find_dataset_rejects_invalid_name(spec, kind, message):
    with pytest.raises(MorphDBError, match=message):
        find_dataset(spec, kind)


@pytest.mark.parametrize(
    ("name", "language"),
    [("Ancient_Greek-PROIEL", "grc"), ("Turkish_German-SAGT", "qtd"), ("Qqqq-X", None)],
)
def test_find_dataset_infers_language_from_treebank_name(name, language):
    assert find_dataset(f"ud:{name}", "pairs").language == language


@pytest.mark.parametrize(
    ("status", "message"), [(None, "no response for"), (200, "no response for"), (429, "HTTP 429")]
)
def test_download_repository_reports_timeout_and_http_status(
    github, tmp_path, monkeypatch, status, message
):
    done = Event()

    def write_headers_only(handler):
        if status:
            handler.send_response(status)
            handler.send_header("Content-Length", "9")
            handler.end_headers()
        done.wait(10)

    monkeypatch.setattr(github.RequestHandlerClass, "do_GET", write_headers_only)
    monkeypatch.setattr(downloads, "TIMEOUT_SECONDS", 0.1 if status != 429 else 10)
    with pytest.raises(MorphDBError, match=message):
        read_pairs("unimorph:fin")
    done.set()
    assert not list((tmp_path / "cache/repositories/unimorph").iterdir())


def test_find_dataset_distinguishes_user_directory_from_clone(write_file):
    write_file("started\n", "set/log")
    directory = write_file("walk\twalked\n", "set/past.txt").parent
    assert find_dataset(directory, "pairs").language is None
    assert read_triples(directory) == [("past", "walk", "walked")]
    write_file(format_conllu("cats cat NOUN Number=Plur"), "set/sample.conllu")
    assert "and not past.txt" in read_pairs(directory).notes[0]


def test_list_data_files_rejects_directory_of_treebanks(write_file):
    write_file("ev evler\n", "all/UD_Turkish-X/tr_x-ud-dev.txt")
    treebank = write_file(
        format_conllu("evler ev NOUN Number=Plur"), "all/UD_Turkish-X/tr_x-ud-dev.conllu"
    )
    with pytest.raises(MorphDBError, match=r"Pass one, such as .*UD_Turkish-X"):
        read_pairs(treebank.parents[1])
    assert not read_pairs(treebank.parent).notes


def test_find_dataset_fingerprint_ignores_git_directory(write_file):
    directory = write_file(format_conllu("a a X _"), "UD_English-X/en_x-ud-test.conllu").parent
    before = find_dataset(directory, "pairs")
    write_file("ref", "UD_English-X/.git/HEAD")
    assert find_dataset(directory, "pairs") == before
    assert before.name == "English-X"


def test_find_dataset_imports_no_slow_library():
    script = (
        "import sys; from morphdb.datasets.sources import find_dataset as find;"
        "find('ud:Turkish-IMST', 'pairs'); find('pyproject.toml', 'pairs');"
        "print(sorted({'numpy', 'polars', 'pooch'} & set(sys.modules)))"
    )
    root = __file__.rpartition("tests")[0]
    assert subprocess.check_output([sys.executable, "-c", script], cwd=root).strip() == b"[]"
