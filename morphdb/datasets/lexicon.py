"""Reader for words with tags and lemmas: treebanks, UniMorph, and tables of words and tags."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from morphdb.datasets import tables, unimorph
from morphdb.datasets.conllu import is_conllu, read_conllu
from morphdb.datasets.orthography import lowercase_word
from morphdb.datasets.sources import DatasetSource, list_data_files
from morphdb.datasets.tables import Table, build_frame
from morphdb.errors import MorphDBError
from morphdb.progress import Progress

if TYPE_CHECKING:
    import polars as pl

WORD_NAMES, TAG_NAMES = ("word", "form", "token"), ("tag", "tags", "features")
COLUMN_NAMES = WORD_NAMES, TAG_NAMES, ("lemma",), ("count", "frequency", "freq")
MAX_COUNT = 10**12

# One row per word, tag and lemma of a source. `form` is the word without sentence-initial capitals,
# and null for a typo or a word without a lemma. For `ending`, see `conllu.Token`.
ENTRY_SCHEMA = {"word": str, "tag": str, "lemma": str, "count": int, "form": str, "ending": str}


@dataclass(frozen=True)
class Lexicon:
    """Counts of words by tag and by lemma. A tag looks like `NOUN|Case=Nom|Number=Sing`."""

    tags: pl.DataFrame  # `word`, `tag`, `count` (Int64)
    # `word`, `lemma`, `count`; empty if the source has no lemmas
    lemmas: pl.DataFrame = field(
        default_factory=lambda: build_frame([], word=str, lemma=str, count=int)
    )
    notes: Sequence[str] = ()


def read_lexicon(dataset: DatasetSource, language: str, progress: Progress) -> Lexicon:
    import polars as pl

    notes: list[str] = []
    entries = read_entries(dataset, language, progress, notes)
    tags, lemmas = (
        entries.drop_nulls(name).group_by("word", name, maintain_order=True).agg(pl.sum("count"))
        for name in ("tag", "lemma")
    )
    return Lexicon(tags, lemmas, notes)


def read_entries(
    dataset: DatasetSource, language: str, progress: Progress, notes: list[str]
) -> pl.DataFrame:
    """Return the entries of all files of `dataset`, with ENTRY_SCHEMA. Appends to `notes`."""
    import polars as pl

    frames, errors = [build_frame([], **ENTRY_SCHEMA)], []
    for file in list_data_files(dataset, language, progress, notes):
        try:
            if isinstance(file, Path) and is_conllu(file, language):
                frames.append(read_treebank_entries([file], language, notes))
            else:
                records = _iter_table_entries(Table(file, language), notes)
                frames.append(build_frame(records, **ENTRY_SCHEMA))
        except MorphDBError as error:
            errors.append(str(error))
        if sum(map(len, frames)) > tables.MAX_ROWS:
            raise tables.create_limit_error(dataset.source, f"{tables.MAX_ROWS:,} rows")
    tables.raise_errors(errors)
    entries = pl.concat(frames)
    if entries["tag"].is_null().all():
        cause = " ".join([f"{dataset.source} has no words with parts of speech.", *notes])
        raise MorphDBError(f"{cause} Pass a treebank, UniMorph, or a table of words and tags.")
    return entries


def read_treebank_entries(files: Sequence[Path], language: str, notes: list[str]) -> pl.DataFrame:
    sentences = chain.from_iterable(read_conllu(file, language, notes) for file in files)
    rows = []
    for (word, tag, lemma, ending), count in Counter(chain.from_iterable(sentences)).items():
        is_usable = word and tag and lemma and "Typo=Yes" not in tag
        form = _copy_lemma_case(word, lemma or "", language) if is_usable else None
        rows.append((word, tag, lemma, count, form, ending))
    return build_frame(rows, **ENTRY_SCHEMA)


def _copy_lemma_case(form: str, lemma: str, language: str) -> str:
    """Return `form` cased like `lemma`; other capitals come from a sentence start or headline."""
    language = "tr" if "İ" in form + lemma or "ı" in lemma else language
    lowercase = lowercase_word(form, language)
    if lemma.islower():
        return lowercase
    is_equal = [a == b for a, b in zip(lowercase, lowercase_word(lemma, language), strict=False)]
    n_shared = [*is_equal, False].index(False)
    return lemma[:n_shared] + lowercase[n_shared:] if n_shared else form


def _iter_table_entries(table: Table, notes: list[str]) -> Iterator[tuple[object, ...]]:
    if unimorph.find_feature_column(table):
        for lemma, form, features in unimorph.iter_inflections(table, notes):
            yield form, unimorph.convert_to_tag(features), lemma, 1, form, None
        return
    for header in table.head[: tables.HEADER_ROWS]:
        columns = [tables.find_column(header, names) for names in COLUMN_NAMES]
        if None not in columns[:2]:
            break
    else:
        raise MorphDBError(
            f"{table.name} is not a lexicon. Pass CoNLL-U, UniMorph (lemma, form, features), or a "
            "table with the columns word and tag, and optionally lemma and count."
        )
    notes += tables.describe_ignored_columns(header, table.head, columns)
    for row in tables.iter_data_rows(table, header):
        word, tag, lemma, count = map(row.get_cell, columns)
        count = "1" if columns[3] is None else count.removesuffix(".0")
        is_count = count.isdecimal() and len(count) < 20 and 0 < int(count) <= MAX_COUNT
        if not (word and tag and is_count and len(row.cells) <= len(header.cells)):
            expected = "a word, a tag and, as any count, a positive integer without separators"
            raise table.create_row_error(row, expected, "Correct the row.")
        tag = unimorph.convert_to_tag(tag) if ";" in tag else tag
        yield word, tag, lemma or None, int(count), word if lemma else None, None
