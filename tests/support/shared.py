"""Test data that is not ours to commit, in a folder `shared` beside the repository."""

import os
from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[3] / "shared"


def shared_path(name):
    """It may be missing on a user's machine, but never in CI."""
    if not (SHARED / name).exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{SHARED / name} is missing")
    return SHARED / name
