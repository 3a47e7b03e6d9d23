from morphdb.datasets.frequency import load_frequent_words


def test_load_frequent_words_never_uses_related_language():
    tamil = load_frequent_words("ta")
    assert tamil.folded and len(tamil.words) > 9_900
    assert load_frequent_words("gsw") is None  # wordfreq itself would fall back to German
    assert load_frequent_words("not a language") is None


def test_load_frequent_words_restores_sharp_s_and_final_sigma():
    german, greek = set(load_frequent_words("de").words), set(load_frequent_words("el").words)
    assert {"straße", "größer", "heißt", "außerdem", "wasser", "aussage", "masse"} <= german
    assert not {"strasse", "gross", "fuss", "schliesslich"} & german
    assert {"της", "χώρας"} <= greek and not {"τησ", "χώρασ"} & greek
