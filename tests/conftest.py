import gc
import os

import pytest
from hypothesis import settings

from tests.support.deck import running_deck
from tests.support.fakes import FakeProvider, FakeRunPod

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# The tests start hundreds of processes, which take twice as long without cached bytecode.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
# Left alone, the libraries' idle threads spin on the cores that other tests need.
os.environ.update(OPENBLAS_NUM_THREADS="1", GOMP_SPINCOUNT="1000")
# Imports make millions of objects that stay, and each full collection would walk them all.
gc.disable()


def pytest_collection_finish():
    gc.freeze()
    gc.enable()


@pytest.fixture
def pod():
    with FakeRunPod() as fake:
        yield fake


@pytest.fixture
def api():
    with FakeProvider() as fake:
        yield fake


@pytest.fixture(scope="session")
def shared_deck():
    with running_deck({"replay": True}) as deck:
        yield deck


@pytest.fixture
def deck(shared_deck, pod, api):
    """The session's daemon, with `pod` as its worker and `api` as every provider."""
    shared_deck.drop_chores()
    shared_deck.point_at(pod.url, api.url)
    return shared_deck


@pytest.fixture
def local_deck(shared_deck, api):
    """The session's daemon, with its real local worker and no keys."""
    shared_deck.drop_chores()
    shared_deck.point_at("local", api.url)
    shared_deck.home.vault.unlink()
    return shared_deck


@pytest.fixture
def user(shared_deck):
    """A new user, with no traces, spending or stored answers."""
    with shared_deck.add_user() as user:
        yield user
