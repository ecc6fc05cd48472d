"""The pages of memories over plain HTTP, and marking words on a page."""

import io
from pathlib import Path
from uuid import uuid4

import pytest
from PIL import Image

from contract.modules.ocr_core import Line, Page
from deck.console.memories import wording
from deck.console.memories.marks import Finder
from deck.modules import field_extractor
from tests.deck.console.memories import add, invoice, invoice_pdf, meeting, path_of, when_read
from tests.deck.console.support import HOSTILE, Session
from tests.deck.modules.documents import samples
from tests.support import audio
from tests.support.deck import eventually
from tests.support.ledgers import post


def sheet(*lines):
    """Each is (x, y, text), in characters that are 10 wide and 10 high."""
    boxed = [
        Line(
            text=text, box=((x, y), (right := x + 10 * len(text), y), (right, y + 10), (x, y + 10))
        )
        for x, y, text in lines
    ]
    return Page(
        number=1, width=999, height=999, source="pdf", text="", confidence=None, lines=boxed
    )


@pytest.mark.parametrize(
    ("source", "places"),
    [
        ("Total\t21,00", [(0, 50, 60), (300, 350, 60)]),
        ("IVA\t21,00", [(0, 30, 40), (300, 350, 40)]),
        ("2025/7", [(110, 170, 0)]),
        ("Envases del  BAJÍO S.A.", [(0, 110, 100), (0, 100, 120)]),
        ("Subtotal Envases del", [(0, 80, 20), (0, 110, 100)]),
        ("Nowhere", []),
        ("", []),
    ],
)
def test_a_source_is_marked_where_its_parts_lie_together(source, places):
    page = sheet(
        (0, 0, "Factura nº 2025/7"),
        *((0, 20, "Subtotal"), (300, 20, "121,00"), (0, 40, "IVA"), (300, 40, "21,00")),
        *((0, 60, "Total"), (300, 60, "21,00"), (0, 100, "Envases del"), (0, 120, "Bajío S.A.")),
    )
    boxes = [mark.box for mark in Finder([page]).marks(source)]
    assert [(round(left), round(right), top) for (left, top), (right, _), *_ in boxes] == places


def test_each_doubt_that_has_words_is_one_that_the_extractor_gives():
    code = "".join(each.read_text() for each in Path(*field_extractor.__path__).rglob("*.py"))
    assert [start for start in wording.DOUBTS if f'"{start}' not in code] == []


def test_a_search_can_be_read_from_its_address_only_by_its_user(deck, user, session, owner):
    post(user, "/memories", content="The keys are in the drawer", tags=["home"])
    post(user, "/memories", content="The office keys are with Ana")
    link = session.submit("/console/memories/search", query="keys", tag="home").headers["location"]
    assert "keys" not in link
    with Session(deck.url, user.token) as later:
        found = later.text(link)
    assert ("drawer" in found, "Ana" in found) == (True, False)
    for broken in (link.removeprefix(session.root), "/?q=%C3%B1"):
        assert "search cannot be read" in owner.text(broken)


def test_filters_narrow_the_list_and_a_mistake_in_one_leaves_the_page(user, session):
    post(user, "/memories", content="Old", date="2024-03-31", tags=["Año"])
    post(user, "/memories", content="New")

    def shown(**filters):
        return session.page("/", **filters).xpath("//a[@class='whole-row']/text()")

    assert shown(until="2024-03-31") == shown(tag="ano") == ["Old"]
    assert shown(since="2024-04-01") == ["New"]
    assert shown(kind="recording") == []
    assert shown(since="soon", offset="-1", kind="song", t="x") == ["New", "Old"]
    for path, first in (("/", "since"), ("/console/invoices", "since"), ("/console/traces", "day")):
        backwards = session.text(path, **{first: "2024-06-01", "until": "2024-01-01"})
        assert "The last day is before the first" in backwards
    assert session.page("/", since="soon").xpath("//form//*[@data-field='since']")
    assert session.page("/").xpath("//select[@name='tag']/option/@value") == ["", "Año"]


def test_the_former_addresses_lead_to_their_pages(session):
    moved = {
        "/console/memories?offset=25": "/?offset=25",
        "/?span=month": "/console/overview?span=month",
    }
    for old, new in moved.items():
        assert session.get(old).headers["location"] == session.root + new


def test_a_note_is_kept_once_and_an_edit_from_an_older_page_is_refused(user, session):
    memory = {"memory_id": str(uuid4())}
    for _ in range(2):
        session.submit("/console/memories/new", content="Keys", sensitivity="HIGH", **memory)
    path = path_of(memory)
    session.submit(f"{path}/text", content="The keys are\r\non the hook", version=1)
    assert session.submit(f"{path}/text", content="Lost", version=1).status_code == 400
    session.submit(f"{path}/labels", title="Where", tags="home, keys", version=2)
    assert session.page(path).findtext(".//title") == "Note · DECK"
    session.submit(f"{path}/labels", tags="home", version=3)
    (kept,) = user.get("/memories").json()["memories"]
    assert (kept["content"], kept["sensitivity"]) == ("The keys are\non the hook", "HIGH")
    assert (kept["title"], kept["tags"]) == (None, ["home"])
    assert [session.submit(f"{path}/forget").status_code for _ in range(2)] == [303, 303]
    assert session.get(path).status_code == 404


def test_a_documents_pages_are_pictures_and_a_match_opens_on_its_page(user, session):
    pages = [(30, 30, "Minutes of the board")], [], [(30, 30, "The boiler is serviced in May")]
    memory = add(user, f"{HOSTILE}.pdf", samples.pdf(*pages))
    pictures = session.page(path_of(memory)).xpath("//main//img/@src")
    assert len(pictures) == 3
    width, height = Image.open(io.BytesIO(session.get(pictures[2]).content)).size
    assert width / height == pytest.approx(300 / 160, rel=0.01)
    assert {session.get(f"{path_of(memory)}/pages/{n}").status_code for n in (0, 4)} == {404}
    assert f"{HOSTILE}.pdf" in session.text(path_of(memory))

    found = session.submit("/console/memories/search", query="boiler").headers["location"]
    (link,) = session.page(found).xpath("//a[@class='whole-row']/@href")
    assert link.endswith("#page-3")
    assert "Found on this page: The boiler is serviced" in session.text(link, "page-3")


def test_each_invoice_of_a_file_is_corrected_and_summed_by_its_currency(user, session):
    memory = add(user, "two.pdf", invoice_pdf(invoice("A-1"), invoice("Z-9", total="121,00 £")))
    path = path_of(memory)
    page = session.page(path)
    for number in (0, 1):
        marked = page.xpath(f"//*[@data-source='field-{number}-total']/../@id")
        assert set(marked) == {f"marks-{number + 1}"}

    def correct(part, **fields):
        version = session.page(path).get_element_by_id("heading").get("data-version")
        session.submit(f"{path}/{part}", version=version, invoice=1, **fields)

    correct("field", field="document_type", value="credit_note")
    correct("item", index=1, description="Portes", amount="1.000,50")
    correct("item", index=0)
    correct("field", field="currency", value="XYZ")
    assert "Portes 1,000.50" in session.text(path, "field-1-lines")
    assert "Baldosas" not in session.text(path, "field-1-lines")
    sums = session.page("/console/invoices").xpath("//*[@class='sums']//strong/text()")
    assert sorted(sums) == ["-£121.00", "€121.00"]
    assert session.get("/console/invoices.xlsx").content.startswith(b"PK")


def test_a_search_that_is_close_to_nothing_shows_the_nearest(local_deck, user, session):
    post(user, "/memories", content="The keys are in the drawer")
    eventually(lambda: not local_deck.sql("SELECT FROM chores WHERE user_id = %s", user.user_id))
    found = session.submit("/console/memories/search", query="stegosaurus").headers["location"]
    assert "These are the nearest. Show all The keys" in session.text(found)


def test_a_recording_with_no_speakers_can_be_read_again(user, session, pod):
    def without_voices(flac, options):
        return {} if options.get("voice_key") else meeting(flac, options)

    pod.results["ASR_ENGINE"] = without_voices
    memory = add(user, "call.wav", audio.wav(audio.speech(9)[0]))
    assert "Read it again" in session.text(path_of(memory), "warnings")
    pod.results["ASR_ENGINE"] = meeting
    session.submit(f"{path_of(memory)}/retry")
    assert when_read(user, memory["memory_id"])["speakers"] == ["A", "B"]
    assert not session.text(path_of(memory), "warnings")


def test_a_fault_of_decks_own_is_a_page_in_the_readers_language(deck, user, session):
    memory = post(user, "/memories", content="The keys are in the drawer")
    deck.sql("UPDATE memories SET warnings = '[7]' WHERE user_id = %s", user.user_id)
    reply = session.get(path_of(memory), headers={"Accept-Language": "es"})
    deck.sql("UPDATE memories SET warnings = '[]' WHERE user_id = %s", user.user_id)
    assert (reply.status_code, "Ir a tus recuerdos" in reply.text) == (500, True)
