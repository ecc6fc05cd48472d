"""A fault drill: requests and memories flow while each of DECK's parts fails in turn."""

import contextlib
import hashlib
import itertools
import queue
import random
import re
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

import httpx
import numpy as np
import psutil

from tests.support import faults
from tests.support.batches import texts_sent
from tests.support.deck import Caller, Deck, Json, embedding, eventually, running_deck
from tests.support.fakes import FakeProvider, FakeRunPod, vector_of

Fault = tuple[str, str]

FAULTS: dict[Fault, Callable[["Drill"], contextlib.AbstractContextManager]] = {
    ("worker", "killed"): lambda drill: faults.server_down(drill.pod, killed=True),
    ("worker", "stalled"): lambda drill: faults.server_down(drill.pod, killed=False),
    ("provider", "killed"): lambda drill: faults.server_down(drill.api, killed=True),
    ("provider", "stalled"): lambda drill: faults.server_down(drill.api, killed=False),
    ("postgres", "killed"): lambda drill: faults.postgres_killed(drill.deck),
    ("postgres", "stalled"): lambda drill: faults.stalled(drill.deck.child("postgres"), True),
    ("postgres", "read-only"): lambda drill: faults.read_only(drill.deck),
    ("postgres", "full"): lambda drill: faults.rows_refused(drill.deck),
    ("deck", "killed"): lambda drill: faults.deck_killed(drill.deck),
    ("deck", "stalled"): lambda drill: faults.stalled(
        psutil.Process(drill.deck.process.pid), False
    ),
    ("deck", "full"): lambda drill: faults.files_cut_short(drill.deck),
}
LONG_FAULTS = [
    ("worker", "killed"),
    ("postgres", "stalled"),
    ("postgres", "read-only"),
    ("deck", "stalled"),
]
LONG_S = 45
"""Longer than a lease, and than DECK goes on trying a commit."""
CHAIN = ["EMBEDDINGS_LOCAL", "EMBEDDINGS_OPENAI"]
WHOLE_TRACE = ["INIT", "VALIDATE", "ROUTE", "TRANSFORM", "PERSIST", "COMPLETE"]
REPLAYED_TRACE = [kind for kind in WHOLE_TRACE if kind != "TRANSFORM"]
TIMEOUT_MS = 2000


@dataclass
class Sent:
    text: str
    high: bool
    start: float = 0
    end: float = 0
    trace_id: str = ""
    status: str = "NO_REPLY"
    errors: list[Json] = field(default_factory=list)
    storage: Json = field(default_factory=dict)
    is_replay: bool = False


@dataclass
class Note:
    """A memory. None stands for a call that failed, which may or may not have taken effect."""

    word: str
    memory_id: str | None = None
    forgotten: bool | None = False


@dataclass
class Drill:
    deck: Deck
    user: Caller
    pod: FakeRunPod
    api: FakeProvider
    clients: int
    outages: list[tuple[str, float, float]] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    callers: queue.SimpleQueue[Caller] = field(default_factory=queue.SimpleQueue)

    def call(self, method: str, path: str, **more) -> httpx.Response:
        """One thread at a time has a client, since a shared one may close another's connection."""
        caller = self.callers.get()
        try:
            return caller.request(method, path, **more)
        finally:
            self.callers.put(caller)

    def send(self, sent: Sent) -> None:
        security = {"data_sensitivity": "HIGH" if sent.high else "MEDIUM"}
        request = embedding(sent.text, routing={"fallback_chain": CHAIN}, security=security)
        sent.start, sent.trace_id = time.monotonic(), request["envelope"]["trace_id"]
        with contextlib.suppress(httpx.TransportError):
            reply = self.call("POST", "/v1/execute", json=request).json()
            sent.status, sent.errors = reply["status"]["code"], reply["errors"]
            sent.storage = reply["storage"]
            sent.is_replay = bool(reply["metadata"].get("replayed_from"))
        sent.end = time.monotonic()

    def remember_and_forget(self, until: threading.Event) -> None:
        """Adds HIGH notes, and forgets every other one."""
        for number in itertools.count():
            if until.wait(0.25):
                return
            self.notes.append(note := Note(f"zq{number}qz"))
            with contextlib.suppress(httpx.HTTPError):
                body = {"content": f"The safe opens with {note.word}", "sensitivity": "HIGH"}
                added = self.user.post("/memories", json=body).raise_for_status()
                note.memory_id = added.json()["memory_id"]
                if number % 2:
                    note.forgotten = None
                    self.user.delete(f"/memories/{note.memory_id}").raise_for_status()
                    note.forgotten = True

    def strike(self, share: list[Sent], fault: Fault, wait_s: float, last_s: float) -> None:
        """Requests are in flight as the fault begins, more come during it, and more as it ends."""
        begun, over = threading.Event(), threading.Event()

        def send(position: int) -> None:
            if position >= len(share) * 2 / 3:
                over.wait()
            elif position >= len(share) / 3:
                begun.wait()
            self.send(share[position])

        with ThreadPoolExecutor(self.clients) as clients:
            sending = clients.map(send, range(len(share)))
            time.sleep(wait_s)
            start = time.monotonic()
            try:
                with FAULTS[fault](self):
                    begun.set()
                    time.sleep(last_s)
            finally:
                begun.set()
                over.set()
            self.outages.append((fault[0], start, time.monotonic()))
            list(sending)

    def had_to_succeed(self, sent: Sent) -> bool:
        down = {part for part, start, end in self.outages if start < sent.end and sent.start < end}
        targets = {"worker"} if sent.high else {"worker", "provider"}
        return not down & {"deck", "postgres"} and bool(targets - down)

    def violations(self, everything: list[Sent]) -> Iterator[str]:
        left = Counter(text for call in self.api.calls for text in call.body["input"])
        calls = left + Counter(texts_sent(self.pod))
        traces = defaultdict(list)
        for step in self.deck.sql(
            "SELECT trace_id::text, step_type FROM steps ORDER BY step_index"
        ):
            traces[step["trace_id"]].append(step["step_type"])
        recorded, done = Counter(), Counter()
        for sent in everything:
            recorded[sent.text] += traces[sent.trace_id].count("TRANSFORM")
            done[sent.text] += {"TRANSFORM", "COMPLETE"} <= set(traces[sent.trace_id])

        def fault_of(sent: Sent) -> str | None:
            kinds = traces[sent.trace_id]
            if sent.high and sent.text in left:
                return "HIGH content reached the provider"
            if calls[sent.text] > recorded[sent.text]:
                return "a call has no record"
            if done[sent.text] > 1:
                return "it and its twin both did the work"
            if kinds.count("INIT") > 1:
                return "it was recorded twice"
            if sent.status not in ("SUCCESS", "FALLBACK"):
                return (
                    f"failed with a target up: {sent.errors}" if self.had_to_succeed(sent) else None
                )
            ends = kinds if sent.is_replay else kinds[:3] + kinds[-3:]
            if ends != (REPLAYED_TRACE if sent.is_replay else WHOLE_TRACE):
                return f"incomplete trace: {kinds}"
            stored = self.call("GET", "/v1/content", params={"ref": sent.storage["output_ref"]})
            if hashlib.sha256(stored.content).hexdigest() != sent.storage["output_hash"]:
                return "unreadable result"
            is_right = np.allclose(stored.json()["embeddings"], [vector_of(sent.text)], atol=1e-6)
            return None if is_right else "wrong result"

        with ThreadPoolExecutor(self.clients) as threads:
            for sent, fault in zip(everything, threads.map(fault_of, everything), strict=True):
                if fault:
                    yield f"{sent.text}: {fault}"
        if self.deck.sql("SELECT FROM steps WHERE status_code = 'RUNNING'"):
            yield "a row stayed RUNNING"
        if self.deck.sql(
            "SELECT FROM steps GROUP BY run_id"
            " HAVING count(*) FILTER (WHERE step_type IN ('COMPLETE', 'ERROR', 'CANCEL')) <> 1"
        ):
            yield "a request has no ending, or two"
        if self.deck.sql(
            "SELECT FROM steps WHERE (step_type, status_code) = ('TRANSFORM', 'SUCCESS')"
            " GROUP BY trace_id HAVING count(*) > 1"
        ):
            yield "a request was answered twice"
        yield from self._memory_violations()

    def _memory_violations(self) -> Iterator[str]:
        rows = self.deck.sql("SELECT content FROM memories")
        kept = Counter(word for row in rows for word in re.findall(r"zq\d+qz", row["content"]))
        anywhere = {
            row["word"]
            for table in self.deck.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'deck'")
            for row in self.deck.sql(
                f"SELECT DISTINCT (regexp_matches(t::text, 'zq[0-9]+qz', 'g'))[1] AS word"
                f" FROM {table['tablename']} t"
            )
        }
        for note in self.notes:
            if kept[note.word] > 1:
                yield f"{note.word}: the memory is doubled"
            elif note.memory_id and note.forgotten is False and not kept[note.word]:
                yield f"{note.word}: the memory is lost"
            elif note.forgotten and note.word in anywhere:
                yield f"{note.word}: a table still holds the forgotten memory"


def run_drill(
    requests: int, rounds: int, clients: int = 8, long_outages: bool = False, seed: int = 0
) -> Json:
    """Each round has every fault once, and each fault has its share of the requests."""
    chance = random.Random(seed)
    plan = [(fault, chance.uniform(0.5, 3)) for _ in range(rounds) for fault in FAULTS]
    plan += [(fault, LONG_S) for fault in LONG_FAULTS if long_outages]
    chance.shuffle(plan)
    everything = [Sent(f"text {number}", chance.random() < 0.3) for number in range(requests)]
    # A tenth repeat the request before them in their share, and so mostly run beside it.
    for number in range(len(plan), requests):
        if chance.random() < 0.1:
            everything[number] = replace(everything[number - len(plan)])
    with (
        FakeRunPod() as pod,
        FakeProvider() as api,
        running_deck({"replay": True}) as deck,
        contextlib.ExitStack() as opened,
    ):
        deck.point_at(pod.url, api.url)
        deck.configure({"breaker": {"cooldown_ms": 1000}})
        deck.grace(
            self_hosted={"timeout_ms": TIMEOUT_MS, "cold_start_ms": 0},
            external={"timeout_ms": TIMEOUT_MS},
        )
        deck.owner.execute(embedding("loads the provider", deployment={"mode": "EXTERNAL"}))
        pod.delay_s = api.delay_s = 0.05
        drill, ended = Drill(deck, deck.add_user(), pod, api, clients), threading.Event()
        for _ in range(clients):
            drill.callers.put(opened.enter_context(Caller(deck.url, drill.user.token)))
        with ThreadPoolExecutor(1) as thread:
            remembering = thread.submit(drill.remember_and_forget, ended)
            try:
                for number, (fault, last_s) in enumerate(plan):
                    share = everything[number :: len(plan)]
                    drill.strike(share, fault, chance.uniform(0.01, 0.08), last_s)
            finally:
                ended.set()
            remembering.result()
        eventually(lambda: not deck.sql("SELECT FROM runs"))
        found = list(drill.violations(everything))
    return {
        "requests": requests,
        "faults": len(plan),
        "outcomes": dict(Counter(sent.status for sent in everything)),
        "replayed": sum(sent.is_replay for sent in everything),
        "had_to_succeed": sum(map(drill.had_to_succeed, everything)),
        "memories_added": sum(bool(note.memory_id) for note in drill.notes),
        "memories_forgotten": sum(bool(note.forgotten) for note in drill.notes),
        "violations": found,
    }
