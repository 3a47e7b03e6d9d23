"""The vectors of words in their sentences, at a transformer's layers."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from itertools import accumulate, batched, count
from typing import TYPE_CHECKING

import numpy as np

from morphdb.errors import MorphDBError
from morphdb.models.embedding import Array
from morphdb.models.encoder import SpanOutput, TextSpans
from morphdb.models.huggingface.tokenization import TokenIds, TokenSequence
from morphdb.progress import Progress

if TYPE_CHECKING:
    from morphdb.models.huggingface.runner import TransformerRunner

# By the ids of one forward pass: the index of each of its spans among all spans, and its tokens.
type Windows = dict[TokenIds, list[tuple[int, range]]]

TEXTS_PER_CALL = 256  # of the tokenizer, whose results are much larger than their ids
POOLING_SLICES = {"last": slice(-1, None), "first": slice(1), "mean": slice(None)}


def embed_text_spans(
    runner: TransformerRunner,
    texts: Sequence[TextSpans],
    outputs: Collection[str],
    pooling: str,
    progress: Progress,
) -> Iterator[SpanOutput]:
    """Yield the vector of each span that has a token, in batches. Equal texts run once.

    `pooling` selects a span's last or first token, or the mean of its tokens.
    """
    windows = _collect_windows(runner, texts, POOLING_SLICES[pooling])
    n_done, n_total = 0, sum(map(len, windows))
    for batch in _iter_batches(windows, runner.get_batch_size(outputs)):
        progress.step(f"Encoding sentences with {runner.label}", n_done, n_total)
        n_done += sum(map(len, batch))
        indices = np.array([index for ids in batch for index, _ in windows[ids]])
        sequences = [TokenSequence(ids, [span for _, span in windows[ids]]) for ids in batch]
        vectors = runner.embed_spans(list(map(runner.add_special_tokens, sequences)), outputs)
        for matrix in vectors.values():
            _validate_vectors(matrix, indices, texts, runner.label)
        yield SpanOutput(indices, vectors)


def select_window(span: range, n_tokens: int, window_size: int) -> range:
    """Return the window that is best centred on `span`, of windows that overlap by half."""
    stride = max(1, window_size // 2)
    start = stride * round((span.start + span.stop - window_size) / 2 / stride)
    start = max(0, min(start, n_tokens - window_size))
    return range(start, min(start + window_size, n_tokens))


def _collect_windows(
    runner: TransformerRunner, texts: Sequence[TextSpans], pooled_slice: slice
) -> Windows:
    windows: Windows = {}
    indices = count()
    for batch in batched(texts, TEXTS_PER_CALL):  # noqa: B911 (Python 3.12 lacks `strict`)
        for sequence in runner.tokenizer.tokenize_spans(batch):
            ids, spans = _remove_rowless_tokens(sequence, runner.vocabulary_size)
            for tokens, index in zip(spans, indices, strict=False):
                if span := tokens[pooled_slice]:
                    window = select_window(span, len(ids), runner.max_tokens)
                    start, stop = max(span.start, window.start), min(span.stop, window.stop)
                    entries = windows.setdefault(ids[window.start : window.stop], [])
                    entries.append((index, range(start - window.start, stop - window.start)))
    return windows


def _remove_rowless_tokens(sequence: TokenSequence, vocabulary_size: int) -> TokenSequence:
    """Remove tokens that were added to the tokenizer but not to the input embedding matrix."""
    if max(sequence.ids, default=0) < vocabulary_size:
        return sequence
    counts = [0, *accumulate(token_id < vocabulary_size for token_id in sequence.ids)]
    ids = tuple(token_id for token_id in sequence.ids if token_id < vocabulary_size)
    return TokenSequence(ids, [range(counts[s.start], counts[s.stop]) for s in sequence.spans])


def _iter_batches(windows: Windows, batch_size: int) -> Iterator[list[TokenIds]]:
    """Yield the windows with about `batch_size` spans a batch. Equal lengths share a pass."""
    batch, n_spans = [], 0
    for ids in sorted(windows, key=len):
        batch.append(ids)
        n_spans += len(windows[ids])
        if n_spans >= batch_size:
            yield batch
            batch, n_spans = [], 0
    if batch:
        yield batch


def _validate_vectors(
    vectors: Array, indices: Array, texts: Sequence[TextSpans], label: str
) -> None:
    if not (is_finite := np.isfinite(vectors).all(axis=1)).all():
        words = [text[start:end] for text, spans in texts for start, end in spans]
        raise MorphDBError(
            f"{label} returned a vector for {words[indices[is_finite.argmin()]][:60]!r} that "
            "contains NaN or infinity. Use --dtype float32, or repair or remove the model."
        )
