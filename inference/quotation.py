"""Telling whether one text quotes others, so that deleting those can reach it too."""

import re
from collections.abc import Iterable, Iterator

from inference.gist import content_words, plain, word_list
from inference.tokens import everyday_words
from inference.words import fold, sentences

# A shared run of this many bytes is a quotation: 36 Latin letters, or 12 Japanese characters.
_RUN_BYTES = 36
_RUN_STRIDE = 6
_SHORTEST_SENTENCE_BYTES = 12
_TOKEN = re.compile(r"[a-z0-9@._+-]{4,}")
_DIGITS = re.compile(r"\d{4,}")
_BETWEEN_DIGITS = re.compile(r"(?<=\d)[ .-](?=\d)")
_NOT_A_LETTER = re.compile(r"[\W_]+")


class Quotable:
    def __init__(self, texts: Iterable[str]) -> None:
        self._marks: set[str | bytes] = set()
        self._words: set[str] = set()
        for text in texts:
            self._marks.update(_marks(text, _RUN_STRIDE))
            self._words |= _uncommon_words(text)

    def quoted_in(self, text: str, *, apart_from: str = "") -> bool:
        """It holds one of their numbers, addresses or sentences, and `apart_from` doesn't."""
        shared = self._marks.intersection(_marks(text, 1))
        return bool(shared and shared.difference(_marks(apart_from, 1)))

    def echoed_in(self, text: str, *, apart_from: str = "") -> bool:
        """A single uncommon word is enough. For a text that is known to answer them."""
        return bool(self._words & _uncommon_words(text) - _uncommon_words(apart_from))


def _marks(text: str, stride: int) -> Iterator[str | bytes]:
    folded = fold(text)
    yield from _DIGITS.findall(f"{folded} {_BETWEEN_DIGITS.sub('', folded)}")
    for token in _TOKEN.findall(folded):
        letters_and_digits = re.search("[a-z]", token) and re.search(r"\d", token)
        if "@" in token or letters_and_digits:
            yield token.strip("._+-")
    for sentence in sentences(folded):
        letters = _NOT_A_LETTER.sub("", sentence).encode(errors="replace")
        if len(letters) >= _SHORTEST_SENTENCE_BYTES and _uncommon_words(sentence):
            yield letters
            yield from (
                letters[at : at + _RUN_BYTES]
                for at in range(0, len(letters) - _RUN_BYTES + 1, stride)
            )


def _uncommon_words(text: str) -> frozenset[str]:
    return content_words(plain(text)) - word_list("common_words") - everyday_words()
