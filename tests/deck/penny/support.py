"""A client of /ws/voice, and a relay that shows what passes between DECK and a real worker."""

import contextlib
import json
import threading
import time
from dataclasses import dataclass, field

import numpy as np
from websockets.exceptions import ConnectionClosed, InvalidHandshake
from websockets.sync.client import connect
from websockets.sync.server import serve

from tests.support.audio import RATE, SENTENCES, samples

SMALLEST = "HuggingFaceTB/SmolLM2-135M-Instruct"
PATIENCE_S = 240


def pcm_of(audio):
    return (audio * 32767).astype("<i2").tobytes()


def quiet(seconds):
    return bytes(2 * round(seconds * RATE))


def clip(index=0):
    return pcm_of(samples(SENTENCES[index].path))


def at_input_rate(pcm):
    """Speech from TTS_ENGINE, as a microphone would give it."""
    audio = np.frombuffer(pcm, "<i2").astype(float)
    count = len(audio) * RATE // 24_000
    resampled = np.fft.irfft(np.fft.rfft(audio), count) * count / len(audio)
    return (0.7 * resampled).astype("<i2").tobytes()


def open_socket(url, token):
    return connect(
        url.replace("http", "ws", 1).rstrip("/") + "/ws/voice",
        additional_headers={"Authorization": f"Bearer {token}"},
        proxy=None,
        open_timeout=PATIENCE_S,
        ping_interval=None,
        max_size=None,
        max_queue=None,
    )


class Call:
    def __init__(self, socket):
        self.socket = socket
        self.messages = []
        self.audio = b""

    def send(self, kind, **fields):
        self.socket.send(json.dumps({"type": kind, **fields}))

    def say(self, pcm, then_quiet_s=1):
        pcm += quiet(then_quiet_s)
        for start in range(0, len(pcm), 32_000):
            self.socket.send(pcm[start : start + 32_000])

    def until(self, kind):
        """The next message of that type. An error on the way fails the test."""
        while True:
            frame = self.socket.recv(PATIENCE_S)
            if isinstance(frame, bytes):
                self.audio += frame
                continue
            self.messages.append(message := json.loads(frame))
            if message["type"] == kind:
                return message
            assert message["type"] != "error", message

    def all(self, kind):
        return [message for message in self.messages if message["type"] == kind]

    def ask(self, pcm=None):
        self.say(pcm or clip())
        return self.until("turn_ended")

    def finish(self):
        """The last turn's end, without waiting for its audio to play."""
        self.send("session_end", finish=True)
        self.until("session_ended")
        return self.all("turn_ended")[-1]


@contextlib.contextmanager
def calling(caller, **start):
    with open_socket(str(caller.base_url), caller.token) as socket:
        call = Call(socket)
        call.send("session_start", **start)
        call.session_id = call.until("session_started")["session_id"]
        yield call


@dataclass
class RelayedJob:
    input: dict
    sent_at: float
    frames: list = field(default_factory=list)
    """The worker's, each after its time."""

    @property
    def module(self):
        return self.input["routing"]["module"]

    @property
    def parts(self):
        return [
            (at, part["output"]["data"]["text"])
            for at, frame in list(self.frames)
            for part in frame.get("stream", [])
        ]


class Relay(contextlib.ExitStack):
    def __init__(self, worker):
        super().__init__()
        self.worker = worker
        self.jobs = []
        self.sockets = []
        self.on_frame = lambda job, frame: None
        """Called before each frame of the worker's is passed on."""
        server = self.enter_context(
            serve(self._pass, "127.0.0.1", 0, compression=None, max_size=None, ping_interval=None)
        )
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.url = f"ws://127.0.0.1:{server.socket.getsockname()[1]}/ws/voice"
        self.callback(self.drop)

    def of(self, module):
        return [job for job in self.jobs if job.module == module]

    @property
    def answers(self):
        """The CHAT jobs, without those that only read ahead."""
        return [job for job in self.of("CHAT") if job.input["payload"]["options"]["max_tokens"] > 1]

    def drop(self):
        while self.sockets:
            with contextlib.suppress(OSError):
                self.sockets.pop().socket.shutdown(2)

    def _pass(self, near):
        self.sockets.append(near)
        key = near.request.headers["Authorization"].removeprefix("Bearer ")
        job = None

        def back():
            with contextlib.suppress(ConnectionClosed):
                for text in far:
                    job.frames.append((time.monotonic(), frame := json.loads(text)))
                    self.on_frame(job, frame)
                    near.send(text)
            near.close()

        with (
            contextlib.suppress(ConnectionClosed, InvalidHandshake, OSError),
            open_socket(self.worker.url, key) as far,
        ):
            threading.Thread(target=back, daemon=True).start()
            for text in near:
                job = RelayedJob(json.loads(text)["input"], time.monotonic())
                self.jobs.append(job)
                far.send(text)
