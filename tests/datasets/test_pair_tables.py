import csv
import io
import re

import polars as pl
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from support.datasets import read_pairs, read_triples

from morphdb.datasets import tables
from morphdb.datasets.tables import escape_formula
from morphdb.errors import MorphDBError


@pytest.mark.parametrize(
    "content",
    [
        "root,roots\nHaus,Häuser\n",
        "root roots\nHaus   Häuser",
        "root -> roots\nHaus -> Häuser",
        "Plurals\n\nroot ; roots;;\n;;\nHaus;Häuser\n",
        "DERIVED\tRoot\nroots\troot\nHäuser\tHaus\n",
        'sep=;\nSingular;Plural;Note\nroot;roots;"two\nlines"\nHaus;Häuser;\n',
        '"","root","derived"\n"1","root","roots"\n"2","Haus","Häuser"\n',
        "root,roots,12\n# checked twice\nHaus,Häuser,3\n",
    ],
)
def test_read_pair_table_detects_delimiter_title_and_header(write_file, content):
    assert read_triples(write_file(content, "pl.csv")) == [
        ("pl", "root", "roots"),
        ("pl", "Haus", "Häuser"),
    ]


@pytest.mark.parametrize(
    "content",
    [
        "Root;Derived;Relation\ndream;dreamed;-ed\ndo;undo;un-\ndream;dreamt;'-ed\n",
        "-ed,dream,dreamed/dreamt\nun-,do,undo\n",
        "dream\tdreamed / dreamt/\t-ed\ndo\tundo\tun-\n",
    ],
)
def test_read_pair_table_groups_answers_by_root(write_file, content):
    assert read_pairs(write_file(content)).pairs[:, :4].rows() == [
        ("-ed", 0, "dream", "dreamed"),
        ("-ed", 0, "dream", "dreamt"),
        ("un-", 1, "do", "undo"),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("relation,root,derived\n#NAME?,walk,walked\n", "line 2: #NAME. means that a spreadsheet"),
        ("relation,root,derived\n-ed,walk,walked\n,go,went\n", "line 3 has no relation"),
        ("walk,walked\njump,jumped\ndream,dreamed,dreamt\n", "line 3 has 'dreamt'"),
        ("go,went,gone\nsee,saw,seen\n", "can't identify the columns"),
        ("root,past\nwalk,walked\n", "can't identify the columns"),
        ('root,derived\na,as\n"b,bs\nc,cs\n', "line 3: a quotation mark"),
        ("walk\njump\n", "expected a root and a derived word"),
        ("root,derived\n", "has no pairs"),
        ("walk walked V;PST\njump jumped V;PST\n", "'walk walked V' looks like a root and its"),
        ("source,target,score\ntiger,cat,7\nbook,paper,8\nking,cabbage,0\n", "--similarity"),
        ("7.35,tiger,cat\n7.5,book,paper\n0.2,king,cabbage\n", "--similarity"),
        (": past\na b c d\na b c\n", "line 3: expected a question of four words"),
    ],
)
def test_read_pair_table_rejects_ambiguous_or_malformed_input(write_file, content, message):
    with pytest.raises(MorphDBError, match=message):
        read_pairs(write_file(content))


@pytest.mark.parametrize(
    ("content", "note"),
    [
        ("Wurzel,Ableitung\nHund,Hunde\nTag,Tage\n", "Line 1 (Wurzel, Ableitung) was read as a"),
        ("walked,walk\njumped,jump\n", "To swap them"),
        ("walk,walked,past\njump,jumped,past\n", "Column 3 was read as the relation"),
    ],
)
def test_read_pair_table_reports_inferred_columns(write_file, content, note):
    assert note in " ".join(read_pairs(write_file(content)).notes)


def test_read_pair_table_accepts_frame():
    frame = pl.DataFrame({"Derived": ["cafe\u0301s"], "root": [" café"]})
    assert read_triples(frame) == [("pairs", "café", "cafés")]
    with pytest.raises(MorphDBError, match="frame, row 1 has no derived"):
        read_pairs(pl.DataFrame({"root": ["a", "b"], "derived": ["as", None]}))


CELLS = st.text("ab'-=@,;\"/#ß 1:\r\n", min_size=1, max_size=5).map(str.strip).filter(bool)
RELATIONS = st.sampled_from(["-ed", "un-", "-en>-ung", "V;IND;PST;3;SG", "DET|Gender=Fem,Neut"])


@given(
    rows=st.lists(st.tuples(RELATIONS, CELLS, CELLS), min_size=1, max_size=8, unique=True),
    delimiter=st.sampled_from(",;\t"),
    encoding=st.sampled_from(["utf-8-sig", "utf-16"]),
)
def test_read_pair_table_round_trips_export(write_file, rows, delimiter, encoding):
    buffer = io.StringIO()
    assume(delimiter != "\t" or not {"\r", "\n"} & set("".join(map("".join, rows))))
    # The other delimiter inside words can mislead detection: see the expected failure below.
    other_delimiter = {",": ";", ";": ","}.get(delimiter, "\0")
    assume(not any(other_delimiter in root + derived for _, root, derived in rows))
    # The reader removes spaces between a quotation mark and a line break, even inside a cell.
    assume(not any(re.search(r'" +[\r\n]', word) for row in rows for word in row))
    writer = csv.writer(buffer, delimiter=delimiter)
    writer.writerow(["pair_set", "relation", "root", "derived"])
    writer.writerows(["mine", *map(escape_formula, row)] for row in rows)
    assert sorted(read_triples(write_file(buffer.getvalue(), encoding=encoding))) == sorted(rows)


@pytest.mark.xfail(strict=True, reason="clevercsv detects `,`, although the header has only `;`")
def test_read_pair_table_accepts_quoted_word_with_both_delimiters(write_file):
    path = write_file("pair_set;relation;root;derived\r\nmine;'-ed;'=;\";,\"\r\n")
    assert read_triples(path) == [("-ed", "=", ";,")]


def test_read_pair_table_keeps_exported_pair_sets_separate(write_file):
    path = write_file("pair_set,relation,root,derived\nx,'-s,a,as\ny,'-s,b,bs\ny,un-,c,unc\n")
    assert read_triples(path) == [("x: -s", "a", "as"), ("y: -s", "b", "bs"), ("un-", "c", "unc")]


@pytest.mark.parametrize(
    "content",
    [
        "cook cooked\ndream\tdreamed,dreamt\ngo   went\nbe\twas\nsee\tsaw\n",
        "My verbs\ncook\tcooked\ndream\tdreamed, dreamt\ngo\twent\nbe\twas\nsee\tsaw\nmust\t—\n",
    ],
)
def test_read_pair_table_repairs_delimiters_and_skips_placeholders(write_file, content):
    assert [derived for _, _, derived in read_triples(write_file(content))] == [
        "cooked", "dreamed", "dreamt", "went", "was", "saw",
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("content", "roots"),
    [
        ("walk: walked\ngo: went\n", ["walk", "go"]),
        ("a lucra,lucrez\na pleca,plec\n", ["a lucra", "a pleca"]),
        ("1,go,went\n2,be,was\n3,see,saw\n", ["go", "be", "see"]),
    ],
)
def test_read_pair_table_accepts_colons_phrases_and_row_numbers(write_file, content, roots):
    assert [root for _, root, _ in read_triples(write_file(content))] == roots


def test_read_pair_table_accepts_leading_numerals(write_file):
    rows = [(str(n), f"{n}th") for n in range(4, 300)] + [(f"w{n}", f"w{n}s") for n in range(99)]
    assert [
        row[1:] for row in read_triples(write_file("".join(f"{a}\t{b}\n" for a, b in rows)))
    ] == rows


@pytest.mark.parametrize("header", ["", "word1,word2,score\n"])
def test_read_pair_table_rejects_scores_but_accepts_counts(write_file, header):
    with pytest.raises(MorphDBError, match="--similarity"):
        read_pairs(write_file(header + "tiger,cat,7.35\nbook,paper,7.5\nking,cabbage,0.2\n"))
    assert len(read_triples(write_file(header + "go,went,120\nbe,was,900\nsee,saw,75\n"))) == 3


@pytest.mark.parametrize("name", ["type", "Klasse"])
def test_read_pair_table_infers_relation_column(write_file, name):
    rows = "past,a,aed,x\npast,b,bed,y\nplural,a,as,z\nplural,b,bs,w\n"
    pair_set = read_pairs(write_file(f"{name},root,derived,other\n{rows}"))
    assert pair_set.pairs["relation"].to_list() == ["past", "past", "plural", "plural"]
    assert pair_set.notes[-1] == "Ignored the columns: other."


def test_read_pair_table_counts_answers_toward_row_limit(write_file, monkeypatch):
    monkeypatch.setattr(tables, "MAX_ROWS", 4)
    with pytest.raises(MorphDBError, match="limit of 4 rows"):
        read_pairs(write_file("a\tab/ac/ad\nb\tba/bb\n"))


def test_read_pair_table_infers_missing_relation_groups(tmp_path):
    frame = pl.DataFrame(
        {
            "pair_set": "mine",
            "relation": ["a", "a", "b", "c"],
            "root": ["Glück", "read", "go", "cat"],
            "derived": ["Unglück", "reread", "went", "cats"],
            "letter_case": "folded",
            "relation_group": [None, None, None, "NOUN"],
        }
    )
    frame.write_parquet(tmp_path / "p.parquet")
    frame.write_csv(tmp_path / "p.csv")
    for source in (
        frame,
        (tmp_path / "p.parquet").rename(tmp_path / "[p].parquet"),
        tmp_path / "p.csv",
    ):
        pair_set = read_pairs(source)
        assert pair_set.pairs["relation_group"].to_list() == ["prefix", "prefix", "suffix", "NOUN"]
        assert pair_set.folded and not pair_set.notes
