"""Celery, and the worker thread that runs it inside the server at the embedded size."""

import threading

from celery import Celery
from celery.worker import state

SWEEP_SECONDS = 2
_WORKER_THREADS = 4

app = Celery("tsuzuki", broker="memory://", include=["memory.tasks", "chat.tasks"])
app.conf.update(
    # The default would add a second to every task.
    broker_transport_options={"polling_interval": 0.05},
    task_ignore_result=True,
    worker_enable_remote_control=False,
    # With a limit, this transport waits two seconds before it fetches past it.
    worker_prefetch_multiplier=0,
)
app.set_default()


class EmbeddedWorker:
    def __init__(self) -> None:
        self._stopping = threading.Event()
        self._worker = threading.Thread(target=self._work, name="upkeep", daemon=True)
        self._clock = threading.Thread(target=self._sweep, name="sweeps", daemon=True)

    def start(self) -> None:
        state.should_stop = None
        self._worker.start()
        self._clock.start()

    def stop(self, seconds: float) -> bool:
        """Say whether it ended in time. What is cut off is still due, and is found by a sweep."""
        self._stopping.set()
        # Celery has no public way to stop a worker from another thread.
        state.should_stop = 0
        self._worker.join(seconds)
        return not self._worker.is_alive()

    def _work(self) -> None:
        app.WorkController(
            pool_cls="threads",
            concurrency=_WORKER_THREADS,
            without_heartbeat=True,
            without_mingle=True,
            without_gossip=True,
        ).start()

    def _sweep(self) -> None:
        """Run here, so that a sweep neither waits behind slow tasks nor overlaps the last."""
        app.loader.import_default_modules()
        while True:
            app.tasks["sweep_memory"].apply()
            app.tasks["sweep_chat"].apply()
            # A worker that is behind has enough to do, and more hints would only pile up.
            if len(state.reserved_requests) < _WORKER_THREADS:
                app.tasks["sweep_upkeep"].apply()
            if self._stopping.wait(SWEEP_SECONDS):
                return
