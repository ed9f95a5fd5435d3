from contextlib import closing

import pytest
from output_support import Broker, StandInLine

from palm_edge.runtime.sinks import network


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(network, "RETRY_S", 0.1)


@pytest.fixture
def broker(tmp_path):
    with closing(Broker(tmp_path)) as started:
        yield started


@pytest.fixture
def line(monkeypatch):
    return StandInLine(monkeypatch)
