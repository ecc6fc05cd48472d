"""Each page of the console on a ledger of 1,000,000 rows, against one of 10,000."""

import contextlib
import statistics
import time
from datetime import date, timedelta
from pathlib import Path

from tests.deck.console.support import OVERVIEW, PAGES, Session
from tests.support import audio
from tests.support.deck import Deck, embedding, running_deck, speech
from tests.support.fakes import FakeProvider, FakeRunPod
from tests.support.ledgers import copy_trace, hashing, post, rounds_held

USERS = 20
RARE_COPIES = 30
ROUNDS = 15

# Every row is within the overview's 30 days, over half within 24 hours, and 30% within 30 minutes.
_SPREAD = {
    "timestamp_created": "now() - chance ^ 6 * interval '28 days'",
    "duration_ms": "(20 * 1000 ^ random())::integer",
}
_OLDEST = {"timestamp_created": "now() - (28 + chance) * interval '1 day'"}
_FINDINGS = """
    INSERT INTO audit_results (user_id, trace_id, run_id, auditor, rule, message, found_at)
    SELECT user_id, trace_id, run_id, 'LIGHT', 'latency_outlier', 'A slow call',
           now() - position * interval '1 second'
    FROM audits WHERE position %% 20 = 0 OR user_id = %s
"""
# All of the owner's requests become the items of 20 batches, of which one in 30 failed.
_BATCHES = """
    WITH item AS (
        SELECT md5((number %% 20)::text)::uuid AS batch_id, user_id, number / 20 AS place, trace_id
        FROM (SELECT *, row_number() OVER () - 1 AS number FROM traces WHERE user_id = %s) AS trace
    ), batch AS (
        INSERT INTO batches (batch_id, user_id, digest, mode, priority, items_total)
        SELECT batch_id, user_id, '', 'PARALLEL', 'NORMAL', count(*) FROM item GROUP BY 1, 2
    )
    INSERT INTO batch_items
        (batch_id, user_id, item_index, trace_id, module_name, retention, status)
    SELECT *, 'ASR_ENGINE', '1 day', CASE place %% 30 WHEN 0 THEN 'ERROR' ELSE 'SUCCESS' END
    FROM item
"""
_FAILURES = """
    WITH batch AS (
        INSERT INTO batches (batch_id, user_id, digest, mode, priority, items_total)
        VALUES (gen_random_uuid(), %s, '', 'PARALLEL', 'NORMAL', %s) RETURNING *
    ), item AS (
        INSERT INTO batch_items (batch_id, user_id, item_index, trace_id, module_name, retention,
                                 status, request, expires_at)
        SELECT batch_id, user_id, place, %s, 'HASHER', '1 day', 'ERROR', '', now() + '1 day'
        FROM batch, generate_series(0, items_total - 1) AS place
    )
    SELECT batch_id FROM batch
"""
ALL_FAILED = "a batch whose items all failed"


def _fill(stack: contextlib.ExitStack, deck: Deck, rows: int) -> dict[str, tuple[Session, str]]:
    """Copies of real requests. Half are the owner's. Returns who asks for which page."""
    pod, api = stack.enter_context(FakeRunPod()), stack.enter_context(FakeProvider())
    deck.point_at(pod.url, api.url)
    deck.configure({"replay": False})
    owner, rare, clip = deck.owner, deck.add_user(), audio.wav(audio.speech(2)[0])

    def copy(user, request, copies, status=200, columns=_SPREAD):
        trace_id = user.execute(request, status)["envelope"]["trace_id"]
        copy_trace(deck, trace_id, copies, **columns)
        return trace_id

    requests = rows // 6
    rare_trace = copy(rare, hashing(), RARE_COPIES, columns=_OLDEST)
    copy(owner, speech(b"not audio"), RARE_COPIES, 400, _OLDEST)
    for _ in range(USERS):
        copy(deck.add_user(), embedding("hola"), requests // 2 // USERS)
    copy(owner, hashing(), requests // 5)
    copy(owner, speech(clip), requests // 4)
    pod.behaviour = 500
    trace_id = copy(owner, speech(clip), requests // 20)
    pod.behaviour = "ok"
    for number in range(30):
        post(owner, "/memories", content=f"Note {number}")
        post(owner, "/events", event_type="task_completed", payload={})
    deck.sql(_FINDINGS, rare.user_id)
    deck.sql(_BATCHES, deck.sql("SELECT user_id FROM users WHERE is_owner")[0]["user_id"])
    (failed,) = deck.sql(_FAILURES, rare.user_id, rows // 10, rare_trace)

    everyone, one = (stack.enter_context(Session(deck.url, each.token)) for each in (owner, rare))
    batch = f"/console/batches/{owner.get('/v1/batches').json()['batches'][0]['batch_id']}"
    yesterday = date.today() - timedelta(days=1)
    owners = {path: path for path in PAGES} | {
        "30 minutes": f"{OVERVIEW}?span=now",
        "30 days": f"{OVERVIEW}?span=month",
        "a rare status": "/console/traces?status_code=ERROR",
        "a rare user": f"/console/traces?user={rare.user_id}",
        "what left": "/console/traces?tier=EXTERNAL",
        "one day of traces": f"/console/traces?day={yesterday}",
        "30 days of traces": "/console/traces?span=month",
        "page 40 of traces": "/console/traces?offset=975",
        "page 3 of findings": "/console/audit?offset=50",
        "one trace": f"/console/traces/{trace_id}",
        "its result": f"/console/results/{trace_id}",
        "one batch": batch,
        "its failures": f"{batch}?troubled=true",
    }
    theirs = {
        f"{path} for the rare user": path
        for path in (OVERVIEW, "/console/traces", "/console/audit")
    } | {ALL_FAILED: f"/console/batches/{failed['batch_id']}"}
    return {name: (everyone, path) for name, path in owners.items()} | {
        name: (one, path) for name, path in theirs.items()
    }


def _milliseconds(session: Session, path: str) -> float:
    began = time.perf_counter()
    assert session.get(path).status_code == 200
    return (time.perf_counter() - began) * 1000


def run(data: Path, small: int = 10_000, large: int = 1_000_000) -> dict:
    with contextlib.ExitStack() as stack:
        ledgers, rows = [], []
        for size in (small, large):
            deck = stack.enter_context(running_deck({}))
            stack.enter_context(rounds_held(deck))
            ledgers.append(_fill(stack, deck, size))
            rows.append(deck.sql("SELECT count(*) FROM steps")[0]["count"])
        pages = {}
        for name in ledgers[0]:
            rounds = [[_milliseconds(*each[name]) for each in ledgers] for _ in range(ROUNDS)]
            few, many = map(statistics.median, zip(*rounds, strict=True))
            pages[name] = {"ms": [round(few, 1), round(many, 1)], "ratio": round(many / few, 2)}
    all_failed = pages.pop(ALL_FAILED)
    worst = max(page["ratio"] for page in pages.values())
    return {"rows": rows, "worst_ratio": worst, "all_failed": all_failed, "pages": pages}
