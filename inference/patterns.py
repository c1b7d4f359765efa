"""Regular expressions from the language files."""

import re
from functools import cache

from inference.language import languages, rules

_NAME = re.compile(r"<([a-z_]{3,})>(?<!P<value>)")


@cache
def pattern(language: str, table: str, name: str) -> re.Pattern[str]:
    """One language's rule."""
    return expand(language, table, rules(language)[table][name])


@cache
def in_any_language(table: str, name: str) -> re.Pattern[str]:
    """One rule of all languages at once, for text that mixes them."""
    either = "|".join(f"(?:{pattern(code, table, name).pattern})" for code in languages())
    return re.compile(either, re.IGNORECASE | re.VERBOSE)


def expand(language: str, table: str, source: str) -> re.Pattern[str]:
    """Compile `source`, where `<name>` is another rule of the table and `_` a gap between words."""
    pieces = _NAME.split(source)
    pieces[::2] = [piece.replace("_?", r"\s?").replace("_", r"\s{1,3}") for piece in pieces[::2]]
    pieces[1::2] = [f"(?:{pattern(language, table, name).pattern})" for name in pieces[1::2]]
    return re.compile("".join(pieces), re.IGNORECASE | re.VERBOSE)
