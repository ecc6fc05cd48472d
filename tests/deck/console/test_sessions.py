"""Signing in and out, forged requests, and what one user can reach of another's."""

import json
import re
from uuid import uuid4

import httpx
import pytest
from lxml import html
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from deck.console import routes
from deck.console.cookies import cookie_name
from tests.deck.console.support import PAGES, Session
from tests.support import audio
from tests.support.batches import finished, submit
from tests.support.deck import embedding, speech
from tests.support.ledgers import hashing, post

CLIP = audio.wav(audio.speech(2)[0])
OPEN_TO_ALL = (
    "/console/messages.js",
    "/console/sign-in",
    "/console/links",
    "/console/static/",
    "/console/{path",
)


def every_route(method):
    """With a made-up id in each parameter."""
    modules = [each for each in vars(routes).values() if hasattr(each, "console_router")]
    paths = [
        each.path for module in modules for each in module.router.routes if method in each.methods
    ]
    private = [
        path.replace("{format_}", "txt") for path in paths if not path.startswith(OPEN_TO_ALL)
    ]
    assert len(private) > 10
    return [re.sub(r"{\w+}", str(uuid4()), path) for path in private]


@pytest.fixture
def anyone(deck):
    with httpx.Client(base_url=deck.url, trust_env=False) as client:
        yield client


def test_every_route_sends_a_stranger_to_sign_in(anyone):
    for method in ("GET", "POST"):
        for path in every_route(method):
            reply = anyone.request(method, path)
            assert reply.headers["location"].startswith("/console/sign-in"), path


def test_every_post_needs_the_sessions_own_csrf_token(session, owner):
    for path in every_route("POST"):
        for form in ({}, {"csrf": owner.csrf}, {"csrf": "ñ"}):
            assert session.post(path, data=form).status_code == 403, path
        assert session.post(path, params={"csrf": session.csrf}).status_code == 403, path
    assert session.is_signed_in


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "http://["}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Origin": "https://deck.example", "X-Forwarded-Host": "deck.example"}, 303),
        ({"Origin": "https://deck.example", "Host": "deck.example"}, 303),
        ({"Origin": "https://deck.example", "Sec-Fetch-Site": "same-origin"}, 303),
    ],
)
def test_forms_count_only_from_the_consoles_own_origin(anyone, session, user, headers, status):
    signing_in = anyone.post("/console/sign-in", data={"token": user.token}, headers=headers)
    searching = session.post(
        "/console/memories/search", data={"csrf": session.csrf}, headers=headers
    )
    assert (signing_in.status_code, searching.status_code) == (status, status)
    if status == 303:
        assert "Secure" in signing_in.headers["set-cookie"]


def test_the_link_of_deck_console_works_once_and_holds_no_token(deck, anyone, user):
    url = json.loads(deck.cli("console", "--json").stdout)["url"]
    assert deck.owner.token not in url
    signed_in = anyone.get(url)
    assert "HttpOnly" in signed_in.headers["set-cookie"]
    assert "<span>Owner</span>" in anyone.send(signed_in.next_request).text
    assert anyone.get(url).status_code == 401

    late = deck.owner.post("/console/links").json()["url"]
    (name,) = anyone.cookies
    as_cookie = {"Cookie": f"{name}={late.partition('code=')[2]}"}
    assert anyone.get(signed_in.headers["location"], headers=as_cookie).status_code == 303
    assert anyone.get("/console/sign-in", params={"code": anyone.cookies[name]}).status_code == 401
    deck.sql("UPDATE sign_ins SET expires_at = now() WHERE is_link")
    assert anyone.get(late).status_code == 401
    assert user.post("/console/links").status_code == 403


def test_deck_console_opens_a_browser_or_prints_the_link(deck, anyone, tmp_path, monkeypatch):
    for name in ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delitem(deck.env, name, raising=False)
    assert anyone.get(deck.cli("console").stdout.strip()).status_code == 303
    browser = tmp_path / "browser"
    browser.write_text(f'#!/bin/sh\nprintf %s "$1" > {tmp_path}/opened\n')
    browser.chmod(0o700)
    monkeypatch.setitem(deck.env, "BROWSER", str(browser))
    link = deck.cli("console").stdout.strip()
    page = deck.home.folder / "console.html"
    assert (tmp_path / "opened").read_text() == page.as_uri()
    assert page.stat().st_mode & 0o077 == 0
    assert f'url={link}"' in page.read_text()


@pytest.mark.parametrize(
    ("then", "goes_to"),
    [
        ("/console/traces?tier=EXTERNAL", "/console/traces?tier=EXTERNAL"),
        ("//elsewhere.example", "/"),
        ("/\\elsewhere.example", "/"),
        ("https://elsewhere.example/console/", "/"),
    ],
)
def test_signing_in_leads_only_to_the_console(anyone, user, session, then, goes_to):
    reply = anyone.post("/console/sign-in", data={"token": user.token, "then": then})
    assert reply.headers["location"] == session.root + goes_to


@pytest.mark.parametrize("ending", ["sign out", "expire", "replace", "revoke", "erase"])
def test_a_session_ends(deck, anyone, ending):
    email = f"{uuid4().hex}@example.com"
    with deck.add_user(email) as user, Session(deck.url, user.token) as session:
        anyone.cookies.update(session.cookies)
        assert anyone.get(f"{session.root}/").status_code == 200
        if ending == "sign out":
            session.submit("/console/sign-out")
        elif ending == "expire":
            deck.sql("UPDATE sign_ins SET expires_at = now() WHERE user_id = %s", user.user_id)
        elif ending == "erase":
            post(deck.owner, "/v1/erasures", user=email, rewrite_files=False)
        else:
            method = "POST" if ending == "replace" else "DELETE"
            deck.owner.request(method, "/v1/tokens", json={"email": email}).raise_for_status()
        assert anyone.get(f"{session.root}/").status_code == 303


def test_a_session_counts_only_under_its_own_root(anyone, session, owner):
    """Else another port's server could plant its own session, and be given the user's files."""
    (secret,) = session.cookies.values()
    for root, status in ((session.root, 200), (owner.root, 303), ("", 303)):
        cookie = {"Cookie": f"{cookie_name(root)}={secret}"}
        assert anyone.get(f"{root}/", headers=cookie).status_code == status


def test_a_bookmark_leads_back_to_its_page(anyone, session, user):
    bookmark = f"{session.root}/console/traces?tier=NONE"
    (form,) = html.fromstring(anyone.get(bookmark, follow_redirects=True).text).forms
    reply = anyone.post(form.action, data=dict(form.fields) | {"token": user.token})
    assert reply.headers["location"] == bookmark


@pytest.mark.parametrize(
    ("host", "is_plain"),
    [("deck.example", True), ("deck.example:8400", False), ("localhost", False), ("[::1]", False)],
)
def test_only_a_host_of_its_own_has_plain_addresses(deck, user, host, is_plain):
    with Session(deck.url, user.token, headers={"Host": host}) as session:
        assert (session.root == "") == is_plain
        assert "Nothing has run yet" in session.text("/console/overview")


def test_the_cookie_opens_only_the_console_and_is_not_in_the_database(deck, session, user):
    cookie = {"Cookie": "=".join(*session.cookies.items())}
    assert session.get(f"{deck.url}/v1/traces", headers=cookie).status_code == 401
    (stored,) = deck.sql(
        "SELECT digest || token AS kept FROM sign_ins WHERE user_id = %s", user.user_id
    )
    for secret in (user.token, *session.cookies.values()):
        assert secret.encode() not in stored["kept"]


def test_a_cookie_opens_the_voice_socket_only_from_the_consoles_origin(deck, session):
    cookie = {"Cookie": "=".join(*session.cookies.items())}

    def opened(origin):
        url = deck.url.replace("http", "ws") + f"{session.root}/console/voice"
        return connect(url, origin=origin, additional_headers=cookie, proxy=None)

    with opened(deck.url) as socket:
        assert socket.response.status_code == 101
    with pytest.raises(InvalidStatus, match="403"), opened("http://127.0.0.1:1"):
        pass
    session.submit("/console/sign-out")
    with pytest.raises(InvalidStatus, match="401"), opened(deck.url):
        pass


def test_pages_are_private_and_allow_nothing_inline_or_foreign(session):
    for path in [*PAGES, "/console/sign-in", "/console/nothing", "/console/traces/nothing"]:
        reply = session.get(path)
        assert reply.status_code == (404 if "nothing" in path else 200)
        assert reply.headers["cache-control"] == "no-store"
        rules = [rule.split() for rule in reply.headers["content-security-policy"].split(";")]
        assert ["default-src", "'none'"] in rules
        assert {source for _, *sources in rules for source in sources} == {"'none'", "'self'"}


@pytest.mark.parametrize(
    "query",
    [
        "before=soon",
        "day=0001-01-01",
        "event_type=x&product=%20",
        "offset=-1",
        "until=x",
        "span=year",
        "id=7",
        "user=%00",
        "a=%ff",
    ],
)
def test_a_bad_query_is_never_a_fault(owner, query):
    statuses = {owner.get(f"{path}?{query}").status_code for path in PAGES}
    assert statuses <= {200, 303, 400}


def test_a_user_reaches_nothing_of_another(deck, pod, session, owner):
    pod.text = mark = f"private-{uuid4().hex}"
    email = f"{mark}@example.com"
    with deck.add_user(email) as other:
        reply = other.execute(speech(CLIP, context={"human_readable": mark}))
        trace_id = reply["envelope"]["trace_id"]
        batch_id = submit(other, [embedding(mark, context={"human_readable": mark})])
        finished(other, batch_id)
        memory_id = post(other, "/memories", content=mark)["memory_id"]
        post(other, "/events", event_type="user_goal_declared", payload={"goal_text": mark})
        other.execute(hashing())
        post(deck.owner, "/v1/seal")
        deck.sql(
            "INSERT INTO audit_results (user_id, trace_id, run_id, auditor, rule, message)"
            " SELECT user_id, trace_id, run_id, 'LIGHT', 'test', %s FROM audits"
            " WHERE trace_id = %s",
            *(mark, trace_id),
        )
        content = [f"/console/results/{trace_id}{end}" for end in ("", "/input", "/as.txt")]
        content += [f"/console/batches/{batch_id}{end}" for end in ("", "/results")]
        content += [f"/console/memories/{memory_id}{end}" for end in ("", "/words", "/as.txt")]
        traces = [f"/console/traces/{trace_id}{end}" for end in ("", "/proof")]
        with Session(deck.url, other.token) as theirs:
            assert {theirs.get(path).status_code for path in content + traces} == {200}
            assert mark in theirs.text("/console/audit")
            upload = theirs.upload("a.txt", mark.encode())

        for path in PAGES:
            assert mark not in session.get(path, params={"user_id": other.user_id}).text
        assert "Nothing has run yet" in session.text("/console/overview")
        assert {session.get(path).status_code for path in content + traces} == {404}
        for path in (
            *(f"/console/batches/{batch_id}/{action}" for action in ("cancel", "retry")),
            *(f"/console/memories/{memory_id}/{action}" for action in ("text", "retry")),
            f"/console/results/{trace_id}/memory",
        ):
            assert session.submit(path, content="changed").status_code == 404
        session.submit(f"/console/memories/{memory_id}/forget")
        assert other.get(f"/memories/{memory_id}").json()["content"] == mark
        stolen = session.submit("/console/try", module="HASHER", uploads=json.dumps([upload]))
        assert stolen.status_code == 404
        for path in (
            "/console/traces",
            "/console/state",
            "/",
            "/console/invoices",
            "/console/checks",
        ):
            assert session.get(path, params={"user": email}).status_code == 403
        assert session.submit("/console/audit").status_code == 403

    # As in the HTTP API: the owner reads the log and may name a user, but reaches no file.
    assert {owner.get(path).status_code for path in content} == {404}
    for path in ("/console/traces", "/console/state", "/"):
        assert mark in owner.text(path, user=email).replace(email, "")
