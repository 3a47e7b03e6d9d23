import pytest
from support.datasets import format_conllu, read_triples

from morphdb.datasets.conllu import Token, is_conllu, read_conllu, read_written_conllu
from morphdb.errors import MorphDBError


def format_row(number, form, lemma="_", upos="_", features="_", misc="_"):
    return "\t".join([number, form, lemma, upos, "_", features, "0", "root", "_", misc]) + "\n"


def test_read_conllu_skips_ranges_and_empty_nodes(write_file):
    path = write_file(
        "# text = im\n"
        + format_row("1-2", "im")
        + format_row("1", "in", "in", "ADP")
        + format_row("2", "dem", "der", "DET", "Gender=Masc,Neut|Case=Dat")
        + format_row("2.1", "ist", "sein", "AUX")
        + "\n"
        + format_row("1", "#tag")
        + format_row("2", "10 000", "_", "NUM")
        + format_row("1", "_", "_", "SYM")
    )
    assert is_conllu(path)
    assert list(read_conllu(path, "de", [])) == [
        [Token("in", "ADP", "in"), Token("dem", "DET|Case=Dat|Gender=Masc,Neut", "der")],
        [Token("#tag", None, None), Token("10 000", "NUM", None)],
        [Token("_", "SYM", None)],
    ]


WRITTEN_ROWS = (
    format_row("1-2", "Zum", misc="SpacesAfter=\\u00A0\\s")
    + format_row("1", "Zu")
    + format_row("2", "dem")
    + format_row("2.1", "ist")
    + format_row("3", "10 000", misc="Gloss=a=b|SpaceAfter=No")
    + format_row("4-5", "dem", misc="SpaceAfter=No")
    + format_row("4", "de")
    + format_row("5", "m")
    + format_row("6", ".")
)


@pytest.mark.parametrize(
    ("comment", "expected_text"),
    [
        ("", "Zum\xa0 10 000dem."),
        ("# text = Zum 10 000 dem.\n# text_en = To it.\n", "Zum 10 000 dem."),
        ("# text = Zum anderen Satz.\n", "Zum\xa0 10 000dem."),
    ],
    ids=["no text", "matching text", "wrong text"],
)
def test_read_written_conllu_restores_text_and_spans(write_file, comment, expected_text):
    path = write_file((comment + WRITTEN_ROWS) * 2)  # without a blank line between the sentences
    first, second = read_written_conllu(path, "de", [])
    assert first == second
    assert first.text == expected_text
    assert [token.form for token in first.tokens] == ["Zu", "dem", "10 000", "de", "m", "."]
    surface_forms = [first.text[start:end] for start, end in first.spans]
    assert surface_forms == ["Zum", "Zum", "10 000", "dem", "dem", "."]


def test_read_conllu_reports_malformed_line_number(write_file):
    with pytest.raises(MorphDBError, match="line 2"):
        list(read_conllu(write_file(format_row("1", "a") + "2\tb\n"), "de", []))
    assert not is_conllu(write_file("1 plain sentence\n"))


@pytest.mark.parametrize(
    ("language", "token", "relation", "root"),
    [
        ("et", "lauljad laul=ja NOUN Case=Nom", "NOUN|Case=Nom", "laulja"),
        ("et", "raudteed raud+tee NOUN Case=Nom", "NOUN|Case=Nom", "raudtee"),
        ("la", "rosae rosa1 NOUN _", "NOUN", "rosa"),
        ("cu", "est sum#1 VERB _", "VERB", "sum"),
        ("en", "MP3s MP3 NOUN _", "NOUN", "MP3"),
        ("fa", "رفتند رفت#رو VERB _", "VERB", "رفت"),
        ("ko", "학교들이 학교+들+이 NOUN Case=Nom", "NOUN +들+이", "학교"),
        ("xx", "evler ev+ler NOUN _", "NOUN +ler", "ev"),
    ],
)
def test_read_conllu_strips_annotation_marks_from_lemmas(
    write_file, language, token, relation, root
):
    assert read_triples(write_file(format_conllu(token)), language) == [
        (relation, root, token.split()[0])
    ]
