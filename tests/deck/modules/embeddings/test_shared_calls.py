"""Requests that share a call to the local worker, through a real daemon."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.support.deck import embedding, running_deck

HERE = Path(__file__).parent
ENV = {"PYTHONPATH": os.pathsep.join(map(str, [HERE / "site", HERE.parents[3]]))}


def test_a_text_that_breaks_the_engine_fails_alone_and_counts_once():
    with running_deck({"breaker": {"failures": 2}}, ENV) as deck, ThreadPoolExecutor(9) as pool:

        def send(text):
            return deck.owner.post("/v1/execute", json=embedding(text)).status_code

        def breaker():
            return deck.owner.post("/v1/route", json=embedding("a")).json()["attempts"][0][
                "breaker"
            ]

        assert send("Loads the model") == 200
        # The others gather behind the first. The bad one ends last, so no success clears its count.
        first = pool.submit(send, "slow")
        time.sleep(0.2)
        statuses = list(pool.map(send, ["slow poison", *(f"Text {n}" for n in range(7))]))
        assert (first.result(), statuses) == (200, [502] + [200] * 7)
        assert breaker() == "closed"
        assert [send("poison"), send("poison")] == [502, 502]
        assert breaker() == "open"
