import os
import shutil
import tempfile
from pathlib import Path

import pytest
from machine import Machine


def pytest_configure(config):
    if "BELLJAR" not in os.environ:
        raise pytest.UsageError("run the suite through scripts/isolated; see docs/development.md")


@pytest.fixture
def machine():
    # Not under /tmp, which the jar replaces and the guard treats as disposable.
    root = Path(tempfile.mkdtemp(prefix="belljar-test-", dir="/var/tmp"))
    yield Machine(root)
    shutil.rmtree(root, ignore_errors=True)
