"""The databases are on a small tmpfs. Where none may be mounted, SQLite gets RLIMIT_FSIZE."""

import os
import resource
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from unittest import mock

import pytest

from tests.support.api import error_code, eventually
from tests.support.conversations import Conversation
from tests.support.installations import Installation
from tests.support.services import Postgres


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def disk(cleanup):
    folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="tsuzuki-disk-")))
    mount = ["mount", "-t", "tmpfs", "-o", "size=160m,mode=1777", "tmpfs", folder]
    if subprocess.run(mount, capture_output=True).returncode == 0:
        cleanup.callback(subprocess.run, ["umount", folder], check=True)
    return folder


@contextmanager
def filled(disk):
    assert os.path.ismount(disk)
    with suppress(OSError), (disk / "ballast").open("wb", buffering=0) as ballast:
        while ballast.write(bytes(1 << 20)):
            pass
    yield
    (disk / "ballast").unlink()


@contextmanager
def unable_to_grow(web):
    largest = max(path.stat().st_size for path in web.data.parent.parent.rglob("*-wal"))
    before = resource.prlimit(web.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(web.process.pid, resource.RLIMIT_FSIZE, (largest, before[1]))
    yield
    resource.prlimit(web.process.pid, resource.RLIMIT_FSIZE, before)


def talk_until_refused(conversation, web):
    """A database may have some room of its own left."""
    for _ in range(20):
        response = conversation.post(web, conversation.new_text() + " Hm." * 10_000)
        if not response.is_success:
            return error_code(response)
    return None


def causes(process):
    return {each.get("cause") for e in process.entries for each in e.get("exceptions", [])}


def test_embedded_a_full_disk_refuses_messages_and_loses_none(disk, tmp_path, cleanup):
    mounted = os.path.ismount(disk)
    data = (disk if mounted else tmp_path) / "data"
    installation = Installation(tmp_path, None, {"TSUZUKI_DATA_DIR": str(data)})
    cleanup.callback(installation.stop)
    web, conversation = installation.web(), Conversation(installation)
    tab = conversation.tab(web).say()
    conversation.tab(web)
    conversation.check(web)

    with filled(disk) if mounted else unable_to_grow(web):
        assert talk_until_refused(conversation, web) == (503, "unavailable")
        assert conversation.transcript(web)[0][1] in conversation.acknowledged
    assert ("database or disk is full" if mounted else "disk I/O error") in causes(web)

    tab.say()
    conversation.check(web)


def test_scaled_out_a_full_disk_refuses_messages_and_loses_none(disk, tmp_path, cleanup):
    if not os.path.ismount(disk):
        pytest.skip("Filling PostgreSQL's disk needs the right to mount a tmpfs.")
    with mock.patch("tempfile.tempdir", str(disk)):
        cleanup.callback((postgres := Postgres()).remove)
    installation = Installation(tmp_path, postgres.start(), postgres.new_installation())
    cleanup.callback(installation.stop)
    web, conversation = installation.web(), Conversation(installation)
    installation.worker()
    tab = conversation.tab(web).say()
    conversation.tab(installation.web())
    conversation.check(web)

    with filled(disk):
        assert talk_until_refused(conversation, web) == (503, "unavailable")
    assert any("No space left on device" in (cause or "") for cause in causes(web))

    # PostgreSQL shuts down if it is its write-ahead log that can't grow.
    if postgres.process.poll() is not None:
        postgres.start()
    eventually(lambda: web.get("/healthz").is_success)
    tab.say()
    conversation.check(web)
