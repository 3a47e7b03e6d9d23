"""The stored models: their records, metadata and languages."""

import json
from dataclasses import asdict, dataclass, replace
from hashlib import sha256
from typing import TYPE_CHECKING, Any

from morphdb.filesystem import compute_digest
from morphdb.models.encoder import Encoder
from morphdb.models.encoders.registry import get_encoder_class
from morphdb.models.metadata import EncoderSpec, ModelMetadata, TrainingData
from morphdb.storage.baselines import BaselineRepository
from morphdb.storage.dataset_kinds import LEXICONS, PAIR_SETS
from morphdb.storage.datasets import DatasetRepository
from morphdb.storage.store import Store
from morphdb.training.settings import TrainSettings

if TYPE_CHECKING:
    import polars as pl

    from morphdb.models.source import ModelReader

OUTDATED_NOTE = (
    "The vectors are unverified: they come from an earlier morphdb, which encoded some tokenizers, "
    "decoders and quantised checkpoints incorrectly."
)
MISSING_BASELINE_NOTE = (
    "It is not ranked: an earlier morphdb adapted it without an untrained baseline, so its score "
    "can't be separated from the spelling features that `adapt` adds. `ingest` adds the baseline "
    "if the study has the same parent and datasets; otherwise adapt the parent again."
)
NGRAM_KINDS = "fasttext", "subwords"  # the spelling control replaces their untrained baseline
MODEL_TABLES = (
    *("embeddings", "encoded_words", "encoder_states", "aliases", "skipped_words"),
    *("tagged_words", "shown_pairs", "training_epochs", "stored_models"),
)


@dataclass(frozen=True, kw_only=True)
class AdaptSettings:
    """The arguments of an `adapt` command: the names of the datasets that it trained on."""

    language: str
    lexicons: list[str]
    pair_sets: list[str]
    seed: int


@dataclass(frozen=True, kw_only=True)
class ModelProvenance:
    """The part of a model's record that the command which adds the model provides."""

    name: str
    base_model: str  # `name` without its layer suffix
    source: str  # a path, a hub name, or a description that is displayed and never parsed
    fingerprint: str
    row_limit: int | None = None
    key_pattern: str | None = None
    corpora: list[str] | None = None
    training_settings: TrainSettings | None = None
    adaptation_settings: AdaptSettings | None = None
    parent_digest: str | None = None


@dataclass(frozen=True, kw_only=True)
class ModelRecord(ModelProvenance):
    """A row of `stored_models`, whose comments describe the fields."""

    n_words: int
    n_own_words: int
    dim: int
    notes: list[str]
    ordinal: int
    parent: str | None
    layer: str | None
    revision: str | None
    recipe: str | None
    encoder_id: str | None
    encoder_spec: EncoderSpec | None  # without its state, which may be large
    untrained_baseline: str | None
    is_standardized: bool = False  # a numbered layer, or its export

    @classmethod
    def from_columns(
        cls, *, model: str, encoder: str | None, twin: str | None, **columns: Any
    ) -> ModelRecord:
        if spec := columns["encoder_spec"] and EncoderSpec(**json.loads(columns["encoder_spec"])):
            columns["encoder_spec"] = spec
            if spec.twin and spec.kind in NGRAM_KINDS:  # stored by an earlier morphdb
                columns["encoder_spec"], twin = replace(spec, twin=None), None
        is_standardized = columns.get("is_standardized") or (spec and spec.standardise)
        columns["is_standardized"] = bool(is_standardized)
        if columns["training_settings"]:
            columns["training_settings"] = TrainSettings(**columns["training_settings"])
        if columns["adaptation_settings"]:
            columns["adaptation_settings"] = AdaptSettings(**columns["adaptation_settings"])
        return cls(name=model, encoder_id=encoder, untrained_baseline=twin, **columns)

    @property
    def digest(self) -> str:
        """A hash that changes whenever the model gives any word another vector."""
        options = self.row_limit, self.key_pattern, self.revision, self.encoder_id
        return compute_digest(self.name, self.fingerprint, *options)

    @property
    def encoder_class(self) -> type[Encoder] | None:
        return get_encoder_class(self.encoder_spec.kind) if self.encoder_spec else None

    @property
    def has_word_list(self) -> bool:
        """Whether the model's own rows are a language's words, and not a tokenizer's tokens."""
        return self.encoder_class is None or self.encoder_class.has_word_list

    @property
    def is_input_embedding(self) -> bool:
        """Whether the model is a transformer's input embeddings, without its layers."""
        return bool(self.encoder_class and self.encoder_class.is_input_embedding)

    @property
    def reads_context(self) -> bool:
        """Whether the model is a numbered layer, which encodes a word within its sentence."""
        is_numbered = self.encoder_spec and self.encoder_spec.output.isdecimal()
        return bool(is_numbered and self.encoder_class and self.encoder_class.reads_context)

    @property
    def has_stored_baseline(self) -> bool:
        """Whether the untrained baseline has a state of its own, and is not an encoder output."""
        return bool(self.untrained_baseline and not (self.encoder_spec and self.encoder_spec.twin))

    @property
    def lacks_required_baseline(self) -> bool:
        """Whether the model was adapted by a morphdb that stored no untrained baseline for it."""
        return bool(self.parent and not self.untrained_baseline)

    @property
    def is_outdated(self) -> bool:
        """Whether an earlier version of the model's encoder computed the stored vectors."""
        if not (self.encoder_spec and self.encoder_class):
            return False
        return self.encoder_spec.options.get("version", 1) < self.encoder_class.version


def compute_adapted_fingerprint(store: Store, parent: ModelRecord, settings: AdaptSettings) -> str:
    """Return the fingerprint of the model that `adapt` creates from `parent` with `settings`."""
    datasets = DatasetRepository(store)
    records = [datasets.find(LEXICONS, settings.language, name) for name in settings.lexicons]
    records += [datasets.find(PAIR_SETS, settings.language, name) for name in settings.pair_sets]
    digests = [record and record.digest for record in records]
    return compute_digest(parent.digest, settings.language, digests, settings.seed)


def _add_version(spec: EncoderSpec) -> EncoderSpec:
    """Return `spec` with its encoder's version among the options. Version 1 is left implicit."""
    version = get_encoder_class(spec.kind).version
    return replace(spec, options={**spec.options, "version": version}) if version > 1 else spec


class ModelRepository:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.baselines = BaselineRepository(store)

    def find(self, name: str) -> ModelRecord | None:
        query = "FROM stored_models WHERE model = ?"
        return self._store.fetch_row(ModelRecord.from_columns, query, name)

    def get(self, name: str) -> ModelRecord:
        if record := self.find(name):
            return record
        raise KeyError(name)

    def find_parent(self, record: ModelRecord) -> ModelRecord | None:
        """Return the parent of an adapted model, if the study still has that parent unchanged."""
        parent = self.find(record.parent) if record.parent else None
        return parent if parent and parent.digest == record.parent_digest else None

    def list_records(self, language: str | None = None) -> list[ModelRecord]:
        """Return the models of `language`, or all models, in the order of their addition."""
        query = (
            "FROM stored_models WHERE model IN (SELECT model FROM model_languages "
            "WHERE language = coalesce(?, language)) ORDER BY ordinal"
        )
        return self._store.fetch_rows(ModelRecord.from_columns, query, language)

    def list_names(self, language: str | None = None) -> list[str]:
        return [record.name for record in self.list_records(language)]

    def list_languages(self, name: str) -> list[str]:
        query = "SELECT language FROM model_languages WHERE model = ? ORDER BY 1"
        return self._store.fetch_column(query, name)

    def add_language(self, name: str, language: str) -> None:
        if language not in self.list_languages(name):
            self._store.insert_row("model_languages", model=name, language=language)

    def save(self, provenance: ModelProvenance, reader: ModelReader) -> ModelRecord:
        """Store the model that `reader` yields. It replaces a model of the same name, if any."""
        import polars as pl

        from morphdb.storage.vectors import VectorTable

        store, name = self._store, provenance.name
        if replaced := self.find(name):
            store.delete_rows(*MODEL_TABLES, model=name)
            # The encoder's outputs were deleted with the model, so they must be computed again.
            store.delete_rows("runs", task="words", dataset=replaced.encoder_id)
        n_words, dim = VectorTable(store, name).write_rows(reader)
        metadata, columns = reader.metadata, asdict(provenance)
        columns |= {"model": columns.pop("name"), "notes": list(reader.notes), "dim": dim}
        for field in "parent", "layer", "revision", "recipe":
            columns[field] = getattr(metadata, field)
        if metadata.is_standardized:
            columns["is_standardized"] = True
        if metadata.encoder:
            columns |= self._save_encoder(provenance, metadata.encoder)
        next_ordinal = store.fetch_value("SELECT coalesce(max(ordinal) + 1, 0) FROM stored_models")
        columns["ordinal"] = replaced.ordinal if replaced else next_ordinal
        store.insert_row("stored_models", n_words=n_words, n_own_words=n_words, **columns)
        words = sorted(metadata.training_data.tagged_words)
        pairs = sorted(metadata.training_data.pairs)
        store.append_rows("tagged_words", pl.DataFrame({"word": words}), model=name)
        pair_rows = pl.DataFrame(pairs, ["root", "derived"], orient="row")
        store.append_rows("shown_pairs", pair_rows, model=name)
        if metadata.baseline:
            self.baselines.save_state(name, metadata.baseline)
        self.baselines.delete_unused()
        return self.get(name)

    def delete_ngram_baselines(self) -> None:
        """Delete the untrained baselines that an earlier morphdb stored for n-gram models."""
        stored = self._store.fetch_column("SELECT model FROM stored_models WHERE twin IS NOT NULL")
        for record in map(self.get, stored):
            if record.encoder_spec and not record.untrained_baseline:
                spec, where = json.dumps(asdict(record.encoder_spec)), {"model": record.name}
                self._store.update_rows("stored_models", where, encoder_spec=spec, twin=None)
                self.baselines.delete_unused()

    def update_source(self, record: ModelRecord, source: str) -> None:
        """Set `source` for the model of `record`, and for its other layers."""
        where = {"source": record.source, "fingerprint": record.fingerprint}
        self._store.update_rows("stored_models", where, source=source)

    def update_encoder_version(self, record: ModelRecord) -> None:
        """Record that the current version of the model's encoder reproduces its stored vectors."""
        assert record.encoder_spec is not None
        spec = json.dumps(asdict(_add_version(record.encoder_spec)))
        self._store.update_rows("stored_models", {"model": record.name}, encoder_spec=spec)

    def add_note(self, record: ModelRecord, note: str) -> None:
        self._store.update_rows(
            "stored_models", {"model": record.name}, notes=[*record.notes, note]
        )

    def delete(self, name: str, language: str | None = None) -> None:
        """Remove a model from `language` or from all languages. Without one left, delete it."""
        languages = language or self.list_languages(name)
        self._store.delete_rows("model_languages", model=name, language=languages)
        if not self.list_languages(name):
            self._store.delete_rows(*MODEL_TABLES, model=name)
            self.baselines.delete_unused()

    def load_training_data(self, name: str) -> TrainingData:
        words = self._store.fetch_column("SELECT word FROM tagged_words WHERE model = ?", name)
        query = "SELECT [root, derived] FROM shown_pairs WHERE model = ?"
        pairs = self._store.fetch_column(query, name)
        return TrainingData(frozenset(words), frozenset(map(tuple, pairs)))

    def load_metadata(self, name: str) -> ModelMetadata:
        """Return the model's metadata, including the states of its encoder and baseline."""
        record = self.get(name)
        state = self._store.fetch_value("SELECT state FROM encoder_states WHERE model = ?", name)
        return ModelMetadata(
            parent=record.parent,
            layer=record.layer,
            revision=record.revision,
            recipe=record.recipe,
            training_data=self.load_training_data(name),
            encoder=record.encoder_spec and replace(record.encoder_spec, state=state),
            baseline=self.baselines.load_state(record.untrained_baseline),
            is_standardized=record.is_standardized,
        )

    def load_aliases(self, name: str) -> pl.DataFrame:
        """Return `word, position` of the additional words that share a row of the model."""
        return self._store.fetch_frame("SELECT word, position FROM aliases WHERE model = ?", name)

    def load_skipped_words(self, name: str) -> pl.DataFrame:
        """Return `word, reason` of the source rows that were not stored."""
        query = "SELECT word, reason FROM skipped_words WHERE model = ?"
        return self._store.fetch_frame(query, name)

    def list_notes(self, name: str) -> list[str]:
        """Return one sentence for each kind of row that was repaired or skipped in the source."""
        skipped = self._store.fetch_column(
            "SELECT (reason, count(*), min(word)) FROM skipped_words WHERE model = ? "
            "GROUP BY reason ORDER BY reason",
            name,
        )
        sentences = (f"Skipped {n:,}: {reason}, such as {word!r}." for reason, n, word in skipped)
        record = self.get(name)
        notes = [*record.notes, *sentences, *([OUTDATED_NOTE] if record.is_outdated else [])]
        return [*notes, MISSING_BASELINE_NOTE] if record.lacks_required_baseline else notes

    def _save_encoder(self, provenance: ModelProvenance, spec: EncoderSpec) -> dict[str, Any]:
        """Store the encoder's state, and return the encoder's columns of `stored_models`."""
        if spec.state:
            self._store.insert_row("encoder_states", model=provenance.name, state=spec.state)
        if spec.kind in NGRAM_KINDS:  # an export from a release names an untrained baseline
            spec = replace(spec, twin=None)
        spec, is_persistent = _add_version(spec), get_encoder_class(spec.kind).is_persistent
        content = sha256(spec.state or b"").hexdigest() if is_persistent else provenance.fingerprint
        options = json.dumps(spec.options, sort_keys=True)
        encoder_id = compute_digest(spec.kind, options, content)[:20]
        return {
            "encoder": encoder_id,
            "encoder_spec": json.dumps(asdict(replace(spec, state=None))),
            "twin": spec.twin and f"{spec.twin} of {encoder_id}",
        }
