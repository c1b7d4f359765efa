"""What this process counts, for Prometheus. No label names a site or a customer."""

from prometheus_client import Counter, Gauge, Histogram

_SECONDS = (0.025, 0.05, 0.1, 0.25, 0.5, 1, 2, 4, 8, 15, 30, 60, 120)

TURN_SECONDS = Histogram(
    "tsuzuki_turn_seconds",
    "From a turn's acceptance to its end.",
    ["outcome"],
    buckets=_SECONDS,
)
FIRST_TEXT_SECONDS = Histogram(
    "tsuzuki_first_text_seconds",
    "From a turn's acceptance to the first text of its reply.",
    buckets=_SECONDS,
)
TURNS_RUNNING = Gauge("tsuzuki_turns_running", "Turns that count against TSUZUKI_MAX_TURNS.")
BUSY = Counter("tsuzuki_busy", "Work that was refused as busy.", ["work"])
SOCKETS = Gauge("tsuzuki_sockets", "Open widget sockets.")
