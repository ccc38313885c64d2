import pytest
from hypothesis import settings

import fastcritic

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True, scope="session")
def _with_a_new_cache_of_sumos_runs(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FASTCRITIC_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """Seeds 10 to 12 after the default training on Mountain Car."""
    out = tmp_path_factory.mktemp("trained") / "run.h5"
    with fastcritic.train("mountain-car", seed=10, seeds=3, out=out) as run:
        yield run
