import pytest

from tests.deck.modules.image_gen.pictures import KEYS, factory, square


@pytest.fixture
def studio(deck, pod):
    """The daemon, with a worker that draws and all three providers behind it."""
    pod.results["IMAGE_GEN"] = square
    factory(deck, external={"providers_allowed": ["replicate", "stability", "openai"]})
    for name, key in KEYS.items():
        deck.vault.set(name, key)
    return deck
