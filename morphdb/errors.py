"""The exception for expected failures, and the validators that raise it."""

from collections.abc import Iterable
from difflib import get_close_matches
from importlib.util import find_spec
from numbers import Integral


class MorphDBError(Exception):
    """An expected failure. The message names the cause and the remedy."""


class EncoderUnavailableError(MorphDBError):
    """The files or the Python object that a stored model was read from are gone or changed."""


def create_unknown_name_error(kind: str, name: str, known_names: Iterable[str]) -> MorphDBError:
    """Return the error for a `name` that is not in `known_names`, with the closest matches."""
    names = list(dict.fromkeys(known_names))
    if close_matches := get_close_matches(str(name), names, n=5, cutoff=0.5):
        hint = f"Did you mean {', '.join(close_matches)}?"
    elif names:
        hint = f"Choose from {', '.join(names[:12])}{', ...' if len(names) > 12 else '.'}"
    else:
        hint = "There are none yet."
    return MorphDBError(f"Unknown {kind} {name!r}. {hint}")


def validate_integer(name: str, value: object, minimum: int = 0) -> int:
    """Return `value` as an int, or raise if it is not a 64-bit integer of at least `minimum`."""
    if isinstance(value, Integral) and type(value) is not bool and minimum <= int(value) < 2**63:
        return int(value)
    raise MorphDBError(f"{name} must be an integer of at least {minimum}; got {value!r}.")


def require_gensim(feature: str) -> None:
    if not find_spec("gensim"):
        raise MorphDBError(f"{feature} needs gensim. Install it: python -m morphdb.install_gensim")
