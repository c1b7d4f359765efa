"""What a test needs from the machine, and what happens when it is missing."""

import os
import shutil
from functools import cache
from pathlib import Path

import pytest

from inference.embedding import DEFAULT_MODEL, Embedder, EmbeddingUnavailable

ROOT = Path(__file__).resolve().parents[2]


def missing(reason):
    """Skip with the reason. CI installs everything, so there it is a failure."""
    if os.environ.get("CI"):
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


def program(*names, install):
    for name in names:
        if path := shutil.which(name):
            return path
    return missing(f"{names[0]} isn't installed: {install}")


def public_data(relative):
    """Other people's files are kept beside the checkout, not in it."""
    path = ROOT.parent / "shared" / relative
    if not path.exists():
        pytest.skip(f"../shared/{relative} is absent: its licence keeps it out of the project")
    return path


@cache
def _default_embedder():
    try:
        return Embedder(DEFAULT_MODEL)
    except EmbeddingUnavailable:
        return None


@pytest.fixture
def embedder():
    return _default_embedder() or missing(f"{DEFAULT_MODEL} couldn't be downloaded")
