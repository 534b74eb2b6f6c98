from importlib.util import find_spec

import pytest

from mifi.core.plugins import load_plugins
from tests.support.plugins import DOCKING, RELAY, WORKSHOP


@pytest.fixture(autouse=True)
def plugins(monkeypatch):
    multi_agent = [RELAY, "mpe2"] if find_spec("mpe2") else []
    monkeypatch.setenv("MIFI_PLUGINS", ", ".join([DOCKING, WORKSHOP, *multi_agent]))
    load_plugins()
