"""How well a model's cosines correlate with human similarity scores: on a whole similarity set,
and on the pairs of each test set."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import polars as pl

from morphdb.analyses.encoded_words import EncodedWords
from morphdb.analyses.held_out_sets import ItemSplit, group_models
from morphdb.datasets.orthography import lowercase_words
from morphdb.metrics.scaling import diagnose_precision_loss
from morphdb.metrics.similarity import score_similarity
from morphdb.metrics.vector_view import VectorView
from morphdb.metrics.vectors import MISSING, normalize_vectors
from morphdb.models.embedding import Array
from morphdb.pipeline.analysis import Analysis
from morphdb.pipeline.context import AnalysisContext
from morphdb.pipeline.inputs import StudyInputs
from morphdb.pipeline.jobs import Job, JobResult, LanguageScope, ModelDatasetScope
from morphdb.pipeline.stored_model import QueryWords
from morphdb.storage.dataset_kinds import LEXICONS, SIMILARITY_SETS
from morphdb.storage.study import Study

SPEARMAN_COLUMNS = "spearman", "spearman_low", "spearman_high"
# Training links the words of a pair, and the tagged words of a lemma.
LINKED_WORDS = """
    WITH forms AS (
        SELECT DISTINCT word, lemma FROM lexicon_lemmas
        WHERE language = $1 AND word IN (SELECT word FROM tagged_words WHERE model = $2)
            AND lower(word) IN (
                SELECT lower(unnest([word_a, word_b])) FROM similarity_pairs WHERE language = $1
            )
    )
    SELECT root AS word_a, derived AS word_b FROM shown_pairs WHERE model = $2
    UNION ALL
    SELECT a.word, b.word FROM forms AS a JOIN forms AS b ON a.lemma = b.lemma AND a.word < b.word
"""
COSINES = """
    SELECT similarity_cosines.* FROM similarity_cosines JOIN stored_models USING (model)
    WHERE language = ? AND dataset = ? ORDER BY ordinal, pair
"""
SCORES = "FROM similarity_scores WHERE language = ? AND dataset = ? AND model = ?"


@dataclass(frozen=True)
class SimilaritySetScope(LanguageScope):
    dataset: str


class Similarity(Analysis[ModelDatasetScope]):
    """Scores a model on every pair, so that the result is independent of other models."""

    name, version = "similarity", 2
    requires = (EncodedWords,)
    tables = "similarity_scores", "similarity_cosines"
    is_per_model = True

    def list_jobs(self, inputs: StudyInputs) -> Iterator[Job[ModelDatasetScope]]:
        for language, model, dataset in inputs.iter_model_datasets(SIMILARITY_SETS):
            vector_inputs = inputs.get_vector_inputs(language, model, reads_vocabulary=False)
            scope = ModelDatasetScope(language.code, model.name, dataset.name)
            yield self.create_job(scope, vector_inputs, dataset.digest, inputs.settings.seed)

    def run_jobs(
        self, jobs: Sequence[Job[ModelDatasetScope]], context: AnalysisContext
    ) -> Iterator[JobResult]:
        for job in jobs:
            scope = job.scope
            pairs = context.study.datasets.load_similarity_pairs(scope.language, scope.dataset)
            model = context.load_model(scope.model, scope.language)
            cosines, cause = _compute_cosines(pairs, model.create_view)
            if cause:
                yield JobResult(job, warning=f"{scope.model} is not scored. {cause}")
                continue
            scores = score_similarity(cosines, pairs["score"].to_numpy(), seed=context.seed)
            rows = pl.DataFrame({"cosine": cosines}).fill_nan(None).with_row_index("pair")
            tables = {"similarity_scores": pl.DataFrame([scores]), "similarity_cosines": rows}
            yield JobResult(job, tables)


class SharedSimilarity(Analysis[SimilaritySetScope]):
    """Scores the models of each test set on its pairs, and on those that they all have."""

    name, version = "shared similarity", 1
    requires = (Similarity,)
    tables = ("held_out_similarity_scores",)
    is_deferrable = True

    def list_jobs(self, inputs: StudyInputs) -> Iterator[Job[SimilaritySetScope]]:
        for language in inputs.languages:
            for name in language.get_digests(SIMILARITY_SETS):
                scope = SimilaritySetScope(language.code, name)
                if keys := inputs.list_keys([Similarity.name], **vars(scope)):
                    yield self.create_job(scope, keys, language.get_digests(LEXICONS))

    def run_jobs(
        self, jobs: Sequence[Job[SimilaritySetScope]], context: AnalysisContext
    ) -> Iterator[JobResult]:
        for job in jobs:
            context.progress.step(f"Comparing the models on {job.scope.dataset}", 0, None)
            rows = pl.DataFrame(
                list(_score_test_sets(job.scope, context)), infer_schema_length=None
            )
            yield JobResult(job, {"held_out_similarity_scores": rows})


def _score_test_sets(
    scope: SimilaritySetScope, context: AnalysisContext
) -> Iterator[dict[str, object]]:
    """Yield a row of `held_out_similarity_scores` for each test set and model."""
    study, params = context.study, (scope.language, scope.dataset)
    human_scores = study.datasets.load_similarity_pairs(*params)["score"].to_numpy()
    frames = study.store.fetch_frame(COSINES, *params).partition_by("model")
    cosines = {frame["model"][0]: frame["cosine"].to_numpy() for frame in frames}  # NaN if missing
    all_pairs, splits = frozenset(range(len(human_scores))), {}
    for model in cosines:
        training = frozenset(load_pairs(study, *params, model)["is_training"].arg_true())
        splits[model] = ItemSplit(training, all_pairs - training)

    @cache
    def score_pairs(model: str, pairs: frozenset[int]) -> dict[str, object]:
        if pairs == all_pairs:
            return study.store.fetch_frame(SCORES, *params, model).row(0, named=True)
        if not (indexes := sorted(pairs)):
            return dict.fromkeys(SPEARMAN_COLUMNS)
        return {
            **score_similarity(cosines[model][indexes], human_scores[indexes], seed=context.seed)
        }

    for name, models in group_models(splits).items():
        pairs = all_pairs.intersection(*(splits[model].held_out for model in models))
        is_shared = ~np.isnan([cosines[model] for model in models]).any(0)
        shared_pairs = pairs.intersection(np.flatnonzero(is_shared).tolist())
        for model in models:
            scores, shared_scores = score_pairs(model, pairs), score_pairs(model, shared_pairs)
            yield {
                "test_set": name,
                "model": model,
                "is_trained": bool(splits[model].training),
                **{
                    column: scores[column] for column in ("n_pairs", "n_covered", *SPEARMAN_COLUMNS)
                },
                "n_shared": len(shared_pairs),
                **{f"shared_{column}": shared_scores[column] for column in SPEARMAN_COLUMNS},
            }


def load_pairs(study: Study, language: str, dataset: str, model: str) -> pl.DataFrame:
    """Return a similarity set with the column `is_training`: `model`'s training linked the words.

    A link counts in either order and in any letter case.
    """

    def to_keys(pairs: pl.DataFrame) -> pl.Series:
        words = pl.DataFrame([lowercase_words(pairs[n], language) for n in ("word_a", "word_b")])
        return words.select(pl.concat_list(pl.all()).list.sort().list.join("\t")).to_series()

    pairs = study.datasets.load_similarity_pairs(language, dataset)
    training_keys = to_keys(study.store.fetch_frame(LINKED_WORDS, language, model))
    return pairs.with_columns(is_training=to_keys(pairs).is_in(training_keys.implode()))


def score_word_pairs(
    pairs: pl.DataFrame, create_view: Callable[[QueryWords], VectorView], seed: int
) -> tuple[pl.DataFrame, str | None]:
    """Return one row of `similarity_scores`; or no row, and the reason why there is no score."""
    cosines, cause = _compute_cosines(pairs, create_view)
    if cause:
        return pl.DataFrame(), cause
    return pl.DataFrame([score_similarity(cosines, pairs["score"].to_numpy(), seed=seed)]), None


def _compute_cosines(
    pairs: pl.DataFrame, create_view: Callable[[QueryWords], VectorView]
) -> tuple[Array, str | None]:
    """Return each pair's cosine, NaN if a word is missing, and any reason why they are invalid."""
    query = QueryWords(pl.concat([pairs["word_a"], pairs["word_b"]]))
    view = create_view(query)
    rows = query.find_rows(view.index).reshape(2, -1)
    is_covered = (rows != MISSING).all(0)
    vectors = view.get_vectors(rows[:, is_covered].ravel())
    unit_vectors = np.split(normalize_vectors(vectors.astype(np.float64)), 2)
    cosines = np.full(len(pairs), np.nan)
    cosines[is_covered] = np.einsum("ij,ij->i", *unit_vectors)
    return cosines, diagnose_precision_loss(vectors)
