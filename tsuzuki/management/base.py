"""What every command shares: a checked installation, plain errors, and picking a site."""

import json
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from django.conf import settings
from django.core.files import locks
from django.core.management import BaseCommand, CommandError, call_command
from django.core.serializers.json import DjangoJSONEncoder
from django.db import DatabaseError, connections
from django.db.migrations.executor import MigrationExecutor

import tsuzuki.celery  # noqa: F401  Makes ours the app that hints are sent to.
from memory.decoding import UnreadableFile
from memory.errors import NotFound, Problem
from memory.installation import open_installation
from memory.models import Site
from memory.sites import find_site


class TsuzukiCommand(BaseCommand):
    requires_system_checks = []
    suppressed_base_arguments = {
        "--force-color",
        "--no-color",
        "--pythonpath",
        "--settings",
        "--traceback",
        "--verbosity",
        "--version",
    }
    # The others refuse an empty data folder, which is likely a mistyped one.
    starts_installation = False

    def execute(self, *args: Any, **options: Any) -> Any:
        try:
            self.prepare()
            return super().execute(*args, **options)
        except (Problem, UnreadableFile) as error:
            raise CommandError(error) from None
        except OSError as error:
            if error.filename is None:
                raise
            raise CommandError(f"{error.filename}: {error.strerror}.") from None

    def prepare(self) -> None:
        found = settings.ON_POSTGRESQL or (settings.DATA_DIR / "content.sqlite3").exists()
        if not (self.starts_installation or found):
            raise CommandError(
                f"{settings.DATA_DIR} holds no installation. Check TSUZUKI_DATA_DIR."
            )
        # Two commands that start together mustn't both migrate, or both make a master key.
        with (settings.DATA_DIR / "start.lock").open("w") as lock:
            locks.lock(lock, locks.LOCK_EX)
            for alias in connections:
                _migrate(alias)
            open_installation()

    def print_json(self, value: Any) -> None:
        self.stdout.write(json.dumps(value, cls=DjangoJSONEncoder, ensure_ascii=False, indent=2))


def add_site_option(parser: Any) -> None:
    parser.add_argument("--site", help="Its id or name. Needed only if there are several.")


def pick_site(given: str | None) -> Site:
    with suppress(NotFound):
        return find_site(given or "")
    sites = list(Site.objects.filter(name=given) if given else Site.objects.all())
    if len(sites) == 1:
        return sites[0]
    known = "".join(f"\n  {site.id}  {site.name}" for site in Site.objects.all())
    raise CommandError(f"Pick one with --site:{known}" if known else "Run create_site first.")


def progress_of(what: str) -> Callable[[int, int], None]:
    """Reports on long work once a second, to standard error. A total of 0 is unknown."""
    last = time.monotonic()

    def report(done: int, total: int) -> None:
        nonlocal last
        if time.monotonic() - last >= 1:
            last = time.monotonic()
            print(f"{what}: {done:,}" + (f" of {total:,}" if total else ""), file=sys.stderr)

    return report


def _migrate(alias: str) -> None:
    try:
        executor = MigrationExecutor(connections[alias])
    except DatabaseError as error:
        name = connections[alias].settings_dict["NAME"]
        raise CommandError(f"The database {name} can't be opened: {error}.") from None
    if executor.migration_plan(executor.loader.graph.leaf_nodes()):
        call_command("migrate", database=alias, verbosity=0, skip_checks=True)
