import os

import pytest
from hypothesis import HealthCheck, settings

# Seeded and quick by default. EXAMPLES=2000 searches harder, from fresh seeds.
examples = os.environ.get("EXAMPLES")
settings.register_profile(
    "project",
    derandomize=examples is None,
    max_examples=int(examples or 60),
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("project")


@pytest.fixture(params=["embedded", "mosquitto"])
def rig(request, tmp_path, monkeypatch):
    from live_rig import Rig

    monkeypatch.chdir(tmp_path)
    with Rig(request.param == "mosquitto") as made:
        yield made
