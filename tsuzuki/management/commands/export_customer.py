from pathlib import Path
from typing import Any

from memory import audit
from memory.archive.export import archive_filename, export_customer
from memory.customers import find_customer
from tsuzuki.management.base import TsuzukiCommand, add_site_option, pick_site, progress_of


class Command(TsuzukiCommand):
    help = "Write a customer's archive, a ZIP."

    def add_arguments(self, parser: Any) -> None:
        parser.add_argument("customer", help="The id that the API knows them by.")
        parser.add_argument("--output", type=Path, help="A file that doesn't exist yet.")
        add_site_option(parser)

    def handle(
        self, *args: Any, customer: str, output: Path | None, site: str | None, **options: Any
    ) -> None:
        found = find_customer(pick_site(site).id, customer)
        output, progress = output or Path(archive_filename()), progress_of("Bytes written")
        with output.open("xb") as file:
            audit.record(found.site_id, audit.COMMAND, "exported", "customer", customer_id=found.id)
            try:
                for piece in export_customer(found.id):
                    file.write(piece)
                    progress(file.tell(), 0)
            except BaseException:
                output.unlink()
                raise
        self.print_json({"archive": str(output)})
