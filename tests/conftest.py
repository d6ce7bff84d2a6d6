import os

import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("tests.kit")
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("EXAMPLES", "60")),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
os.environ["DECLSCHED_TRACEBACK"] = "1"
os.environ.setdefault(
    "DECLSCHED_CROSS_CHECK", "1"
)  # each proof in the suite has to outlive a search for a witness
