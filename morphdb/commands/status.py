"""The `status` command: a study's inputs with their notes, its rebuild script and its settings."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from morphdb.commands.rebuild import build_rebuild_commands, get_encoder_option
from morphdb.storage.dataset_kinds import DATASET_KINDS, LEXICONS, PROBE_SETS
from morphdb.storage.scripts import load_query
from morphdb.storage.study import Study


@dataclass(frozen=True, kw_only=True)
class InputStatus:
    kind: str
    name: str
    language: str | None = None
    size: str | None = None
    source: str | None = None
    notes: list[str] = field(default_factory=list)


def build_input_query() -> str:
    """Return one query for the fields of `InputStatus`, with a row for each input and language."""
    queries = [load_query("model_and_vocabulary_status")]
    for index, kind in enumerate(DATASET_KINDS.values(), 2):
        name = f"input.{kind.name_column}"
        size_query = kind.size_query.replace("$1", "input.language").replace("$2", name)
        queries.append(
            f"SELECT '{kind.name}', {name}, language,\n    ({size_query}),\n"
            f"    source, notes, {index}e6\nFROM {kind.table} AS input\n"
        )
    union = "UNION ALL\n".join(queries)
    return f"SELECT * EXCLUDE (ordinal) FROM (\n{union})\nORDER BY ordinal, language, name"


def list_input_statuses(study: Study) -> list[InputStatus]:
    """Return a row for each input and language. The notes include the warnings of analyses."""
    statuses = study.store.fetch_rows(InputStatus, build_input_query())
    for status in statuses:
        runs = []
        if status.kind == "model":
            status.notes.extend(study.models.list_notes(status.name))
            runs = study.results.list_runs(language=status.language, model=status.name)
            model = study.models.get(status.name)
            if model.encoder_id:
                runs += study.results.list_runs(dataset=model.encoder_id)
            if dtype := get_encoder_option(model, "dtype"):
                status.notes.append(f"Computed in {dtype}.")
        elif status.kind == LEXICONS.name:
            runs = study.results.list_runs(
                language=status.language, model=None, lexicon=status.name
            )
        elif status.kind == PROBE_SETS.name:
            runs = study.results.list_runs(
                language=status.language, model=None, dataset=status.name
            )
        status.notes.extend(sorted({run.warning for run in runs if run.warning}))
    return statuses


def get_status(study: Study, pending_directories: Sequence[Path] = ()) -> list[InputStatus]:
    """Return the inputs' rows, then a row for the rebuild script and a row for the settings."""
    settings = study.settings
    case = "ignored" if settings.ignore_case else "exact"
    notes = [
        f"Solvers: {', '.join(settings.solvers)}. Case: {case}. Seed: {settings.seed}. "
        f"Pooling: {settings.pooling}."
    ]
    if queued_models := study.list_queued_models():
        notes.append(f"`ingest` has yet to load {', '.join(queued_models)}.")
    for directory in pending_directories:
        notes.append(f"`ingest` has yet to import the trained model in {directory}.")
    return [
        *list_input_statuses(study),
        InputStatus(kind="commands", name="commands", notes=build_rebuild_commands(study)),
        InputStatus(kind="settings", name="settings", notes=notes),
    ]
