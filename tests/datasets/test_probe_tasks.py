import pytest
from support.datasets import read_probe_set

from morphdb.errors import MorphDBError

TRAIN = 'Die Tür , die Tür\tTür\t4\tNom\n" Ich sehe Hunde . "\tHunde\t3\tAcc\n'
TEST = "Er hat 1 000 Katzen.\tKatzen\t3\tAcc\n"
EXPECTED_ROWS = [
    ("train", "Die Tür , die Tür", 14, 17, "Tür", "Nom"),
    ("train", '" Ich sehe Hunde . "', 11, 16, "Hunde", "Acc"),
    ("test", "Er hat 1 000 Katzen.", 13, 19, "Katzen", "Acc"),
]


@pytest.fixture
def write_task(write_file):
    def write_task(train=TRAIN, test=TEST, directory="de/case"):
        write_file(test, f"{directory}/test.tsv")
        return write_file(train, f"{directory}/train.tsv").parent

    return write_task


def list_rows(probe_set):
    rows = probe_set.tokens.join(probe_set.sentences, on="sentence_index")
    return set(
        rows.select("split", "sentence", "start_offset", "end_offset", "word", "label").rows()
    )


def test_read_probe_set_reads_one_task_or_several(write_task, write_file):
    task = write_task()
    assert list_rows(read_probe_set(task)) == set(EXPECTED_ROWS)
    write_task(directory="de/gender")
    write_file("Das Haus\tHaus\t1\tNom\n", "de/gender/gender_Valid.txt")
    write_file("Notes on the tasks.", "de/README.md")
    tokens = read_probe_set(task.parent).tokens
    assert tokens.filter(word="Hunde")["task"].to_list() == ["case", "gender"]
    assert tokens["token"].n_unique() == 4
    assert tokens.filter(split="dev")["word"].item() == "Haus"


@pytest.mark.parametrize(
    "train",
    [
        "German case\n\nSentence\tWord\tIndex\tLabel\n" + TRAIN,
        "Satz\tWort\tStelle\tKasus\n" + TRAIN + "# a comment\n",
        TRAIN.replace("\n", "\r\n").encode("utf-16"),
        '"Die Tür , die Tür";Tür;4.0;Nom\n""" Ich sehe Hunde . """;Hunde;3.0;Acc\n',
        'id,label,idx,word,text\n7,Nom,4,Tür,"Die Tür , die Tür"\n'
        '8,Acc,3,Hunde,""" Ich sehe Hunde . """\n',
    ],
    ids=["title", "unknown header", "utf-16", "spreadsheet", "reordered columns"],
)
def test_read_probe_set_accepts_table_variants(write_task, train):
    assert list_rows(read_probe_set(write_task(train))) == set(EXPECTED_ROWS)


def test_read_probe_set_keeps_and_notes_test_rows_that_distort_accuracy(write_task):
    probe_set = read_probe_set(write_task(test=TRAIN + "des Hundes\tHundes\t1\tACC.\n"))
    assert probe_set.tokens["token"].n_unique() == 5
    assert "label 'ACC.'" in probe_set.notes[0]
    assert "'ACC.' and 'Acc' count as two labels" in probe_set.notes[1]
    assert "repeats 2 test rows" in probe_set.notes[2]


@pytest.mark.parametrize(
    ("train", "message"),
    [
        (TRAIN.replace("\t3\t", "\t2\t"), r"train\.tsv, line 2: index 2 points at 'sehe', not at"),
        (TRAIN.replace("\t4\t", "\t9\t"), "line 1: index 9 points at no word"),
        (TRAIN.replace("Hunde\t", "Hund\t"), "line 2: index 3 points at 'Hunde', not at 'Hund'"),
        (TRAIN.replace("\t4\t", "\t5\t").replace("\t3\t", "\t4\t"), "counts words from 1"),
        (TRAIN.replace("\t4\t", "\t-1\t"), "line 1: expected a sentence"),
        (TRAIN.replace("\tAcc", ""), "line 2: expected a sentence"),
        (TRAIN.replace("Acc", "Nom"), "only the label 'Nom'"),
        (TRAIN.replace("Acc", "ACC"), "No label of .*test.tsv"),
        ("", "has no rows"),
    ],
)
def test_read_probe_set_rejects_malformed_task_file(write_task, train, message):
    with pytest.raises(MorphDBError, match=message):
        read_probe_set(write_task(train))


def test_read_probe_set_rejects_wrong_directory_layout(write_task, write_file, tmp_path):
    task = write_task()
    with pytest.raises(MorphDBError, match=r"several levels.*de\."):
        read_probe_set(tmp_path)
    with pytest.raises(MorphDBError, match="is not a probe set"):
        read_probe_set(task / "train.tsv")
    (task / "test.tsv").rename(task / "train.csv")
    with pytest.raises(MorphDBError, match="both train files"):
        read_probe_set(task)
    (task / "train.csv").unlink()
    with pytest.raises(MorphDBError, match=r"lacks test\.tsv"):
        read_probe_set(task)
