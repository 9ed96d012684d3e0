import os
import shutil

import pytest
from machine import scratch
from monitoring import ACCOUNTS, User


@pytest.fixture
def users():
    """Makes a scratch user each time it is called."""
    if os.geteuid() != 0 or not ACCOUNTS.exists():
        why = "the host monitor's tests need `sudo scripts/isolated --root`"
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(why)
    root = scratch()
    root.chmod(0o755)
    yield lambda name: User(root / name)
    shutil.rmtree(root, ignore_errors=True)


@pytest.fixture
def user(users):
    return users("first")
