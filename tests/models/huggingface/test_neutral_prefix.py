"""The tokens that precede a word in a causal model."""

import numpy as np
import pytest
from support.encoders import WORDS, assert_vectors_close, encode_words, read_layer_spec
from support.synthetic import RecordingProgress, make_pairs
from support.transformer_families import create_model

from morphdb import Database
from morphdb.models.encoders.registry import open_encoder

torch = pytest.importorskip("torch")

SMOLLM = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"


def create_model_with_sink(is_neutral):
    """Return a decoder that multiplies the state of `the` by 100, unless `is_neutral(first_id)`."""
    model, tokenizer = create_model("qwen")
    sink_id, inputs = tokenizer.convert_tokens_to_ids("Ġthe"), {}

    def scale_sinks(block, args, states):
        is_sink = (inputs["ids"] == sink_id) & ~is_neutral(inputs["ids"][:, :1])
        return torch.where(is_sink[..., None], 100 * states, states)

    model.model.embed_tokens.register_forward_pre_hook(lambda _, args: inputs.update(ids=args[0]))
    model.model.layers[0].register_forward_hook(scale_sinks)
    return model, tokenizer


def test_prefix_that_makes_sinks_is_replaced():
    model, tokenizer = pair = create_model_with_sink(lambda first_id: first_id == 2)
    assert (model.config.bos_token_id, model.config.eos_token_id) == (0, 2)
    with torch.no_grad():
        ids = torch.tensor([[2, *tokenizer.encode(" the")]])
        expected = model(ids, output_hidden_states=True).hidden_states[1][:, 1].numpy()
    actual = encode_words(read_layer_spec(pair), ["the"], ["1"]).get_matrix("1", ["the"])
    assert_vectors_close(actual, expected)


def test_sinks_after_every_prefix_cause_warning():
    pair, progress = create_model_with_sink(lambda first_id: first_id < 0), RecordingProgress()
    assert list(open_encoder(read_layer_spec(pair)).encode_words(WORDS, ["1"], progress))
    assert "attention sinks" in progress.messages[0]


@pytest.mark.hub
def test_smollm_has_no_sink_and_scores_no_worse_than_after_end_of_text(tmp_path, monkeypatch):
    from lemminflect import getAllLemmas, getInflection
    from wordfreq import top_n_list

    frequent = top_n_list("en", 2000)
    roots = [word for word in frequent if word in getAllLemmas(word).get("VERB", ())][:150]
    rows = [(tag, root, getInflection(root, tag)[0]) for tag in ("VBG", "VBZ") for root in roots]
    options = {"layers": 15, "language": "en", "vocabulary": frequent[:400], "rule": "none"}

    def ingest_model(name):
        db = Database(tmp_path / f"{name}.duckdb", progress=RecordingProgress())
        db.ingest({"smol": SMOLLM}, pairs={"verbs": make_pairs(*rows)}, **options)
        row = db.leaderboard(pair_set="verbs").filter(model="smol@15")
        return row["learned"].item(), db.vectors("smol@15").vectors

    learned, vectors = ingest_model("shipped")
    norms = np.linalg.norm(vectors, axis=1)
    assert norms.max() < 3 * np.median(norms)
    end_of_text_id, module = 0, "morphdb.models.huggingface.neutral_prefix"
    monkeypatch.setattr(f"{module}._iter_candidates", lambda *_: [(end_of_text_id,)])
    assert learned > ingest_model("end-of-text")[0] - 0.05
