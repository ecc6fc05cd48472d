"""The one reader, through a daemon."""

import base64
from email.message import EmailMessage

import pypdfium2 as pdfium
import pytest

from media.documents import pdf_pages
from tests.deck.modules.documents.pages import TYPED, one_page
from tests.deck.modules.documents.samples import (
    INVOICE,
    pdf,
    picture,
    request,
    saved,
    transforms,
    warnings_of,
)
from tests.media.documents.samples import file, zipped

LETTERHEAD = picture([(30, 15, "Hierros Lucena")])
BODY = [
    (30, 30 + 20 * n, "The committee agreed that the roof must be mended.") for n in range(1, 4)
]
NO_WORKER = {"deployment": {"mode": "EXTERNAL"}}


def text_of(reply):
    return reply["result"]["data"]["text"]


def test_ocr_replaces_a_false_text_layer_and_reads_a_letterhead(local_deck, user):
    text = text_of(user.execute(request("INPUT_NORMALIZER", file("shifted_text_layer.pdf"))))
    assert text.startswith("Harrow Lane Joinery Ltd\n")
    assert text.endswith("GBP 1,488.00")
    reply = user.execute(request("OCR_CORE", file("contract.pdf")))
    assert text_of(reply).startswith("Hierros Lucena, S.L.\nCIF B12345674\n")


def test_a_letterhead_on_every_page_is_one_job(deck, user, pod):
    pod.results["OCR_CORE"] = one_page("Hierros Lucena")
    pages = [[LETTERHEAD, *BODY, (30, 150, f"Page {n}")] for n in range(22)]
    reply = user.execute(request("INPUT_NORMALIZER", pdf(*pages)))
    assert (text_of(reply).count("Hierros Lucena\nThe committee"), len(pod.jobs)) == (22, 1)


@pytest.mark.parametrize(
    ("seen", "jobs"), [("Total 1488", 3), ("Total 9000", 6), ("Total 1488 and more", 6)]
)
def test_a_hidden_layer_is_trusted_only_if_a_sample_bears_it_out(deck, user, pod, seen, jobs):
    pod.results["OCR_CORE"] = one_page(seen)
    reply = user.execute(request("OCR_CORE", pdf(*[[(30, 30, "Total 1488"), picture()]] * 6)))
    assert (text_of(reply).split("\n\n"), len(pod.jobs)) == ([seen] * 6, jobs)


@pytest.mark.parametrize("module", ["SUMMARIZER", "LANG_DETECT"])
def test_a_text_modules_ocr_is_a_step_under_its_own_sensitivity(deck, user, pod, api, module):
    pod.results["OCR_CORE"] = one_page("The roof of the old barn must be mended before winter.")
    security = {"data_sensitivity": "HIGH"}
    reply = user.execute(request(module, saved(picture()), security=security))
    assert {"en", pod.results["OCR_CORE"]["text"]} & set(map(str, reply["result"]["data"].values()))
    assert transforms(user, reply) == [module, "OCR_CORE", module]
    steps = [step for step in user.steps(reply) if step["module_name"] == "OCR_CORE"]
    assert {step["data_sensitivity"] for step in steps} == {"HIGH"}
    assert not api.calls


@pytest.mark.parametrize(
    ("page", "status", "warning"),
    [
        ([picture()], "PARTIAL", "GAP"),
        ([LETTERHEAD, *BODY], "SUCCESS", "PICTURES_NOT_READ"),
        ([*INVOICE, picture()], "SUCCESS", "TEXT_NOT_CHECKED"),
    ],
)
def test_without_ocr_the_page_is_named(deck, user, pod, page, status, warning):
    reply = user.execute(request("INPUT_NORMALIZER", pdf(TYPED, page), **NO_WORKER))
    assert (reply["status"]["code"], warnings_of(reply)) == (status, [warning])
    assert ": 2" in reply["warnings"][0]["message"]
    assert not pod.jobs


def test_without_ocr_a_false_text_layer_is_an_error(deck, user):
    sent = request("SUMMARIZER", file("shifted_text_layer.pdf"), **NO_WORKER)
    assert "not read: 1. No target" in user.execute(sent, 403)["errors"][0]["message"]


def test_attachments_are_read_at_any_depth_and_a_bad_one_is_numbered(deck, user):
    mail = EmailMessage()
    mail["From"], mail["Subject"] = "ventas@example.com", "Pedido"
    inner = zipped({"a/hoja.xlsx": file("sheet.xlsx"), "__MACOSX/._hoja.xlsx": b"\0"})
    for name, data in {
        "a.pdf": pdf(TYPED),
        "secreto.pdf": pdf(TYPED)[:300],
        "b.zip": inner,
    }.items():
        mail.add_attachment(data, "application", "octet-stream", filename=name)
    reply = user.execute(request("INPUT_NORMALIZER", mail.as_bytes()))
    assert text_of(reply) == "Pedido\n\nThis page was typed\n\nItem | Cost\nHinges | 42.5"
    assert reply["result"]["data"]["attachments"] == ["a.pdf", "secreto.pdf", "b.zip", "hoja.xlsx"]
    assert (reply["status"]["code"], warnings_of(reply)) == ("PARTIAL", ["ATTACHMENT_NOT_READ"])
    assert reply["warnings"][0]["message"].startswith("Attachment 2 was not read: The PDF is dam")


def test_a_pdfs_attachments_are_read_but_its_xml_is_left_for_machines(deck, user):
    with pdfium.PdfDocument(pdf(TYPED)) as document:
        document.new_attachment("a.xml").set_data(b'<?xml version="1.0"?><Total>5</Total>')
        document.new_attachment("b.txt").set_data(b"A note")
        reply = user.execute(request("INPUT_NORMALIZER", pdf_pages.saved(document)))
    assert text_of(reply) == "This page was typed\n\nA note"


def test_a_narrow_columns_sentence_is_whole(deck, user):
    column = [(30, 30, "The harbour board met on Tuesday to"), (30, 44, "review the contract.")]
    summary = user.execute(request("SUMMARIZER", pdf(column)))["result"]["data"]["summary"]
    assert summary == "The harbour board met on Tuesday to review the contract."


def test_a_document_is_read_aloud(deck, user, pod):
    pod.results["TTS_ENGINE"] = {}
    user.post("/v1/execute", json=request("TTS_ENGINE", pdf(TYPED)))
    assert base64.b64decode(pod.jobs[0]["payload"]["content"]) == b"This page was typed"


def test_archives_within_archives_end_at_a_limit(deck, user):
    data = b"The end"
    for _ in range(9):
        data = zipped({"inner": data})
    (error,) = user.execute(request("INPUT_NORMALIZER", data), 413)["errors"]
    assert "nested" in error["message"]


def test_a_page_sent_as_text_is_not_decoded_by_its_tag(deck, user):
    reply = user.execute(request("INPUT_NORMALIZER", "<meta charset=latin1><p>Año"))
    assert text_of(reply) == "Año"


@pytest.mark.parametrize(
    ("data", "kind", "warnings"),
    [
        (pdf([(30, 30, "El año que viene")]), "document", []),
        ("El año que viene".encode("cp1252"), "text", ["ENCODING_GUESSED"]),
    ],
)
def test_a_document_has_the_vector_of_its_text(deck, user, pod, data, kind, warnings):
    of_text = user.execute(request("EMBEDDINGS", "El año que viene"))
    sent = request("EMBEDDINGS", data)
    sent["payload"]["type"] = kind
    reply = user.execute(sent)
    assert reply["result"]["data"] == of_text["result"]["data"]
    assert [each["code"] for each in reply["warnings"]] == warnings


@pytest.mark.parametrize(
    "data",
    [
        pdf([(30, 30, "A red barn"), (30, 60, "Tax is due"), (30, 90, "A red barn")]),
        zipped({"a": b"A red barn", "b": b"Tax\nis due", "c": pdf([(30, 30, "A red barn")])}),
    ],
)
def test_similarity_compares_a_documents_lines_or_an_archives_files(deck, user, pod, data):
    found = user.execute(request("SIMILARITY", data))["result"]["data"]
    assert (len(found["scores"]), found["best"], found["score"]) == (2, 1, 1)


def test_a_mail_has_its_own_people_day_and_summary_whatever_is_attached(deck, user):
    mail = EmailMessage()
    mail["From"], mail["Date"] = "Luis Gil <l@example.com>", "Mon, 09 Feb 2026 10:00:00 +0100"
    mail.set_content("Hola Ana:\n\n¿Puedes pagar la luz el viernes? Yo llamaré al banco mañana.")
    mail.add_attachment(pdf(INVOICE), "application", "pdf", filename="a.pdf")
    found = user.execute(request("TASK_EXTRACTOR", bytes(mail), {"method": "rules"}))
    assert [(each["owner"], each["due_date"]) for each in found["result"]["data"]["tasks"]] == [
        ("Ana", "2026-02-13"),
        ("Luis Gil", "2026-02-10"),
    ]
    summary = user.execute(request("SUMMARIZER", bytes(mail)))["result"]["data"]["summary"]
    assert summary.startswith("¿Puedes pagar la luz el viernes? Yo llamaré al banco mañana.")
