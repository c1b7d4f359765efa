"""Finding sockets that missed a change, because Redis was down or its process died."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from django.db.models import OuterRef, Subquery
from django.utils import timezone

from chat.models import VisitorToken
from chat.threads import in_thread
from memory.models import Session

_BATCH = 500


class Standing(NamedTuple):
    """Of a customer's conversation in the widget."""

    session: str | None
    change: int | None
    replying: bool


class Watched(Protocol):
    def last_told(self) -> tuple[str, Standing | None] | None:
        """Its token's digest and what its client knows, or None while that is about to change."""

    def catch_up_soon(self) -> None: ...


sockets: set[Watched] = set()


async def find_stale_sockets() -> None:
    everyone = list(sockets)
    for at in range(0, len(everyone), _BATCH):
        told = {each: last for each in everyone[at : at + _BATCH] if (last := each.last_told())}
        standings = await in_thread(_standings, [digest for digest, _ in told.values()])
        for socket, (digest, standing) in told.items():
            if standings.get(digest) != standing:
                socket.catch_up_soon()


def _standings(digests: Sequence[str]) -> dict[str, Standing]:
    """By digest, for the tokens that open a customer."""
    session = Session.objects.filter(id=OuterRef("customer__widget_session_id"))
    rows = VisitorToken.objects.filter(digest__in=digests, revoked=False).values_list(
        "digest",
        "customer__widget_session_id",
        Subquery(session.values("change")),
        Subquery(session.values("lease_until")),
    )
    now = timezone.now()
    return {
        digest: Standing(None, 0, False)
        if change is None
        else Standing(str(session_id), change, bool(lease_until and lease_until > now))
        for digest, session_id, change, lease_until in rows
    }
