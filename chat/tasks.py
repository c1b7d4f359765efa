"""Celery's doors onto knowledge and tokens. Every task is safe to run twice."""

from contextlib import suppress
from uuid import UUID

from celery import shared_task
from django.utils import timezone

from chat.knowledge import store
from chat.models import VisitorToken
from memory import events
from memory.decoding import UnreadableFile
from memory.models import KnowledgeSource


@shared_task(name="crawl")
def crawl(source_id: str) -> None:
    if store.claim_crawl(UUID(source_id)):
        # The cause is kept on the source, for the console.
        with suppress(UnreadableFile):
            store.crawl_source(KnowledgeSource.objects.get(id=source_id))


@shared_task(name="sweep_chat")
def sweep_chat() -> None:
    for source_id in store.due_crawls().values_list("id", flat=True)[:1]:
        events.hint("crawl", source_id)
    VisitorToken.objects.filter(expires_at__lte=timezone.now()).delete()
    store.embed_stale_passages()
