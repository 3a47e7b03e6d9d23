"""Sentences from treebanks, plain text, JSON Lines and Python lists."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

from morphdb.datasets.conllu import (
    Token,
    WrittenSentence,
    align_forms,
    is_conllu,
    read_conllu,
    read_written_conllu,
)
from morphdb.datasets.lines import read_lines
from morphdb.datasets.orthography import normalize_nfc
from morphdb.datasets.sources import DatasetSource, find_dataset, list_data_files
from morphdb.errors import MorphDBError
from morphdb.progress import Progress

type TaggedWord = tuple[str, str | None, str | None]  # form, tag, lemma; None if unknown
type Sentence = list[TaggedWord]
type WordInput = str | tuple[str, str | None] | TaggedWord
type CorpusInput = str | os.PathLike[str] | DatasetSource | Iterable[Iterable[WordInput]]

CHUNK_CHARACTERS = 1 << 20  # a longer line is split into several sentences
SAMPLE_LINES, SAMPLE_CHARACTERS = 200, 20_000
TEXT_FIELDS = ("text", "sentence", "content")
FORMAT_HINT = (
    "A corpus in memory is a list of sentences, each a list of words, of (word, tag) or of "
    "(word, tag, lemma)."
)
MARKS = r"[,;:!?\"”»)،؟।]"
# A full stop counts only before a capital or a line's end: tokenised text keeps `etc.` whole.
ATTACHED = re.compile(rf"[^\s\d\x21-\x40]{{2}}(?:{MARKS}+(?!\S)|\.(?=\s+[A-ZÀ-ÞΑ-ΩА-Я]|\s*\n))")
DETACHED = re.compile(rf"(?<!\S)(?:{MARKS}|\.)(?!\S)")


def read_corpora(
    corpora: Iterable[CorpusInput], language: str, progress: Progress
) -> Iterator[Sentence]:
    """Return the sentences of `corpora` in order. Every path is checked before any is read."""
    if isinstance(corpora, str | os.PathLike | DatasetSource):
        corpora = [corpora]
    return chain.from_iterable([_open_corpus(corpus, language, progress) for corpus in corpora])


def read_written_sentences(
    corpus: str | os.PathLike[str] | DatasetSource, language: str, progress: Progress
) -> Iterator[WrittenSentence]:
    """Yield the sentences of `corpus` with their original text, and the span of each word."""
    for path in _list_corpus_files(corpus, language, progress):
        if is_conllu(path, language):
            notes: list[str] = []
            yield from read_written_conllu(path, language, notes)
            _report_notes(notes, progress)
            continue
        for text, words in _split_text(path, language, progress):
            tokens = [Token(word, None, None) for word in words]
            yield WrittenSentence(text, tokens, align_forms(text, words))


def _open_corpus(corpus: CorpusInput, language: str, progress: Progress) -> Iterator[Sentence]:
    if not isinstance(corpus, str | os.PathLike | DatasetSource):
        if not isinstance(corpus, Iterable):
            raise MorphDBError(f"{corpus!r:.60} is not a path or a corpus. {FORMAT_HINT}")
        return map(_validate_sentence, corpus)
    streams = []
    for path in _list_corpus_files(corpus, language, progress):
        read_file = _read_treebank if is_conllu(path, language) else _read_text
        streams.append(read_file(path, language, progress))
    return chain.from_iterable(streams)


def _list_corpus_files(
    corpus: str | os.PathLike[str] | DatasetSource, language: str, progress: Progress
) -> list[Path]:
    source = corpus if isinstance(corpus, DatasetSource) else find_dataset(corpus, "corpus")
    notes: list[str] = []
    files = list_data_files(source, language, progress, notes)
    if not (paths := [file for file in files if isinstance(file, Path)]):
        raise MorphDBError(
            f"corpus must be a path or a list of sentences; got a polars frame. {FORMAT_HINT}"
        )
    _report_notes(notes, progress)
    return paths


def _report_notes(notes: list[str], progress: Progress) -> None:
    for note in notes:
        progress.say(note)


def _read_treebank(path: Path, language: str, progress: Progress) -> Iterator[Sentence]:
    notes: list[str] = []
    for tokens in read_conllu(path, language, notes):
        yield [token[:3] for token in tokens]
    _report_notes(notes, progress)


def _read_text(path: Path, language: str, progress: Progress) -> Iterator[Sentence]:
    for _, words in _split_text(path, language, progress):
        yield [(word, None, None) for word in words]


def _split_text(path: Path, language: str, progress: Progress) -> Iterator[tuple[str, list[str]]]:
    """Yield each line and its words: split at spaces, and at word boundaries if untokenised."""
    import regex

    lines = filter(str.strip, _iter_text_lines(path, language))
    sample = list(islice(lines, SAMPLE_LINES))
    text = "".join(f"{line[:SAMPLE_CHARACTERS]}\n" for line in sample)
    threshold = max(len(DETACHED.findall(text)), len(text.split()) / 100)
    if is_raw := len(ATTACHED.findall(text)) > threshold:
        progress.say(f"{path.name} is raw text, so punctuation is split from its words.")
    boundary = regex.compile(r"(?V1w)\b")  # Unicode word boundaries, for any script
    for line in chain(sample, lines):
        start = 0
        while start < len(line):
            space_index = line.find(" ", start + CHUNK_CHARACTERS)
            end = len(line) if space_index < 0 else space_index
            chunk = line[start:end].strip()
            words = chunk.split()
            if is_raw:
                words = [p for w in words for p in ([w] if w.isalpha() else boundary.split(w)) if p]
            if words:
                yield chunk, words
            start = end


def _iter_text_lines(path: Path, language: str) -> Iterator[str]:
    """Yield the lines of `path` or, for JSON Lines, the lines of each object's text field."""
    is_json = None
    for line_number, line in enumerate(read_lines(path, language), 1):
        if is_json is None and line.strip():
            is_json = bool(re.match(r'\s*\{\s*"[^"]*"\s*:', line)) and line.rstrip()[-1] == "}"
        if not (is_json and line.strip()):
            yield line
            continue
        try:
            record = json.loads(line)
            text = normalize_nfc(record[next(key for key in TEXT_FIELDS if key in record)] or "")
        except ValueError, TypeError, StopIteration, RecursionError:
            raise MorphDBError(
                f"{path}, line {line_number}: expected a JSON object with the field `text`, but "
                f"found {line[:60]!r}. Correct the line, or rename the field."
            ) from None
        yield from text.encode(errors="replace").decode().splitlines()  # replaces lone surrogates


def _validate_sentence(sentence: Iterable[WordInput]) -> Sentence:
    if isinstance(sentence, str) or not isinstance(sentence, Iterable):
        raise MorphDBError(f"{sentence!r:.60} is not a sentence. {FORMAT_HINT}")
    return [_validate_word(word) for word in sentence]


def _validate_word(word: WordInput) -> TaggedWord:
    match word:
        case str() if word:
            return normalize_nfc(word), None, None
        case (str(form), str() | None as tag) if form:
            return normalize_nfc(form), tag or None, None
        case (str(form), str() | None as tag, str() | None as lemma) if form:
            return normalize_nfc(form), tag or None, normalize_nfc(lemma) if lemma else None
    raise MorphDBError(f"{word!r:.60} is not a word or a (word, tag). {FORMAT_HINT}")
