"""Token counts without a provider's tokenizer. They err on the high side."""

import re

_PIECES = re.compile(r"[A-Za-z]{1,6}|\S|\n")


def count_tokens(text: str) -> int:
    return sum(2 if piece >= "\u3400" else 1 for piece in _PIECES.findall(text))


def clip_to_tokens(text: str, limit: int) -> str:
    """The longest start of `text` that counts `limit` tokens at most."""
    used = 0
    for piece in _PIECES.finditer(text):
        used += count_tokens(piece.group())
        if used > limit:
            return text[: piece.start()].rstrip()
    return text
