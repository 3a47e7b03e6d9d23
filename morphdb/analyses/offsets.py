"""The offsets of each relation's pairs, and of random pairs as their baseline."""

from collections.abc import Iterator
from dataclasses import replace
from os.path import commonprefix

import polars as pl

from morphdb.analyses.encoded_words import EncodedWords
from morphdb.formatting import format_count
from morphdb.metrics.matching import SAME_PAIR, SAME_VECTOR
from morphdb.metrics.vectors import create_rng
from morphdb.pipeline.analysis import VectorAnalysis
from morphdb.pipeline.context import AnalysisContext
from morphdb.pipeline.evaluation_data import IN_TRAINING_DATA, EvaluationData
from morphdb.pipeline.inputs import StudyInputs
from morphdb.pipeline.jobs import Job, JobResult, ModelPairSetScope, ModelScope


class RandomBaseline(VectorAnalysis[ModelScope]):
    name, version = "baseline", 1
    requires = (EncodedWords,)
    tables = "random_baseline", "distributions"

    def list_jobs(self, inputs: StudyInputs) -> Iterator[Job[ModelScope]]:
        for language, model in inputs.iter_models():
            scope, vector_inputs = ModelScope(language.code, model.name), inputs.get_vector_inputs
            yield self.create_job(scope, vector_inputs(language, model), inputs.settings.seed)

    def run_job(
        self, job: Job[ModelScope], data: EvaluationData, context: AnalysisContext
    ) -> JobResult:
        from morphdb.metrics.offsets import measure_random_baseline

        if len(data.vectors.vocabulary_rows) < 2:
            return JobResult(job)
        means, bins = measure_random_baseline(data.vectors, create_rng(context.seed, "baseline"))
        return JobResult(job, {"random_baseline": pl.DataFrame([means]), "distributions": bins})


class Offsets(VectorAnalysis[ModelPairSetScope]):
    """Also stores what the view `missing_words` needs, which is not a row for each absent word."""

    name, version = "offsets", 1
    requires = (RandomBaseline,)
    tables = "pair_norms", "distributions", "known_words", "dropped_pairs"

    def list_jobs(self, inputs: StudyInputs) -> Iterator[Job[ModelPairSetScope]]:
        for scope, _, digest in inputs.iter_model_pair_sets():
            baseline_key = inputs.get_key(
                RandomBaseline.name, ModelScope(scope.language, scope.model)
            )
            yield self.create_job(scope, baseline_key, digest)

    def run_job(
        self, job: Job[ModelPairSetScope], data: EvaluationData, context: AnalysisContext
    ) -> JobResult:
        context.progress.step(f"{job.scope.model}: testing offsets", 0, None)
        match = data.match_held_out_pairs(job.scope.pair_set)
        is_dropped = pl.col("reason").is_in([SAME_VECTOR, SAME_PAIR, IN_TRAINING_DATA])
        tables = {
            "known_words": match.word_reasons,
            "dropped_pairs": match.missing_pairs.filter(is_dropped),
        }
        if match.relations:
            tables |= _measure_offsets(job.scope, data, context)
        notes = list(_describe_coverage(job.scope, data, context))
        for note in notes:
            context.progress.say(note)
        return JobResult(job, tables, warning=" ".join(notes) or None)


def _measure_offsets(
    scope: ModelPairSetScope, data: EvaluationData, context: AnalysisContext
) -> dict[str, pl.DataFrame]:
    from morphdb.metrics.offsets import measure_relations

    match = data.match_held_out_pairs(scope.pair_set)
    query = "SELECT mean_diff_norm FROM random_baseline WHERE language = ? AND model = ?"
    random_norm = context.store.fetch_value(query, scope.language, scope.model) or 0.0
    measures, bins = measure_relations(match.relations, data.vectors, random_norm=random_norm)
    pairs = match.matched_pairs.join(measures, "pair", maintain_order="left")
    roots, derived = (data.index.words.gather(pairs[rows]) for rows in ("root_row", "derived_row"))
    boundaries = context.load_model(scope.model, scope.language).get_token_boundaries(derived)
    splits = list(map(_classify_token_split, roots, derived, boundaries.to_list(), strict=True))
    split = pl.Series(splits, dtype=pl.String)
    pairs = pairs.with_columns(root_word=roots, derived_word=derived, split=split)
    return {"pair_norms": pairs, "distributions": bins}


def _classify_token_split(root: str, derived: str, boundaries: list[int] | None) -> str | None:
    """Return whether a token boundary of `derived` lies where that word diverges from `root`."""
    if not boundaries:
        return None if boundaries is None else "whole"
    letters = [[letter.lower() for letter in word] for word in (root, derived)]
    prefix_length = len(commonprefix(letters))  # noqa: RUF071
    suffix_length = len(commonprefix([word[::-1] for word in letters]))  # noqa: RUF071
    offset = prefix_length if prefix_length >= suffix_length else len(derived) - suffix_length
    return "aligned" if offset in boundaries else "misaligned"


def _describe_coverage(
    scope: ModelPairSetScope, data: EvaluationData, context: AnalysisContext
) -> Iterator[str]:
    """Yield a note for training pairs, for low coverage and for variant spellings, if any."""
    from morphdb.metrics.coverage import explain_low_coverage

    model, pair_set = scope.model, scope.pair_set
    match = data.match_held_out_pairs(pair_set)
    pair_count = context.load_pair_set(scope.language, pair_set).pair_count
    other_missing = match.missing_pairs.filter(pl.col("reason") != IN_TRAINING_DATA)
    held_out_count = pair_count - (len(match.missing_pairs) - len(other_missing))
    if held_out_count < pair_count:
        yield (
            f"{model} is scored on {held_out_count:,} of the {pair_count:,} {pair_set} pairs: "
            "it was shown the others, or their words' tags."
        )
    if cause := explain_low_coverage(
        replace(match, missing_pairs=other_missing),
        data.index,
        has_row_limit=bool(context.load_model(model, scope.language).record.row_limit),
        n_unread=pair_count - data.pair_sets[pair_set].pairs["pair"].n_unique(),
    ):
        covered = f"{len(match.matched_pairs):,} of the {held_out_count:,}"
        yield f"{model} has {covered} {pair_set} pairs. {cause}"
    if match.n_respelled:
        examples = ", ".join(f"{word} as {key}" for word, key in match.respelled_examples)
        yield (
            f"{model} has {format_count(match.n_respelled, 'word')} of {pair_set} under a variant "
            f"spelling, such as {examples}."
        )
