import gc
import os

from hypothesis import HealthCheck, settings

# Seeded, and free of deadlines, so that a busy machine cannot fail a test.
settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.register_profile("thorough", settings.get_profile("quick"), max_examples=1000)
settings.load_profile("quick")

os.environ["MINIGRAD_CACHE"] = ""  # No test reads or fills the user's cache of machine code.


def pytest_collection_finish():
    """Spare each later garbage collection the many objects of PyTorch and the other imports."""
    gc.collect()
    gc.freeze()
