"""A word's morphological relatives, found with the affix rules that known relatives follow."""

from collections import Counter
from itertools import takewhile
from operator import eq

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from morphdb.metrics.parallel import compile_kernel
from morphdb.models.embedding import Array

MIN_STEM_LENGTH = 3
MAX_AFFIX_LENGTH = 7
MIN_RULE_EXAMPLES = 3
MAX_RULES = 200  # for suffixes, and as many for prefixes; each applies in both directions


class RelativeGraph:
    """Links each word to its relatives in the core, and predicts its vector from theirs."""

    def __init__(self, words: pl.Series, core: Array, related_words: pl.DataFrame) -> None:
        """Build the graph. `core` has the unit vectors of the first `len(core)` of `words`."""
        links = find_relatives(words, words.head(len(core)), related_words)
        self._core = core
        self._rows, self._relatives, self._rules = links.to_numpy().astype(np.int64).T.copy()
        rows, relatives, rules, weights = self._select_links(slice(0, len(core)), core)
        shape = 4 * MAX_RULES, len(core)
        targets, sources = (csr_array((weights, (rules, end)), shape) for end in (rows, relatives))
        self._offsets = (targets - sources) @ core / (targets.sum(axis=1)[:, None] + 1)

    def predict_vectors(self, row_range: slice, vectors: Array) -> Array:
        """Return each row's weighted sum of relatives, each shifted by its rule's mean offset.

        Without the offsets, the forms of a lemma would collapse into one vector.
        """
        rows, relatives, rules, weights = self._select_links(row_range, vectors)
        by_relative = csr_array((weights, (rows, relatives)), (len(vectors), len(self._core)))
        by_rule = csr_array((weights, (rows, rules)), (len(vectors), len(self._offsets)))
        return by_relative @ self._core + by_rule @ self._offsets

    def _select_links(self, row_range: slice, vectors: Array) -> tuple[Array, Array, Array, Array]:
        """Return the links' rows, relatives, rules and cosines, which discount `corner`-`corn`."""
        links = slice(*np.searchsorted(self._rows, [row_range.start, row_range.stop]))
        rows, relatives = self._rows[links] - row_range.start, self._relatives[links]
        weights = _compute_dots(vectors, rows, self._core, relatives).clip(min=0)
        return rows, relatives, self._rules[links], weights


@compile_kernel(fastmath=True)
def _compute_dots(left: Array, left_rows: Array, right: Array, right_rows: Array) -> Array:
    dots = np.empty(len(left_rows), np.float32)
    for i in range(len(dots)):
        left_row, right_row, total = left[left_rows[i]], right[right_rows[i]], np.float32(0)
        for d in range(len(left_row)):
            total += left_row[d] * right_row[d]
        dots[i] = total
    return dots


def find_relatives(words: pl.Series, candidates: pl.Series, examples: pl.DataFrame) -> pl.DataFrame:
    """Return `row` (in `words`), `relative` (in `candidates`) and `rule`, sorted.

    `rule` is the id of an affix substitution, such as -y to -ies, that pairs in `examples` follow.
    """
    links = []
    for side, spelling in enumerate([pl.all(), pl.all().str.reverse()]):  # suffixes, then prefixes
        rules = _infer_rules(examples.select(spelling)).with_row_index("rule", side * 2 * MAX_RULES)
        word_splits = _split_suffixes(words.to_frame("word").select(spelling), rules["suffix"])
        others = _split_suffixes(candidates.to_frame("word").select(spelling), rules["suffix"])
        links.append(
            word_splits.join(others.rename({"row": "relative", "suffix": "replacement"}), "stem")
            .join(rules.lazy(), ["suffix", "replacement"])
            .select("row", "relative", "rule")
            .collect(engine="streaming")
        )
    return pl.concat(links).sort(pl.all())


def _infer_rules(pairs: pl.DataFrame) -> pl.DataFrame:
    """Return the most frequent `suffix, replacement` in both directions. Either may be empty."""
    counts: Counter[tuple[str, ...]] = Counter()
    for pair in pairs.iter_rows():
        stem_length = sum(takewhile(bool, map(eq, *pair, strict=False)))  # the common prefix
        suffixes = tuple(sorted(word[stem_length:] for word in pair))
        if stem_length >= MIN_STEM_LENGTH and 0 < max(map(len, suffixes)) <= MAX_AFFIX_LENGTH:
            counts[suffixes] += 1
    ranked = sorted((-count, rule) for rule, count in counts.items() if count >= MIN_RULE_EXAMPLES)
    rules = [directed for _, rule in ranked[:MAX_RULES] for directed in (rule, rule[::-1])]
    return pl.DataFrame(rules, {"suffix": pl.String, "replacement": pl.String}, orient="row")


def _split_suffixes(words: pl.DataFrame, suffixes: pl.Series) -> pl.LazyFrame:
    """Return `row, suffix, stem` for every split of a `word` whose suffix is in `suffixes`."""
    word, word_length = pl.col("word"), pl.col("word").str.len_chars().cast(pl.Int64)
    return pl.concat(
        words.lazy()
        .with_row_index("row")
        .with_columns(suffix=word.str.tail(length))
        .filter(pl.col("suffix").is_in(suffixes.implode()), word_length >= MIN_STEM_LENGTH + length)
        .select("row", "suffix", stem=word.str.head(word_length - length))
        for length in range(MAX_AFFIX_LENGTH + 1)
    )
