import pytest

from tests.support.deck import running_deck
from tests.support.ledgers import rounds_held


@pytest.fixture(scope="module")
def shared_deck():
    """The rules learn from the whole ledger, so these tests have one of their own."""
    with running_deck({"audit": {"reviews_per_hour": 0}}) as deck, rounds_held(deck):
        yield deck
