from collections import Counter

import pytest
from support.datasets import format_conllu, read_probe_set

from morphdb.datasets import probe_treebanks
from morphdb.errors import MorphDBError


def format_nouns(**counts_by_case):
    """Return one sentence for each noun, all of them singular."""
    return "".join(
        format_conllu("a a DET Case=Nom", f"w{index}x w{index}y NOUN Case={case}|Number=Sing")
        for case, count in counts_by_case.items()
        for index in range(count)
    )


def test_read_probe_set_keeps_values_and_tasks_that_reach_thresholds(write_file):
    probe_set = read_probe_set(write_file(format_nouns(Gen=29, Nom=170, Acc=30)))
    tokens = probe_set.tokens
    assert Counter(tokens.select("task", "label").rows()) == {
        ("NOUN Case", "Nom"): 170,
        ("NOUN Case", "Acc"): 30,
    }
    assert tokens["token"].to_list() == tokens["sentence_index"].to_list() == list(range(200))
    assert probe_set.sentences.row(199) == (199, "a w29x")
    columns = "start_offset", "end_offset", "word", "lemma", "split"
    assert tokens.select(columns).row(199) == (2, 6, "w29x", "w29y", None)
    assert not probe_set.notes


def test_read_probe_set_numbers_token_identically_in_each_task(write_file):
    sentence = "1-2\tab\t_\t_\t_\t_\t_\t_\t_\t_\n" + format_conllu(
        "a a VERB Mood=Ind|Tense=Past", "b b VERB Mood=Sub|Tense=Pres"
    )
    tokens = read_probe_set(write_file(sentence * 100)).tokens.filter(sentence_index=1)
    assert tokens.select("task", "token", "start_offset", "end_offset", "label").rows() == [
        ("VERB Mood", 2, 0, 2, "Ind"),
        ("VERB Mood", 3, 0, 2, "Sub"),
        ("VERB Tense", 2, 0, 2, "Past"),
        ("VERB Tense", 3, 0, 2, "Pres"),
    ]


def test_read_probe_set_samples_whole_sentences_from_entire_treebank(write_file, monkeypatch):
    monkeypatch.setattr(probe_treebanks, "MAX_SAMPLE_TOKENS", 601)
    unlabelled = format_conllu("oh oh INTJ _") * 500
    path = write_file(format_nouns(Nom=500, Acc=500) + unlabelled)
    probe_set = read_probe_set(path)
    assert len(probe_set.sentences) == len(probe_set.tokens) == 300
    assert 125 < (probe_set.tokens["label"] == "Acc").sum() < 175
    assert probe_set.tokens["label"].rle_id().max() == 1  # the original order
    assert "300 of its 1,000 sentences" in probe_set.notes[0]
    assert read_probe_set(path).sentences.equals(probe_set.sentences)


def test_read_probe_set_notes_missing_lemmas(write_file):
    text = format_conllu("cat _ NOUN Number=Sing", "cats _ NOUN Number=Plur") * 100
    probe_set = read_probe_set(write_file(text))
    assert probe_set.tokens["lemma"].null_count() == 200
    assert "no lemmas, so the probe's folds are by form" in probe_set.notes[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (format_conllu("cats cat NOUN _", "the the DET Definite=Def") * 300, "no features"),
        (format_nouns(Nom=169, Acc=30), "too few tokens.*NOUN Case, has 169 Nom and 30 Acc"),
        (format_nouns(Nom=300, Acc=29), "too few tokens"),
        ("Plain text is not labelled.\n", "is not a probe set"),
    ],
    ids=["no features", "small task", "rare value", "plain text"],
)
def test_read_probe_set_rejects_unusable_treebank(write_file, content, message):
    with pytest.raises(MorphDBError, match=message):
        read_probe_set(write_file(content))


def test_read_probe_set_rejects_dataset_name_without_sentences():
    with pytest.raises(MorphDBError, match="has no sentences"):
        read_probe_set("unimorph:deu")
