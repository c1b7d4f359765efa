"""Reading the plainest import: JSON Lines, a session a line."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from inference.conversation import Role
from memory.checks import checked_name, checked_text, is_blank
from memory.decoding import UnreadableFile, decode_text
from memory.errors import Problem

_ROLES: dict[str, Role] = {
    "user": "visitor",
    "visitor": "visitor",
    "assistant": "agent",
    "agent": "agent",
    "staff": "staff",
}
_MACHINERY = {"system", "developer", "tool", "function"}
_WHITESPACE = re.compile(r"[\s\ufeff]*")


@dataclass(frozen=True)
class ImportedMessage:
    role: Role
    text: str
    created_at: datetime | None


@dataclass(frozen=True)
class ImportedSession:
    name: str
    # The same for the same line of the same file, so that importing twice adds nothing.
    fingerprint: str
    messages: list[ImportedMessage]


@dataclass
class Conversations:
    sessions: list[ImportedSession] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)


def read_json_lines(filename: str, data: bytes) -> Conversations:
    """Read the whole file, or raise `UnreadableFile` naming the place."""
    found, repeats = Conversations(), Counter[str]()
    try:
        for line, record in _records(decode_text(data)):
            try:
                name, messages = _session(record, found.left_out)
            except (ValueError, Problem) as error:
                raise UnreadableFile(f"line {line}: {error}") from None
            content = json.dumps([name, [[m.role, m.text, str(m.created_at)] for m in messages]])
            digest = hashlib.sha256(content.encode()).hexdigest()
            repeats[digest] += 1
            fingerprint = f"{digest[:16]}-{repeats[digest]}"
            if messages:
                name = name or f"import-{fingerprint}"
                found.sessions.append(ImportedSession(name, fingerprint, messages))
        if not found.sessions:
            raise UnreadableFile("it holds no messages.")
    except UnreadableFile as error:
        raise UnreadableFile(f"{filename}: {error}") from None
    return found


def _records(text: str) -> Iterator[tuple[int, Any]]:
    """Each value with its line. An editor may have indented them, or put them in one array."""
    decoder, start, line = json.JSONDecoder(), 0, 1
    while (gap := _WHITESPACE.match(text, start)) and gap.end() < len(text):
        line += gap.group().count("\n")
        try:
            value, start = decoder.raw_decode(text, gap.end())
        except json.JSONDecodeError as error:
            place = (
                f"line {line} isn't JSON ({error.msg}: line {error.lineno}, column {error.colno})"
            )
            raise UnreadableFile(f"{place}.") from None
        except (RecursionError, ValueError):
            raise UnreadableFile(f"line {line} is nested too deeply, or too large.") from None
        for record in value if isinstance(value, list) else [value]:
            yield line, record
        line += text.count("\n", gap.end(), start)


def _session(record: Any, left_out: Counter[str]) -> tuple[str, list[ImportedMessage]]:
    if not isinstance(record, dict) or not isinstance(record.get("messages"), list):
        raise ValueError('a session is an object with a list of "messages".')
    name = record.get("session")
    if name is not None and type(name) not in (str, int):
        raise ValueError('"session" must be a string.')
    name = "" if name in (None, "") else checked_name(str(name), "The session's id")
    session_time = _time(record.get("created_at"), "The session")
    messages = []
    for number, item in enumerate(record["messages"], 1):
        what = f"Message {number}"
        if not isinstance(item, dict):
            raise ValueError(f'{what} must be an object with "role" and "content".')
        role = str(item.get("role")).strip().lower()
        if role in _MACHINERY:
            left_out[f"{role} messages"] += 1
        elif role not in _ROLES:
            raise ValueError(f'{what} needs a "role" of user, assistant or staff.')
        elif is_blank(text := _text(item, what, left_out)):
            left_out["empty messages"] += 1
        else:
            said_at = _time(item.get("created_at"), what) or session_time
            messages.append(ImportedMessage(_ROLES[role], checked_text(text, what), said_at))
    return name, messages


def _text(item: dict[str, Any], what: str, left_out: Counter[str]) -> str:
    if "content" not in item and "tool_calls" not in item:
        raise ValueError(f'{what} has no "content".')
    content = item.get("content")
    if content is None or isinstance(content, str):
        return content or ""
    if not isinstance(content, list):
        raise ValueError(f'The "content" of {what.lower()} must be a string or a list of parts.')
    parts = [part.get("text") if isinstance(part, dict) else part for part in content]
    texts = [part for part in parts if isinstance(part, str)]
    if others := len(parts) - len(texts):
        left_out["parts without text"] += others
    return "\n".join(texts)


def _time(value: Any, what: str) -> datetime | None:
    if value in (None, ""):
        return None
    try:
        if type(value) in (int, float):
            return datetime.fromtimestamp(value, UTC)
        moment = datetime.fromisoformat(value.strip().upper())
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, AttributeError, OverflowError, OSError):
        example = "such as 2026-01-05T09:00:00Z"
        raise ValueError(f'{what} has a "created_at" that isn\'t a time {example}.') from None
