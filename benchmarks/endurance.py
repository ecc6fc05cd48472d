"""200 connections for ten minutes, and then more than DECK admits."""

import argparse
import json
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

from benchmarks.gateway import take_route
from benchmarks.processes import memory_mb
from benchmarks.upstream import instant_upstream
from benchmarks.wrk import ask_for_embeddings
from deck.config.schema import Limits
from tests.support.deck import new_deck

CONNECTIONS = 200
TOO_MANY = Limits().requests_in_progress * 3 // 2


def run(data: Path | None = None, minutes: int = 10) -> dict:
    with instant_upstream() as upstream, new_deck() as deck, ThreadPoolExecutor(1) as thread:
        model = take_route(deck, "worker", upstream)
        deck.start()
        asking = (deck.url, deck.add_user().token, model)
        holding = thread.submit(ask_for_embeddings, *asking, CONNECTIONS, minutes * 60)
        resident = []
        for _ in range(minutes):
            wait([holding], timeout=60)
            resident.append(round(memory_mb(deck.process.pid, "VmRSS")))
        held = holding.result()
        (recorded,) = deck.sql("SELECT count(*) FROM steps WHERE step_type = 'COMPLETE'")
        flood = ask_for_embeddings(*asking, TOO_MANY, 10)
        return {
            "answered": held.statuses["200"],
            "recorded": recorded["count"],
            "per_s": round(held.answered_per_s),
            "errors": held.errors,
            "median_ms": round(held.median_ms),
            "p99_ms": round(held.p99_ms),
            "resident_mb_each_minute": resident,
            "flood": {
                "connections": TOO_MANY,
                "statuses": flood.statuses,
                "socket_errors": flood.socket_errors,
                "resident_mb": round(memory_mb(deck.process.pid, "VmRSS")),
            },
        }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=10)
    print(json.dumps(run(**vars(parser.parse_args())), indent=2))
