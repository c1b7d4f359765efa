import json
import logging
import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import psycopg
import pytest

from tests.support.needs import ROOT
from tests.support.services import shared_postgres
from tsuzuki.logs import ContentFreeFormatter, Repeats

CANARY = "heliotrope"
_FAILING_PROGRAM = f"""
import logging, threading, warnings
from tsuzuki.logs import configure
configure({{"level": "INFO"}})
logging.getLogger("chat").info("Hello", extra={{"fields": {{"status": 200}}}})
logging.getLogger("uvicorn.error").error("Can't read %s", "{CANARY}")
logging.getLogger("celery.worker").error("Can't read {CANARY}")
warnings.warn("{CANARY}")
threading.Thread(target=int, args=["{CANARY}"]).start()
"""


def record_of(work, *arguments, at=1000.0):
    with pytest.raises(Exception) as raised:
        work(*arguments)
    failure = (raised.type, raised.value, raised.tb)
    record = logging.LogRecord("chat", logging.ERROR, "", 1, "It failed.", (), failure)
    record.created = at
    return record


def described(record):
    assert CANARY in logging.Formatter().format(record)
    for readable in (True, False):
        line = ContentFreeFormatter(readable).format(record)
        assert CANARY not in line
    return json.loads(line)["exceptions"][0]


def test_a_postgresql_error_about_a_row_gives_its_class_and_state_alone():
    twice = f"CREATE TEMP TABLE t (a text UNIQUE); INSERT INTO t VALUES ('{CANARY}'), ('{CANARY}')"
    for query, name, state in [
        (twice, "UniqueViolation", "23505"),
        (f"SELECT '{CANARY}'::int", "InvalidTextRepresentation", "22P02"),
    ]:
        error = described(record_of(shared_postgres().rows, query))
        assert (error["class"], error["sqlstate"]) == (f"psycopg.errors.{name}", state)


def test_a_postgresql_error_about_the_server_gives_its_cause():
    query = f"SET statement_timeout = 1; SELECT pg_sleep(5), '{CANARY}'"
    with psycopg.connect(shared_postgres().url()) as connection:
        line = ContentFreeFormatter().format(record_of(connection.execute, query))
        connection.rollback()
    assert ("statement timeout" in line, CANARY in line) == (True, False)


def test_the_systems_errors_give_their_cause_without_a_name_or_a_value():
    assert described(record_of(open, f"/{CANARY}/a"))["cause"] == "No such file or directory"
    with closing(sqlite3.connect(":memory:")) as database:
        query = f"SELECT CAST(x'{CANARY.encode().hex()}ff' AS TEXT)"
        assert "cause" not in described(record_of(lambda: database.execute(query).fetchall()))


def test_djangos_report_of_a_failed_request_says_so_without_its_path():
    record = record_of(int, "x")
    record.name, record.msg, record.args = "django.request", "%s: %s", ("Error", f"/{CANARY}")
    described(record)
    assert json.loads(ContentFreeFormatter().format(record))["message"] == "A request failed."


def test_the_same_error_passes_once_a_minute_with_a_count():
    repeats, records = Repeats(), [record_of(int, "x", at=1000 + 2 * n) for n in range(31)]
    assert [n for n, record in enumerate(records) if repeats.filter(record)] == [0, 30]
    assert json.loads(ContentFreeFormatter().format(records[-1]))["repeats"] == 29
    assert repeats.filter(record_of(divmod, 1, 0, at=1061))


def test_libraries_and_threads_log_json_too_and_a_terminal_gets_plain_lines():
    command = [sys.executable, "-c", _FAILING_PROGRAM]
    piped = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stderr
    entries = [json.loads(line) for line in piped.splitlines()]
    loggers = [entry["logger"] for entry in entries]
    assert loggers == ["chat", "uvicorn.error", "celery.worker", "tsuzuki.logs"]
    assert entries[-1]["exceptions"][0]["class"] == "builtins.ValueError"

    screen, terminal = os.openpty()
    subprocess.run(command, cwd=ROOT, stderr=terminal)
    shown = os.read(screen, 65_536).decode()
    os.close(screen), os.close(terminal)
    assert shown.splitlines()[0].endswith(" INFO Hello")
    assert CANARY not in piped + shown
