import pytest

from tests.dask.clusters import started


@pytest.fixture(scope="module")
def shared_client():
    """Its scheduler runs in this process, and must be gone before other tests count allocations."""
    with started(3) as client:
        yield client


@pytest.fixture
def client(shared_client):
    """Three workers of one thread. A nanny replaces any that an earlier test killed."""
    shared_client.wait_for_workers(3, timeout=120)
    with shared_client.as_current():
        yield shared_client
