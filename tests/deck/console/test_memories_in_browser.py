"""The pages of memories in real Chromium."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.deck.console.memories import add, invoice, invoice_pdf, meeting, path_of, when_read
from tests.deck.console.support import assert_accessible, follow, press
from tests.deck.modules.documents import samples
from tests.support import audio
from tests.support.deck import eventually
from tests.support.ledgers import post

PHONE = {"width": 390, "height": 800}
A_SECOND_OR_MORE = re.compile("[1-9]")


def seek(page, words):
    page.get_by_role("searchbox").fill(words)
    page.keyboard.press("Enter")


def drop(page, name, content, changed_at="2025-01-01"):
    page.evaluate(
        """([name, bytes, changedAt]) => {
            const dataTransfer = new DataTransfer();
            const lastModified = Date.parse(changedAt);
            dataTransfer.items.add(new File([new Uint8Array(bytes)], name, { lastModified }));
            document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
        }""",
        [name, list(content), changed_at],
    )


def heard_at(page):
    return page.locator("audio").evaluate("(audio) => audio.currentTime")


def remembered(user):
    return user.get("/memories").json()["memories"]


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


@pytest.mark.slow
def test_real_models_read_dropped_files_and_a_search_opens_at_its_moment(local_deck, page):
    expect(page.get_by_role("heading", name="No memories yet")).to_be_visible()
    sound, _ = audio.speech(13)
    files = {
        "standup.wav": audio.wav(sound),
        "scan.png": samples.saved(samples.picture()),
        "locked.pdf": samples.encrypted_pdf(),
    }
    # Choosing again adds to the first choice.
    for name, content in files.items():
        page.set_input_files("#files", {"name": name, "mimeType": "", "buffer": content})
    drop(page, "again.pdf", files["locked.pdf"])
    drop(page, "empty.txt", b"")
    expect(page.locator("#outcomes li")).to_contain_text(["Already in your memories", "is empty"])
    expect(page.locator(".entries > li")).to_have_count(3)
    expect(page.get_by_role("heading", name="No memories yet")).to_be_hidden()
    expect(page.get_by_text("Filters")).to_be_visible()
    expect(page.locator(".entries")).to_contain_text("needs a password")
    expect(page.locator("li.kind-invoice")).to_contain_text("€1,234.56")
    expect(page.locator("li.kind-recording")).to_contain_text("0:13")
    assert_accessible(page)

    seek(page, "train station")
    expect(page.locator("mark").first).to_have_text("train")
    assert "train" not in page.url
    follow(page, "standup")
    expect(page.locator(".line[aria-current]")).to_contain_text("train arrives at the station")
    assert 7 < heard_at(page) < 11
    page.keyboard.press("Enter")
    page.wait_for_function("() => document.querySelector('audio').played.length")

    page.go_back()
    expect(page.get_by_role("searchbox")).to_have_value("train station")
    follow(page, "Show all")
    page.locator(".kind-invoice .whole-row").click()
    expect(page.locator(".sheet img")).to_be_visible()
    page.wait_for_load_state()
    page.wait_for_function("() => document.querySelector('.sheet img').naturalWidth")
    sheet = page.locator(".sheet").bounding_box()
    total = page.locator("[data-source=field-0-total]").last.bounding_box()
    # The sample prints it at 200 points across and 130 down, on a page of 300 by 160.
    assert (total["x"] - sheet["x"]) / sheet["width"] == pytest.approx(200 / 300, abs=0.03)
    assert (total["y"] - sheet["y"]) / sheet["height"] == pytest.approx(120 / 160, abs=0.05)


@pytest.mark.slow
def test_a_spoken_note_has_captions_and_is_kept_when_the_page_is_left(local_deck, open_page, user):
    page = open_page(user.token, timezone_id="America/Chicago")
    press(page, "Record")
    expect(page.get_by_role("log")).to_contain_text("station early in the morning")
    follow(page, "Traces")
    (note,) = eventually(lambda: remembered(user))
    assert "station early in the morning" in when_read(user, note["memory_id"])["content"]
    assert note["source"]["reading"]["timezone"] == "America/Chicago"
    page.go_back()
    expect(page.get_by_text("You left while recording")).to_be_visible()
    expect(page.locator(".entries > li")).to_contain_text("train arrives")


def test_a_spoken_note_outlives_its_connection_and_may_be_discarded(deck, page, user):
    page.evaluate("window.confirm = () => true")
    press(page, "Record")
    expect(page.get_by_role("timer")).to_have_text(A_SECOND_OR_MORE)
    press(page, "Discard")

    # As behind a proxy that passes no WebSocket on.
    page.route_web_socket("**/console/**", lambda socket: socket.close())
    page.reload()
    page.locator("#terms").click()
    page.locator("#adding").get_by_label("Sensitivity").select_option("High")
    press(page, "Record")
    expect(page.get_by_text("Live captions are not available")).to_be_visible()
    expect(page.get_by_role("timer")).to_have_text(A_SECOND_OR_MORE)
    page.get_by_role("button", name="Stop and keep").dblclick()
    expect(page.locator(".entries > li")).to_have_count(1)
    (note,) = remembered(user)
    assert note["sensitivity"] == "HIGH"
    assert note["file"]["size_bytes"] > 2 * audio.RATE
    page.reload()
    expect(page.locator("#terms")).to_contain_text("High")


def test_a_recording_is_corrected_while_it_plays(deck, pod, open_page, user):
    pod.results["ASR_ENGINE"] = meeting
    memory = add(user, "Planning.wav", audio.wav(audio.speech(60)[0]))
    path = f"/memories/{memory['memory_id']}"
    page = open_page(user.token, path_of(memory), viewport=PHONE, color_scheme="dark")
    press(page, "0:04")
    page.wait_for_function("() => [...CSS.highlights.get('heard') ?? []][0]?.startOffset > 0")

    line = page.locator("#line-1")
    line.get_by_role("button", name="Correct this line").click()
    page.keyboard.insert_text("<b>Ojo</b>: ")
    # Meanwhile, somewhere else.
    user.patch(path, json={"title": "Spring planning"}).raise_for_status()
    page.keyboard.press("Enter")
    expect(page.locator("#line-editor")).to_contain_text("changed somewhere else")
    expect(page.get_by_role("heading", level=1)).to_have_text("Spring planning")
    page.keyboard.press("Enter")
    expect(line).to_contain_text("<b>Ojo</b>: Please remember")
    expect(line.get_by_role("button", name="Correct this line")).to_be_focused()

    page.locator("summary", has_text="Speaker B").click()
    page.get_by_label("Name").last.fill("Marta")
    page.keyboard.press("Enter")
    expect(page.locator(".line b", has_text="Marta")).to_have_count(7)
    assert page.locator("audio").evaluate("(audio) => !audio.paused && audio.played.length == 1")
    with page.expect_download() as saved:
        follow(page, "SRT")
    assert re.search("00:00:04,000 --> .*\n.*Marta.*Ojo", saved.value.path().read_text())

    # A line that is removed somewhere else gives the open one a new number.
    page.locator("#line-5").get_by_role("button", name="Correct this line").click()
    page.locator("#line-editor textarea").fill("The sixth line")
    removal = {"lines": [{"index": 2, "text": ""}], "version": user.get(path).json()["version"]}
    user.patch(path, json=removal).raise_for_status()
    page.keyboard.press("Enter")
    expect(page.locator("#line-editor")).to_contain_text("the page now shows that")
    page.keyboard.press("Enter")
    expect(page.locator("#line-4")).to_contain_text(re.compile("0:20.*The sixth line"))
    page.locator("#line-0").get_by_role("button", name="Correct this line").click()
    page.locator("#line-editor textarea").fill("")
    page.keyboard.press("Enter")
    expect(page.locator(".line")).to_have_count(13)
    assert page.locator("audio").evaluate("(audio) => audio.played.length == 1")

    press(page, "Pause")
    page.get_by_label("Position").fill("41")
    page.reload()
    expect(page.locator("#line-8")).to_have_attribute("aria-current", "true")
    expect(page.locator("#line-8")).to_be_in_viewport()
    assert heard_at(page) == 41
    assert fits(page)
    assert_accessible(page)


def test_an_open_line_keeps_its_speaker_while_the_speakers_change(deck, pod, open_page, user):
    pod.results["ASR_ENGINE"] = meeting
    memory = add(user, "Planning.wav", audio.wav(audio.speech(17)[0]))
    path = f"/memories/{memory['memory_id']}"
    page = open_page(user.token, path_of(memory))
    line, editor = page.locator("#line-1"), page.locator("#line-editor")

    def save_after(**changes):
        user.patch(path, json=changes | {"version": user.get(path).json()["version"]})
        editor.get_by_role("button", name="Save").click()
        expect(editor).to_contain_text("the page now shows that")

    line.get_by_role("button", name="Correct this line").click()
    editor.get_by_label("Text").fill("Mine")
    page.locator("summary", has_text="Speaker B").click()
    page.get_by_label("Name").last.fill("Marta")
    page.keyboard.press("Enter")
    expect(line).to_contain_text("Marta")
    assert editor.get_by_label("Speaker").input_value() == "Marta"

    editor.get_by_label("Speaker").select_option("A")
    save_after(speakers={"Marta": "Eva"}, lines=[{"index": 1, "text": "Theirs"}])
    expect(line).to_contain_text(re.compile("Eva.*Theirs"))
    assert editor.get_by_label("Speaker").input_value() == "A"

    save_after(speakers={"A": "Eva"})
    expect(editor.get_by_label("Speaker")).to_be_hidden()
    editor.get_by_label("Text").press("Enter")
    expect(line).to_contain_text("Mine")
    assert user.get(path).json()["speakers"] == ["Eva"]


def test_saving_again_does_not_undo_the_change_from_elsewhere(deck, open_page, user):
    memory = post(user, "/memories", content="The keys are in the drawer", title="Keys")
    path = f"/memories/{memory['memory_id']}"
    page = open_page(user.token, path_of(memory))
    press(page, "Edit details")
    page.get_by_label("Tags").fill("home")
    theirs = {"title": "Spare keys", "memory_type": "identity"}
    user.patch(path, json=theirs).raise_for_status()
    page.keyboard.press("Enter")
    expect(page.locator("#labels")).to_contain_text("the page now shows that")
    page.keyboard.press("Enter")
    expect(page.locator("#saved")).to_have_text("Saved.")
    kept = user.get(path).json()
    assert {name: kept[name] for name in (*theirs, "tags")} == theirs | {"tags": ["home"]}


def test_a_dropped_recording_has_the_readers_day(deck, pod, open_page, user):
    pod.results["ASR_ENGINE"] = meeting
    page = open_page(user.token, timezone_id="America/Mexico_City")
    # There, it is late on 1 March.
    drop(page, "call.wav", audio.wav(audio.speech(5)[0]), changed_at="2025-03-02T05:30Z")
    expect(page.locator(".entries .about")).to_contain_text("Mar 1, 2025")


def test_an_invoices_doubt_is_settled_in_place_and_the_sums_follow(deck, open_page, user):
    add(user, "a.pdf", invoice_pdf(invoice("A-1")))
    add(user, "b.pdf", invoice_pdf(invoice("B-7", "Vidrios Lago, S.L.", "171,00 €")))
    page = open_page(user.token, locale="es-ES")
    follow(page, "Facturas")
    expect(page.locator(".sums")).to_contain_text(re.compile("292,00.*no cuadran", re.S))
    assert_accessible(page)
    page.get_by_label("Emisor").fill("lago")
    press(page, "Aplicar")
    expect(page.locator("tbody tr")).to_have_text([re.compile("Por revisar")])
    follow(page, "Vidrios Lago, S.L.")

    expect(page.locator(".field").first).to_contain_text("no da el total")
    page.locator("[data-source=field-0-total]").last.click()
    expect(page.get_by_role("textbox", name="Total", exact=True)).to_be_focused()
    expect(page.get_by_role("textbox", name="Total", exact=True)).to_have_value("171,00")
    page.get_by_role("textbox", name="Total", exact=True).fill("ciento")
    page.keyboard.press("Enter")
    expect(page.locator("#field-0-total")).to_contain_text("solo con cifras")
    page.get_by_role("textbox", name="Total", exact=True).fill("121,00")
    page.keyboard.press("Enter")
    expect(page.locator("#field-0-total summary")).to_contain_text(
        re.compile(r"121,00.*por ti", re.S)
    )
    assert_accessible(page)
    page.set_viewport_size(PHONE)
    page.locator("#field-0-date summary").click()
    expect(page.locator("#field-0-date #cutting polygon").last).to_be_visible()
    assert fits(page)

    page.locator("a.back").click()
    expect(page.get_by_label("Emisor")).to_have_value("lago")
    expect(page.locator(".sums strong")).to_contain_text("121,00")
    with page.expect_download() as saved:
        follow(page, "CSV")
    table = saved.value.path().read_text()
    assert ("B-7" in table, "A-1" in table, "171" in table) == (True, False, False)


def test_a_note_is_written_once_and_forgotten_once_and_the_list_keeps_its_place(deck, page, user):
    press(page, "Write")
    page.get_by_label("A note").fill("  ")
    press(page, "Remember")
    expect(page.locator("#writing")).to_contain_text("cannot be left blank")
    page.get_by_label("A note").fill("The keys are in the drawer")
    page.locator("#writing").get_by_label("Sensitivity").select_option("High")
    page.reload()
    press(page, "Go on writing")
    page.get_by_role("button", name="Remember").dblclick()
    expect(page.get_by_text("Remembered.")).to_be_visible()
    (note,) = remembered(user)
    assert (note["content"], note["sensitivity"]) == ("The keys are in the drawer", "HIGH")

    for number in range(27):
        post(user, "/memories", content=f"Lap {number}", tags=["running"])
    page.reload()
    page.get_by_role("link", name="running").first.click()
    follow(page, "Next →")
    place = page.url
    follow(page, "Lap 1")
    page.locator("a.back").click()
    expect(page).to_have_url(place)
    follow(page, "Lap 0")
    press(page, "Forget")
    page.get_by_role("button", name="Forget it for good").dblclick()
    expect(page.get_by_text("Forgotten for good.")).to_be_visible()
    expect(page).to_have_url(place)
    expect(page.locator(".pager")).to_contain_text("26 of 26")


def test_words_added_to_a_note_whose_reply_was_lost_are_kept(deck, page, user):
    page.route("**/memories/new", lambda route: (route.fetch(), route.abort()), times=3)
    press(page, "Write")
    for words in ("Buy milk", "Buy milk and eggs", "Buy milk and eggs"):
        page.get_by_label("A note").fill(words)
        press(page, "Remember")
        expect(page.locator("#writing .mistake")).to_contain_text("DECK is not answering")
    press(page, "Remember")
    expect(page.get_by_text("Remembered.")).to_be_visible()
    assert [note["content"] for note in remembered(user)] == ["Buy milk and eggs", "Buy milk"]


def test_a_question_is_answered_once_with_a_link_to_its_source(deck, api, page, user):
    deck.grace(external={"llm_provider": "groq"})
    statement = {"source": 1, "quote": "in the drawer", "text": "In the <i>drawer</i>."}
    api.chat = json.dumps({"has_answer": True, "statements": [statement]})
    post(user, "/memories", content="The keys are in the drawer")
    seek(page, "Where are the keys?")
    expect(page.locator("#answer")).to_contain_text("In the <i>drawer</i>.")
    follow(page, "Source 1")
    expect(page.locator("#text")).to_have_text("The keys are in the drawer")
    page.go_back()
    expect(page.locator("#answer")).to_contain_text("In the <i>drawer</i>.")
    assert len(api.calls) == 1
