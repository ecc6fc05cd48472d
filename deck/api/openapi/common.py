"""The words for the parameters and failures that many routes have."""

from typing import Any

# A route's own `Query(description=...)` or `Field(description=...)` does as well.
PARAMETERS: dict[str, tuple[str, Any]] = {
    "artifact_id": ("From POST /artifacts", "7c0e3f52-1d4b-4a8e-b1a7-52f0d6c3e984"),
    "at": ("As things stood at this time, in place of now", "2026-03-24T09:30:00Z"),
    "batch_id": ("From POST /v1/batches", "3e6b8a14-92c5-4f0d-a7e3-6d1c0b5f4a27"),
    "before": ("The last event of the page before", "1f4a7d90-3b62-4c85-9e01-8a5d2c7b6f43"),
    "data": ("Replace every user's data keys", True),
    "days": ("How far back to look", 7),
    "dry_run": ("Only report what would go", True),
    "event_type": ("Only these types", ["user_goal_declared"]),
    "idempotency-key": ("A request that repeats it may get the stored answer", "invoice-2026-0412"),
    "limit": ("The most to list", 10),
    "location": ("Where to keep it. Not client_side", "internal"),
    "lost": ("Also give up the files that were found damaged or missing", False),
    "master": ("Replace the master key", True),
    "memory_id": ("From POST /memories", "9a2d5c68-0e71-4b3f-8c94-1b7e6f0a3d52"),
    "memory_type": ("Only these types", ["episodic"]),
    "new_token": ("Replace the owner's token too", False),
    "offset": ("How many to skip", 0),
    "product": ("Keeps one product's data apart from another's", "default"),
    "ref": (
        "An upload's `ref`, or a response's `storage.output_ref`",
        "hostinger://original/2026/03/24/4b8e2a70-5c19-4d63-9f02-7e1a3c6d8b45",
    ),
    "since": ("From this time on", "2026-01-01T00:00:00Z"),
    "trace_id": ("A request's envelope.trace_id", "0b9d1f0e-6a52-4c1e-9a56-3f2c8f1d7e10"),
    "until": ("Before this time", "2100-01-01T00:00:00Z"),
    "user": ("An e-mail address, a user's id, or `owner`", "user@example.com"),
    "user_id": ("`me` is the token's own user. Only the owner or a service may name another", "me"),
    "x-deck-mode": ("Narrows the owner's mode", "SELF_HOSTED"),
    "x-deck-sensitivity": ("MEDIUM if left out", "HIGH"),
}
"""A description and an example."""

FAILURES = {
    400: "Bad input",
    401: "No valid token",
    402: "A cost cap or a budget",
    403: "The token or the policy does not allow it",
    404: "Something that the request names does not exist",
    409: "It was cancelled, or the state of things forbids it",
    413: "A limit",
    429: "A full queue",
    500: "A fault in DECK",
    502: "Every permitted target failed",
    503: "The ledger, the store or every target is down, or the policy file is faulty",
    504: "Time ran out",
}
