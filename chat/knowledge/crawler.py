"""A help site, read politely from one of its pages or from its sitemap."""

import re
from collections import deque
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from email.message import Message
from pathlib import PurePosixPath

import httpx2

from chat.knowledge.addresses import folder_of, is_pdf, is_within, normalised
from chat.knowledge.polite import AGENT, MustStop, PoliteClient
from chat.knowledge.readers import Section, read_document
from chat.knowledge.readers.html import Page, read_page
from chat.knowledge.readers.html_outline import absolute_url
from chat.knowledge.readers.passages import clean
from chat.knowledge.sitemaps import read_sitemap
from chat.outbound import Fetched, FetchError
from memory.decoding import UnreadableFile

_MAX_PAGES = 2000
_MAX_QUEUE = 50_000
_MAX_CHARACTERS = 50_000_000
_MAX_HTML_BYTES = 5 * 1024 * 1024
_MAX_FAILURES_IN_A_ROW = 10

_DOCUMENTS = {"application/pdf": ".pdf", "text/markdown": ".md", "text/plain": ".txt"}


@dataclass
class Crawl:
    pages: dict[str, list[Section]] = field(default_factory=dict)
    failed: dict[str, str] = field(default_factory=dict)  # For a passing reason.
    # If false, a page's absence says nothing: the crawl may not have got as far as its link.
    complete: bool = True
    gone: set[str] = field(default_factory=set)  # For a lasting reason, such as a 404.

    def missed(self, url: str) -> bool:
        """Whether a page may still exist, unread: any page that failed may have linked to it."""
        unseen = url not in self.pages and url not in self.gone
        return unseen and (bool(self.failed) or not self.complete)


def crawl(
    url: str, *, allowed_hosts: Collection[str], progress: Callable[[int], None] | None = None
) -> Crawl:
    """Blocks until done. `progress` is given the count of pages read, after each."""
    try:
        return _Crawler(url, PoliteClient(allowed_hosts), progress).run()
    except (UnreadableFile, FetchError) as error:
        raise UnreadableFile(f"{clean(url)}: {error}") from None


class _Crawler:
    def __init__(
        self, url: str, client: PoliteClient, progress: Callable[[int], None] | None
    ) -> None:
        self._start, self._client, self._progress = normalised(url), client, progress
        self._result = Crawl()
        self._queue: deque[str] = deque()
        self._seen: set[str] = set()
        self._contents: set[tuple[tuple[str, str], ...]] = set()
        self._aliases: dict[str, Page] = {}
        self._sitemaps: set[str] = set()
        self._follows_links = True
        self._folder = "/"
        self._characters = 0

    def run(self) -> Crawl:
        self._read_start()
        self._read_queue()
        # Where a page's canonical address gave nothing, the page stands for itself.
        for url, page in self._aliases.items():
            canonical = normalised(page.canonical)
            if canonical not in self._result.failed and not self._repeats(page, canonical):
                self._keep(url, page.sections)
        if not self._result.pages:
            causes = [f" {url}: {cause}" for url, cause in self._result.failed.items()]
            raise UnreadableFile(
                "No text was found. Pages on another host, marked noindex or drawn by JavaScript "
                "aren't read." + "".join(causes[:1])
            )
        return self._result

    def _read_start(self) -> None:
        """The start may redirect to https, to www or to another folder, but not to another site."""
        if not self._start:
            raise UnreadableFile("Give a full URL that starts with http:// or https://.")
        asked = folder_of(self._start)
        for _ in range(6):
            self._seen.add(self._start)
            answer = self._client.get(self._start)
            if not (target := _redirect_target(answer)):
                reached = folder_of(self._start)
                self._folder = asked if reached.startswith(asked) else reached
                return self._read(self._start, answer)
            if (
                len({httpx2.URL(url).host.removeprefix("www.") for url in (self._start, target)})
                > 1
            ):
                raise UnreadableFile(f"It redirects to another site. To read that, give {target}")
            self._start = target
        raise UnreadableFile("It redirects too many times.")

    def _read_queue(self) -> None:
        result = self._result
        requests = failures = 0
        while self._queue:
            if (
                len(result.pages) >= _MAX_PAGES
                or requests >= _MAX_PAGES * 3
                or self._characters >= _MAX_CHARACTERS
                or failures >= _MAX_FAILURES_IN_A_ROW
            ):
                break
            url, requests = self._queue.popleft(), requests + 1
            is_retry = result.failed.pop(url, None) is not None
            try:
                self._read(url, self._client.get(url))
                failures = 0
            except UnreadableFile as error:
                result.gone.add(url)
                if url in self._sitemaps:
                    result.failed[url] = str(error)
            except FetchError as error:
                result.failed[url] = str(error)
                failures += not is_retry
                if not is_retry or isinstance(error, MustStop):
                    self._queue.append(url)
                if isinstance(error, MustStop):
                    break
        # The pages of a sitemap that failed weren't reached, and mustn't be taken as gone.
        if self._queue or self._sitemaps & result.failed.keys():
            result.complete = False

    def _read(self, url: str, answer: Fetched) -> None:
        is_sitemap = url in self._sitemaps
        if target := _redirect_target(answer):
            return self._enqueue(target, is_sitemap=is_sitemap)
        if (is_sitemap or url == self._start) and (sitemap := read_sitemap(answer.body)):
            self._follows_links, self._folder = False, "/"
            for listed in sitemap.urls:
                self._enqueue(listed, is_sitemap=sitemap.is_index)
            return None
        if is_sitemap:
            raise UnreadableFile("This isn't a sitemap.")

        page = _page_of(url, answer)
        self._characters += sum(len(section.text) for section in page.sections)
        if url == self._start:
            self._widen_from_leaf(page)
        robots = _robots_directives(page, answer)
        if not robots & {"nofollow", "none"}:
            for link in page.links:
                if self._follows_links or is_pdf(link):
                    self._enqueue(link)
        if not robots & {"noindex", "none"}:
            canonical = normalised(page.canonical)
            if canonical != url and is_within(canonical, self._start, self._folder):
                self._aliases[url] = page
                self._enqueue(canonical)
            else:
                self._keep(url, page.sections)
        return None

    def _widen_from_leaf(self, start: Page) -> None:
        """`/help/fees` was taken for a folder. If it links to nothing below, it is in `/help/`."""
        path = httpx2.URL(self._start).path
        parent = path.rpartition("/")[0]
        below = f"{self._start.partition('?')[0]}/"
        has_children = any(normalised(link).startswith(below) for link in start.links)
        if parent and self._folder == f"{path}/" and not has_children:
            self._folder = f"{parent}/"

    def _repeats(self, page: Page, canonical: str) -> bool:
        """Some sites name their home page as every page's canonical, so the label isn't enough."""
        titles = {section.title for section in self._result.pages.get(canonical, [])}
        return bool(page.sections) and page.sections[0].title in titles

    def _keep(self, url: str, sections: list[Section]) -> None:
        content = tuple((section.title, section.text) for section in sections)
        if len(self._result.pages) >= _MAX_PAGES:
            self._result.complete = False
        elif content and content not in self._contents:
            self._contents.add(content)
            self._result.pages[url] = sections
            if self._progress:
                self._progress(len(self._result.pages))

    def _enqueue(self, link: str, *, is_sitemap: bool = False) -> None:
        url = normalised(link)
        if url in self._seen or not is_within(url, self._start, self._folder):
            return
        if len(self._seen) >= _MAX_QUEUE:
            self._result.complete = False
            return
        self._seen.add(url)
        self._queue.append(url)
        if is_sitemap:
            self._sitemaps.add(url)


def _redirect_target(answer: Fetched) -> str:
    if not 300 <= answer.status < 400:
        return ""
    target = normalised(absolute_url(answer.url, answer.headers.get("location", "")))
    if not target:
        raise UnreadableFile("It redirects to something that isn't a web address.")
    return target


def _robots_directives(page: Page, answer: Fetched) -> set[str]:
    header = answer.headers.get("x-robots-tag", "").lower().replace(f"{AGENT.lower()}:", "")
    # What follows another robot's name is meant for that robot.
    ours = re.split(r"[\w-]{0,30}bot[\w-]{0,30}:", header)[0]
    directives = f"{page.robots},{ours}".lower().split(",")
    return {word for found in directives if ":" not in found for word in found.split()}


def _page_of(url: str, answer: Fetched) -> Page:
    header = Message()
    header["content-type"] = answer.headers.get("content-type", "text/html")
    kind = "application/pdf" if answer.body.startswith(b"%PDF-") else header.get_content_type()
    address = httpx2.URL(url)
    name = clean(PurePosixPath(address.path).name) or address.host
    if kind in ("text/html", "application/xhtml+xml"):
        if len(answer.body) > _MAX_HTML_BYTES:
            raise UnreadableFile("The page is over 5 MB.")
        return read_page(name, answer.body, url=url, charset=header.get_content_charset(""))
    if kind not in _DOCUMENTS:
        raise UnreadableFile(f"Its type, {kind}, can't be read.")
    name = name if name.lower().endswith((_DOCUMENTS[kind], ".md")) else name + _DOCUMENTS[kind]
    sections = [replace(section, url=url) for section in read_document(name, answer.body)]
    return Page(sections, links=[], canonical="", robots="")
