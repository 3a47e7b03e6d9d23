"""Readers for lists of affixes, from a file or from Python."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from morphdb.datasets import tables
from morphdb.datasets.orthography import normalize_nfc
from morphdb.datasets.rules.affixes import Affix
from morphdb.datasets.tables import Row, Table, normalize_heading
from morphdb.errors import MorphDBError

MAX_AFFIXES = 2_000
AFFIX_NAMES = ("affix", "affixes", "relation", "morpheme")
IGNORED_NAMES = {"", "count", "meaning", "example", "examples", "note", "notes"}
TEMPLATES = {"prefix": "{}-", "prefixes": "{}-", "suffix": "-{}", "suffixes": "-{}"}
ALL_COLUMNS = -1
DASHES = str.maketrans(dict.fromkeys("‐‑‒–—−", "-"))  # word processors substitute these


def parse_affixes(items: Iterable[str]) -> list[str]:
    """Return the distinct affixes of `items` in their canonical spelling: `-ed`, `un-`."""
    names = [_normalize_affix(item) for item in ([items] if isinstance(items, str) else items)]
    if not 0 < len(names) <= MAX_AFFIXES:
        raise MorphDBError(
            f"Expected 1 to {MAX_AFFIXES:,} affixes, such as -ed or un-; got {len(names):,}."
        )
    return list(dict.fromkeys(names))


def _normalize_affix(text: str) -> str:
    text = normalize_nfc(str(text)).strip().translate(DASHES).replace("İ", "i").lower()
    text = re.sub(r" ?([->]) ?", r"\1", text)
    if text.isalpha():
        raise MorphDBError(f"{text!r} could be a prefix or a suffix. Write {text}- or -{text}.")
    return Affix.from_name(text).name


def read_affixes(path: Path, language: str) -> list[str]:
    """Return the affixes in `path`. A hyphen, a heading or a cell marks prefixes and suffixes."""
    names = []
    for line, text in _iter_affix_cells(Table(Path(path), language, max_rows=MAX_AFFIXES)):
        tables.reject_spreadsheet_error(text, f"{path}, line {line}")
        try:
            names.append(_normalize_affix(text))
        except MorphDBError as error:
            raise MorphDBError(f"{path}, line {line}: {error}") from None
        if len(names) > MAX_AFFIXES:  # one line can contain thousands
            raise tables.create_limit_error(path, f"{MAX_AFFIXES:,} affixes")
    if not names:
        raise MorphDBError(f"{path} has no affixes. Put one on each line, such as -ed or un-.")
    return parse_affixes(names)


def _iter_affix_cells(rows: Iterable[Row]) -> Iterator[tuple[int, str]]:
    """Yield (line number, affix), adding the hyphen if a heading or cell names the affix type."""
    templates: dict[int, str] = {}  # by column, from the latest header
    has_started = False
    for row in rows:
        if header_templates := _parse_header(row):
            templates, has_started = header_templates, True
            continue
        if next(filter(None, row.cells)).startswith("# ") or (not has_started and _is_title(row)):
            continue
        has_started = True
        headings = [normalize_heading(cell) for cell in row.cells]
        row_template = next((TEMPLATES[name] for name in headings if name in TEMPLATES), None)
        for column, cell in enumerate(row.cells):
            template = templates.get(column, templates.get(ALL_COLUMNS)) if templates else "{}"
            if template is None or tables.is_number(cell) or headings[column] in TEMPLATES:
                continue
            template = row_template or template
            for text in re.split(r"\s*[,;/]\s*|(?<=\w)\s+(?=-\w|\w+-)|(?<=\w-)\s+", cell):
                if text and not tables.is_number(text):
                    yield row.line, template.format(text) if text.isalpha() else text


def _parse_header(row: Row) -> dict[int, str]:
    """Return the template of each affix column. A lone heading applies to ALL_COLUMNS."""
    headings = [normalize_heading(cell) for cell in row.cells]
    if (column := tables.find_column(row, AFFIX_NAMES)) is not None:
        return {ALL_COLUMNS if row.width == 1 else column: "{}"}
    templates = {index: TEMPLATES[name] for index, name in enumerate(headings) if name in TEMPLATES}
    if len(templates) == row.width == 1:
        return {ALL_COLUMNS: next(iter(templates.values()))}
    # `ed,suffix` is an affix with its type, but `suffix,meaning` is a header.
    return templates if set(headings) <= {*TEMPLATES, *IGNORED_NAMES} else {}


def _is_title(row: Row) -> bool:
    text = " ".join(row.cells).strip().translate(DASHES)
    has_affix = re.search(r"(?:^|\s)-[^\W\d]|[^\W\d]-(?:\s|$)", text)
    return not has_affix and any(" " in cell and len(cell) > 8 for cell in row.cells)
