"""Samples of a study's words, projected to two dimensions for the `offsets` and `tags` charts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from morphdb.analyses.tags import load_lexicon_vectors, load_word_sets
from morphdb.metrics.projection import compute_tsne, project_pairs
from morphdb.metrics.vectors import create_rng
from morphdb.pipeline.stored_model import StoredModel
from morphdb.storage.study import Study

MAX_ARROWS, MAX_FITTED_PAIRS = 12, 2000
MIN_WORDS, MAX_WORDS = 4, 500  # for t-SNE


@dataclass(frozen=True)
class TagSample:
    """A sample of the words that every model of a test set has, and whose tag is in `tags`."""

    words: pl.DataFrame  # word, tag, untagged
    tags: list[str]  # in descending order of frequency
    population_size: int
    tag_count: int  # including the tags that are not in `tags`


def project_offsets(
    study: Study, language: str, models: Sequence[str], pair_norms: pl.DataFrame
) -> tuple[pl.DataFrame, dict[str, float]]:
    """Return up to MAX_ARROWS pairs per model as `model, pair, root, derived, x, y, x2, y2`.

    Also return, by model, the share of the offsets' squared length that the PCA plane retains.
    """
    pairs = pair_norms.select("model", "pair", root="root_word", derived="derived_word")
    frames, retained_shares = [], {}
    for model in models:
        fitted = pairs.filter(model=model).head(MAX_FITTED_PAIRS)
        words = pl.concat([fitted["root"], fitted["derived"]])
        roots, derived = np.split(StoredModel(study, model, language).get_word_vectors(words), 2)
        coordinates, retained_shares[model] = project_pairs(roots, derived)
        frames.append(
            fitted.hstack(pl.DataFrame(coordinates, ["x", "y", "x2", "y2"], orient="row"))
        )
    # Prefer the pairs that most models have, so that panels show the same words. Sample at equal
    # intervals, since a rule's first pairs are short words and often spurious (r, red).
    arrows = pl.concat(frames).with_columns(n_models=pl.len().over("pair"))
    arrows = arrows.filter(pl.col("n_models") == pl.max("n_models").over("model"))
    interval = pl.int_range(pl.len()) * MAX_ARROWS // pl.len()
    return arrows.filter(interval.is_last_distinct().over("model")), retained_shares


def sample_tagged_words(
    study: Study, language: str, lexicon: str, *, max_tags: int
) -> dict[str | None, TagSample]:
    """Return, by test set, up to MAX_WORDS words that have the `max_tags` most frequent tags."""
    return {
        name: _sample_words(word_set.tags, max_tags, study.settings.seed)
        for name, word_set in load_word_sets(study, language, lexicon).test_sets.items()
    }


def _sample_words(shared_words: pl.DataFrame, max_tags: int, seed: int) -> TagSample:
    from morphdb.metrics.tags import select_most_frequent_tags  # imports numba

    words = select_most_frequent_tags(shared_words).drop("label")
    counts = words.group_by("tag").len().sort("len", "tag", descending=[True, False])
    tags = counts["tag"].head(max_tags).to_list()
    words = words.filter(pl.col("tag").is_in(tags))
    shuffled = words[create_rng(seed, "tag sample").permutation(len(words))]
    # Interleave the two groups, so that the few words with held-out tags are well represented.
    sample = shuffled.sort(pl.int_range(pl.len()).over("untagged"), "untagged").head(MAX_WORDS)
    return TagSample(sample, tags, len(words), len(counts))


def project_words(
    study: Study, language: str, lexicon: str, model: str, words: pl.DataFrame
) -> pl.DataFrame:
    """Return `words` with the columns `model, x, y`: their t-SNE coordinates in `model`."""
    vectors = load_lexicon_vectors(study, language, lexicon, model, words["word"])
    x, y = compute_tsne(vectors, create_rng(study.settings.seed, "t-SNE")).T
    return words.with_columns(model=pl.lit(model), x=x, y=y)
