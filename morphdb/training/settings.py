"""The settings of a training run, and the statistics of one epoch."""

from dataclasses import asdict, dataclass
from typing import NamedTuple

from morphdb.errors import MorphDBError, create_unknown_name_error, require_gensim, validate_integer

TAGGED_METHODS = ("morph-lbl", "morph-lbl-subword")
GENSIM_METHODS = ("word2vec", "fasttext")
METHODS = ("lbl", *TAGGED_METHODS, *GENSIM_METHODS)
MIN_VALUES = {"dim": 1, "epochs": 1, "seed": 0, "max_tokens": 1, "tagged_tokens": 0}


@dataclass(frozen=True, kw_only=True)
class TrainSettings:
    method: str = "morph-lbl-subword"
    max_tokens: int | None = None  # read only this many tokens
    # Train on only this many tags. None trains on all except those of the held-out lemmas.
    tagged_tokens: int | None = None
    dim: int = 200
    epochs: int = 5
    exact_softmax: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise create_unknown_name_error("method", str(self.method), METHODS)
        for name, minimum in MIN_VALUES.items():
            if (value := getattr(self, name)) is not None or not name.endswith("_tokens"):
                object.__setattr__(self, name, validate_integer(name, value, minimum))
        if self.tagged_tokens == 0 and self.method in TAGGED_METHODS:
            raise MorphDBError(
                f"Method {self.method!r} needs tags, but tagged_tokens is 0. Increase "
                "tagged_tokens, or use method 'lbl'."
            )
        if self.exact_softmax and self.method in GENSIM_METHODS:
            raise MorphDBError(
                f"Method {self.method!r} has no exact softmax. Omit exact_softmax, or use an LBL "
                "method."
            )

    def require_libraries(self) -> None:
        """Raise if the method needs a library that is not installed."""
        if self.method in (*GENSIM_METHODS, "morph-lbl-subword"):
            require_gensim(f"The method {self.method}")

    def __str__(self) -> str:
        """Return `name=value` for each non-zero field, and `tagged_tokens=0`. Studies store it."""
        return ", ".join(
            f"{name}={value}"
            for name, value in asdict(self).items()
            if value or (name, value) == ("tagged_tokens", 0)
        )

    def format_epoch_task(self, epoch: int, label: str = "Training") -> str:
        return f"{label}, epoch {epoch} of {self.epochs}"


class EpochStats(NamedTuple):
    epoch: int  # from 1
    loss: float | None  # mean per token; None for gensim's methods
    perplexity: float | None  # on held-out tokens; None for gensim's methods
    tokens_per_second: float
