from pathlib import Path
from typing import Any

from django.core.management import CommandError

from memory.backups import restore
from memory.erasure import find_restored_rows, finish_erasures
from memory.keys.keyring import keyrings_of
from memory.models import Customer
from tsuzuki.management.base import TsuzukiCommand
from tsuzuki.management.serving import excluding_servers


class Command(TsuzukiCommand):
    help = "Restore the content, the keys or both from backups. Stop the server first."

    def add_arguments(self, parser: Any) -> None:
        parser.add_argument("--content", type=Path, metavar="FILE")
        parser.add_argument("--keys", type=Path, metavar="FILE")

    def prepare(self) -> None:
        """Not yet: what is in the data folder may be damaged, or missing."""

    def handle(self, *args: Any, content: Path | None, keys: Path | None, **options: Any) -> None:
        if not (content or keys):
            raise CommandError("Name a backup, with --content, --keys or both.")
        with excluding_servers() as none_running:
            if not none_running:
                raise CommandError("A server is using this data folder. Stop it first.")
            set_aside = restore(content=content, keys=keys)
            super().prepare()
            restored = Customer.objects.count()
            find_restored_rows()
            finish_erasures()
        ids = list(Customer.objects.values_list("id", flat=True))
        readable = sum(len(keyrings_of(ids[at : at + 400])) for at in range(0, len(ids), 400))
        self.print_json(
            {
                "customers": readable,
                "erased_customers_swept": restored - len(ids),
                "customers_without_a_key": len(ids) - readable,
                "set_aside": set_aside,
            }
        )
