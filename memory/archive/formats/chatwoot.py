"""A conversation's messages as Chatwoot's API lists them."""

from typing import Any

from inference.conversation import Role
from memory.archive.formats.parts import (
    Conversation,
    LeftOut,
    Said,
    Tally,
    get,
    id_in,
    objects,
    session_name,
    storable,
    time_in,
)

# The API gives the number, and webhooks the name.
_TYPES = {"0": "incoming", "1": "outgoing", "2": "activity", "3": "template"}
_BOTS = ("agent_bot", "agentbot", "captain_assistant", "captain::assistant")
_MAX_AUTHOR_CHARACTERS = 100


def read_chatwoot(record: dict[str, Any], left_out: Tally) -> Conversation:
    messages = objects(record, "payload")
    ids = {id_in(message, "conversation_id") for message in messages} - {""}
    if len(ids) > 1:
        raise ValueError('a "payload" must hold the messages of one conversation.')
    conversation = Conversation(session_name("chatwoot", "".join(ids)))
    for number, message in enumerate(messages, 1):
        kind = _TYPES.get(given := id_in(message, "message_type"), given)
        if kind not in _TYPES.values():
            raise ValueError(f'Message {number} needs a "message_type" of 0, 1, 2 or 3.')
        attributes = message.get("content_attributes")
        if kind == "activity":
            left_out[LeftOut.ACTIVITY] += 1
        elif isinstance(attributes, dict) and attributes.get("deleted"):
            left_out[LeftOut.DELETED] += 1
        else:
            left_out[LeftOut.ATTACHMENTS] += len(get(message, "attachments", list))
            if text := storable(get(message, "content", str), left_out):
                kept = conversation.notes if message.get("private") else conversation.messages
                kept.append(_said(message, kind, text, f"Message {number}"))
    if all(said.created_at for said in conversation.messages):
        conversation.messages.sort(key=lambda said: said.created_at or 0)
    return conversation


def _said(message: dict[str, Any], kind: str, text: str, what: str) -> Said:
    sender = get(message, "sender", dict)
    is_bot = (id_in(sender, "type") or id_in(message, "sender_type")).lower() in _BOTS
    role: Role = "agent" if is_bot or kind == "template" else "staff"
    role = "visitor" if kind == "incoming" else role
    # A note's author is stored in the clear, so it is never the customer's name.
    name = id_in(sender, "available_name", "name") if role == "staff" else ""
    author = "".join(filter(str.isprintable, " ".join(name.split())))[:_MAX_AUTHOR_CHARACTERS]
    return Said(role, text, time_in(message, "created_at", what), id_in(message, "id"), author)
