"""The command line's end of a conversation, on files or on the sound card."""

import base64
import contextlib
import json
import os
import sys
import threading
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import get_args

import numpy as np
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import ClientConnection

from contract.errors import BadInput, DeckError, SetupError
from contract.modules import tts_engine
from deck.cli import microphone, sockets
from deck.cli.show import note, plain, print_json
from deck.requests import Json
from media.audio import clips
from media.audio.encoding import speech_of

MAX_INPUT_S = 600


def from_file(start: Json, recording: Path, output: Path, as_json: bool) -> None:
    suffix, formats = output.suffix.lower().removeprefix("."), get_args(tts_engine.AudioFormat)
    if suffix not in formats:
        raise BadInput(f"--output must end in one of .{', .'.join(formats)}")
    if not output.parent.is_dir():
        raise BadInput("The folder of --output does not exist")
    with recording.open("rb") as file:
        samples = clips.decode(file, MAX_INPUT_S)
    pcm = np.clip(np.rint(samples * 32768), -32768, 32767).astype("<i2").tobytes()
    parts: list[bytes] = []
    errors = []
    with _session(start, as_json) as socket:

        def send() -> None:
            step = 2 * clips.SAMPLE_RATE
            with contextlib.suppress(ConnectionClosed):
                for at in range(0, len(pcm), step):
                    socket.send(pcm[at : at + step])
                socket.send(json.dumps({"type": "session_end", "finish": True}))

        threading.Thread(target=send, daemon=True).start()
        for frame in _frames(socket, as_json):
            if isinstance(frame, bytes):
                parts.append(frame)
            elif frame["type"] == "error":
                errors.append(frame)
            elif frame.get("status") == "interrupted":
                parts.clear()
    if parts:
        speech = speech_of(
            parts, tts_engine.SAMPLE_RATE, tts_engine.TtsOptions.model_validate({"format": suffix})
        )
        output.write_bytes(base64.b64decode(speech.audio))
    if errors:
        raise DeckError(errors[0]["message"], code=errors[0]["code"])
    if not parts:
        raise BadInput("No speech was heard in the recording", code="NO_SPEECH")


def live(start: Json, headphones: bool, as_json: bool) -> None:
    unplayed, lock = bytearray(), threading.Lock()

    def play(buffer: memoryview, *_: object) -> None:
        with lock:
            buffer[:] = bytes(unplayed[: len(buffer)]).ljust(len(buffer), b"\0")
            del unplayed[: len(buffer)]

    advice = "Use --input and --output."
    recorded, sounddevice = microphone.record(advice), microphone.sound_library(advice)
    try:
        speaker = sounddevice.RawOutputStream(
            tts_engine.SAMPLE_RATE, callback=play, channels=1, dtype="int16"
        )
    except sounddevice.PortAudioError as error:
        raise SetupError(f"No speaker can be opened ({error}). {advice}") from None

    def listen() -> None:
        with contextlib.suppress(ConnectionClosed, SetupError):
            for heard in recorded:
                # From a loudspeaker, the answer would interrupt itself.
                socket.send(bytes(len(heard)) if unplayed and not headphones else heard)

    def watch_keyboard() -> None:
        with contextlib.suppress(ConnectionClosed):
            while os.read(sys.stdin.fileno(), 1024):
                socket.send(json.dumps({"type": "interrupt"}))

    with _session(start, as_json) as socket, speaker, contextlib.suppress(KeyboardInterrupt):
        for work in (listen, watch_keyboard):
            threading.Thread(target=work, daemon=True).start()
        note("Listening. Enter interrupts an answer, and Ctrl-C hangs up.")
        for frame in _frames(socket, as_json):
            if isinstance(frame, bytes):
                with lock:
                    unplayed.extend(frame)
            elif frame["type"] == "error":
                note(f"deck: {frame['message']}")
            elif frame.get("status") == "interrupted":
                with lock:
                    unplayed.clear()


def _session(start: Json, as_json: bool) -> contextlib.AbstractContextManager[ClientConnection]:
    return sockets.session("/ws/voice", start, partial(_frames, as_json=as_json))


def _frames(socket: ClientConnection, as_json: bool) -> Iterator[Json | bytes]:
    """Each is shown as it passes, up to the session's end."""
    for frame in sockets.frames(socket):
        if isinstance(frame, bytes):
            pass
        elif as_json:
            print_json(frame)
            sys.stdout.flush()
        elif frame["type"] in ("transcript", "sentence") and frame["text"]:
            who = "you" if frame["type"] == "transcript" else "penny"
            print(plain(f"{who}: {frame['text']}"), flush=True)
        yield frame
