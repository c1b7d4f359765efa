"""A real llama-server on loopback, with a tiny model whose answers are nonsense."""

import os
import socket
import subprocess
import time
from pathlib import Path

import httpx2
import pytest

from tests.support.needs import missing

_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tsuzuki-ci"
_SERVER = _CACHE / "llama/bin/llama-server"
_MODEL = _CACHE / "SmolLM2-135M-Instruct.gguf"


@pytest.fixture(scope="module")
def llama_url():
    if not (_SERVER.exists() and _MODEL.exists()):
        missing("llama-server or its model isn't installed: run .ci/install-llama")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = f"--host 127.0.0.1 --port {port} --ctx-size 4096 --parallel 1 --threads 1"
    # So small a model rambles. Stop words keep its prose and its JSON short.
    sampling = "--temp 0 --repeat-penalty 1.2 --reverse-prompt . --reverse-prompt ]"
    command = [_SERVER, "--model", _MODEL, *options.split(), *sampling.split()]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        _wait_until_ready(process, f"http://127.0.0.1:{port}/health")
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        process.kill()
        process.wait()


def _wait_until_ready(process, url):
    deadline = time.monotonic() + 120
    while process.poll() is None and time.monotonic() < deadline:
        try:
            if httpx2.get(url, trust_env=False).status_code == 200:
                return
        except httpx2.TransportError:
            pass
        time.sleep(0.1)
    pytest.fail(f"llama-server didn't start. To see why, run: {' '.join(map(str, process.args))}")
