import signal

import pytest
from hypothesis import HealthCheck, settings

from dtree.engine import simd

settings.register_profile(
    "quick", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
# For a long search: pytest --hypothesis-profile thorough
settings.register_profile("thorough", settings.get_profile("quick"), derandomize=False, max_examples=3000)
settings.load_profile("quick")

# A background job starts with Ctrl-C ignored, and the tests of it would then never end.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(params=simd.AVAILABLE)
def instruction_set(request):
    """Runs a test once on each instruction set that this CPU has."""
    before = simd.active()
    simd.use(request.param)
    yield request.param
    simd.use(before)
