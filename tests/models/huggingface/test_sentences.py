"""The vectors of spans in their sentences, and the tokens that a span covers."""

from types import SimpleNamespace

import numpy as np
import pytest
from support.encoders import assert_vectors_close, make_tokenizer, read_layer_spec
from support.sentences import compute_span_states, find_words
from support.tokenizer_files import write_tokenizer_files
from tokenizers import Tokenizer, models, pre_tokenizers

from morphdb.errors import MorphDBError
from morphdb.models.encoder import TextSpans
from morphdb.models.encoders.registry import open_encoder
from morphdb.models.huggingface import slow_tokenizer
from morphdb.models.huggingface.fast_tokenizer import FastTokenizer
from morphdb.models.huggingface.sentences import embed_text_spans, select_window
from morphdb.models.huggingface.tokenizer_loading import load_auto_tokenizer, wrap_tokenizer
from morphdb.progress import Progress


def collect_rows(batches, output):
    entries = [entry for b in batches for entry in zip(b.indices, b.vectors[output], strict=True)]
    assert len(dict(entries)) == len(entries)
    return dict(entries)


def wrap_backend(tokenizer):
    wrapped = wrap_tokenizer(SimpleNamespace(backend_tokenizer=tokenizer))
    assert isinstance(wrapped, FastTokenizer)
    return wrapped


class RecordingRunner:
    """A runner whose vector for a span is the mean of its token ids."""

    label, vocabulary_size = "the model", 1000

    def __init__(self, tokenizer, max_tokens=100):
        self.tokenizer, self.max_tokens = wrap_backend(tokenizer), max_tokens
        self.inputs = []

    def get_batch_size(self, outputs):
        return 3

    def add_special_tokens(self, sequence):
        return sequence

    def embed_spans(self, sequences, outputs):
        self.inputs += [ids for ids, _ in sequences]
        return {
            "1": np.array([[np.mean(ids[s.start : s.stop])] for ids, r in sequences for s in r])
        }

    def embed_texts(self, texts, pooling="last"):
        rows = collect_rows(embed_text_spans(self, texts, ["1"], pooling, Progress()), "1")
        return {index: row[0] for index, row in rows.items()}


@pytest.mark.parametrize("family", ["bert", "gpt2", "t5"])
def test_vectors_equal_transformers_on_written_sentence(get_checkpoint, family):
    directory = get_checkpoint(family)
    texts = [find_words(text) for text in ("walked/talking the ox", "ox", "the [zebra] walked")]
    states = [layers[1] for layers in compute_span_states(directory, texts)]
    encoder = open_encoder(read_layer_spec(directory))
    for pooling, rows in ("last", slice(-1, None)), ("first", slice(1)), ("mean", slice(None)):
        actual = collect_rows(encoder.encode_spans(texts, ["1"], pooling, Progress()), "1")
        expected = np.array([vectors[rows].mean(axis=0) for vectors in states])
        assert_vectors_close(np.array([actual[index] for index in range(len(states))]), expected)


def test_equal_texts_run_once_in_order_of_length():
    runner = RecordingRunner(tokenizer := make_tokenizer("wordpiece"))
    texts = [TextSpans("the walked", [(4, 10)]), TextSpans("talk", [(0, 4), (0, 4)])]
    texts += [TextSpans("cafe", []), TextSpans("the walked", [(3, 4), (0, 3)])]
    tokens = {0: "##ed", 1: "talk", 2: "talk", 4: "the"}  # span 3 is a space
    assert runner.embed_texts(texts) == {i: tokenizer.token_to_id(t) for i, t in tokens.items()}
    assert list(map(len, runner.inputs)) == [1, 3]


@pytest.mark.parametrize("pooling", ["last", "first", "mean"])
def test_long_sentence_gives_each_span_its_own_tokens(pooling):
    texts = [find_words(" ".join(f"{a}{b}ed" for a in "abcde" for b in "klmno"))]
    whole, windowed = (RecordingRunner(make_tokenizer("wordpiece"), size) for size in (100, 13))
    assert windowed.embed_texts(texts, pooling) == whole.embed_texts(texts, pooling)
    assert set(map(len, windowed.inputs)) == {13}
    assert sum(map(len, windowed.inputs)) <= 2 * len(whole.inputs[0]) + 13


@pytest.mark.parametrize("size", [1, 2, 7, 16])
def test_window_has_quarter_of_its_size_as_context_on_each_side(size):
    for n_tokens in range(1, 50):
        for index in range(n_tokens):
            window = select_window(range(index, index + 1), n_tokens, size)
            assert len(window) == min(size, n_tokens)
            assert window.start <= max(0, index - size // 4)
            assert window.stop >= min(n_tokens, index + 1 + size // 4)


def test_span_longer_than_window_is_clipped():
    runner = RecordingRunner(tokenizer := make_tokenizer("wordpiece"), 4)
    assert runner.embed_texts([find_words("z" * 30)], "mean") == {0: tokenizer.token_to_id("##z")}


def test_added_token_without_row_is_removed():
    tokenizer = make_tokenizer("wordpiece")
    tokenizer.add_tokens(["rowless"])
    runner = RecordingRunner(tokenizer)
    runner.vocabulary_size = tokenizer.token_to_id("rowless")
    assert runner.embed_texts([find_words("rowless walk")]) == {1: tokenizer.token_to_id("walk")}


def test_sentence_with_unknown_character_runs_as_in_transformers():
    tokenizer = Tokenizer(models.BPE({"▁": 0, "a": 1, "▁a": 2}, [("▁", "a")]))
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    runner = RecordingRunner(tokenizer)
    assert runner.embed_texts([find_words("aß aa")]) == {0: 2, 1: 1}
    assert runner.inputs == [tuple(tokenizer.encode("aß aa").ids)]


def test_non_finite_vector_is_rejected():
    runner = RecordingRunner(make_tokenizer("wordpiece"))
    runner.embed_spans = lambda sequences, outputs: {"1": np.array([[1], [np.inf]])}
    with pytest.raises(MorphDBError, match="'ox' that contains NaN"):
        runner.embed_texts([find_words("the ox")])


@pytest.mark.parametrize(
    "kind",
    ["phobert", "japanese-bert", "byt5", "m2m100", pytest.param("canine", marks=pytest.mark.slow)],
)
@pytest.mark.parametrize("n_patterns", [2, 0], ids=["segments", "whole text"])
def test_spans_are_located_without_offsets(tmp_path, monkeypatch, kind, n_patterns):
    pytest.importorskip("transformers")
    patterns = slow_tokenizer.SEGMENT_PATTERNS[:n_patterns]
    monkeypatch.setattr(slow_tokenizer, "SEGMENT_PATTERNS", patterns)
    reference = load_auto_tokenizer(write_tokenizer_files(tmp_path, kind))
    tokenizer = wrap_tokenizer(reference)
    accented = " café" if kind in ("byt5", "canine") else ""
    text, spans = find_words(f"walked, the  (ox) walked,walk{accented}")
    [(ids, ranges)] = tokenizer.tokenize_spans([TextSpans(text, spans)])
    start_ids, end_ids = tokenizer.get_template_ids()
    assert [*start_ids, *ids, *end_ids] == reference(text)["input_ids"]
    decoded = [reference.decode(list(ids[span.start : span.stop])) for span in ranges]
    assert [word.strip("@") for word in decoded] == [text[start:end] for start, end in spans]
