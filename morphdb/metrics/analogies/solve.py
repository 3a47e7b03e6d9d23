"""The results of every solver on a model's relations, as frames."""

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby

import numpy as np
import polars as pl

from morphdb.metrics.analogies.pairwise import PAIRWISE_SOLVERS, create_pairwise_tasks, is_sampled
from morphdb.metrics.analogies.per_pair import create_per_pair_tasks
from morphdb.metrics.analogies.scan import SearchKey, Task, scan_vocabulary
from morphdb.metrics.vectors import MISSING, LoadedVectors, Relation, create_rng, split_chunks
from morphdb.models.embedding import Array

MAX_WRONG_ANSWERS = 50  # per pair
PAIRS_PER_CHUNK = 512  # a chunk may have a million wrong answers
COUNTS = "n_questions", "n_unanswerable", "n_correct", "n_correct_inputs_allowed", "answer_rank"


def solve_analogies(
    searches: Iterable[tuple[Relation, str]],
    loaded: LoadedVectors,
    *,
    seed: int,
    report_progress: Callable[[float], None] = lambda fraction: None,
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return `COUNTS` per query pair, and the wrong answers' rows, for each (relation, solver)."""
    tasks: list[Task] = []
    sampled_keys = set()
    for relation, solver in searches:
        if len(relation) < 2:  # an analogy needs a second pair, and `nearest` follows the same rule
            continue
        factory = create_pairwise_tasks if solver in PAIRWISE_SOLVERS else create_per_pair_tasks
        tasks += factory(relation, solver, loaded, create_rng(seed, "examples", relation.name))
        if is_sampled(relation, solver):
            sampled_keys.add(SearchKey(relation.pair_set, relation.name, solver))
    counts, errors = [], []
    all_results = scan_vocabulary(tasks, loaded, report_progress)
    for (key, _), group in groupby(all_results, lambda result: (result.key, result.query_chunk)):
        results, flag = list(group), {"examples_sampled": np.int32(key in sampled_keys)}
        counts += [(key, result.counts | flag) for result in results]
        errors += [(key, part) for part in _truncate_errors([result.errors for result in results])]
    scores = _sum_columns(counts, ("pair", "examples_sampled"), COUNTS).with_columns(
        pl.col("answer_rank").replace(0, None), pl.col("examples_sampled").cast(bool)
    )
    return scores, _sum_columns(errors, ("pair", "row"), ("n",))


def _truncate_errors(parts: list[dict[str, Array]]) -> Iterator[dict[str, Array]]:
    """Yield each pair's most frequent wrong answers, and the others summed as the row MISSING."""
    columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    pairs, sizes = np.unique(columns["pair"], return_counts=True)
    if sizes.max(initial=0) <= MAX_WRONG_ANSWERS:
        yield columns
        return
    is_frequent = pl.int_range(pl.len()).over("pair") < MAX_WRONG_ANSWERS
    for chunk in split_chunks(pairs, PAIRS_PER_CHUNK):
        in_chunk = (columns["pair"] >= chunk[0]) & (columns["pair"] <= chunk[-1])
        errors = pl.DataFrame({name: values[in_chunk] for name, values in columns.items()})
        errors = errors.group_by("pair", "row").sum().sort("pair", -pl.col("n"), "row")
        errors = errors.with_columns(row=pl.when(is_frequent).then("row").otherwise(MISSING))
        errors = errors.group_by("pair", "row", maintain_order=True).sum()
        yield {column.name: column.to_numpy() for column in errors}


def _sum_columns(
    parts: list[tuple[SearchKey, dict]], group_columns: tuple[str, ...], summed: tuple[str, ...]
) -> pl.DataFrame:
    """Return the `summed` columns of `parts`, grouped by the search key and `group_columns`."""
    lengths = np.array([len(part["pair"]) for _, part in parts], int)
    key_ids = {key: index for index, key in enumerate(dict.fromkeys(key for key, _ in parts))}
    columns = {"key": np.repeat(np.array([key_ids[key] for key, _ in parts], np.int32), lengths)}
    for name in (*group_columns, *summed):
        arrays = [np.broadcast_to(part[name], len(part["pair"])) for _, part in parts]
        columns[name] = np.concatenate([np.empty(0, np.int32), *arrays])
    totals = pl.DataFrame(columns).group_by("key", *group_columns, maintain_order=True).sum()
    keys = pl.DataFrame(list(key_ids), dict.fromkeys(SearchKey._fields, pl.String), orient="row")
    return keys[totals["key"]].hstack(totals.drop("key"))
