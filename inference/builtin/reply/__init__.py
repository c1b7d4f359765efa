"""The built-in engine's replies: read the message, then quote knowledge or the customer."""

from inference.builtin.reply.composing import compose

__all__ = ["compose"]
