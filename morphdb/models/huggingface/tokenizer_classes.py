"""The tokenizer classes of transformers that morphdb reproduces without importing it.

Such a class takes only the vocabulary and merges from `tokenizer.json`. It builds every other step
itself, from the settings in `tokenizer_config.json`.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from morphdb.models.huggingface.token_vocabulary import SENTENCEPIECE_SPACE, TokenizerConfig

type Settings = Mapping[str, Any]  # the content of `tokenizer_config.json`

GENERIC_CLASS = "TokenizersBackend"  # runs `tokenizer.json` as it is
QWEN2_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)


def _invert_groups(groups: Mapping[str, str]) -> dict[str, str]:
    return {member: name for name, members in groups.items() for member in members.split()}


CLASS_ALIASES = _invert_groups(
    {
        GENERIC_CLASS: "PreTrainedTokenizer PythonBackend BloomTokenizer",
        "BertTokenizer": "DistilBertTokenizer ElectraTokenizer MobileBertTokenizer "
        "SqueezeBertTokenizer MPNetTokenizer",
        "GPT2Tokenizer": "RobertaTokenizer BartTokenizer LongformerTokenizer DebertaTokenizer",
    }
)
# By model type: the class for a checkpoint that declares none.
DEFAULT_CLASSES = _invert_groups(
    {
        GENERIC_CLASS: "llama bloom",
        "BertTokenizer": "bert distilbert electra convbert squeezebert mpnet nomic_bert ernie",
        "GPT2Tokenizer": "gpt2 gpt_neo gptj opt phi starcoder2 roberta bart longformer deberta",
        "GPTNeoXTokenizer": "gpt_neox olmo mamba",
        "XLMRobertaTokenizer": "xlm-roberta",
        "T5Tokenizer": "t5 mt5",
        "GemmaTokenizer": "gemma gemma2 gemma3 gemma3_text gemma3n gemma3n_text t5gemma",
        "Qwen2Tokenizer": "qwen2_moe qwen3 qwen3_moe",
    }
)
# By model type: the class that overrides a declared one.
FORCED_CLASSES = _invert_groups(
    {GENERIC_CLASS: "model2vec mistral mixtral modernbert olmo2 phi3", "Qwen2Tokenizer": "qwen2"}
)


def resolve_class_name(declared_class: str | None, model_type: str | None) -> str | None:
    """Return the class that `AutoTokenizer` selects, or None if only transformers can tell."""
    if model_type in FORCED_CLASSES:
        return FORCED_CLASSES[model_type]
    if not declared_class:
        return DEFAULT_CLASSES.get(model_type) if model_type else GENERIC_CLASS
    name = declared_class.removesuffix("Fast")
    name = CLASS_ALIASES.get(name, name)
    is_honoured = name == GENERIC_CLASS or not model_type or model_type in DEFAULT_CLASSES
    return name if is_honoured else None


def get_token_text(token: str | Mapping[str, Any]) -> str:
    """Return the text of a special token, which settings give as a string or as an object."""
    return token if isinstance(token, str) else token["content"]


def _build_bert(config: TokenizerConfig, settings: Settings) -> TokenizerConfig:
    return {
        "model": {
            "unk_token": get_token_text(settings.get("unk_token") or "[UNK]"),
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
        },
        "normalizer": {
            "type": "BertNormalizer",
            "clean_text": True,
            "handle_chinese_chars": bool(settings.get("tokenize_chinese_chars", True)),
            "strip_accents": settings.get("strip_accents"),
            "lowercase": bool(settings.get("do_lower_case", True)),
        },
        "pre_tokenizer": {"type": "BertPreTokenizer"},
    }


def _build_gpt2(config: TokenizerConfig, settings: Settings) -> TokenizerConfig:
    has_prefix = bool(settings.get("add_prefix_space"))
    step = {"type": "ByteLevel", "add_prefix_space": has_prefix, "trim_offsets": True}
    return {"model": {}, "normalizer": None, "pre_tokenizer": step}


def _build_gpt_neox(config: TokenizerConfig, settings: Settings) -> TokenizerConfig:
    return _build_gpt2(config, settings) | {"normalizer": {"type": "NFC"}}


def _build_qwen2(config: TokenizerConfig, settings: Settings) -> TokenizerConfig:
    steps = _build_gpt_neox(config, settings)
    split = _create_split({"Regex": QWEN2_PATTERN}, "Isolated")
    sequence = [split, steps["pre_tokenizer"] | {"use_regex": False}]
    return steps | {"pre_tokenizer": {"type": "Sequence", "pretokenizers": sequence}}


def _build_xlm_roberta(config: TokenizerConfig, settings: Settings) -> TokenizerConfig:
    scheme = "always" if settings.get("add_prefix_space", True) else "never"
    return _build_unigram(config, unknown_id=3, prepend_scheme=scheme)


def _build_t5(config: TokenizerConfig, settings: Settings) -> TokenizerConfig:
    return _build_unigram(config, unknown_id=2, prepend_scheme="always")


def _build_llama(config: TokenizerConfig, settings: Settings) -> TokenizerConfig:
    scheme = "always" if settings.get("legacy") else "first"
    scheme = "never" if settings.get("add_prefix_space") is False else scheme
    return {
        "model": {"fuse_unk": True, "byte_fallback": True},
        "normalizer": None,
        "pre_tokenizer": _create_metaspace(scheme) | {"split": False},
    }


def _build_gemma(config: TokenizerConfig, settings: Settings) -> TokenizerConfig:
    unknown_token = get_token_text(settings.get("unk_token") or "<unk>")
    space = {"String": " "}
    return {
        "model": {"fuse_unk": True, "byte_fallback": True, "unk_token": unknown_token},
        "normalizer": {"type": "Replace", "pattern": space, "content": SENTENCEPIECE_SPACE},
        "pre_tokenizer": _create_split(space, "MergedWithPrevious"),
    }


def _build_unigram(
    config: TokenizerConfig, *, unknown_id: int, prepend_scheme: str
) -> TokenizerConfig:
    normalizer = config.get("normalizer") or {}
    normalizers = normalizer.get("normalizers", [normalizer])
    steps = [{"type": "WhitespaceSplit"}, _create_metaspace(prepend_scheme)]
    return {
        "model": {"unk_id": unknown_id},
        "normalizer": next((n for n in normalizers if n.get("type") == "Precompiled"), None),
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": steps},
    }


def _create_metaspace(scheme: str) -> dict[str, Any]:
    return {"type": "Metaspace", "replacement": SENTENCEPIECE_SPACE, "prepend_scheme": scheme}


def _create_split(pattern: dict[str, str], behavior: str) -> dict[str, Any]:
    return {"type": "Split", "pattern": pattern, "behavior": behavior, "invert": False}


class TokenizerClass(NamedTuple):
    algorithm: str  # the `type` of the model in `tokenizer.json`
    # Returns the normalizer, the pre-tokenizer and the options of the model.
    build_steps: Callable[[TokenizerConfig, Settings], TokenizerConfig]

    def rebuild_config(self, config: TokenizerConfig, settings: Settings) -> TokenizerConfig:
        steps = self.build_steps(config, settings)
        data = {key: config["model"][key] for key in ("vocab", "merges") if key in config["model"]}
        return config | steps | {"model": {"type": self.algorithm} | data | steps["model"]}


TOKENIZER_CLASSES = {
    "BertTokenizer": TokenizerClass("WordPiece", _build_bert),
    "GPT2Tokenizer": TokenizerClass("BPE", _build_gpt2),
    "GPTNeoXTokenizer": TokenizerClass("BPE", _build_gpt_neox),
    "Qwen2Tokenizer": TokenizerClass("BPE", _build_qwen2),
    "LlamaTokenizer": TokenizerClass("BPE", _build_llama),
    "GemmaTokenizer": TokenizerClass("BPE", _build_gemma),
    "XLMRobertaTokenizer": TokenizerClass("Unigram", _build_xlm_roberta),
    "T5Tokenizer": TokenizerClass("Unigram", _build_t5),
}
