"""Reading and storing the datasets of an `ingest`. A treebank is stored as three datasets."""

from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from morphdb.commands.inputs import has_moved, require_same_file, save_dataset
from morphdb.commands.request import RequestedDataset
from morphdb.datasets.conllu import is_conllu
from morphdb.datasets.sources import list_data_files, resolve_source_revision
from morphdb.errors import MorphDBError
from morphdb.storage.dataset_kinds import KINDS_BY_READER, TREEBANK
from morphdb.storage.datasets import DatasetProvenance
from morphdb.storage.study import Study


def add_dataset(
    study: Study, dataset: RequestedDataset, language: str, *, is_assumed: bool, force: bool
) -> None:
    """Store each part of `dataset` that has changed, or with `force` every part.

    `is_assumed` is whether `language` was inferred, in which case the words must not refute it.
    """
    study.languages.add(language)
    readers = [
        r for r in dataset.readers if force or not _keep_unchanged_part(study, dataset, r, language)
    ]
    if not readers:
        return
    contents, errors = _read_parts(study, dataset, readers, language)
    if len(errors) == len(dataset.readers):
        raise MorphDBError("\n".join(dict.fromkeys(errors.values())))
    notes = [
        f"No {KINDS_BY_READER[reader].noun} was added: {message}"
        for reader, message in errors.items()
    ]
    if is_assumed and contents:
        notes += _check_language(study, dataset.name, *next(iter(contents.items())), language)
    source = resolve_source_revision(dataset.source, study.progress)
    reported_notes: set[str] = set()
    for reader in readers:
        provenance = DatasetProvenance(
            kind=KINDS_BY_READER[reader],
            language=language,
            name=dataset.name,
            reader=reader,
            source=source,
            fingerprint=dataset.source.fingerprint,
        )
        if reader in errors:
            study.datasets.delete(provenance)  # a part of the treebank that this one replaces
            continue
        content = replace(contents[reader], notes=[*contents[reader].notes, *notes])
        save_dataset(study, provenance, content, reported_notes)
        reported_notes.update(content.notes)


def _keep_unchanged_part(
    study: Study, dataset: RequestedDataset, reader: str, language: str
) -> bool:
    """Return whether the study has this part unchanged. Raise if another source has its name."""
    kind, source = KINDS_BY_READER[reader], dataset.source
    if not (stored := study.datasets.find(kind, language, dataset.name)):
        return False
    if (stored.reader, stored.fingerprint) != (reader, source.fingerprint):
        require_same_file(kind.noun, stored, source.source)
        return False
    if has_moved(stored.source, source.source):
        where = {"source": stored.source, "fingerprint": stored.fingerprint}
        study.store.update_rows(kind.table, where, source=source.source)
    return True


def _read_parts(
    study: Study, dataset: RequestedDataset, readers: list[str], language: str
) -> tuple[dict[str, Any], dict[str, str]]:
    """Return the content from each reader that succeeds, and the message of each that fails."""
    source, progress = dataset.source, study.progress
    if dataset.option == TREEBANK:
        files = list_data_files(source, language, progress, [])
        if not all(isinstance(file, Path) and is_conllu(file, language) for file in files):
            raise MorphDBError(
                f"{source.source} is not a treebank in CoNLL-U format. Pass a table as --pairs, "
                "--contrasts or --lexicon."
            )
    contents, errors = {}, {}
    for reader in readers:
        progress.step(f"Reading {dataset.name}", 0, None)
        read_dataset = resolve_name(KINDS_BY_READER[reader].readers[reader])
        try:
            contents[reader] = read_dataset(source, language, progress)
        except MorphDBError as error:
            errors[reader] = str(error)
    return contents, errors


def _check_language(study: Study, name: str, reader: str, content: Any, language: str) -> list[str]:
    """Raise if `content` is clearly not in `language`. Return a note if that is only suspected."""
    from morphdb.datasets.language_check import describe_unknown_words, validate_assumed_language

    kind = KINDS_BY_READER[reader]
    words = kind.list_words(content)
    # With a vocabulary of the user's own, words that wordfreq lacks are expected.
    uses_wordfreq = study.languages.get(language).vocabulary_fingerprint is None
    is_running_text = kind.has_running_text and uses_wordfreq
    validate_assumed_language(name, words, language, is_running_text=is_running_text)
    return describe_unknown_words(words, language) if uses_wordfreq else []
