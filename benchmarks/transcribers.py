"""The sides of the speech benchmarks. Each takes a file and a language, or None to detect it."""

import json
import subprocess
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from importlib.metadata import version
from pathlib import Path

from benchmarks.peers import peer_programs, peer_variables
from tests.support.deck import running_deck, speech
from worker.models.store import converted_model
from worker.settings import available_cores

Transcriber = Callable[..., dict]
"""Gives at least `text` and `language`."""

# At DECK's own versions, so that a ratio owes nothing to a newer library.
PEER = [
    f"{name}=={version(name)}"
    for name in ("faster-whisper", "ctranslate2", "av", "numpy", "onnxruntime", "tokenizers")
]


def peer(model: str) -> AbstractContextManager[Transcriber]:
    """`transcribe()` with its defaults, or the batched pipeline when given a `batch_size`."""
    python = peer_programs("faster-whisper", *PEER) / "python"
    script = Path(__file__).with_name("whisper_peer.py")
    folder = converted_model("speech", model).folder
    return _process([python, "-P", script, folder, str(available_cores())], peer_variables())


@contextmanager
def daemon(model: str) -> Iterator[Transcriber]:
    with running_deck({"replay": False}, {"WORKER_ASR_MODEL": model}) as deck:
        deck.owner.timeout = None

        def transcribe(path: Path, language: str | None) -> dict:
            request = speech(path.read_bytes(), {"language": language})
            return deck.owner.execute(request)["result"]["data"]

        yield transcribe


@contextmanager
def _process(command: list, variables: Mapping[str, str]) -> Iterator[Transcriber]:
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=variables) as process:

        def transcribe(path: Path, language: str | None, **options: int) -> dict:
            request = {"audio": str(path), "language": language, **options}
            print(json.dumps(request), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        yield transcribe
