from dataclasses import asdict
from pathlib import Path
from typing import Any

from memory.archive.importing import import_conversations
from tsuzuki.management.base import TsuzukiCommand, add_site_option, pick_site, progress_of


class Command(TsuzukiCommand):
    help = "Import a customer's conversations. The server then derives summaries and facts."

    def add_arguments(self, parser: Any) -> None:
        parser.add_argument("file", type=Path)
        parser.add_argument("--customer", required=True, help="The id that the API knows them by.")
        add_site_option(parser)

    def handle(
        self, *args: Any, file: Path, customer: str, site: str | None, **options: Any
    ) -> None:
        counts = import_conversations(
            site=pick_site(site),
            external_id=customer,
            filename=file.name,
            data=file.read_bytes(),
            progress=progress_of("Sessions"),
        )
        self.print_json(asdict(counts))
