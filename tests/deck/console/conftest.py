from contextlib import ExitStack

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.deck.console.support import SENTENCE, Session, chromium
from tests.support import audio

PATIENCE_MS = 120_000

expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture
def session(deck, user):
    with Session(deck.url, user.token) as session:
        yield session


@pytest.fixture
def owner(deck):
    with Session(deck.url, deck.owner.token) as session:
        yield session


# Not for the whole session: while Playwright runs, its event loop keeps async tests from starting.
@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    microphone = tmp_path_factory.mktemp("microphone") / "sentence.wav"
    microphone.write_bytes(audio.wav(np.append(audio.silence(1), audio.samples(SENTENCE.path))))
    with chromium(microphone) as browser:
        yield browser


@pytest.fixture
def open_page(browser, shared_deck):
    """Signs in, and opens `path`. Settings are a Playwright context's, such as `locale`.

    An error in a page's log, such as a CSP violation, fails the test. A refused request does not.
    """
    faults = []

    def note(message):
        is_refusal = "Failed to load resource" in message.text
        if message.type == "error" and (not is_refusal or "/static/" in message.location["url"]):
            faults.append(message.text)

    def signed_in(token, path="/", **settings):
        context = stack.enter_context(browser.new_context(base_url=shared_deck.url, **settings))
        context.set_default_timeout(PATIENCE_MS)
        page = context.new_page()
        page.on("console", note)
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda sent: shared_deck.url in sent.url or faults.append(sent))
        reply = context.request.post("/console/sign-in", form={"token": token}, max_redirects=0)
        page.goto(reply.headers["location"].removesuffix("/") + path)
        return page

    with ExitStack() as stack:
        yield signed_in
    assert not faults


@pytest.fixture
def page(open_page, user):
    return open_page(user.token)
