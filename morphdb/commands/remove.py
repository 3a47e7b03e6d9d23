"""The `remove` command. The input's results become stale, so `update_results` deletes them."""

from morphdb.commands.languages import configure_language, list_user_datasets
from morphdb.commands.names import INPUT_KINDS, expand_layers, list_treebank_parts, resolve_name
from morphdb.commands.session import update_results
from morphdb.formatting import format_list
from morphdb.storage.dataset_kinds import (
    DATASET_KINDS,
    LEXICONS,
    RULE_SOURCE,
    TRAINING_SOURCE,
    TREEBANK,
)
from morphdb.storage.study import Study


def remove_input(study: Study, name: str, *, kind: str | None, language: str | None) -> None:
    target = resolve_name(study, name, INPUT_KINDS, kind=kind, language=language, match_layers=True)
    language = target.language
    if target.kind == "model":
        for model in expand_layers(study, name):
            _report_training_lexicons(study, model, language)
            study.models.delete(model, language)
    elif target.kind == TREEBANK:
        _remove_treebank(study, name, str(language))
    elif dataset := study.datasets.find(DATASET_KINDS[target.kind], str(language), name):
        if dataset.reader == RULE_SOURCE:
            configure_language(study, dataset.language, rule="none")
        else:
            study.datasets.delete(dataset)
    update_results(study)
    if target.kind == "model" and language and not study.models.list_names(language):
        remaining = sorted({dataset.name for dataset in list_user_datasets(study, language)})
        if remaining:
            study.progress.say(
                f"No model is studied in {language} now. To delete the language, `remove` its "
                f"datasets too: {format_list(remaining)}."
            )


def _remove_treebank(study: Study, name: str, language: str) -> None:
    parts = list_treebank_parts(study, name, language)
    study.progress.say(f"Removing the {format_list([part.kind.noun for part in parts])} {name}.")
    for part in parts:
        study.datasets.delete(part)
    # The rule that `--treebank` set would keep an empty language, as the study's default.
    is_empty = language not in study.languages.list_codes_with_inputs()
    if is_empty and study.languages.get(language).rule == "none":
        study.languages.update(language, rule=None)


def _report_training_lexicons(study: Study, model: str, language: str | None) -> None:
    """Report the lexicons that `train` added, which remain because other models may use them."""
    if study.models.get(model).corpora is None:
        return
    languages = study.models.list_languages(model)
    for lexicon in study.datasets.list_records(LEXICONS, language):
        if lexicon.source == TRAINING_SOURCE and lexicon.language in languages:
            study.progress.say(
                f"The lexicon {lexicon.name} is kept, and contains the words of a training corpus. "
                f"Run `remove {lexicon.name} --kind lexicon` to delete it too."
            )
