"""The `ingest` command: adding models and datasets to a study.

Every commit leaves a consistent study, in which each model has results for each pair set. The first
commit has the settings, the datasets and one model; each further model is committed separately.
"""

from dataclasses import asdict, replace

from morphdb.commands.baselines import update_baselines
from morphdb.commands.datasets import add_dataset
from morphdb.commands.inputs import has_moved, require_same_file, save_model
from morphdb.commands.languages import configure_language, get_default_language, list_user_datasets
from morphdb.commands.outdated_models import refresh_outdated_models
from morphdb.commands.request import (
    PAPER_MODELS,
    STARTER_MODELS,
    IngestRequest,
    RequestedModel,
    find_requested_models,
    list_requested_languages,
)
from morphdb.commands.session import update_results
from morphdb.datasets.language_codes import list_related_languages
from morphdb.datasets.sources import MEMORY_SOURCE
from morphdb.errors import MorphDBError
from morphdb.formatting import format_list
from morphdb.models.source import ReadOptions
from morphdb.storage.dataset_kinds import TREEBANK
from morphdb.storage.models import ModelProvenance
from morphdb.storage.study import Study


def ingest_inputs(study: Study, request: IngestRequest) -> None:
    _update_settings(study, request)
    request = _add_starter_models(study, request)
    _validate_model_options(request)
    dataset_languages = {code for data in request.datasets if (code := data.source.language)}
    explicit_languages = [request.language] if request.language else sorted(dataset_languages)
    # Without an explicit language, stored models determine that of the inputs named with them.
    stored_languages = list_requested_languages(study, request)
    candidates = explicit_languages or stored_languages
    refresh_outdated_models(study)
    update_baselines(study)  # before the datasets that a model was adapted on are replaced
    # Data is read first, so that a bad dataset is rejected before a model's files are downloaded.
    _add_data(study, request, explicit_languages, candidates)

    groups = find_requested_models(study, request)
    model_languages = {}
    for model in (model for group in groups for model in group):
        stored = study.models.find(model.name)
        if stored and stored.fingerprint != model.source.fingerprint and not request.replace:
            require_same_file("model", stored, model.source.source)
        languages = explicit_languages or study.models.list_languages(model.name)
        model_languages[model.name] = languages or [_infer_language(study, candidates)]

    transactions = _group_into_transactions(study, groups)
    for index, transaction_models in enumerate(transactions, 1):
        for model in transaction_models:
            _add_model(study, model, model_languages[model.name], request)
        update_results(study, has_more_models=index < len(transactions))
        if not study.languages.list_codes():
            raise MorphDBError(
                f"The starter models are English. Pass a MODEL for --language {request.language}."
            )
        study.store.commit()
    _warn_about_languages_without_models(study)


def _add_data(
    study: Study, request: IngestRequest, explicit_languages: list[str], candidates: list[str]
) -> None:
    """Store the languages of `request` with their options, and its datasets."""
    previous_languages = study.languages.list_codes()
    for language in explicit_languages:
        study.languages.add(language)
    has_word_lists = request.vocabulary is not None or request.affixes is not None
    if has_word_lists or request.rule is not None:
        # A rule can apply to several languages, but a word list to only one.
        targets = [] if has_word_lists else explicit_languages
        for language in targets or [_infer_language(study, candidates)]:
            word_lists = {"vocabulary": request.vocabulary, "affixes": request.affixes}
            configure_language(study, language, rule=request.rule, **word_lists)
    uses_rule = request.rule is not None or request.affixes is not None
    for dataset in request.datasets:
        stated_language = request.language or dataset.source.language
        language = stated_language or _infer_language(study, candidates)
        add_dataset(study, dataset, language, is_assumed=not stated_language, force=request.replace)
        if dataset.option == TREEBANK and language not in previous_languages and not uses_rule:
            configure_language(study, language, rule="none")  # contrasts replace guessed pairs


def _update_settings(study: Study, request: IngestRequest) -> None:
    previous = study.settings
    overrides = {name: value for name, value in request.settings.items() if value is not None}
    if (settings := replace(previous, **overrides)) == previous:
        return
    study.save_settings(settings)
    if study.models.list_names():
        changes = "; ".join(
            f"{name} is now {value}"
            for name, value in asdict(settings).items()
            if value != getattr(previous, name)
        )
        study.progress.say(f"Settings changed ({changes}). Updating the results.")


def _add_starter_models(study: Study, request: IngestRequest) -> IngestRequest:
    """Return `request` with the starter models that remain queued, if it names no input."""
    if request.models or request.datasets or request.language not in (None, "en"):
        return request
    if not study.languages.list_codes():
        study.progress.say(
            f"No model was named, so downloading the starter models: {', '.join(STARTER_MODELS)} "
            "(their embedding matrices only, about 300 MB). `ingest --paper` downloads the "
            f"paper's {', '.join(PAPER_MODELS)} (3.1 GB) instead."
        )
        study.save_queued_models(STARTER_MODELS)
    queued_models = study.list_queued_models()
    return replace(request, models=queued_models, language="en") if queued_models else request


def _validate_model_options(request: IngestRequest) -> None:
    options = request.limit, request.key_pattern, request.layers, request.contexts, request.dtype
    if not request.models and any(option is not None for option in options):
        raise MorphDBError(
            "--limit, --key-pattern, --layers, --contexts and --dtype apply to the models named "
            "with them, but no model was named."
        )


def _infer_language(study: Study, candidates: list[str]) -> str:
    if len(candidates) > 1:
        raise MorphDBError(
            f"The inputs are in several languages: {format_list(candidates)}. Select one with "
            "--language, or ingest each language's files in a separate command."
        )
    return candidates[0] if candidates else get_default_language(study)


def _group_into_transactions(
    study: Study, groups: list[list[RequestedModel]]
) -> list[list[RequestedModel]]:
    """Return the models of each transaction. There is always at least one transaction."""
    # Stored models are updated first and together: a stale encoder can't encode new words.
    stored_names = set(study.models.list_names())
    stored_models: dict[str, RequestedModel] = {}
    new_groups = []
    for group in groups:
        if any(model.name in stored_names for model in group):
            stored_models |= {model.name: model for model in group}
        else:
            new_groups.append(group)
    return [list(stored_models.values()), *new_groups] if stored_models else new_groups or [[]]


def _add_model(
    study: Study, model: RequestedModel, languages: list[str], request: IngestRequest
) -> None:
    """Read and store `model` unless it is unchanged, and add it to `languages`."""
    name, source, stored = model.name, model.source, study.models.find(model.name)
    limit, key_pattern = request.limit, request.key_pattern
    if stored and (
        stored.source == source.source != MEMORY_SOURCE or stored.fingerprint == source.fingerprint
    ):
        limit = stored.row_limit if limit is None else limit
        key_pattern = stored.key_pattern if key_pattern is None else key_pattern
    limit, key_pattern = limit or None, key_pattern or None  # 0 and "" clear a stored option
    new_languages = [code for code in languages if code not in study.models.list_languages(name)]
    is_moved = stored and has_moved(stored.source, source.source)
    if (
        not stored
        or stored.fingerprint != source.fingerprint
        or (stored.row_limit, stored.key_pattern) != (limit, key_pattern)
        or (is_moved and stored.encoder_spec)  # the spec contains the old path
    ):
        provenance = ModelProvenance(
            name=name,
            base_model=model.base_model,
            source=source.source,
            fingerprint=source.fingerprint,
            row_limit=limit,
            key_pattern=key_pattern,
        )
        options = ReadOptions(
            limit=limit, key_pattern=key_pattern, allow_pickle=request.allow_pickle
        )
        save_model(study, provenance, source.open(options, study.progress))
    elif new_languages:
        study.progress.say(f"Studying {name} in {format_list(new_languages)} too.")
    else:
        study.progress.say(f"{name} is unchanged.")
    for language in new_languages:
        study.languages.add(language)
        study.models.add_language(name, language)
    if stored and is_moved:
        study.models.update_source(stored, source.source)
    if source.source in (queued_models := study.list_queued_models()):
        study.save_queued_models([spec for spec in queued_models if spec != source.source])


def _warn_about_languages_without_models(study: Study) -> None:
    languages = [code for code in study.languages.list_codes() if study.models.list_names(code)]
    for language, name in sorted(
        {(data.language, data.name) for data in list_user_datasets(study)}
    ):
        if languages and language not in languages:
            suggestions = list_related_languages(language, languages) or languages
            study.progress.say(
                f"{name} is stored under the language {language!r}, which has no model. `ingest "
                f"MODEL --language {language}` adds one. If the language is wrong, `remove` {name} "
                f"and add it again with --language {' or '.join(suggestions)}."
            )
