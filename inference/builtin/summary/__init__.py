"""The extractive summary: folding messages in, condensing at the cap, shortening a message."""

from collections.abc import Sequence

from inference.conversation import Line, Summary, SummaryEntry, summary_text
from inference.tokens import clip_to_tokens, count_tokens


def fold(summary: Summary, lines: Sequence[Line], cap: int) -> Summary:
    added = (
        SummaryEntry(f"{line.role}: {' '.join(clip_to_tokens(line.text, 60).split())}", (line.seq,))
        for line in lines
    )
    return condense((*summary, *added), cap)


def condense(summary: Summary, cap: int) -> Summary:
    while summary and count_tokens(summary_text(summary)) > cap:
        summary = summary[1:]
    return summary


def shorten(text: str, limit: int) -> str:
    return clip_to_tokens(text, limit)
