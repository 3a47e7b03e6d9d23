"""The `adapt` command: creating a model from a stored parent and the study's datasets."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from morphdb.commands.inputs import require_unused_model_name, save_model, validate_name
from morphdb.commands.names import resolve_language, resolve_name
from morphdb.commands.portable_metadata import load_portable_metadata
from morphdb.commands.session import update_results
from morphdb.errors import MorphDBError, create_unknown_name_error
from morphdb.pipeline.stored_model import StoredModel
from morphdb.storage.dataset_kinds import LEXICONS, PAIR_SETS, DatasetKind
from morphdb.storage.models import (
    AdaptSettings,
    ModelProvenance,
    ModelRecord,
    compute_adapted_fingerprint,
)
from morphdb.storage.pairs import StoredPairSet
from morphdb.storage.study import Study
from morphdb.training.adaptation import Adaptation

type DatasetNames = str | Sequence[str] | None


def adapt_and_store_model(
    study: Study,
    parent_name: str,
    *,
    name: str,
    language: str | None,
    lexicons: DatasetNames,
    pair_sets: DatasetNames,
    replace: bool,
) -> None:
    """Commit the model `name`. Without `lexicons` and `pair_sets`, train on all of both kinds."""
    parent = study.models.get(resolve_name(study, parent_name, ["model"]).name)
    if validate_name(name) == parent.name:
        raise MorphDBError(f"--name must differ from the parent's name. Try --name {name}-adapted.")
    if not replace:
        require_unused_model_name(study, name)
    language = resolve_language(study, parent.name, language)
    if not (lexicons or pair_sets):
        lexicons = study.datasets.list_names(LEXICONS, language)
        pair_sets = study.datasets.list_names(PAIR_SETS, language)
    settings = AdaptSettings(
        language=language,
        lexicons=_resolve_datasets(study, LEXICONS, language, lexicons),
        pair_sets=_resolve_datasets(study, PAIR_SETS, language, pair_sets),
        seed=study.settings.seed,
    )
    dataset_names = ", ".join([*settings.lexicons, *settings.pair_sets])
    provenance = ModelProvenance(
        name=name,
        base_model=name,
        source=f"adapted from {parent.name} with {dataset_names} (seed {settings.seed})",
        fingerprint=compute_adapted_fingerprint(study.store, parent, settings),
        adaptation_settings=settings,
        parent_digest=parent.digest,
    )
    # The parent is streamed on a second connection while this one writes the new model.
    with study.open_reader() as committed_study:
        adaptation = prepare_adaptation(committed_study, parent, settings)
        save_model(study, provenance, adaptation.fit_model(study.progress))
    study.store.append_rows("aliases", adaptation.parent.index.aliases, model=name)
    del adaptation
    study.models.add_language(name, language)
    update_results(study)
    study.store.commit()


def prepare_adaptation(
    study: Study, parent: ModelRecord, settings: AdaptSettings, *, child_name: str | None = None
) -> Adaptation:
    """Return the adaptation of `parent`.

    With `child_name`, it has the words that this stored model was adapted on, which an encoder
    may no longer have. It can then create the baseline, but not the model.
    """
    language = settings.language
    view = StoredModel(study, parent.name, language).create_full_view()
    if child_name:
        view = dataclasses.replace(view, index=StoredModel(study, child_name, language).own_index)
    stored_pairs = (StoredPairSet(study.store, language, name) for name in settings.pair_sets)
    return Adaptation(
        view,
        [study.datasets.load_lexicon(language, name) for name in settings.lexicons],
        [pair_set.all_pairs.pairs for pair_set in stored_pairs],
        parent_name=parent.name,
        parent_metadata=load_portable_metadata(study, parent),
        seed=settings.seed,
    )


def _resolve_datasets(
    study: Study, kind: DatasetKind[Any], language: str, requested: DatasetNames
) -> list[str]:
    known_names = study.datasets.list_names(kind, language)
    names = [requested] if requested and isinstance(requested, str) else requested or []
    for name in names:
        if name not in known_names:
            error = create_unknown_name_error(kind.noun, name, known_names)
            raise MorphDBError(f"{error} `adapt` uses stored datasets: add files with `ingest`.")
    return list(dict.fromkeys(names))
