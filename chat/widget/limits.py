"""Limits on what visitors may do, by visitor, address and site."""

import ipaddress
from collections import Counter

from chat.widget.counters import Rate, hit
from memory.errors import Problem
from memory.installation import installation_keyring
from memory.models import Site
from memory.site_settings import Limits

# For frames other than messages: far above what a widget sends.
_FRAMES_A_MINUTE = 600
_SOCKET_RETRY_SECONDS = 30
_MINUTE, _HOUR = 60, 3600
_WHO = {"visitor": "from you", "address": "from your network", "site": "on this site"}

_open_sockets: Counter[str] = Counter()


class RateLimited(Problem):
    def __init__(self, what: str, scope: str, retry_after: int) -> None:
        message = f"Too many {what} {_WHO[scope]}. Try again in {retry_after} seconds."
        super().__init__("rate_limited", message, retry_after=retry_after)


class Allowance:
    """One socket's standing against its site's limits."""

    def __init__(self, site: Site, address: str) -> None:
        self._limits = Limits(**site.limits)
        # Hashed, since the counters may live in Redis.
        network = installation_keyring().digest(f"address at {site.id}", _network(address))
        self._keys = {"address": network, "site": site.id.hex}
        self._held: dict[str, str] = {}

    def hold_socket(self, visitor: str | None = None) -> None:
        """Count this socket, or raise. Sockets are counted in each process apart."""
        self.release_socket()
        self._keys |= {"visitor": visitor} if visitor else {}
        for scope, key in self._keys.items():
            if _open_sockets[key] >= getattr(self._limits, f"sockets_per_{scope}"):
                raise RateLimited("open chats", scope, _SOCKET_RETRY_SECONDS)
        self._held = dict(self._keys)
        _open_sockets.update(self._held.values())

    def release_socket(self) -> None:
        for key in self._held.values():
            _open_sockets[key] -= 1
            if not _open_sockets[key]:
                del _open_sockets[key]
        self._held = {}

    def spend_frame(self) -> None:
        self._spend("requests", _MINUTE, address=self._frames_a_minute())

    def spend_message(self) -> None:
        self._spend(
            "messages",
            _MINUTE,
            visitor=self._limits.messages_a_minute_per_visitor,
            address=self._limits.messages_a_minute_per_address,
            site=self._limits.messages_a_minute_per_site,
        )

    def spend_new_visitor(self) -> None:
        self._spend(
            "new visitors",
            _HOUR,
            address=self._limits.new_visitors_an_hour_per_address,
            site=self._limits.new_visitors_an_hour_per_site,
        )

    def _frames_a_minute(self) -> int:
        return max(_FRAMES_A_MINUTE, 3 * self._limits.sockets_per_address)

    def _spend(self, what: str, seconds: int, **most: int) -> None:
        scopes = {Rate(f"{what}:{self._keys[each]}", most[each], seconds): each for each in most}
        if used_up := hit(list(scopes)):
            raise RateLimited(what, scopes[used_up.rate], used_up.retry_after)


def _network(address: str) -> str:
    """One IPv6 subscriber has a whole /64."""
    try:
        parsed = ipaddress.IPv6Address(address)
    except ValueError:
        return address
    return str(parsed.ipv4_mapped or ipaddress.IPv6Network((parsed, 64), strict=False))
