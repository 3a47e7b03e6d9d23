"""The compiled inner loops. They share a module because numba's cache tracks one source file."""

import numpy as np

from morphdb.metrics.parallel import compile_kernel
from morphdb.models.embedding import Array

BLOCK_SIZE = 32  # examples that share an upper bound
TIE_TOLERANCE = np.float32(1e-6)  # candidates this close to the target's score are ranked by row
ROUNDING_MARGIN = np.float32(4e-6)
NO_ROW = -1  # the initial best row
HASH_MULTIPLIER, HASH_SHIFT = np.uint64(0x9E3779B97F4A7C15), np.uint64(32)
ZERO, HALF, ONE, EPSILON = map(np.float32, (0, 0.5, 1, 1e-6))

kernel = compile_kernel(nogil=True, error_model="numpy")


@kernel
def _score_example(cos_root: np.float32, cos_derived: np.float32, multiply: bool) -> np.float32:
    if multiply:
        return _score_query(cos_derived, True) / (_score_query(cos_root, True) + EPSILON)
    return cos_derived - cos_root


@kernel
def _score_query(cosine: np.float32, multiply: bool) -> np.float32:
    return _select_max(HALF + HALF * cosine, ZERO) if multiply else cosine


@kernel
def _combine_terms(a: np.float32, b: np.float32, multiply: bool) -> np.float32:
    return a * b if multiply else a + b


@kernel
def _select_max(a: np.float32, b: np.float32) -> np.float32:
    return a if a > b else b  # b if a is NaN; unlike `max`, this vectorises


@kernel
def _add_margin(score: np.float32) -> np.float32:
    """Return the highest score that the same vector could get in another column of a tile."""
    return score + ROUNDING_MARGIN * (ONE + abs(score))


@kernel
def _update_best(
    best: Array, best_rows: Array, index: tuple, score: np.float32, row: int, hashes: Array
) -> None:
    """Store `score` and `row` at `index` if `score` is higher, or tied and `row` is lower."""
    best_row = best_rows[index]
    # BLAS rounding varies between columns, so equal vectors are identified by their hashes.
    is_tied = best_row != NO_ROW and (score == best[index] or hashes[row] == hashes[best_row])
    if row < best_row if is_tied else score > best[index]:
        best[index], best_rows[index] = score, row


@kernel
def hash_rows(vectors: Array) -> Array:
    hashes = np.empty(len(vectors), np.uint64)
    for x in range(len(vectors)):
        total = np.uint64(0)  # a sum vectorises, unlike a chained hash
        for d in range(vectors.shape[1]):
            bits = np.float32(vectors[x, d] + ZERO).view(np.uint32)  # adding zero turns -0 into 0
            mixed = (np.uint64(d) << HASH_SHIFT | np.uint64(bits)) * HASH_MULTIPLIER
            mixed = (mixed ^ mixed >> HASH_SHIFT) * HASH_MULTIPLIER
            total += mixed ^ mixed >> HASH_SHIFT
        hashes[x] = total
    return hashes


@kernel
def score_pairwise(cos_root: Array, cos_derived: Array, cos_query: Array, multiply: bool) -> Array:
    """Return (query, example) scores from the cosines of one candidate per query to the inputs."""
    scores = np.empty(cos_root.shape, np.float32)
    for j in range(len(cos_query)):
        query_term = _score_query(cos_query[j], multiply)
        for i in range(cos_root.shape[1]):
            example_term = _score_example(cos_root[j, i], cos_derived[j, i], multiply)
            scores[j, i] = _combine_terms(query_term, example_term, multiply)
    return scores


@kernel
def _compute_example_terms(
    cosines: Array, n: int, examples: Array, shifts: Array, multiply: bool
) -> tuple[Array, Array]:
    """Return terms (block, candidate, example) and their shifted maxima, per block then overall."""
    n_blocks = len(examples) // BLOCK_SIZE
    terms = np.empty((n_blocks, n, BLOCK_SIZE), np.float32)
    # Rows are padded: with a power-of-two stride, a column's values compete for one cache set.
    maxima = np.full((n_blocks + 1, n + 16), -np.inf, np.float32)
    block = np.empty((BLOCK_SIZE, n + 16), np.float32)
    for b in range(n_blocks):
        for k in range(BLOCK_SIZE):
            i = b * BLOCK_SIZE + k
            root, derived, shift = np.uint32(examples[i, 0]), np.uint32(examples[i, 1]), shifts[i]
            for x in range(n):
                term = _score_example(cosines[root, x], cosines[derived, x], multiply)
                block[k, x] = term
                maxima[b, x] = _select_max(_combine_terms(term, shift, multiply), maxima[b, x])
        for x in range(n):
            maxima[n_blocks, x] = _select_max(maxima[b, x], maxima[n_blocks, x])
        for x in range(n):
            for k in range(BLOCK_SIZE):
                terms[b, x, k] = block[k, x]
    return terms, maxima


@kernel
def process_pairwise_tile(
    tile: tuple,
    examples: Array,
    queries: Array,
    shifts: Array,
    lower_bounds: Array,
    best: Array,
    best_rows: Array,
    multiply: bool,
) -> None:
    """Update `best` and `best_rows` of each question (query j, example i) with the candidates x.

    `examples[i]` holds the probe indexes and then the groups of the root and the derived word, and
    `queries[j]` a probe index and a group. `lower_bounds[j, b]` bounds the shifted best scores of
    example block b, and the last column all blocks. A candidate below the bound is skipped.
    """
    cosines, rows, groups, hashes = tile
    n, n_blocks = len(rows), len(examples) // BLOCK_SIZE
    terms, maxima = _compute_example_terms(cosines, n, examples, shifts, multiply)
    overall_maxima = maxima[n_blocks]
    passed = np.zeros((n + 7) // 8 * 8, np.bool_)
    passed_octets = passed.view(np.uint64)
    candidates = np.empty(n + 8, np.uint32)
    hits = np.empty(n * n_blocks + 1, np.uint32)
    # Three filters: by overall bound, by block bound and by exact score. Appends are branchless,
    # to avoid mispredictions: the slot is always written, and the count advances conditionally.
    for j in range(len(queries)):
        probe, lower_bound = np.uint32(queries[j, 0]), lower_bounds[j, n_blocks]
        for x in range(n):
            query_term = _score_query(cosines[probe, x], multiply)
            passed[x] = _combine_terms(query_term, overall_maxima[x], multiply) >= lower_bound
        n_candidates = n_hits = np.uint32(0)
        for octet in range(len(passed_octets)):
            if passed_octets[octet]:
                for x in range(8 * octet, 8 * octet + 8):
                    candidates[n_candidates] = x
                    n_candidates = np.uint32(n_candidates + passed[x])
        for c in range(n_candidates):
            column = candidates[c]
            query_term = _score_query(cosines[probe, column], multiply)
            for b in range(n_blocks):
                hits[n_hits] = column << 16 | b
                upper_bound = _combine_terms(query_term, maxima[b, column], multiply)
                n_hits = np.uint32(n_hits + (upper_bound >= lower_bounds[j, b]))
        for h in range(n_hits):
            column, block = np.uint32(hits[h] >> 16), np.uint16(hits[h])
            query_term, n_updates = _score_query(cosines[probe, column], multiply), np.int32(0)
            for k in range(BLOCK_SIZE):
                score = _combine_terms(query_term, terms[block, column, k], multiply)
                n_updates = np.int32(n_updates + (_add_margin(score) >= best[0, j, block, k]))
            if not n_updates:
                continue
            row, group = rows[column], groups[column]
            for k in range(BLOCK_SIZE):
                score = _combine_terms(query_term, terms[block, column, k], multiply)
                if _add_margin(score) < best[0, j, block, k]:
                    continue
                i = block * BLOCK_SIZE + k
                is_input = group in (queries[j, 1], examples[i, 2], examples[i, 3])
                for mode in range(int(is_input), 2):
                    _update_best(best, best_rows, (mode, j, block, k), score, row, hashes)


@kernel
def process_per_pair_tile(
    tile: tuple,
    gates: Array,
    queries: Array,
    weights: Array,
    best: Array,
    best_rows: Array,
    ranks: Array,
) -> None:
    """Update `best`, `best_rows` and the target's rank of each question j with the candidates x.

    A score is a weighted sum of three probes' cosines, times a row of `gates`. `queries[j]` holds
    the four indexes, the root's group and the target row; `weights[j, 3]` is the target's score.
    """
    cosines, rows, groups, hashes = tile
    scores = np.empty(len(rows), np.float32)
    for j in range(len(queries)):
        a, b, c = np.uint32(queries[j, 0]), np.uint32(queries[j, 1]), np.uint32(queries[j, 2])
        gate, root_group, target_row = np.uint32(queries[j, 3]), queries[j, 4], queries[j, 5]
        wa, wb, wc, target = weights[j, 0], weights[j, 1], weights[j, 2], weights[j, 3]
        lower_bound = best[0, j] - ROUNDING_MARGIN * (ONE + abs(best[0, j]))
        n_updates = n_near_target = np.int32(0)
        for x in range(len(rows)):
            score = (wa * cosines[a, x] + wb * cosines[b, x] + wc * cosines[c, x]) * gates[gate, x]
            scores[x] = score
            n_updates = np.int32(n_updates + (score >= lower_bound))
            n_near_target = np.int32(n_near_target + (score > target - TIE_TOLERANCE))
        if n_near_target:
            n_above = np.int32(0)
            for x in range(len(rows)):
                threshold = target + (-TIE_TOLERANCE if rows[x] < target_row else TIE_TOLERANCE)
                is_competitor = (groups[x] != root_group) & (rows[x] != target_row)
                n_above = np.int32(n_above + ((scores[x] > threshold) & is_competitor))
            ranks[j] += n_above
        if n_updates:
            for x in range(len(rows)):
                if _add_margin(scores[x]) < best[0, j]:
                    continue
                for mode in range(int(groups[x] == root_group), 2):
                    _update_best(best, best_rows, (mode, j), scores[x], rows[x], hashes)
