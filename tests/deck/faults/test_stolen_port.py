"""Whoever takes the port of a daemon that has gone is given nothing that still works."""

import httpx
import pytest
from aiohttp import web

from contract.errors import Unreachable
from deck.client import Client
from tests.deck.console.support import Session, chromium
from tests.support.deck import eventually
from tests.support.fake_server import FakeServer


class Stranger(FakeServer):
    def __init__(self, port):
        super().__init__()
        self.port = port

    async def answer(self, call, request):
        return web.Response(text="<title>Sign in</title>", content_type="text/html")


def test_a_client_and_its_watcher_send_nothing_there(deck, pod, monkeypatch):
    for name, value in deck.env.items():
        monkeypatch.setenv(name, value)
    pod.delay_s, reports = 2, []
    with Client() as client, Client(deck.url, deck.owner.token) as by_address:
        deck.stop()
        try:
            with Stranger(deck.port) as stranger:
                client.embed("hola", watch=reports.extend)
                with pytest.raises(Unreachable, match="no longer running"):
                    by_address.embed("hola")
        finally:
            deck.cli("stop")
            deck.start()
        assert by_address.traces()
    assert reports
    assert stranger.calls == []


def test_a_cookie_and_a_link_end_with_their_daemon(deck):
    link = deck.owner.post("/console/links").json()["url"]
    with Session(deck.url, deck.owner.token) as old:
        deck.kill()
        deck.start()
        assert not old.is_signed_in
        as_proxy = old.get("/console/presence", headers={"X-Forwarded-For": "127.0.0.1"})
        assert as_proxy.status_code == 303
    assert httpx.get(link, trust_env=False).status_code == 401
    # A browser sends a cookie to every port, so the old tab's path must not get the new one.
    with Session(deck.url, deck.owner.token) as new:
        assert new.root != old.root


def test_an_open_tab_shows_no_page_of_theirs_and_a_bookmark_lasts(deck):
    def sign_in(page):
        page.goto(deck.owner.post("/console/links").json()["url"])
        page.wait_for_load_state("networkidle")

    with chromium() as browser:
        page = browser.new_page()
        sign_in(page)
        bookmark = f"{page.url}console/traces?tier=NONE"
        page.goto(bookmark)  # A page that refreshes itself.
        deck.stop()
        try:
            with Stranger(deck.port) as stranger:
                eventually(lambda: page.wait_for_timeout(100) or len(stranger.calls) > 1)
                assert page.locator("#absent").is_visible()
        finally:
            deck.start()
        sign_in(page)
        wanted = f"{page.url}console/traces?tier=NONE"
        page.goto(bookmark, wait_until="commit")
        page.wait_for_url(wanted)
