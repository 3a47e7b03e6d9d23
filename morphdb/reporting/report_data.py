"""The JSON data of the report's grid: all verdicts, and the evidence for the largest relations."""

import base64
import gzip
import json
import re
from collections.abc import Iterator, Mapping
from importlib.resources import files

import polars as pl
import polars.selectors as cs

from morphdb.formatting import UNPRINTABLE, VERDICTS, format_range
from morphdb.reporting.feature_names import list_feature_synonyms
from morphdb.reporting.labels import load_model_labels
from morphdb.reporting.palette import get_model_styles
from morphdb.storage.store import Store
from morphdb.storage.study import Study

type Titles = Mapping[tuple[str, str], str]  # by (language, pair set), in display order

# These limits bound the size of the page for a study of any size.
MAX_CELLS = 3000  # with evidence
COMPARISONS_PER_CELL = 20  # the number of two-model comparisons that are as large as one cell
MAX_EXAMPLES = 4  # correct pairs per cell, and incorrect pairs likewise
MAX_MISSING_PAIRS = 6  # per cell
DISAGREEMENTS_PER_MODEL, MAX_DISAGREEMENTS = 5, 100  # per relation

PAIR_SET_KEY = ["language", "pair_set"]
RELATION_KEY = [*PAIR_SET_KEY, "relation"]
MODEL_KEY = ["language", "model"]
CELL_KEY = ["id", "model"]  # `id` identifies a relation


def read_asset(name: str) -> str:
    return (files(__package__) / "page" / name).read_text("utf-8")


def encode_grid_data(study: Study, verdicts: pl.DataFrame, titles: Titles) -> str:
    """Return gzipped JSON in base64, which is compact and cannot close a script element.

    `verdicts` holds the rows of `affix_verdicts`, with the largest relations first.
    """
    models = study.store.fetch_frame("SELECT language, model, ordinal FROM models")
    relations = verdicts.select(RELATION_KEY).unique(maintain_order=True).with_row_index("id")
    verdicts = verdicts.join(relations, RELATION_KEY, maintain_order="left")
    frames = _load_evidence(study, verdicts, _select_relations(relations, models), models)
    values = {
        "grids": list(_iter_grids(study, verdicts, titles)),
        "labels": list(load_model_labels(study).items()),
        "verdicts": VERDICTS,
        "unprintable": UNPRINTABLE.pattern,
        "max_missing_pairs": MAX_MISSING_PAIRS,
    }
    members = [f'"{name}":{json.dumps(value)}' for name, value in values.items()]
    members += [f'"{name}":{frame.write_json()}' for name, frame in frames.items()]
    return base64.b64encode(gzip.compress(f"{{{','.join(members)}}}".encode(), 5, mtime=0)).decode()


def _select_relations(relations: pl.DataFrame, models: pl.DataFrame) -> pl.DataFrame:
    """Return the largest relations that fit MAX_CELLS, taken round-robin from the pair sets."""
    n_models = pl.col("n_models")
    cell_count = n_models + (n_models * (n_models - 1) / 2 / COMPARISONS_PER_CELL).floor()
    return (
        relations.join(models.group_by("language").len("n_models"), "language")
        .sort(pl.col("id").rank().over(PAIR_SET_KEY), "id")
        .filter(cell_count.cum_sum() <= MAX_CELLS)
        .drop("n_models")
    )


def _iter_grids(study: Study, verdicts: pl.DataFrame, titles: Titles) -> Iterator[object]:
    ranking = study.store.fetch_frame("FROM leaderboard WHERE NOT is_baseline")
    for (language, pair_set), title in titles.items():
        key = {"language": language, "pair_set": pair_set}
        models = study.models.list_names(language)
        groups = verdicts.filter(**key).group_by("id", "relation", maintain_order=True)
        relations = groups.agg("model", "verdict", "n_pairs").rows()
        rows = []
        for relation_id, relation, tested_models, model_verdicts, counts in relations:
            levels = dict(zip(tested_models, map(VERDICTS.index, model_verdicts), strict=True))
            row = {"id": relation_id, "relation": relation, "pair_counts": format_range(counts)}
            row["synonyms"] = list_feature_synonyms(relation)
            rows.append(row | {"verdict_levels": [levels.get(model) for model in models]})
        if rows:
            ranked = list(dict.fromkeys([*ranking.filter(**key)["model"], *models]))
            yield key | {"title": title, "models": models, "ranked_models": ranked, "rows": rows}


def _load_evidence(
    study: Study, verdicts: pl.DataFrame, relations: pl.DataFrame, models: pl.DataFrame
) -> dict[str, pl.DataFrame]:
    """Return the frames that evidence.js reads, for the selected `relations`."""
    _, *parts = re.split(r"(?m)^-- name: (\w+)$", read_asset("evidence.sql"))
    statements, store = dict(zip(parts[::2], parts[1::2], strict=True)), study.store

    def fetch_part(name: str, limit: int = 0) -> pl.DataFrame:
        rows = store.fetch_frame(statements[name].replace("$limit", str(limit)))
        return rows.with_columns(cs.by_name("id", require_all=False).cast(pl.UInt32))

    store.execute(statements["selected_relations"])
    store.append_rows("selected_relations", relations)
    store.execute(statements["pair_order"] + statements["answers"])
    max_ordinal = max(models["ordinal"])
    store.execute(statements["recovered_answers"].replace("$limit", str(max_ordinal)))
    bars = fetch_part("histograms").group_by(*CELL_KEY, "language", "measure", maintain_order=True)
    histograms = bars.agg("bar", "n")
    cells = relations.join(models, "language").select(CELL_KEY)
    cells = cells.join(fetch_part("pair_counts"), "id").sort(CELL_KEY)
    for rows in verdicts.drop(RELATION_KEY), fetch_part("offsets"), fetch_part("shared_accuracy"):
        cells = cells.join(_round_floats(rows), CELL_KEY, "left", maintain_order="left")
    missing_pairs = fetch_part("missing_pairs", MAX_MISSING_PAIRS).join(relations, "id")
    cells = _attach_rows(
        cells,
        CELL_KEY,
        histograms=histograms.drop("language"),
        accuracy=fetch_part("accuracy"),
        errors=fetch_part("errors"),
        examples=fetch_part("examples", MAX_EXAMPLES),
        missing=_load_missing_words(store, missing_pairs),
    )
    colours = {name: style.colour for name, style in get_model_styles(study).items()}
    models = models.join(fetch_part("baselines"), MODEL_KEY, "left", maintain_order="left")
    models = models.with_columns(colour=pl.col("model").replace_strict(colours))
    random_histograms = histograms.filter(pl.col("id").is_null())
    max_disagreements = min(MAX_DISAGREEMENTS, DISAGREEMENTS_PER_MODEL * len(colours))
    return {
        "cells": cells,
        "models": _attach_rows(models, MODEL_KEY, histograms=random_histograms),
        "comparisons": _round_floats(fetch_part("comparisons")),
        "disagreements": fetch_part("disagreements", max_disagreements),
    }


def _load_missing_words(store: Store, missing_pairs: pl.DataFrame) -> pl.DataFrame:
    """Return `id, model, word, reason` for the words that make `missing_pairs` unusable."""
    # A literal IN list, unlike a join, is applied before the view crosses pairs with models.
    pair_numbers = ", ".join(map(str, missing_pairs["pair"].unique().sort())) or "NULL"
    words = store.fetch_frame(
        "SELECT language, pair_set, model, pair, word, reason FROM missing_words "
        f"WHERE pair IN ({pair_numbers})"
    )
    rows = missing_pairs.join(words, [*PAIR_SET_KEY, "model", "pair"]).sort("pair_index", "word")
    return rows.select(*CELL_KEY, "word", "reason").unique(maintain_order=True)


def _attach_rows(parents: pl.DataFrame, key: list[str], **children: pl.DataFrame) -> pl.DataFrame:
    """Return `parents` with a list-of-structs column per frame of `children`, joined on `key`."""
    for name, rows in children.items():
        lists = _round_floats(rows).group_by(key).agg(pl.struct(pl.exclude(key)).alias(name))
        parents = parents.join(lists, key, "left", maintain_order="left")
    return parents


def _round_floats(rows: pl.DataFrame) -> pl.DataFrame:
    """Round floats to 4 decimals, and vector lengths, of any scale, to 3 significant digits."""
    lengths = cs.starts_with("mean_diff")
    return rows.with_columns((cs.float() - lengths).round(4), lengths.round_sig_figs(3))
