from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import CommandError

from memory.backups import back_up_keys
from memory.keys import rotation
from memory.keys.logs import flush_log
from memory.keys.router import KEYS
from tsuzuki.management.base import TsuzukiCommand, progress_of
from tsuzuki.management.commands.backup import add_key_days_option
from tsuzuki.management.serving import server_could_use_newest_key


class Command(TsuzukiCommand):
    help = "Wrap every key with a new master key, and retire the old one. The server can stay up."

    def add_arguments(self, parser: Any) -> None:
        parser.add_argument(
            "--keys-folder",
            type=Path,
            help="Take and check a key backup there, before the old master key is retired.",
        )
        add_key_days_option(parser)

    def handle(self, *args: Any, keys_folder: Path | None, key_days: int, **options: Any) -> None:
        if not server_could_use_newest_key():
            raise CommandError(
                "The running server wouldn't have the new master key. Give it and this command "
                "the same TSUZUKI_MASTER_KEY, or none, and restart it first."
            )
        new_id = rotation.bring_in_new_key()
        rewrapped = rotation.rewrap_keys(progress_of("Keys rewrapped"))
        backup = back_up_keys(keys_folder, key_days=key_days) if keys_folder else {}
        retired = rotation.retire_old_keys()
        flush_log(KEYS)

        if settings.MASTER_KEYS:
            to_do = ["Leave only the first key in TSUZUKI_MASTER_KEY, and restart the server."]
        else:
            to_do = [f"Save a copy of {settings.MASTER_KEY_FILE}, apart from the backups."]
        if not backup:
            to_do.append("Run `backup` now: the new master key opens no earlier key backup.")
        to_do.append("Then destroy your copies of the old master key.")
        self.print_json(
            {
                "master_key": new_id,
                "rewrapped": rewrapped,
                "retired": retired,
                **backup,
                "to_do": to_do,
            }
        )
