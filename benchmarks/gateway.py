"""What DECK adds to a call: against LiteLLM's proxy, both in front of an instant upstream."""

import argparse
import contextlib
import json
import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from benchmarks.peers import peer_programs, peer_server
from benchmarks.upstream import MODEL, instant_upstream
from benchmarks.wrk import Load, ask_for_embeddings
from tests.support.deck import Deck, new_deck
from tests.support.ledgers import rounds_held

PEER = "litellm[proxy]==1.108.0"
PEER_KEY = "sk-benchmark-5d1c0e7a9b34"
# DECK words OpenAI's embeddings itself.
PROVIDERS = {
    "openai": ("openai", "text-embedding-3-small"),
    "through_litellm": ("mistral", "mistral-embed"),
}
ROUTES = ("worker", "openai_server", *PROVIDERS)


@contextlib.contextmanager
def litellm_proxy(upstream: str) -> Iterator[str]:
    """Its address. One process and no database."""
    route = {"model": f"openai/{MODEL}", "api_base": f"{upstream}/v1", "api_key": "none"}
    settings = {
        "model_list": [{"model_name": MODEL, "litellm_params": route}],
        "general_settings": {"master_key": PEER_KEY},
    }
    offline = {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_OFFLINE_MODE": "true"}
    command = [peer_programs("litellm", PEER) / "litellm", "--config", "proxy.yaml"]
    command += ["--telemetry", "False"]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "proxy.yaml").write_text(json.dumps(settings))
        with peer_server(command, Path(folder), "/health/liveliness", **offline) as url:
            yield url


def take_route(deck: Deck, route: str, upstream: str) -> str:
    """Point DECK at the upstream. Returns the model to ask for."""
    deck.point_at(f"{upstream}/runsync", f"{upstream}/v1")
    if route == "openai_server":
        server = {"endpoint": f"{upstream}/v1", "protocol": "openai"}
        deck.grace(self_hosted=server | {"models": {"EMBEDDINGS": MODEL}})
    if route in PROVIDERS:
        name, model = PROVIDERS[route]
        deck.vault.set(name, PEER_KEY)
        deck.grace(mode="EXTERNAL", external={"providers_allowed": [name]})
        return model
    return MODEL


def audited(deck: Deck, load: Load) -> Load:
    """With the time that it takes to audit and seal those requests.

    The periodic audit could fall in any side's turn, so it is held, and DECK pays for it here.
    """
    began = time.perf_counter()
    deck.owner.post("/v1/seal").raise_for_status()
    return replace(load, seconds=load.seconds + time.perf_counter() - began)


def run(data: Path | None = None, rounds: int = 3, seconds: int = 4) -> dict:
    loads: dict[tuple[str, int], list[Load]] = defaultdict(list)
    with instant_upstream() as upstream, litellm_proxy(upstream) as peer, new_deck() as deck:
        take_route(deck, ROUTES[0], upstream)
        deck.start()
        user = deck.add_user()

        def load(side: str, connections: int, seconds: int) -> Load:
            if side == "peer":
                return ask_for_embeddings(peer, PEER_KEY, MODEL, connections, seconds)
            model = take_route(deck, side, upstream)
            user.post("/v1/embeddings", json={"model": model, "input": "Ready?"})
            return audited(
                deck, ask_for_embeddings(deck.url, user.token, model, connections, seconds)
            )

        sides = ["peer", *ROUTES]
        with rounds_held(deck):
            for side in sides:
                load(side, 8, 2)
            for _ in range(rounds):
                sides.reverse()
                for connections in (1, 32):
                    for side in sides:
                        loads[side, connections].append(load(side, connections, seconds))
        (ledger,) = deck.sql("SELECT count(*) FROM steps WHERE step_type = 'COMPLETE'")
        on_disk = _disk_bytes(deck)

    figures = {
        side: {
            "median_ms": round(statistics.median(each.median_ms for each in loads[side, 1]), 2),
            "per_s": round(statistics.mean(each.answered_per_s for each in loads[side, 32])),
            "errors": sum(each.errors for each in loads[side, 1] + loads[side, 32]),
        }
        for side in ("peer", *ROUTES)
    }
    for route in ROUTES:
        for figure, ratio in (("median_ms", "latency_ratio"), ("per_s", "throughput_ratio")):
            figures[route][ratio] = round(figures[route][figure] / figures["peer"][figure], 2)
    answered = sum(
        each.statuses["200"] for (side, _), all in loads.items() for each in all if side != "peer"
    )
    assert ledger["count"] >= answered, "A request was answered and not recorded"
    return figures | {
        "kb_each": {x: round(n / ledger["count"] / 1000, 1) for x, n in on_disk.items()}
    }


def _disk_bytes(deck: Deck) -> dict[str, int]:
    (tables,) = deck.sql(
        "SELECT sum(pg_total_relation_size(oid))::bigint AS bytes FROM pg_class"
        " WHERE relnamespace = 'deck'::regnamespace AND relkind = 'r'"
    )
    files = sum(path.stat().st_blocks * 512 for path in deck.home.data.rglob("*"))
    return {"tables": tables["bytes"], "files": files}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=int, default=4, help="of each side's turn")
    print(json.dumps(run(**vars(parser.parse_args())), indent=2))
