"""Adaptation: fitting an `Adapter` on all but the held-out words, and applying it to a model.

The adapter is applied to every row, so a word in a lexicon is treated like any other.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from morphdb.datasets.lexicon import Lexicon
from morphdb.errors import MorphDBError
from morphdb.metrics.vector_view import VectorView
from morphdb.metrics.vectors import MISSING
from morphdb.models.baseline_state import AdaptedBaseline, decode_baseline, encode_baseline
from morphdb.models.encoders.subword_state import create_subword_spec
from morphdb.models.metadata import ModelMetadata
from morphdb.models.source import ModelReader, VectorBatch
from morphdb.progress import Progress
from morphdb.training.adapter import Adapter, count_core_rows
from morphdb.training.held_out import build_training_split
from morphdb.training.whitening import Whitening

MAX_EXAMPLES = 30_000  # words per lexicon
MIN_LEXICON_EXAMPLES = 200  # with fewer tagged words, the pairs' relations are used as tags too


class Adaptation:
    """A parent with its training examples, from which come the adapted model and its baseline."""

    def __init__(
        self,
        parent: VectorView,
        lexicons: Sequence[Lexicon],
        pair_sets: Sequence[pl.DataFrame],
        *,
        parent_name: str,
        parent_metadata: ModelMetadata,
        seed: int,
    ) -> None:
        """Select the examples. Each of `pair_sets` has `root`, `derived` and `relation`."""
        self.parent, self._parent_name = parent, parent_name
        self._parent_metadata, self._seed = parent_metadata, seed
        self._split, self._rng = (
            build_training_split(lexicons, pair_sets),
            np.random.default_rng(seed),
        )
        self._examples = _sample_examples(parent, self._split.tags, self._rng)
        if sum(tags["row"].n_unique() for tags in self._examples) < MIN_LEXICON_EXAMPLES:
            self._examples += _sample_examples(parent, [self._split.relation_tags], self._rng)
        if not self._examples:
            raise MorphDBError(
                f"No training data for adaptation: model {parent_name!r} has too few words with "
                f"tags or pairs in language {parent.index.language!r} after a tenth of the lemmas "
                "is held out. Add a treebank or UniMorph file with `ingest --lexicon`, or word "
                "pairs with `ingest --pairs`, or check --language."
            )

    def fit_model(self, progress: Progress) -> ModelReader:
        """Fit the adapter, and return a reader that adapts the parent lazily."""
        words = self.parent.index.words
        adapter = Adapter(
            words,
            self.parent.get_vectors,
            core_size=count_core_rows(len(words), _get_dim(self.parent)),
            related_words=self._split.related_words,
            examples=self._examples,
            rng=self._rng,
            progress=progress,
        )
        tagged_count = pl.concat(tags["row"] for tags in self._examples).n_unique()
        metadata = ModelMetadata(
            parent=self._parent_name,
            recipe=f"whitened, drawn toward relatives, and given {adapter.affixes.vectors.shape[1]}"
            f" dimensions for the tags learnt from {tagged_count:,} words",
            training_data=self._split.training_data | self._parent_metadata.training_data,
            encoder=create_subword_spec([adapter.stems, adapter.affixes], dtype=np.int8),
            baseline=self.create_baseline_state(),
        )
        return ModelReader(self._iter_batches(adapter, progress), metadata)

    def create_baseline_state(self) -> bytes:
        """Return the state of the untrained baseline: this adaptation of an untrained parent."""
        parent_state = self._parent_metadata.baseline
        baseline = AdaptedBaseline(
            dim=_get_dim(self.parent),
            words=self.parent.index.words.to_list(),
            parent=decode_baseline(parent_state) if parent_state else None,
            is_parent_standardized=self._parent_metadata.is_standardized,
            related_words=self._split.related_words.sort(pl.all()).rows(),
            examples=[tags.rows() for tags in self._examples],
            seed=self._seed,
        )
        return encode_baseline(baseline)

    def _iter_batches(self, adapter: Adapter, progress: Progress) -> Iterator[VectorBatch]:
        """Yield the adapted vectors in the parent's row order, in one pass over the parent."""
        rows, words = slice(0, 0), self.parent.index.words
        for block in self.parent.iter_blocks():
            rows = slice(rows.stop, rows.stop + len(block))
            progress.step("Adapting", rows.stop, len(words))
            yield VectorBatch(words[rows].to_list(), adapter.adapt_block(rows, block))


def fit_whitening(parent: VectorView) -> Whitening:
    """Return the whitening that an adaptation applies to `parent` as its first step."""
    core_size = count_core_rows(len(parent.index.words), _get_dim(parent))
    return Whitening(parent.get_vectors(np.arange(core_size)))


def _get_dim(view: VectorView) -> int:
    return view.get_vectors(np.arange(1)).shape[1]


def _sample_examples(
    parent: VectorView, tag_frames: Sequence[pl.DataFrame], rng: np.random.Generator
) -> list[pl.DataFrame]:
    """Return sorted `row, tag, count` for each frame that matches 2 or more rows and tags."""
    examples = []
    for tags in tag_frames:
        tags = tags.with_columns(row=parent.index.find_rows(tags["word"]))
        tags = tags.filter(pl.col("row") != MISSING)
        sampled_rows = rng.permutation(np.unique(tags["row"]))[:MAX_EXAMPLES]
        tags = tags.filter(pl.col("row").is_in(pl.Series(sampled_rows).implode()))
        if len(sampled_rows) > 1 and tags["tag"].n_unique() > 1:
            examples.append(tags.group_by("row", "tag").agg(pl.sum("count")).sort("row", "tag"))
    return examples
