import pytest

from tests.support.deck import running_deck


@pytest.fixture(scope="module")
def shared_deck():
    """One for each file, since these tests stop it and break its database."""
    with running_deck({}) as deck:
        yield deck
