"""The `train` command. The study is locked only while the finished model is imported."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path

import polars as pl

from morphdb.commands.inputs import require_unused_model_name, validate_name
from morphdb.commands.languages import get_default_language
from morphdb.commands.pending_models import Manifest, import_pending_models, save_pending_model
from morphdb.datasets.corpora import CorpusInput, Sentence, read_corpora
from morphdb.datasets.language_check import validate_assumed_language
from morphdb.datasets.language_codes import normalize_language_code
from morphdb.datasets.sources import MEMORY_SOURCE, find_dataset
from morphdb.errors import MorphDBError
from morphdb.models.encoder import Encoder
from morphdb.progress import Progress
from morphdb.storage.connection import open_for_write, open_read_only
from morphdb.storage.errors import NoStudyError, StudyInUseError
from morphdb.storage.study import Study
from morphdb.training.settings import TrainSettings
from morphdb.training.train import train_model

LANGUAGE_SAMPLE_TOKENS = 10_000


def train_and_store_model(
    study_path: Path,
    corpora: Sequence[CorpusInput],
    settings: TrainSettings,
    *,
    name: str,
    language: str | None,
    replace: bool,
    progress: Progress,
    encoders: dict[str, Encoder],
    device: str | None,
) -> pl.DataFrame:
    """Train and import the model `name`, and return one row of statistics for each epoch."""
    paths = (corpus for corpus in corpora if isinstance(corpus, str | os.PathLike))
    sources = [find_dataset(path, "corpus") for path in paths]
    language = language or next((corpus.language for corpus in sources if corpus.language), None)
    validate_name(name)
    settings.require_libraries()
    language = language and normalize_language_code(language)
    is_assumed = not language
    language = _validate_target(study_path, name, language, replace=replace, progress=progress)
    sentences = read_corpora(corpora, language, progress)
    if is_assumed:
        sentences = _validate_corpus_language(sentences, language)
    result = train_model(sentences, settings, progress)
    file_names = ", ".join(Path(corpus.source).name for corpus in sources) or MEMORY_SOURCE
    treebanks = (corpus.name for corpus in sources if ".conll" in corpus.source or corpus.language)
    manifest = Manifest(
        name=name,
        language=language,
        source=f"trained on {file_names} ({settings})",
        corpora=[corpus.source for corpus in sources],
        lexicon=next(treebanks, "corpus"),
        replace=replace,
        training_settings=settings,
    )
    directory = save_pending_model(study_path, result, manifest)
    recovery_hint = f"The trained model is saved in {directory.parent}; `ingest` will import it."
    try:
        with open_for_write(study_path, progress) as store:
            study = Study(store, progress, encoders)
            study.device = device
            import_pending_models(study, study_path)
    except MorphDBError as error:
        raise MorphDBError(f"{error} {recovery_hint}") from error
    except KeyboardInterrupt:
        progress.say(recovery_hint)
        raise
    return result.epochs


def _validate_corpus_language(sentences: Iterator[Sentence], language: str) -> Iterator[Sentence]:
    """Return all the `sentences`. Raise if the first ones are clearly not in `language`."""
    sample: list[Sentence] = []
    words: list[str] = []
    for sentence in sentences:
        sample.append(sentence)
        words += (word for word, _, _ in sentence[:LANGUAGE_SAMPLE_TOKENS])
        if len(words) >= LANGUAGE_SAMPLE_TOKENS:
            break
    validate_assumed_language("the corpus", words, language)
    return chain(sample, sentences)


def _validate_target(
    study_path: Path, name: str, language: str | None, *, replace: bool, progress: Progress
) -> str:
    """Return the model's language. Raise before training if the study would reject the model."""
    if not os.access(study_path.parent, os.W_OK):
        raise MorphDBError(
            f"The directory {study_path.parent} is missing or read-only. Choose another --db."
        )
    try:
        with suppress(NoStudyError), open_read_only(study_path, progress) as store:
            study = Study(store, progress)
            if not replace:
                require_unused_model_name(study, name)
            return language or get_default_language(study)
    except StudyInUseError as error:
        if language is None:
            raise MorphDBError(f"{error} With --language, training can start now.") from error
    return language or "en"
