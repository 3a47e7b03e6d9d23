"""Classification of wrong answers by the study's word families and by spelling."""

import polars as pl

from morphdb.datasets.orthography import compute_loose_keys, strip_accents

CASE_VARIANT = "case variant"
SAME_ROOT = "another form of the same root"
SAME_AFFIX = "the right affix on another root"
UNRELATED = "unrelated"

MIN_STEM_LENGTH, MAX_AFFIX_LENGTH, MAX_WORD_LENGTH = 4, 6, 30  # letters
MAX_LEMMAS_PER_WORD = 3
MIN_PAIR_FRACTION = 1 / 3  # of a relation's pairs, for an affix to be typical of the relation
LINK_SAMPLE_SIZE = 20_000  # family links from which the language's affixes are inferred
MIN_LINK_FRACTION = 1 / 500  # of that sample, for an affix to be an affix of the language

WORD, LEMMA, STEM, ROOT = map(pl.col, ("word", "lemma", "stem", "root"))


def classify_errors(
    wrong_answers: pl.DataFrame, pairs: pl.DataFrame, *, families: pl.DataFrame, language: str
) -> pl.DataFrame:
    """Return `wrong_answers` (`relation, pair, reverse, predicted`) with the first fitting `kind`.

    `families` (`word, lemma`) links each word to its base words, as `extract_family_links` does.
    """

    def normalize_columns(frame: pl.DataFrame, *columns: str) -> pl.DataFrame:
        return frame.with_columns(compute_loose_keys(frame[name], language) for name in columns)

    links = pl.concat([extract_family_links(pairs), families["word", "lemma"]])
    links = normalize_columns(links, "word", "lemma")
    pairs = normalize_columns(pairs, "root", "derived")
    words = normalize_columns(wrong_answers.select("predicted", word="predicted").unique(), "word")
    keys, roots = ["relation", "pair", "reverse", "predicted"], pairs["pair", "root"].unique()
    errors = wrong_answers.select(keys).unique().join(words, "predicted").join(roots, "pair")
    lookups = {
        "in_pair": pl.concat(pairs.select("pair", word=side) for side in ("root", "derived")),
        "is_related": _filter_related(errors["root", "word"].unique(), links),
        "in_relation": pl.concat(
            pairs.select("relation", word=side, reverse=pl.lit(side == "root"))
            for side in ("root", "derived")
        ),
    }
    errors = errors.join(_infer_relation_affixes(pairs), "relation", "left")
    for flag, lookup in lookups.items():
        flagged = lookup.unique().with_columns(pl.lit(True).alias(flag))
        errors = errors.join(flagged, lookup.columns, "left")
    bare = pl.lit(strip_accents(errors["word"]))  # one suffix under vowel harmony: -ssa, -ssä
    has_affix = bare.str.ends_with(pl.col("suffix")) | bare.str.starts_with(pl.col("prefix"))
    kind = pl.coalesce(
        pl.when("in_pair").then(pl.lit(CASE_VARIANT)),
        pl.when("is_related").then(pl.lit(SAME_ROOT)),
        pl.when(pl.col("in_relation") | (has_affix & ~pl.col("reverse"))).then(pl.lit(SAME_AFFIX)),
        pl.lit(UNRELATED),
    )
    return wrong_answers.join(errors.select(*keys, kind=kind), keys, "left", maintain_order="left")


def extract_family_links(pairs: pl.DataFrame) -> pl.DataFrame:
    """Return `pairs` as `word, lemma`, without semantic relations such as capital cities."""
    word, root = pl.col("derived").str.to_lowercase(), ROOT.str.to_lowercase()
    contains_root = word.str.contains(root.str.head(3), literal=True)
    is_similar = (word.str.head(2) == root.str.head(2)) | contains_root
    morphological = pairs.filter(is_similar.mean().over("relation") >= MIN_PAIR_FRACTION)
    return morphological.select(word="derived", lemma="root")


def _filter_related(candidates: pl.DataFrame, links: pl.DataFrame) -> pl.DataFrame:
    """Return the `candidates` (`root, word`) whose two words share a lemma or a stem."""
    links = links.unique().sort("word", "lemma")
    words = pl.concat([candidates["word"], candidates["root"]]).unique().to_frame("word")
    lemmas = words.with_columns(lemma=WORD)
    # Shortest lemma first, so that the limit drops a word's rarer analyses.
    edges = links.sort(LEMMA.str.len_chars(), maintain_order=True)
    edges = edges.group_by("word").head(MAX_LEMMAS_PER_WORD).select(lemma="word", base="lemma")
    for _ in range(2):  # Lehrern, Lehrer, lehren
        bases = lemmas.join(edges, "lemma").select("word", lemma="base")
        lemmas = pl.concat([lemmas, bases]).unique()
    stems = _extract_stems(lemmas.select("word", stem=_strip_alternations(lemmas["lemma"])), links)
    keys = pl.concat([lemmas, stems.select("word", lemma="-" + STEM)])
    key_ids = keys.select("word", key=LEMMA.rank("dense")).lazy()
    related = candidates.lazy().join(key_ids, "word")
    related = related.join(key_ids.rename({"word": "root"}), ["root", "key"], "semi")
    root, word = (pl.lit(strip_accents(candidates[side])) for side in ("root", "word"))
    nested = candidates.filter(_contains_base(root, word) | _contains_base(word, root))
    return pl.concat([related.select("root", "word").collect(engine="streaming"), nested])


def _contains_base(word: pl.Expr, base: pl.Expr) -> pl.Expr:
    """Detect compounds and suffixes that no link lists. A long `base` may be truncated."""
    length = base.str.len_chars()
    at_edge = word.str.starts_with(base) | word.str.ends_with(base)
    stem = base.str.head(pl.max_horizontal(MIN_STEM_LENGTH + 1, length * 3 // 4))
    has_stem = word.str.contains(stem, literal=True)
    return ((length >= MIN_STEM_LENGTH) & at_edge) | ((length > MIN_STEM_LENGTH) & has_stem)


def _strip_alternations(words: pl.Series) -> pl.Series:
    """Return `words` without umlauts (Hand, Hände) and doubled consonants (kk, k)."""
    consonants = list("bcdfgklmnprstvz")
    return strip_accents(words).str.replace_many([2 * letter for letter in consonants], consonants)


def _extract_stems(forms: pl.DataFrame, links: pl.DataFrame) -> pl.DataFrame:
    """Return `forms` (`word, stem`) and their stems without affixes or one part of a compound."""
    links = pl.DataFrame([_strip_alternations(links[side]) for side in ("word", "lemma")])
    known_words = pl.concat([links["word"], links["lemma"]]).unique().implode()
    sample = links.filter(WORD != LEMMA)
    sample = _extract_affixes(sample.gather_every(len(sample) // LINK_SAMPLE_SIZE + 1))

    def select_frequent(*columns: str) -> pl.Series:
        counts = pl.concat([sample[name] for name in columns]).drop_nulls().value_counts()
        frequent = counts.filter(pl.col("count") > MIN_LINK_FRACTION * len(sample))
        return frequent.to_series().implode()

    prefixes, suffixes = select_frequent("prefix"), select_frequent("suffix", "dropped")
    head, tail, length = pl.col("head"), pl.col("tail"), STEM.str.len_chars().cast(pl.Int64)
    splits = forms.filter(length.is_between(2 * MIN_STEM_LENGTH, MAX_WORD_LENGTH))
    boundaries = pl.int_ranges(MIN_STEM_LENGTH, length - MIN_STEM_LENGTH + 1)
    splits = splits.with_columns(boundary=boundaries).explode("boundary")
    splits = splits.select("word", head=STEM.str.head("boundary"), tail=STEM.str.slice("boundary"))
    compounds = splits.filter(
        tail.is_in(known_words) & ~tail.is_in(suffixes),
        (head.is_in(known_words) | head.str.head(-1).is_in(known_words)) & ~head.is_in(prefixes),
    )
    parts = [compounds.select("word", stem=side) for side in (head, tail)]
    forms = unprefixed = pl.concat([forms, *parts]).unique()
    for _ in range(2):  # an-ge-kündigt
        unprefixed = pl.concat(
            unprefixed.filter(
                STEM.str.head(n).is_in(prefixes), length >= n + MIN_STEM_LENGTH
            ).select("word", STEM.str.slice(n))
            for n in range(2, MAX_AFFIX_LENGTH + 1)
        )
        forms = pl.concat([forms, unprefixed]).unique()
    unsuffixed = [
        forms.filter(STEM.str.tail(n).is_in(suffixes)).select("word", STEM.str.head(-n))
        for n in range(1, MAX_AFFIX_LENGTH + 1)
    ]
    forms = pl.concat([forms, *unsuffixed]).unique()
    return forms.filter(length >= MIN_STEM_LENGTH, ~STEM.is_in(prefixes))


def _extract_affixes(links: pl.DataFrame) -> pl.DataFrame:
    """Add the `prefix` and `suffix` of `word`, and the ending `dropped` from `lemma`."""
    is_equal = (WORD.str.head(n) == LEMMA.str.head(n) for n in range(1, MAX_WORD_LENGTH))
    before_lemma = WORD.str.split(LEMMA.str.head(MIN_STEM_LENGTH)).list.first()
    n_shared = pl.col("n_shared")

    def select_affix(text: pl.Expr, condition: pl.Expr) -> pl.Expr:
        return pl.when(condition & text.str.len_chars().is_between(1, MAX_AFFIX_LENGTH)).then(text)

    return links.with_columns(n_shared=pl.sum_horizontal(is_equal)).with_columns(
        prefix=select_affix(before_lemma, before_lemma != WORD),
        suffix=select_affix(WORD.str.slice(n_shared), n_shared >= 2),
        dropped=select_affix(LEMMA.str.slice(n_shared), n_shared >= 2),
    )


def _infer_relation_affixes(pairs: pl.DataFrame) -> pl.DataFrame:
    """Return `relation, prefix, suffix`: the typical affixes of each relation, or nulls."""
    sides = {"word": strip_accents(pairs["derived"]), "lemma": strip_accents(pairs["root"])}
    affixes = _extract_affixes(pairs.select("relation", size=pl.len().over("relation"), **sides))
    # Stems alternate before a suffix, so only the last letters recur: -ssa in -ksessa and -eessa.
    suffix, count = pl.col("suffix"), pl.col("len")
    endings = pl.concat(
        affixes.filter(suffix.str.len_chars() >= n).with_columns(suffix.str.tail(n))
        for n in range(1, MAX_AFFIX_LENGTH + 1)
    )
    result = pairs.select("relation").unique()
    for column, occurrences in {"prefix": affixes.drop_nulls("prefix"), "suffix": endings}.items():
        counts = occurrences.group_by("relation", "size", column).len()
        is_near_max = 3 * count >= 2 * count.max().over("relation")
        typical = counts.filter(count >= MIN_PAIR_FRACTION * pl.col("size"), is_near_max)
        typical = typical.sort(pl.col(column).str.len_chars(), count, column)
        longest = typical.unique("relation", keep="last")
        result = result.join(longest["relation", column], "relation", "left")
    return result
