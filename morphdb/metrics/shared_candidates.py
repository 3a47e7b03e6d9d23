"""The leaderboard's task: mean-offset retrieval among the vocabulary and the pair set's words."""

import numpy as np
import polars as pl
import pyarrow as pa

from morphdb.metrics.parallel import open_thread_pool
from morphdb.metrics.vectors import MISSING, LoadedVectors, Relation, split_chunks
from morphdb.models.embedding import Array

TIE_TOLERANCE = np.float32(1e-6)  # BLAS scores of equal vectors can differ by this much
MAX_BLOCK_CELLS, MIN_BLOCK_QUERIES = 4_000_000, 16
MAX_COMPETITORS = 100
SCHEMA: dict[str, pl.DataType | type[pl.DataType]] = {
    "relation": pl.String,
    "pair": pl.Int32,
    "correct": pl.Boolean,
    "competitors": pl.List(pl.Int32),
}


def score_shared_candidates(
    relations: list[Relation], loaded: LoadedVectors, *, margin: float = 0
) -> pl.DataFrame:
    """Return `SCHEMA`: whether the mean offset retrieves the derived word among `loaded.rows`.

    `competitors` lists the rows that outrank the best answer, which gives the result among any
    subset of the rows. It is null above `MAX_COMPETITORS`, and if no subset would make it correct.
    A competitor must exceed the answer's score by the fraction `margin`.
    """
    if not relations:
        return pl.DataFrame(schema=SCHEMA)
    rows, groups = loaded.rows, loaded.groups[loaded.rows]
    vectors = loaded.get_unit_vectors(rows)
    # Centring and rescaling keep the ranking, and separate the scores if the mean vector is large.
    vectors -= vectors.mean(0)
    vectors /= np.sqrt(np.einsum("ij,ij->i", vectors, vectors).max()) or 1
    roots = np.concatenate([relation.roots for relation in relations])
    queries = np.concatenate([_build_queries(relation, loaded) for relation in relations])
    answers = _build_answer_matrix(relations)
    is_answerable = np.concatenate([_mask_answerable(relation, loaded) for relation in relations])

    def find_competitors(indexes: Array) -> pl.Series:
        scores = queries[indexes] @ vectors.T
        root_groups = loaded.groups[roots[indexes]]
        excluded = np.flatnonzero(np.isin(groups, root_groups))
        query, column = np.nonzero(root_groups[:, None] == groups[excluded])
        scores[query, excluded[column]] = -np.inf
        answer_columns = np.searchsorted(rows, answers[indexes])
        answer_scores = np.take_along_axis(scores, answer_columns, 1)
        np.put_along_axis(scores, answer_columns, -np.inf, 1)
        best = answer_scores.max(1).clip(min=-1e9)
        is_best = answer_scores >= best[:, None] - TIE_TOLERANCE
        best_columns = np.where(is_best, answer_columns, len(rows)).min(1)
        thresholds = best + np.float32(margin) * np.abs(best)
        is_close = scores >= thresholds[:, None] - TIE_TOLERANCE
        is_listed = is_answerable[indexes] & is_best.any(1)
        is_listed &= is_close.view(np.uint8).sum(1, dtype=np.int32) <= MAX_COMPETITORS
        is_close[~is_listed] = False
        query, column = np.divmod(np.flatnonzero(is_close), len(rows))
        is_ahead = scores[query, column] > thresholds[query] + TIE_TOLERANCE
        is_ahead |= column < best_columns[query]  # the earlier row wins a tie
        offsets = np.searchsorted(query[is_ahead], np.arange(len(indexes) + 1)).astype(np.int32)
        lists = pa.ListArray.from_arrays(offsets, rows[column[is_ahead]], mask=pa.array(~is_listed))
        return pl.Series(lists)

    block_size = max(MIN_BLOCK_QUERIES, MAX_BLOCK_CELLS // len(rows))
    with open_thread_pool() as pool:
        blocks = pool.map(find_competitors, split_chunks(np.arange(len(roots)), block_size))
        competitors = pl.concat(list(blocks))
    sizes = [len(relation) for relation in relations]
    names = pl.Series([relation.name for relation in relations])
    columns = {
        "relation": names.gather(np.repeat(np.arange(len(sizes)), sizes)),
        "pair": np.concatenate([relation.pairs for relation in relations]),
        "correct": competitors.list.len().eq_missing(0),
        "competitors": competitors,
    }
    return pl.DataFrame(columns, SCHEMA)


def _build_queries(relation: Relation, loaded: LoadedVectors) -> Array:
    """Return each root plus the mean offset of the relation's other pairs, as (m, dim)."""
    roots = loaded.get_unit_vectors(relation.roots)
    offsets = loaded.get_unit_vectors(relation.derived) - roots
    mean_offsets = (offsets.sum(0, dtype=np.float64) - offsets) / max(len(relation) - 1, 1)
    return (roots + mean_offsets).astype(np.float32)


def _build_answer_matrix(relations: list[Relation]) -> Array:
    """Return every pair's accepted rows as one matrix, padded with the pair's first answer."""
    width = max(relation.answers.shape[1] for relation in relations)
    answers = np.concatenate(
        [
            np.pad(relation.answers, ((0, 0), (0, width - relation.answers.shape[1])), "edge")
            for relation in relations
        ]
    )
    return np.where(answers == MISSING, answers[:, :1], answers)


def _mask_answerable(relation: Relation, loaded: LoadedVectors) -> Array:
    """Return whether each pair has two different vectors, and another pair as its example."""
    is_distinct = loaded.get_vectors(relation.roots) != loaded.get_vectors(relation.derived)
    return is_distinct.any(1) & (len(relation) > 1)
