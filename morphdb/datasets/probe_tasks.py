"""Probe sets from task directories, whose files have the rows `sentence, word, index, label`."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

from morphdb.compression import strip_compression_suffixes
from morphdb.datasets import tables
from morphdb.datasets.conllu import has_conllu_name
from morphdb.datasets.orthography import normalize_nfc
from morphdb.datasets.probe_set import LabelledToken, ProbeSet
from morphdb.datasets.sources import TABLE_SUFFIXES, list_files
from morphdb.datasets.tables import Row, Table
from morphdb.errors import MorphDBError
from morphdb.formatting import format_count, format_list

type TaskFiles = dict[str, dict[str, Path]]  # by task, then by split

SPLIT_NAMES = {  # by word in a file's name
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("dev", "development", "val", "valid", "validation"), "dev"),
    **dict.fromkeys(("test", "testing"), "test"),
}
COLUMN_NAMES = (
    ("sentence", "text", "context"),
    ("word", "target word", "target", "form", "token"),
    ("index", "idx", "target idx", "target index", "word index", "position"),
    ("label", "tag", "value", "class"),
)
INDEX = re.compile(r"([0-9]{1,9})(?:[.,]0+)?")  # a spreadsheet may write 5 as 5.0
WORD = re.compile(r"[^ ]+")
WORD_OR_NUMBER = re.compile(r"[0-9]{1,3}(?: [0-9]{3})+\b[^ ]*|[^ ]+")  # `10 000` can be one token
FORMAT_HINT = (
    "Pass a CoNLL-U treebank, or a directory with a subdirectory for each task, which has "
    "train.tsv and test.tsv with the columns sentence, word, index and label."
)


class TaskRow(NamedTuple):
    sentence: str
    span: tuple[int, int]
    word: str
    label: str


def find_task_files(root: Path) -> TaskFiles:
    """Return the files of the task in `root`, or of those in its subdirectories.

    The result is empty if `root` is a file or has treebanks.
    """
    files = list_files(root) if root.is_dir() else []
    if not root.is_dir() or any(map(has_conllu_name, files)):
        return {}
    by_directory: dict[Path, dict[str, Path]] = {}
    for file in files:
        if split := _parse_split(file):
            first = by_directory.setdefault(file.parent, {}).setdefault(split, file)
            if first != file:
                raise MorphDBError(f"{first} and {file.name} are both {split} files. Remove one.")
    if not by_directory:
        raise MorphDBError(f"{root} has no CoNLL-U files and no task files. {FORMAT_HINT}")
    for directory, splits in by_directory.items():
        if root not in (directory, directory.parent):
            raise MorphDBError(
                f"{root} contains several levels of directories. Pass one whose subdirectories are "
                f"the tasks of one language, such as {directory.parent}."
            )
        if missing := [f"{split}.tsv" for split in ("train", "test") if split not in splits]:
            raise MorphDBError(f"The task {directory} lacks {format_list(missing)}. {FORMAT_HINT}")
    task_files = {normalize_nfc(path.name): splits for path, splits in by_directory.items()}
    if len(task_files) < len(by_directory):
        raise MorphDBError(f"Two tasks in {root} have the same name. Rename a directory.")
    return task_files


def _parse_split(file: Path) -> str | None:
    """Return `train` for `train.tsv` and for `case_Train.csv.gz`, or None for another file."""
    path = strip_compression_suffixes(file)
    if path.suffix.lower() not in (*TABLE_SUFFIXES, ".parquet", ""):
        return None
    words = reversed(re.findall("[a-z]+", path.stem.lower()))
    return next((SPLIT_NAMES[word] for word in words if word in SPLIT_NAMES), None)


def read_task_files(task_files: TaskFiles, language: str) -> ProbeSet:
    """Return every row of `task_files`, including repeated rows, with the split of its file."""
    sentence_keys: dict[str, int] = {}
    tokens: list[LabelledToken] = []
    notes: list[str] = []
    for task, files in task_files.items():
        splits = {split: list(_iter_rows(Table(file, language))) for split, file in files.items()}
        notes += _validate_splits(task, files, splits)
        occurrences: Counter[tuple[int, int, int]] = Counter()
        for split, rows in sorted(splits.items()):
            for sentence, span, word, label in rows:
                key = sentence_keys.setdefault(sentence, len(sentence_keys)), *span
                tokens.append(LabelledToken(*key, occurrences[key], task, word, None, label, split))
                occurrences[key] += 1
    return ProbeSet.from_tokens(list(sentence_keys), tokens, notes)


def _validate_splits(
    task: str, files: Mapping[str, Path], splits: Mapping[str, Sequence[TaskRow]]
) -> Iterator[str]:
    """Raise if the task can't be probed. Yield notes on rows that distort its accuracy."""
    for split in ("train", "test"):
        if not splits[split]:
            raise MorphDBError(f"{files[split]} has no rows of sentence, word, index and label.")
    train_labels = {row.label for row in splits["train"]}
    if len(train_labels) < 2:
        raise MorphDBError(
            f"{files['train']} has only the label {min(train_labels)!r}; a task needs two or more."
        )
    if unseen := [row.label for row in splits["test"] if row.label not in train_labels]:
        labels = format_list([repr(label) for label in sorted(set(unseen))])
        if len(unseen) == len(splits["test"]):
            raise MorphDBError(
                f"No label of {files['test']} ({labels}) is in {files['train'].name}. Spell the "
                "labels identically in both files."
            )
        yield (
            f"{task}: no training row has the label {labels}, so every model fails on "
            f"{format_count(len(unseen), 'test row')}."
        )
    spellings: dict[str, str] = {}
    for label in sorted({row.label for rows in splits.values() for row in rows}):
        key = normalize("NFKC", label).casefold().rstrip(".")
        if (first := spellings.setdefault(key, label)) != label:
            yield f"{task}: {first!r} and {label!r} count as two labels."
    train_rows = set(splits["train"])
    if overlap_count := sum(row in train_rows for row in splits["test"]):
        yield (
            f"{task}: the training file repeats {format_count(overlap_count, 'test row')}, which "
            "raises accuracy."
        )


def _iter_rows(table: Table) -> Iterator[TaskRow]:
    """Yield the data rows, then raise one error for all the rows that are malformed."""
    columns, rows = _find_columns(table)
    width = max(tables.estimate_width(table.head), max(columns) + 1)
    errors: list[str | MorphDBError] = []
    row_count = one_based_count = 0
    for row in rows:
        sentence, word, index_text, label = map(row.get_cell, columns)
        index_match = INDEX.fullmatch(index_text)
        if not (sentence and word and index_match and label) or row.width > width:
            if not (row.width == 1 and row.cells[0].startswith("#")):
                expected = "a sentence, a word, the word's index and a label"
                errors.append(table.create_row_error(row, expected, "Correct the row."))
            continue
        index = int(index_match[1])
        row_count += 1
        one_based_count += _find_word_span(sentence, index - 1, word) is not None
        if span := _find_word_span(sentence, index, word):
            yield TaskRow(sentence, span, word, label)
            continue
        words = WORD.findall(sentence)
        actual = repr(words[index][:60]) if index < len(words) else "no word"
        errors.append(
            f"{table.format_location(row)}: index {index} points at {actual}, not at "
            f"{word[:60]!r}. The index counts the sentence's space-separated words "
            "from 0; correct the row."
        )
    if errors and one_based_count == row_count > 1:
        raise MorphDBError(
            f"{table.name}: each index points at the word after its own, so the file counts words "
            "from 1. Subtract 1 from every index: the first word of a sentence has index 0."
        )
    tables.raise_errors(errors)


def _find_columns(table: Table) -> tuple[list[int], Iterator[Row]]:
    """Return the indices of the four columns, and the rows below any title and header."""
    for row in table.head[: tables.HEADER_ROWS]:
        named = [tables.find_column(row, names) for names in COLUMN_NAMES]
        if len(columns := [column for column in named if column is not None]) == len(named):
            return columns, tables.iter_data_rows(table, row)
        columns = [index for index, cell in enumerate(row.cells) if cell]
        if len(columns) == len(named) and INDEX.fullmatch(row.cells[columns[2]]):
            return columns, (other for other in table if other.line >= row.line)
        if len(columns) > 2 and (len(columns) != len(named) or row.cells[0].count(" ") > 2):
            break  # neither a title nor a header with other names
    return list(range(len(COLUMN_NAMES))), iter(table)


def _find_word_span(sentence: str, index: int, word: str) -> tuple[int, int] | None:
    """Return the span of `word` if it is at `index`, with at most punctuation attached."""
    for pattern in (WORD, WORD_OR_NUMBER) if index >= 0 else ():
        if token := next(islice(pattern.finditer(sentence), index, None), None):
            start = sentence.find(word, token.start())
            end = start + len(word)
            remainder = sentence[token.start() : start] + sentence[end:].partition(" ")[0]
            if token.start() <= start < token.end() and not any(map(str.isalnum, remainder)):
                return start, end
    return None
