"""Selecting each language's vocabulary, and generating its pair set with the language's rule."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from morphdb.commands.inputs import save_dataset
from morphdb.datasets.orthography import normalize_nfc
from morphdb.datasets.sources import MEMORY_SOURCE
from morphdb.errors import MorphDBError
from morphdb.filesystem import compute_digest
from morphdb.storage.dataset_kinds import LEXICONS, PAIR_SETS, RULE_SOURCE
from morphdb.storage.datasets import DatasetProvenance, DatasetRecord
from morphdb.storage.languages import FALLBACK_VOCABULARY_SIZE, LanguageRecord
from morphdb.storage.study import Study

if TYPE_CHECKING:
    from morphdb.datasets.pair_set import Vocabulary

type WordListSpec = str | os.PathLike[str] | Iterable[str]  # a path, "default", or the words

RULES_VERSION = 1  # increment when a rule's output changes
# Takes the same parameters as `DatasetKind.vocabulary_query`, though it needs no language.
MODEL_VOCABULARY_QUERY = (
    "SELECT word, position AS sort_key FROM embeddings WHERE model = $2 AND $1 IS NOT NULL"
)


@dataclass(frozen=True)
class VocabularySource:
    """A model or dataset whose words can be the vocabulary of a language that wordfreq lacks."""

    kind: str
    name: str
    digest: str
    query: str


def get_default_language(study: Study) -> str:
    """Return the language of an input that specifies none: the study's only one, or English."""
    languages = study.languages.list_codes_with_inputs() or study.languages.list_codes()
    if len(languages) > 1:
        raise MorphDBError(
            f"The study has the languages {', '.join(languages)}. Select one with --language."
        )
    return languages[0] if languages else "en"


def list_user_datasets(study: Study, language: str | None = None) -> list[DatasetRecord]:
    """Return the datasets that no rule generated, ordered by reader and name."""
    datasets = study.datasets.list_records(language=language)
    user_datasets = (dataset for dataset in datasets if dataset.reader != RULE_SOURCE)
    return sorted(user_datasets, key=lambda dataset: (dataset.reader, dataset.name))


def configure_language(
    study: Study,
    language: str,
    *,
    rule: str | None = None,
    vocabulary: WordListSpec | None = None,
    affixes: WordListSpec | None = None,
) -> None:
    """Store the options that are not None. `prepare_languages` then regenerates the pairs."""
    study.languages.add(language)
    if rule is not None:
        study.languages.update(language, rule=rule)
    if affixes is not None:
        affix_list, source = _read_affixes(affixes, language)
        study.languages.update(language, affixes=affix_list, affixes_source=source)
    if isinstance(vocabulary, str | os.PathLike) and str(vocabulary) == "default":
        study.languages.save_vocabulary(language, None)
    elif vocabulary is not None:
        content = _read_vocabulary(vocabulary, language)
        fingerprint = compute_digest(list(content.words))
        if fingerprint != study.languages.get(language).vocabulary_fingerprint:
            study.languages.save_vocabulary(language, content, fingerprint=fingerprint)


def _read_affixes(spec: WordListSpec, language: str) -> tuple[list[str] | None, str | None]:
    """Return the affixes and their source, or (None, None) for "default"."""
    from morphdb.datasets.affix_lists import parse_affixes, read_affixes

    if not isinstance(spec, str | os.PathLike):
        return parse_affixes(spec), MEMORY_SOURCE
    if str(spec) == "default":
        return None, None
    path = Path(spec).expanduser().resolve()
    return read_affixes(path, language), str(path)


def _read_vocabulary(spec: WordListSpec, language: str) -> Vocabulary:
    from morphdb.datasets.pair_set import Vocabulary
    from morphdb.datasets.vocabularies import read_vocabulary

    if isinstance(spec, str | os.PathLike):
        return read_vocabulary(Path(spec).expanduser().resolve(), language)
    words = list(spec)
    if not words or not all(isinstance(word, str) for word in words):
        raise MorphDBError(
            "vocabulary must be a path, or a non-empty list of strings, most frequent first."
        )
    return Vocabulary(words=list(dict.fromkeys(map(normalize_nfc, words))), source=MEMORY_SOURCE)


def prepare_languages(study: Study) -> None:
    """Delete languages with no inputs or options, and update the others' vocabulary and pairs."""
    languages_with_inputs = study.languages.list_codes_with_inputs()
    for record in study.languages.list_records():
        has_options = (record.rule, record.affixes, record.vocabulary_fingerprint) != (None,) * 3
        if not has_options and record.language not in languages_with_inputs:
            study.languages.delete(record.language)
            continue
        if record.vocabulary_source is None or _is_fallback_vocabulary_stale(study, record):
            _save_default_vocabulary(study, record.language)
        _update_rule_pairs(study, study.languages.get(record.language))


def list_vocabulary_sources(study: Study, language: str) -> list[VocabularySource]:
    """Return the inputs that can supply the vocabulary of `language`, in order of preference."""
    # A transformer's tokens mix many languages, and a layer has no word list.
    sources = [
        VocabularySource("model", model.name, model.digest, MODEL_VOCABULARY_QUERY)
        for model in study.models.list_records(language)
        if model.has_word_list
    ]
    return sources + [
        VocabularySource(kind.name, dataset.name, dataset.digest, kind.vocabulary_query)
        for kind in (LEXICONS, PAIR_SETS)
        for dataset in study.datasets.list_records(kind, language)
        if kind.vocabulary_query and dataset.reader != RULE_SOURCE
    ]


def _is_fallback_vocabulary_stale(study: Study, record: LanguageRecord) -> bool:
    if not record.source_digest:
        return False
    digests = [source.digest for source in list_vocabulary_sources(study, record.language)]
    # Once a model is scored, switching to a preferred source would change that model's score.
    has_scores = any(run.model for run in study.results.list_runs(language=record.language))
    return record.source_digest not in (digests if has_scores else digests[:1])


def _save_default_vocabulary(study: Study, language: str) -> None:
    """Store wordfreq's list, else the words of the preferred input, else no vocabulary."""
    from morphdb.datasets.frequency import load_frequent_words
    from morphdb.datasets.pair_set import Vocabulary

    if vocabulary := load_frequent_words(language):
        study.languages.save_vocabulary(language, vocabulary)
        return
    for source in list_vocabulary_sources(study, language):
        query = (
            rf"SELECT word FROM ({source.query}) WHERE regexp_full_match(word, '[\pL\pM]+') "
            "ORDER BY sort_key, word LIMIT $3"
        )
        if words := study.store.fetch_column(
            query, language, source.name, FALLBACK_VOCABULARY_SIZE
        ):
            study.progress.say(
                f"wordfreq has no list for {language!r}, so the first words of {source.name} are "
                "the vocabulary. Pass --vocabulary FILE to use another list."
            )
            vocabulary = Vocabulary(words=words, source=f"{source.kind} {source.name}")
            study.languages.save_vocabulary(language, vocabulary, source_digest=source.digest)
            return
        study.progress.say(
            f"No key of {source.name} consists only of letters. Pass --key-pattern or --vocabulary."
        )
    study.languages.save_vocabulary(language, None)


def _update_rule_pairs(study: Study, record: LanguageRecord) -> None:
    language = record.language
    rule = record.rule or ("spelling" if language == "en" else "discover")
    fingerprint = compute_digest(rule, record.affixes, record.vocabulary_digest, RULES_VERSION)
    for stored in study.datasets.list_records(PAIR_SETS, language):
        if stored.reader == RULE_SOURCE:
            if stored.fingerprint == fingerprint:
                return
            study.progress.say(
                f"Dropping the {stored.name} pairs: their rule, affixes or vocabulary changed."
            )
            study.datasets.delete(stored)
    if rule == "none" or record.vocabulary_digest is None:
        return
    from morphdb.datasets.rules.generation import generate_pairs

    study.progress.step(f"Finding affix pairs by the {rule} rule", 0, None)
    vocabulary = study.languages.load_vocabulary(language)
    pair_set = generate_pairs(vocabulary, rule=rule, language=language, affixes=record.affixes)
    if pair_set.pairs.is_empty():
        note = "The rule found no pairs in the vocabulary. Check --vocabulary and --affixes."
        pair_set = replace(pair_set, notes=[*pair_set.notes, note])
    provenance = DatasetProvenance(
        kind=PAIR_SETS,
        language=language,
        name=rule,
        reader=RULE_SOURCE,
        source=RULE_SOURCE,
        fingerprint=fingerprint,
    )
    save_dataset(study, provenance, pair_set)
