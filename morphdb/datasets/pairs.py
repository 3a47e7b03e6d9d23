"""Reader for pair sets, which detects the format of a file, directory or frame from its content."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from morphdb.compression import strip_compression_suffixes
from morphdb.datasets import tables, unimorph
from morphdb.datasets.conllu import has_conllu_name, is_conllu
from morphdb.datasets.lexicon import read_treebank_entries
from morphdb.datasets.pair_set import PairSet, group_by_root
from morphdb.datasets.pair_tables import read_pair_table
from morphdb.datasets.questions import read_questions
from morphdb.datasets.sources import INFLECTION_FILE, DatasetSource, list_data_files
from morphdb.datasets.tables import Table, build_frame
from morphdb.errors import MorphDBError
from morphdb.formatting import format_count
from morphdb.progress import Progress

PART_OF_SPEECH = pl.col("tag").str.split("|").list.first()
MORPHEME_RELATION = PART_OF_SPEECH + " " + pl.col("ending")  # `NOUN +가`; null without an ending


def read_pairs(dataset: DatasetSource, language: str, progress: Progress) -> PairSet:
    """Return the pairs of BATS, a question file, UniMorph, MorphyNet, a treebank or a table."""
    notes: list[str] = []
    sources = list_data_files(dataset, language, progress, notes)
    files = [source for source in sources if isinstance(source, Path)]
    if files and (all(map(has_conllu_name, files)) if files[1:] else is_conllu(files[0], language)):
        pair_set = _read_treebank(files, language)
    elif len(files) < 2:
        pair_set = _read_table(sources[0], language)
    elif all(INFLECTION_FILE.fullmatch(strip_compression_suffixes(file).name) for file in files):
        pair_set = _read_inflections([Table(file, language) for file in files])
    else:
        pair_set = _read_directory(files, language)
    if pair_set.pairs.is_empty():
        cause = " ".join([f"{dataset.source} has no pairs.", *pair_set.notes])
        raise MorphDBError(f"{cause} A pair is a root and a derived word, such as walk,walked.")
    return replace(pair_set, notes=[*notes, *pair_set.notes])


def _read_table(source: Path | pl.DataFrame, language: str) -> PairSet:
    table = Table(source, language)
    if unimorph.find_feature_column(table):
        return _read_inflections([table])
    if unimorph.is_derivation_table(table):
        notes: list[str] = []
        records = unimorph.iter_derivations(table, notes)
        rows = build_frame(records, relation=str, root=str, derived=str, relation_group=str)
        return _drop_identical_pairs(rows, notes)
    relation = strip_compression_suffixes(table.path).stem if table.frame is None else "pairs"
    return read_questions(table, relation) or read_pair_table(table, relation)


def _read_inflections(inflection_tables: Sequence[Table]) -> PairSet:
    """Return (lemma, form) pairs. A relation is a feature bundle, named as it first occurs."""
    notes: list[str] = []
    records = (row for t in inflection_tables for row in unimorph.iter_inflections(t, notes))
    rows = build_frame(records, root=pl.Categorical, derived=str, features=pl.Categorical)
    bundles = rows.select(pl.col("features").unique(maintain_order=True))
    tags = pl.Series(map(unimorph.convert_to_tag, bundles["features"]), dtype=pl.String)
    bundles = bundles.with_columns(tag=tags).select(
        "features",
        relation=pl.first("features").over("tag"),
        relation_group=PART_OF_SPEECH.cast(pl.Categorical),
    )
    rows = rows.join(bundles, "features", maintain_order="left").drop("features")
    return _drop_identical_pairs(rows, notes)


def _read_treebank(files: Sequence[Path], language: str) -> PairSet:
    """Return (lemma, form) pairs, most frequent first, with the tag as the relation."""
    notes: list[str] = []
    entries = read_treebank_entries(files, language, notes)
    if n_unusable := int(entries.filter(pl.col("form").is_null())["count"].sum()):
        count = format_count(n_unusable, "token")
        notes.append(f"Left out {count} marked as typos, or without a tag or one lemma.")
    rows = (
        entries.drop_nulls("form")
        .group_by(
            relation=pl.coalesce(MORPHEME_RELATION, "tag"),
            root="lemma",
            derived="form",
            relation_group=PART_OF_SPEECH,
            maintain_order=True,
        )
        .agg(pl.sum("count"))
        .sort("count", descending=True, maintain_order=True)
    )
    return _drop_identical_pairs(rows, notes)


def _drop_identical_pairs(rows: pl.DataFrame, notes: list[str]) -> PairSet:
    is_identical = pl.col("root") == pl.col("derived")
    if n_identical := rows.filter(is_identical).n_unique(["relation", "root"]):
        notes = [f"Left out {n_identical:,} forms that equal their lemma.", *notes]
    return PairSet(group_by_root(rows.filter(~is_identical)), notes=notes)


def _read_directory(files: Sequence[Path], language: str) -> PairSet:
    """Read `files` as in BATS: each file is a relation, and each subdirectory a relation group."""
    directory = Path(os.path.commonpath(files))
    pairs, questions, notes, errors = [], [], [], []
    relation_files: dict[str, Path] = {}
    example_files: dict[str, Path] = {}  # by content: "questions" or "pairs"
    n_pairs = n_rows = 0
    for file in files:
        try:
            part = _read_table(file, language)
        except MorphDBError as error:
            errors.append(str(error))
            continue
        relations = part.pairs["relation"].unique()
        if duplicates := [r for r in relations if relation_files.setdefault(r, file) != file]:
            errors.append(
                f"{relation_files[min(duplicates)]} and {file} both define the relation "
                f"{min(duplicates)!r}. Rename or move one of the files."
            )
        rows = part.pairs.with_columns(pl.col("pair") + n_pairs)
        if file.parent != directory:
            rows = rows.with_columns(relation_group=pl.lit(file.parent.name))
        pairs.append(rows)
        if part.questions is not None:
            questions.append(part.questions.select(pl.all() + n_pairs))
        if len(rows):
            example_files["pairs" if part.questions is None else "questions"] = file
        notes += [f"{file.name}: {note}" for note in part.notes]
        n_pairs, n_rows = n_pairs + rows["pair"].n_unique(), n_rows + len(rows)
        if n_rows + sum(map(len, questions)) > tables.MAX_ROWS:
            raise tables.create_limit_error(directory, f"{tables.MAX_ROWS:,} rows")
    if len(example_files) > 1:
        message = "{questions} lists questions, but {pairs} lists pairs. Pass them separately."
        errors.append(message.format_map(example_files))
    tables.raise_errors(errors)
    return PairSet(pl.concat(pairs), pl.concat(questions) if questions else None, notes)
