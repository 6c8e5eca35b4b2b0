import pytest

from downslope.tables import files


@pytest.fixture
def large(monkeypatch):
    """Send even a small file the way that large ones go."""
    monkeypatch.setattr(files, "_LARGE_BYTES", 0)


@pytest.fixture(params=["small", "large"])
def either_size(request):
    if request.param == "large":
        request.getfixturevalue("large")
