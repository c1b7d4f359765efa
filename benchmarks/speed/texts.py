"""What the speed benchmarks say and know, from the COVID FAQ and LoCoMo."""

import csv
from itertools import cycle
from pathlib import Path

from benchmarks.locomo import Speaker, read_speakers


def speakers(data: Path) -> list[Speaker]:
    return read_speakers(next((data / "locomo").glob("*.json")))


def messages(data: Path, count: int) -> list[str]:
    """Three questions that the knowledge answers, then one piece of news that may hold facts."""
    with (data / "covid-faq/eval_question_similarity_en.csv").open(encoding="utf-8") as file:
        asked = cycle([row["question_2"] for row in csv.DictReader(file) if row["similar"] == "1"])
    told = cycle(said.text for each in reversed(speakers(data)) for said in each.said.values())
    return [next(asked if number % 4 < 3 else told) for number in range(count)]
