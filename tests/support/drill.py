"""A fault drill: requests flow while the worker, the provider, Postgres and DECK fail in turn."""

import contextlib
import hashlib
import random
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import product

import httpx
import numpy as np
import psutil

from tests.support.deck import Deck, Json, embedding, eventually, running_deck
from tests.support.fakes import FakeProvider, FakeRunPod, vector_of

FAULTS = list(product(("worker", "provider", "postgres", "deck"), ("killed", "stalled")))
CHAIN = ["EMBEDDINGS_LOCAL", "EMBEDDINGS_OPENAI"]
WHOLE_TRACE = ["INIT", "VALIDATE", "ROUTE", "TRANSFORM", "PERSIST", "COMPLETE"]
CLIENTS = 8
TIMEOUT_MS = 2000


@dataclass
class Sent:
    text: str
    high: bool
    request: Json
    start: float = 0
    end: float = 0
    reply: httpx.Response | None = None


@dataclass
class Drill:
    deck: Deck
    pod: FakeRunPod
    api: FakeProvider
    outages: list[tuple[str, float, float]] = field(default_factory=list)

    def send(self, sent: Sent) -> None:
        sent.start = time.monotonic()
        with contextlib.suppress(httpx.TransportError):
            sent.reply = self.deck.owner.post("/v1/execute", json=sent.request)
        sent.end = time.monotonic()

    @contextlib.contextmanager
    def outage(self, part: str, how: str) -> Iterator[None]:
        start = time.monotonic()
        if part in ("worker", "provider"):
            fake = self.pod if part == "worker" else self.api
            if how == "killed":
                fake.stop()
            fake.behaviour = "hang"
            yield
            fake.behaviour = "ok"
            fake.start()
        elif how == "stalled":
            with _suspended(self._processes(part)):
                yield
        elif part == "deck":
            self.deck.kill()
            yield
            self.deck.start()
        else:
            self.deck.child("postgres").kill()
            yield
            eventually(lambda: self.deck.owner.get("/v1/traces").is_success)
        self.outages.append((part, start, time.monotonic()))

    def _processes(self, part: str) -> list[psutil.Process]:
        if part == "deck":
            return [psutil.Process(self.deck.process.pid)]
        postmaster = self.deck.child("postgres")
        return [postmaster, *postmaster.children()]

    def had_to_succeed(self, sent: Sent) -> bool:
        down = {part for part, start, end in self.outages if start < sent.end and sent.start < end}
        targets = {"worker"} if sent.high else {"worker", "provider"}
        return not down & {"deck", "postgres"} and bool(targets - down)

    def violations(self, sent: Sent) -> Iterator[str]:
        if sent.high and any(sent.text in call.body["input"] for call in self.api.calls):
            yield "HIGH content reached the provider"
        if sent.reply is None or not sent.reply.is_success:
            if self.had_to_succeed(sent):
                yield f"failed with a target up: {sent.reply and sent.reply.json()['errors']}"
            return
        kinds = [step["step_type"] for step in self.deck.owner.steps(sent.request)]
        if kinds[:3] + kinds[-3:] != WHOLE_TRACE:
            yield f"incomplete trace: {kinds}"
        storage = sent.reply.json()["storage"]
        stored = self.deck.owner.get("/v1/content", params={"ref": storage["output_ref"]})
        if hashlib.sha256(stored.content).hexdigest() != storage["output_hash"]:
            yield "unreadable result"
        elif not np.allclose(stored.json()["embeddings"], [vector_of(sent.text)], atol=1e-6):
            yield "wrong result"


@contextlib.contextmanager
def _suspended(processes: list[psutil.Process]) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for process in processes:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.suspend()
                stack.callback(process.resume)
        yield


def _request(number: int, high: bool) -> Sent:
    text = f"text {number}"
    security = {"data_sensitivity": "HIGH" if high else "MEDIUM"}
    return Sent(text, high, embedding(text, routing={"fallback_chain": CHAIN}, security=security))


def run_drill(requests: int, rounds: int, seed: int = 0) -> Json:
    """Each round has every fault once, and each fault has its share of the requests."""
    chance = random.Random(seed)
    faults = [fault for _ in range(rounds) for fault in chance.sample(FAULTS, len(FAULTS))]
    everything = [_request(number, chance.random() < 0.3) for number in range(requests)]
    with FakeRunPod() as pod, FakeProvider() as api, running_deck({"replay": True}) as deck:
        deck.point_at(pod.url, api.url)
        deck.configure({"breaker": {"cooldown_ms": 1000}})
        deck.grace(
            self_hosted={"timeout_ms": TIMEOUT_MS, "cold_start_ms": 0},
            external={"timeout_ms": TIMEOUT_MS},
        )
        deck.owner.execute(embedding("loads LiteLLM", deployment={"mode": "EXTERNAL"}))
        pod.delay_s = api.delay_s = 0.05
        drill = Drill(deck, pod, api)
        for number, fault in enumerate(faults):
            share = everything[number :: len(faults)]
            _strike(drill, share, fault, chance.uniform(0.01, 0.08), chance.uniform(0.5, 3))

        eventually(lambda: not deck.sql("SELECT FROM runs"))
        found = [f"{sent.text}: {each}" for sent in everything for each in drill.violations(sent)]
        if deck.sql("SELECT FROM steps WHERE status_code = 'RUNNING'"):
            found.append("a row stayed RUNNING")
        if deck.sql(
            "SELECT FROM steps GROUP BY run_id"
            " HAVING count(*) FILTER (WHERE step_type IN ('COMPLETE', 'ERROR', 'CANCEL')) <> 1"
        ):
            found.append("a request has no ending, or two")
    outcomes = Counter(
        sent.reply.json()["status"]["code"] if sent.reply else "NO_REPLY" for sent in everything
    )
    return {
        "requests": requests,
        "faults": len(faults),
        "outcomes": dict(outcomes),
        "had_to_succeed": sum(map(drill.had_to_succeed, everything)),
        "violations": found,
    }


def _strike(drill: Drill, share: list[Sent], fault: tuple[str, str], wait_s: float, last_s: float):
    """Requests are in flight as the fault begins, more come during it, and more as it ends."""
    begun, over = threading.Event(), threading.Event()

    def send(position: int) -> None:
        if position >= len(share) * 2 / 3:
            over.wait()
        elif position >= len(share) / 3:
            begun.wait()
        drill.send(share[position])

    with ThreadPoolExecutor(CLIENTS) as clients:
        sending = clients.map(send, range(len(share)))
        time.sleep(wait_s)
        try:
            with drill.outage(*fault):
                begun.set()
                time.sleep(last_s)
        finally:
            begun.set()
            over.set()
        list(sending)
