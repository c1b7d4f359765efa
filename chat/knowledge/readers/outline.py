"""Markdown, taken apart into headings and blocks."""

from markdown_it import MarkdownIt

from chat.knowledge.readers.passages import Heading

# Blocks only: their text is kept as it was written.
_BLOCKS = MarkdownIt("commonmark", {"html": False}).enable("table").disable("inline")
_INLINE = MarkdownIt("commonmark")


def markdown_outline(text: str) -> list[Heading | str]:
    lines = text.split("\n")
    tokens = _BLOCKS.parse(text)
    parts: list[Heading | str] = []
    for at, token in enumerate(tokens):
        if token.level or token.map is None or token.type == "hr":
            continue
        if token.type != "heading_open":
            parts.append("\n".join(lines[slice(*token.map)]))
        elif title := _plain(tokens[at + 1].content):
            parts.append(Heading(int(token.tag[1]), title))
    return parts


def _plain(heading: str) -> str:
    inline = _INLINE.parseInline(heading[:1000].replace("\n", " "))[0].children or []
    words = "".join(token.content for token in inline if token.type in ("text", "code_inline"))
    return " ".join(words.split())
