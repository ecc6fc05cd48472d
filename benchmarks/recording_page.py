"""How soon the page of a three-hour recording plays, against that of a one-minute one.

Both go through the daemon, with a stand-in worker that gives a line every four seconds, with its
words' times and two speakers. Each time runs from asking for the page to hearing the sound advance
with its line marked, in Chromium.
"""

import io
import statistics
import time
from pathlib import Path

import av

from tests.deck.console.memories import add, meeting, path_of
from tests.deck.console.support import chromium, root_of
from tests.support import audio
from tests.support.deck import eventually, running_deck
from tests.support.fakes import FakeProvider, FakeRunPod

MINUTES = {"one_minute": 1, "three_hours": 180}
ROUNDS = 7

_PLAY = """() => new Promise((resolve) => {
    const audio = document.querySelector("audio"), from = audio.currentTime;
    document.getElementById("play").click();
    const isPlaying = () =>
        audio.currentTime > from + 0.01 && document.querySelector(".line[aria-current]");
    const check = () => (isPlaying() ? resolve(performance.now()) : requestAnimationFrame(check));
    requestAnimationFrame(check);
})"""


def _repeated(minute: bytes, times: int) -> bytes:
    """Its packets are copied, since encoding hours would take minutes."""
    output, position = io.BytesIO(), 0
    with av.open(output, "w", format="ogg") as whole:
        for _ in range(times):
            with av.open(io.BytesIO(minute)) as part:
                if not whole.streams:
                    whole.add_stream_from_template(part.streams[0])
                for packet in (each for each in part.demux() if each.size):
                    packet.pts = packet.dts = position
                    packet.stream, position = whole.streams[0], position + packet.duration
                    whole.mux(packet)
    return output.getvalue()


def _milliseconds(page, address: str) -> float:
    page.goto("about:blank")
    page.goto(address, wait_until="domcontentloaded")
    elapsed = page.evaluate(_PLAY)
    # What a page fetches afterwards must not slow the next one.
    page.wait_for_function("() => [...CSS.highlights.get('heard') ?? []][0]?.endOffset")
    return elapsed


def run(data: Path) -> dict:
    minute = audio.encode(audio.speech(60)[0], "ogg", "libopus", 16_000, bit_rate=16_000)
    with FakeRunPod() as pod, FakeProvider() as api, running_deck({}) as deck:
        deck.point_at(pod.url, api.url)
        pod.results["ASR_ENGINE"] = meeting
        paths = {
            name: path_of(add(deck.owner, f"{name}.ogg", _repeated(minute, minutes)))
            for name, minutes in MINUTES.items()
        }
        eventually(lambda: not deck.sql("SELECT 1 FROM chores"), 300)
        return measure(deck, paths)


def measure(deck, paths: dict[str, str]) -> dict:
    with chromium() as browser:
        page = browser.new_page(base_url=deck.url)
        page.goto("/")
        page.fill("[name=token]", deck.owner.token)
        page.keyboard.press("Enter")
        page.wait_for_selector(".signed-in")
        root, figures = root_of(page), {}
        for place, share in {"from_the_start": 0, "from_a_late_match": 0.9}.items():
            addresses = [f"{root}{paths[n]}?t={60 * MINUTES[n] * share}" for n in MINUTES]
            rounds = [[_milliseconds(page, each) for each in addresses] for _ in range(ROUNDS)]
            short, long = map(statistics.median, zip(*rounds, strict=True))
            figures[place] = {"ms": [round(short), round(long)], "ratio": round(long / short, 2)}
        figures["lines"] = page.locator(".line").count()
        began = time.perf_counter()
        page.locator(".line[aria-current] .correct").click()
        page.keyboard.insert_text("Corrected ")
        page.keyboard.press("Enter")
        page.wait_for_selector("#saved:not(:empty)")
        return figures | {"a_correction_in_three_hours_s": round(time.perf_counter() - began, 2)}
