"""The encoder of a transformer's layers and pooled output."""

import gc
from collections.abc import Collection, Iterator, Sequence
from itertools import batched
from pathlib import Path
from typing import TYPE_CHECKING

from morphdb.models.embedding import Array
from morphdb.models.encoder import (
    Encoder,
    EncoderOutput,
    SpanOutput,
    TextSpans,
    filter_zero_vectors,
    validate_fingerprint,
)
from morphdb.models.huggingface.checkpoint import Checkpoint, LiveCheckpoint
from morphdb.models.huggingface.layer_selection import DTYPES, POOLED_OUTPUTS, require_torch
from morphdb.models.huggingface.tokenization import TokenizedWord, TokenSequence
from morphdb.models.metadata import EncoderSpec
from morphdb.progress import Progress

if TYPE_CHECKING:
    from morphdb.models.huggingface.runner import TransformerRunner


class LayerEncoder(Encoder):
    """An encoder whose outputs are the layer numbers, BASELINE_OUTPUT and POOLED_OUTPUTS."""

    kind, version = "layers", 2
    reads_context = strips_reading_aids = has_checkpoint = True

    def __init__(self, spec: EncoderSpec) -> None:
        self._options = spec.options
        self._runner: TransformerRunner | None = None

    def __del__(self) -> None:
        if self._runner:
            self._runner = None
            gc.collect()  # the libraries' objects form reference cycles

    def encode_words(
        self, words: Sequence[str], outputs: Collection[str], progress: Progress
    ) -> Iterator[EncoderOutput]:
        from morphdb.datasets.sources import find_dataset

        if not words or not outputs:
            return
        if corpus := self._options.get("contexts"):
            is_deleted = Path(corpus).is_absolute() and not Path(corpus).exists()
            fingerprint = "" if is_deleted else find_dataset(corpus, "corpus").fingerprint
            validate_fingerprint(corpus, self._options["contexts_pin"], fingerprint)
        runner = self._open_runner(progress)
        if corpus:
            from morphdb.models.huggingface.contexts import embed_in_context

            language = self._options["language"]
            batches = embed_in_context(runner, words, outputs, corpus, language, progress)
        else:
            batches = _embed_alone(runner, words, outputs, progress)
        for batch, vectors in batches:
            keys, boundaries = [word.key for word in batch], [word.boundaries for word in batch]
            output = EncoderOutput([word.text for word in batch], vectors, keys, boundaries)
            yield from filter_zero_vectors(output, runner.label)

    def encode_spans(
        self, texts: Sequence[TextSpans], outputs: Collection[str], pooling: str, progress: Progress
    ) -> Iterator[SpanOutput]:
        if texts and outputs:
            runner = self._open_runner(progress)
            from morphdb.models.huggingface.sentences import embed_text_spans

            yield from embed_text_spans(runner, texts, outputs, pooling, progress)

    def _open_runner(self, progress: Progress) -> TransformerRunner:
        checkpoint = Checkpoint.from_options(self._options)
        checkpoint.require_available()
        if self._runner and not isinstance(checkpoint, LiveCheckpoint):  # its tensors may be new
            return self._runner
        require_torch()
        progress.step(f"Loading the layers of {checkpoint.source}", 0, None)
        from morphdb.models.huggingface.neutral_prefix import MAX_NORM_RATIO
        from morphdb.models.huggingface.runner import TransformerRunner

        dtype = self._options.get("dtype", DTYPES[0])
        self._runner = TransformerRunner(checkpoint, dtype, self.device)
        if (ratio := self._runner.prefix.norm_ratio) > MAX_NORM_RATIO:
            progress.say(
                f"After any prefix, {checkpoint.source} gives some words {ratio:,.0f} times the "
                "median norm. These attention sinks have uninformative vectors."
            )
        return self._runner


def _embed_alone(
    runner: TransformerRunner, words: Sequence[str], outputs: Collection[str], progress: Progress
) -> Iterator[tuple[list[TokenizedWord], dict[str, Array]]]:
    """Yield batches of the `words` that the model accepts, with their vectors by output."""
    pooled = [output for output in outputs if output in POOLED_OUTPUTS]
    numbered = [output for output in outputs if output not in pooled]
    lengths = {text: len(word.ids) for text in words if (word := runner.tokenize_word(text))}
    by_length = sorted(lengths, key=lengths.__getitem__)  # equal lengths share a forward pass
    n_done, n_total = 0, sum(lengths.values())
    for texts in batched(by_length, runner.get_batch_size(outputs), strict=False):
        progress.step(f"Encoding words with {runner.label}", n_done, n_total)
        n_done += sum(lengths[text] for text in texts)
        tokenized = (runner.tokenize_word(text, add_prefix=bool(numbered)) for text in texts)
        if not (batch := list(filter(None, tokenized))):
            continue
        spans = (TokenSequence(word.ids, [range(len(word.ids))]) for word in batch)
        inputs = pooled_inputs = list(map(runner.add_special_tokens, spans))
        if pooled:
            pairs = zip(inputs, runner.tokenize_queries([word.text for word in batch]), strict=True)
            pooled_inputs = [sequence._replace(ids=ids) for sequence, ids in pairs]
        if pooled_inputs == inputs:
            yield batch, runner.embed_spans(inputs, outputs)
        else:  # the pooled output has a prompt, or no space before the word
            vectors = runner.embed_spans(inputs, numbered)
            yield batch, vectors | runner.embed_spans(pooled_inputs, pooled)
