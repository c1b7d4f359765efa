"""Limits on what visitors may do, by visitor, address and site."""

import ipaddress
import math
import time
from collections import Counter
from functools import cache

from django.conf import settings
from limits import RateLimitItem, RateLimitItemPerHour, RateLimitItemPerMinute
from limits.storage import MemoryStorage, RedisStorage
from limits.strategies import FixedWindowRateLimiter

from memory.connections import redis_client, redis_is_worth_trying, tolerating_redis
from memory.errors import Problem
from memory.installation import installation_keyring
from memory.models import Site
from memory.site_settings import Limits

# For frames other than messages: far above what a widget sends.
_FRAMES_A_MINUTE = 600
_SOCKET_RETRY_SECONDS = 30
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
        self._spend("requests", address=RateLimitItemPerMinute(self._frames_a_minute()))

    def spend_message(self) -> None:
        self._spend(
            "messages",
            visitor=RateLimitItemPerMinute(self._limits.messages_a_minute_per_visitor),
            address=RateLimitItemPerMinute(self._limits.messages_a_minute_per_address),
            site=RateLimitItemPerMinute(self._limits.messages_a_minute_per_site),
        )

    def spend_new_visitor(self) -> None:
        self._spend(
            "new visitors",
            address=RateLimitItemPerHour(self._limits.new_visitors_an_hour_per_address),
            site=RateLimitItemPerHour(self._limits.new_visitors_an_hour_per_site),
        )

    def _frames_a_minute(self) -> int:
        return max(_FRAMES_A_MINUTE, 3 * self._limits.sockets_per_address)

    def _spend(self, what: str, **rates: RateLimitItem) -> None:
        counted = {scope: (rate, what, self._keys[scope]) for scope, rate in rates.items()}
        refusal = None
        # While Redis is down, each process counts by itself.
        for shared in (True, False) if redis_is_worth_trying() else (False,):
            with tolerating_redis():
                refusal = _count(_limiter(shared), counted)
                break
        if refusal:
            raise RateLimited(what, *refusal)


def _count(
    limiter: FixedWindowRateLimiter, counted: dict[str, tuple[RateLimitItem, str, str]]
) -> tuple[str, int] | None:
    """Or else give the scope that is used up, and the seconds to wait.

    All or none, so that one visitor's flood doesn't use up the site's share.
    """
    for scope, counter in counted.items():
        if not limiter.test(*counter):
            reset_at = limiter.get_window_stats(*counter).reset_time
            return scope, max(1, math.ceil(reset_at - time.time()))
    for counter in counted.values():
        limiter.hit(*counter)
    return None


@cache
def _limiter(shared: bool) -> FixedWindowRateLimiter:
    if not shared:
        return FixedWindowRateLimiter(MemoryStorage())
    pool = redis_client().connection_pool
    return FixedWindowRateLimiter(RedisStorage(settings.REDIS_URL, pool, key_prefix="tsuzuki"))


def _network(address: str) -> str:
    """One IPv6 subscriber has a whole /64."""
    try:
        parsed = ipaddress.IPv6Address(address)
    except ValueError:
        return address
    return str(parsed.ipv4_mapped or ipaddress.IPv6Network((parsed, 64), strict=False))
