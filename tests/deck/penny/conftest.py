import pytest

from tests.support.deck import eventually


@pytest.fixture
def hung_up(deck):
    """A summary or an embedding that came late would call the next test's stand-ins."""
    yield
    still_open = "SELECT FROM sessions WHERE sherpa_id = 'penny' AND ended_at IS NULL"
    eventually(lambda: not deck.sql(still_open))
