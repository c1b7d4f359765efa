"""Storing conversations that were held elsewhere. Upkeep then derives summaries and facts."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from uuid import UUID

from django.utils import timezone

from memory.archive.json_lines import ImportedSession, read_json_lines
from memory.customers import find_or_create_customer, writing
from memory.models import Message, Site
from memory.transcripts import as_stored, find_or_create_session, next_message, save_session
from memory.upkeep import schedule_upkeep

# Each batch is one transaction, short enough not to hold up turns.
_BATCH_MESSAGES = 200


@dataclass
class ImportCounts:
    sessions: int = 0
    messages: int = 0
    already_imported: int = 0
    left_out: dict[str, int] = field(default_factory=dict)


def import_conversations(
    *,
    site: Site,
    external_id: str,
    filename: str,
    data: bytes,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> ImportCounts:
    """A file with a fault stores nothing. An import that was interrupted can be run again."""
    conversations = read_json_lines(filename, data)
    customer_id = find_or_create_customer(site.id, external_id).id
    counts, touched = ImportCounts(left_out=dict(conversations.left_out)), set()
    for done, imported in enumerate(conversations.sessions, 1):
        times = _times(imported)
        for start in range(0, len(imported.messages), _BATCH_MESSAGES):
            batch = range(start, min(start + _BATCH_MESSAGES, len(imported.messages)))
            stored = _store(site, customer_id, imported, batch, times)
            counts.messages += stored
            counts.already_imported += len(batch) - stored
            if stored:
                touched.add(imported.name)
        progress(done, len(conversations.sessions))
    counts.sessions = len(touched)
    return counts


def _times(imported: ImportedSession) -> list[datetime]:
    """A message without a time takes that of the one before it."""
    given = (message.created_at for message in imported.messages)
    times = [next(filter(None, given), timezone.now())]
    for message in imported.messages:
        times.append(message.created_at or times[-1])
    return times[1:]


def _store(
    site: Site, customer_id: UUID, imported: ImportedSession, batch: range, times: list[datetime]
) -> int:
    # Outside the lock, since long messages take a while.
    texts = {at: as_stored(site, imported.messages[at].text) for at in batch}
    with writing(customer_id) as customer:
        session = find_or_create_session(
            customer,
            imported.name,
            "import",
            created_at=times[0],
            updated_at=times[0],
            resolved_at=timezone.now(),
        )
        digests = {
            at: customer.keyring.digest("import", f"{imported.fingerprint}/{at}") for at in batch
        }
        same = Message.objects.filter(session=session, sender_id_digest__in=digests.values())
        present = set(same.values_list("sender_id_digest", flat=True))
        rows = []
        for at in batch:
            if digests[at] not in present:
                role = imported.messages[at].role
                row = next_message(
                    customer, session, role=role, text=texts[at], created_at=times[at]
                )
                row.sender_id_digest = digests[at]
                rows.append(row)
        if rows:
            Message.objects.bulk_create(rows)
            schedule_upkeep(session)
            save_session(session)
        return len(rows)
