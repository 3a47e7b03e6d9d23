from itertools import permutations

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.datasets import format_conllu, read_contrasts, read_lexicon, read_triples

from morphdb.datasets import contrasts
from morphdb.errors import MorphDBError


def read_contrast_triples(source, language=None):
    return read_triples(source, language, read_contrasts)


def test_read_contrasts_pairs_treebank_forms_differing_in_one_feature(write_file):
    path = write_file(
        format_conllu(
            "Ev ev NOUN Case=Nom|Number=Sing",
            "evler ev NOUN Case=Nom|Number=Plur",
            "evde ev NOUN Case=Loc|Number=Sing",
            "evde ev NOUN Case=Loc|Number=Sing",
            "evde ev NOUN Case=Loc|Number=Sing",
            "evim ev NOUN Case=Nom|Number=Sing|Person[psor]=1",
            "evlre ev NOUN Case=Nom|Number=Plur|Typo=Yes",
            "evlen ev VERB Case=Nom|Number=Plur",
        )
    )
    assert read_contrasts(path).pairs.rows() == [
        ("NOUN Case=Nom>Loc", 0, "ev", "evde", "NOUN"),
        ("NOUN Number=Sing>Plur", 1, "ev", "evler", "NOUN"),
    ]


@given(st.lists(st.tuples(*map(st.sampled_from, ["uvw", "ab", "NV", "12_", "123"])), max_size=9))
def test_read_contrasts_equals_brute_force(tokens):
    expected = {
        (a[2], "AB"[differing[0] - 3], *sorted([(a[differing[0]], a[0]), (b[differing[0]], b[0])]))
        for a, b in permutations(tokens, 2)
        if a[0] != b[0] and a[1:3] == b[1:3] and (a[3] == "_") == (b[3] == "_")
        if len(differing := [i for i in (3, 4) if a[i] != b[i]]) == 1
    }
    rows = [(w, lemma, f"{pos}|A={a}|B={b}".replace("|A=_", "")) for w, lemma, pos, a, b in tokens]
    frame = pl.DataFrame(rows, schema=["word", "lemma", "tag"], orient="row")
    if not expected:
        with pytest.raises(MorphDBError):
            read_contrast_triples(frame)
        return
    assert expected == {
        (name[0], name[2], *sorted([(name[4], root), (name[6], derived)]))
        for name, root, derived in read_contrast_triples(frame)
    }


@pytest.mark.parametrize("template", ["{0}\t{1}\tN;{2};{3}\n", "{0}\tN;{2}({3})\t{1}\n"])
def test_read_contrasts_accepts_flat_and_nested_unimorph_features(write_file, template):
    rows = ["ev evleri ACC PL", "ev evi ACC SG", "ev ev NOM SG"]
    path = write_file("".join(template.format(*row.split()) for row in rows))
    assert read_contrast_triples(path) == [
        ("N Case=NOM>ACC", "ev", "evi"),
        ("N Number=SG>PL", "evi", "evleri"),
    ]
    assert read_lexicon(path).tags["tag"][0] == "N|ACC|PL"


def test_read_contrasts_separates_subject_and_object_features(write_file):
    path = write_file(
        "a\tV;NOM(3,SG);ACC(1,PL)\tab\na\tV;NOM(3;PL);ACC(1;PL)\tac\na\tV;NOM(3,PL);ACC(1,SG)\tad\n"
    )
    assert read_contrast_triples(path) == [
        ("V Number[ACC]=SG>PL", "ad", "ac"),
        ("V Number[NOM]=SG>PL", "ab", "ac"),
    ]


def test_read_contrasts_names_relation_by_morphemes(write_file):
    path = write_file(
        format_conllu("학교가 학교+가 NOUN _", "학교 학교 NOUN _", "갔다 가+았+다 VERB _")
    )
    assert read_contrast_triples(path, "ko") == [
        ("NOUN +가", "학교", "학교가"),
        ("VERB +았+다", "가", "갔다"),
    ]


def test_read_contrasts_drops_small_relations_and_rare_lemmas(write_file, monkeypatch):
    nouns = [f"zq{letter}" for letter in "abcdefghijk"] + ["house"]
    rows = "".join(f"{noun}\t{noun}\tN;SG\n{noun}\t{noun}s\tN;PL\n" for noun in nouns)
    path = write_file(rows + "zz\tzza\tV;PRS\nzz\tzzb\tV;PST\n")
    assert {relation for relation, _, _ in read_contrast_triples(path)} == {"N Number=SG>PL"}
    assert read_contrasts(path).notes == ["Left out 1 contrast with fewer than 10 pairs."]
    monkeypatch.setattr(contrasts, "MAX_PAIRS", 1)
    assert read_contrast_triples(path) == [("N Number=SG>PL", "house", "houses")]
    assert "limit of 1 " in read_contrasts(path).notes[0]
