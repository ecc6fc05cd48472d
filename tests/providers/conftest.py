from datetime import date

import pytest

from contract import providers
from providers.commercial import LiteLlmTransport
from providers.runpod import RunPodTransport


@pytest.fixture
async def runpod():
    transport = RunPodTransport()
    yield transport
    await transport.close()


@pytest.fixture
async def commercial():
    transport = LiteLlmTransport()
    yield transport
    await transport.close()


@pytest.fixture(autouse=True)
def _whatever_the_date(monkeypatch):
    monkeypatch.setattr(providers, "_today", lambda: date(2027, 1, 1))
