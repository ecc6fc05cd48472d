"""32 clients of one sentence each: DECK, through the whole daemon, against Infinity."""

import argparse
import contextlib
import itertools
import json
import random
import statistics
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import httpx
import numpy as np

from benchmarks.gateway import audited
from benchmarks.infinity import ENGINES, infinity
from benchmarks.sentences import LANGUAGES, cosines, read_pairs
from benchmarks.wrk import Load, ask_for_embeddings
from contract.modules.embeddings import DEFAULT_EMBEDDING_MODEL
from tests.support.deck import running_deck
from tests.support.ledgers import rounds_held

CLIENTS = 32


def run(data: Path, engines: Sequence[str] = ENGINES, rounds: int = 3, seconds: int = 4) -> dict:
    texts = [text for language in LANGUAGES for text in read_pairs(data, language)[0]]
    chance, numbers = random.Random(0), itertools.count()
    loads: dict[str, list[Load]] = defaultdict(list)
    with contextlib.ExitStack() as running:
        deck = running.enter_context(running_deck({}))
        running.enter_context(rounds_held(deck))
        user = deck.add_user()
        urls = {"deck": deck.url} | {
            each: running.enter_context(infinity(each)) for each in engines
        }

        def vectors(side: str) -> np.ndarray:
            """Asking also waits out what a side still has in its queue."""
            with httpx.Client(headers=user.headers, timeout=600, trust_env=False) as client:
                bodies = ({"model": DEFAULT_EMBEDDING_MODEL, "input": text} for text in sample)
                replies = [client.post(f"{urls[side]}/v1/embeddings", json=each) for each in bodies]
            return np.array([reply.json()["data"][0]["embedding"] for reply in replies])

        def load(side: str, seconds: int) -> Load:
            token, model = user.token, DEFAULT_EMBEDDING_MODEL
            # DECK would answer a text that it has seen from its ledger.
            new = [f"{text} {next(numbers)}" for text in texts * 10]
            found = ask_for_embeddings(urls[side], token, model, CLIENTS, seconds, new)
            assert found.statuses.total() < len(new), "The texts ran out"
            assert cosines(vectors(side), expected).min() > 0.9, f"{side} gives other vectors"
            return audited(deck, found) if side == "deck" else found

        sample = chance.sample(texts, 4)
        expected = vectors("deck")
        sides = list(urls)
        for side in sides:
            vectors(side)
            load(side, 1)
        for _ in range(rounds):
            chance.shuffle(texts)
            sides.reverse()
            for side in sides:
                loads[side].append(load(side, seconds))

    figures = {
        side: {
            "per_s": round(statistics.mean(each.answered_per_s for each in loads[side])),
            "median_ms": round(statistics.median(each.median_ms for each in loads[side])),
            "errors": sum(each.errors for each in loads[side]),
        }
        for side in urls
    }
    best = max(engines, key=lambda engine: figures[engine]["per_s"])
    speedup = round(figures["deck"]["per_s"] / figures[best]["per_s"], 2)
    return figures | {"best_engine": best, "speedup": speedup}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with stsb/en.csv and stsb/es.csv")
    parser.add_argument("--engines", nargs="+", choices=ENGINES, default=ENGINES)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=int, default=4, help="of each side's turn")
    print(json.dumps(run(**vars(parser.parse_args())), indent=2))
