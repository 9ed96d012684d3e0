import pytest


@pytest.fixture
def size(request):
    """Picks between a size for every run and the one that docs/guarantees.md states."""
    return lambda quick, full: full if request.config.getoption("--full") else quick
