"""The shell script that rebuilds a study, with the revisions and checksums of its inputs."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import PurePath

from morphdb.commands.languages import list_user_datasets
from morphdb.commands.sources import describe_checksums, list_source_paths
from morphdb.datasets.sources import MEMORY_SOURCE
from morphdb.formatting import escape_control_characters
from morphdb.models.huggingface.hub import Repository
from morphdb.settings import Settings
from morphdb.storage.dataset_kinds import TRAINING_SOURCE
from morphdb.storage.models import ModelRecord, compute_adapted_fingerprint
from morphdb.storage.scripts import load_query
from morphdb.storage.study import Study
from morphdb.training.settings import TrainSettings


def build_rebuild_commands(study: Study, *, portable: bool = False) -> list[str]:
    """Return the lines of the script. A `portable` script omits the directories of files."""
    builder = _ScriptBuilder(study, get_portable_file_names(study) if portable else {})
    groups: dict[tuple[object, ...], list[ModelRecord]] = {}  # layers share one command
    for model in study.models.list_records():
        query = "SELECT language FROM model_languages WHERE model = ? ORDER BY rowid"
        for language in study.store.fetch_column(query, model.name):
            options = [get_encoder_option(model, name) for name in ("contexts", "dtype")]
            origin = model.source, model.revision, *options
            key = language, model.base_model, bool(model.layer), origin
            groups.setdefault(key, []).append(model)
    for (group_language, *_), models in groups.items():
        builder.add_models(models, str(group_language))
    for language in study.languages.list_codes():
        builder.add_ingest(language)
    return [*describe_checksums(study, builder.file_names), *builder.lines]


def get_portable_file_names(study: Study) -> dict[str, str]:
    """Return the shortest unique suffix of each input path, including any zip archive's name."""
    parts_by_path = {path: PurePath(path).parts[1:] for path in list_source_paths(study)}
    file_names = {}
    for path, parts in parts_by_path.items():
        archive_indices = (index for index, part in enumerate(parts) if part.endswith(".zip"))
        length = len(parts) - next(archive_indices, len(parts) - 1)
        others = [other for other in parts_by_path.values() if other != parts]
        while length < len(parts) and any(other[-length:] == parts[-length:] for other in others):
            length += 1
        file_names[path] = str(PurePath(*parts[-length:]))
    return file_names


class _ScriptBuilder:
    """The script's lines, and the state of the study that running them would create."""

    def __init__(self, study: Study, file_names: dict[str, str]) -> None:
        self.study, self.file_names = study, file_names
        self.lines: list[str] = []
        self._settings = Settings()
        self._configured_languages: set[str] = set()
        self._created_models: set[str] = set()

    def add_models(self, models: list[ModelRecord], language: str) -> None:
        """Add the commands for one model, or for the layers of one base model, in `language`."""
        model, names = models[0], [model.name for model in models]
        if self._created_models.issuperset(names):
            self.add_ingest(language, names)
        elif model.parent_digest:
            self._add_adapt(model)
        elif model.training_settings and model.corpora:
            self._add_train(model, model.training_settings, language)
        elif model.corpora is not None or model.source == MEMORY_SOURCE:
            self._add_omission(model.base_model, "came from Python")
        else:
            source, contexts = model.source, get_encoder_option(model, "contexts")
            if model.revision:
                source = f"hf:{Repository.from_spec(source).repo_id}@{model.revision}"
            options = _format_options(
                limit=model.row_limit,
                key_pattern=model.key_pattern,
                layers=model.layer and ",".join(str(layer.layer) for layer in models),
                contexts=contexts and self._get_file_name(contexts),
                dtype=get_encoder_option(model, "dtype"),
            )
            self.add_ingest(language, [self._format_spec(model.base_model, source)], options)
            self._created_models.update(names)

    def add_ingest(
        self,
        language: str,
        specs: Sequence[str] = (),
        options: Sequence[str] = (),
        *,
        seed: int | None = None,
    ) -> None:
        """Add an `ingest` of `specs`, with any options and datasets that are not yet applied."""
        has_commands = any(not line.startswith("#") for line in self.lines)
        sources = {dataset.source for dataset in list_user_datasets(self.study, language)}
        if not (specs or has_commands or sources - {MEMORY_SOURCE, TRAINING_SOURCE}):
            return  # an initial `ingest` without inputs would download the starter models
        settings = self.study.settings if seed is None else replace(self.study.settings, seed=seed)
        options = [*options, *self._configure_language(language), *self._apply_settings(settings)]
        if specs or options:
            self._add_command("ingest", specs, ["--language", language, *options])

    def _add_train(self, model: ModelRecord, settings: TrainSettings, language: str) -> None:
        datasets = list_user_datasets(self.study, language)
        if all(dataset.source != TRAINING_SOURCE for dataset in datasets):
            self.add_ingest(language)  # first, or `train` would add its corpus as a lexicon
        values = asdict(settings) | {"seed": settings.seed or None}
        options = _format_options(name=model.name, language=language, **values)
        self._add_command("train", [*map(self._get_file_name, model.corpora or ())], options)
        self._created_models.add(model.name)
        self.add_ingest(language)

    def _add_adapt(self, model: ModelRecord) -> None:
        store, models = self.study.store, self.study.models
        settings, parent = model.adaptation_settings, models.find_parent(model)
        if not (
            settings
            and parent
            and parent.name in self._created_models
            and settings.language in models.list_languages(parent.name)
            and compute_adapted_fingerprint(store, parent, settings) == model.fingerprint
        ):
            self._add_omission(model.name, "was adapted from inputs that this script can't create")
            return
        self.add_ingest(settings.language, seed=settings.seed)
        query = load_query("adapted_words_match")
        if parent.encoder_spec and not store.fetch_value(
            query, parent.name, model.name, model.n_own_words
        ):
            self._add_comment(
                f"{model.name} may differ: {parent.name} has since encoded new words."
            )
        options = _format_options(
            name=model.name,
            language=settings.language,
            lexicon=settings.lexicons,
            pairs=settings.pair_sets,
        )
        self._add_command("adapt", [parent.name], options)
        self._created_models.add(model.name)
        self.add_ingest(settings.language)

    def _configure_language(self, language: str) -> Iterator[str]:
        """Yield the arguments for the options and datasets of `language`, on the first call."""
        if language in self._configured_languages:
            return
        self._configured_languages.add(language)
        record = self.study.languages.get(language)
        yield from _format_options(rule=record.rule)
        word_lists = {
            "--vocabulary": record.vocabulary_fingerprint and record.vocabulary_source,
            "--affixes": record.affixes_source,
        }
        for flag, source in word_lists.items():
            if source == MEMORY_SOURCE:
                self._add_omission(f"The list for {flag} in {language}", "came from Python")
            elif source:
                yield from (flag, self._get_file_name(source))
        for dataset in list_user_datasets(self.study, language):
            if dataset.source == MEMORY_SOURCE:
                self._add_omission(dataset.name, "came from Python")
            elif dataset.source != TRAINING_SOURCE:
                yield from (f"--{dataset.reader}", self._format_spec(dataset.name, dataset.source))
            elif not any(model.corpora for model in self.study.models.list_records(language)):
                self._add_omission(dataset.name, "came with a model that this script can't train")

    def _apply_settings(self, settings: Settings) -> list[str]:
        """Return the arguments that change the script's current settings to `settings`."""
        previous, self._settings = self._settings, settings
        return _format_options(
            solver=settings.solvers != previous.solvers and list(settings.solvers),
            ignore_case=settings.ignore_case != previous.ignore_case,
            seed=settings.seed != previous.seed and settings.seed,
            pooling=settings.pooling != previous.pooling and settings.pooling,
        )

    def _get_file_name(self, source: str) -> str:
        return self.file_names.get(source, source)

    def _format_spec(self, name: str, source: str) -> str:
        if re.search(r"[=/\\]", name):
            self._add_comment(f"Only the Python API can give the next input its name, {name}.")
            return self._get_file_name(source)
        return f"{name}={self._get_file_name(source)}"

    def _add_omission(self, subject: str, reason: str) -> None:
        self._add_comment(f"{subject} {reason}, so it is left out.")

    def _add_comment(self, text: str) -> None:
        if (line := escape_control_characters(f"# {text}")) not in self.lines:
            self.lines.append(line)

    def _add_command(self, command: str, operands: Sequence[str], options: Sequence[str]) -> None:
        needs_separator = any(operand.startswith("-") for operand in operands)
        arguments = [*options, "--", *operands] if needs_separator else [*operands, *options]
        self.lines.append(shlex.join(["morphdb", command, *arguments]))


def get_encoder_option(model: ModelRecord, name: str) -> str | None:
    return model.encoder_spec.options.get(name) if model.encoder_spec else None


def _format_options(**values: object) -> list[str]:
    """Return command-line options. True is a flag, a list repeats, and None or False is omitted."""
    arguments = []
    for name, value in values.items():
        flag = f"--{name.replace('_', '-')}"
        for item in value if isinstance(value, list) else [value]:
            if item is not None and item is not False:
                arguments += [flag] if item is True else [flag, str(item)]
    return arguments
