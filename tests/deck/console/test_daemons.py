"""The console through the lives of daemons."""

import subprocess
import sys
import time

import httpx
import pytest

from tests.deck.console.support import SENTENCE, Session
from tests.support.deck import Deck, eventually, new_deck, running_deck
from tests.support.ledgers import hashing

pytestmark = pytest.mark.slow


def test_sessions_and_figures_hold_across_decks_and_a_crash():
    balanced = {"X-Forwarded-For": "127.0.0.1"}
    with (
        running_deck({}) as first,
        Session(first.url, first.owner.token, headers=balanced) as session,
    ):
        first.owner.execute(hashing("counted by the first"))
        assert session.text("/console/overview", "totals").startswith("Requests 1 ")
        second = Deck(first.home.folder, {"DECK_DATABASE_URL": first.database_url})
        second.start()
        try:
            theirs = f"{second.url}{session.root}/console/overview"
            assert session.text(theirs, "totals").startswith("Requests 1 ")
            second.owner.execute(hashing("left in the queue"))
        finally:
            second.kill()
        assert session.text("/console/overview", "totals").startswith("Requests 2 ")

        first.owner.post("/v1/keys/rotate").raise_for_status()
        assert session.is_signed_in
        first.owner.post("/v1/keys/rotate", params={"new_token": True}).raise_for_status()
        assert not session.is_signed_in


def test_a_background_daemon_stays_while_a_page_asks_and_then_leaves():
    program = (
        "import deck.daemon as d; d.IDLE_EXIT_S = 6; d.run(d.Listening(port={}), background=True)"
    )
    with new_deck() as deck:
        deck.process = subprocess.Popen(
            [sys.executable, "-c", program.format(deck.port)], env=deck.env
        )
        eventually(deck.home.daemon)
        with Session(deck.url, deck.owner.token) as session:
            for _ in range(15):
                time.sleep(1)
                assert session.is_signed_in
            eventually(lambda: deck.process.poll() == 0)
            with pytest.raises(httpx.TransportError):
                session.get("/")


def test_the_first_file_says_that_it_waits_for_its_model():
    with running_deck({}) as deck, Session(deck.url, deck.owner.token) as session:
        deck.owner.post(
            "/memories/files", params={"name": "a.ogg"}, content=SENTENCE.path.read_bytes()
        )
        eventually(lambda: "A model is being made ready" in session.text("/"))
        eventually(lambda: "train arrives" in session.text("/"))
        assert "A model" not in session.text("/")
