"""Memory while a batch of 10,000 texts runs on the real worker."""

import csv
import time
from pathlib import Path

from benchmarks.processes import memory_mb
from tests.support.batches import submit
from tests.support.deck import embedding, running_deck

ITEMS = 10_000


def run(data: Path) -> dict:
    with (data / "banking77/test.csv").open(encoding="utf-8") as file:
        texts = [row["text"] for row in csv.DictReader(file)]
    requests = [embedding(f"{index}. {texts[index % len(texts)]}") for index in range(ITEMS)]
    with running_deck({}) as deck:
        deck.owner.execute(embedding("warm"))
        pids = {"daemon": deck.process.pid, "worker": deck.child("worker").pid}
        idle_mb = memory_mb(deck.process.pid, "VmRSS")
        began = time.perf_counter()
        path = f"/v1/batches/{submit(deck.owner, requests)}"
        resident = {}
        for mark in (1000, 5000, ITEMS):
            while (batch := deck.owner.get(path, params={"limit": 0}).json())["counts"].get(
                "SUCCESS", 0
            ) < mark:
                assert batch["status"] != "COMPLETED", batch["counts"]
                time.sleep(1)
            resident[mark] = {name: memory_mb(pid, "VmRSS") for name, pid in pids.items()}
        return {
            "items_per_s": round(ITEMS / (time.perf_counter() - began), 1),
            "daemon_idle_mb": idle_mb,
            "daemon_peak_mb": memory_mb(deck.process.pid, "VmHWM"),
            "resident_mb_after_items": resident,
            "last_to_first": {
                name: round(resident[ITEMS][name] / resident[1000][name], 2) for name in pids
            },
        }
