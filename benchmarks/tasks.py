"""TASK_EXTRACTOR's precision and recall on documents with their expected tasks.

`python -m benchmarks.tasks FILE` scores any such file, and lists what was wrong. A line is
`{"text", "today", "tasks": [{"task", "owner", "due_date"}]}`. A task is found if half of its words
are in a given task or its sentence, so write it in the text's own words.
"""

import json
import sys
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from media.text.keywords import keywords, languages, words
from tests.support.deck import contract, running_deck

SAMPLE = Path(__file__).with_name("samples") / "tasks.jsonl"


def roots(text: str) -> set[str]:
    return {word[:4] for word in keywords(text, languages(text))}


def pairs(expected: list[dict], given: list[dict]) -> dict[int, int]:
    """Each expected task with at most one given task, the closest pairs first."""
    closeness = {
        (wanted, got): [
            len(roots(task["task"]) & roots(text)) / len(roots(task["task"]))
            for text in (f"{answer['task']} {answer['source']}", answer["task"])
        ]
        for wanted, task in enumerate(expected)
        for got, answer in enumerate(given)
    }
    paired: dict[int, int] = {}
    for (wanted, got), shares in sorted(closeness.items(), key=lambda each: -sum(each[1])):
        if shares[0] >= 0.5 and wanted not in paired and got not in paired.values():
            paired[wanted] = got
    return paired


def same_owner(first: str | None, second: str | None) -> bool:
    """A given name stands for the whole name."""
    shorter, longer = sorted((set(words(first or "")), set(words(second or ""))), key=len)
    return shorter <= longer and bool(shorter) == bool(longer)


def score(file: Path, extract: Callable[[dict], list[dict]], note: Callable[..., None]) -> dict:
    counts: Counter[str] = Counter()
    for document in map(json.loads, filter(str.strip, file.read_text("utf-8-sig").split("\n"))):
        expected, given = document["tasks"], extract(document)
        paired = pairs(expected, given)
        counts.update(documents=1, expected=len(expected), given=len(given), found=len(paired))
        for place, task in enumerate(expected):
            if place not in paired:
                note("missed", task)
                continue
            answer = given[paired[place]]
            owner = same_owner(task.get("owner"), answer["owner"])
            due = task.get("due_date") == answer["due_date"]
            counts.update(owners=int(owner), dates=int(due))
            if not (owner and due):
                note("differs", task, answer)
        for place, answer in enumerate(given):
            if place not in paired.values():
                note("false", answer["task"], "<-", answer["source"])
    return {
        "documents": counts["documents"],
        "tasks": counts["expected"],
        "precision": round(counts["found"] / max(counts["given"], 1), 3),
        "recall": round(counts["found"] / max(counts["expected"], 1), 3),
        "owners_right": round(counts["owners"] / max(counts["found"], 1), 3),
        "dates_right": round(counts["dates"] / max(counts["found"], 1), 3),
    }


def through_daemon(file: Path, note: Callable[..., None] = lambda *_: None) -> dict:
    with running_deck({}) as deck:

        def extract(document: dict, method: str) -> list[dict]:
            options = {"today": document.get("today"), "method": method}
            payload = {"type": "text", "content": document["text"], "options": options}
            reply = deck.owner.execute(contract("TASK_EXTRACTOR", payload))
            return reply["result"]["data"]["tasks"]

        return {
            "embeddings": score(file, lambda each: extract(each, "embeddings"), note),
            "rules": score(file, lambda each: extract(each, "rules"), lambda *_: None),
        }


def run(data: Path) -> dict:
    return through_daemon(SAMPLE)


if __name__ == "__main__":
    figures = through_daemon(Path(sys.argv[1]), lambda *parts: print(*parts, file=sys.stderr))
    print(json.dumps(figures, indent=2))
