import pytest

from tests.deck.console.support import Session


@pytest.fixture
def session(deck, user):
    with Session(deck.url, user.token) as session:
        yield session


@pytest.fixture
def owner(deck):
    with Session(deck.url, deck.owner.token) as session:
        yield session
