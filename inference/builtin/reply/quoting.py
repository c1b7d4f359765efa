"""Other people's words, set in Markdown."""

import re
from collections.abc import Iterable
from urllib.parse import quote

from inference.builtin.summary import shorten
from inference.request import Passage

_LONGEST_QUOTATION = 120
# An underscore inside a word, as in an email address, is no markup.
_MARKUP = re.compile(r"[\\`*\[\]<~]|(?<![^\W_])_|_(?![^\W_])|&(?=#?\w+;)|^[#>+-]")


def quoted_words(texts: Iterable[str]) -> str:
    """The customer's words, which stay text whatever marks they hold."""
    return "\n>\n".join(f"> {_as_text(shorten(text, _LONGEST_QUOTATION))}" for text in texts)


def quoted_passage(passage: Passage, source_label: str) -> str:
    body = "\n".join(f"> {row}".rstrip() for row in passage.text.strip().splitlines())
    source = _as_text(passage.title)
    if passage.url.startswith(("https://", "http://")):
        address = quote(passage.url, safe="%/:?#@!$&'*+,;=")
        source = f"[{source or address}]({address})"
    return f"{body}\n\n{source_label}{source}" if source else body


def _as_text(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))
