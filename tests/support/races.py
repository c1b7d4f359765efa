"""Making two pieces of work overlap at a chosen statement, on PostgreSQL."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from django.db import connection, connections

from tests.support.api import eventually

_WAITING = """
    SELECT count(*) FROM pg_stat_activity
    WHERE wait_event_type = 'Lock' AND datname = current_database()
"""


def overlap(first, second, *, after):
    """Holds `first` after its statement that matches, until `second` ends or waits for a lock.

    Statements are matched without their quotes. Returns the two futures, once both have ended.
    """
    reached, go_on = threading.Event(), threading.Event()

    def hold(execute, sql, *arguments):
        result = execute(sql, *arguments)
        if not reached.is_set() and re.search(after, sql.replace('"', ""), re.DOTALL):
            reached.set()
            go_on.wait(60)
        return result

    with ThreadPoolExecutor(2) as pool:
        try:
            one = pool.submit(_in_own_connections, first, hold)
            eventually(lambda: reached.is_set() or one.done())
            assert reached.is_set(), f"No statement matched, and it gave {one.result()!r}."
            other = pool.submit(_in_own_connections, second)
            eventually(lambda: other.done() or _someone_waits())
        finally:
            go_on.set()
    return one, other


def both_succeed(first, second, *, after):
    return [future.result() for future in overlap(first, second, after=after)]


def _in_own_connections(work, wrapper=None):
    with ExitStack() as stack:
        stack.callback(connections.close_all)
        for each in connections.all() if wrapper else ():
            stack.enter_context(each.execute_wrapper(wrapper))
        return work()


def _someone_waits():
    with connection.cursor() as cursor:
        cursor.execute(_WAITING)
        return cursor.fetchone()[0]
