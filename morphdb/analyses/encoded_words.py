"""Encoding the study's words, so that other analyses can read an encoder like a vector file."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from hashlib import blake2b
from typing import NamedTuple

import numpy as np
import polars as pl

from morphdb.errors import EncoderUnavailableError, MorphDBError
from morphdb.formatting import format_count, format_list
from morphdb.metrics.vectors import MISSING
from morphdb.models.embedding import Array
from morphdb.models.encoder import BASELINE_OUTPUT, Encoder, EncoderOutput
from morphdb.pipeline.analysis import Analysis
from morphdb.pipeline.context import AnalysisContext
from morphdb.pipeline.inputs import VOCABULARY_KIND, StudyInputs
from morphdb.pipeline.jobs import EncoderScope, Job, JobResult
from morphdb.pipeline.stored_model import QueryWords, StoredModel
from morphdb.progress import Progress
from morphdb.storage.dataset_kinds import DATASET_KINDS, PAIR_SETS, PROBE_SETS
from morphdb.storage.models import ModelRecord
from morphdb.storage.vectors import VectorTable

MAX_WORDS = 1_000_000  # for one encoder
MAX_VALUES = 5_000_000_000  # layers × words × dimensions: 20 GB
BUFFER_VALUES = 50_000_000  # a layer is read faster if its rows are contiguous in the file
BASELINE_KINDS = {VOCABULARY_KIND, PAIR_SETS.name, PROBE_SETS.name}  # scored with the baseline too


class WordUse(NamedTuple):
    """A model on a dataset or vocabulary. The fields are the columns of `skipped_datasets`."""

    language: str
    model: str
    kind: str
    name: str


@dataclass
class OutputTarget:
    """The table that stores one output of an encoder, and the words that it must contain."""

    table: VectorTable
    output: str
    words_by_use: dict[WordUse, set[str]] = field(default_factory=dict)
    buffer: list[tuple[pl.DataFrame, Array]] = field(default_factory=list)

    def get_words(self) -> set[str]:
        return set().union(*self.words_by_use.values())


class EncodedWords(Analysis[EncoderScope]):
    """Has a job for each encoder, and for each untrained baseline that has a state of its own.

    The vectors are stored with the model, so they outlive the job that requested them.
    """

    name, version = "words", 1
    tables = ("skipped_datasets",)
    retries_warnings = True

    def list_jobs(self, inputs: StudyInputs) -> Iterator[Job[EncoderScope]]:
        inputs_by_encoder = defaultdict(list)
        for language in inputs.languages:
            digests = language.vocabulary_digest, *map(language.get_digests, DATASET_KINDS.values())
            for model in language.models:
                entry = model.digest, language.code, digests
                inputs_by_encoder[model.encoder_id].append(entry)
                if model.has_stored_baseline:
                    inputs_by_encoder[model.untrained_baseline].append(entry)
        for encoder_id, model_inputs in inputs_by_encoder.items():
            if encoder_id:
                scope = EncoderScope(encoder_id)
                yield self.create_job(scope, model_inputs, inputs.settings.ignore_case)

    def run_jobs(
        self, jobs: Sequence[Job[EncoderScope]], context: AnalysisContext
    ) -> Iterator[JobResult]:
        for job in jobs:
            records = context.study.models.list_records()
            models = [record for record in records if record.encoder_id == job.scope.dataset]
            if not models:
                owner = next(r for r in records if r.untrained_baseline == job.scope.dataset)
                yield JobResult(job, warning=encode_baseline_words(owner, context))
                continue
            skipped_uses, warning = encode_missing_words(models, context)
            skipped = pl.DataFrame(skipped_uses, dict.fromkeys(WordUse._fields, str), orient="row")
            yield JobResult(job, {"skipped_datasets": skipped}, warning=warning)


def encode_missing_words(
    models: list[ModelRecord], context: AnalysisContext
) -> tuple[list[WordUse], str | None]:
    """Store the vectors that `models`, which share one encoder, lack for the study's words.

    Return the uses whose words stay unencoded because the encoder's files are gone, and a warning.
    """
    study, names = context.study, format_list([model.name for model in models], 3)
    # Targets that lack the same words are encoded together, so all layers take one forward pass.
    targets_by_words, unused_rows = defaultdict(list), []
    for target in _list_targets(models, context):
        words, stored_words = target.get_words(), set(target.table.load_encoded_words()["word"])
        if unused_words := stored_words - words:
            unused_rows.append((target.table, sorted(unused_words)))
        if missing_words := words - stored_words:
            targets_by_words[frozenset(missing_words)].append(target)
    encoder, warning, skipped_uses = None, None, set[WordUse]()
    for new_words, targets in targets_by_words.items():
        try:
            encoder = encoder or study.open_encoder(models[0])
            _encode_words(encoder, sorted(new_words), targets, context.progress)
        except EncoderUnavailableError as error:
            uses = (item for target in targets for item in target.words_by_use.items())
            skipped_uses.update(use for use, words in uses if not new_words.isdisjoint(words))
            datasets = sorted({use.name or f"any {use.language!r} data" for use in skipped_uses})
            warning = f"Skipped {names} on {format_list(datasets)}. {error}"
        except MorphDBError as error:
            raise MorphDBError(
                f"Can't encode {format_count(len(new_words), 'new word')} with {names}, so the "
                f"study is unchanged. {error}"
            ) from error
    if warning:
        context.progress.say(warning)
    else:  # otherwise the vectors could not be encoded again, if the inputs were changed back
        for table, words_to_delete in unused_rows:
            table.delete_encoded_words(words_to_delete)
    for model in models:
        VectorTable(study.store, model.name).update_row_count()
        if not study.models.get(model.name).dim:
            raise MorphDBError(
                f"{model.name} has a vector for no word of the study. Check --language, or add "
                "words with --vocabulary, --pairs or --lexicon."
            )
    return sorted(skipped_uses), warning


def encode_baseline_words(record: ModelRecord, context: AnalysisContext) -> str | None:
    """Store the vectors of a baseline that has its own state. Return a warning if it lacks some."""
    study, words, own_words = context.study, set[str](), set[str]()
    for language in study.models.list_languages(record.name):
        model = StoredModel(study, record.name, language)
        for query in _load_study_words(context, language, BASELINE_KINDS).values():
            own_words.update(_list_own_words(model, query))
            words.update(model.list_words_to_encode(query) if record.encoder_spec else ())
    words |= own_words
    table = VectorTable(study.store, record.untrained_baseline or "", is_baseline=True)
    stored_words = set(table.load_encoded_words()["word"])
    # An adapted model's baseline is fitted again, which another machine may round differently.
    # All vectors must come from one fit, so a missing word replaces the stored ones.
    is_complete = words <= stored_words
    table.delete_encoded_words(sorted(stored_words - words if is_complete else stored_words))
    if not is_complete:
        from morphdb.training.baseline_vectors import BaselineEncoder

        context.progress.step(f"{record.name}: computing its untrained baseline", 0, None)
        try:
            encoder = BaselineEncoder(study.models.baselines.load_state(table.name) or b"")
            _encode_words(
                encoder, sorted(words), [OutputTarget(table, BASELINE_OUTPUT)], Progress()
            )
        except MorphDBError as error:
            raise MorphDBError(f"Can't score {record.name}. {error}") from error
    if not (unknown_words := own_words.difference(table.load_words())):
        return None
    warning = (
        f"The untrained baseline of {record.name} lacks {len(unknown_words):,} of the model's "
        f"{len(own_words):,} scored words, such as {min(unknown_words)!r}, so `learned` may be too "
        "high. Export the model again with its checkpoint available, and leave its words unchanged."
    )
    context.progress.say(warning)
    return warning


def _list_own_words(model: StoredModel, query: QueryWords) -> pl.Series:
    """Return the words of the model's own rows that `query` matches."""
    rows = query.find_rows(model.own_index)
    if query.folded and model.record.is_standardized:  # it is standardised over exact matches
        rows = np.concatenate([rows, query._replace(folded=False).find_rows(model.own_index)])
    return model.own_index.words.gather(rows[rows != MISSING])


def _list_targets(records: list[ModelRecord], context: AnalysisContext) -> list[OutputTarget]:
    store, targets = context.store, dict[str, OutputTarget]()
    load_study_words = cache(partial(_load_study_words, context))
    for record in records:
        spec, baseline = record.encoder_spec, None
        assert spec is not None
        target = targets[record.name] = OutputTarget(VectorTable(store, record.name), spec.output)
        if spec.twin and (baseline_name := record.untrained_baseline):
            table = VectorTable(store, baseline_name, is_baseline=True)
            baseline = targets.setdefault(baseline_name, OutputTarget(table, spec.twin))
        for language in context.study.models.list_languages(record.name):
            model = StoredModel(context.study, record.name, language)
            for (kind, name), query in load_study_words(language).items():
                if kind == PROBE_SETS.name and record.reads_context:
                    continue  # the probe runs the sentences instead
                use = WordUse(language, record.name, kind, name)
                words = target.words_by_use[use] = set(model.list_words_to_encode(query))
                if baseline and kind in BASELINE_KINDS:
                    # The baseline also needs vectors for words that are among the model's own rows.
                    baseline.words_by_use[use] = words.union(_list_own_words(model, query))
        if len(target.get_words()) > MAX_WORDS:
            raise MorphDBError(
                f"{record.name} would encode over {MAX_WORDS:,} words, which is the limit for an "
                "encoder. Use a subset of the largest pair set or lexicon."
            )
    return list(targets.values())


def _load_study_words(
    context: AnalysisContext, language: str, kinds: Collection[str] = DATASET_KINDS
) -> dict[tuple[str, str], QueryWords]:
    """Return the words of the vocabulary and of each dataset of `kinds`, by kind and name."""
    queries = {(VOCABULARY_KIND, ""): context.load_vocabulary(language)}
    for dataset in context.study.datasets.list_records(language=language):
        if dataset.kind.name not in kinds:
            continue
        words = context.store.fetch_frame(dataset.kind.word_query, language, dataset.name)
        folded = dataset.kind is PAIR_SETS and context.load_pair_set(language, dataset.name).folded
        queries[dataset.kind.name, dataset.name] = QueryWords(words.to_series().sort(), folded)
    return queries


def _encode_words(
    encoder: Encoder, words: list[str], targets: list[OutputTarget], progress: Progress
) -> None:
    unknown_words, buffered_values = set(words), 0
    for result in encoder.encode_words(words, {target.output for target in targets}, progress):
        total_dim = sum(result.vectors[target.output].shape[1] for target in targets)
        if total_dim * len(words) > MAX_VALUES:
            raise MorphDBError(
                f"The vectors would contain {total_dim * len(words):,} values, and the limit is "
                f"{MAX_VALUES:,}. Request fewer --layers, or use fewer words."
            )
        unknown_words.difference_update(result.words)
        for target in targets:
            vectors = result.vectors[target.output]
            target.buffer.append((_describe_words(result, vectors), vectors))
        buffered_values += total_dim * len(result.words)
        if buffered_values > BUFFER_VALUES:
            buffered_values = 0
            _flush_buffers(targets)
    _flush_buffers(targets)
    for target in targets:
        target.table.append_unknown_words(sorted(unknown_words))


def _describe_words(result: EncoderOutput, vectors: Array) -> pl.DataFrame:
    """Return `word, reads_as, cuts`. Without token keys, words with equal vectors share a key."""
    token_keys = result.token_keys or [f"#{blake2b(v.tobytes()).hexdigest()[:20]}" for v in vectors]
    columns = {"word": result.words, "reads_as": token_keys, "cuts": result.token_boundaries}
    return pl.DataFrame(columns).cast({"cuts": pl.List(pl.Int32)})


def _flush_buffers(targets: list[OutputTarget]) -> None:
    for target in targets:
        if not target.buffer:
            continue
        frames, blocks = zip(*target.buffer, strict=True)
        target.buffer, vectors = [], np.concatenate(blocks)
        if (expected_dim := target.table.get_dim()) not in (None, vectors.shape[1]):
            raise MorphDBError(
                f"Encoder {target.table.name!r} returned vectors of dimension {vectors.shape[1]}; "
                f"expected {expected_dim}."
            )
        target.table.append_encoded_words(pl.concat(frames), vectors)
