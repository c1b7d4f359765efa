"""The extractive summary: folding messages in, condensing at the cap, shortening a message."""

from inference.builtin.summary.condensing import condense
from inference.builtin.summary.folding import fold, visitor_words
from inference.builtin.summary.shortening import shorten

__all__ = ["condense", "fold", "shorten", "visitor_words"]
