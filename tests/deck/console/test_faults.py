"""Each kind of fault that a new user met, in real Chromium."""

import base64
import io
import re
import zipfile
from datetime import UTC, datetime, timedelta
from uuid import uuid4

from playwright.sync_api import expect

from deck.web.budgets import MOST_OTHERS
from tests.deck.console.support import (
    OVERVIEW,
    PAGES,
    Session,
    assert_accessible,
    follow,
    press,
    visit,
)
from tests.support import audio
from tests.support.batches import finished, submit
from tests.support.deck import contract, eventually, speech
from tests.support.ledgers import copy_trace, hashing, post

CLIP = audio.wav(audio.speech(2)[0])
PHONE = {"width": 390, "height": 640}


def trace_of(reply):
    return reply["envelope"]["trace_id"]


def text_file(name):
    return {"name": name, "mimeType": "text/plain", "buffer": name.encode()}


def test_back_reload_and_links_keep_the_place_in_a_list(deck, open_page, user):
    copy_trace(deck, trace_of(user.execute(hashing())), 59)
    user.execute(speech(b"not audio"), 400)
    page = open_page(user.token, f"{OVERVIEW}?span=week")
    follow(page, "Hash")
    expect(page.locator("#traces h2")).to_contain_text("60 requests · Last 7 days")
    follow(page, "Next →")
    expect(page.locator(".pager")).to_contain_text("26–50 of 60")  # noqa: RUF001
    second, rows = page.url, page.locator(".whole-row")
    first_row = rows.first.get_attribute("href")
    user.execute(hashing("newer"))
    rows.first.click()
    page.reload()
    page.locator(".back").click()
    expect(page).to_have_url(second)
    expect(rows.first).to_have_attribute("href", first_row)
    follow(page, "← Previous")
    expect(page.locator("#traces h2")).to_contain_text("61 requests · Last 7 days")

    page.get_by_label("Work").select_option("Transcription")
    page.get_by_label("Where").select_option("Anywhere")
    press(page, "Filter")
    expect(rows).to_have_text(["Transcription"])
    expect(page.locator(".reason")).to_contain_text("not a recording that DECK can read")
    assert_accessible(page)
    page.go_back()
    expect(rows.first).to_have_text("Hash")
    expect(page.get_by_label("Work")).to_have_value("HASHER")
    follow(page, "Overview")
    follow(page, "1 failed")
    expect(rows).to_have_text(["Transcription"])


def test_try_it_keeps_mistakes_files_and_its_result_and_runs_once(deck, open_page, pod, user):
    page = open_page(user.token, "/console/try")
    page.set_input_files("#files", {"name": "a.wav", "mimeType": "audio/wav", "buffer": CLIP})
    page.get_by_text("Options", exact=True).click()
    temperature = page.locator("[name='option.temperature']:enabled")
    temperature.fill("7")
    press(page, "Run")
    expect(page.locator("#job .mistake")).to_have_text("Temperature: Give 1 or less.")
    expect(temperature).to_be_focused()

    page.get_by_label("Module").select_option("EMBEDDINGS")
    page.set_input_files("#files", text_file("b.txt"))
    expect(page.locator("#chosen span")).to_have_text(["a.wav", "b.txt"])
    press(page, "Remove a.wav")
    pod.delay_s = 0.5
    page.get_by_role("button", name="Run", exact=True).focus()
    page.keyboard.press("Enter")
    page.keyboard.press("Enter")
    expect(page.locator(".result")).to_contain_text("384 numbers")
    assert [each["status_code"] for each in user.get("/v1/traces").json()["requests"]] == [
        "SUCCESS"
    ]
    follow(page, "See its trace")
    expect(page.locator(".waterfall")).to_be_visible()
    page.go_back()
    expect(page.locator(".result")).to_contain_text("384 numbers")
    expect(page.locator("fieldset:enabled")).to_have_attribute("data-module", "EMBEDDINGS")
    assert_accessible(page)

    page.route("**/console/try", lambda route: route.abort())
    page.get_by_label("Or write").fill("hola")
    press(page, "Run")
    expect(page.locator("#job .mistake")).to_contain_text("DECK is not answering")


def test_a_mistake_stays_in_its_form_and_a_broken_policy_leaves_the_pages(
    deck, open_page, user, session
):
    user.execute(hashing())
    page = open_page(deck.owner.token, locale="es-ES")
    for path in ("/console/state", "/console/traces"):
        visit(page, path)
        page.get_by_label("Usuario", exact=False).last.fill("ana")
        page.keyboard.press("Enter")
        expect(page.locator(".filters .mistake")).to_contain_text("Usuario: Ningún usuario tiene")
        expect(page.locator("[name=user][list]")).to_have_value("ana")
    page.get_by_label("Id. de traza").fill("7")
    page.keyboard.press("Enter")
    expect(page.locator("[role=search] .mistake")).to_contain_text("Tiene 32 letras")

    policy = deck.home.config.read_text()
    try:
        deck.home.config.write_text("bugets: {}\n")
        visit(page, OVERVIEW)
        expect(page.locator("#setup")).to_contain_text(re.compile("configuración.*line 1", re.S))
        expect(page.locator("#totals")).to_contain_text("Solicitudes")
        assert_accessible(page)
        for path in PAGES:
            assert "No work can run" in session.text(path, "setup"), path
        found = session.submit("/console/memories/search", query="keys").headers["location"]
        assert "The search could not run" in session.text(found)
        assert session.page(found).xpath("//@value[../@type='search']") == ["keys"]
        press(page, "Cerrar sesión")
        expect(page.locator("[name=token]")).to_be_visible()
    finally:
        deck.home.config.write_text(policy)


def test_traces_go_by_the_readers_day_and_leave_out_decks_own(deck, open_page, user):
    trace_id = trace_of(user.execute(hashing()))
    # In Mexico City, the first is late on 1 March and the second is early on 2 March.
    for moment in ("2025-03-02 05:30Z", "2025-03-02 06:30Z", "2025-03-02 20:00Z"):
        copy_trace(deck, trace_id, 1, timestamp_created=f"'{moment}'::timestamptz")
    post(user, "/memories", content="The keys are in the drawer")
    eventually(lambda: "EMBEDDINGS" in user.get("/v1/traces").text)
    page = open_page(user.token, "/console/traces", timezone_id="America/Mexico_City")
    expect(page.locator(".whole-row")).to_have_text(["Hash"] * 4)
    page.get_by_role("link", name="Show DECK's own").click()
    expect(page.locator("tbody tr").first).to_contain_text("Embeddings DECK itself")
    page.get_by_label("Day").fill("2025-03-01")
    press(page, "Filter")
    expect(page.locator("#traces h2")).to_have_text("1 request")
    expect(page.locator("tbody time")).to_contain_text("Mar 1, 2025, 11:30")


def test_the_owner_opens_the_trace_of_the_user_whose_row_it_is(deck, open_page):
    email, trace_id = f"{uuid4().hex}@example.com", str(uuid4())
    with deck.add_user(email) as ana:
        for sender, name in ((deck.owner, "the owner's"), (ana, "Ana's")):
            request = hashing(name, context={"human_readable": name})
            request["envelope"]["trace_id"] = trace_id
            sender.execute(request)
        page = open_page(deck.owner.token, "/console/traces")
        page.locator("tr", has_text=email).get_by_role("link").click()
        expect(page.locator("main")).to_contain_text(re.compile(f"User: {email}.*Ana's", re.S))
        with Session(deck.url, ana.token) as session:
            owner_id = deck.sql("SELECT user_id FROM users WHERE is_owner")[0]["user_id"]
            assert "the owner's" not in session.text(f"/console/traces/{trace_id}", of=owner_id)


def test_a_batch_downloads_as_files_and_shows_a_retry(deck, open_page, user, session, pod):
    def named(request, name):
        return request | {"context": {"human_readable": name}}

    clips = [named(speech(CLIP, {"prompt": str(each)}), "../a.wav") for each in range(2)]
    batch_id = submit(user, [*clips, named(speech(b"not audio"), "broken.wav")])
    finished(user, batch_id)
    page = open_page(user.token, f"/console/batches/{batch_id}")
    page.get_by_text("Download results").click()
    assert_accessible(page)
    with page.expect_download() as saved:
        follow(page, "SRT subtitles (ZIP)")
    with zipfile.ZipFile(saved.value.path()) as archive:
        assert archive.namelist() == ["results/a.wav.srt", "results/a.wav.1.srt", "missing.txt"]
        assert archive.read("results/a.wav.srt").startswith(b"1\n00:00:00,000 --> ")
        assert archive.read("missing.txt").startswith(b"broken.wav: The file is not a recording")

    posts = []
    page.on("request", lambda sent: sent.method == "POST" and posts.append(sent.url))
    page.get_by_role("button", name="Retry").dblclick()
    expect(page.get_by_role("status")).to_contain_text("Queued again")
    assert len(posts) == 1

    invoice = {"type": "text", "content": "Invoice 7\nTotal: $1,160.00"}
    invoice["options"] = {"rules_only": True}
    batch_id = submit(user, [contract("FIELD_EXTRACTOR", invoice)])
    finished(user, batch_id)
    links = session.page(f"/console/batches/{batch_id}").xpath("//a[contains(., 'Spread')]/@href")
    assert (
        "xl/workbook.xml" in zipfile.ZipFile(io.BytesIO(session.get(links[0]).content)).namelist()
    )
    assert "1160" in session.get(links[1]).text


def test_the_budget_that_blocks_a_user_is_shown_to_both(deck, open_page, owner):
    email, external = f"{uuid4().hex}@example.com", {"deployment": {"mode": "EXTERNAL"}}
    deck.configure({"budgets": {"per_user": {"daily": 1e-6}, "total": {"monthly": 900}}})
    with deck.add_user(email) as ana:
        ana.execute(speech(CLIP, **external), 402)
        page = open_page(ana.token, OVERVIEW)
        budgets = page.locator("#budgets li")
        expect(budgets.first).to_contain_text(re.compile("Too little left.*refused until", re.S))
        expect(budgets.last).to_have_text("This month · shared by everyone limit of $900.00")
        assert_accessible(page)
        visit(page, "/console/traces")
        expect(page.locator(".reason")).to_contain_text("the user's daily budget of $0.000001")
    # More users than the page lists have spent their limit, and none of them was refused.
    today = datetime.now(UTC).date()
    for _ in range(MOST_OTHERS):
        with deck.add_user() as other:
            deck.sql("INSERT INTO spend VALUES (%s, %s, 2e-6)", today, other.user_id)
    assert f"Today · {email} Too little left" in owner.text(OVERVIEW, "budgets")
    deck.configure({"budgets": {"per_user": {"daily": 5}}})
    assert email not in owner.text(OVERVIEW, "budgets")


def test_an_answer_that_cannot_be_spoken_is_shown_within_a_phones_screen(
    deck, open_page, user, pod
):
    answer = "This is one more sentence of a rather long answer. " * 14 + "That is all."
    pod.results["CHAT"] = {"text": answer, "finish_reason": "stop"}
    pod.results["TTS_ENGINE"] = {"audio": base64.b64encode(b"").decode()}
    page = open_page(user.token, viewport=PHONE)
    page.add_init_script(
        """const open = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
        navigator.mediaDevices.getUserMedia = async (asked) => (window.stream = await open(asked));
        window.addModule = AudioWorklet.prototype.addModule;
        AudioWorklet.prototype.addModule = () => Promise.reject(new Error());"""
    )
    visit(page, "/console/talk")
    press(page, "Start talking")
    expect(page.locator("#problem")).to_contain_text("The microphone could not be opened")
    assert page.evaluate("stream.active") is False

    page.evaluate("() => { AudioWorklet.prototype.addModule = addModule; }")
    press(page, "Start talking")
    expect(page.locator("#problem")).to_be_hidden()
    expect(page.locator(".penny").last).to_contain_text(answer)
    expect(page.locator("#problem")).to_contain_text("The answer could not be spoken")
    for part in (".penny:last-child small", "#problem", "#hang-up"):
        expect(page.locator(part)).to_be_in_viewport()
    press(page, "Hang up")
    expect(page.locator("#state")).to_have_text("Ended")


def test_state_finds_the_product_and_says_why(deck, open_page, user):
    def event(event_type, days_ago, **payload):
        created_at = (datetime.now(UTC) - timedelta(days=days_ago)).isoformat()
        fields = {"event_type": event_type, "payload": payload, "created_at": created_at}
        post(user, "/events", product="academy", **fields)

    playbook = {
        "id": f"p{uuid4().hex}",
        "stages": [{"id": "s", "modules": [{"id": "m", "title": "Pricing basics"}]}],
        "resources": [{"title": "The guide", "url": "https://example.com/guide"}],
    }
    deck.owner.post("/playbooks", json=playbook).raise_for_status()
    event("module_started", 50, playbook_id=playbook["id"], answers=[True, False])
    event("blocker_detected", 40, blocker_type="budget", blocker_text="No money until May")
    page = open_page(user.token, "/console/state")
    expect(page.locator(".totals")).to_contain_text("No activity for over two weeks")
    expect(page.locator("#advice")).to_contain_text("Budget: No money until May")
    expect(page.locator("#advice")).to_contain_text("Pricing basics")
    expect(page.get_by_role("link", name="The guide")).to_have_attribute(
        "href", "https://example.com/guide"
    )
    expect(page.locator(".timeline")).to_contain_text("true, false")
    expect(page.locator(".timeline > li").first).to_contain_text("Engagement dropped")
    dropped, blocked = (page.locator(".timeline time").nth(each) for each in (0, 1))
    assert dropped.get_attribute("datetime") == blocked.get_attribute("datetime")
    assert_accessible(page)

    visit(page, "/console/state?product=default")
    expect(page.get_by_role("link", name="academy")).to_be_visible()
    user.get("/state/me").raise_for_status()
    assert deck.sql("SELECT product FROM state WHERE user_id = %s", user.user_id) == [
        {"product": "academy"}
    ]


def test_the_other_pages_are_accessible_in_spanish_on_a_dark_phone(deck, open_page, user):
    trace_id = trace_of(user.execute(hashing()))
    finished(user, submit(user, [hashing("in a batch")]))
    page = open_page(user.token, locale="es-MX", color_scheme="dark", viewport=PHONE)
    titles = {"talk": "Hablar con PENNY", "batches": "Lotes", "audit": "Auditoría"}
    for path, title in (titles | {f"traces/{trace_id}": "Hash"}).items():
        visit(page, f"/console/{path}")
        expect(page.locator("h1")).to_have_text(title)
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
        assert_accessible(page)
    visit(page, "/console/try")
    page.set_input_files("#files", [text_file("a.txt"), text_file("b.txt")])
    expect(page.locator("#hint")).to_have_text("2 archivos, como lote")
