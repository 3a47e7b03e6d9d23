"""What a running analysis reads: the study, and the data that its batch of jobs shares."""

from collections.abc import Sequence
from functools import cache, lru_cache, partial

from morphdb.pipeline.evaluation_data import EvaluationData
from morphdb.pipeline.jobs import Job, ModelPairSetScope, ModelScope
from morphdb.pipeline.stored_model import StoredModel, load_vocabulary_words
from morphdb.storage.pairs import StoredPairSet
from morphdb.storage.study import Study


class AnalysisContext:
    """Caches one model, one vocabulary and the pair sets of the current batch's languages."""

    def __init__(self, study: Study) -> None:
        self.study, self.store, self.progress = study, study.store, study.progress
        self.seed = study.settings.seed
        self.load_model = lru_cache(1)(partial(StoredModel, study))  # (name, language)
        self.load_vocabulary = lru_cache(1)(partial(load_vocabulary_words, study))  # (language)
        self.load_pair_set = cache(partial(StoredPairSet, study.store))  # (language, name)
        self._languages: set[str | None] = set()
        self._pair_set_names: list[str] = []
        self._evaluation_data: EvaluationData | None = None

    def start_batch(self, jobs: Sequence[Job]) -> None:
        """Release the previous batch's data, and record which pair sets `jobs` refer to."""
        scopes = [job.scope for job in jobs]
        languages = {getattr(scope, "language", None) for scope in scopes}
        if languages != self._languages:
            self.load_pair_set.cache_clear()
        names = {scope.pair_set for scope in scopes if isinstance(scope, ModelPairSetScope)}
        self._languages, self._pair_set_names = languages, sorted(names)
        self._evaluation_data = None

    def load_evaluation_data(self, scope: ModelScope) -> EvaluationData:
        """Return the model of a per-model batch, matched with all of that batch's pair sets."""
        if self._evaluation_data is None:
            self.progress.step(f"{scope.model}: matching words", 0, None)
            self._evaluation_data = EvaluationData.from_model(
                self.load_model(scope.model, scope.language),
                self.load_vocabulary(scope.language),
                {name: self.load_pair_set(scope.language, name) for name in self._pair_set_names},
            )
            if self._evaluation_data.warning:
                self.progress.say(self._evaluation_data.warning)
        return self._evaluation_data
