"""Each module and each use of memory, through each interface that offers it, small and large.

`engine` is the same request sent straight to a worker or, for a module that DECK runs itself, the
time of its own step. The models are the smallest, so that what DECK adds stands out.
"""

import argparse
import base64
import json
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from statistics import median

import openai
from anyio.from_thread import start_blocking_portal
from faker import Faker
from PIL import Image
from skimage.data import astronaut

from benchmarks.memory_recall import read
from contract.modules import MODULES
from contract.modules.embeddings import DEFAULT_EMBEDDING_MODEL
from deck.client.files import Source
from tests.deck.console.support import Session
from tests.deck.modules.documents.samples import saved
from tests.deck.penny.support import SMALLEST
from tests.deck.sherpa.support import Person, settled
from tests.deck.sherpa.test_mcp import over_http, use
from tests.support.deck import Caller, Deck, contract, running_deck
from tests.support.worker import running_worker

Ways = dict[str, Callable[[], object]]
MODELS = {"WORKER_CHAT_MODEL": SMALLEST}
LONG_S = 1.5
"""Work that takes longer is timed once, and other work five times."""


@dataclass(frozen=True)
class Case:
    module: str
    size: str
    name: str
    content: bytes
    options: dict = field(default_factory=dict)

    def request(self) -> dict:
        accepted = MODULES[self.module].contract.capabilities.payload_types
        kind = Source(self.content, name=self.name).payload_type(accepted)
        payload = {"encoding": "base64", "content": base64.b64encode(self.content).decode()}
        if kind == "text":
            payload = {"content": self.content.decode()}
        elif kind == "structured":
            payload = {"content": json.loads(self.content)}
        return contract(self.module, payload | {"type": kind, "options": self.options})


def cases(data: Path) -> Iterator[Case]:
    def file(path: Path) -> tuple[str, bytes]:
        return path.name, path.read_bytes()

    def text(content: str) -> tuple[str, bytes]:
        return "a.txt", content.encode()

    def records(number: int) -> tuple[str, bytes]:
        rows = [{"name": fake.name(), "email": fake.email()} for _ in range(number)]
        return "a.json", json.dumps(rows).encode()

    def photo(picture: Image.Image, scale: int) -> tuple[str, bytes]:
        return "a.jpg", saved(picture.resize([scale * side for side in picture.size]), "jpeg")

    (fake := Faker("es_ES")).seed_instance(0)
    passages = [each["text"] for each in read(data / "xquad/passages_en.jsonl")]
    turns = [f"{each['speaker']}: {each['text']}" for each in read(data / "locomo/turns.jsonl")]
    short, book = text(passages[0]), text("\n\n".join(passages))
    receipt = Image.open(data / "receipts/146.jpg").convert("RGB")
    portrait = Image.fromarray(astronaut())
    scans, faces = [photo(receipt, 1), photo(receipt, 2)], [photo(portrait, 1), photo(portrait, 6)]
    invoice = file(data / "pdfs/invoice_NetpresseInvoice.pdf")
    law = file(data / "pdfs/text_constitucion_es.pdf")
    clip = file(min((data / "speech_en").glob("*.mp3")))
    inputs = {
        "ASR_ENGINE": (clip, file(data / "speech_long/sonnet_1_en.mp3")),
        "TTS_ENGINE": (text(passages[0][:60]), short),
        "CHAT": (text("What is bread made of?"), text(" ".join(passages[:6]))),
        "EMBEDDINGS": (text(passages[0][:60]), text(" ".join(passages[:40]))),
        "SUMMARIZER": (short, book),
        "CLASSIFIER": (short, book),
        "LANG_DETECT": (short, book),
        "TASK_EXTRACTOR": (text("\n".join(turns[:10])), text("\n".join(turns[:500]))),
        "SIMILARITY": (text("\n".join(turns[:2])), text("\n".join(turns[:500]))),
        "HASHER": (short, ("a.bin", bytes(range(256)) * 40_000)),
        "INPUT_NORMALIZER": (invoice, law),
        "FIELD_EXTRACTOR": (invoice, scans[1]),
        "OCR_CORE": scans,
        "IMG_PREPROCESS": scans,
        "PDF_SCANNER": scans,
        "FACE_VECTOR": faces,
        "AVATAR_GEN": faces,
        "OUTPUT_ADAPTER": (records(3), records(20_000)),
        "ID_CONSOLIDATION": (records(3), records(20_000)),
    }
    options = {
        "CHAT": {"max_tokens": 8, "temperature": 0},
        "OUTPUT_ADAPTER": {"format": "csv"},
        "TTS_ENGINE": {"language": "en"},
        # Otherwise these would go to the chat model, and time only that.
        "SUMMARIZER": {"method": "extractive"},
        "CLASSIFIER": {"method": "embeddings"},
        "TASK_EXTRACTOR": {"method": "embeddings"},
        "FIELD_EXTRACTOR": {"rules_only": True},
    }
    for module, pair in inputs.items():
        for size, given in zip(("small", "large"), pair, strict=True):
            yield Case(module, size, *given, options.get(module, {}))


def seconds(work: Callable[[], object]) -> float:
    times: list[float] = []
    while len(times) < 5 and max(times, default=0) < LONG_S:
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return round(median(times), 3)


class Interfaces:
    """One user's way into a daemon through each of them."""

    def __init__(self, stack: ExitStack) -> None:
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        worker = stack.enter_context(running_worker(MODELS))
        self.worker = stack.enter_context(Caller(worker.url, worker.key))
        self.deck: Deck = stack.enter_context(running_deck({"replay": False}, MODELS))
        self.user = stack.enter_context(Person.of(self.deck))
        self.deck.env["DECK_TOKEN"] = self.user.token
        self.console = stack.enter_context(Session(self.deck.url, self.user.token))
        self.sdk = openai.OpenAI(base_url=f"{self.deck.url}/v1", api_key=self.user.token)
        self._portal = portal = stack.enter_context(start_blocking_portal())
        self._mcp = stack.enter_context(
            portal.wrap_async_context_manager(over_http(self.deck, self.user))
        )

    def tool(self, name: str, **arguments: object) -> dict:
        return self._portal.call(lambda: use(self._mcp, name, **arguments))

    def straight_to_worker(self, job: bytes) -> None:
        reply = self.worker.post("/runsync", content=job).json()
        assert reply["output"]["status"]["code"] == "SUCCESS", reply

    def try_it(self, case: Case) -> None:
        fields = {f"option.{name}": value for name, value in case.options.items()}
        last = self.console.run(case.module, self.console.upload(case.name, case.content), **fields)
        assert not last.get("error"), last

    def to_run(self, case: Case) -> Ways:
        (path := self.folder / case.name).write_bytes(case.content)
        options = [f"--option={name}={value}" for name, value in case.options.items()]
        sdk, words = self.sdk, case.content.decode(errors="replace")
        own: dict[str, Ways] = {
            "ASR_ENGINE": {
                "openai": lambda: sdk.audio.transcriptions.create(model="whisper-1", file=path),
                "mcp": lambda: self.tool(
                    "transcribe_audio", audio_base64=base64.b64encode(case.content).decode()
                ),
            },
            "TTS_ENGINE": {
                "openai": lambda: sdk.audio.speech.create(model="tts-1", voice="alloy", input=words)
            },
            "EMBEDDINGS": {
                "openai": lambda: sdk.embeddings.create(model=DEFAULT_EMBEDDING_MODEL, input=words)
            },
            "CHAT": {
                "openai": lambda: sdk.chat.completions.create(
                    model="auto", messages=[{"role": "user", "content": words}], **case.options
                )
            },
        }
        body = json.dumps(case.request()).encode()
        ways: Ways = {
            "http": lambda: self.user.post("/v1/execute", content=body).raise_for_status().json(),
            "cli": lambda: self.deck.cli("run", case.module, path, *options),
            "console": lambda: self.try_it(case),
        }
        if MODULES[case.module].engine:
            job = b'{"input": %b}' % body
            ways["engine"] = lambda: self.straight_to_worker(job)
        return ways | own.get(case.module, {})

    def to_remember(self, note: str) -> dict[str, Ways]:
        user, cli, console, numbers = self.user, self.deck.cli, self.console, count()
        memory_id, question = user.remember(note), "Who won the game?"

        def new() -> str:
            return f"{next(numbers)}. {note}"

        def searched_in_console() -> None:
            reply = console.submit("/console/memories/search", query=question[:-1])
            console.get(reply.headers["location"]).raise_for_status()

        return {
            "search": {
                "http": lambda: user.search(question),
                "cli": lambda: cli("memory", "search", question),
                "console": searched_in_console,
                "mcp": lambda: self.tool("search_memories", query=question),
            },
            "ask": {
                "http": lambda: user.call(
                    "POST", "/memories/ask", question=question, method="passages"
                ),
            },
            "read": {
                "http": lambda: user.memory({"memory_id": memory_id}),
                "cli": lambda: cli("memory", "show", memory_id),
                "console": lambda: console.page(f"/console/memories/{memory_id}"),
                "mcp": lambda: self.tool("read_memory", memory_id=memory_id),
            },
            "list": {
                "http": user.memories,
                "cli": lambda: cli("memory", "list"),
                "console": lambda: console.page("/"),
                "mcp": lambda: self.tool("list_recent_memories"),
            },
            # Last, since their embedding goes on in the background.
            "add": {
                "http": lambda: user.remember(new()),
                "cli": lambda: cli("memory", "add", new()),
                "console": lambda: console.submit("/console/memories/new", content=new()),
                "mcp": lambda: self.tool("capture_memory", content=new()),
            },
        }


def rows(data: Path, modules: list[str] | None = None) -> Iterator[tuple[str, dict]]:
    with ExitStack() as stack:
        through = Interfaces(stack)
        for case in cases(data):
            if modules and case.module not in modules:
                continue
            ways = through.to_run(case)
            if case.size == "small":  # It loads the models.
                for work in ways.values():
                    work()
            row = {name: seconds(work) for name, work in ways.items()}
            if "engine" not in row:
                row["engine"] = ways["http"]()["metadata"]["processing_ms"] / 1000
            yield f"{case.module} {case.size}", row
        passages = [each["text"] for each in read(data / "xquad/passages_en.jsonl")]
        for size, note in (("small", passages[0]), ("large", "\n\n".join(passages[:80]))):
            for action, ways in through.to_remember(note).items():
                settled(through.deck, through.user)
                yield f"{action} {size}", {name: seconds(work) for name, work in ways.items()}


def run(data: Path) -> dict:
    return dict(rows(data))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--modules", nargs="+", choices=list(MODULES))
    for name, row in rows(**vars(parser.parse_args())):
        print(name, json.dumps(row), flush=True)
