"""An open study: the store, the settings and one repository for each kind of content."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from functools import cached_property

from morphdb.models.encoder import Encoder
from morphdb.models.encoders.registry import open_encoder
from morphdb.progress import Progress
from morphdb.settings import Settings
from morphdb.storage.datasets import DatasetRepository
from morphdb.storage.languages import LanguageRepository
from morphdb.storage.models import ModelRecord, ModelRepository
from morphdb.storage.results import ResultRepository
from morphdb.storage.store import Store


class Study:
    """`encoders` holds the encoders that exist only in this process, by model fingerprint."""

    def __init__(
        self, store: Store, progress: Progress, encoders: dict[str, Encoder] | None = None
    ) -> None:
        self.store, self.progress = store, progress
        self.encoders = {} if encoders is None else encoders
        self.device: str | None = None  # where encoders run; None selects the best device
        self.models = ModelRepository(store)
        self.datasets = DatasetRepository(store)
        self.languages = LanguageRepository(store)
        self.results = ResultRepository(store)

    @cached_property
    def settings(self) -> Settings:
        return self.store.fetch_rows(Settings, "SELECT * EXCLUDE (queued_models) FROM settings")[0]

    def save_settings(self, settings: Settings) -> None:
        self.store.update_rows("settings", {}, **asdict(settings))
        self.settings = settings

    def list_queued_models(self) -> list[str]:
        """Return the starter models that an interrupted ingest has not loaded yet."""
        return self.store.fetch_value("SELECT queued_models FROM settings")

    def save_queued_models(self, sources: Sequence[str]) -> None:
        self.store.update_rows("settings", {}, queued_models=list(sources))

    def open_encoder(self, model: ModelRecord) -> Encoder:
        """Return the encoder of `model`, which must have one."""
        if not (encoder := self.encoders.get(model.fingerprint)):
            spec = self.models.load_metadata(model.name).encoder
            assert spec is not None
            encoder = open_encoder(spec)
        encoder.device = self.device
        return encoder

    @contextmanager
    def open_reader(self) -> Iterator[Study]:
        """Yield the committed study on a second connection, for reading while this one writes."""
        with self.store.open_second_connection() as store:
            yield Study(store, self.progress, self.encoders)
