"""Small files that take far too much to read, through a real daemon."""

import contextlib
import json
import shutil
import socket
import zlib
from pathlib import Path

import psutil
import pytest

from contract.errors import LimitExceeded
from media.documents.pages import pictures
from tests.deck.modules.documents.samples import INVOICE, pdf, request
from tests.support.batches import finished, statuses, submit
from tests.support.deck import contract, eventually, running_deck


def drawing(strokes, stroke=b"10 10 m 290 150 l S\n", times=1):
    """A page that draws one form `times` over."""
    form = zlib.compress(stroke * strokes, 6)
    page = b"/D Do\n" * times
    objects = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        b"<</Type/Pages/Count 1/Kids[3 0 R]>>",
        b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 300 160]/Contents 4 0 R"
        b"/Resources<</XObject<</D 5 0 R>>>>>>",
        b"<</Length %d>>stream\n%s\nendstream" % (len(page), page),
        b"<</Subtype/Form/BBox[0 0 300 160]/Filter/FlateDecode/Length %d>>stream\n%s\nendstream"
        % (len(form), form),
    ]
    body = b"".join(b"%d 0 obj\n%s\nendobj\n" % each for each in enumerate(objects, 1))
    return b"%PDF-1.4\n" + body + b"trailer\n<</Root 1 0 R>>\nstartxref\n0\n%%EOF\n"


@pytest.fixture(scope="module")
def dense():
    """300 KB, which PDFium turns into more than a gigabyte."""
    return drawing(6_000_000)


# Each of its strokes is cheap to hold and slow to read: minutes in all.
ENDLESS = drawing(500_000, b"1 w 1 w 1 w 1 w\n", times=3000)


@contextlib.contextmanager
def memory_stays_flat(deck, within_mb):
    def read(name):
        status = Path(f"/proc/{deck.process.pid}/status").read_text()
        return int(status.partition(f"{name}:")[2].split()[0]) / 1024

    Path(f"/proc/{deck.process.pid}/clear_refs").write_text("5")  # Forget the earlier peak.
    before = read("VmRSS")
    yield
    assert read("VmHWM") - before < within_mb


def parsers(deck):
    """With the process that they are forked from."""
    found = []
    for child in psutil.Process(deck.process.pid).children():
        with contextlib.suppress(psutil.Error):
            if "multiprocessing.forkserver" in " ".join(child.cmdline()):
                found += [child, *child.children()]
    return found


def busy_parsers(deck, count):
    """Waits for those that read a slow page. Short ones come first, to count the pages."""

    def found():
        with contextlib.suppress(psutil.NoSuchProcess):
            busy = [each for each in parsers(deck)[1:] if each.cpu_times().user > 0.2]
            return len(busy) >= count and busy

    return eventually(found, 30)


def is_alive(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


@contextlib.contextmanager
def waiting_for(deck, user, sent):
    """Leaving the block hangs up."""
    body = json.dumps(sent).encode()
    head = f"POST /v1/execute HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {user.token}\r\n"
    with socket.create_connection(("127.0.0.1", deck.port)) as connection:
        connection.sendall(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)
        yield


def test_a_dense_drawing_is_refused_under_the_default_cap(deck, pod, user, dense):
    assert len(dense) < 500_000
    user.execute(request("OCR_CORE", pdf(INVOICE)))
    with memory_stays_flat(deck, 50):
        reply = user.post("/v1/execute", json=request("OCR_CORE", dense))
    assert reply.status_code == 413
    assert "1024 MB (limits.parse_memory_mb)" in reply.json()["errors"][0]["message"]
    assert not pod.jobs


def test_in_a_batch_it_fails_alone_in_every_module(deck, pod, user, dense):
    deck.configure({"limits": {"parse_memory_mb": 64}})
    modules = ["OCR_CORE", "PDF_SCANNER", "FIELD_EXTRACTOR", "INPUT_NORMALIZER"]
    items = [request(module, file) for module in modules for file in (dense, pdf(INVOICE))]
    with memory_stays_flat(deck, 100):
        batch = finished(user, submit(user, items))
    assert statuses(batch) == ["ERROR", "SUCCESS"] * 4
    for item in batch["items"][::2]:
        assert "limits.parse_memory_mb" in user.steps(item["trace_id"])[-1]["error_message"]
    assert not pod.jobs


def test_a_slow_file_is_stopped_at_the_cap_on_time(deck, user):
    deck.configure({"limits": {"parse_seconds": 0.5}})
    (error,) = user.execute(request("INPUT_NORMALIZER", ENDLESS), 413)["errors"]
    assert "0.5 seconds (limits.parse_seconds)" in error["message"]
    eventually(lambda: not parsers(deck)[1:], 10)


def test_heavy_files_hold_up_no_other_user_and_stop_when_cancelled(deck, user):
    heavy = [request("INPUT_NORMALIZER", ENDLESS + b"\n" * n) for n in range(14)]
    with contextlib.ExitStack() as calls, deck.add_user() as other:
        for each in heavy:
            calls.enter_context(waiting_for(deck, user, each))
        running = busy_parsers(deck, 2)
        for small in ("One line", pdf(INVOICE)):
            other.execute(request("INPUT_NORMALIZER", small))
        assert all(map(is_alive, running))
    eventually(lambda: not parsers(deck)[1:], 10)
    eventually(lambda: all(user.story(each)[-1] == "CANCEL CANCELLED" for each in heavy), 10)


def test_a_parser_that_dies_fails_only_its_own_request(deck, user):
    batch_id = submit(user, [request("INPUT_NORMALIZER", ENDLESS)])
    (parser,) = busy_parsers(deck, 1)
    parser.kill()
    (item,) = finished(user, batch_id)["items"]
    assert user.steps(item["trace_id"])[-1]["error_code"] == "PARSER_CRASHED"
    user.execute(request("INPUT_NORMALIZER", pdf(INVOICE)))


def test_parsers_start_with_the_first_file_and_never_outlive_the_daemon():
    with running_deck({}) as deck:
        deck.owner.execute(request("INPUT_NORMALIZER", "One line"))
        assert not parsers(deck)
        with waiting_for(deck, deck.owner, request("INPUT_NORMALIZER", ENDLESS)):
            (parser,), server = busy_parsers(deck, 1), parsers(deck)[0]
            # It is no fork of the daemon, whose memory has the keys.
            assert not any("psycopg" in each.path for each in parser.memory_maps())
            deck.kill()
        eventually(lambda: not (is_alive(server) or is_alive(parser)), 10)
        deck.start()  # To stop its Postgres.


@pytest.mark.slow
def test_json_of_millions_of_values_is_never_built_in_the_daemon(deck, user):
    payload = {"type": "structured", "options": {"field": "last"}}
    user.execute(contract("OUTPUT_ADAPTER", payload | {"content": {"last": 1}}))
    sent = contract("OUTPUT_ADAPTER", payload | {"content": {"rows": "ROWS", "last": "é"}})
    body = json.dumps(sent).replace('"ROWS"', json.dumps([{"a": {}}] * 500_000))
    with memory_stays_flat(deck, 80):
        reply = user.post("/v1/execute", content=body)
    assert reply.json()["result"]["data"]["content"] == '"é"\n'


def test_a_dense_page_within_the_caps_reaches_the_worker_as_a_picture(deck, pod, user):
    user.post("/v1/execute", json=request("OCR_CORE", drawing(60_000, b"9 9 m 10 10 l S\n")))
    assert pod.jobs[0]["payload"]["type"] == "image"


def test_a_worker_draws_pages_outside_its_own_process(dense):
    with pytest.raises(LimitExceeded, match="more memory"):
        list(pictures(dense))


def test_a_users_own_batch_does_not_hold_up_their_other_requests(deck, user):
    batch_id = submit(user, [request("INPUT_NORMALIZER", ENDLESS + b"\n" * n) for n in range(8)])
    running = busy_parsers(deck, 2)
    user.execute(request("INPUT_NORMALIZER", pdf(INVOICE)))
    assert all(map(is_alive, running))
    user.post(f"/v1/batches/{batch_id}/cancel")
    eventually(lambda: not parsers(deck)[1:], 10)


def test_files_are_still_read_after_the_temporary_folder_is_cleaned(deck, user):
    user.execute(request("INPUT_NORMALIZER", pdf(INVOICE)))
    server = parsers(deck)[0]
    (address,) = (each.laddr for each in server.net_connections("unix") if each.laddr)
    shutil.rmtree(Path(address).parent)
    user.execute(request("INPUT_NORMALIZER", pdf(INVOICE[:1])))
    eventually(lambda: not is_alive(server), 10)


@pytest.mark.slow
def test_a_pdf_of_tables_is_read_unless_its_text_would_not_fit_in_memory(deck, user):
    table = [(20 + 70 * c, 20 + 14 * r, f"{r * c}.50") for r in range(55) for c in range(8)]
    # 38 such pages are to this limit as 600 are to the default.
    deck.configure({"limits": {"parse_memory_mb": 64}})
    pages = [[*table, (20, 820, f"Page {n}")] for n in range(38)]
    reply = user.execute(request("OCR_CORE", pdf(*pages, size=(595, 842))))
    endings = [each["text"].rpartition("\n")[2] for each in reply["result"]["data"]["pages"]]
    assert endings == [f"Page {n}" for n in range(38)]
    (error,) = user.execute(request("OCR_CORE", pdf(*[table] * 100, size=(595, 842))), 413)[
        "errors"
    ]
    assert "The PDF's text takes more memory" in error["message"]
