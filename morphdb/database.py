"""The public API. Methods import their dependencies lazily, to keep startup time low."""

from __future__ import annotations  # so that `inspect.signature` needs no slow import

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from morphdb.datasets.language_codes import normalize_language_code
from morphdb.models.embedding import Embedding
from morphdb.models.encoder import Encoder
from morphdb.progress import Progress

if TYPE_CHECKING:
    import altair as alt
    import polars as pl

    from morphdb.storage.study import Study

type AnyPath = str | os.PathLike[str]
type DatasetSpecs = AnyPath | Sequence[AnyPath] | Mapping[str, AnyPath | pl.DataFrame]
DEFAULT_PATH = "morphdb.duckdb"


class Database:
    """One study, in one DuckDB file. The file is open only while a method runs.

    `device` is the torch device on which layers run. The default is the best available one.
    """

    def __init__(
        self,
        path: AnyPath | None = None,
        *,
        progress: Progress | None = None,
        device: str | None = None,
    ) -> None:
        self.path = _expand_path(path or os.environ.get("MORPHDB_DB") or DEFAULT_PATH).absolute()
        if not isinstance(progress, Progress | None):
            raise TypeError(f"progress must be a morphdb.Progress; got {type(progress).__name__}.")
        self.progress = progress or Progress()
        self.device = device
        self._encoders: dict[str, Encoder] = {}  # of Python objects, by model fingerprint

    def __repr__(self) -> str:
        return f"Database({str(self.path)!r})"

    def ingest(
        self,
        *models: AnyPath | Mapping[str, Any],
        paper: bool = False,
        language: str | None = None,
        limit: int | None = None,
        key_pattern: str | None = None,
        layers: str | int | Sequence[int | str] | None = None,
        contexts: AnyPath | None = None,
        device: str | None = None,
        dtype: str | None = None,
        allow_pickle: bool = False,
        vocabulary: AnyPath | Iterable[str] | None = None,
        affixes: AnyPath | Iterable[str] | None = None,
        rule: str | None = None,
        treebank: DatasetSpecs = (),
        probe: DatasetSpecs = (),
        pairs: DatasetSpecs = (),
        contrasts: DatasetSpecs = (),
        lexicons: DatasetSpecs = (),
        similarity: DatasetSpecs = (),
        solvers: str | Sequence[str] | None = None,
        ignore_case: bool | None = None,
        seed: int | None = None,
        pooling: str | None = None,
        replace: bool = False,
    ) -> pl.DataFrame:
        """Add inputs, compute the missing results, and return the view `model_summary`.

        A model is a path, a gensim-data name, `hf:ORG/NAME`, or `{name: value}` where the value
        may also be a `KeyedVectors`, `(words, matrix)`, a transformers `(model, tokenizer)` or a
        function from words to a matrix. An omitted option keeps its stored value.
        """
        from morphdb.commands.ingest import ingest_inputs
        from morphdb.commands.pending_models import import_pending_models
        from morphdb.commands.request import PAPER_MODELS, IngestRequest, find_requested_datasets

        if paper:
            from morphdb.datasets.downloads import download_google_word_list

            models = (*PAPER_MODELS, *models)
            language, rule = language or "en", rule or "literal"
            if vocabulary is None:
                vocabulary = download_google_word_list(self.progress)
        solvers = [solvers] if isinstance(solvers, str) else solvers
        request = IngestRequest(
            models=list(models),
            datasets=find_requested_datasets(
                treebank=treebank,
                probe=probe,
                pairs=pairs,
                contrasts=contrasts,
                lexicon=lexicons,
                similarity=similarity,
            ),
            language=normalize_language_code(language) if language else None,
            rule=rule,
            vocabulary=vocabulary,
            affixes=affixes,
            settings={
                "solvers": solvers or None,
                "ignore_case": ignore_case,
                "seed": seed,
                "pooling": pooling,
            },
            limit=limit,
            key_pattern=key_pattern,
            layers=layers if isinstance(layers, Iterable | None) else [layers],
            contexts=None if contexts is None else os.fspath(contexts),
            dtype=dtype,
            allow_pickle=allow_pickle,
            replace=replace,
        )
        with _open_writable_study(self, device) as study:
            import_pending_models(study, self.path)
            ingest_inputs(study, request)
            return study.store.fetch_frame("FROM model_summary")

    def train(
        self,
        *corpora: AnyPath | Iterable[Sequence[Any]],
        name: str,
        language: str | None = None,
        replace: bool = False,
        **settings: Any,
    ) -> pl.DataFrame:
        """Train a model, add it to the study, and return its rows of `training_epochs`.

        `settings` are `method`, `max_tokens`, `tagged_tokens`, `dim`, `epochs`, `exact_softmax`
        and `seed`. The study is not locked until training has ended.
        """
        from morphdb.commands.train import train_and_store_model
        from morphdb.training.settings import TrainSettings

        return train_and_store_model(
            self.path,
            corpora,
            TrainSettings(**settings),
            name=name,
            language=language,
            replace=replace,
            progress=self.progress,
            encoders=self._encoders,
            device=_format_device(self.device),
        )

    def adapt(
        self,
        model: str,
        *,
        name: str,
        language: str | None = None,
        lexicons: str | Sequence[str] | None = None,
        pairs: str | Sequence[str] | None = None,
        replace: bool = False,
    ) -> pl.DataFrame:
        """Create the model `name` from `model`, and return its rows of the view `adaptations`.

        `lexicons` and `pairs` name the stored datasets to train on. The default is all of them.
        """
        from morphdb.commands.adapt import adapt_and_store_model
        from morphdb.commands.outdated_models import refresh_outdated_models
        from morphdb.storage.connection import require_study

        require_study(self.path)
        with _open_writable_study(self) as study:
            refresh_outdated_models(study)
            adapt_and_store_model(
                study,
                model,
                name=name,
                language=language,
                lexicons=lexicons,
                pair_sets=pairs,
                replace=replace,
            )
            return study.store.fetch_frame("FROM adaptations WHERE model = ?", name)

    def leaderboard(
        self,
        *,
        metric: str | None = None,
        language: str | None = None,
        pair_set: str | None = None,
        probe_set: str | None = None,
    ) -> pl.DataFrame:
        """Return the models' ranking by `metric`: rows of `leaderboard` or `probe_leaderboard`.

        `metric` is "analogy" or "probe". The default is "analogy", unless `probe_set` is given.
        """
        from morphdb.commands.names import build_leaderboard_query

        metric = metric or ("probe" if probe_set else "analogy")
        dataset = (probe_set or pair_set) if metric == "probe" else (pair_set or probe_set)
        with open_study(self) as study:
            query = build_leaderboard_query(study, language, dataset, metric)
            return study.store.fetch_frame(query)

    def sql(
        self, query: str, params: Sequence[Any] | Mapping[str, Any] | None = None
    ) -> pl.DataFrame:
        """Return the rows of a read-only query. `params` bind its `?` or `$name` placeholders."""
        from morphdb.storage.user_query import run_query

        with (
            open_study(self, for_query=True) as study,
            run_query(study.store, query, params) as rows,
        ):
            return rows.fetch_frame()

    def status(self) -> pl.DataFrame:
        """Return one row for each input: its size, its source, and what was skipped or repaired."""
        import polars as pl

        from morphdb.commands.pending_models import list_pending_models
        from morphdb.commands.status import get_status

        with open_study(self) as study:
            return pl.DataFrame(get_status(study, list_pending_models(self.path)))

    def analogy(
        self,
        a: str,
        b: str,
        c: str,
        *,
        models: str | Sequence[str] | None = None,
        language: str | None = None,
        top: int = 5,
    ) -> pl.DataFrame:
        """Return each model's `top` answers to `a : b :: c : ?` by 3CosAdd, with inputs flagged."""
        from morphdb.commands.nearest import solve_analogy

        with open_study(self) as study:
            return solve_analogy(study, (a, b, c), top=top, models=models, language=language)

    def neighbours(
        self,
        *words: str,
        models: str | Sequence[str] | None = None,
        language: str | None = None,
        top: int = 10,
    ) -> pl.DataFrame:
        """Return each model's `top` nearest words to each of `words`, with cosines and tags."""
        from morphdb.commands.nearest import find_neighbours

        with open_study(self) as study:
            return find_neighbours(study, words, top=top, models=models, language=language)

    def vectors(self, model: str) -> Embedding:
        """Return a stored model as `(words, matrix)`, unscaled and with its training metadata."""
        from morphdb.commands.export import load_embedding
        from morphdb.commands.names import resolve_name

        with open_study(self) as study:
            return load_embedding(study, resolve_name(study, model, ["model"]).name)

    def chart(
        self,
        kind: str = "distributions",
        *,
        metric: str | None = None,
        affix: str | Sequence[str] | None = None,
        models: str | Sequence[str] | None = None,
        language: str | None = None,
        pair_set: str | None = None,
        probe_set: str | None = None,
        lexicon: str | None = None,
        width: int | None = None,
        height: int | None = None,
        output: AnyPath | None = None,
    ) -> alt.TopLevelMixin:
        """Return an Altair chart. The suffix of `output` selects HTML, PNG, SVG, PDF or JSON.

        `width` and `height` are the size of each panel, in pixels. `metric` selects the
        score in the kinds `layers` and `leaderboard`; the default is "probe" if the study has one.
        """
        from morphdb.reporting.charts import make_chart, save_chart

        with open_study(self, output) as study:
            chart = make_chart(
                study,
                kind,
                models=models,
                language=language,
                width=width,
                height=height,
                affix=affix,
                pair_set=pair_set,
                probe_set=probe_set,
                lexicon=lexicon,
                metric=metric,
            )
        if output is not None:
            save_chart(chart, _expand_path(output))
        return chart

    def report(self, output: AnyPath = "report.html") -> Path:
        """Write the study as one self-contained HTML page, and return its path."""
        from morphdb.reporting.report import write_report

        with open_study(self, output) as study:
            write_report(study, _expand_path(output))
        return _expand_path(output)

    def reproduce(
        self, *, models: str | Sequence[str] | None = None, pair_set: str | None = None
    ) -> pl.DataFrame:
        """Return one row for each claim of the analogy paper and each model, with the outcome."""
        from morphdb.commands.reproduce import reproduce_paper

        with open_study(self) as study:
            return reproduce_paper(study, models=models, pair_set=pair_set)

    def export(
        self,
        name: str,
        output: AnyPath,
        *,
        format: str | None = None,
        kind: str | None = None,
        language: str | None = None,
    ) -> Path:
        """Write a model, dataset, table or view to `output`, and return that path."""
        from morphdb.commands.export import export_named
        from morphdb.commands.names import EXPORT_KINDS, resolve_name

        with open_study(self, output) as study:
            target = resolve_name(study, name, EXPORT_KINDS, kind=kind, language=language)
            export_named(study, target, _expand_path(output), format)
        return _expand_path(output)

    def remove(self, name: str, *, kind: str | None = None, language: str | None = None) -> None:
        """Delete a model or dataset with its results, and rewrite the file without their data.

        A treebank's name denotes all its datasets, unless `kind` selects one. With `language`, a
        model remains in its other languages.
        """
        from morphdb.commands.remove import remove_input
        from morphdb.storage.connection import open_for_rewrite
        from morphdb.storage.study import Study

        with open_for_rewrite(self.path, self.progress) as store:
            study = Study(store, self.progress, self._encoders)
            study.device = _format_device(self.device)
            remove_input(study, name, kind=kind, language=language)
        scope = f" from {language}" if language else ""
        self.progress.say(f"Removed {name}{scope}, with its results.")


@contextmanager
def open_study(
    database: Database, output: AnyPath | None = None, *, for_query: bool = False
) -> Iterator[Study]:
    """Yield the study read-only. Raise if writing `output` would overwrite it or an input."""
    from morphdb.commands.session import read_study

    path = database.path
    with read_study(path, database.progress, database._encoders, for_query=for_query) as study:
        study.device = _format_device(database.device)
        if output is not None:
            from morphdb.commands.export import validate_output_path

            validate_output_path(study, path, _expand_path(output))
        if not for_query:
            from morphdb.commands.outdated_models import warn_about_outdated_models

            warn_about_outdated_models(study)
        yield study


@contextmanager
def _open_writable_study(database: Database, device: str | None = None) -> Iterator[Study]:
    from morphdb.storage.connection import open_for_write
    from morphdb.storage.study import Study

    with open_for_write(database.path, database.progress) as store:
        study = Study(store, database.progress, database._encoders)
        study.device = _format_device(device or database.device)
        yield study


def _format_device(device: object) -> str | None:
    """Return the name of a string or `torch.device`, or None for the best available device."""
    return None if device in (None, "auto") else str(device)


def _expand_path(path: AnyPath) -> Path:
    return Path(path).expanduser()
