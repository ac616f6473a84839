import sys

import cloudpickle
import lab as lab_module
import pytest

import berth as yr

# A worker cannot import pytest's rewritten modules.
cloudpickle.register_pickle_by_value(lab_module)


@pytest.fixture(scope="session")
def running_lab(tmp_path_factory):
    lab = lab_module.Lab(tmp_path_factory.mktemp("lab"))
    yield lab
    lab.close()


@pytest.fixture
def lab(running_lab, request):
    cloudpickle.register_pickle_by_value(sys.modules[request.module.__name__])
    yield running_lab
    yr.finalize()
    running_lab.reset()


@pytest.fixture
def start(lab, monkeypatch):
    """Gives a function that makes this process a program, with some settings."""
    monkeypatch.setenv("BERTH_ADDR", lab.address)
    monkeypatch.setenv("BERTH_TOKEN", lab.token)
    return lambda **settings: yr.init(yr.Config(**settings))


@pytest.fixture
def program(start):
    start()
