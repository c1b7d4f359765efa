"""Django's PostgreSQL backend, with a pool that is sound again as soon as the server is."""

from typing import Any

import psycopg
from django.db.backends.postgresql import base


class DatabaseWrapper(base.DatabaseWrapper):
    pool: Any

    def get_new_connection(self, conn_params: dict[str, Any]) -> Any:
        connection, pool = super().get_new_connection(conn_params), self.pool
        if pool is None:
            return connection
        try:
            pool.check_connection(connection)
        except psycopg.OperationalError:
            # After a restart all are dead. The pool's own check would pause for seconds at each.
            pool.putconn(connection)
            pool.check()
            return super().get_new_connection(conn_params)
        return connection
