"""Vocabularies, and sets of (root, derived) pairs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from morphdb.datasets.tables import build_frame

if TYPE_CHECKING:
    import polars as pl

MIN_PAIRS = 10  # that a relation needs for a verdict


@dataclass(frozen=True, kw_only=True)
class Vocabulary:
    words: Sequence[str]  # NFC, unique, most frequent first
    source: str
    folded: bool = False  # case-folded like wordfreq's lists: `strasse` matches `Straße`


@dataclass(frozen=True)
class PairSet:
    """Pairs grouped into relations.

    `pairs` has one row per accepted answer: `relation`, `pair` (Int32, the pair's index in the
    set), `root`, `derived`, `relation_group`. The rows of one pair share a root, best answer first.
    The rows of one relation share a group.

    `questions` has `example` and `query` (Int32, values of `pair` in one relation) if the source
    lists its questions. If it is None, every ordered pair of different pairs is a question.
    """

    pairs: pl.DataFrame
    questions: pl.DataFrame | None = None
    notes: Sequence[str] = ()  # one sentence for each kind of skipped or repaired input
    folded: bool = False  # generated from a case-folded vocabulary
    other_words: pl.Series | None = None  # for a subset: the relevant words of the other pairs

    @property
    def words(self) -> pl.Series:
        """Each row's root, then each row's derived word, then `other_words`."""
        import polars as pl

        others = [] if self.other_words is None else [self.other_words]
        return pl.concat([self.pairs["root"], self.pairs["derived"], *others]).alias("word")


def group_by_root(rows: pl.DataFrame | Iterable[tuple[str, str, str]]) -> pl.DataFrame:
    """Return (relation, root, derived) rows as `PairSet.pairs`: one pair per relation and root."""
    import numpy as np
    import polars as pl

    if not isinstance(rows, pl.DataFrame):
        rows = build_frame(rows, relation=str, root=str, derived=str)
    # Integer codes, because grouping millions of rows by their strings takes gigabytes.
    relation, root = (
        rows[name].cast(pl.Categorical).to_physical().to_numpy().astype(np.uint64)
        for name in ("relation", "root")
    )
    _, first_rows, group = np.unique(relation << 32 | root, return_index=True, return_inverse=True)
    pair = np.argsort(np.argsort(first_rows)).astype(np.int32)[group]
    shared = np.flatnonzero(np.bincount(pair)[pair] > 1)  # the rows of pairs with several answers
    answers = pl.DataFrame({"pair": pair[shared], "derived": rows["derived"].gather(shared)})
    distinct = np.delete(np.arange(len(pair)), shared[~answers.to_struct().is_first_distinct()])
    order = distinct[np.argsort(pair[distinct], kind="stable")]
    rows = assign_relation_groups(rows[order].with_columns(pair=pair[order]))
    names = pl.col("relation", "root", "relation_group").cast(pl.String)
    return rows.select("relation", "pair", "root", "derived", "relation_group").with_columns(names)


def assign_relation_groups(pairs: pl.DataFrame) -> pl.DataFrame:
    """Return `pairs` with each missing `relation_group` set to `prefix` or `suffix` by majority."""
    import polars as pl

    if "relation_group" not in pairs.columns:
        pairs = pairs.with_columns(relation_group=pl.lit(None, pl.String))
    pairs = pairs.with_columns(pl.col("relation_group").drop_nulls().first().over("relation"))
    if not pairs["relation_group"].has_nulls():
        return pairs
    root, derived = (pl.col(n).cast(pl.String).str.to_lowercase() for n in ("root", "derived"))
    is_prefixed = (derived.str.ends_with(root) & ~derived.str.starts_with(root)) | (
        derived.str.ends_with(root.str.tail(3)) & ~derived.str.starts_with(root.str.head(1))
    )
    prefix = pl.when(is_prefixed.mean().over("relation") > 0.5).then(pl.lit("prefix"))
    explicit = pl.col("relation_group").cast(pl.String)
    return pairs.with_columns(relation_group=pl.coalesce(explicit, prefix, pl.lit("suffix")))
