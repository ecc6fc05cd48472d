"""A batch's status in words. The command line imports this, so it stays light."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

Summary = Mapping[str, Any]
"""A BatchSummary as a plain dict, which is how the command line has it."""


class Verdict(NamedTuple):
    text: str
    tone: Literal["good", "warn", "bad", "busy", ""]


def verdict(batch: Summary) -> Verdict:
    """COMPLETED says only that no item is left to run, and not that any of them worked."""
    counts, total = batch["counts"], batch["items_total"]
    if batch["waiting_for"]:
        return Verdict("Waiting", "warn")
    if batch["status"] != "COMPLETED":
        return Verdict(batch["status"].capitalize(), "busy" if batch["status"] == "RUNNING" else "")
    failed, expired = counts.get("ERROR", 0) + counts.get("TIMEOUT", 0), counts.get("EXPIRED", 0)
    if failed == total:
        return Verdict("Failed", "bad")
    if failed:
        return Verdict("Partly failed", "bad")
    if expired:
        return Verdict("Expired" if expired == total else "Partly expired", "warn")
    if counts.keys() & {"PARTIAL", "CANCELLED"}:
        return Verdict("Incomplete", "warn")
    if batch["with_warnings"]:
        return Verdict("Completed with warnings", "warn")
    return Verdict("Completed", "good")


def waits(batch: Summary) -> list[str]:
    return [
        f"Waiting for {' or '.join(wait['targets'])}: {wait['reason'].rstrip('.')}. "
        "The batch goes on by itself when that answers."
        for wait in batch["waiting_for"]
    ]


def why_not_retryable(batch: Summary) -> str | None:
    if not (count := batch["not_retryable"]):
        return None
    return (
        f"{count} of the items cannot be retried, because DECK no longer has their requests: it "
        "keeps one only until it succeeds, is refused or expires. Submit them again."
    )
