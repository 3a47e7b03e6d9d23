"""Predicting a word's tag from its neighbours: on a whole lexicon, and on the words that the
models of a test set share."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, partial
from typing import NamedTuple

import polars as pl

from morphdb.analyses.encoded_words import EncodedWords
from morphdb.analyses.held_out_sets import ItemSplit, group_models
from morphdb.filesystem import compute_digest, compute_frame_digest
from morphdb.metrics.scaling import diagnose_precision_loss
from morphdb.metrics.vectors import MISSING
from morphdb.models.embedding import Array
from morphdb.pipeline.analysis import Analysis
from morphdb.pipeline.context import AnalysisContext
from morphdb.pipeline.evaluation_data import mask_tagged_words
from morphdb.pipeline.inputs import StudyInputs
from morphdb.pipeline.jobs import Job, JobResult, LexiconScope, ModelLexiconScope
from morphdb.pipeline.stored_model import QueryWords, StoredModel
from morphdb.storage.dataset_kinds import LEXICONS
from morphdb.storage.study import Study

MIN_UNTAGGED_WORDS = 100
TAGS = "SELECT word, tag, count FROM lexicon_tags WHERE language = $1 AND lexicon = $2"
COVERED_WORDS = "FROM lexicon_words WHERE language = $1 AND lexicon = $2 AND model = $3"
COVERAGE = f"""
    SELECT avg(is_covered) AS word_coverage, sum(n * is_covered) / sum(n) AS token_coverage
    FROM (
        SELECT (word IN (SELECT word {COVERED_WORDS}))::INTEGER AS is_covered, sum(count) AS n
        FROM ({TAGS}) GROUP BY word
    )
"""
LEXICON_COUNTS = """
    SELECT word_group, COLUMNS('^n_')::BIGINT FROM lexicon_counts
    WHERE language = $1 AND lexicon = $2 AND model = $3
"""
WHOLE_COLUMNS = "n_words", "n_correct", "n_correct_suffix"
SCORED_MODELS = """
    SELECT model FROM runs JOIN stored_models USING (model)
    WHERE task = ? AND language = ? AND lexicon = ? AND warning IS NULL ORDER BY ordinal
"""
TRAINING_WORDS = """
    SELECT word FROM tagged_words WHERE list_contains($3, model)
    UNION SELECT word FROM lexicon_words
    WHERE language = $1 AND lexicon = $2 AND list_contains($3, model) AND shown
"""


class WordSet(NamedTuple):
    """The models that are compared, and the words that they all have."""

    models: tuple[str, ...]
    trained_models: tuple[str, ...]  # those that were trained on tags of the lexicon's words
    tags: pl.DataFrame  # see `load_shared_words`

    @property
    def word_group(self) -> str:
        return "untagged" if self.trained_models else "all"


class WordSets(NamedTuple):
    common: WordSet  # of every model
    test_sets: dict[str | None, WordSet]  # see `group_models`


class LexiconTags(Analysis[ModelLexiconScope]):
    """Scores a model on the whole lexicon, so that the result is independent of other models."""

    name, version = "lexicon", 1
    requires = (EncodedWords,)
    tables = "lexicon_words", "lexicon_counts"
    is_per_model = True

    def list_jobs(self, inputs: StudyInputs) -> Iterator[Job[ModelLexiconScope]]:
        for language, model, lexicon in inputs.iter_model_datasets(LEXICONS):
            vector_inputs = inputs.get_vector_inputs(language, model, reads_vocabulary=False)
            scope = ModelLexiconScope(language.code, model.name, lexicon.name)
            yield self.create_job(scope, vector_inputs, lexicon.digest, inputs.settings.seed)

    def run_jobs(
        self, jobs: Sequence[Job[ModelLexiconScope]], context: AnalysisContext
    ) -> Iterator[JobResult]:
        from morphdb.metrics.tags import score_tags

        for job in jobs:
            scope = job.scope
            context.progress.step(f"{scope.model}: scoring the tags of {scope.lexicon}", 0, None)
            model = context.load_model(scope.model, scope.language)
            tags = context.study.datasets.load_tags(scope.language, scope.lexicon)
            words = tags["word"].unique(maintain_order=True)
            view = model.create_view(QueryWords(words))
            rows = view.index.find_rows(words)
            vectors = view.get_vectors(rows[rows != MISSING])
            if cause := diagnose_precision_loss(vectors):
                yield JobResult(job, warning=f"{scope.model} is not scored. {cause}")
                continue
            is_tagged = mask_tagged_words(words, rows, view.index, model.training_data)
            tags = tags.with_columns(
                untagged=~pl.col("word").is_in(words.filter(is_tagged).implode())
            )
            counts = score_tags(vectors, tags, seed=context.seed, model_rows=rows).accuracy
            matches = pl.DataFrame({"word": words, "model_row": rows, "shown": is_tagged})
            covered = matches.filter(rows != MISSING)
            yield JobResult(job, {"lexicon_words": covered, "lexicon_counts": counts})


class SharedWords(Analysis[LexiconScope]):
    """Stores only a fingerprint of the words that each group of compared models shares."""

    name, version = "shared words", 2
    requires = (LexiconTags,)

    def list_jobs(self, inputs: StudyInputs) -> Iterator[Job[LexiconScope]]:
        for language in inputs.languages:
            for name in language.get_digests(LEXICONS) if language.models else ():
                scope = LexiconScope(language.code, name)
                yield self.create_job(scope, inputs.list_keys([LexiconTags.name], **vars(scope)))

    def run_jobs(
        self, jobs: Sequence[Job[LexiconScope]], context: AnalysisContext
    ) -> Iterator[JobResult]:
        for job in jobs:
            common, test_sets = load_word_sets(context.study, job.scope.language, job.scope.lexicon)
            if warning := _check_shared_words(common.tags, job.scope):
                context.progress.say(warning)
            # An untrained model is in every test set, so its name is no part of the fingerprint.
            digests = [
                (name, word_set.trained_models, compute_frame_digest(word_set.tags))
                for name, word_set in (("", common), *test_sets.items())
            ]
            yield JobResult(job, warning=warning, fingerprint=compute_digest(digests))


class SharedTags(Analysis[ModelLexiconScope]):
    """Tag prediction on the words that all models share, keyed by those words' fingerprint."""

    name, version = "tags", 2
    requires = LexiconTags, SharedWords
    tables = (
        *("tag_counts", "morphosim"),
        *("held_out_tag_counts", "held_out_morphosim", "held_out_lexicon_counts"),
    )
    is_deferrable = True

    def list_jobs(self, inputs: StudyInputs) -> Iterator[Job[ModelLexiconScope]]:
        shared_runs = inputs.results.list_runs(task=SharedWords.name)
        fingerprints = {(run.language, run.lexicon): run.fingerprint for run in shared_runs}
        runs = inputs.results.list_runs(task=LexiconTags.name, warning=None)
        for run in sorted(runs, key=lambda run: (run.language, run.lexicon, run.model)):
            scope = ModelLexiconScope(str(run.language), str(run.model), str(run.lexicon))
            yield self.create_job(scope, run.key, fingerprints[run.language, run.lexicon])

    def run_jobs(
        self, jobs: Sequence[Job[ModelLexiconScope]], context: AnalysisContext
    ) -> Iterator[JobResult]:
        load_sets = cache(partial(load_word_sets, context.study))
        for job in jobs:
            model = job.scope.model
            context.progress.step(f"{model}: scoring the tags that all models have", 0, None)
            common, test_sets = load_sets(job.scope.language, job.scope.lexicon)
            scorer = WordSetScorer(job.scope, context)
            frames = defaultdict(list)
            counts, morphosim, lexicon_counts = scorer.score(common)
            whole_counts = lexicon_counts.select(
                "word_group", pl.col(WHOLE_COLUMNS).name.prefix("whole_")
            )
            frames["tag_counts"] = [counts.join(whole_counts, "word_group", "left")]
            frames["morphosim"] = [morphosim]
            for name, word_set in test_sets.items():
                if model in word_set.models:
                    for table, rows in zip(self.tables[2:], scorer.score(word_set), strict=True):
                        frames[table].append(
                            rows.filter(word_group=word_set.word_group).with_columns(
                                test_set=pl.lit(name, pl.String),
                                is_trained=model in word_set.trained_models,
                            )
                        )
            yield JobResult(job, {table: pl.concat(rows) for table, rows in frames.items()})


class WordSetScorer:
    """Scores one model on one lexicon. Word sets with equal models are scored once."""

    def __init__(self, scope: ModelLexiconScope, context: AnalysisContext) -> None:
        self._context, self._scope = context, scope
        self._params = scope.language, scope.lexicon, scope.model
        self._scores: dict[tuple[str, ...], tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]] = {}

    def score(self, word_set: WordSet) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
        """Return, by word group: counts and MorphoSim on shared words; counts on all words."""
        from morphdb.metrics.tags import score_tags

        if word_set.models not in self._scores:
            words = word_set.tags["word"].unique(maintain_order=True)
            vectors = load_lexicon_vectors(self._context.study, *self._params, words)
            counts, morphosim = score_tags(vectors, word_set.tags, seed=self._context.seed)
            coverage = self._context.store.fetch_frame(COVERAGE, *self._params)
            counts = counts.join(coverage, how="cross", maintain_order="left")
            lexicon_counts = self._score_lexicon(word_set.trained_models)
            self._scores[word_set.models] = counts, morphosim, lexicon_counts
        return self._scores[word_set.models]

    def _score_lexicon(self, trained_models: tuple[str, ...]) -> pl.DataFrame:
        """Return whole-lexicon counts, with the words of `trained_models` excluded as tagged."""
        from morphdb.metrics.tags import score_tags

        study, (language, lexicon, model) = self._context.study, self._params
        if trained_models in ((), (model,)):  # `LexiconTags` had the same untagged words
            return study.store.fetch_frame(LEXICON_COUNTS, *self._params)
        training = study.store.fetch_frame(TRAINING_WORDS, language, lexicon, list(trained_models))
        tags = study.datasets.load_tags(language, lexicon)
        tags = tags.with_columns(untagged=~pl.col("word").is_in(training["word"].implode()))
        covered = study.store.fetch_frame(COVERED_WORDS, *self._params)
        words = tags.select(pl.col("word").unique(maintain_order=True))
        rows = words.join(covered, "word", "left", maintain_order="left")["model_row"]
        vectors = load_lexicon_vectors(study, *self._params, words["word"].filter(rows >= 0))
        model_rows = rows.fill_null(MISSING).to_numpy()
        return score_tags(vectors, tags, seed=self._context.seed, model_rows=model_rows).accuracy


def load_word_sets(study: Study, language: str, lexicon: str) -> WordSets:
    """Return the words that all scored models share, and those of each test set."""
    splits = {}
    for model in study.store.fetch_column(SCORED_MODELS, LexiconTags.name, language, lexicon):
        words = study.store.fetch_frame(COVERED_WORDS, language, lexicon, model)
        training = set(words.filter("shown")["word"])
        splits[model] = ItemSplit(training, set(words["word"]) - training if training else set())

    @cache
    def load_word_set(*models: str) -> WordSet:
        trained_models = tuple(model for model in models if splits[model].training)
        return WordSet(models, trained_models, load_shared_words(study, language, lexicon, models))

    test_sets = {name: load_word_set(*models) for name, models in group_models(splits).items()}
    return WordSets(load_word_set(*sorted(splits)), test_sets)


def load_shared_words(
    study: Study, language: str, lexicon: str, models: Sequence[str]
) -> pl.DataFrame:
    """Return `word, tag, count, untagged` for the words that all of `models` have.

    A word is untagged if none of `models` was trained on its tags.
    """
    matches = [study.store.fetch_frame(COVERED_WORDS, language, lexicon, name) for name in models]
    query = f"{TAGS} AND word IN (SELECT word {COVERED_WORDS})"  # a lexicon may have millions
    tags = study.store.fetch_frame(query, language, lexicon, next(iter(models), None))
    tags = tags.sort("word", "tag")
    words = tags.select(pl.col("word").unique(maintain_order=True), untagged=True)
    for covered in matches:
        words = words.join(covered, "word", maintain_order="left")
        words = words.select("word", untagged=pl.col("untagged") & ~pl.col("shown"))
    # An uncased model has one row for `The` and `the`, so each would be the other's neighbour.
    for covered in matches:
        words = words.join(covered.select("word", "model_row"), "word", maintain_order="left")
        words = words.filter(pl.col("model_row").is_last_distinct()).drop("model_row")
    return tags.join(words, "word", maintain_order="left")


def load_lexicon_vectors(
    study: Study, language: str, lexicon: str, model: str, words: pl.Series
) -> Array:
    """Return the model's vectors of `words`, which must be covered words of `lexicon`."""
    stored_model, queries = StoredModel(study, model, language), []
    if stored_model.record.encoder_spec:
        lexicon_words = study.datasets.load_tags(language, lexicon)["word"]
        queries.append(QueryWords(lexicon_words.unique(maintain_order=True)))
    covered = study.store.fetch_frame(COVERED_WORDS, language, lexicon, model)
    rows = words.to_frame("word").join(covered, "word", maintain_order="left")["model_row"]
    return stored_model.create_view(*queries).get_vectors(rows.to_numpy())


def _check_shared_words(shared: pl.DataFrame, scope: LexiconScope) -> str | None:
    """Return a warning if too few shared words remain to compare the models on."""
    if shared.is_empty():
        return (
            f"No word of the lexicon {scope.lexicon} is in every {scope.language!r} model, so only "
            "`lexicon_accuracy` has scores. Check --language, or remove the model that lacks them."
        )
    untagged_count = shared.filter("untagged")["word"].n_unique()
    if untagged_count < min(MIN_UNTAGGED_WORDS, shared["word"].n_unique() // 20):
        return (
            f"Only {untagged_count} words of the lexicon {scope.lexicon} are untagged for every "
            "model. Train the models with the same --tagged-tokens, so that they hold out the same "
            "words."
        )
    return None
