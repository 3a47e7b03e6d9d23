"""The vectors of an untrained baseline, computed from its stored state."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from morphdb.metrics.scaling import fit_standardisation
from morphdb.metrics.vectors import MISSING
from morphdb.models.baseline_state import AdaptedBaseline, Baseline, decode_baseline
from morphdb.models.embedding import Array, split_row_ranges
from morphdb.models.encoder import BASELINE_OUTPUT, Encoder, EncoderOutput
from morphdb.models.encoders.untrained_baseline import generate_random_rows
from morphdb.progress import Progress
from morphdb.training.adapter import Adapter, count_core_rows

EXAMPLE_SCHEMA = {"row": pl.Int32, "tag": pl.String, "count": pl.Int64}


class BaselineBlock(NamedTuple):
    indices: Array  # into the requested words
    vectors: Array  # float32, shape (len(indices), dim)


class BaselineEncoder(Encoder):
    """An encoder whose only output is an untrained baseline. No `EncoderSpec` refers to it."""

    def __init__(self, state: bytes) -> None:
        self._baseline = decode_baseline(state)

    def encode_words(
        self, words: Sequence[str], outputs: Collection[str], progress: Progress
    ) -> Iterator[EncoderOutput]:
        requested = pl.Series(words, dtype=pl.String)
        for indices, vectors in iter_baseline_blocks(self._baseline, requested):
            if len(indices):
                yield EncoderOutput(requested.gather(indices).to_list(), {BASELINE_OUTPUT: vectors})


def iter_baseline_blocks(baseline: Baseline, words: pl.Series) -> Iterator[BaselineBlock]:
    """Yield the vectors of `words` in bounded blocks. A word that is in no block is missing."""
    own_words = pl.Series("word", baseline.words, pl.String)
    own_rows = own_words.to_frame().with_row_index("row").unique("word", keep="first")
    matched = words.to_frame("word").join(own_rows, "word", "left", maintain_order="left")
    rows = matched["row"].cast(pl.Int64).fill_null(MISSING).to_numpy()
    if isinstance(baseline, AdaptedBaseline):
        yield from _iter_adapted_blocks(baseline, own_words, words, rows)
        return
    indices = np.flatnonzero(rows != MISSING)
    for block in split_row_ranges(len(indices), baseline.dim):
        yield BaselineBlock(indices[block], baseline.get_vectors(rows[indices[block]]))


def _iter_adapted_blocks(
    baseline: AdaptedBaseline, parent_words: pl.Series, words: pl.Series, rows: Array
) -> Iterator[BaselineBlock]:
    """Adapt the untrained parent. `rows` has the parent's row of each of `words`, or MISSING."""
    examples = [pl.DataFrame(tags, EXAMPLE_SCHEMA, orient="row") for tags in baseline.examples]
    core_size = count_core_rows(len(parent_words), baseline.dim)
    # The fit reads only the core and the examples. The requested rows follow them, contiguously.
    fit_rows = np.unique(np.concatenate([np.arange(core_size), *(e["row"] for e in examples)]))
    known, unknown = np.flatnonzero(rows != MISSING), np.flatnonzero(rows == MISSING)
    used_rows = np.concatenate([fit_rows, rows[known]])
    used_words = parent_words.gather(used_rows)
    vectors = _compute_parent_vectors(baseline, used_words, used_rows, core_size)
    adapter = Adapter(
        used_words,
        vectors.__getitem__,
        core_size=core_size,
        related_words=pl.DataFrame(
            baseline.related_words, {"word": str, "relative": str}, orient="row"
        ),
        examples=[tags.with_columns(row=fit_rows.searchsorted(tags["row"])) for tags in examples],
        rng=np.random.default_rng(baseline.seed),
        progress=Progress(),
    )
    for block in split_row_ranges(len(known), baseline.dim):
        used = slice(len(fit_rows) + block.start, len(fit_rows) + block.stop)
        yield BaselineBlock(known[block], adapter.adapt_block(used, vectors[used]))
    for block in split_row_ranges(len(unknown), baseline.dim):
        batch = words.gather(unknown[block])
        parts = [subwords.embed_words(batch) for subwords in (adapter.stems, adapter.affixes)]
        is_known = np.all([part.any(axis=1) for part in parts], axis=0)
        yield BaselineBlock(unknown[block][is_known], np.hstack(parts)[is_known])


def _compute_parent_vectors(
    baseline: AdaptedBaseline, words: pl.Series, rows: Array, core_size: int
) -> Array:
    """Return the untrained parent's vectors: its own baseline's, else independent random ones."""
    vectors = np.empty((len(rows), baseline.dim), np.float32)
    first_id = baseline.seed % (1 << 16) << 31
    for block in split_row_ranges(*vectors.shape):
        vectors[block] = generate_random_rows(first_id + rows[block], baseline.dim)
    is_replaced = np.zeros(len(rows), bool)
    for indices, values in iter_baseline_blocks(baseline.parent, words) if baseline.parent else ():
        # The widths differ only if the parent's vectors were projected after its export.
        width = min(values.shape[1], baseline.dim)
        vectors[indices] = np.pad(values[:, :width], ((0, 0), (0, baseline.dim - width)))
        is_replaced[indices] = True
    if baseline.is_parent_standardized and is_replaced[:core_size].sum() > 1:
        transform = fit_standardisation(vectors[:core_size][is_replaced[:core_size]])
        vectors[is_replaced] = transform.transform_vectors(vectors[is_replaced])
    return vectors
