"""Which databases this run of the suite is on: `make test ON=postgresql` sets TESTS_ON."""

import os

_ON = os.environ.get("TESTS_ON") or "sqlite"
if _ON not in ("sqlite", "postgresql"):
    raise SystemExit(f"Tests run on sqlite or postgresql, and not on {_ON}.")

ON_POSTGRESQL = _ON == "postgresql"


def new_databases():
    """The settings of a new installation. SQLite needs none."""
    if not ON_POSTGRESQL:
        return {}
    from tests.support.services import shared_postgres

    return shared_postgres().new_installation()
