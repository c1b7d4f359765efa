"""Putting knowledge in, and keeping it fresh."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from itertools import islice
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.db.models import F, Q, QuerySet
from django.utils import timezone

from chat.knowledge.readers import Section, read_document
from chat.knowledge.readers.passages import clean, pack
from inference.ranking.passages import passage_vectors
from memory import events
from memory.checks import checked_source_name
from memory.connections import release_connections
from memory.decoding import UnreadableFile
from memory.engines import embedder
from memory.errors import Problem
from memory.locks import one_at_a_time
from memory.models import KnowledgeSource, Passage, Site
from memory.site_settings import normal_origin

# The source of the entries that staff write. No file has this name: it lacks an extension.
BY_HAND = "Written by hand"
CRAWL_EVERY = timedelta(days=1)
# A crawl renews this with each page, so one that died is taken up again after it.
_CRAWL_CLAIM = timedelta(minutes=10)
# A crawl holds a worker for minutes, and upkeep needs some too.
_CRAWLS_AT_ONCE = 2
_BATCH_ROWS = 500
_EMBEDDED_A_SWEEP = 100

Progress = Callable[[int, int], None]


@dataclass(frozen=True)
class KnowledgeCounts:
    passages: int
    added: int
    removed: int


def _silent(done: int, total: int) -> None:
    pass


def import_file(
    *, site_id: UUID, filename: str, data: bytes, progress: Progress = _silent
) -> KnowledgeCounts:
    """Replaces the file of the same name. One that can't be read changes nothing."""
    checked_source_name(filename, "The file's name")
    return replace_passages(site_id, filename, read_document(filename, data), progress=progress)


def replace_passages(
    site_id: UUID, name: str, sections: Sequence[Section], *, progress: Progress = _silent
) -> KnowledgeCounts:
    wanted = dict.fromkeys(sections)
    # Embedding is slow, so it comes before the transaction.
    stored = _stored(site_id, name)
    new = [section for section in wanted if section not in stored]
    release_connections()
    rows = {}
    for done, section in enumerate(new, 1):
        rows[section] = _passage(site_id, section)
        progress(done, len(new))
    with transaction.atomic():
        _knowledge_changed(site_id)
        source, _ = KnowledgeSource.objects.update_or_create(
            site_id=site_id, name=name, defaults={"read_at": timezone.now()}
        )
        stored = _stored(site_id, name)
        added = [rows.get(each) or _passage(site_id, each) for each in wanted if each not in stored]
        for row in added:
            row.source = source
        Passage.objects.bulk_create(added, _BATCH_ROWS)
        gone = [passage_id for section, passage_id in stored.items() if section not in wanted]
        ids = iter(gone)
        while batch := list(islice(ids, _BATCH_ROWS)):
            _retire(Passage.objects.filter(id__in=batch))
    return KnowledgeCounts(len(wanted), len(added), len(gone))


def write_entry(
    site_id: UUID, entry: Section, *, replacing: Passage | None = None
) -> KnowledgeSource:
    """A long one is split like any text. A passage never changes, so an edit retires the old."""
    title, texts = clean(entry.title), pack(clean(entry.text).split("\n\n"))
    rows = [_passage(site_id, Section(title, text, entry.url)) for text in texts]
    with transaction.atomic():
        _knowledge_changed(site_id)
        if replacing is None:
            source, _ = KnowledgeSource.objects.update_or_create(
                site_id=site_id, name=BY_HAND, defaults={"read_at": timezone.now()}
            )
        elif found := KnowledgeSource.objects.filter(passage=replacing).first():
            source = found
            _retire(Passage.objects.filter(id=replacing.id))
        else:
            raise Problem("conflict", "The passage was changed or deleted meanwhile.")
        for row in rows:
            row.source = source
        Passage.objects.bulk_create(rows)
    return source


def remove_passage(passage: Passage) -> None:
    with transaction.atomic():
        _knowledge_changed(passage.site_id)
        _retire(Passage.objects.filter(id=passage.id))


def remove_source(source: KnowledgeSource) -> None:
    with transaction.atomic():
        _knowledge_changed(source.site_id)
        _retire(Passage.objects.filter(source=source))
        source.delete()


def add_help_site(*, site_id: UUID, url: str) -> KnowledgeSource:
    """Have a worker crawl it now, and every day from then on."""
    source, _ = _help_site(site_id, url)
    KnowledgeSource.objects.filter(id=source.id).update(crawl_due_at=timezone.now())
    events.hint("crawl", source.id)
    return source


def import_help_site(*, site_id: UUID, url: str, progress: Progress = _silent) -> KnowledgeCounts:
    """Crawl it here and now. A new address that can't be read leaves nothing behind."""
    source, is_new = _help_site(site_id, url)
    try:
        return crawl_source(source, progress)
    except BaseException:
        if is_new:
            remove_source(source)
        raise


def due_crawls() -> QuerySet[KnowledgeSource]:
    now, sources = timezone.now(), KnowledgeSource.objects
    running = sources.filter(pages_so_far__isnull=False, crawl_due_at__gt=now)
    due = sources.filter(crawl_due_at__lte=now).order_by("crawl_due_at")
    return due if running.count() < _CRAWLS_AT_ONCE else due.none()


def claim_crawl(source_id: UUID) -> bool:
    with one_at_a_time("crawls"):
        due = due_crawls().filter(id=source_id)
        return due.update(crawl_due_at=timezone.now() + _CRAWL_CLAIM, pages_so_far=0) == 1


def crawl_source(source: KnowledgeSource, progress: Progress = _silent) -> KnowledgeCounts:
    from chat.knowledge.crawler import crawl

    row = KnowledgeSource.objects.filter(id=source.id)

    def keep_claim(**columns: int) -> None:
        if not row.update(crawl_due_at=timezone.now() + _CRAWL_CLAIM, **columns):
            raise UnreadableFile("It was removed while it was being read.")
        release_connections()

    def page_read(pages: int) -> None:
        keep_claim(pages_so_far=pages)
        progress(pages, 0)

    def embedded(done: int, total: int) -> None:
        if done == total or done % _BATCH_ROWS == 0:
            keep_claim()

    problems = ["The crawl broke off. The server's log has the cause."]
    try:
        release_connections()
        found = crawl(source.name, allowed_hosts=settings.ALLOWED_PRIVATE_HOSTS, progress=page_read)
        keep_claim()
        sections = [section for page in found.pages.values() for section in page]
        sections += [old for old in _stored(source.site_id, source.name) if found.missed(old.url)]
        counts = replace_passages(source.site_id, source.name, sections, progress=embedded)
        problems = [f"{url}: {cause}" for url, cause in islice(found.failed.items(), 5)]
        if not found.complete:
            problems.append("A limit cut the crawl short, so some pages weren't read.")
        return counts
    except UnreadableFile as error:
        problems = [str(error)]
        raise
    finally:
        due = timezone.now() + CRAWL_EVERY
        row.update(pages_so_far=None, crawl_due_at=due, problem=clean("\n".join(problems)))


def embed_stale_passages() -> None:
    """Embed one batch again, after the embedding model has changed."""
    model = embedder()
    if model is None:
        return
    other_model = Q(embedded_with__lt=model.name) | Q(embedded_with__gt=model.name)
    stale = list(Passage.objects.filter(other_model, source__isnull=False)[:_EMBEDDED_A_SWEEP])
    for passage in stale:
        _embed(passage)
    for site_id in {passage.site_id for passage in stale}:
        with transaction.atomic():
            _knowledge_changed(site_id)
            theirs = [passage for passage in stale if passage.site_id == site_id]
            Passage.objects.exclude(source=None).bulk_update(theirs, ["vectors", "embedded_with"])


def _help_site(site_id: UUID, url: str) -> tuple[KnowledgeSource, bool]:
    url = checked_source_name(url.strip(), "The address")
    try:
        normal_origin(url)
    except ValueError:
        raise Problem("bad_request", "The address must start with https:// or http://.") from None
    sources = KnowledgeSource.objects
    return sources.update_or_create(site_id=site_id, name=url, defaults={"crawled": True})


def _stored(site_id: UUID, name: str) -> dict[Section, UUID]:
    rows = Passage.objects.filter(source__site=site_id, source__name=name)
    columns = rows.values_list("id", "title", "text", "url")
    return {Section(title, text, url): passage_id for passage_id, title, text, url in columns}


def _passage(site_id: UUID, section: Section) -> Passage:
    return _embed(Passage(site_id=site_id, title=section.title, text=section.text, url=section.url))


def _embed(passage: Passage) -> Passage:
    if model := embedder():
        passage.vectors = passage_vectors(passage.title, passage.text, model)
        passage.embedded_with = model.name
    return passage


def _retire(passages: QuerySet[Passage]) -> None:
    """Receipts are sealed, so nothing can tell which passages they cite: all stay readable."""
    passages.update(source=None, vectors=None)


def _knowledge_changed(site_id: UUID) -> None:
    """Also locks the site's row, so that changes take turns. Call it first in a transaction."""
    Site.objects.filter(id=site_id).update(knowledge_version=F("knowledge_version") + 1)
