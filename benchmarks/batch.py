"""A batch of 10,000 texts on the real worker, and the submission of one of 100,000."""

import csv
import json
import time
from pathlib import Path

from benchmarks.processes import memory_mb
from tests.support.batches import submit
from tests.support.deck import embedding, running_deck


def requests(data: Path, count: int) -> list[dict]:
    with (data / "banking77/test.csv").open(encoding="utf-8") as file:
        texts = [row["text"] for row in csv.DictReader(file)]
    return [embedding(f"{index}. {texts[index % len(texts)]}") for index in range(count)]


def running(items: list[dict]) -> dict:
    """The time includes submitting the batch, and auditing it."""
    with running_deck({}) as deck, deck.add_user() as user:
        user.execute(embedding("warm"))
        pids = {"daemon": deck.process.pid, "worker": deck.child("worker").pid}
        began = time.perf_counter()
        path = f"/v1/batches/{submit(user, items)}"
        resident = {}
        for mark in (len(items) // 10, len(items)):
            while (batch := user.get(path, params={"limit": 0}).json())["counts"].get(
                "SUCCESS", 0
            ) < mark:
                assert batch["status"] != "COMPLETED", batch["counts"]
                time.sleep(0.5)
            resident[mark] = {name: memory_mb(pid, "VmRSS") for name, pid in pids.items()}
        deck.owner.post("/v1/seal").raise_for_status()
        return {
            "items_per_s": round(len(items) / (time.perf_counter() - began), 1),
            "resident_mb_after_items": resident,
        }


def submitting(items: list[dict]) -> dict:
    body = json.dumps({"requests": items})
    with running_deck({}) as deck, deck.add_user() as user:
        idle_mb, began = memory_mb(deck.process.pid, "VmRSS"), time.perf_counter()
        user.post("/v1/batches", content=body).raise_for_status()
        return {
            "seconds": round(time.perf_counter() - began, 1),
            "body_mb": round(len(body) / 1e6),
            "daemon_idle_mb": idle_mb,
            "daemon_peak_mb": memory_mb(deck.process.pid, "VmHWM"),
        }


def run(data: Path) -> dict:
    return {
        "running": running(requests(data, 10_000)),
        "submitting": submitting(requests(data, 100_000)),
    }
