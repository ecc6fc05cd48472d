"""Invoice fields against the right ones, through the daemon, with no language model.

    python -m benchmarks.invoices FOLDER

The folder's expected.jsonl has a line for each file: {"file": NAME, "expected": {FIELD: VALUE}}.
Only the fields given are scored, and null means that the invoice has none. For a file with several
invoices, "expected" may be a list.
"""

import base64
import json
import re
import sys
import time
from collections import Counter, defaultdict
from pathlib import Path
from statistics import median

from media.text.folding import fold
from tests.support.deck import contract, running_deck

OUTCOMES = ("right", "null", "wrong_with_warning", "wrong_without_warning")


def is_same(name: str, found: object, truth: object) -> bool:
    """Texts are compared without case, accents, spaces or punctuation; lines by their amounts."""
    if found is None or truth is None:
        return not found and not truth
    if name == "lines":
        pairs = zip(found, truth, strict=False)
        same = all(is_same("amount", ours["amount"], theirs["amount"]) for ours, theirs in pairs)
        return same and len(found) == len(truth)
    if isinstance(truth, str):
        return re.sub(r"\W", "", fold(str(found))) == re.sub(r"\W", "", fold(truth))
    return abs(found - truth) < 0.005


def outcome(name: str, field: dict, truth: object) -> str:
    if is_same(name, field.get("value"), truth):
        return "right"
    if field.get("value") is None:
        return "null"
    return "wrong_with_warning" if field.get("warning") else "wrong_without_warning"


def score(cases: list[dict], results: list[list[dict]]) -> dict:
    """`results` has the invoices that were found in each case's file."""
    by_field: dict[str, Counter] = defaultdict(Counter)
    misses, needless = [], Counter()
    for case, invoices in zip(cases, results, strict=True):
        truths = case["expected"] if isinstance(case["expected"], list) else [case["expected"]]
        for place, truth in enumerate(truths):
            fields = invoices[place]["fields"] if place < len(invoices) else {}
            for name, value in truth.items():
                field = fields.get(name, {})
                by_field[name][result := outcome(name, field, value)] += 1
                if result != "right":
                    misses.append([case["file"], name, result, field.get("value"), value])
                elif field.get("warning"):
                    needless[name] += 1
    counts = sum(by_field.values(), Counter())
    return {
        "files": len(cases),
        "fields": counts.total(),
        **{each: round(counts[each] / counts.total(), 4) for each in OUTCOMES},
        "right_with_warning": dict(needless),
        "by_field": {name: dict(each) for name, each in by_field.items()},
        "misses": misses,
    }


def run(folder: Path) -> dict:
    lines = (folder / "expected.jsonl").read_text("utf-8").splitlines()
    cases = [json.loads(line) for line in lines if line.strip()]
    results, seconds = [], defaultdict(list)
    with running_deck({"replay": False}) as deck:
        for case in cases:
            path = folder / case["file"]
            content = base64.b64encode(path.read_bytes()).decode()
            payload = {"type": "document", "encoding": "base64", "content": content}
            request = contract("FIELD_EXTRACTOR", payload | {"options": {"rules_only": True}})
            start = time.perf_counter()
            reply = deck.owner.post("/v1/execute", json=request).json()
            seconds[path.suffix].append(time.perf_counter() - start)
            results.append(((reply.get("result") or {}).get("data") or {}).get("invoices", []))
    medians = {suffix: round(median(each), 3) for suffix, each in seconds.items()}
    return {"median_seconds": medians} | score(cases, results)


if __name__ == "__main__":
    for key, figure in run(Path(sys.argv[1])).items():
        for row in figure if key == "misses" else [figure]:
            print(key, json.dumps(row, ensure_ascii=False))
