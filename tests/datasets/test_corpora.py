import gzip

import pytest

from morphdb.datasets import corpora
from morphdb.errors import MorphDBError
from morphdb.progress import Progress

TREEBANK = """# text = im Haus
1-2\tim\t_\t_\t_\t_\t_\t_\t_\t_
1\tin\tin\tADP\t_\t_\t3\tcase\t_\t_
2\tdem\tder\tDET\t_\tCase=Dat\t3\tdet\t_\t_
3\tHaus\tHaus\t_\t_\t_\t0\troot\t_\t_
"""


def read_corpora(inputs, progress=None):
    return corpora.read_corpora(inputs, "en", progress or Progress())


def test_read_corpora_concatenates_files_and_lists_in_order(tmp_path):
    (tmp_path / "tagged.txt.gz").write_bytes(gzip.compress(TREEBANK.encode()))
    (tmp_path / "plain.txt").write_text("# one\ttwo \n\n three\n")
    in_memory = iter([["cafe\u0301", ("goes", "VERB", "go"), ["on", None]]])
    sentences = read_corpora([tmp_path / "tagged.txt.gz", str(tmp_path / "plain.txt"), in_memory])
    assert list(sentences) == [
        [("in", "ADP", "in"), ("dem", "DET|Case=Dat", "der"), ("Haus", None, "Haus")],
        [("#", None, None), ("one", None, None), ("two", None, None)],
        [("three", None, None)],
        [("caf\u00e9", None, None), ("goes", "VERB", "go"), ("on", None, None)],
    ]


def test_read_corpora_splits_long_line_between_words(tmp_path, monkeypatch):
    monkeypatch.setattr("morphdb.datasets.corpora.CHUNK_CHARACTERS", 20)
    words = [f"word{i}" for i in range(50)]
    (tmp_path / "line.txt").write_text(" ".join(words))
    sentences = list(read_corpora([tmp_path / "line.txt"]))
    assert len(sentences) > 10
    assert [form for sentence in sentences for form, _, _ in sentence] == words


@pytest.mark.parametrize(
    ("name", "message"), [("absent.txt", "corpus at .*No such file"), ("", "a directory")]
)
def test_read_corpora_validates_paths_before_reading(tmp_path, name, message):
    with pytest.raises(MorphDBError, match=message):
        read_corpora([[["fine"]], tmp_path / name])


def test_read_corpora_rejects_malformed_treebank(tmp_path):
    (tmp_path / "spaces.conllu").write_text(TREEBANK.replace("\t", " "))
    with pytest.raises(MorphDBError, match="line 2"):
        list(read_corpora([tmp_path / "spaces.conllu"]))


@pytest.mark.parametrize("corpus", [7, ["not split"], [7], [[7]], [[""]], [[("a", "b", "c", "d")]]])
def test_read_corpora_rejects_invalid_sentence_structure(corpus):
    with pytest.raises(MorphDBError, match="list of sentences"):
        list(read_corpora([corpus]))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ('Today, "Ann" won\'t pay 3.50.\n', 'Today , " Ann " won\'t pay 3.50 .'),
        ("کتاب\u200cها، خوب", "کتاب\u200cها ، خوب"),
        ("नमस्ते दुनिया।", "नमस्ते दुनिया ।"),
        ("Mr. Lee 's well-known U.S. , etc. .\n", "Mr. Lee 's well-known U.S. , etc. ."),
        ("mr. lee of <unk> corp. said\n", "mr. lee of <unk> corp. said"),
        ('{"id": 1, "text": "one two\\nthree"}\n\n{"text": "cafe\\u0301"}', "one two three café"),
        ("# global.columns = UPOS FORM\nDET\tthe\nNOUN\tend\n", "the end"),
    ],
)
def test_read_corpora_tokenizes_only_raw_text(tmp_path, content, words):
    (tmp_path / "text").write_text(content)
    assert [w for s in read_corpora([tmp_path / "text"]) for w, _, _ in s] == words.split()


def test_read_corpora_rejects_json_without_text_field(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"text": "a"}\n{"body": "b"}\n')
    with pytest.raises(MorphDBError, match=r"line 2: .*`text`"):
        list(read_corpora([tmp_path / "a.jsonl"]))


def test_read_corpora_skips_and_reports_redacted_sentences(tmp_path):
    progress, messages = Progress(), []
    progress.say = messages.append
    (tmp_path / "a.conllu").write_text("1\t_\t_\tNOUN\t_\t_\t0\troot\t_\t_\n\n" + TREEBANK)
    assert [len(sentence) for sentence in read_corpora([tmp_path / "a.conllu"], progress)] == [3]
    assert messages == ["a.conllu has no words, only `_`, in 1 sentence: left out."]


def test_read_written_sentences_locates_words_of_raw_text_and_treebank(write_file):
    path = write_file("  Today, it's  today.\nYes, today!\n")
    first, _ = corpora.read_written_sentences(path, "en", Progress())
    assert first.text == "Today, it's  today."
    assert first.spans == [(0, 5), (5, 6), (7, 11), (13, 18), (18, 19)]
    assert [token.form for token in first.tokens] == [row[0] for row in next(read_corpora(path))]
    (sentence,) = corpora.read_written_sentences(write_file(TREEBANK), "de", Progress())
    assert (sentence.text, sentence.spans) == ("im Haus", [(0, 2), (0, 2), (3, 7)])
