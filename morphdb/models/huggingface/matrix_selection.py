"""The input embedding matrix among the tensors of a checkpoint."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, Protocol

FLOAT_DTYPES = {"F64": "<f8", "F32": "<f4", "F16": "<f2", "BF16": "<u2"}
DTYPES = FLOAT_DTYPES | {"I64": "<i8", "I32": "<i4", "I16": "<i2", "I8": "i1"}
DTYPES |= {"U64": "<u8", "U32": "<u4", "U16": "<u2", "U8": "u1"}
# The name of the input embedding matrix in each model family. Quantisation may extend it.
MATRIX_NAME = re.compile(
    r"(.*\.)?((word_|tok_|token_)?embeddings?|wte|shared|embed_tokens|embed_in)"
    r"\.(weight|weight_packed|qweight)|(.*\.)?embeddings"
)
NON_TOKEN_NAME = re.compile(r"(^|[._])(pos|position\w*|type|segment|vision|audio)[._]")
TIED_NAME = re.compile(r"(.*\.)?(lm_head(\.decoder)?|predictions\.decoder|embed_out)\.weight")
# The end of the name of a tensor that scales the quantised weights of the same module.
SCALE_SUFFIXES = ("weight_scale_inv", "weight_scale", "scales", "scale", "SCB", "weight.absmax")
LAYERS_ADVICE = "Use --layers, as in --layers 0, to read the model's layers instead"


class TensorDescription(Protocol):
    @property
    def dtype(self) -> str: ...  # as safetensors names it

    @property
    def shape(self) -> tuple[int, ...]: ...


def select_input_tensors[T: TensorDescription](
    tensors: Mapping[str, T], config: Mapping[str, Any], vocabulary_size: int
) -> dict[str, T]:
    """Return the input embedding matrix, then model2vec's `weights` and `mapping` if present.

    `config` is the content of `config.json`. Raise ValueError if there is no usable matrix.
    """
    matrices = [name for name, tensor in tensors.items() if len(tensor.shape) == 2]
    if not (names := filter_matrix_names(matrices, config)):
        raise ValueError(f"no tensor has the name of an input embedding matrix. {LAYERS_ADVICE}")

    def measure_mismatch(name: str) -> tuple[bool, bool, int, int]:
        n_extra_rows = tensors[name].shape[0] - vocabulary_size
        return n_extra_rows < 0, "decoder" in name, abs(n_extra_rows), len(name)

    name = min(names, key=measure_mismatch)
    is_model2vec = name == "embeddings"  # its integers share one scale, so they are usable as is
    module, dtype = name.rpartition(".")[0], tensors[name].dtype
    has_scales = any(f"{module}.{suffix}" in tensors for suffix in SCALE_SUFFIXES)
    if has_scales or dtype not in (DTYPES if is_model2vec else FLOAT_DTYPES):
        raise ValueError(
            f"{name} is quantised ({_describe_quantisation(config, dtype)}), so its values are "
            "not the weights. Use the unquantised model"
        )
    names = [name, "weights", "mapping"] if is_model2vec else [name]
    return {name: tensors[name] for name in names if name in tensors}


def filter_matrix_names(names: Iterable[str], config: Mapping[str, Any]) -> list[str]:
    """Return the tensor `names` that may be those of the input embedding matrix."""
    names = [name for name in names if not NON_TOKEN_NAME.search(name)]
    matches = list(filter(MATRIX_NAME.fullmatch, names))
    # A model with tied embeddings may be saved with only the output layer's copy.
    if not matches and config.get("tie_word_embeddings", True):
        return list(filter(TIED_NAME.fullmatch, names))
    return matches


def validate_model_type(config: Mapping[str, Any]) -> None:
    if config.get("model_type") == "canine":
        raise ValueError(
            f"CANINE hashes characters, so it has no input embedding matrix. {LAYERS_ADVICE}"
        )


def _describe_quantisation(config: Mapping[str, Any], dtype: str) -> str:
    settings = config.get("quantization_config") or config.get("quantization") or {}
    method = settings.get("quant_method") or (settings.get("bits") and f"{settings['bits']} bits")
    return f"{method}, stored as {dtype}" if method else dtype
