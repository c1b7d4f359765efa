"""Logging that holds nothing a customer said.

Paths hold customers' ids and exceptions quote their input, so neither is written: a request is
logged by its route's pattern, and an exception by its class and where it was raised.
"""

import logging
import sqlite3
import sys
import traceback
from typing import Any

from memory.errors import Problem

_OUR_PACKAGES = ("tsuzuki", "console", "chat", "memory", "inference")
# Their messages come from us or from the system, never from input.
_SAFE_TO_QUOTE = (Problem, sqlite3.OperationalError, ConnectionError)


class ContentFreeFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        ours = record.name.partition(".")[0] in _OUR_PACKAGES
        # A library's message is given without its arguments, or not at all if they are built in.
        text = record.getMessage() if ours else _template_of(record)
        line = f"{self.formatTime(record)} {record.levelname} {record.name}: {text}"
        return line + describe_exception(record.exc_info[1] if record.exc_info else None)


def describe_exception(error: BaseException | None) -> str:
    text = ""
    for _ in range(5):
        if error is None:
            break
        frames = "".join(traceback.format_tb(error.__traceback__))
        detail = f": {error}" if isinstance(error, _SAFE_TO_QUOTE) else ""
        text = f"\n{frames}{type(error).__module__}.{type(error).__qualname__}{detail}{text}"
        error = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
    return text


def configure(options: dict[str, Any]) -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(ContentFreeFormatter())
    logging.basicConfig(level=logging.ERROR, handlers=[handler])
    # A warning may quote the value that it is about.
    logging.captureWarnings(True)
    for package in _OUR_PACKAGES:
        logging.getLogger(package).setLevel(options["level"])
    # Its warnings repeat the request log.
    logging.getLogger("django.security").setLevel(logging.CRITICAL)
    logging.getLogger("django.request").addFilter(lambda record: bool(record.exc_info))


def _template_of(record: logging.LogRecord) -> str:
    return str(record.msg).strip() if record.args else f"at {record.module}:{record.lineno}"
