import pytest

from tests.deck.sherpa.support import Person
from tests.support.deck import running_deck


@pytest.fixture
def ana(deck):
    with Person.of(deck) as person:
        yield person


@pytest.fixture
def ben(deck):
    with Person.of(deck) as person:
        yield person


@pytest.fixture
def lone_deck(pod, api):
    """For tests that change the embedding model or stop it, which would hold up all others."""
    with running_deck({"replay": True}) as deck:
        deck.point_at(pod.url, api.url)
        yield deck
