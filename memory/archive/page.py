"""The page that a customer reads offline. It loads nothing and runs nothing."""

import tomllib
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, Literal

from django.template.loader import get_template
from django.utils import timezone

from inference.conversation import summary_text
from inference.language import language_of
from memory.archive.snapshot import Snapshot
from memory.customers import identity_of, recipients_of
from memory.facts.reading import open_fact
from memory.models import Fact
from memory.profiles import profile_of
from memory.summaries import summary_of
from memory.transcripts import details_of, name_of, text_of

Language = Literal["en", "ja"]
_SAMPLE_MESSAGES = 10


def page(snapshot: Snapshot, language: Language | None) -> Iterator[str]:
    """Without a language, in the one that the customer last wrote in."""
    customer, code = snapshot.customer, language or _language_written(snapshot)
    words = _wordings().get(code) or _wordings()["en"]
    templates = {
        name: get_template(f"archive/{name}.html")
        for name in ("head", "fact", "contents", "session", "message")
    }

    def part(template: str, **context: Any) -> str:
        return templates[template].render({"words": words, **context})

    identity = identity_of(customer)
    yield part(
        "head",
        title=words["title"].format(site=customer.site.name),
        today=_time(timezone.now()),
        identity=[(words[key], value) for key, value in identity.items() if key in words],
        recipients=recipients_of(customer),
        profile=profile_of(snapshot.owner()),
    )
    any_fact = False
    for owner, fact in snapshot.rows(Fact):
        if fact.state == Fact.State.CURRENT:
            any_fact = True
            yield part(
                "fact", text=open_fact(owner, fact).text, day=fact.said_at.date().isoformat()
            )
    starts = [_time(session.created_at) for session in snapshot.sessions]
    yield part("contents", any_fact=any_fact, starts=starts)

    for number, session in enumerate(snapshot.sessions, 1):
        yield part(
            "session",
            number=str(number),
            start=_time(session.created_at),
            name=name_of(customer, session),
            channel=session.channel,
            summary=summary_text(summary_of(customer, session)),
        )
        for owner, message in snapshot.messages(session):
            details = details_of(owner, message)
            yield part(
                "message",
                role=message.role,
                author=details.get("author") or words[message.role],
                time=_time(message.created_at),
                text=text_of(owner, message),
                sources=details.get("sources"),
                rating=words.get(message.rating),
                comment=owner.keyring.open(message, "comment"),
            )


def _language_written(snapshot: Snapshot) -> str:
    latest = max(snapshot.sessions, key=lambda session: session.updated_at, default=None)
    sample = islice(snapshot.messages(latest), _SAMPLE_MESSAGES) if latest else ()
    found = [language_of(text_of(owner, row)) for owner, row in sample if row.role == "visitor"]
    return max(found, key=found.count, default="en")


def _time(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M}"


@cache
def _wordings() -> dict[str, dict[str, str]]:
    return tomllib.loads(Path(__file__).with_name("page.toml").read_text(encoding="utf-8"))
