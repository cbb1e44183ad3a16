import gc

import pytest
from hypothesis import HealthCheck, settings

import explorer
from benchmarks import models

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
# The traces below hold millions of objects, which each full collection would visit.
gc.set_threshold(20_000)


@pytest.fixture(scope="session")
def decoder():
    return explorer.trace(models.load("decoder12"), target="cuda")


@pytest.fixture(scope="session")
def attention():
    return explorer.trace("example:attention", target="cuda")


@pytest.fixture(scope="session")
def minilm_path():
    return models.download("minilm")


@pytest.fixture(scope="session")
def minilm(minilm_path):
    return explorer.trace(minilm_path, target="cuda")
