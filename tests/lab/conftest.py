import pytest
from browser import chromium  # noqa: F401
from lab_user import serve


@pytest.fixture(scope="module")
def lab():
    with serve() as served:
        yield served
