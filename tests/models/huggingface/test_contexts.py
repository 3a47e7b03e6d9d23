"""Layer vectors averaged over the occurrences of a word in a corpus."""

import numpy as np
import pytest
from support.encoders import (
    assert_vectors_close,
    encode_words,
    read_layer_spec,
    read_metadata,
)
from support.sentences import compute_span_states, find_words

from morphdb.errors import MorphDBError
from morphdb.models.discovery import find_models, resolve_stored_source
from morphdb.models.encoders.registry import open_encoder


@pytest.fixture
def corpus(tmp_path):
    return tmp_path / "corpus.txt"


@pytest.mark.parametrize("family", ["bert", "gpt2", "t5"])
def test_vector_is_mean_of_first_ten_occurrences(get_checkpoint, corpus, family):
    sentences = [f"the {letter} walked" for letter in "abcdefghijkl"] + ["ox talk the ox"]
    corpus.write_text("\n".join(sentences))
    encoder = open_encoder(read_layer_spec(get_checkpoint(family), str(corpus)))
    encoded = encode_words(encoder, ["walked", "ox", "zebra"], ["0", "2", "twin"])
    assert set(encoded.vectors["twin"]) == {"walked", "ox"}
    texts = [find_words(sentence) for sentence in [*sentences[:10], sentences[-1]]]
    means = np.array([s.mean(axis=1) for s in compute_span_states(get_checkpoint(family), texts)])
    walked, ox = means[2:30:3].mean(axis=0), means[[30, 33]].mean(axis=0)
    for layer in 0, 2:
        actual = encoded.get_matrix(str(layer), ["walked", "ox"])
        assert_vectors_close(actual, np.array([walked[layer], ox[layer]]))
    assert_vectors_close(encode_words(encoder, ["ox"], ["2"]).get_matrix("2", ["ox"]), ox[2:])


def test_treebank_sentence_runs_as_written(get_checkpoint, tmp_path):
    rows = ["1 the", "2 / SpaceAfter=No", "3-4 walked", "3 walk", "4 ed", "5 ox"]
    lines = [
        "\t".join([index, form, form, "X", *"_____", *(misc or "_")])
        for index, form, *misc in map(str.split, rows)
    ]
    (treebank := tmp_path / "corpus.conllu").write_text("\n".join(lines) + "\n\n")
    spec = read_layer_spec(get_checkpoint("t5"), treebank)
    actual = encode_words(spec, ["walk", "ox"], ["2"]).get_matrix("2", ["walk", "ox"])
    states = compute_span_states(get_checkpoint("t5"), [find_words("the /walked ox")])
    # `walk` has the tokens of its multiword token.
    assert_vectors_close(actual, np.array([layers[2].mean(axis=0) for layers in states[1:]]))


def test_long_sentence_is_split_without_losing_words(get_checkpoint, corpus):
    words = [a + b for a in "abcdefghij" for b in "klmnopqrst"]
    corpus_words = [*words[:50], "z" * 200, "走", *words[50:]]
    corpus.write_text(" ".join(corpus_words))
    encoded = encode_words(read_layer_spec(get_checkpoint("xlm-r"), corpus), corpus_words, ["1"])
    assert set(encoded.vectors["1"]) == set(words)


def test_absent_lowercase_word_uses_capitalised_form(get_checkpoint, corpus):
    corpus.write_text("Haus Walk walk")
    words = ["haus", "Haus", "walk", "Walk"]
    encoded = encode_words(read_layer_spec(get_checkpoint("xlm-r"), corpus), words, ["1"])
    assert np.array_equal(encoded.vectors["1"]["haus"], encoded.vectors["1"]["Haus"])
    assert encoded.token_keys["haus"] == encoded.token_keys["Haus"]
    assert encoded.token_keys["walk"] != encoded.token_keys["Walk"]


def test_modified_corpus_changes_fingerprint_and_is_rejected(get_checkpoint, corpus):
    corpus.write_text("the walk")
    source = find_models(get_checkpoint("xlm-r"), layers="0", contexts=corpus)["@0+context"]
    spec = read_metadata(source).encoder
    assert resolve_stored_source(source.source, spec).fingerprint == source.fingerprint
    corpus.write_text("walk")
    assert resolve_stored_source(source.source, spec).fingerprint != source.fingerprint
    with pytest.raises(MorphDBError, match=r"corpus\.txt has changed"):
        encode_words(spec, ["walk"], ["1"])
