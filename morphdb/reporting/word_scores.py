"""Tag accuracy, `learned` and similarity side by side, with one table for each test set."""

from collections.abc import Iterator
from itertools import repeat

import polars as pl

from morphdb.formatting import format_list, format_range
from morphdb.reporting.intervals import format_column, format_correlation, format_percentage
from morphdb.reporting.leaderboard_columns import build_headings
from morphdb.reporting.leaderboard_notes import MAX_MODELS, list_model_notes
from morphdb.reporting.terminal import GridCell, print_grid, print_paragraph
from morphdb.storage.dataset_kinds import LEXICONS, SIMILARITY_SETS
from morphdb.storage.scripts import load_query
from morphdb.storage.study import Study

SUFFIX_BASELINE = "suffix lookup (baseline)"
SIMILARITY_NOTE = "Similarity is how well cosines follow people's scores of meaning; 0 is chance."
MEANING_NOTE = "Tags say nothing of meaning: `ingest --similarity PATH` measures that."
TAG_VIEWS = {"shared words": "held_out_tag_accuracy", "whole lexicon": "held_out_lexicon_accuracy"}
DATASET_KEY = ["language", "dataset"]


def select_test_set(scores: pl.DataFrame, test_set: str | None) -> pl.DataFrame:
    """Return each dataset's rows of `test_set`, or its main rows if it has no such test set."""
    is_selected = pl.col("test_set").eq_missing(test_set)
    is_fallback = pl.col("test_set").is_null() & ~is_selected.any().over(DATASET_KEY)
    return scores.filter(is_selected | is_fallback)


def print_word_scores(study: Study, models: pl.DataFrame) -> None:
    """Print the scores of `models`, which has `language, model, label, base_label`."""

    def fetch_scores(query: str) -> pl.DataFrame:
        scores = study.store.fetch_frame(query)
        return models.join(scores, ["language", "model"], maintain_order="left")

    is_multilingual = models["language"].n_unique() > 1
    views = {"tags": TAG_VIEWS["whole lexicon"]} if is_multilingual else TAG_VIEWS
    tags = {
        heading: fetch_scores(f"SELECT *, lexicon AS dataset FROM {view}")
        for heading, view in views.items()
    }
    similarity, lexicons = fetch_scores("FROM held_out_word_similarity"), [*tags.values()][-1]
    columns = ["test_set", "language", "model", "label", "is_trained"]
    members = pl.concat([lexicons[columns], similarity[columns]])
    if members.is_empty():
        return
    measures = [(heading, "accuracy", scores) for heading, scores in tags.items()]
    if len(lexicons) and not is_multilingual:  # the multilingual leaderboard has these columns
        measures.append(("learned", "learned", fetch_scores(load_query("learned_by_test_set"))))
    measures.append(("similarity", "spearman", similarity))
    title = "Tags and meaning" if len(lexicons) else "Meaning"
    groups = members.sort("test_set", maintain_order=True).group_by("test_set", maintain_order=True)
    for (test_set,), rows in groups:
        trained = rows.filter("is_trained")["label"].unique(maintain_order=True).to_list()
        scope = f", on what was held out from {format_list(trained, MAX_MODELS)}" if trained else ""
        cells: list[GridCell] = []
        for heading, column, scores in measures:
            # A column without the trained model would only repeat the main table.
            scores = select_test_set(scores, test_set).join(rows, ["language", "model"], "semi")
            if test_set:
                scores = scores.filter((pl.col("model") == test_set).any().over(DATASET_KEY))
            cells += _iter_cells(heading, column, scores, is_multilingual=is_multilingual)
        print_paragraph(f"{title}{scope}:")
        print_grid(sorted(cells, key=lambda cell: cell.model == SUFFIX_BASELINE))
        print()
    shared = "" if is_multilingual else "on the shared words, which all models have, and "
    tag_note = (
        f"A tag score is how often a word's neighbours give its tag, {shared}on the whole lexicon, "
        "where a missing word is a miss. Suffix lookup uses the word's ending and no vectors."
    )
    notes = [tag_note] if len(lexicons) else []
    notes.append(SIMILARITY_NOTE if len(similarity) else MEANING_NOTE)
    for kind, scores in (LEXICONS, lexicons), (SIMILARITY_SETS, similarity):
        for (language, name), rows in scores.group_by(DATASET_KEY, maintain_order=True):
            notes += list_model_notes(study, kind, language, name, rows["model"])
    print_paragraph(" ".join(dict.fromkeys(notes)))
    print()


def _iter_cells(
    heading: str, column: str, scores: pl.DataFrame, *, is_multilingual: bool
) -> Iterator[GridCell]:
    """Yield the cells of `column` in one grid column per dataset, with the baseline of tags."""
    datasets, is_similarity = scores.partition_by(DATASET_KEY, as_dict=True), column == "spearman"
    for key, name in build_headings(sorted(datasets)).items():
        rows, is_named = datasets[key], is_similarity or is_multilingual or len(datasets) > 1
        title = f"{heading}, {name}" if is_named else heading
        texts = format_column(
            rows, column, format_correlation if is_similarity else format_percentage
        )
        yield from map(GridCell, rows["base_label"], rows["label"], repeat(title), texts)
        if column == "accuracy":
            accuracy = format_range(rows["suffix_baseline"], ".0%", "-")
            yield GridCell(SUFFIX_BASELINE, SUFFIX_BASELINE, title, accuracy)
