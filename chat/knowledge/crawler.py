"""A help site, read politely from one of its pages."""

import asyncio
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace

from chat.knowledge.readers import MAX_FILE_BYTES, Section, read_document
from chat.outbound import FetchError, fetch
from memory.decoding import UnreadableFile


@dataclass
class Crawl:
    pages: dict[str, list[Section]] = field(default_factory=dict)
    failed: dict[str, str] = field(default_factory=dict)
    complete: bool = True


def crawl(
    url: str, *, allowed_hosts: Collection[str], progress: Callable[[int], None] | None = None
) -> Crawl:
    try:
        page = asyncio.run(
            fetch(url, allowed_hosts=allowed_hosts, max_bytes=MAX_FILE_BYTES, seconds=30)
        )
    except FetchError as error:
        raise UnreadableFile(f"{url}: {error}") from None
    if page.status != 200:
        raise UnreadableFile(f"{url}: The server answered {page.status}.")
    sections = [replace(found, url=url) for found in read_document("page.html", page.body)]
    if progress:
        progress(1)
    return Crawl({url: sections})
