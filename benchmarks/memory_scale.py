"""How the cost of a search and of an event grows with what a user already has.

A memory joins two real sentences, and its vector is a blend of theirs, so words and vectors cluster
as real ones do. Rows are loaded in bulk. Queries are real questions, through the API and the model.
"""

import asyncio
import contextlib
import csv
import json
import pickle
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import median
from uuid import uuid4

import numpy as np
import orjson

from benchmarks.memory_recall import read
from benchmarks.processes import memory_mb
from deck.sherpa.events.catalogue import CATEGORIES
from deck.sherpa.memory import chance
from deck.sherpa.memory.ranking import KEYWORD_SHARE
from deck.sherpa.memory.terms import WEIGHT_UNIT, QueryTerms, query_words, term_weights, terms_of
from media.text.passages import sentences
from tests.deck.sherpa.support import MODULE, PLAYBOOK, Person
from tests.deck.sherpa.test_mcp import over_http, use
from tests.support.deck import Deck, embedding
from tests.support.worker import running_worker

SIZES = {"small": (10_000, 1000), "large": (100_000, 100_000)}
"""Memories and events."""
QUERIES = 100

_COLUMNS = """memory_id, user_id, product, place, memory_type, sensitivity, mode, passages,
    created_at, updated_at, content, characters, terms, extracted, source, given"""
_EVENTS = """
WITH made AS (
    INSERT INTO sessions (
        session_id, user_id, product, sherpa_id, metadata, sensitivity, mode, started_at, active_at,
        written_at, ended_at)
    SELECT gen_random_uuid(), %s, 'default', 'coach', '{}', 'MEDIUM', 'SEMI', at, at, at, at
    FROM generate_series(1, %s::int / 25) AS n,
         LATERAL (SELECT now() - n * interval '2 hours' AS at) AS t
    RETURNING *)
INSERT INTO events (
    event_id, user_id, product, session_id, event_type, event_category, payload, playbook_id,
    module_id, derived, sensitivity, mode, created_at, space_id, embedding)
SELECT gen_random_uuid(), user_id, product, session_id, kind, %s::jsonb ->> kind,
       '{"goal_text": "Comply", "blocker_type": "budget"}', %s, 'NOM035-001', false, sensitivity,
       mode, started_at, space_id, embedding
FROM made, unnest(%s::text[]) AS kind,
     (SELECT space_id, embedding FROM memory_vectors LIMIT 1) AS one
"""


@contextlib.contextmanager
def decks(folder: Path) -> Iterator[dict[str, Deck]]:
    """A daemon and a database for each size, with one worker between them."""
    with running_worker() as worker, contextlib.ExitStack() as stack:
        made = {name: Deck(folder / name) for name in SIZES}
        for deck in made.values():
            deck.grace(self_hosted={"endpoint": f"{worker.url}/runsync"})
            deck.vault.set("worker", worker.key)
            stack.callback(deck.stop)
            deck.start()
        yield made


def embed(deck: Deck, texts: list[str]) -> np.ndarray:
    calls = (embedding(texts[first : first + 256]) for first in range(0, len(texts), 256))
    replies = map(deck.owner.execute, calls)
    return np.array([v for reply in replies for v in reply["result"]["data"]["embeddings"]], "f4")


def prepare(data: Path, folder: Path) -> None:
    random = np.random.default_rng(0)
    texts = [turn["text"] for turn in read(data / "locomo/turns.jsonl")]
    texts += [each["text"] for each in read(data / "xquad/passages_es.jsonl")]
    with (data / "banking77/test.csv").open(encoding="utf-8") as file:
        texts += [row["text"] for row in csv.DictReader(file)]
    said = sorted({span.of(text) for text in texts for span in sentences(text)})
    said = random.choice(
        [each for each in said if 6 < len(each.split()) < 30], 3000, False
    ).tolist()
    pairs = random.integers(len(said), size=(SIZES["large"][0], 2))
    contents = [f"{said[first]} {said[second]}" for first, second in pairs]
    terms = list(map(term_weights, contents))
    with decks(folder) as made:
        base = embed(made["small"], said)
        share = random.uniform(0.5, 0.8, (len(pairs), 1)).astype("f4")
        vectors = share * base[pairs[:, 0]] + (1 - share) * base[pairs[:, 1]]
        vectors += 0.01 * random.standard_normal(vectors.shape, "f4")
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        people = {}
        for name, deck in made.items():
            memories, events = SIZES[name]
            with Person.of(deck) as person:
                person.search("The first search settles the model")
                load(deck, person.user_id, contents[:memories], terms, vectors)
                kinds = [*CATEGORIES, "user_message_submitted"]
                deck.sql(_EVENTS, person.user_id, events, json.dumps(CATEGORIES), PLAYBOOK, kinds)
                deck.sql("VACUUM ANALYZE")
                people[name] = person.token, person.user_id
    (folder / "loaded").write_bytes(pickle.dumps((people, terms, vectors)))


def load(deck: Deck, user_id: str, contents: list[str], terms: list, vectors: np.ndarray) -> None:
    with deck.connect() as connection, connection.cursor() as cursor:
        (index,) = deck.sql("SELECT * FROM pg_indexes WHERE indexname LIKE 'memory_vectors_in%'")
        (space,) = deck.sql("SELECT space_id FROM spaces")
        cursor.execute(f"DROP INDEX {index['indexname']}; SET maintenance_work_mem = '1GB'")
        cursor.execute("INSERT INTO shelves VALUES (%s, 'default')", [user_id])
        with cursor.copy(f"COPY memories ({_COLUMNS}) FROM STDIN") as copy:
            for place, content in enumerate(contents):
                added = datetime.now(UTC) - timedelta(minutes=10 * (len(contents) - place))
                head = (uuid4(), user_id, "default", place, "episodic", "MEDIUM", "SEMI", 1)
                body = (content, len(content), json.dumps(terms[place]), "{}", "{}")
                copy.write_row((*head, added, added, *body, json.dumps({"place": place})))
        with cursor.copy("COPY memory_vectors FROM STDIN") as copy:
            for place, content in enumerate(contents):
                vector = orjson.dumps(vectors[place], option=orjson.OPT_SERIALIZE_NUMPY).decode()
                copy.write_row(
                    (user_id, "default", place, space["space_id"], 0, len(content), vector)
                )
        cursor.execute(index["indexdef"])


def exact_scores(query: str, vector: np.ndarray, vectors: np.ndarray, postings: dict) -> np.ndarray:
    """Every memory's score, with no index."""
    size, words = len(vectors), query_words(query)
    weights = {term: np.zeros(size) for term in terms_of(words)}
    for term, column in weights.items():
        for place, weight in postings[term]:
            if place < size:
                column[place] = weight
    counts = [
        {"term": term, "memories": np.count_nonzero(column), "among": size}
        for term, column in weights.items()
        if column.any()
    ]
    scores = vectors @ vector
    for word, rarity in QueryTerms.of(words, counts).rarity.items():
        best = np.max([weights[term] for term in word], axis=0)
        scores = scores + KEYWORD_SHARE * rarity * best / WEIGHT_UNIT
    return scores


def alternately(people: dict[str, Person], act, inputs: list) -> tuple[dict, dict]:
    times, replies = defaultdict(list), defaultdict(list)
    for each in inputs:
        for name, person in people.items():
            began = time.perf_counter()
            replies[name].append(act(person, each))
            times[name].append(1000 * (time.perf_counter() - began))
    medians = {f"{name}_ms": round(median(taken), 1) for name, taken in times.items()}
    return medians | {"ratio": round(medians["large_ms"] / medians["small_ms"], 2)}, replies


def spread(times_s: list[float]) -> dict:
    middle, high = np.quantile(times_s, [0.5, 0.95]) * 1000
    return {"median_ms": round(middle), "p95_ms": round(high)}


def timed(act: Callable[[str], object], queries: list[str]) -> dict:
    times = []
    for query in queries:
        began = time.perf_counter()
        act(query)
        times.append(time.perf_counter() - began)
    return spread(times)


async def through_mcp(deck: Deck, person: Person, queries: list[str]) -> dict:
    times = []
    async with over_http(deck, person) as client:
        for query in queries:
            began = time.perf_counter()
            await use(client, "search_memories", query=query, limit=10)
            times.append(time.perf_counter() - began)
    return spread(times[1:])


def ways_to_search(deck: Deck, person: Person, queries: list[str]) -> dict:
    some, who = queries[:30], ("--user", person.user_id)
    since = str((datetime.now(UTC) - timedelta(90)).date())
    return {
        "http": timed(lambda query: person.search(query, limit=10), queries),
        "with_last_month": timed(lambda query: person.search(f"{query} last month"), some),
        "since_90_days": timed(lambda query: person.search(query, since=since), some),
        "third_page_of_100": timed(lambda q: person.search(q, limit=100, offset=200), some[:10]),
        "mcp": asyncio.run(through_mcp(deck, person, some)),
        "cli": timed(lambda query: deck.cli("memory", "search", query, *who), some[:10]),
    }


def measure(data: Path, folder: Path) -> dict:
    tokens, terms, vectors = pickle.loads((folder / "loaded").read_bytes())
    asked = [each["question"] for each in read(data / "locomo/questions.jsonl")]
    asked += [each["question"] for each in read(data / "xquad/questions_es.jsonl")]
    asked = np.random.default_rng(0).choice(asked, QUERIES + 20, False).tolist()
    warm_up, queries = asked[:20], asked[20:]
    with decks(folder) as made:
        people = {name: Person(made[name].url, *tokens[name]) for name in SIZES}
        meaningless = embed(made["small"], chance.MEANINGLESS)
        query_vectors = [chance.understood(v, meaningless) for v in embed(made["small"], queries)]
        alternately(people, Person.search, warm_up)
        search, replies = alternately(people, lambda p, query: p.search(query, limit=10), queries)
        sessions = {person: person.start(playbook_id=PLAYBOOK) for person in people.values()}
        posts = [("module_completed", MODULE), ("user_message_submitted", {"message": "Hola"})]
        event, _ = alternately(
            people, lambda p, post: p.event(*post, session_id=sessions[p]), posts * 100
        )
        with Person.of(made["large"]) as newcomer:
            for query in warm_up:
                newcomer.remember(query)
            few = min(len(newcomer.found(query, limit=10)) for query in queries[:10])
        ways = ways_to_search(made["large"], people["large"], queries)
        daemon_mb = memory_mb(made["large"].process.pid, "VmRSS")

    postings = defaultdict(list)
    for place, weights in enumerate(terms):
        for term, weight in weights.items():
            postings[term].append((place, weight))
    for name, (size, _) in SIZES.items():
        shares = []
        for query, vector, reply in zip(queries, query_vectors, replies[name], strict=True):
            assert reply["search_mode"] == "hybrid"
            exact = np.argsort(-exact_scores(query, vector, vectors[:size], postings))[:10]
            shares.append(len({m["metadata"]["place"] for m in reply["memories"]} & {*exact}) / 10)
        search[f"{name}_share_of_exact"] = round(float(np.mean(shares)), 3)
    return {
        "search_10000_and_100000_memories": search,
        "search_100000_memories": ways,
        "event_1000_and_100000_events": event,
        "results_for_a_user_with_20": few,
        "daemon_mb_with_mcp": daemon_mb,
    }


def run(data: Path) -> dict:
    with tempfile.TemporaryDirectory(prefix="deck-") as folder:
        prepare(data, Path(folder))
        return measure(data, Path(folder))


if __name__ == "__main__":
    print(json.dumps(run(Path(sys.argv[1])), indent=2))
