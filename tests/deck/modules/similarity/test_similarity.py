"""SIMILARITY, through a daemon."""

import pytest

from tests.deck.modules.text_requests import ask, code, data
from tests.support.deck import embedding


def test_similarity_of_texts_and_of_their_vectors(local_deck, user):
    texts = ["The dog sleeps", "Taxes rose again", "El perro duerme"]
    found = data(user, "SIMILARITY", texts)
    assert found["scores"][0] < 0.3 < 0.8 < found["score"] == found["scores"][found["best"]]
    vectors = user.execute(embedding(texts[1:]))["result"]["data"]
    mixed = data(user, "SIMILARITY", {"candidates": vectors, "query": texts[0]})
    assert mixed["scores"] == pytest.approx(found["scores"], abs=0.02)


def test_similarity_refuses_two_spaces(deck, user):
    def vector(space, *values):
        return {"space": space, "embedding": values}

    assert data(user, "SIMILARITY", [vector("a", 3, 4), vector("a", 1e300, 0)])["score"] == 0.6
    for other in (vector("b", 3, 4), vector("a", 3, 4, 5), [3, 4]):
        assert code(user, "SIMILARITY", [vector("a", 3, 4), other]) == "SPACE_MISMATCH"
    for content in ([[0, 0], [1, 1]], ["alone"], ["text", [1, 2]], [None, "a"]):
        assert code(user, "SIMILARITY", content) == "INVALID_REQUEST"


def test_similarity_uses_another_model_only_when_asked(deck, user, pod, api):
    pod.stop()
    user.execute(ask("SIMILARITY", "a\nb"), 503)
    chain = {"fallback_chain": ["SIMILARITY_LOCAL", "SIMILARITY_OPENAI"]}
    for blocks in ({"routing": chain}, {"deployment": {"mode": "EXTERNAL"}}):
        found = data(user, "SIMILARITY", "same\nsame", **blocks)
        assert (found["score"], found["space"]) == (1, "openai/text-embedding-3-small")
