"""Tiny random checkpoints of each transformer family, and a plain transformers loop over them."""

import json
import shutil
from copy import deepcopy
from typing import NamedTuple

import numpy as np
from support.encoders import make_tokenizer


class Family(NamedTuple):
    model_class: str
    settings: dict
    tokenizer: str  # a kind for `make_tokenizer`, or the name of a class that needs no files
    template: str = "<s> $A </s>"
    needs_prefix: bool = False  # it is causal, and its template has no start token


SIZES = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
BERT = SIZES | {"intermediate_size": 32, "max_position_embeddings": 34}
GROUPED = BERT | {"num_key_value_heads": 1, "head_dim": 8}
T5 = {"d_model": 16, "d_kv": 8, "d_ff": 32, "num_layers": 2, "num_heads": 2}
BART = {"d_model": 16, "encoder_layers": 2, "decoder_layers": 1, "max_position_embeddings": 34}
BART |= {"encoder_attention_heads": 2, "decoder_attention_heads": 2}
BART |= {"encoder_ffn_dim": 32, "decoder_ffn_dim": 32}
TEXT = GROUPED | {"vocab_size": 300}  # for a nested configuration
SHARED_KV = GROUPED | {"num_hidden_layers": 4, "num_kv_shared_layers": 2}
SHARED_KV |= {"layer_types": ["sliding_attention", "full_attention"] * 2}
SHARED_KV |= {"hidden_size_per_layer_input": 4, "vocab_size_per_layer_input": 300}
GEMMA_3N = SHARED_KV | {"laurel_rank": 4, "activation_sparsity_pattern": [0.5, 0.0, 0.0, 0.0]}
VISION = SIZES | {"intermediate_size": 32, "image_size": 8, "patch_size": 4}
GEMMA_3 = {"text_config": TEXT, "vision_config": VISION, "mm_tokens_per_image": 4}
FAMILIES = {
    "bert": Family("BertForMaskedLM", BERT, "wordpiece"),
    "xlm-r": Family("XLMRobertaForMaskedLM", BERT, "unigram"),
    "deberta": Family("DebertaV2Model", BERT | {"relative_attention": True}, "unigram"),
    "albert": Family("AlbertModel", BERT | {"embedding_size": 8}, "unigram"),
    "modernbert": Family("ModernBertForMaskedLM", BERT, "bytes"),
    "canine": Family("CanineModel", BERT | {"num_hash_buckets": 64}, "CanineTokenizer"),
    "gpt2": Family("GPT2LMHeadModel", SIZES, "bytes", "$A", needs_prefix=True),
    "llama": Family("LlamaForCausalLM", BERT, "unigram", "<s> $A"),
    "qwen": Family("Qwen3ForCausalLM", GROUPED, "bytes", "$A", needs_prefix=True),
    "qwen-embedding": Family("Qwen3Model", GROUPED, "bytes", "$A </s>", needs_prefix=True),
    "mixtral": Family("MixtralForCausalLM", GROUPED | {"num_local_experts": 3}, "bytes", "<s> $A"),
    "mamba": Family("MambaForCausalLM", SIZES, "bytes", "$A", needs_prefix=True),
    "gemma3-multimodal": Family("Gemma3ForConditionalGeneration", GEMMA_3, "unigram", "<s> $A"),
    "gemma3n": Family("Gemma3nForCausalLM", GEMMA_3N, "unigram", "<s> $A"),
    "gemma4": Family("Gemma4ForCausalLM", SHARED_KV | {"global_head_dim": 8}, "unigram", "<s> $A"),
    "t5": Family("T5ForConditionalGeneration", T5, "unigram", "$A </s>"),
    "byt5": Family("T5ForConditionalGeneration", T5, "ByT5Tokenizer"),
    "t5gemma": Family(
        "T5GemmaForConditionalGeneration", {"encoder": TEXT, "decoder": TEXT}, "unigram", "$A </s>"
    ),
    "bart": Family("BartModel", BART, "bytes"),
    "nllb": Family("M2M100ForConditionalGeneration", BART, "unigram"),
}


def create_model(family, seed=0):
    """Return the (model, tokenizer) of the `Family` or of its name."""
    import torch
    import transformers
    from tokenizers.processors import TemplateProcessing

    name, settings, kind, template, _ = FAMILIES[family] if isinstance(family, str) else family
    if kind.endswith("Tokenizer"):
        tokenizer = getattr(transformers, kind)()
    else:
        backend = make_tokenizer(kind)
        special_tokens = [("<s>", 0), ("</s>", 2)]
        backend.post_processor = TemplateProcessing(template, special_tokens=special_tokens)
        tokenizer = transformers.PreTrainedTokenizerFast(
            tokenizer_object=backend, unk_token="<unk>", pad_token="<pad>"
        )
    architecture = getattr(transformers, name)
    ids = {"bos_token_id": 0, "pad_token_id": 1, "eos_token_id": 2}
    torch.manual_seed(seed)
    config = architecture.config_class(vocab_size=len(tokenizer), **ids, **deepcopy(settings))
    model = architecture(config)
    with torch.no_grad():  # large weights, so that every layer changes the vectors
        for weights in model.parameters():
            weights += 0.2 * torch.randn_like(weights)
    return model, tokenizer


def save_checkpoint(directory, family, seed=0, dtype="float32"):
    import torch

    model, tokenizer = create_model(family, seed)
    model.to(getattr(torch, dtype)).save_pretrained(directory)
    tokenizer.save_pretrained(directory)
    return directory


def compute_reference_layers(directory, words, prefix=(), dtype="float32"):
    """Return each word's mean hidden states, with shape (layers, len(words), dim).

    `prefix` has the ids that precede the tokenizer's own.
    """
    import torch
    from transformers import AutoModel, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(directory)
    model = AutoModel.from_pretrained(directory, dtype=getattr(torch, dtype))
    model = model.get_encoder() if model.config.is_encoder_decoder else model
    space = " " if "Ġ" in "".join(tokenizer.tokenize("a a")[-2:]) else ""
    means = []
    for word in words:
        encoding = tokenizer(space + word, return_special_tokens_mask=True)
        ids = torch.tensor([[*prefix, *encoding["input_ids"]]])
        is_word = [False] * len(prefix) + [not flag for flag in encoding["special_tokens_mask"]]
        with torch.no_grad():
            layers = model(input_ids=ids, output_hidden_states=True).hidden_states
        rows = [_get_token_states(model, states, len(is_word))[is_word] for states in layers]
        means.append([states.float().mean(dim=0).numpy() for states in rows])
    return np.stack(means, axis=1)


def _get_token_states(model, states, n_tokens):
    if states.dim() == 4:  # Gemma 3n's first stream is the active one
        return states[0, 0]
    if states.shape[1] < n_tokens:  # CANINE's own upsampling
        return model._repeat_molecules(states, n_tokens)[0]
    return states[0]


def quantise_checkpoint(directory, dequantised_directory, block_shape=(8, 4)):
    """Convert the projections in `directory` to block-FP8, and save what the codes stand for."""
    import torch
    from safetensors.torch import load_file, save_file

    shutil.copytree(directory, dequantised_directory)
    weights = load_file(directory / "model.safetensors")
    quantised, (height, width) = dict(weights), block_shape
    for name in [name for name in weights if name.endswith("_proj.weight")]:
        blocks = weights[name].unflatten(0, (-1, height)).unflatten(2, (-1, width))
        scales = blocks.abs().amax(dim=(1, 3), keepdim=True) / 448
        codes = (blocks / scales).to(torch.float8_e4m3fn)
        quantised[name] = codes.reshape(weights[name].shape)
        quantised[f"{name}_scale_inv"] = scales[:, 0, :, 0].contiguous()
        weights[name] = (codes.float() * scales).reshape(weights[name].shape)
    save_file(weights, dequantised_directory / "model.safetensors")
    save_file(quantised, directory / "model.safetensors")
    settings = {"quant_method": "fp8", "weight_block_size": block_shape}
    update_json(directory / "config.json", quantization_config=settings)


def update_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))
