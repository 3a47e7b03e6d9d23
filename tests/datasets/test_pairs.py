from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.datasets import (
    read_affixes,
    read_lexicon,
    read_pairs,
    read_similarity,
    read_triples,
    read_vocabulary,
)

from morphdb.errors import MorphDBError


def test_read_pairs_accepts_bats_directory_at_any_depth(write_file, tmp_path):
    file = write_file("cut\tcut\r\ndream\tdreamed/dreamt/\r\n", "bats/1/I07 [verb - Ved].txt")
    write_file("dog\tpet,animal/canine\n", "bats/2/L01.txt")
    write_file("{}", "bats/metadata.json")
    write_file("About this set", "bats/README.txt")
    write_file(b"\0\5\x16\7", "bats/2/._L01.txt")
    past = [(file.stem, "cut", "cut"), *((file.stem, "dream", d) for d in ("dreamed", "dreamt"))]
    assert read_triples(file) == read_triples(file.parent) == past
    all_pairs = read_pairs(tmp_path / "bats").pairs
    assert all_pairs["pair"].to_list() == [0, 1, 1, 2, 2, 2]
    assert all_pairs["derived"].to_list()[3:] == ["pet", "animal", "canine"]
    assert all_pairs["relation_group"].to_list() == ["1", "1", "1", "2", "2", "2"]
    write_file("cat\tpet\n", "bats/3/L01.txt")
    with pytest.raises(MorphDBError, match="both define the relation 'L01'"):
        read_pairs(tmp_path / "bats")


def test_read_pairs_reports_errors_of_all_files(write_file):
    write_file("a\tas\nb\tbs\nc\nd\tds\nE\n", "set/one.txt")
    with pytest.raises(
        MorphDBError, match=r"(?s)one.txt, line 3.*one.txt, line 5.*two.txt, line 1"
    ):
        read_pairs(write_file("x\ny\n", "set/two.txt").parent)


def format_plurals(*tokens):
    template = "{}\t{}\t{}\tNOUN\t_\tNumber=Plur\t0\troot\t_\t_\n"
    return "".join(template.format(i, *token) for i, token in enumerate(tokens, 1))


@pytest.mark.parametrize(
    ("form", "lemma", "pair"),
    [
        ("Talot", "talo", ("talo", "talot")),
        ("HÄUSER", "Haus", ("Haus", "Häuser")),
        ("Äpfel", "Apfel", ("Apfel", "Äpfel")),
        ("CDs", "CD", ("CD", "CDs")),
        ("Işıklar", "ışık", ("ışık", "ışıklar")),
        ("yövuorot", "yö#vuoro", ("yövuoro", "yövuorot")),
        ("EU-maat", "EU#maa", ("EU-maa", "EU-maat")),
    ],
)
def test_read_pairs_copies_lemma_case_to_treebank_forms(write_file, form, lemma, pair):
    path = write_file(format_plurals((form, lemma), ("Sheep", "sheep"), ("dogs", "_")))
    assert read_triples(path) == [("NOUN|Number=Plur", *pair)]


def test_read_pairs_orders_treebank_answers_by_count(write_file):
    path = write_file(
        format_plurals(("cactuses", "cactus"), ("cacti", "cactus"), ("cacti", "cactus"))
    )
    assert read_pairs(path).pairs["derived"].to_list() == ["cacti", "cactuses"]
    assert read_lexicon(path).tags.select("word", "count").rows() == [("cactuses", 1), ("cacti", 2)]


FRAGMENTS = ["\n", "\n", "\t", ",", ";", " ", '"', ":", "#", "1", "-ed", "N;PL", "/", "ä"]
FRAGMENTS += ["root", "derived", "word", "tag", "suffix"]


@given(st.lists(st.sampled_from(FRAGMENTS), max_size=25).map("".join))
def test_readers_raise_only_morphdb_error_on_arbitrary_text(write_file, content):
    for read in (read_pairs, read_lexicon, read_vocabulary, read_affixes, read_similarity):
        with suppress(MorphDBError):
            read(write_file(content))
