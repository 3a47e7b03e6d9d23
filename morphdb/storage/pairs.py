"""A stored pair set, of which an analysis loads only the rows that it can use.

The complete UniMorph of a language has millions of rows, and a model has few of their words.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import polars as pl

from morphdb.datasets.pair_set import MIN_PAIRS, PairSet
from morphdb.datasets.rules.english import IMPRECISE_RELATIONS
from morphdb.storage.dataset_kinds import RULE_SOURCE
from morphdb.storage.store import Store

SAMPLE_ROWS = 200_000  # a larger result is reduced to its relevant rows and a sample of this size
ALL_ROWS = "FROM affix_pairs WHERE language = ? AND pair_set = ?"
PAIR_ROWS = f"SELECT relation, pair, root, derived, position {ALL_ROWS}"
DISTINCT_WORD_ROWS = f"{ALL_ROWS} AND root <> derived"

type RowFilter = Callable[[pl.DataFrame], pl.Series]  # returns a mask; must not query the store


def fetch_relevant_rows(
    store: Store, query: str, *params: object, is_relevant: RowFilter, sample_by: str
) -> pl.DataFrame:
    """Return a small result whole. Of a large one, return the relevant rows and a sample."""
    stride = store.fetch_value(f"SELECT count(*) FROM ({query})", *params) // SAMPLE_ROWS + 1
    if stride == 1:
        return store.fetch_frame(query, *params)
    query = f"SELECT *, hash({sample_by}) % {stride} = 0 AS is_sampled FROM ({query})"
    blocks = store.iter_frames(query, *params)
    rows = pl.concat(block.filter(is_relevant(block) | block["is_sampled"]) for block in blocks)
    return rows.drop("is_sampled")


class StoredPairSet:
    def __init__(self, store: Store, language: str, name: str) -> None:
        self._store, self._key = store, (language, name)
        query = (
            "SELECT (count(*), count(*) FILTER (is_first), "
            f"coalesce(bool_or(letter_case = 'folded'), false)) {ALL_ROWS}"
        )
        self._row_count, self.pair_count, self.folded = store.fetch_value(query, *self._key)

    @cached_property
    def all_pairs(self) -> PairSet:
        return self._create_pair_set(self._store.fetch_frame(PAIR_ROWS, *self._key))

    def load_subset(self, is_relevant: RowFilter) -> PairSet:
        """Return a pair set that includes at least the rows for which `is_relevant` is true."""
        if self._row_count < SAMPLE_ROWS:
            return self.all_pairs
        rows = fetch_relevant_rows(
            self._store, PAIR_ROWS, *self._key, is_relevant=is_relevant, sample_by="pair"
        )
        return self._create_pair_set(rows)

    def load_covered_subset(self, may_be_covered: Callable[[pl.Series], pl.Series]) -> PairSet:
        """Return a pair set that includes every word for which `may_be_covered` is true.

        A word whose partner is not covered may be listed only in `other_words`.
        """
        covered_blocks: list[pl.Series] = []

        def is_relevant(rows: pl.DataFrame) -> pl.Series:
            words = pl.concat([rows["root"], rows["derived"]]).unique()
            covered_blocks.append(words.filter(may_be_covered(words)).alias("word"))
            covered_words = covered_blocks[-1].implode()
            return rows["root"].is_in(covered_words) & rows["derived"].is_in(covered_words)

        subset = self.load_subset(is_relevant)
        if not covered_blocks:
            return subset
        return replace(subset, other_words=pl.concat(covered_blocks).unique().sort())

    @cached_property
    def ranked_relations(self) -> pl.DataFrame:
        """The rows of `tested_relations` that the leaderboard counts."""
        query = "SELECT reader FROM pair_sets WHERE language = ? AND pair_set = ?"
        if (self._store.fetch_value(query, *self._key), self._key[1]) != (RULE_SOURCE, "spelling"):
            return self.tested_relations
        return self.tested_relations.filter(~pl.col("relation").is_in(IMPRECISE_RELATIONS))

    @cached_property
    def tested_relations(self) -> pl.DataFrame:
        """`relation, relation_group, n_pairs` of the relations with enough pairs for a verdict."""
        query = (
            "SELECT relation, any_value(relation_group) AS relation_group, count(DISTINCT pair) "
            f"AS n_pairs {DISTINCT_WORD_ROWS} GROUP BY 1 HAVING n_pairs >= {MIN_PAIRS}"
        )
        return self._store.fetch_frame(query, *self._key).sort("relation")

    def filter_tested_rows(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Return the subset of `rows` that has two different words and a tested relation."""
        is_tested = pl.col("relation").is_in(self.tested_relations["relation"].implode())
        return rows.filter(is_tested, pl.col("root") != pl.col("derived"))

    def load_ranked_pairs(self) -> pl.DataFrame:
        """Return `relation, pair, root` of every leaderboard pair, with categorical strings."""
        condition = "relation IN (SELECT unnest(?::VARCHAR[]))"
        query = f"SELECT relation, pair, root {DISTINCT_WORD_ROWS} AND {condition}"
        relations = self.ranked_relations["relation"].to_list()
        blocks = self._store.iter_frames(query, *self._key, relations)
        categorical = pl.col("relation", "root").cast(pl.Categorical)
        rows = pl.concat(block.with_columns(categorical) for block in blocks)
        return rows.filter(pl.col("pair").is_first_distinct()).sort("pair")

    def _create_pair_set(self, rows: pl.DataFrame) -> PairSet:
        query = "SELECT example, query FROM listed_questions WHERE language = ? AND pair_set = ?"
        questions = self._store.fetch_frame(query, *self._key)
        rows = rows.sort("position").drop("position")
        return PairSet(rows, questions if len(questions) else None, folded=self.folded)
