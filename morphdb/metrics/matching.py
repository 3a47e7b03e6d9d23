"""The pairs of a pair set that a model covers, and the reason for each missing pair."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from morphdb.datasets.pair_set import PairSet
from morphdb.metrics.vectors import MISSING, Relation, split_chunks
from morphdb.metrics.word_index import WordIndex
from morphdb.models.embedding import Array

ABSENT, OTHER_CASE = "not in the model", "only in another case"
SAME_VECTOR, SAME_PAIR = "same vector as the root", "same vectors as another pair"
IS_MERGED = pl.col("same_vector") & (pl.col("root") != pl.col("derived"))  # two words, one vector
N_EXAMPLES = 3


@dataclass(frozen=True)
class Match:
    relations: list[Relation]
    matched_pairs: pl.DataFrame  # relation, pair, root, derived, root_row, derived_row
    missing_pairs: pl.DataFrame  # relation, pair, root, derived, word, reason
    duplicate_pairs: pl.DataFrame  # pair, same_as: a missing pair, the matched pair with its rows
    word_reasons: pl.DataFrame  # word, reason (null if matched): missing pairs' words, not ABSENT
    n_respelled: int  # distinct words that match only under a variant spelling
    respelled_examples: list[tuple[str, str]]  # the pair set's spelling and the model's


def match_pairs(
    name: str,
    pair_set: PairSet,
    index: WordIndex,
    skipped: pl.DataFrame,
    *,
    get_vectors: Callable[[Array], Array] | None = None,
) -> Match:
    """Return the match of `pair_set` in `index`. `skipped` has the `word, reason` of unread keys.

    With `get_vectors`, which receives sorted distinct rows, equal vectors count as one row.
    """
    pairs, words = pair_set.pairs, pair_set.words
    rows, is_respelled = index.match_words(words, folded=pair_set.folded)
    roots, derived = rows[: 2 * len(pairs)].reshape(2, -1)
    is_present = (roots != MISSING) & (derived != MISSING)
    is_same = is_present.copy()
    is_same[is_present] = index.groups[roots[is_present]] == index.groups[derived[is_present]]
    if get_vectors and (is_distinct := is_present & ~is_same).any():
        is_same[is_distinct] = _compare_rows(roots[is_distinct], derived[is_distinct], get_vectors)
    answers = pairs.with_columns(root_row=roots, derived_row=derived, same_vector=is_same)
    usable = answers.filter(is_present, ~IS_MERGED).sort("pair", "same_vector", maintain_order=True)
    matched = usable.unique("pair", keep="first", maintain_order=True).drop("same_vector")
    duplicates = matched.select("pair", same_as="pair").clear()
    if pair_set.questions is None:
        # Walk/Walked and walk/walked may have the same two rows, and are then one observation.
        groups = {side: index.groups[matched[f"{side}_row"]] for side in ("root", "derived")}
        first_pair = pl.col("pair").min().over("relation", *groups)
        duplicates = matched.with_columns(**groups).select("pair", same_as=first_pair)
        duplicates = duplicates.filter(pl.col("pair") != pl.col("same_as"))
        matched = matched.join(duplicates, "pair", "anti", maintain_order="left")
        usable = usable.join(matched, "pair", "semi", maintain_order="left")
    is_missing = ~np.isin(pairs["pair"], matched["pair"])
    respelled = pl.DataFrame(
        {"word": words.filter(is_respelled), "key": index.words.gather(rows[is_respelled])}
    ).unique("word", keep="first", maintain_order=True)
    needs_reason = np.r_[is_missing, is_missing, np.ones(len(words) - 2 * len(pairs), bool)]
    reasons = _explain_missing_words(words.filter(needs_reason), rows[needs_reason], index, skipped)
    return Match(
        relations=_build_relations(name, usable, pair_set.questions, index.groups),
        matched_pairs=matched,
        missing_pairs=_explain_missing_pairs(answers.filter(is_missing), reasons),
        duplicate_pairs=duplicates,
        word_reasons=reasons.filter(pl.col("reason").ne_missing(ABSENT)),
        n_respelled=len(respelled),
        respelled_examples=respelled.head(N_EXAMPLES).rows(),
    )


def _compare_rows(left: Array, right: Array, get_vectors: Callable[[Array], Array]) -> Array:
    """Return whether the rows `left[i]` and `right[i]` have equal vectors."""
    rows, indexes = np.unique([left, right], return_inverse=True)
    vectors, (left, right) = get_vectors(rows), indexes.reshape(2, -1)
    is_equal = vectors[left, 0] == vectors[right, 0]
    for chunk in split_chunks(np.flatnonzero(is_equal), 4096):
        is_equal[chunk] = (vectors[left[chunk]] == vectors[right[chunk]]).all(1)
    return is_equal


def _build_relations(
    pair_set: str, usable: pl.DataFrame, questions: pl.DataFrame | None, groups: Array
) -> list[Relation]:
    members = _list_group_members(groups, np.union1d(usable["root_row"], usable["derived_row"]))
    questions_by_relation = {}
    if questions is not None:
        queries = usable.select("relation", query="pair").unique()
        valid = questions.filter(pl.col("example").is_in(usable["pair"].implode()))
        questions_by_relation = valid.join(queries, "query").partition_by("relation", as_dict=True)
    by_pair = usable.group_by("relation", "pair", maintain_order=True).agg(
        pl.col("root_row").first(), "derived_row"
    )
    relations = []
    for (name,), frame in by_pair.partition_by("relation", as_dict=True).items():
        pairs, roots = frame["pair"].to_numpy(), frame["root_row"].to_numpy()
        question_indexes = None
        if questions is not None:
            pair_ids = questions_by_relation.get((name,), questions.clear())["example", "query"]
            question_indexes = np.searchsorted(pairs, pair_ids.to_numpy())
        relation = Relation(
            pair_set=pair_set,
            name=name,
            pairs=pairs,
            roots=roots,
            derived=frame["derived_row"].list.first().to_numpy(),
            answers=_build_answer_matrix(frame["derived_row"].to_list(), members),
            root_answers=_build_answer_matrix(roots[:, None].tolist(), members),
            questions=question_indexes,
        )
        relations.append(relation)
    return relations


def _list_group_members(groups: Array, rows: Array) -> dict[int, list[int]]:
    """Return, for each of `rows`, all rows that count as the same word."""
    members: dict[int, list[int]] = {}
    related = np.flatnonzero(np.isin(groups, groups[rows]))
    for row, group in zip(related.tolist(), groups[related].tolist(), strict=True):
        members.setdefault(group, []).append(row)
    return {row: group_rows for group_rows in members.values() for row in group_rows}


def _build_answer_matrix(answers: list[list[int]], members: dict[int, list[int]]) -> Array:
    expanded = [[member for row in rows for member in members[row]] for rows in answers]
    matrix = np.full((len(expanded), max(map(len, expanded))), MISSING, np.int32)
    for index, rows in enumerate(expanded):
        matrix[index, : len(rows)] = rows
    return matrix


def _explain_missing_words(
    words: pl.Series, rows: Array, index: WordIndex, skipped: pl.DataFrame
) -> pl.DataFrame:
    """Return `word, reason` for each distinct word. `reason` is null for a word with a row."""
    frame = pl.DataFrame({"word": words, "row": rows}).unique("word", maintain_order=True)
    frame = frame.with_columns(cased=index.find_rows_ignoring_case(frame["word"]).is_not_null())
    frame = frame.join(skipped.unique("word", keep="first"), "word", "left", maintain_order="left")
    reason = pl.coalesce("reason", pl.when("cased").then(pl.lit(OTHER_CASE)), pl.lit(ABSENT))
    return frame.select("word", reason=pl.when(pl.col("row") == MISSING).then(reason))


def _explain_missing_pairs(missing: pl.DataFrame, word_reasons: pl.DataFrame) -> pl.DataFrame:
    keys = ["relation", "pair", "root", "derived"]
    no_root, no_derived = pl.col("root_row") == MISSING, pl.col("derived_row") == MISSING
    collision = pl.when(IS_MERGED).then(pl.lit(SAME_VECTOR)).otherwise(pl.lit(SAME_PAIR))
    cause = pl.when(~no_derived).then(collision)
    roots = missing.filter(no_root).unique("pair", keep="first").select(*keys, word="root")
    derived = missing.filter(no_derived | ~no_root).select(*keys, word="derived", cause=cause)
    words = pl.concat([roots, derived], how="diagonal").join(word_reasons, "word", "left")
    return words.select(*keys, "word", reason=pl.coalesce("cause", "reason")).sort("pair", "word")
