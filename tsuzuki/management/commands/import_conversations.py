from dataclasses import asdict
from pathlib import Path
from typing import Any

from memory import audit
from memory.archive.importing import import_conversations
from tsuzuki.management.base import TsuzukiCommand, add_site_option, pick_site, progress_of


class Command(TsuzukiCommand):
    help = "Import conversations or an archive. The server then derives summaries and facts."

    def add_arguments(self, parser: Any) -> None:
        parser.add_argument("file", type=Path, help="JSON, JSON Lines or a ZIP.")
        parser.add_argument(
            "--customer", help="The id that the API knows them by. An archive needs none."
        )
        parser.add_argument(
            "--dry-run", action="store_true", help="Check and count, and store nothing."
        )
        parser.add_argument(
            "--use-model",
            action="store_true",
            help="Pay the site's model to derive summaries and facts.",
        )
        add_site_option(parser)

    def handle(self, *args: Any, file: Path, site: str | None, **options: Any) -> None:
        report = progress_of("Percent done")
        with file.open("rb") as opened:
            counts = import_conversations(
                site=pick_site(site),
                external_id=options["customer"],
                filename=file.name,
                file=opened,
                by=audit.COMMAND,
                dry_run=options["dry_run"],
                use_model=options["use_model"],
                progress=lambda done, total: report(100 * done // max(total, done, 1), 0),
            )
        self.print_json(asdict(counts))
