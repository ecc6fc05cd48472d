"""How the cost of adding files grows with their number, and that of a transcript with its length.

The worker is a stand-in that answers at once, so the figures are DECK's own: storing, parsing,
summarising and indexing. Files are Word documents, PDFs and invoices of a page or two.
"""

import random
import time
from pathlib import Path
from statistics import median

import psutil

from benchmarks.memory_recall import read
from benchmarks.processes import memory_mb
from tests.deck.sherpa.memory.samples import INVOICE_LINES, paged, timed, word_file
from tests.deck.sherpa.support import Person, settled
from tests.support.deck import Deck, eventually, running_deck
from tests.support.fakes import FakeProvider, FakeRunPod

COUNTS = (20, 200)
MINUTES = (1, 180)
LINE_S = 4


def made_file(number: int, said: list[str]) -> tuple[str, bytes]:
    lines = random.Random(number).sample(said, 16)
    if number % 3 == 0:
        return f"minutes {number}.docx", word_file(*lines)
    if number % 3 == 1:
        return f"report {number}.pdf", paged(lines[:8], lines[8:])
    return f"{number}.pdf", paged([INVOICE_LINES[0], f"Factura nº {number}", *INVOICE_LINES[2:]])


def timed_ms(work) -> float:
    started = time.perf_counter()
    work()
    return round(1000 * (time.perf_counter() - started), 1)


def adding(deck: Deck, count: int, said: list[str]) -> dict[str, float]:
    daemon, note_ms = psutil.Process(deck.process.pid), []
    with Person.of(deck) as person:
        started, cpu_s = time.perf_counter(), sum(daemon.cpu_times()[:2])
        for number in range(count):
            person.add_file(*made_file(number, said))
        stored_s = time.perf_counter() - started
        while person.memories(status="waiting,reading", limit=1, excerpt=0):
            note_ms.append(timed_ms(lambda: person.remember("A note, meanwhile")))
            time.sleep(0.5)
        settled(deck, person)
        assert not person.memories(status="failed")
        return {
            "stored_s": round(stored_s, 2),
            "read_and_embedded_s": round(time.perf_counter() - started, 2),
            "daemon_cpu_s": round(sum(daemon.cpu_times()[:2]) - cpu_s, 2),
            "daemon_peak_mb": memory_mb(daemon.pid, "VmHWM"),
            "note_meanwhile_ms": median(note_ms or [0]),
        }


def transcript(deck: Deck, minutes: int, said: list[str]) -> dict[str, float]:
    """It is uploaded, and then marked as a result, since no clip is that long."""
    with Person.of(deck) as person:
        lines = [
            {"start": at, "end": at + LINE_S, "text": text, "words": timed(text, at)}
            | {"speaker": "AB"[at // LINE_S % 2]}
            for at, text in zip(range(0, 60 * minutes, LINE_S), said, strict=False)
        ]
        text = " ".join(each["text"] for each in lines)
        whole = {"text": text, "language": "en", "segments": lines}
        ref = person.post("/v1/content", json=whole | {"duration_s": 60 * minutes}).json()["ref"]
        deck.sql("UPDATE blobs SET handling = '{}' WHERE ref = %s", ref)
        memory = person.call("POST", "/memories/recordings", transcript_ref=ref)
        eventually(lambda: person.memory(memory)["summary"], 200)
        settled(deck, person)

        def edit_ms(change) -> float:
            times = []
            for number in range(5):
                latest = person.memory(memory)
                changes = change(latest, number)
                times.append(timed_ms(lambda: person.edit(latest, **changes)))  # noqa: B023
                settled(deck, person)
            return median(times)

        def open_ms(part: str) -> float:
            path = f"/memories/{memory['memory_id']}{part}"
            return median(timed_ms(lambda: person.get(path).raise_for_status()) for _ in range(9))

        return {
            "words": len(text.split()),
            "memory_ms": open_ms(""),
            "lines_ms": open_ms("/details?words=false"),
            "lines_and_words_ms": open_ms("/details"),
            "edit_line_ms": edit_ms(
                lambda _, n: {"lines": [{"index": n, "text": f"Corrected {lines[n]['text']}"}]}
            ),
            "edit_content_ms": edit_ms(
                lambda latest, n: {"content": latest["content"].replace("Corrected", "Mended", 1)}
            ),
        }


def run(data: Path) -> dict[str, object]:
    turns = (each["text"] for each in read(data / "locomo/turns.jsonl"))
    plain = ("".join(c for c in text if c.isalnum() or c in " ,.?") for text in turns)
    said = [" ".join(text.split()[:11]) for text in plain if text.isascii() and text.strip()]
    with FakeRunPod() as pod, FakeProvider() as api, running_deck({}) as deck:
        deck.point_at(pod.url, api.url)
        adding(deck, 3, said)  # Loads the parsers.
        return {
            "files": {count: adding(deck, count, said) for count in COUNTS},
            "transcript_minutes": {each: transcript(deck, each, said) for each in MINUTES},
        }
