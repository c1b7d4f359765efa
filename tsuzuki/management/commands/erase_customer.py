from dataclasses import asdict
from typing import Any

from memory import audit
from memory.customers import find_customer
from memory.erasure import erase_customer
from tsuzuki.management.base import TsuzukiCommand, add_site_option, pick_site


class Command(TsuzukiCommand):
    help = "Erase a customer for good, and print the receipt."

    def add_arguments(self, parser: Any) -> None:
        parser.add_argument("customer", help="The id that the API knows them by.")
        add_site_option(parser)

    def handle(self, *args: Any, customer: str, site: str | None, **options: Any) -> None:
        found = find_customer(pick_site(site).id, customer)
        self.print_json(asdict(erase_customer(found, by=audit.COMMAND)))
