"""The product's settings, on throw-away databases, whatever the developer's own are."""

import atexit
import os
import shutil
import tempfile
from unittest import mock

from tests.support.size import new_databases

# Containers often set it. Each server that a test starts would compile every library anew.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

_folder = tempfile.mkdtemp(prefix="tsuzuki-tests-")
atexit.register(shutil.rmtree, _folder, ignore_errors=True)
_OURS = ("TSUZUKI_", "DATABASE_URL", "KEY_DATABASE_URL", "REDIS_URL")
for _name in [name for name in os.environ if name.startswith(_OURS)]:
    del os.environ[_name]
os.environ.update(new_databases(), TSUZUKI_DATA_DIR=_folder)

with mock.patch("tsuzuki.environment.load_env_file"):
    from tsuzuki.settings import *  # noqa: F403

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
LOGGING = {"level": "WARNING"}
