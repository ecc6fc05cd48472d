"""`deck transcribe --live`."""

import contextlib
import json
import os
import signal
import stat
import sys
import threading
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from queue import Queue

from websockets.exceptions import ConnectionClosed
from websockets.sync.client import ClientConnection

from contract.errors import DeckError
from contract.modules.asr_engine import Gap, Transcript
from deck.cli import microphone, sockets
from deck.cli.show import money, note, plain
from deck.formats import Format, about_values
from deck.requests import Json
from media.audio import subtitles
from media.audio.pipes import pcm_from

# Ten minutes of a microphone, for a model that is still loading or too slow to keep up.
_MOST_WAITING = 20_000
_FRAME_BYTES = 2 * microphone.FRAME_SAMPLES
# Ctrl-C also stops the program that feeds the pipe, whose last audio is still on its way.
_GRACE_S = 0.5
# Shorter than a conversation's, where ending too soon would talk over the user.
_PAUSE_MS = 400


def caption(start: Json, path: Path | None, format_: Format) -> bool:
    """Until the audio ends, or Ctrl-C. False if something that was said is missing."""
    capture, screen = _Capture(_audio(path)), _Screen(format_)

    def finish(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        timer = threading.Timer(_GRACE_S, capture.waiting.put, [None])
        timer.daemon = True
        timer.start()

    signal.signal(signal.SIGINT, finish)
    threading.Thread(target=capture.read, daemon=True).start()
    with sockets.session("/ws/captions", start | {"pause_ms": _PAUSE_MS}) as socket:
        threading.Thread(target=capture.send, args=[socket], daemon=True).start()
        note("Listening. Ctrl-C ends, after the last sentence.")
        for frame in sockets.frames(socket):
            if isinstance(frame, dict) and "start" in frame:
                screen.show(frame)
            elif isinstance(frame, dict) and frame["type"] == "error":
                raise DeckError(frame["message"], code=frame["code"])
    if capture.failure:
        raise capture.failure
    note(screen.summary())
    return screen.is_whole


def _audio(path: Path | None) -> Iterator[bytes]:
    if path is None and stat.S_ISCHR(os.fstat(sys.stdin.fileno()).st_mode):
        return microphone.record("Or pipe audio in.")
    is_stdin = path is None or str(path) == "-"
    descriptor = sys.stdin.fileno() if is_stdin else os.open(str(path), os.O_RDONLY)

    def decoded() -> Iterator[bytes]:
        yield from pcm_from(partial(os.read, descriptor))

    return decoded()


class _Capture:
    """It reads from the start, so that what is said while the model loads is not lost."""

    def __init__(self, audio: Iterator[bytes]) -> None:
        self._audio = audio
        self.waiting: Queue[bytes | None] = Queue(_MOST_WAITING)
        self.failure: Exception | None = None

    def read(self) -> None:
        try:
            for pcm in self._audio:
                for at in range(0, len(pcm), _FRAME_BYTES):
                    self.waiting.put(pcm[at : at + _FRAME_BYTES])
        except (DeckError, OSError) as error:
            self.failure = error
        finally:
            self.waiting.put(None)

    def send(self, socket: ClientConnection) -> None:
        with contextlib.suppress(ConnectionClosed):
            for pcm in iter(self.waiting.get, None):
                socket.send(pcm)
            socket.send(json.dumps({"type": "session_end"}))


class _Screen:
    def __init__(self, format_: Format) -> None:
        self._format = format_
        self._cues = 0
        self._costs: list[float | None] = []
        self.is_whole = True

    def show(self, frame: Json) -> None:
        """A caption, or the error that took its place."""
        span = f"{frame['start']:.1f}-{frame['end']:.1f} s"
        gaps = [Gap(**each) for each in frame.get("gaps", [])]
        if frame["type"] == "error":
            gaps = [Gap(start=frame["start"], end=frame["end"], reason=frame["message"])]
            note(f"deck: {span} was not transcribed: {frame['message']}")
        else:
            step = frame["step"]
            self._costs.append(step["cost_units"])
            for warning in about_values(step["warnings"]):
                note(f"warning: in the speech at {span}: {warning['message']}")
            if (used := step["deployment_used"])["fallback_activated"]:
                note(f"fallback: {span} went to {used['provider_used']}: {used['original_error']}")
        self.is_whole &= not gaps
        text, segments = frame.get("text", ""), frame.get("segments", [])
        if segments or gaps:
            heard = Transcript(
                text=text, language=None, duration_s=frame["end"], segments=segments, gaps=gaps
            )
            print(plain(self._rendered(heard)), end="", flush=True)

    def _rendered(self, heard: Transcript) -> str:
        if self._format is Format.JSON:
            return "".join(f"{each.model_dump_json()}\n" for each in [*heard.segments, *heard.gaps])
        if self._format is Format.TXT:
            marked = f"{heard.text} {subtitles.GAP_TEXT}" if heard.gaps else heard.text
            return f"{marked.strip()}\n"
        if self._format is Format.SRT:
            text = subtitles.srt(heard, self._cues + 1)
        else:
            text = subtitles.vtt(heard).removeprefix("WEBVTT\n\n" if self._cues else "")
        self._cues += text.count(" --> ")
        return text

    def summary(self) -> str:
        if not self._costs:
            return "No speech was transcribed"
        known = [cost for cost in self._costs if cost is not None]
        cost = money(sum(known) if len(known) == len(self._costs) else None)
        return f"{len(self._costs)} requests | cost {cost}"
