"""The `export` command: writing a model, dataset, table or view to a file."""

from pathlib import Path

from morphdb.commands.names import ResolvedName
from morphdb.commands.sources import list_source_paths
from morphdb.commands.table_writers import write_table_file
from morphdb.errors import MorphDBError
from morphdb.models.embedding import Embedding
from morphdb.storage.dataset_kinds import DATASET_KINDS
from morphdb.storage.store import quote_identifier
from morphdb.storage.study import Study
from morphdb.storage.user_query import run_query


def validate_output_path(study: Study, study_path: Path, output_path: Path) -> None:
    """Raise if writing `output_path` would overwrite the study or one of its input files."""
    if not output_path.exists():
        return
    target = output_path.resolve()
    for path in [study_path, *map(Path, list_source_paths(study))]:
        source = path.resolve()
        # A source may be a directory that contains the target, or a member of the target archive.
        if target.is_relative_to(source) or (target.is_file() and source.is_relative_to(target)):
            raise MorphDBError(
                f"{output_path} is the study or one of its inputs. Choose another output path."
            )


def export_named(study: Study, target: ResolvedName, output_path: Path, format: str | None) -> None:
    if target.kind == "model":
        _export_model(study, target.name, output_path, format)
        return
    query, params = f"FROM {quote_identifier(target.name)}", []
    if kind := DATASET_KINDS.get(target.kind):
        query, params = kind.export_query, [target.language, target.name]
    with run_query(study.store, query, params) as result:
        write_table_file(result, output_path, format)


def load_embedding(study: Study, name: str) -> Embedding:
    """Return the model `name` in memory, with its training data and untrained baseline."""
    from morphdb.commands.portable_metadata import load_portable_metadata
    from morphdb.storage.vectors import VectorTable

    model, table = study.models.get(name), VectorTable(study.store, name)
    metadata = load_portable_metadata(study, model, may_run_layers=False)
    words, matrix = table.load_words(), table.load_matrix(model.n_words, model.dim)
    return Embedding.from_metadata(words.to_list(), matrix, metadata)


def _export_model(study: Study, name: str, path: Path, format: str | None) -> None:
    from morphdb.commands.portable_metadata import load_portable_metadata
    from morphdb.models.export import write_vectors
    from morphdb.models.metadata_file import METADATA_SUFFIX
    from morphdb.storage.vectors import VectorTable

    model = study.models.get(name)
    metadata = load_portable_metadata(study, model)
    batches = VectorTable(study.store, name).iter_batches()
    write_vectors(
        path, batches, n_words=model.n_words, dim=model.dim, format=format, metadata=metadata
    )
    parts = {"training data": metadata.training_data, "untrained baseline": metadata.baseline}
    contents = " and ".join(label for label, part in parts.items() if part)
    if contents and (metadata_path := Path(f"{path}{METADATA_SUFFIX}")).exists():
        study.progress.say(
            f"Keep {metadata_path.name} next to {path.name}: it has the {contents} of {name}, "
            "and scores are too high without it. A .parquet export embeds this and any subwords."
        )
