"""Texts in bulk: DECK, through the whole daemon, against sentence-transformers' `encode`."""

import argparse
import asyncio
import json
import os
import secrets
import subprocess
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from scipy.stats import spearmanr

from benchmarks.peers import peer_variables, stock_python
from benchmarks.processes import memory_mb
from benchmarks.sentences import LANGUAGES, cosines, read_pairs
from contract.modules.embeddings import DEFAULT_EMBEDDING_MODEL, EmbeddingOptions
from tests.support.deck import Deck, embedding, running_deck
from worker.engines.base import Control
from worker.libraries import configure_libraries
from worker.models.store import converted_model
from worker.settings import available_cores

Timed = Callable[[list[str]], tuple[np.ndarray, float]]
"""Gives the vectors, and the seconds that they took."""

TEXTS_PER_CALL = 500
# For torch, CTranslate2, and the two libraries that multiply their matrices. It rules out VNNI too.
ONLY_AVX2 = {
    "ATEN_CPU_CAPABILITY": "avx2",
    "CT2_FORCE_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
}


@contextmanager
def peer() -> Iterator[Timed]:
    """Timed inside its own process, so that it pays for no transfer."""
    script = Path(__file__).with_name("sentence_peer.py")
    command = [stock_python(), "-P", script, DEFAULT_EMBEDDING_MODEL, str(available_cores())]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=peer_variables()) as run:

        def encode(texts: list[str]) -> tuple[np.ndarray, float]:
            print(json.dumps(texts), file=run.stdin, flush=True)
            vectors, seconds = json.loads(run.stdout.readline())
            return np.array(vectors), seconds

        yield encode


def timed(encode: Callable[[list[str]], object]) -> Timed:
    def call(texts: list[str]) -> tuple[np.ndarray, float]:
        began = time.perf_counter()
        vectors = np.asarray(encode(texts))
        return vectors, time.perf_counter() - began

    return call


def daemon(deck: Deck) -> Timed:
    """The time includes the client's own: reading the JSON, and making an array of it."""
    user = deck.add_user()

    def encode(texts: list[str]) -> list[list[float]]:
        # A new key, or a later round would be replayed.
        request = embedding(texts, envelope={"idempotency_key": secrets.token_hex(32)})
        return user.execute(request)["result"]["data"]["embeddings"]

    return timed(encode)


def bare_engine() -> Timed:
    """The worker's engine in this process, with no HTTP, ledger or encryption."""
    configure_libraries(available_cores())
    from worker.engines.embeddings.engine import EmbeddingEngine

    model = converted_model("embeddings", DEFAULT_EMBEDDING_MODEL)
    embed = EmbeddingEngine(model, "cpu", available_cores()).embed
    options = EmbeddingOptions()
    return timed(lambda texts: asyncio.run(embed(texts, options, Control())).data["embeddings"])


def run(data: Path, rounds: int = 2, avx2: bool = False) -> dict:
    if avx2:
        os.environ.update(ONLY_AVX2)
    seconds: Counter[str] = Counter()
    agreement, spearman = [], {}
    # The peer and the daemon start first, so that neither inherits the bare engine's settings.
    with peer() as by_peer, running_deck({}) as deck:
        sides = [("peer", by_peer), ("deck", daemon(deck)), ("engine", bare_engine())]
        for _, encode in sides:
            encode([f"Sentence {number} warms the model up." for number in range(64)])
        for language in LANGUAGES * rounds:
            texts, scores = read_pairs(data, language)
            parts: dict[str, list[np.ndarray]] = defaultdict(list)
            for start in range(0, len(texts), TEXTS_PER_CALL):
                sides.append(sides.pop(0))
                for side, encode in sides:
                    found, took = encode(texts[start : start + TEXTS_PER_CALL])
                    parts[side].append(found)
                    seconds[side] += took
            vectors = {side: np.concatenate(parts[side]) for side in ("peer", "deck")}
            agreement += cosines(vectors["peer"], vectors["deck"]).tolist()
            spearman[language] = {
                side: round(float(spearmanr(cosines(found[::2], found[1::2]), scores)[0]), 4)
                for side, found in vectors.items()
            }
        resident_mb = memory_mb(deck.process.pid, "VmRSS")
    return {
        "model": DEFAULT_EMBEDDING_MODEL,
        "threads": available_cores(),
        "texts": len(agreement),
        "texts_per_s": {side: round(len(agreement) / total) for side, total in seconds.items()},
        "speedup": round(seconds["peer"] / seconds["deck"], 2),
        "share_of_bare_engine": round(seconds["engine"] / seconds["deck"], 2),
        "mean_cosine": round(sum(agreement) / len(agreement), 4),
        "least_cosine": round(min(agreement), 4),
        "sts_spearman": spearman,
        "daemon_resident_mb": resident_mb,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with stsb/en.csv and stsb/es.csv")
    parser.add_argument("--rounds", type=int, default=2, help="times through the sentences")
    parser.add_argument("--avx2", action="store_true", help="hold every side to AVX2")
    print(json.dumps(run(**vars(parser.parse_args())), indent=2))
