"""Resolution of a chart's options to models, a language, a dataset and relations."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from morphdb.commands.leaderboard_metrics import get_metric
from morphdb.commands.names import resolve_models, resolve_relation
from morphdb.datasets.language_codes import normalize_language_code
from morphdb.errors import MorphDBError, create_unknown_name_error
from morphdb.formatting import format_list
from morphdb.reporting.labels import load_model_labels
from morphdb.reporting.leaderboard_notes import list_dataset_notes
from morphdb.reporting.palette import ModelStyle, get_model_styles
from morphdb.storage.study import Study

# By dataset column: the query that lists the candidates, and the command that adds one.
DATASET_COLUMNS = {
    "pair_set": (
        """SELECT language, pair_set AS name, relation, count(DISTINCT pair) AS n_pairs
        FROM affix_pairs GROUP BY ALL ORDER BY language, name, n_pairs DESC, relation""",
        "`ingest --pairs PATH` or `ingest --rule discover`",
    ),
    "lexicon": (
        "SELECT language, lexicon AS name FROM lexicons ORDER BY ALL",
        "`ingest --lexicon PATH`",
    ),
    "probe_set": (
        "SELECT language, probe_set AS name FROM probe_sets ORDER BY ALL",
        "`ingest --treebank PATH` or `ingest --probe PATH`",
    ),
}
# The models that have a test set of their own, because they were trained on some of the pairs.
TRAINED_MODELS = """(
    SELECT DISTINCT language, pair_set, model FROM missing_words
    WHERE reason = 'shown to the model'
)"""


@dataclass
class ChartSelection:
    """The subject of a chart. Methods that narrow the selection record the reason in `notes`."""

    study: Study
    models: list[ModelStyle]
    has_explicit_models: bool  # False if `models` defaulted to every model
    labels: dict[str, str]  # what a chart calls each model, by name
    metric: str = "analogy"
    filters: dict[str, str] = field(default_factory=dict)  # required value, by result column
    affixes: list[str] = field(default_factory=list)  # the requested relations
    notes: list[str] = field(default_factory=list)  # sentences for the subtitle
    width: int | None = None
    height: int | None = None

    @property
    def model_names(self) -> list[str]:
        return [model.name for model in self.models]

    @property
    def labelled_models(self) -> list[ModelStyle]:
        """The styles of the models, with their labels as names. See `apply_labels`."""
        return [replace(model, name=self.labels[model.name]) for model in self.models]

    @property
    def dataset_name(self) -> str:
        return next(self.filters[column] for column in DATASET_COLUMNS if column in self.filters)

    def apply_labels(self, frame: pl.DataFrame, *columns: str) -> pl.DataFrame:
        """Return `frame` with labels instead of model names in `columns`, by default `model`."""
        return frame.with_columns(pl.col(columns or "model").replace(self.labels))

    def get_panel_size(self, default_width: Any, default_height: Any) -> tuple[Any, Any]:
        return self.width or default_width, self.height or default_height

    def get_square_size(self, default: int) -> int:
        return min(filter(None, [self.width, self.height]), default=default)

    def split_by_affix(self) -> list[ChartSelection]:
        return [
            replace(
                self, filters=self.filters | {"relation": name}, notes=[*self.notes], affixes=[name]
            )
            for name in self.affixes
        ] or [self]

    def fetch_results(self, source: str, models: Sequence[str] = ()) -> pl.DataFrame:
        """Return the selected rows of the SQL relation `source`. A NULL key always matches."""
        allowed = {column: [value] for column, value in self.filters.items()}
        if self.affixes:
            allowed["relation"] = self.affixes
        # The rows of a baseline have no pair set or relation.
        conditions = "".join(f" AND (list_contains(?, {key}) OR {key} IS NULL)" for key in allowed)
        query = f"FROM {source} WHERE list_contains(?, model){conditions} ORDER BY ALL"
        return self.study.store.fetch_frame(query, models or self.model_names, *allowed.values())

    def fetch_with_baseline(self, source: str) -> pl.DataFrame:
        """Return the selected rows of `source` and those of the spelling baseline."""
        rows = self.fetch_results(source, [*self.model_names, "spelling"])
        return rows.filter(pl.col("is_baseline") | pl.col("model").is_in(self.model_names))

    def split_test_sets(self, rows: pl.DataFrame) -> dict[str | None, pl.DataFrame]:
        """Return `rows` by `test_set`, starting with the main test set, None.

        Another test set is included only if it adds a selected model to those of the main one.
        """
        models = rows.filter(~pl.col("is_baseline")) if "is_baseline" in rows else rows
        is_main = pl.col("test_set").is_null()
        needed = models.filter(is_main | ~is_main.any().over("model"))["test_set"].unique().sort()
        return {name: rows.filter(pl.col("test_set").eq_missing(name)) for name in needed}

    def list_trained_models(self) -> list[str]:
        """Return the selected models that were trained on pairs of the selected pair set."""
        trained = self._fetch_dataset_rows(TRAINED_MODELS)["model"]
        return [name for name in self.model_names if name in trained]

    def add_dataset_notes(self) -> None:
        """Add the notes of the metric's leaderboard, such as that a rule guessed the pairs."""
        metric, language = get_metric(self.metric), self.filters["language"]
        scores = self._fetch_dataset_rows(metric.view)
        self.notes += list_dataset_notes(self.study, metric, language, self.dataset_name, scores)

    def _fetch_dataset_rows(self, source: str) -> pl.DataFrame:
        """Return the selected rows of `source`, which has no column `relation`."""
        filters = {column: value for column, value in self.filters.items() if column != "relation"}
        return replace(self, affixes=[], filters=filters).fetch_results(source)

    def add_trained_models_note(self) -> None:
        """Add a note that names the models whose panels have only their held-out pairs."""
        if trained := self.list_trained_models():
            self.notes.append(
                f"For {format_list(trained)}, only the pairs held out from training count; the"
                " leaderboard chart scores the other models on those pairs too."
            )

    def filter_models(self, names: Iterable[str], reason: str) -> None:
        """Drop the models that are not in `names`, and add a note that gives `reason`."""
        names = set(names)
        if omitted := [name for name in self.model_names if name not in names]:
            self.notes.append(f"Omitted, with {reason}: {format_list(omitted)}.")
        self.models = [model for model in self.models if model.name in names]

    def fetch_relations(self, source: str, reason: str = "no pairs") -> pl.DataFrame:
        """Return the per-relation rows of `source`, and drop the models with none for `reason`."""
        results = self.fetch_results(source)
        if results.is_empty():
            subject = format_list(self.affixes or [self.filters["pair_set"]])
            raise MorphDBError(
                f"No data to draw: there are {reason} of {subject} in "
                f'{format_list(self.model_names)}. `sql "from coverage"` shows the missing words, '
                "and `ingest` resumes an interrupted analysis."
            )
        self.filter_models(results["model"], reason)
        self.add_trained_models_note()
        return results

    def fetch_single_relation(self, source: str) -> pl.DataFrame:
        """Return the rows of the requested relation; by default, select that with most pairs."""
        if "relation" not in self.filters:
            sizes = self.fetch_results(source).group_by("relation").agg(pl.sum("n_pairs"))
            if len(sizes):
                self.filters["relation"] = sizes.sort(-pl.col("n_pairs"), "relation").item(0, 0)
        return self.fetch_relations(source)

    def truncate_relations(self, results: pl.DataFrame, limit: int) -> pl.DataFrame:
        """Return the rows of `results` for the `limit` relations with the most pairs."""
        sizes = results.group_by("relation").agg(pl.max("n_pairs"))
        if len(sizes) > limit:
            self.notes.append(
                f"Only the {limit} largest of {len(sizes):,} relations; the report has them all."
            )
        largest = sizes.sort(-pl.col("n_pairs"), "relation").head(limit)
        return results.join(largest, "relation", "semi", maintain_order="left")


def select_models(study: Study, models: str | Sequence[str] | None) -> ChartSelection:
    names, styles = resolve_models(study, models), get_model_styles(study)
    labels = load_model_labels(study)
    return ChartSelection(study, [styles[name] for name in names], bool(models), labels)


def describe_test_set(items: str, test_set: str | None) -> str:
    """Return the title of a test set of `items`, such as `146 pairs`."""
    return f"Scored on the {items} held out from {test_set}" if test_set else f"Scored on {items}"


def select_dataset(
    selection: ChartSelection, column: str, name: str | None, language: str | None, affix: object
) -> None:
    """Narrow `selection` to the one dataset (`column`) that matches the options."""
    study, kind = selection.study, column.replace("_", " ")
    languages, model_list = _list_languages(selection, language), format_list(selection.model_names)
    query, ingest_command = DATASET_COLUMNS[column]
    candidates = study.store.fetch_frame(query)
    if name is not None:
        if name not in candidates["name"]:
            raise create_unknown_name_error(kind, name, candidates["name"])
        candidates = candidates.filter(name=name)
    candidates = candidates.filter(pl.col("language").is_in(languages))
    if candidates.is_empty():
        raise MorphDBError(
            f"The study has no {kind} for {model_list}. Add one with {ingest_command}."
            if name is None
            else f"The {kind} {name!r} is not in the language of {model_list}. See `status`."
        )
    if affix is not None and (affixes := _resolve_affixes(affix, candidates["relation"].to_list())):
        candidates = candidates.filter(pl.col("relation").is_in(affixes))
        candidates = candidates.filter(pl.len().over("language", "name") == len(affixes))
        if candidates.is_empty():
            raise MorphDBError(f"No pair set has all of {format_list(affixes)}. Draw each alone.")
        selection.affixes = affixes
    language, name = _get_unique_dataset(candidates, kind)
    is_multilingual = study.store.fetch_value("SELECT count(*) > 1 FROM languages")
    selection.notes.append(f"{kind.capitalize()}: {name}{f' ({language})' * is_multilingual}.")
    selection.filters = {"language": language, column: name}
    language_models = study.models.list_names(language)
    selection.models = [model for model in selection.models if model.name in language_models]


def _list_languages(selection: ChartSelection, requested: str | None) -> list[str]:
    """Return the candidate language codes. Explicitly selected models must all share a language."""
    by_model = [set(selection.study.models.list_languages(name)) for name in selection.model_names]
    all_codes = sorted(set.union(*by_model))
    codes = sorted(set.intersection(*by_model)) if selection.has_explicit_models else all_codes
    if not codes:
        raise MorphDBError(
            f"A chart shows one language, but the selected models are in {format_list(all_codes)}. "
            "Select models of one language."
        )
    if requested is None:
        return codes
    if (code := normalize_language_code(requested)) not in codes:
        raise create_unknown_name_error("language of these models", requested, codes)
    return [code]


def _resolve_affixes(affix: object, relations: list[str]) -> list[str]:
    """Return the distinct `relations` that `affix`, a string or an iterable of strings, names."""
    values = list(affix) if isinstance(affix, Iterable) and not isinstance(affix, str) else [affix]
    for value in values:
        if not isinstance(value, str):
            raise MorphDBError(f"affix must be a string such as '-ed', or a list; got {value!r}.")
    return list(dict.fromkeys(resolve_relation(str(value), relations) for value in values))


def _get_unique_dataset(candidates: pl.DataFrame, kind: str) -> tuple[str, str]:
    """Return the (language, name) of the only dataset in `candidates`, or raise if ambiguous."""
    datasets = candidates.select("language", "name").unique(maintain_order=True)
    if len(codes := datasets["language"].unique(maintain_order=True)) > 1:
        choices = " or ".join(f"--language {code}" for code in codes)
        raise MorphDBError(f"A chart shows one language. Specify {choices}.")
    if len(datasets) > 1:
        choices = " or ".join(f"--{kind.replace(' ', '-')} {name}" for name in datasets["name"])
        raise MorphDBError(f"Several {kind}s match. Specify {choices}.")
    return datasets.row(0)


def create_coverage_error(lexicon: str) -> MorphDBError:
    return MorphDBError(
        f"Too few words of the lexicon {lexicon} are in every model of its language. "
        "Add a larger lexicon, or remove the model that lacks the words."
    )
