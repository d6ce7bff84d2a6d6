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
