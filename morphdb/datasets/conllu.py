"""Parser for the CoNLL-U and CoNLL-U Plus formats of Universal Dependencies."""

import re
from collections.abc import Iterator, Sequence
from functools import cache, partial
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import NamedTuple

from morphdb.compression import strip_compression_suffixes
from morphdb.datasets.lines import read_lines
from morphdb.errors import MorphDBError
from morphdb.formatting import format_count

COLUMNS = ("ID", "FORM", "LEMMA", "UPOS", "XPOS", "FEATS", "HEAD", "DEPREL", "DEPS", "MISC")
MAX_LINE_LENGTH = 1 << 20
MAX_SENTENCE_WORDS = 100_000
SAMPLE_SENTENCES = 200
DECLARED_COLUMNS = re.compile(r"#\s*global\.columns\s*=(.*)")
# A word, a range of words (`im` = `in dem`) or an empty node.
ROW_ID = re.compile(r"[0-9]{1,9}([-.][0-9]{1,9})?")
TEXT_COMMENT = re.compile(r"#\s*text\s*=(.*)")
SPACE_ESCAPE = re.compile(r"\\(u[0-9A-Fa-f]{4}|.)")  # in the value of SpacesAfter
ESCAPED_CHARACTERS = {"s": " ", "t": "\t", "r": "\r", "n": "\n", "p": "|"}

HOMONYM_NUMBER = re.compile(r"(?<=[^\d\-_#^/.,:])[-_#^/]?\d{1,2}$")
PERSIAN_STEMS = re.compile(r"#?([\u0600-\u06ff\u200c]+)(?:#[\u0600-\u06ff\u200c]*)?")
BOUNDARY = re.compile(r"(?<=[^#_=+])[#_=+](?=[^#_=+])")  # inside a compound or before a suffix


class Token(NamedTuple):
    form: str
    tag: str | None  # `NOUN|Case=Nom|Number=Sing`
    lemma: str | None  # without the treebank's annotation marks
    ending: str | None = None  # `+들+이`, if the treebank lists morphemes in the lemma


class WrittenSentence(NamedTuple):
    """A sentence with its original spacing, and the (start, end) offsets of each token in it.

    The words of a multiword token (`zu` and `dem` in `zum`) all have the span of that token.
    """

    text: str
    tokens: list[Token]
    spans: list[tuple[int, int]]


class _SentenceRows(NamedTuple):
    text: str  # of the comment `# text`; empty if there is none
    words: list[tuple[str, str, str, str]]  # FORM, LEMMA, UPOS, FEATS
    surface_tokens: list[tuple[str, str, int]]  # FORM, MISC and the index of the first word


def has_conllu_name(path: Path) -> bool:
    return strip_compression_suffixes(path).suffix.lower() in (".conllu", ".conllup")


def is_conllu(path: Path, language: str = "") -> bool:
    if has_conllu_name(path):  # so that a malformed treebank raises and is not read as plain text
        return True
    for line in islice(read_lines(path, language), 1000) if path.suffix != ".parquet" else ():
        if DECLARED_COLUMNS.match(line):
            return True
        if line.strip() and not line.startswith("#"):
            fields = line.strip().split("\t")
            return len(fields) == len(COLUMNS) and ROW_ID.fullmatch(fields[0].strip()) is not None
    return False


def read_conllu(path: Path, language: str, notes: list[str]) -> Iterator[list[Token]]:
    """Yield each sentence's tokens, without range lines and empty nodes. Appends to `notes`."""
    return (tokens for tokens, _ in _iter_sentences(path, language, notes))


def read_written_conllu(path: Path, language: str, notes: list[str]) -> Iterator[WrittenSentence]:
    """Yield the sentences of `read_conllu` with their text and spans. Appends to `notes`."""
    for tokens, rows in _iter_sentences(path, language, notes):
        text = rows.text
        # `# text` takes precedence, since some parsers write it but not SpaceAfter.
        if not (surface_spans := align_forms(text, [row[0] for row in rows.surface_tokens])):
            text, surface_spans = _join_forms(rows.surface_tokens)
        bounds = pairwise([*(row[2] for row in rows.surface_tokens), len(tokens)])
        spans = [s for s, bound in zip(surface_spans, bounds, strict=True) for _ in range(*bound)]
        yield WrittenSentence(text, tokens, spans)


def align_forms(text: str, forms: Sequence[str]) -> list[tuple[int, int]]:
    """Return the spans of `forms`, or none unless `text` consists of them and of whitespace."""
    spans, end = [], 0
    for form in forms:
        start = text.find(form, end)
        if start < 0 or text[end:start].strip():
            return []
        end = start + len(form)
        spans.append((start, end))
    return spans if end == len(text) else []


def _join_forms(rows: Sequence[tuple[str, str, int]]) -> tuple[str, list[tuple[int, int]]]:
    """Return the text that the forms give with SpaceAfter and SpacesAfter, and their spans."""
    parts: list[str] = []
    spans, start = [], 0
    for form, misc, _ in rows:
        attributes = dict(item.partition("=")[::2] for item in misc.split("|"))
        separator = "" if attributes.get("SpaceAfter") == "No" else " "
        if "SpacesAfter" in attributes:
            separator = SPACE_ESCAPE.sub(_unescape_character, attributes["SpacesAfter"])
        parts += form, separator
        spans.append((start, start + len(form)))
        start += len(form) + len(separator)
    return "".join(parts[:-1]), spans


def _unescape_character(match: re.Match[str]) -> str:
    code = match[1]
    return chr(int(code[1:], 16)) if len(code) > 1 else ESCAPED_CHARACTERS.get(code, code)


def _iter_sentences(
    path: Path, language: str, notes: list[str]
) -> Iterator[tuple[list[Token], _SentenceRows]]:
    sentences = _parse_sentences(path, language)
    sample = list(islice(sentences, SAMPLE_SENTENCES))
    sample_words = chain.from_iterable(sentence.words for sentence in sample)
    has_features = [feats != "_" for _, lemma, _, feats in sample_words if "+" in lemma[1:-1]]
    has_morphemes = language == "ko" or 2 * sum(has_features) < len(has_features)
    create_token = cache(partial(_create_token, has_morphemes))
    n_redacted = 0
    for sentence in chain(sample, sentences):
        words = sentence.words
        # A treebank has `_` for every word of a sentence that is under copyright.
        if all(row[0] == "_" for row in words) and words[0][2] not in ("SYM", "PUNCT"):
            n_redacted += 1
        else:
            yield [create_token(*row) for row in words], sentence
    if n_redacted:
        count = format_count(n_redacted, "sentence")
        notes.append(f"{path.name} has no words, only `_`, in {count}: left out.")


def _parse_sentences(path: Path, language: str) -> Iterator[_SentenceRows]:
    """Yield the unmodified fields of each sentence that has a word."""
    words: list[tuple[str, str, str, str]] = []
    surface_tokens: list[tuple[str, str, int]] = []
    text = next_text = ""
    range_end = 0  # the ID of the last word of the latest multiword token
    width, (id_, form, lemma, upos, feats, misc) = _index_columns(path, COLUMNS)
    for line_number, line in enumerate(read_lines(path, language, max_length=MAX_LINE_LENGTH), 1):
        line = line.strip()
        if line.startswith("#"):
            if comment := TEXT_COMMENT.match(line):
                next_text = comment[1].strip()
            elif declared := DECLARED_COLUMNS.match(line):
                columns = declared[1].split()
                width, (id_, form, lemma, upos, feats, misc) = _index_columns(path, columns)
            continue
        row = [*line.split("\t"), "_"]  # index -1 is the value of a missing column
        if line and (len(row) != width + 1 or not (id_ < 0 or ROW_ID.fullmatch(row[id_]))):
            raise MorphDBError(
                f"{path}, line {line_number}: expected a CoNLL-U row of an ID and {width - 1} more "
                f"tab-separated columns, but found {line[:60]!r}. Correct or remove the line."
            )
        first_id, _, last_id = row[id_].partition("-") if line else ("", "", "")
        # ID 1 also starts a sentence, since concatenated files may lack the blank line.
        if words and (not line or first_id == "1"):
            yield _SentenceRows(text, words, surface_tokens)
            words, surface_tokens, range_end = [], [], 0
        if not line or "." in first_id:
            continue
        if not surface_tokens:
            text, next_text = next_text, ""
        if last_id or not surface_tokens or id_ < 0 or int(first_id) > range_end:
            surface_tokens.append((row[form], row[misc], len(words)))
        if last_id:
            range_end = int(last_id)
        else:
            words.append((row[form], row[lemma], row[upos], row[feats]))
        if len(surface_tokens) > MAX_SENTENCE_WORDS or len(words) > MAX_SENTENCE_WORDS:
            raise MorphDBError(
                f"{path}, line {line_number}: the sentence has more than {MAX_SENTENCE_WORDS:,} "
                "words. Put a blank line after each sentence."
            )
    if words:
        yield _SentenceRows(text, words, surface_tokens)


def _index_columns(path: Path, columns: Sequence[str]) -> tuple[int, list[int]]:
    """Return the column count, and the indices of ID, FORM, LEMMA, UPOS, FEATS and MISC, or -1."""
    if "FORM" not in columns:
        raise MorphDBError(f"{path} has no words: FORM is missing from its global.columns.")
    names = ("ID", "FORM", "LEMMA", "UPOS", "FEATS", "MISC")
    return len(columns), [columns.index(name) if name in columns else -1 for name in names]


def _create_token(has_morphemes: bool, form: str, lemma: str, upos: str, feats: str) -> Token:
    # Treebanks order features differently, and one set of features must yield one tag.
    features = [] if feats in ("_", "") else sorted(feats.split("|"), key=str.lower)
    tag = None if upos in ("_", "") else "|".join([upos, *features])
    if lemma in ("_", "") or "|" in lemma:  # no lemma, or several
        return Token(form, tag, None)
    if has_morphemes and "+" in lemma[1:-1] and "+" not in form:
        index = lemma.index("+", 1)
        return Token(form, tag, lemma[:index], lemma[index:])
    return Token(form, tag, _clean_lemma(lemma, form))


def _clean_lemma(lemma: str, form: str) -> str:
    """Return `lemma` without the boundary marks and homonym number that `form` does not have."""
    if stems := PERSIAN_STEMS.fullmatch(lemma):  # a verb's past stem, then its present stem
        return stems[1]
    if not any(map(str.isdigit, form)):
        lemma = HOMONYM_NUMBER.sub("", lemma)
    if any(mark in form for mark in "#_=+"):
        return lemma
    joined, *parts = BOUNDARY.split(lemma)
    for part in parts:  # `pitkä#vuoro` is pitkävuoro, but `EU#maa` is EU-maa, as in its forms
        has_hyphen = form[len(joined) :].startswith("-") and not part.startswith("-")
        joined += f"-{part}" if has_hyphen else part
    return joined
