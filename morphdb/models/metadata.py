"""A model's provenance, its supervised training data, and the specification of its encoder."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class TrainingData:
    """The supervision of a model and its ancestors, which no score may count as held out."""

    tagged_words: frozenset[str] = frozenset()
    pairs: frozenset[tuple[str, str]] = frozenset()  # (root, derived)

    def __bool__(self) -> bool:
        return bool(self.tagged_words or self.pairs)

    def __or__(self, other: TrainingData) -> TrainingData:
        return TrainingData(self.tagged_words | other.tagged_words, self.pairs | other.pairs)


@dataclass(frozen=True, kw_only=True)
class EncoderSpec:
    """The stored arguments of an encoder. The field names are hashed and written to files.

    Specs with equal `kind` and `options` share an encoder, so one pass encodes all its layers.
    """

    kind: str
    options: Mapping[str, Any] = field(default_factory=dict)  # JSON values
    output: str = "vectors"  # the encoder output that holds this model's vectors
    twin: str | None = None  # the encoder output that holds the untrained baseline
    standardise: bool = False  # z-score each dimension over the vocabulary before analysis
    state: bytes | None = field(default=None, repr=False)  # weights that are in no file


@dataclass(frozen=True, kw_only=True)
class ModelMetadata:
    """Everything that is stored about a model besides its words and vectors."""

    parent: str | None = None
    layer: str | None = None  # such as `6` or `output`
    revision: str | None = None  # the commit of a hub model
    recipe: str | None = None  # the settings of training or adaptation
    training_data: TrainingData = TrainingData()
    encoder: EncoderSpec | None = None  # None for a model with a fixed vocabulary
    # The state of an untrained baseline that is not an output of `encoder`; see baseline_state.py.
    baseline: bytes | None = field(default=None, repr=False)
    is_standardized: bool = False  # the vectors are a numbered layer's, and are analysed as such
    # Words that are one input to the model, as `Haus` and `haus` are to an uncased one, each with
    # the word of the first such row. Exports list them, so that they don't compete in analogies.
    aliases: Mapping[str, str] = field(default_factory=dict, repr=False)
