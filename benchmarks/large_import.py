"""The peak memory of `import_conversations` on a large export.

    python -m benchmarks.large_import [MEGABYTES]

The export is made up, in ChatGPT's shape: one array on one line, where the words that people read
stand among ids, metadata, search results and abandoned branches.
"""

import json
import os
import random
import resource
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path
from typing import Any

_SENTENCE = "the lamp order of week café 配送 arrives in 14 days, and a refund 😀 follows it."
_random = random.Random(0)
_PROSE = " ".join(_random.choices(_SENTENCE.split(), k=200_000))


def _text(characters: int) -> str:
    start = _random.randrange(len(_PROSE) // 2)
    return _PROSE[start : start + 10 + int(_random.expovariate(1 / characters))]


def _id() -> str:
    return str(uuid.UUID(int=_random.getrandbits(128)))


def _conversation(turns: int) -> dict[str, Any]:
    last = _id()
    mapping: dict[str, Any] = {last: {"id": last, "message": None, "parent": None}}

    def add(parent: str, role: str, characters: int, results: int = 0) -> str:
        found = [
            {"url": f"https://example.com/{_id()}", "title": _text(50), "snippet": _text(250)}
            for _ in range(results)
        ]
        message = {
            "id": (node := _id()),
            "author": {"role": role, "name": None, "metadata": {}},
            "create_time": 1.7e9 + len(mapping),
            "content": {"content_type": "text", "parts": [_text(characters)]},
            "status": "finished_successfully",
            "metadata": {"request_id": _id(), "parent_id": parent, "search_results": found},
            "recipient": "all",
        }
        mapping[node] = {"id": node, "message": message, "parent": parent}
        return node

    for _ in range(turns):
        last = add(last, "user", 250)
        if _random.random() < 0.1:
            add(last, "assistant", 1800)
        if _random.random() < 0.25:
            last = add(last, "tool", 3000, results=20)
        last = add(last, "assistant", 1800)
    return {"id": _id(), "title": _text(20), "mapping": mapping, "current_node": last}


def _write_export(path: Path, size: int) -> None:
    with path.open("w") as file:
        # A very long one first, since the longest decides the memory.
        file.write("[" + json.dumps(_conversation(1500)))
        while file.tell() < size:
            file.write(", " + json.dumps(_conversation(1 + int(_random.expovariate(1 / 8)))))
        file.write("]")


def main(megabytes: int = 1024) -> None:
    with tempfile.TemporaryDirectory(prefix="tsuzuki-benchmark-") as folder:
        export = Path(folder, "conversations.json")
        _write_export(export, megabytes * 2**20)
        os.environ["TSUZUKI_DATA_DIR"] = str(Path(folder, "data"))
        manage = [sys.executable, str(Path(__file__).parents[1] / "manage.py")]
        subprocess.run([*manage, "create_site", "Benchmark"], check=True, capture_output=True)
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run([*manage, "import_conversations", export, "--customer", "ada"], check=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
        peak = after.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
        print(f"{megabytes:,} MB: {peak:.0f} MB of memory at the peak, {seconds:.0f} s of CPU")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
