import polars as pl
import pytest

from morphdb.datasets.pair_set import group_by_root
from morphdb.metrics.error_types import (
    CASE_VARIANT,
    SAME_AFFIX,
    SAME_ROOT,
    UNRELATED,
    classify_errors,
    extract_family_links,
)

DATASETS = {  # the pairs as relation:root:derived, and the lexicon as word:lemma
    "en": ("ed:walk:walked ed:jump:jumped past:go:went s:go:goes", ""),
    "de": (
        "pl:Hand:Hände pl:Fuß:Füße ung:lenken:Lenkung ung:senken:Senkung ung:singen:Singung",
        "gemacht:machen macht:machen ablegen:legen sang:singen Tagen:Tag",
    ),
    "fi": ("ine:takki:takissa ine:kylä:kylässä ine:vesi:vedessä", "veteen:vesi talon:talo"),
    "tr": ("pl:ışık:ışıklar pl:kır:kırlar", ""),
}


@pytest.mark.parametrize(
    "language, root, predicted, expected",
    [
        ("en", "walk", "Walked", CASE_VARIANT),
        ("en", "walk", "walking", SAME_ROOT),
        ("en", "go", "goes", SAME_ROOT),
        ("en", "walk", "strolled", SAME_AFFIX),
        ("en", "walk", "stroll", UNRELATED),
        ("en", "go", "gold", UNRELATED),
        ("de", "Fuß", "FUSS", CASE_VARIANT),
        ("de", "Hand", "Händchen", SAME_ROOT),
        ("de", "Hand", "Vorhand", SAME_ROOT),
        ("de", "lenken", "abgelenkt", SAME_ROOT),
        ("de", "singen", "sang", SAME_ROOT),
        ("de", "lenken", "Steuerung", SAME_AFFIX),
        ("de", "lenken", "denken", UNRELATED),
        ("fi", "takki", "takin", SAME_ROOT),
        ("fi", "vesi", "veteen", SAME_ROOT),
        ("fi", "takki", "metsässä", SAME_AFFIX),
        ("fi", "takki", "lakki", UNRELATED),
        ("tr", "ışık", "IŞIKLAR", CASE_VARIANT),
        ("tr", "kır", "kir", UNRELATED),
    ],
)
def test_classify_errors_assigns_first_matching_kind(language, root, predicted, expected):
    triples, lemmas = ([item.split(":") for item in text.split()] for text in DATASETS[language])
    pairs = group_by_root(triples)
    families = pl.DataFrame(lemmas, {"word": str, "lemma": str}, orient="row")
    errors = pairs.filter(root=root).head(1)
    errors = errors.select("relation", "pair", reverse=False, predicted=pl.lit(predicted))
    classified = classify_errors(errors, pairs, families=families, language=language)
    assert classified["kind"].item() == expected


def test_classify_errors_ignores_affix_in_reverse_questions():
    pairs = group_by_root([("ed", "walk", "walked"), ("ed", "jump", "jumped")])
    errors = pl.DataFrame({"predicted": ["strolled", "jump", "strolled"]})
    errors = errors.with_columns(relation=pl.lit("ed"), pair=0, reverse=True)
    classified = classify_errors(errors, pairs, families=extract_family_links(pairs), language="en")
    assert classified["kind"].to_list() == [UNRELATED, SAME_AFFIX, UNRELATED]


def test_extract_family_links_omits_semantic_relations():
    triples = [("capital", "Paris", "France"), ("past", "go", "went"), ("past", "walk", "walked")]
    links = extract_family_links(group_by_root(triples))
    assert links.rows() == [("went", "go"), ("walked", "walk")]
