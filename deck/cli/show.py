"""Printing for people. Text from users and models stays text, never markup or terminal codes."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Annotated, Any

import typer

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def plain(text: str) -> str:
    return _CONTROL.sub(" ", text)


def note(text: str) -> None:
    print(plain(text), file=sys.stderr)


def print_json(value: object) -> None:
    print(json.dumps(value, ensure_ascii=False))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Nothing is wrapped or cut, so that ids can be copied and lines searched."""
    lines = [list(headings)]
    lines += [[" ".join(plain(_cell(value)).split()) for value in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(map(str.ljust, line, widths)).rstrip())


def _cell(value: object) -> str:
    return "-" if value is None else str(value)


def money(usd: float | None) -> str:
    if usd is None:
        return "unknown"
    return f"${usd:.2f}" if usd >= 1 or usd == round(usd, 2) else f"${usd:.8f}".rstrip("0")


def local_time(moment: str) -> str:
    return datetime.fromisoformat(moment).astimezone().strftime("%F %T")


def seconds(milliseconds: int | None) -> str | None:
    return None if milliseconds is None else f"{milliseconds / 1000:.2f} s"


def summary(response: dict[str, Any]) -> None:
    """Where a request ran, and what it took."""
    for warning in response["warnings"]:
        note(f"warning: {warning['message']}")
    used, metadata = response["status"]["deployment_used"], response["metadata"]
    if used["fallback_activated"]:
        note(f"fallback: {used['fallback_reason']}: {used['original_error']}")
    replayed = " (replayed)" if metadata["replayed_from"] else ""
    models = response["result"]["data"].get("models") or [str(metadata["model_id"])]
    facts = [
        f"tier {used['tier_used']} ({used['provider_used']})",
        f"model {', '.join(models)}",
        f"time {seconds(metadata['processing_ms'])}{replayed}",
        f"cost {money(metadata['cost_units'])}",
        f"trace {response['envelope']['trace_id']}",
    ]
    if expires_at := response["storage"]["expires_at"]:
        facts.insert(-1, f"kept until {local_time(expires_at)}")
    note(" | ".join(facts))
