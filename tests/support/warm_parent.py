"""Imports the product once, then forks a `tsuzuki COMMAND` for each line that it is sent.

A start takes seconds, nearly all of it imports, and the fault tests make a hundred.
"""

import gc
import importlib
import json
import os
import secrets
import sys
import traceback

import django
from django.conf import settings
from django.db import connections

# Not the modules of `tsuzuki` that read settings as they are imported.
_MODULES = [
    "celery.app.amqp",
    "celery.worker.consumer",
    "channels.routing",
    "chat.widget.consumer",
    "django.db.backends.postgresql.base",
    "django.db.migrations.executor",
    "kombu.transport.redis",
    "psycopg_pool",
    "redis.asyncio",
    "servestatic",
    "tsuzuki.urls",
    "uvicorn.protocols.websockets.auto",
]


def warm_up():
    django.setup()
    for name in _MODULES:
        importlib.import_module(name)
    from inference.engines import ModelChoice, engine_for

    engine_for(ModelChoice("compatible:unused", "http://127.0.0.1/v1"), None)
    gc.freeze()


def become(arguments, environment, folder, log):
    from chat import broadcasts
    from tests.support import fuse
    from tsuzuki import cli

    os.chdir(folder)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    for stream in (1, 2):
        os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND), stream)
    os.environ.clear()
    os.environ.update(environment)
    os.makedirs(environment["TSUZUKI_DATA_DIR"], exist_ok=True)  # noqa: PTH103

    # What a process of its own would have worked out for itself.
    del sys.modules["tsuzuki.settings"]
    for name, value in vars(importlib.import_module("tsuzuki.settings")).items():
        if name.isupper():
            setattr(settings, name, value)
    connections.__init__()
    del connections.settings
    broadcasts._PROCESS = secrets.token_hex(8)

    fuse.install()
    sys.argv = ["tsuzuki", *arguments]
    cli.main()


def fork(request):
    if pid := os.fork():
        return pid
    status = 1
    try:
        become(**request)
        status = 0
    except BaseException:
        traceback.print_exc()
    finally:
        sys.stdout.flush()
        os._exit(status)


def exit_code(pid):
    ended, status = os.waitpid(pid, os.WNOHANG)
    return os.waitstatus_to_exitcode(status) if ended else None


if __name__ == "__main__":
    warm_up()
    for request in map(json.loads, sys.stdin):
        answer = exit_code(request) if isinstance(request, int) else fork(request)
        print(json.dumps(answer), flush=True)
