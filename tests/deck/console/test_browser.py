"""The console in real Chromium. An error in a page's log, such as a CSP violation, fails a test."""

import base64
import io
import re
import threading
import wave
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from tests.deck.console.support import HOSTILE, PAGES, SENTENCE, follow, press, root_of, visit
from tests.support.deck import eventually


def test_from_an_upload_to_its_transcript_trace_and_memory(local_deck, open_page, user):
    page = open_page(user.token, "/console/try")
    with page.expect_file_chooser() as chooser:
        press(page, "Choose files")
    chooser.value.set_files(SENTENCE.path)
    page.get_by_label("Sensitivity").select_option("High")
    press(page, "Run")
    line = page.locator(".transcript li").first
    expect(line).to_contain_text("station early in the morning")
    line.get_by_role("button").click()
    expect(line).to_have_attribute("aria-current", "true")
    with page.expect_download() as saved:
        follow(page, "VTT")
    assert saved.value.suggested_filename == "train.vtt"
    assert "station" in saved.value.path().read_text()

    follow(page, "See its trace")
    expect(page.locator(".waterfall .name")).to_contain_text(["Receive", "Call local", "Complete"])
    expect(page.locator(".facts").first).to_contain_text("High")
    follow(page, "See the result")
    press(page, "Remember it")
    expect(page.locator(".line")).to_contain_text("station early in the morning")

    follow(page, "Overview")
    expect(page.locator("#totals")).to_contain_text("100%")
    press(page, "Sign out")
    expect(page.get_by_label("Token")).to_be_focused()
    page.keyboard.insert_text(user.token)
    page.keyboard.press("Enter")
    expect(page.locator(".entries")).to_contain_text("station early in the morning")


class _EchoCookies(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(f"Cookies: {self.headers['cookie']}".encode())


def test_a_server_on_another_port_gets_no_cookie(deck, page):
    with ThreadingHTTPServer(("127.0.0.1", 0), _EchoCookies) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        tab = page.context.new_page()

        def received(path):
            return tab.goto(f"http://127.0.0.1:{server.server_port}{path}").text()

        for path in ("/", "/console/", "/u/", f"{root_of(page)[:-1]}/"):
            assert received(path) == "Cookies: None"
        # The secret path is all that keeps it back.
        assert "deck_" in received(f"{root_of(page)}/")
        server.shutdown()


def test_hostile_text_stays_text_and_fits_a_phone(deck, page, pod):
    pod.text = said = HOSTILE + "w" * 200
    page.set_viewport_size({"width": 360, "height": 700})
    visit(page, "/console/try")
    file = {"name": said + ".ogg", "mimeType": "text/html", "buffer": SENTENCE.path.read_bytes()}
    page.set_input_files("#files", file)
    press(page, "Run")
    expect(page.locator(".transcript")).to_contain_text(said)
    trace = page.get_by_role("link", name="See its trace").get_attribute("href")
    press(page, "Remember it")
    expect(page.locator(".line p")).to_have_text(said)
    pages = [root_of(page) + path for path in PAGES]
    for path in [page.url, trace, trace.replace("traces", "results"), *pages]:
        page.goto(path)
        assert page.evaluate("document.documentElement.scrollWidth") == 360, path


def test_dropped_files_become_a_batch_whose_page_follows_it(deck, open_page, user, pod):
    pod.behaviour = "stuck"
    page = open_page(user.token, "/console/try")
    page.get_by_label("Module").select_option("EMBEDDINGS")
    dropped = page.evaluate_handle(
        """() => {
            const data = new DataTransfer();
            for (const name of ["a.txt", "b.txt"]) data.items.add(new File([name], name));
            return data;
        }"""
    )
    page.dispatch_event("#drop", "drop", {"dataTransfer": dropped})
    press(page, "Run")
    expect(page.locator("#progress")).to_contain_text("2 running")
    press(page, "Cancel")
    eventually(lambda: len(pod.cancelled) == 2)
    pod.behaviour, pod.delay_s = "ok", 1
    press(page, "Retry")
    expect(page.locator("#progress")).to_contain_text("2 done")


def test_cancel_stops_the_remote_work(deck, open_page, pod, user):
    pod.behaviour = "stuck"
    page = open_page(user.token, "/console/try")
    page.get_by_label("Module").select_option("EMBEDDINGS")
    page.get_by_label("Or write").fill("hola")
    press(page, "Run")
    eventually(lambda: page.wait_for_timeout(50) or pod.jobs)
    press(page, "Cancel")
    eventually(lambda: pod.cancelled)
    (ended,) = eventually(lambda: user.get("/v1/traces").json()["requests"])
    assert ended["status_code"] == "CANCELLED"


def test_a_page_in_view_keeps_in_touch_and_says_when_it_cannot(deck, page, user):
    page.clock.install()
    visit(page, "/console/talk")
    with page.expect_response("**/console/presence") as asked:
        page.clock.run_for(61_000)
    assert asked.value.status == 204
    expect(page.locator("#absent")).to_be_hidden()
    deck.sql("DELETE FROM sign_ins WHERE user_id = %s", user.user_id)
    page.clock.run_for(61_000)
    expect(page.locator("#absent")).to_be_visible()


@pytest.mark.slow
def test_a_recorded_note_is_transcribed(local_deck, open_page, user):
    page = open_page(user.token, "/console/try")
    press(page, "Record a note")
    page.get_by_role("button", name="Stop recording · 6 s").click()
    press(page, "Run")
    expect(page.locator(".transcript")).to_contain_text("station early in the morning")
    recorded = page.request.get(page.locator("audio").get_attribute("src")).body()
    with wave.open(io.BytesIO(recorded)) as file:
        assert file.getnframes() == (len(recorded) - 44) // 2 >= 6 * file.getframerate()


def test_try_it_asks_before_a_spoken_note_is_left_untranscribed(deck, open_page, user):
    def asks():
        return page.evaluate("!dispatchEvent(new Event('beforeunload', { cancelable: true }))")

    page = open_page(user.token, "/console/try")
    assert not asks()
    press(page, "Record a note")
    stop = page.get_by_role("button", name=re.compile("Stop recording · [1-9]"))
    expect(stop).to_be_visible()
    assert asks()
    stop.click()
    assert asks()
    press(page, "Run")
    expect(page.locator(".result")).to_be_visible()
    assert not asks()


def test_penny_hears_the_microphone_and_answers(deck, open_page, user, pod):
    pod.text = HOSTILE
    pod.results["CHAT"] = {"text": "At seven, <b>sharp</b>.", "finish_reason": "stop"}
    sound = base64.b64encode(b"\1\0" * 4800).decode()
    pod.results["TTS_ENGINE"] = {
        "audio": sound,
        "format": "pcm",
        "duration_s": 0.2,
        "language": "en",
    }
    page = open_page(user.token, "/console/talk")
    press(page, "Start talking")
    expect(page.locator(".you").first).to_have_text(HOSTILE)
    expect(page.locator(".penny").last).to_contain_text("At seven, <b>sharp</b>. Heard by worker")
    press(page, "Hang up")
    follow(page, "Kept as a memory")
    expect(page.locator("#text")).to_contain_text("alert(1)")


def test_deck_console_opens_it_signed_in(browser, shared_deck, monkeypatch):
    monkeypatch.setitem(shared_deck.env, "BROWSER", "true")
    shared_deck.cli("console")
    with browser.new_context() as context:
        page = context.new_page()
        page.goto((shared_deck.home.folder / "console.html").as_uri(), wait_until="commit")
        expect(page.get_by_role("button", name="Sign out")).to_be_visible()
