"""Files as memories: read in the background, kept, listed and corrected."""

import re
from concurrent.futures import ThreadPoolExecutor
from email.message import EmailMessage
from itertools import count
from pathlib import Path

import pytest

from tests.deck.admin.support import flip_stored, stored_at
from tests.deck.modules.documents.pages import one_page
from tests.deck.modules.documents.samples import encrypted_pdf, pdf, picture, request, saved
from tests.deck.modules.test_reading import BODY, LETTERHEAD
from tests.deck.sherpa.memory.samples import (
    INVOICE_LINES,
    SAID,
    dated_meeting,
    hear_meeting,
    meeting,
    paged,
    word_file,
)
from tests.deck.sherpa.support import settled
from tests.support.batches import finished, statuses, submit
from tests.support.deck import eventually, speech

CFDI = Path(__file__).parents[2] / "modules/field_extractor/cases/cfdi.xml"


@pytest.fixture(autouse=True)
def meetings(deck, pod):
    pod.results["ASR_ENGINE"] = hear_meeting


def file_of(person, memory, **headers):
    return person.get(f"/memories/{memory['memory_id']}/file", headers=headers)


def live_blobs(deck, person):
    query = "SELECT ref FROM blobs WHERE user_id = %s AND NOT is_expired(blobs)"
    return [row["ref"] for row in deck.sql(query, person.user_id)]


def codes(memory):
    return [each["code"] for each in memory["warnings"]]


def test_a_recording_is_read_kept_corrected_and_forgotten(deck, ana, ben, api):
    sound = meeting()
    added = ana.add_file("Port meeting 2026-03-02.wav", sound, tags="Puerto,puerto, work")
    assert (added["is_new"], added["status"], added["kind"]) == (True, "waiting", "recording")
    first = ana.once_read(added)
    assert (first["content"], first["speakers"]) == (" ".join(SAID), ["A", "B"])
    assert (first["date"], first["tags"]) == ("2026-03-02", ["puerto", "work"])
    assert first["summary"]
    assert not first["warnings"]
    assert not api.calls
    (task,) = (each for each in first["tasks"] if "budget" in each["task"])
    assert task["due_date"] == "2026-03-06"
    assert len(live_blobs(deck, ana)) == 2

    deck.sql("UPDATE blobs SET expires_at = now() WHERE user_id = %s", ana.user_id)
    deck.owner.post("/v1/gc").raise_for_status()
    part = file_of(ana, first, range="bytes=70000-70009")
    assert (part.status_code, part.content) == (206, sound[70000:70010])
    assert file_of(ben, first).status_code == 404

    line = {"index": 1, "text": "I will send the new budget to Guiomar on Friday."}
    second = ana.edit(first, lines=[line], speakers={"B": "Nicolás Ferrer"}, title="Grúas")
    stale = ana.edit(first, 409, lines=[{"index": 0, "text": "Lost"}])
    assert stale["errors"][0]["code"] == "STALE_VERSION"
    third = ana.edit(second, content=second["content"].replace("crane", "gantry"))
    lines = ana.memory(third, "/details")["segments"]
    assert [(each["start"], each["speaker"]) for each in lines] == [
        (0, "A"),
        (2, "Nicolás Ferrer"),
        (4, "A"),
    ]
    starts = {word["word"]: word["start"] for each in lines for word in each["words"]}
    assert (starts["Guiomar"], starts["Friday."], starts["gantry"]) == (3.2, 3.6, 4.4)
    for words in ("Guiomar", "gantry", "nicolas", "gruas", "Port meeting"):
        assert ana.found(words) == [first["memory_id"]]
    known = deck.sql("SELECT term FROM vocabulary WHERE user_id = %s", ana.user_id)
    assert not [row for row in known if row["term"].startswith(("xiomar", "crane"))]
    assert ana.memories(speaker="FERRER")
    assert not ana.memories(speaker="B")

    deck.sql("UPDATE chores SET due_at = now() WHERE user_id = %s", ana.user_id)
    settled(deck, ana, "summarise")
    again = ana.add_file("Duplicado.wav", sound)
    assert ana.found("duplicado") == [first["memory_id"]]
    assert (again["is_new"], again["version"], again["title"]) == (False, third["version"], "Grúas")
    assert {"Nicolás Ferrer"} == {t["owner"] for t in again["tasks"] if "Guiomar" in t["task"]}
    path = f"/memories/{first['memory_id']}"
    assert ana.refused("POST", f"{path}/retry", 409)["code"] == "CORRECTED"
    assert len(live_blobs(deck, ana)) == 2
    ana.call("DELETE", path)
    assert live_blobs(deck, ana) == []


def test_documents_and_invoices_are_told_apart_named_dated_and_listed(ana):
    lease = paged(["Lease of the warehouse", "Date: 5 March 2024"], [], ["The deposit is zinc."])
    proposal = word_file("Propuesta", "Cada factura se paga a 30 días.", "Total: 4.000,00 €")
    files = {
        "scan0001.pdf": lease,
        "propuesta_final.docx": proposal,
        "f.pdf": paged(INVOICE_LINES),
        "cfdi.xml": CFDI.read_bytes(),
    }
    terms = {"modified_at": "2021-06-30T23:30:00Z", "timezone": "Europe/Madrid"}
    added = [ana.add_file(name, content, **terms) for name, content in files.items()]
    lease, proposal, invoice, cfdi = map(ana.once_read, added)
    assert [(each["kind"], each["title"], each["date"]) for each in (lease, proposal, invoice)] == [
        ("document", "Lease of the warehouse", "2024-03-05"),
        ("document", "propuesta final", "2021-07-01"),
        ("invoice", "Cerámicas Peñalba, S.L. 2025/0412", "2025-04-03"),
    ]
    assert cfdi["kind"] == "invoice"
    assert "<" not in cfdi["content"]
    lease = ana.edit(lease, content=lease["content"].replace("the warehouse", "it"))
    last = ana.memory(lease, "/details")["pages"][-1]
    assert (last["number"], lease["content"][last["start"] :]) == (3, "The deposit is zinc.")

    assert "AMBIGUOUS_TOTAL" in codes(invoice)
    assert "thousands" in ana.edit(invoice, 400, fields={"total": "1.210"})["errors"][0]["message"]
    fixed = ana.edit(invoice, fields={"total": "121,00", "issuer": "Azulejos Ríos"})
    total = ana.memory(fixed, "/details")["invoices"][0]["fields"]["total"]
    assert total == {
        "value": 121,
        "source": None,
        "corrected": True,
        "confirmed_by": ["arithmetic"],
    }
    assert (codes(fixed), fixed["title"]) == ([], "Azulejos Ríos 2025/0412")
    slip = ana.edit(fixed, fields={"total": "7431"})
    assert (codes(slip), list(slip["invoices"][0]["doubts"])) == (["AMBIGUOUS_TOTAL"], ["total"])
    assert ana.found("7431")[0] == slip["memory_id"]
    assert codes(ana.edit(slip, fields={"total": "7431"})) == []

    def listed(**query):
        page = ana.get("/memories", params=query).raise_for_status().json()
        return page["total"], [each["file"]["name"] for each in page["memories"]]

    assert listed(issuer="rios") == (1, ["f.pdf"])
    assert listed(since="2024-03-05", until="2024-03-05", kind="document") == (1, ["scan0001.pdf"])
    assert listed(kind="document", order="date", limit=1) == (2, ["scan0001.pdf"])
    assert listed(limit=1, offset=2) == (4, ["propuesta_final.docx"])
    short = ana.memories(excerpt=5)[-1]
    assert (short["content"], short["characters"]) == ("Lease", len(lease["content"]))


@pytest.mark.parametrize("format_", ["png", "pdf"])
def test_a_scanned_invoice_goes_through_ocr_once(ana, pod, format_):
    pod.results["OCR_CORE"] = one_page("Invoice 17 Total: 121.00 EUR")
    added = ana.add_file(f"scan.{format_}", saved(picture(), format_), kind="invoice")
    assert [each["total"] for each in ana.once_read(added)["invoices"]] == [121]
    assert [job["routing"]["module"] for job in pod.jobs].count("OCR_CORE") == 1


def test_each_scanned_page_of_each_attachment_keeps_its_own_text(ana, pod):
    numbers = count(1)
    pod.results["OCR_CORE"] = lambda *_: one_page(f"Sheet number {next(numbers)}")
    mail = EmailMessage()
    mail["From"], mail["To"], mail["Subject"] = "a@example.com", "b@example.com", "Scans"
    mail.set_content("Both are attached.")
    for name in ("one.pdf", "two.pdf"):
        scan = saved(picture(), "pdf", picture(), title=name)
        mail.add_attachment(scan, maintype="application", subtype="pdf", filename=name)
    memory = ana.once_read(ana.add_file("scans.eml", bytes(mail), kind="invoice"))
    assert sorted(re.findall(r"number (\d)", memory["content"])) == ["1", "2", "3", "4"]
    assert next(numbers) == 5


def test_a_file_that_cannot_be_read_says_why_and_stays(ana):
    locked = ana.once_read(ana.add_file("nómina.pdf", encrypted_pdf()), "failed")
    assert locked["error"]["code"] == "ENCRYPTED_PDF"
    assert ana.found("nomina") == [locked["memory_id"]]
    assert file_of(ana, locked).content == encrypted_pdf()
    assert ana.add_file("none.txt", b"", 400)["errors"][0]["code"] == "EMPTY_INPUT"
    refused = ana.add_file("a.txt", b"a", 403, sensitivity="secret")
    assert refused["errors"][0]["code"] == "SECRET_NOT_REMEMBERED"
    form = ana.post("/memories/files", params={"name": "a.txt"}, files={"file": b"A text"})
    assert form.status_code == 400
    page = ana.once_read(ana.add_file("C:\\Calls\\Lucía.mp3", b"<html><p>Not found</p></html>"))
    assert (page["title"], codes(page)) == ("Lucía", ["MISNAMED"])


def test_files_wait_for_a_worker_that_is_down_and_others_go_on(deck, ana, pod, api):
    pod.results["OCR_CORE"] = one_page("Warranty of the boiler")
    pod.stop()
    waiting = [
        ana.add_file("a", dated_meeting("2024-02-29T12:00:00Z")),
        ana.add_file("b.png", saved(picture())),
    ]
    letter = ana.once_read(ana.add_file("letter.txt", b"Please call the notary tomorrow."))
    assert letter["tasks"]
    for each in waiting:
        error = eventually(lambda each=each: ana.memory(each)["error"])
        assert error["code"] == "TARGET_UNAVAILABLE"
    pod.start()
    assert [ana.once_read(each)["content"][:8] for each in waiting] == ["Good mor", "Warranty"]
    assert ana.memory(waiting[0])["date"] == "2024-02-29"
    assert not api.calls


def test_a_proxys_errors_make_a_file_wait_but_one_that_fails_a_healthy_worker_ends(deck, ana, pod):
    pod.behaviour = 503
    added = ana.add_file("a.wav", meeting())
    eventually(lambda: ana.memory(added)["error"])
    deck.sql("UPDATE chores SET due_at = now(), tries = 3 WHERE user_id = %s", ana.user_id)
    query = "SELECT FROM chores WHERE user_id = %s AND set_aside = 'WAITING'"
    eventually(lambda: deck.sql(query, ana.user_id))
    pod.behaviour = "failed"
    assert ana.once_read(added, "failed")["error"]["code"] == "TARGET_ERROR"
    pod.behaviour = "ok"
    assert ana.once_read(ana.call("POST", f"/memories/{added['memory_id']}/retry"))["speakers"]


def test_a_file_made_stricter_while_it_is_read_is_read_again_as_such(deck, ana, pod):
    pod.behaviour = "stuck"
    added = ana.add_file("a.wav", meeting())
    eventually(lambda: len(pod.jobs) == 2 and ana.memory(added)["progress"] == 0)
    pod.behaviour = "ok"
    ana.edit(ana.memory(added), sensitivity="HIGH", title="Mine")
    assert ana.once_read(added)["title"] == "Mine"
    query = "SELECT data_sensitivity FROM steps WHERE user_id = %s AND step_type = 'COMPLETE'"
    assert {row["data_sensitivity"] for row in deck.sql(query, ana.user_id)} == {"HIGH"}


def test_a_file_that_policy_refuses_is_read_once_that_is_mended(deck, ana, pod, api):
    deck.grace(mode="EXTERNAL")
    added = ana.add_file("a.wav", meeting())
    assert ana.once_read(added, "failed")["error"]["code"] == "NO_PERMITTED_TARGET"
    deck.point_at(pod.url, api.url)
    eventually(lambda: ana.memory(added)["status"] == "ready")


def test_a_letter_is_ready_without_its_logo_which_is_read_later_unless_corrected(deck, ana, pod):
    pod.results["OCR_CORE"] = one_page("Hierros Lucena")
    pod.stop()
    files = (pdf([LETTERHEAD, *BODY, (30, 150, f"Copy {n}")]) for n in (1, 2))
    left, typed = (ana.once_read(ana.add_file("letter.pdf", each)) for each in files)
    assert (codes(left)[-1], bool(left["summary"])) == ("PICTURES_NOT_READ", True)
    typed = ana.edit(typed, content=typed["content"].replace("roof", "gate"))
    pod.start()
    eventually(lambda: not deck.sql("SELECT FROM chores WHERE kind = 'read'"))
    assert ("Lucena" in ana.memory(left)["content"], codes(ana.memory(left))) == (True, [])
    assert ana.memory(typed)["content"] == typed["content"]


def test_a_memory_whose_stored_files_are_lost_is_still_corrected_and_gets_its_file_back(deck, ana):
    files = {"REC_01.wav": meeting(), "f.pdf": paged(INVOICE_LINES)}
    talk, invoice = (ana.once_read(ana.add_file(*each)) for each in files.items())
    for ref in live_blobs(deck, ana):
        if (path := stored_at(deck, ref)[0]).parent.name == "packs":
            flip_stored(deck, ref)
        else:
            path.unlink()
    ana.add_file("REC_01.wav", meeting())
    assert file_of(ana, talk).content == meeting()
    deck.sql("UPDATE blobs SET damage = 'missing' WHERE user_id = %s", ana.user_id)
    deck.owner.post("/v1/gc", params={"lost": True}).raise_for_status()

    talk = ana.edit(talk, content=talk["content"].replace("harbour", "quay"))
    lines = ana.memory(talk, "/details")["segments"]
    assert [each["start"] for each in lines] == [0, 2, 4, 4.2]
    assert talk["title"].startswith("Good morning, this is about the quay contract.")
    (head,) = ana.edit(invoice, fields={"total": "121"})["invoices"]
    assert (head["issuer"], head["total"]) == ("Cerámicas Peñalba, S.L.", 121)


def test_a_memory_whose_summary_fails_is_kept_and_says_so(deck, ana):
    deck.configure({"limits": {"document_mb": 1}})
    memory = ana.once_read(ana.add_file("a.docx", word_file(*["Ñandú. " + "é" * 2000] * 280)))
    assert (memory["summary"], codes(memory)) == (None, ["NO_SUMMARY", "NO_TASKS"])
    assert ana.found("ñandu") == [memory["memory_id"]]


def test_forgetting_a_file_stops_its_reading(deck, ana, pod):
    pod.behaviour = "stuck"
    added = ana.add_file("a.wav", meeting(), title="Mine")
    eventually(lambda: pod.jobs)
    assert ana.edit(ana.memory(added), 409, content="Typed")["errors"][0]["code"] == "NOT_READY"
    ana.call("DELETE", f"/memories/{added['memory_id']}")
    eventually(lambda: pod.cancelled and not live_blobs(deck, ana))


def test_one_file_sent_at_once_is_one_memory_and_one_edit_of_a_copy_wins(deck, ana):
    with ThreadPoolExecutor(4) as threads:
        added = list(threads.map(lambda n: ana.add_file(f"{n}.txt", b"One text."), range(4)))
        assert sorted(each["is_new"] for each in added) == [False, False, False, True]
        memory = ana.once_read(added[0])

        def edit(number):
            body = {"version": memory["version"], "title": f"Title {number}"}
            return ana.patch(f"/memories/{memory['memory_id']}", json=body).status_code

        assert sorted(threads.map(edit, range(4))) == [200, 409, 409, 409]
    assert len(live_blobs(deck, ana)) == 1


def test_a_correction_embeds_only_its_passage(deck, ana, pod):
    text = " ".join(f"Clause {n} binds both of the parties for {n} years." for n in range(60))
    memory = ana.once_read(ana.add_file("terms.txt", text.encode()))
    settled(deck, ana)
    query = "SELECT starts_at, ends_at FROM memory_vectors WHERE user_id = %s ORDER BY 1"
    before = deck.sql(query, ana.user_id)
    pod.jobs.clear()
    ana.edit(memory, content=text.replace("Clause 2 binds", "Clause 2 releases"))
    settled(deck, ana)
    sent = [each for job in pod.jobs for each in job["payload"]["content"]]
    assert (len(before), len(sent)) == (12, 1)
    after = deck.sql(query, ana.user_id)
    assert [each["ends_at"] - 3 for each in after] == [each["ends_at"] for each in before]


def test_a_batch_is_remembered_with_its_files(deck, ana):
    invoice = paged(INVOICE_LINES)
    requests = [
        speech(meeting(), context={"human_readable": "call.wav"}),
        request("FIELD_EXTRACTOR", invoice, context={"human_readable": "f.pdf"}),
        speech(meeting(1), security={"data_sensitivity": "SECRET"}),
    ]
    batch = finished(ana, submit(ana, requests, remember=True))
    assert statuses(batch) == ["SUCCESS", "SUCCESS", "ERROR"]
    settled(deck, ana, "remember")
    kept = {each["kind"]: each for each in map(ana.once_read, ana.memories())}
    deck.sql("UPDATE blobs SET expires_at = now() WHERE user_id = %s", ana.user_id)
    assert file_of(ana, kept["recording"]).content == meeting()
    assert file_of(ana, kept["invoice"]).content == invoice
    assert not ana.add_file("again.wav", meeting())["is_new"]
