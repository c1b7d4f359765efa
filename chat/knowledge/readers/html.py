"""HTML pages."""

from chat.knowledge.readers.outline import markdown_outline
from chat.knowledge.readers.passages import Section, clean, outline_sections
from memory.decoding import decode_text


def read_html(name: str, data: bytes) -> list[Section]:
    from markdownify import markdownify

    return outline_sections(markdown_outline(clean(markdownify(decode_text(data)))), name)
