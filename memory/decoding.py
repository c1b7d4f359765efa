"""Bytes that a person saved, as text.

General detectors take short Japanese and Western files for other code pages. So the few likely
encodings are each tried, and the reading with the fewest odd characters wins.
"""

import codecs
import re
import unicodedata
from functools import cache

_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32-le",  # Before UTF-16's mark, which it starts with.
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
_SAMPLE_BYTES = 16_384
_NOT_PLAIN_ASCII = re.compile(rb"[^\t\n\r -~]")
_KANA = re.compile("[ぁ-ヶ]")
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f]")
# A wrong reading shows symbols that nobody types, long runs of accents, or UTF-8's pairs.
_ODD_IN_WESTERN = re.compile(r"[‚ƒ†‡ˆ‰˜¤¦¨¬¯¸]|[^\x00-\x7f](?=[^\x00-\x7f]{2})|[ÂÃ][\xa0-\xbf]")
# A Western accent or quotation mark turns into one kanji or half-width kana among Latin letters.
_ODD_IN_JAPANESE = re.compile(
    r"(?<=[A-Za-z])[一-鿿](?![^\x00-\x7f])|(?<![^\x00-\x7f])(?:[一-鿿](?=[A-Za-z])|[｡-ﾟ](?![ｦ-ﾟ]))"
)
# In order of preference, for readings that are equally likely.
_CANDIDATES = {
    "utf-8": None,
    "euc_jp": _ODD_IN_JAPANESE,
    "cp932": _ODD_IN_JAPANESE,
    "cp1252": _ODD_IN_WESTERN,
    "utf-16-le": None,
    "utf-16-be": None,
}


class UnreadableFile(ValueError):
    """The message names the cause, and is shown to the user."""


def decode_text(data: bytes) -> str:
    """The text, without a byte-order mark, and with every line ending as a line feed."""
    encoding = marked_encoding(data) or guess_encoding(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding, "replace").count("\n") + 1
        raise UnreadableFile(
            f"Line {line} isn't valid {encoding.upper()} text. Save the file again as UTF-8."
        ) from None
    start = text[:_SAMPLE_BYTES]
    if len(_CONTROL.findall(start)) > len(start) / 10:
        raise UnreadableFile("This is binary data, not text.")
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def marked_encoding(data: bytes) -> str | None:
    return next((name for mark, name in _MARKS.items() if data.startswith(mark)), None)


def guess_encoding(data: bytes) -> str:
    first = _NOT_PLAIN_ASCII.search(data)
    if first is None or (
        not _CONTROL.search(data[:_SAMPLE_BYTES].decode("latin-1")) and _is_utf8(data)
    ):
        return "utf-8"
    if data.isascii() and b"\x1b$B" in data:
        return "iso2022_jp_ext"
    start = max(0, first.start() - 16) // 2 * 2
    sample = data[start : start + _SAMPLE_BYTES]
    readings = {name: sample.decode(name, "replace") for name in _CANDIDATES}
    oddness = {name: _oddness(readings[name], odd) for name, odd in _CANDIDATES.items()}
    best = min(oddness, key=oddness.__getitem__)
    beyond_ascii = sum(not character.isascii() for character in readings[best])
    # Korean and Chinese code pages read as EUC-JP too, but without a single kana.
    lacks_kana = best == "euc_jp" and beyond_ascii > 16 and not _KANA.search(readings[best])
    if lacks_kana or (best != "utf-8" and oddness[best] > 4 + beyond_ascii / 6):
        raise UnreadableFile(
            "This is binary data, or text in an unknown encoding. Save it as UTF-8 text."
        )
    return best


def _is_utf8(data: bytes) -> bool:
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True


def _oddness(text: str, odd: re.Pattern[str] | None) -> float:
    return sum(map(_rarity, text)) + (len(odd.findall(text)) if odd else 0)


@cache
def _rarity(character: str) -> float:
    if character in "\t\n\r\f":
        return 0
    if character == "\ufffd" or unicodedata.category(character) in ("Cc", "Cn", "Co"):
        return 3
    if "\u3400" <= character <= "\ud7ff":
        # The first level of JIS X 0208 holds the kanji of everyday use.
        return 0 if b"\xb0" <= character.encode("euc_jp", "replace") < b"\xd0" else 1
    return 0.1 if "｡" <= character <= "ﾟ" else 0
