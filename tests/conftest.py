import os
import shutil

import pytest
from images import temporary_podman
from machine import Machine, scratch


def pytest_addoption(parser):
    parser.addoption("--image", action="store_true", help="run every jar in a container")
    parser.addoption("--full", action="store_true", help="run tests/stress at its stated sizes")


def pytest_configure(config):
    if "BELLJAR" not in os.environ:
        raise pytest.UsageError("run the suite through scripts/isolated; see docs/development.md")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--full"):
        Machine.patience = 3600
        for item in items:
            item.add_marker(pytest.mark.timeout(Machine.patience))
    if config.getoption("--image"):
        for item in items:
            for mark in item.iter_markers("native"):
                item.add_marker(pytest.mark.skip(f"only in a native jar: {mark.args[0]}"))


@pytest.fixture(scope="session")
def podman():
    yield from temporary_podman()


@pytest.fixture
def machine(request):
    machine = Machine(scratch())
    if request.config.getoption("--image"):
        request.getfixturevalue("podman").adopt(machine)
    yield machine
    shutil.rmtree(machine.root, ignore_errors=True)


@pytest.fixture
def engine_apart(machine, request):
    """With an image, Podman is only a client, which works in a test's own user namespace too."""
    if machine.back_end:
        with request.getfixturevalue("podman").service() as variables:
            machine.env |= variables
            yield
    else:
        yield
