"""Minimal pairs: two forms of one lemma that differ in the value of exactly one feature."""

from collections.abc import Iterator

import polars as pl

from morphdb.datasets import unimorph
from morphdb.datasets.lexicon import read_entries
from morphdb.datasets.pair_set import MIN_PAIRS, PairSet, group_by_root
from morphdb.datasets.pairs import MORPHEME_RELATION, PART_OF_SPEECH
from morphdb.datasets.sources import DatasetSource
from morphdb.datasets.tables import build_frame
from morphdb.errors import MorphDBError
from morphdb.formatting import format_count
from morphdb.progress import Progress

MAX_PAIRS = 1_000_000


def read_contrasts(dataset: DatasetSource, language: str, progress: Progress) -> PairSet:
    """Return relations such as `NOUN Number=Sing>Plur` by name, most frequent pairs first."""
    notes: list[str] = []
    entries = read_entries(dataset, language, progress, notes).drop_nulls("form")
    forms = entries.group_by("lemma", "form", "tag", "ending", maintain_order=True).agg(
        pl.sum("count")
    )
    # Korean's lemma `학교+가` pairs 학교 with 학교가, in the relation `NOUN +가`.
    morpheme_pairs = forms.drop_nulls("ending").select(
        relation=MORPHEME_RELATION,
        root="lemma",
        derived="form",
        relation_group=PART_OF_SPEECH,
        count="count",
    )
    rows = pl.concat([_find_feature_pairs(forms, language, notes), morpheme_pairs])
    rows = rows.filter(pl.col("root") != pl.col("derived"))
    if rows.is_empty():
        raise MorphDBError(
            f"{dataset.source} has no two forms of one lemma that differ in one feature. Contrasts "
            "need lemmas and features; to pair each lemma with its forms, use --pairs."
        )
    # Text has a long tail of rare contrasts, which would outnumber the testable ones.
    is_large = rows.select(pl.col("root").n_unique().over("relation") >= MIN_PAIRS).to_series()
    if is_large.any() and not is_large.all():
        count = format_count(rows["relation"].filter(~is_large).n_unique(), "contrast")
        notes.append(f"Left out {count} with fewer than {MIN_PAIRS} pairs.")
        rows = rows.filter(is_large)
    rows = rows.sort("relation", -pl.col("count"), "root", "derived")
    return PairSet(group_by_root(rows), notes=notes)


def _find_feature_pairs(forms: pl.DataFrame, language: str, notes: list[str]) -> pl.DataFrame:
    forms = forms.filter(pl.col("ending").is_null()).drop("ending")
    records = (record for tag in forms["tag"].unique() for record in _iter_features(tag))
    features = build_frame(records, tag=str, pos=str, feature=str, value=str, rest=str, rank=int)
    features = features.with_columns(pl.col("rest").rank("dense"))
    sizes = forms.group_by("tag").agg(pl.sum("count"), length=pl.col("form").str.len_chars().mean())
    values = (
        features.join(sizes, on="tag")
        .group_by("pos", "feature", "value", "rank")
        .agg(pl.sum("count"), pl.mean("length").round(6))
        .sort("rank", -pl.col("count"), "length", "value")  # in a tie, the shorter form is the root
        .with_row_index("order")
        .drop("rank", "count", "length")
    )
    features = features.join(values, on=["pos", "feature", "value"]).drop("rank")
    cells = _restrict_lemmas(forms, features, language, notes).join(features, on="tag").drop("tag")
    return (
        cells.join(cells, on=["lemma", "pos", "feature", "rest"], suffix="_b")
        .filter(pl.col("order") < pl.col("order_b"))
        .select(
            relation=pl.format("{} {}={}>{}", "pos", "feature", "value", "value_b"),
            root="form",
            derived="form_b",
            relation_group="pos",
            count="count_b",
        )
    )


def _iter_features(tag: str) -> Iterator[tuple[str, str, str, str, str, int]]:
    """Yield (tag, part of speech, feature, value, other features, rank) for each feature of `tag`.

    The rank orders UniMorph's values, which have no token counts. It is 0 for a treebank.
    """
    pos, *parts = tag.split("|")
    values: dict[str, str] = {}
    for part in parts:
        name, _, value = part.rpartition("=")
        if not name:
            name = unimorph.get_dimension(part)
            value = part[part.index("(") + 1 : -1] if "(" in part else part
        values[name] = f"{values[name]},{value}" if name in values else value
    for name, value in values.items():
        rest = "|".join(f"{other}={values[other]}" for other in sorted(values) if other != name)
        rank = 0 if "=" in tag else unimorph.VALUE_RANKS.get(value, len(unimorph.VALUE_RANKS))
        yield tag, pos, name, value, rest, rank


def _restrict_lemmas(
    forms: pl.DataFrame, features: pl.DataFrame, language: str, notes: list[str]
) -> pl.DataFrame:
    """Return the `forms` of as many of the most frequent lemmas as MAX_PAIRS allows.

    The pair count is quadratic in a paradigm's size, so it is computed before the join.
    """
    n_forms = pl.len().cast(pl.Int64)
    slots = features.lazy().select("tag", slot=pl.struct("pos", "feature", "rest").rank("dense"))
    lemmas = (
        forms.lazy()
        .join(slots, on="tag")
        .group_by("lemma", "slot")
        .agg(n_pairs=n_forms * (n_forms - 1) // 2)
        .group_by("lemma")
        .agg(pl.sum("n_pairs"))
        .join(forms.lazy().group_by("lemma").agg(pl.sum("count")), on="lemma")
        .collect(engine="streaming")
    )
    if lemmas["n_pairs"].sum() <= MAX_PAIRS:
        return forms
    from wordfreq import available_languages, get_frequency_dict

    frequencies = get_frequency_dict(language) if language in available_languages() else {}
    frequency = pl.Series([frequencies.get(lemma.casefold(), 0.0) for lemma in lemmas["lemma"]])
    selected = (
        lemmas.with_columns(frequency=frequency)
        .filter(pl.col("n_pairs") <= MAX_PAIRS)
        .sort(-pl.col("frequency"), -pl.col("count"), "lemma")
        .filter(pl.col("n_pairs").cum_sum() <= MAX_PAIRS)
    )
    notes.append(
        f"Kept the most frequent {len(selected):,} of {len(lemmas):,} lemmas, to stay within the "
        f"limit of {MAX_PAIRS:,} contrasting pairs."
    )
    return forms.join(selected, on="lemma", how="semi")
