"""A word's vector at a transformer's layers, averaged over its occurrences in a corpus.

Words are matched by their token ids, so an uncased model finds `haus` wherever `Haus` occurs.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import batched, product
from tempfile import TemporaryFile

import numpy as np
import polars as pl

from morphdb.datasets.conllu import WrittenSentence
from morphdb.datasets.corpora import read_written_sentences
from morphdb.datasets.orthography import fold_word, lowercase_word, strip_reading_aids
from morphdb.errors import MorphDBError
from morphdb.models.embedding import Array
from morphdb.models.encoder import TextSpans
from morphdb.models.huggingface.runner import TransformerRunner
from morphdb.models.huggingface.sentences import embed_text_spans
from morphdb.models.huggingface.tokenization import TokenIds, TokenizedWord
from morphdb.progress import Progress

MAX_OCCURRENCES = 10
MAX_CHUNK_CHARACTERS = 1 << 21  # of the sentences that are in memory at once


def embed_in_context(
    runner: TransformerRunner,
    words: Sequence[str],
    outputs: Collection[str],
    corpus: str,
    language: str,
    progress: Progress,
) -> Iterator[tuple[list[TokenizedWord], dict[str, Array]]]:
    """Yield batches of the `words` that occur in `corpus`, with their mean vectors by output."""
    progress.step("Finding the words in the corpus", 0, None)
    sentences = read_written_sentences(corpus, language, progress)
    spellings = Counter(token.form for sentence in sentences for token in sentence.tokens)
    corpus_forms = {text: form for text in spellings if (form := runner.tokenize_word(text))}
    counts: Counter[TokenIds] = Counter()
    for spelling, form in corpus_forms.items():
        counts[form.ids] += spellings[spelling]
    forms = _match_corpus_forms(runner, words, corpus_forms, counts, language)
    form_rows = {ids: row for row, ids in enumerate(dict.fromkeys(f.ids for f in forms.values()))}
    spelling_rows = {t: form_rows[f.ids] for t, f in corpus_forms.items() if f.ids in form_rows}
    quotas = [min(counts[ids], MAX_OCCURRENCES) for ids in form_rows]
    sentences = read_written_sentences(corpus, language, Progress())  # the first pass gave notes
    sums: dict[str, Array] = {}
    n_occurrences = np.zeros(len(quotas), np.int32)
    for texts, span_rows in _iter_occurrence_chunks(sentences, spelling_rows, quotas):
        for batch in embed_text_spans(runner, texts, outputs, "mean", Progress()):
            rows = span_rows[batch.indices]
            for output, vectors in batch.vectors.items():
                if output not in sums:
                    sums[output] = _allocate_on_disk(len(quotas), vectors.shape[1])
                for row, vector in zip(rows, vectors, strict=True):
                    sums[output][row] += vector
            np.add.at(n_occurrences, rows, 1)
            n_done = int(n_occurrences.sum())
            progress.step(f"Encoding words with {runner.label}", n_done, sum(quotas))
    matched = [
        f._replace(text=word) for word, f in forms.items() if n_occurrences[form_rows[f.ids]]
    ]
    for entries in batched(matched, runner.get_batch_size(outputs), strict=False):
        rows = np.array([form_rows[form.ids] for form in entries])
        divisors = n_occurrences[rows, None].astype(np.float32)
        yield list(entries), {output: sums[output][rows] / divisors for output in outputs}


def _match_corpus_forms(
    runner: TransformerRunner,
    words: Sequence[str],
    corpus_forms: Mapping[str, TokenizedWord],
    counts: Counter[TokenIds],
    language: str,
) -> dict[str, TokenizedWord]:
    """Return the corpus form of each word that occurs.

    A word that never occurs takes the most frequent form that only adds capitals or reading aids.
    """
    requested = {word: runner.tokenize_word(word) for word in words}
    variants: dict[str, list[TokenizedWord]] = {}
    stripped = strip_reading_aids(pl.Series(list(corpus_forms), dtype=pl.String), language)
    for (spelling, variant), stripped_spelling in zip(corpus_forms.items(), stripped, strict=True):
        # The words may be in any language, but only Turkish and Azeri fold case differently.
        keys = {spelling, stripped_spelling}
        for key, code in product(list(keys), ("en", "tr")):
            keys |= {lowercase_word(key, code), fold_word(key, code)}
        for word in keys & requested.keys():
            variants.setdefault(word, []).append(variant)
    forms = {}
    for word, form in requested.items():
        if form and counts[form.ids]:
            forms[word] = form
        elif word in variants:
            forms[word] = max(variants[word], key=lambda variant: counts[variant.ids])
    return forms


def _iter_occurrence_chunks(
    corpus: Iterable[WrittenSentence], spelling_rows: Mapping[str, int], quotas: Sequence[int]
) -> Iterator[tuple[list[TextSpans], Array]]:
    """Yield the sentences with each row's first `quotas` occurrences, and the row of each span."""
    remaining = dict(enumerate(quotas))
    texts, rows, n_characters = [], [], 0
    for sentence in corpus:
        spans = []
        for token, span in zip(sentence.tokens, sentence.spans, strict=True):
            if (row := spelling_rows.get(token.form, -1)) in remaining:
                spans.append(span)
                rows.append(row)
                remaining[row] -= 1
                if not remaining[row]:
                    del remaining[row]
        if spans:
            texts.append(TextSpans(sentence.text, spans))
            n_characters += len(sentence.text)
        if n_characters >= MAX_CHUNK_CHARACTERS or not remaining:
            yield texts, np.array(rows, np.int64)
            texts, rows, n_characters = [], [], 0
        if not remaining:
            return
    if remaining:
        raise MorphDBError(
            "The --contexts corpus changed while it was read. Run the command again."
        )


def _allocate_on_disk(n_rows: int, dim: int) -> Array:
    """Return memory-mapped float32 zeros, since the running sums may not fit in memory."""
    try:
        with TemporaryFile(prefix="morphdb-") as file:
            for _ in range(n_rows):  # not a sparse file, so that a full disk fails here
                file.write(bytes(4 * dim))
            file.flush()
            return np.asarray(np.memmap(file, np.float32, "r+", shape=(n_rows, dim)))
    except OSError as error:
        raise MorphDBError(
            f"Can't write a temporary file: {error.strerror}. Set TMPDIR to a disk with free space."
        ) from error
