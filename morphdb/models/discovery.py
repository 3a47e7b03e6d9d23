"""Resolution of a model argument to a `ModelSource`, without reading the model's vectors."""

import glob
from collections.abc import Sequence
from dataclasses import replace
from difflib import get_close_matches
from os import PathLike
from pathlib import Path, PurePath

from morphdb.compression import create_read_error, strip_compression_suffixes
from morphdb.datasets.downloads import GENSIM_MODELS
from morphdb.errors import MorphDBError
from morphdb.filesystem import compute_digest, compute_fingerprint
from morphdb.models import source_types
from morphdb.models.encoders.function import FunctionEncoder
from morphdb.models.encoders.registry import get_encoder_class
from morphdb.models.huggingface import layer_selection
from morphdb.models.huggingface.checkpoint import Checkpoint, LiveCheckpoint, is_checkpoint
from morphdb.models.huggingface.hub import HUB_SPEC, Repository
from morphdb.models.huggingface.live_model import parse_live_model
from morphdb.models.location import FileLocation, resolve_location
from morphdb.models.metadata import EncoderSpec
from morphdb.models.metadata_file import find_metadata_files
from morphdb.models.source import ModelSource

# Part of an encoder's fingerprint, so that one stored with a fixed vocabulary is read again.
OPEN_VOCABULARY_TAG = "any word"
FASTTEXT_MAGIC = b"\xba\x16\x4f\x2f"


def find_models(
    spec: object,
    *,
    layers: str | Sequence[int | str] | None = None,
    contexts: str | PathLike[str] | None = None,
    language: str | None = None,
    dtype: object = None,
) -> dict[str, ModelSource]:
    """Return the sources for `spec`, keyed by model name suffix: "", "@6" or "@6+context".

    `language` selects the encoding of a `contexts` corpus that is not saved as Unicode. `dtype` is
    the precision in which `layers` run.
    """
    if layers is None and contexts is not None:
        raise MorphDBError("--contexts requires --layers, as in --layers 6 --contexts CORPUS.")
    dtype = layer_selection.parse_dtype(dtype)
    if layers is None and dtype != layer_selection.DTYPES[0]:
        raise MorphDBError(f"--dtype requires --layers, as in --layers 6 --dtype {dtype}.")
    model = find_model(spec)
    if layers is None:
        return {"": model}
    if not isinstance(model, source_types.CheckpointSource):
        raise MorphDBError(
            "--layers requires a transformer, as hf:ORG/NAME, a checkpoint directory or "
            f"(model, tokenizer); got {model.source if model.name else 'a model in memory'}."
        )
    layer_selection.require_torch()
    checkpoint = model.checkpoint or Checkpoint.from_source(model.source)
    names = layer_selection.select_layers(layers, checkpoint, in_context=contexts is not None)
    options = layer_selection.create_layer_options(checkpoint, contexts, language, dtype)
    suffix = "+context" if contexts else ""
    return {
        f"@{layer}{suffix}": replace(
            _create_layer_source(model, checkpoint, layer, options), has_notes=layer == names[0]
        )
        for layer in names
    }


def resolve_stored_source(source: str, encoder_spec: EncoderSpec | None) -> ModelSource:
    """Return the current source of a stored model. A hub model keeps its commit, offline."""
    model = find_model(source)
    if not (encoder_spec and get_encoder_class(encoder_spec.kind).has_checkpoint):
        return model
    is_on_hub, stored = source.startswith("hf:"), encoder_spec.options
    checkpoint = Checkpoint.from_options(stored) if is_on_hub else Checkpoint.from_source(source)
    if get_encoder_class(encoder_spec.kind).is_input_embedding:
        return _create_checkpoint_source(model.name, source, checkpoint) if is_on_hub else model
    corpus, language = stored.get("contexts"), stored.get("language")
    dtype = layer_selection.parse_dtype(stored.get("dtype"))
    options = layer_selection.create_layer_options(checkpoint, corpus, language, dtype)
    return _create_layer_source(model, checkpoint, encoder_spec.output, options)


def find_model(spec: object) -> ModelSource:
    """Return the source for a path, `hf:ORG/NAME`, a gensim-data name, `KeyedVectors`,
    (words, matrix), transformers' (model, tokenizer), or a function from words to a matrix."""
    if live_model := parse_live_model(spec):
        return _create_checkpoint_source("", "memory", LiveCheckpoint.from_model(live_model))
    if callable(spec):
        return source_types.FunctionSource("", "memory", "", encoder=FunctionEncoder(spec))
    if not isinstance(spec, str | PathLike):
        from morphdb.models.formats.memory import convert_to_embedding, hash_embedding

        embedding = convert_to_embedding(spec, "The model")
        fingerprint = hash_embedding(embedding)
        return source_types.MemorySource("", "memory", fingerprint, embedding=embedding)
    if isinstance(spec, str) and spec.startswith("hf:"):
        return _create_checkpoint_source(Repository.from_spec(spec).name, spec, None)
    if spec == "":
        raise MorphDBError("The model path is empty. Pass a file, a directory or hf:ORG/NAME.")
    try:
        path = Path(spec).expanduser()
        # A symbolic link is not resolved: in a download cache, its target has no name or suffix.
        path = path.resolve() if path.name in ("", "..") else path.parent.resolve() / path.name
        if location := resolve_location(path):
            return _create_local_source(location)
        if isinstance(spec, str) and spec in GENSIM_MODELS:
            return source_types.FileSource(name=spec, source=spec, fingerprint=spec, location=None)
        raise _create_not_found_error(str(spec), path)
    except (OSError, ValueError, RuntimeError) as error:
        raise create_read_error(spec, error) from error


def _create_checkpoint_source(name: str, source: str, checkpoint: Checkpoint | None) -> ModelSource:
    version = checkpoint.pin if checkpoint and not checkpoint.repository else source
    fingerprint = f"{version} {OPEN_VOCABULARY_TAG}"
    return source_types.CheckpointSource(name, source, fingerprint, checkpoint=checkpoint)


def _create_layer_source(
    model: ModelSource, checkpoint: Checkpoint, layer: str, options: dict[str, str]
) -> source_types.LayerSource:
    # The fingerprint covers the corpus path, so that a moved corpus is read from its new path.
    corpus = options.get("contexts") and (options["contexts"], options["contexts_pin"])
    dtypes = [options["dtype"]] if "dtype" in options else []  # the default has no entry
    fingerprint = compute_digest(model.fingerprint, layer, corpus, *dtypes)
    return source_types.LayerSource(
        model.name,
        model.source,
        fingerprint,
        checkpoint=checkpoint,
        layer=layer,
        layer_options=options,
    )


def _create_local_source(location: FileLocation) -> ModelSource:
    path = location.path
    if path.is_dir() and is_checkpoint(path):
        return _create_checkpoint_source(path.name, str(path), Checkpoint.from_source(str(path)))
    if path.is_dir():
        name, fingerprint = path.name, compute_fingerprint(path)
    elif path.is_file():
        name = strip_compression_suffixes(PurePath(str(location))).stem
        fingerprint = _compute_file_fingerprint(location)
    else:
        raise MorphDBError(f"{path} is a pipe or a device. Save the model to a file first.")
    return source_types.FileSource(name, str(location), fingerprint, location=location)


def _compute_file_fingerprint(location: FileLocation) -> str:
    """Return the fingerprint of a vector file, its gensim arrays and its metadata files."""
    path = location.path
    array_paths = sorted(path.parent.glob(f"{glob.escape(path.name)}.*.np[yz]"))
    parts = [compute_fingerprint(file_path) for file_path in (path, *array_paths)]
    parts += sorted({compute_fingerprint(file.path) for file in find_metadata_files(location)})
    parts.append(location.member or "")
    with path.open("rb") as stream:
        if stream.read(len(FASTTEXT_MAGIC)) == FASTTEXT_MAGIC:
            parts.append(OPEN_VOCABULARY_TAG)
    return " ".join(parts).strip()


def _create_not_found_error(spec: str, path: Path) -> MorphDBError:
    if "://" in spec:
        return MorphDBError(
            f"{spec} is a URL. Download the file and pass its path, or pass a Hugging Face model "
            "as hf:ORG/NAME."
        )
    similar_names = get_close_matches(path.name, [file.name for file in path.parent.glob("*")])
    suggestions = [str(Path(spec).parent / name) for name in similar_names]
    suggestions += get_close_matches(spec, GENSIM_MODELS)
    if not path.parent.exists() and "/" in spec and HUB_SPEC.fullmatch(f"hf:{spec}"):
        suggestions.append(f"hf:{spec}")
    hint = "A model is a path, hf:ORG/NAME or a gensim-data name such as glove-wiki-gigaword-50."
    if suggestions:
        hint = f"Did you mean {', '.join(suggestions)}?"
    return MorphDBError(f"There is no file, directory or gensim-data model {spec!r}. {hint}")
