"""A reply's Markdown as safe HTML: no raw HTML, no images, and only web and mail links."""

import re
from typing import Any

from django.utils.safestring import SafeString
from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline

# Longer replies are shown as they were typed, which takes no time.
MAX_MARKDOWN_CHARACTERS = 20_000

_ALLOWED_LINK = re.compile(r"https?://|mailto:", re.IGNORECASE)
_STRONG = re.compile(r"\*\*(\S.{0,500}?)(?<!\s)\*\*(?!\*)")


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return bool(_ALLOWED_LINK.match(url))


def as_html(markdown: str) -> SafeString:
    return SafeString(_parser.render(markdown))


def _strong(state: StateInline, silent: bool) -> bool:
    """CommonMark wants a space outside stars that touch punctuation, and Japanese has none."""
    found = _STRONG.match(state.src, state.pos, state.posMax)
    if not found:
        return False
    if not silent:
        limit = state.posMax
        state.pos, state.posMax = found.span(1)
        state.push("strong_open", "strong", 1)
        state.md.inline.tokenize(state)
        state.push("strong_close", "strong", -1)
        state.posMax = limit
    state.pos = found.end()
    return True


def _link(renderer: Any, tokens: Any, at: int, options: Any, env: Any) -> str:
    tokens[at].attrs.update(target="_blank", rel="noopener noreferrer")
    return str(renderer.renderToken(tokens, at, options, env))


_parser = _Parser("js-default", {"breaks": True}).disable(["image", "lheading"])
_parser.inline.ruler.before("emphasis", "strong", _strong)
_parser.add_render_rule("link_open", _link)
# A page has one h1, and its policy forbids the style attribute that aligns a table's column.
for _rule, _html in {
    "heading_open": "<p><strong>",
    "heading_close": "</strong></p>",
    "th_open": "<th>",
    "td_open": "<td>",
}.items():
    _parser.add_render_rule(_rule, lambda *arguments, html=_html: html)
