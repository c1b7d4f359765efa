"""Markdown and plain text."""

from chat.knowledge.readers.outline import markdown_outline
from chat.knowledge.readers.passages import Section, clean, outline_sections
from memory.decoding import decode_text


def read_markdown(name: str, data: bytes) -> list[Section]:
    return outline_sections(markdown_outline(clean(decode_text(data))), name)


read_text = read_markdown
