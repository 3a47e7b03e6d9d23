import pytest
from support.vectors import make_index

from morphdb.datasets.frequency import get_word_frequencies


def find_keys(language, keys, words, *, folded=False):
    """Return the key that each word matches, or `-`. All lists are space-separated."""
    rows = make_index(keys.split(), language).find_rows(words.split(), folded=folded)
    return " ".join(keys.split()[row] if row >= 0 else "-" for row in rows)


@pytest.mark.parametrize(
    "language, first, second",
    [
        ("ar", "مَدْرَسَة", "مدرسة"),
        ("he", "שָׁלוֹם", "שלום"),
        ("uk", "вода\u0301", "вода"),
        ("ru", "ёжик", "ежик"),
        ("ru", "сѐмисо\u0301т", "семисот"),
        ("fa", "می\u200cروم", "میروم"),
        ("fa", "كوچك", "کوچک"),
        ("hi", "क्\u200dष", "क्ष"),
        ("ro", "știință", "ştiinţă"),
        ("el", "λόγος", "λόγοσ"),
        ("tr", "izmir", "i\u0307zmir"),
        ("sr", "Љубав", "Ljubav"),
        ("hr", "kȕća", "kuća"),
        ("la", "amāre", "amare"),
        ("en", "don’t", "don't"),
    ],
)
def test_find_rows_matches_variants_symmetrically_and_prefers_exact_key(language, first, second):
    assert find_keys(language, f"x {first}", second) == first
    assert find_keys(language, f"x {second}", first) == second
    assert find_keys(language, f"{first} {second}", f"{second} {first}") == f"{second} {first}"


@pytest.mark.parametrize(
    "language, keys, words, expected",
    [
        ("fr", "fenetre eleve", "Fenêtre élève", "fenetre eleve"),
        ("el", "θαλασσα", "θάλασσα", "θαλασσα"),
        ("de", "Strasse schön", "Straße", "Strasse"),
        ("de", "schon schoen fuer", "schön für", "schoen fuer"),
        ("pl", "zolty", "żółty", "zolty"),
        ("tr", "irmak i\u0307pek", "Irmak İpek", "irmak i\u0307pek"),
        ("ru", "звёзды ёж", "звё\u0301зды", "звёзды"),
        ("ru", "руки", "ру\u0301ки руки\u0301", "руки руки"),  # homographs in ordinary text
        ("ar", "اقلام", "أَقْلَام", "اقلام"),
        # These are different words in the language.
        ("es", "cancion árbol", "canción", "-"),  # the model does have accents
        ("es", "hablo cancion", "habló canción", "- cancion"),
        ("xx", "hablo", "habló hablo", "- hablo"),
        ("xx", "cote", "côte côté", "- -"),
        ("es", "habló", "hablo", "-"),
        ("ru", "все", "всё все", "- все"),
        ("de", "Masse", "Maße", "-"),
        ("ar", "كَتَبَ", "كُتُب", "-"),
        ("ar", "كَتَبَ كُتُب", "كتب", "-"),
        ("hr", "kuca žena", "kuća", "-"),
        ("tr", "kır", "kir", "-"),
    ],
)
def test_find_rows_matches_stripped_spelling_only_if_unambiguous(language, keys, words, expected):
    assert find_keys(language, keys, words) == expected


def test_find_rows_matches_folded_words_to_cyrillic_and_greek_keys():
    assert find_keys("sr", "Београд кућа", "beograd kuća", folded=True) == "Београд кућа"
    assert find_keys("el", "Πέτρος χώρας", "πέτρος χώρασ", folded=True) == "Πέτρος χώρας"
    assert get_word_frequencies(["кућа"], "sr") == get_word_frequencies(["kuća"], "hr") != [0]


def test_find_rows_treats_model_with_one_capitalised_key_as_uncased():
    keys = " ".join(f"w{i}" for i in range(20))
    assert find_keys("de", f"Unknown hund {keys}", "Hund unknown") == "hund -"
    assert find_keys("de", f"Ab Be Ce De hund {keys}", "Hund") == "-"
