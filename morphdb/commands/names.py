"""Resolution of user-supplied names to a study's models, datasets, tables and relations."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from morphdb.commands.leaderboard_metrics import ANALOGY, METRICS_BY_NAME, get_metric
from morphdb.datasets.language_codes import normalize_language_code
from morphdb.errors import MorphDBError, create_unknown_name_error
from morphdb.storage.dataset_kinds import DATASET_KINDS, TREEBANK, TREEBANK_READERS
from morphdb.storage.datasets import DatasetRecord
from morphdb.storage.store import quote_literal
from morphdb.storage.study import Study

INPUT_KINDS = ("model", TREEBANK, *DATASET_KINDS)
EXPORT_KINDS = ("model", *DATASET_KINDS, "table")


@dataclass(frozen=True)
class ResolvedName:
    kind: str  # one of INPUT_KINDS or EXPORT_KINDS
    name: str
    language: str | None  # None for a table, or for a model in all its languages


def resolve_name(
    study: Study,
    name: str,
    kinds: Sequence[str],
    *,
    kind: str | None = None,
    language: str | None = None,
    match_layers: bool = False,
) -> ResolvedName:
    """Return the unique match for `name` among `kinds`, filtered by `kind` and `language`.

    With `match_layers`, the name of a base model matches too.
    """
    if kind is not None and kind not in kinds:
        raise create_unknown_name_error("kind", kind, kinds)
    language = language and normalize_language_code(language)
    candidates = list(_iter_candidates(study, [kind] if kind else kinds, language))
    matches = [candidate for candidate in candidates if candidate.name == name]
    for treebank in [match for match in matches if match.kind == TREEBANK]:
        for part in list_treebank_parts(study, name, treebank.language):
            if (part_name := ResolvedName(part.kind.name, name, part.language)) in matches:
                matches.remove(part_name)
    if len(matches) > 1:
        has_languages = len({match.language for match in matches} - {None}) > 1
        options = (
            f"--kind {match.kind}"
            + (f" --language {match.language}" if has_languages and match.language else "")
            for match in matches
        )
        raise MorphDBError(f"The name {name!r} is ambiguous. Add {', or '.join(options)}.")
    if matches:
        return matches[0]
    layers = expand_layers(study, name) if match_layers else []
    if any(ResolvedName("model", layer, language) in candidates for layer in layers):
        return ResolvedName("model", name, language)
    raise create_unknown_name_error("name", name, (candidate.name for candidate in candidates))


def _iter_candidates(
    study: Study, kinds: Sequence[str], language: str | None
) -> Iterator[ResolvedName]:
    for kind in kinds:
        if kind == "model":
            for name in study.models.list_names(language):
                yield ResolvedName(kind, name, language)
        elif kind == "table":
            query = "SELECT table_name FROM information_schema.tables WHERE table_catalog = 'study'"
            for name in dict.fromkeys(study.store.fetch_column(query)):
                yield ResolvedName(kind, name, None)
        elif kind == TREEBANK:
            records = study.datasets.list_records(language=language)
            for name, code in dict.fromkeys((record.name, record.language) for record in records):
                if list_treebank_parts(study, name, code):
                    yield ResolvedName(kind, name, code)
        else:
            for dataset in study.datasets.list_records(DATASET_KINDS[kind], language):
                yield ResolvedName(kind, dataset.name, dataset.language)


def list_treebank_parts(study: Study, name: str, language: str | None) -> list[DatasetRecord]:
    """Return the datasets named `name` that one `--treebank` added, if there are several."""
    records = study.datasets.list_records(language=language)
    parts = [data for data in records if data.name == name and data.reader in TREEBANK_READERS]
    return parts if len(parts) > 1 and len({part.source for part in parts}) == 1 else []


def resolve_models(study: Study, requested: str | Sequence[str] | None = None) -> list[str]:
    """Return the `requested` model names with base models expanded, or all model names."""
    known_names = study.models.list_names()
    if not known_names:
        raise MorphDBError("The study has no models yet. Run `ingest MODEL`.")
    models = []
    for name in [requested] if isinstance(requested, str) else requested or known_names:
        if not (matches := [name] if name in known_names else expand_layers(study, name)):
            raise create_unknown_name_error("model", name, known_names)
        models += matches
    return list(dict.fromkeys(models))


def expand_layers(study: Study, name: str) -> list[str]:
    """Return `[name]` if that model exists, and otherwise the layers of the base model `name`."""
    if study.models.find(name):
        return [name]
    return [model.name for model in study.models.list_records() if model.base_model == name]


def resolve_language(study: Study, model: str, requested: str | None) -> str:
    """Return the code of the `requested` language of `model`, or of its only language."""
    languages = study.models.list_languages(model)
    description = f"Model {model!r} is studied in {', '.join(languages)}"
    if not requested and len(languages) > 1:
        raise MorphDBError(f"{description}. Select one with --language.")
    language = normalize_language_code(requested) if requested else languages[0]
    if language not in languages:
        raise MorphDBError(f"{description}, not in {language!r}. Change --language.")
    return language


def build_leaderboard_query(
    study: Study,
    language: str | None,
    dataset: str | None,
    metric: str = ANALOGY.name,
    *,
    by_test_set: bool = False,
) -> str:
    """Return the query for the leaderboard of `language` and `dataset`. Raise if it is empty.

    With `by_test_set`, each value of `test_set` has the rows of all models that it can compare.
    """
    ranking = get_metric(metric)
    resolve_models(study)  # raises if the study has no model
    keys = study.store.fetch_frame(f"SELECT language, {ranking.dataset_column} FROM {ranking.view}")
    if keys.is_empty():
        others = [other for other in METRICS_BY_NAME.values() if other is not ranking]
        hints = (
            f" It has a ranking for `--metric {other.name}`."
            for other in others
            if study.store.fetch_value(f"SELECT true FROM {other.view} LIMIT 1")
        )
        raise MorphDBError(
            f"No model can be ranked yet: {ranking.requirement}; `status` lists the study's "
            f"inputs.{''.join(hints)}"
        )
    conditions = ["true"]
    values = language and normalize_language_code(language), dataset
    for column, value in zip(keys.columns, values, strict=True):
        if value and value not in keys[column]:
            label = f"ranked {column.replace('_', ' ')}"
            raise create_unknown_name_error(label, value, keys[column])
        if value:
            keys = keys.filter(**{column: value})
            conditions.append(f"{column} = {quote_literal(value)}")
    rows = ranking.view
    if by_test_set:
        rows = (
            f"(FROM {rows} WHERE test_set IS NULL OR {ranking.score_column} IS NULL UNION ALL BY "
            f"NAME SELECT * EXCLUDE (is_trained) FROM {ranking.held_out_view} "
            f"WHERE {ranking.score_column} IS NOT NULL)"
        )
    models = [model.name for model in study.models.list_records() if model.is_input_embedding]
    return (
        f"SELECT *, NOT is_baseline AND model IN [{', '.join(map(quote_literal, models))}] "
        f"AS is_input_embedding FROM {rows} WHERE {' AND '.join(conditions)}"
    )


def resolve_relation(requested: str, known_relations: Sequence[str]) -> str:
    """Return the relation that `requested` names: `ed` matches `-ed`, and `I01` a BATS relation."""
    lowercase = requested.lower()
    predicates = [  # in order of precedence
        lambda name: name == requested,
        lambda name: name.lower() == lowercase,
        lambda name: name.lower() in (f"-{lowercase}", f"{lowercase}-"),
        lambda name: name.lower().startswith(f"{lowercase} "),
    ]
    for predicate in predicates:
        matches = list(filter(predicate, dict.fromkeys(known_relations)))
        if len(matches) > 1:
            options = " or ".join(f"--affix={name}" for name in matches)
            raise MorphDBError(f"The affix {requested!r} is ambiguous. Pass {options}.")
        if matches:
            return matches[0]
    raise create_unknown_name_error("affix", requested, known_relations)
