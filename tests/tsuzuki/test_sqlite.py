import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from django.db import connection, transaction

from memory.models import Site

pytestmark = pytest.mark.own_size


def rename(name):
    with transaction.atomic():
        Site.objects.update(name=name)
    connection.close()


@pytest.mark.parametrize("ending", ["commit", "error", "closed connection"])
def test_however_a_transaction_ends_the_next_writer_gets_in(site, ending):
    with suppress(ZeroDivisionError), transaction.atomic():
        Site.objects.update(name="first")
        if ending == "closed connection":
            connection.close()
        elif ending == "error":
            raise ZeroDivisionError
    with ThreadPoolExecutor(1) as other:
        other.submit(rename, "second").result()
    assert Site.objects.get().name == "second"


def test_what_follows_a_commit_keeps_no_writer_waiting(site):
    writer = threading.Thread(target=rename, args=["second"])
    with transaction.atomic():
        transaction.on_commit(writer.start)
        transaction.on_commit(writer.join)
    assert Site.objects.get().name == "second"
