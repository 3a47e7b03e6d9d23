"""The encoder class of each stored kind."""

from collections.abc import Callable
from pkgutil import resolve_name

from morphdb.errors import MorphDBError
from morphdb.models.encoder import Encoder
from morphdb.models.metadata import EncoderSpec

ENCODER_CLASSES = {
    "function": "encoders.function:FunctionEncoder",
    "subwords": "encoders.subword_encoder:SubwordEncoder",
    "fasttext": "encoders.fasttext_encoder:FastTextEncoder",
    "input table": "huggingface.input_encoder:InputEmbeddingEncoder",
    "layers": "huggingface.layer_encoder:LayerEncoder",
}


def get_encoder_class(kind: str) -> type[Encoder]:
    """Return the class for `kind`, or the base class for a kind from a newer morphdb."""
    path = ENCODER_CLASSES.get(kind, "encoder:Encoder")
    return resolve_name(f"morphdb.models.{path}")


def open_encoder(spec: EncoderSpec) -> Encoder:
    """Return the encoder that `spec` describes. Files are not read until words are encoded."""
    if spec.kind not in ENCODER_CLASSES:
        raise MorphDBError(f"Unknown encoder kind {spec.kind!r}. Upgrade morphdb.")
    if not get_encoder_class(spec.kind).is_persistent:
        raise MorphDBError(
            "The model is a Python function, which a study can't store. To encode new words, "
            "pass it again under the same name in this call to ingest, or remove the model."
        )
    create_encoder: Callable[..., Encoder] = get_encoder_class(spec.kind)
    return create_encoder(spec)
