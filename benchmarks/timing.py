"""CPU times that can be compared with each other."""

import time
from collections.abc import Callable, Sequence
from statistics import median


def median_milliseconds(
    calls: dict[str, Callable[[str], object]], questions: Sequence[str]
) -> dict[str, float]:
    """The calls take turns on each question, so that a busy machine slows them all alike."""
    seconds: dict[str, list[float]] = {name: [] for name in calls}
    for question in questions:
        for name, call in calls.items():
            started = time.process_time()
            call(question)
            seconds[name].append(time.process_time() - started)
    return {name: 1000 * median(each) for name, each in seconds.items()}
