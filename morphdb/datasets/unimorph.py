"""The inflection and derivation tables of UniMorph and MorphyNet, and UniMorph's features."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import dropwhile

from morphdb.datasets.tables import Row, Table
from morphdb.formatting import format_count

PARTS_OF_SPEECH = frozenset(
    "N PROPN ADJ PRO CLF ART DET V ADV AUX V.PTCP V.MSDR V.CVB ADP COMP CONJ NUM PART INTJ".split()  # noqa: SIM905
)
# The dimensions of UniMorph's schema. A table has no frequencies, so each dimension lists its
# values in their usual order of frequency in text.
DIMENSIONS = {
    "Aktionsart": "STAT DYN TEL ATEL PCT DUR ACH ACCMP SEMEL ACTY",
    "Animacy": "INAN ANIM HUM NHUM",
    "Aspect": "IPFV PFV PRF PROG PROSP ITER HAB",
    "Case": "NOM ABS ACC ERG NOMS GEN DAT LOC INS ESS IN AT ON ALL ABL COM VOC PRT TRANS FRML BEN "
    "PRP REL COMPV EQTV PRIV PROPR AVR BYWAY INTER POST CIRC ANTE APUD ONHR ONVR SUB APPRX TERM",
    "Comparison": "CMPR SPRL AB RL EQT",
    "Definiteness": "INDF NDEF DEF SPEC NSPEC",
    "Deixis": "PROX MED REMT REF1 REF2 NOREF PHOR VIS NVIS ABV EVEN BEL",
    "Evidentiality": "FH DRCT SEN VISU NVSEN AUD NFH QUOT RPRT HRSY INFER ASSUM",
    "Finiteness": "NFIN FIN",
    "Gender": "MASC FEM NEUT",
    "Interrogativity": "DECL INT",
    "Mood": "IND REAL SBJV IMP COND IRR OPT POT PURP INTEN LKLY ADM OBLIG DEB PERM DED SIM JUS",
    "Number": "SG PL DU TRI PAUC GRPL GPAUC INVN",
    "Person": "3 1 2 4 0",
    "Clusivity": "EXCL INCL",
    "Polarity": "POS NEG",
    "Politeness": "INFM FORM POL ELEV HUMB AVOID LOW HIGH STELEV STSUPR LIT FOREG COL",
    "Tense": "PRS PST FUT IMMED HOD 1DAY RCT RMT",
    "Valency": "INTR TR DITR IMPRS REFL RECP CAUS APPL",
    "VerbForm": "V.PTCP V.MSDR V.CVB",
    "Voice": "ACT MID PASS ANTIP DIR INV AGFOC PFOC LFOC BFOC ACFOC IFOC CFOC",
}
DIMENSION_OF = {value: name for name, values in DIMENSIONS.items() for value in values.split()}
VALUE_RANKS = {value: rank for rank, value in enumerate(DIMENSION_OF)}
FAMILY = re.compile(r"PSS|ARG[A-Z]{2}|BANTU|NAKH|LGSPEC")  # as in PSS1S and ARGAC3P

# MorphyNet marks morpheme boundaries with `|`. UniMorph 4 nests features: `NOM(3;SG)`.
FEATURE = re.compile(r"(?:[^;|,()\s]|\((?:[^()]|\([^()]*\))*\))+")
# Wiktionary's placeholders for a missing form.
PLACEHOLDER = re.compile(
    r"[-–—?.*_ ]*|(?:usually )?(?:un)?countable|no plural|not (?:comparable|attested|used)|N/A"
)
CLASSES = re.compile(r"[A-Z.]*:[A-Z.]*")
CLASS_NAMES = {"J": "ADJ", "R": "ADV", "": "U"}  # MorphyNet's; U is unknown
AFFIX_TEMPLATES = {"prefix": "{}-", "suffix": "-{}"}


def find_feature_column(table: Table) -> int | None:
    """Return the index of a headerless table's UniMorph features: 2, or 1 in SIGMORPHON's files."""
    first_row = next((row for row in table.head if len(row.cells) > 2), None)
    for column in (2, 1):
        bundles = [cell for row in table.head if _is_feature_bundle(cell := row.get_cell(column))]
        is_first_valid = first_row and _is_feature_bundle(first_row.cells[column])
        has_separator = any(";" in bundle or "|" in bundle for bundle in bundles)
        if 2 * len(bundles) > len(table.head) and is_first_valid and has_separator:
            return column
    return None


def _is_feature_bundle(cell: str) -> bool:
    return "=" not in cell and not PARTS_OF_SPEECH.isdisjoint(FEATURE.findall(cell[:200]))


def iter_inflections(table: Table, notes: list[str]) -> Iterator[tuple[str, str, str]]:
    """Yield (lemma, form, unparsed features) for each valid row. Appends to `notes`."""
    column, skipped_lines = find_feature_column(table) or 2, []
    for row in dropwhile(lambda row: len(row.cells) < 2, table):
        lemma, form, features = row.cells[0], row.get_cell(3 - column), row.get_cell(column)
        is_valid = len(row.cells) == 3 or (len(row.cells) == 4 and not features.islower())
        if is_valid and lemma and features and (form == lemma or not PLACEHOLDER.fullmatch(form)):
            yield lemma, form, features
        elif not lemma.startswith("#"):
            skipped_lines.append(row.line)
    _report_skipped_lines(skipped_lines, "a lemma, a form and its features", notes)


def _report_skipped_lines(lines: list[int], expected: str, notes: list[str]) -> None:
    """Append a note rather than raise: most of these generated tables have malformed rows."""
    if lines:
        count = format_count(len(lines), "row")
        notes.append(f"Left out {count} without {expected}, from line {lines[0]} on.")


def is_derivation_table(table: Table) -> bool:
    valid = [_parse_derivation(row) is not None for row in table.head]
    return 2 * sum(valid) > len(valid) and any(valid[:3]) and (valid[0] or table.head[0].width < 4)


def _parse_derivation(row: Row) -> tuple[str, ...] | None:
    """Return (root, derived, root's word class, derived word class, affix), or None."""
    match row.cells:
        case [root, derived, root_class, derived_class, morpheme, side] if side in AFFIX_TEMPLATES:
            affix = (letters := morpheme.strip("-")) and AFFIX_TEMPLATES[side].format(letters)
            return root, derived, root_class, derived_class, affix  # MorphyNet's format
        case [root, derived, classes, *rest] if len(rest) < 2 and CLASSES.fullmatch(classes):
            return root, derived, *classes.split(":"), "".join(rest)
    return None


def iter_derivations(table: Table, notes: list[str]) -> Iterator[tuple[str, str, str, str]]:
    """Yield (relation, root, derived, root's word class), with relations such as `-er V>N`."""
    skipped_lines = []
    for row in dropwhile(lambda row: len(row.cells) < 2, table):
        root, derived, *classes, affix = _parse_derivation(row) or ("", "", "")
        if root and derived and affix:
            root_class, derived_class = (CLASS_NAMES.get(name, name) for name in classes)
            yield f"{affix} {root_class}>{derived_class}", root, derived, root_class
        else:
            skipped_lines.append(row.line)
    _report_skipped_lines(skipped_lines, "two words, their classes and an affix", notes)


@cache
def convert_to_tag(features: str) -> str:
    """Return the canonical tag, `V|3|PST` for `V;PST;3`: part of speech, then sorted features.

    A nominal's `ACC(PL)` becomes ACC and PL. Features of another word keep their head: a verb's
    `NOM(3,SG)` becomes NOM(3) and NOM(SG), and a possessor's `PSS(1,PL)` PSS(1) and PSS(PL).
    """
    outer = FEATURE.findall(features)
    is_verb = "V" in outer and not any(feature.startswith("V.") for feature in outer)
    parts: set[str] = set()
    for feature in outer:
        head, inner = _split_feature(feature)
        is_nominal_case = not is_verb and get_dimension(head) == "Case"
        for part in [head, *inner] if is_nominal_case else [feature]:
            head, inner = _split_feature(part)
            parts.update([f"{head}({value})" for value in inner] or [head])
    return "|".join(sorted(parts - {""}, key=lambda part: (part not in PARTS_OF_SPEECH, part)))


def _split_feature(feature: str) -> tuple[str, list[str]]:
    head, _, inner = feature.partition("(")
    return head, FEATURE.findall(inner[:-1])


def get_dimension(feature: str) -> str:
    """Return the dimension: Number for `PL`, Case for `IN+ESS`, Number[PSS] for `PSS(PL)`."""
    head, inner = _split_feature(feature)
    if inner:
        return f"{get_dimension(inner[0])}[{head}]"
    if family := FAMILY.match(head):
        return family[0]
    return DIMENSION_OF.get(re.split(r"[+/]", head.strip("{}"))[0], "Other")
