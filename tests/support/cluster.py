"""The product scaled out: web processes and workers on PostgreSQL and Redis."""

import pytest

from tests.support.server import Server
from tests.support.services import Redis, shared_postgres


class Cluster:
    """Each process has a folder of its own, as on separate machines."""

    def __init__(self, folder, postgres=None, **environment):
        self.folder, self.postgres, self.redis = folder, postgres or shared_postgres(), Redis()
        self.environment = {
            **self.postgres.new_installation(),
            "REDIS_URL": self.redis.start().url,
            **environment,
        }
        self.processes = []

    def new_process(self, **options):
        """Not started yet: `start` makes it a web process, and `start_worker` a worker."""
        (folder := self.folder / f"process-{len(self.processes)}").mkdir()
        self.processes.append(Server(folder, **self.environment | options))
        return self.processes[-1]

    def stop(self):
        for process in self.processes:
            process.stop(kill=True)
        self.redis.remove()


@pytest.fixture
def new_cluster(tmp_path_factory):
    made = []

    def make(**options):
        made.append(Cluster(tmp_path_factory.mktemp("cluster"), **options))
        return made[-1]

    yield make
    for each in made:
        each.stop()
