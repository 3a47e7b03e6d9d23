"""A reference for the vectors of words in their sentences: a plain transformers loop."""

import re

import numpy as np

from morphdb.models.encoder import TextSpans


def find_words(text):
    return TextSpans(text, [match.span() for match in re.finditer(r"\w+", text)])


def compute_span_states(directory, texts):
    """Return the states of each span's tokens, each with shape (layers, tokens, dim)."""
    import torch
    from transformers import AutoModel, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(directory)
    model = AutoModel.from_pretrained(directory)
    model = model.get_encoder() if model.config.is_encoder_decoder else model
    prefix = [] if tokenizer.num_special_tokens_to_add() else [model.config.bos_token_id]
    span_states = []
    for text, spans in texts:
        encoding = tokenizer(text, return_offsets_mapping=True)
        with torch.no_grad():
            ids = torch.tensor([prefix + encoding["input_ids"]])
            layers = model(input_ids=ids, output_hidden_states=True).hidden_states
        states = torch.cat(layers).numpy()[:, len(prefix) :]
        starts, ends = np.array(encoding["offset_mapping"]).T
        for start, end in spans:
            start -= text[start - 1 : start] == " "  # a bare word-start marker is a subword too
            span_states.append(states[:, (starts < end) & (ends > start)])
    return span_states
