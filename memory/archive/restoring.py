"""Importing our own archive, with its memory as it was: nothing is derived again."""

import re
import zipfile
from collections.abc import Callable

from memory.archive import records
from memory.archive.checking import checked_file, checked_manifest
from memory.archive.counts import ImportCounts, NotRestored
from memory.archive.restoring_customer import restore_customer
from memory.archive.restoring_site import restore_site
from memory.decoding import UnreadableFile
from memory.models import Site

_CUSTOMER_FILE = re.compile(r"(customers/[^/]+/)?customer\.json")


def restore_archive(
    *,
    site: Site,
    archive: zipfile.ZipFile,
    external_id: str | None,
    dry_run: bool,
    progress: Callable[[int, int], None],
) -> ImportCounts:
    """An archive with a fault stores nothing. An import that was interrupted can be run again.

    `external_id` is whom an archive of one customer is imported as. Progress is in messages.
    """
    manifest, counts = checked_manifest(archive), ImportCounts()
    names = list(filter(_CUSTOMER_FILE.fullmatch, manifest.sha256))
    if manifest.scope in ("session", "customer"):
        if names != ["customer.json"]:
            raise UnreadableFile("manifest.json must list one customer.json, at the top level.")
    elif external_id is not None:
        raise UnreadableFile("The archive is of several customers. Import it without naming one.")

    total = done = 0
    for name in names:
        checked = checked_file(archive, name, records.CustomerFile)
        total += len(checked.ids.get("messages", ()))
    if "site.json" in manifest.sha256:
        restore_site(site, checked_file(archive, "site.json", records.SiteFile), counts, dry_run)
    if manifest.left_out:
        counts.leave_out(NotRestored.UNREAD, len(manifest.left_out))

    def advance(messages: int) -> None:
        nonlocal done
        done += messages
        progress(done, total)

    for name in names:
        if len(names) > 1:
            # Again, so that only one customer's ids are in memory at a time.
            checked = checked_file(archive, name, records.CustomerFile)
        restore_customer(site, checked, external_id, counts, dry_run, advance)
    return counts
