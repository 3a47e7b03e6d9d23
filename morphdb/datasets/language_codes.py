"""Canonical language codes."""

import re
from collections.abc import Iterable

from morphdb.errors import MorphDBError

SERBO_CROATIAN = ("sh", "bs", "hr", "sr")
RELATED_LANGUAGES = (SERBO_CROATIAN, ("nb", "nn"), ("id", "ms"))
ALIASES = {"no": "nb", "tl": "fil", "iw": "he", "in": "id", "ji": "yi", "jw": "jv", "mo": "ro"}
ALIASES |= {"hbs": "sh"}  # langcodes would map hbs to Serbian


def normalize_language_code(language: str) -> str:
    """Return the canonical code: `de` for `DE`, `deu` and `de-AT`; `nb` for `no` and `nob`."""
    match = re.fullmatch(r"([a-z]{2,3})([-_][a-z0-9]+)*", language.strip().lower())
    if not match:
        raise MorphDBError(f"--language takes a code such as en, de or fi; got {language!r}.")
    code = match[1]
    if len(code) == 3 and code not in ALIASES:
        import langcodes

        code = langcodes.Language.get(code).prefer_macrolanguage().language or code
    return ALIASES.get(code, code)


def list_related_languages(language: str, known_languages: Iterable[str]) -> list[str]:
    """Return the `known_languages` that are easily confused with `language`: `hr` for `sh`."""
    family = next((codes for codes in RELATED_LANGUAGES if language in codes), ())
    return sorted({code for code in known_languages if code in family and code != language})
