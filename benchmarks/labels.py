"""CLASSIFIER on bare labels: its accuracy, its calibration, and whether it sees that none fits.

`python -m benchmarks.labels FILE` scores any such file, and lists what was wrong. A line is
`{"text", "labels": [...], "label"}`, with a null label if none fits.
"""

import json
import sys
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from statistics import fmean

from tests.support.deck import contract, running_deck

SAMPLE = Path(__file__).with_name("samples") / "labels.jsonl"


def figures(rows: list[dict], answers: list[dict]) -> dict:
    pairs = list(zip(rows, answers, strict=True))
    labelled = [(row, answer) for row, answer in pairs if row["label"]]
    unlabelled = [answer for row, answer in pairs if not row["label"]]
    fifths = defaultdict(list)
    for row, answer in pairs:
        is_right = answer["category"] == row["label"]
        fifths[min(int(answer["confidence"] * 5), 4)].append((answer["confidence"], is_right))
    gaps = (abs(sum(said - right for said, right in each)) for each in fifths.values())
    return {
        "texts": len(labelled),
        "accuracy": round(fmean(got["category"] == row["label"] for row, got in labelled), 3),
        "calibration_error": round(sum(gaps) / len(rows), 3),
        "right_by_confidence": {
            f"{fifth / 5} up": f"{sum(right for _, right in each)} of {len(each)}"
            for fifth, each in sorted(fifths.items())
        },
        "texts_that_none_fits": len(unlabelled),
        "said_none_fits_rightly": sum(not got["fits"] for got in unlabelled),
        "said_none_fits_wrongly": sum(not got["fits"] for _, got in labelled),
    }


def through_daemon(file: Path, note: Callable[..., None] = lambda *_: None) -> dict:
    rows = [json.loads(line) for line in file.read_text("utf-8-sig").split("\n") if line.strip()]
    answers = []
    with running_deck({"replay": True}) as deck:
        for row in rows:
            options = {"labels": row["labels"], "method": "embeddings"}
            payload = {"type": "text", "content": row["text"], "options": options}
            answers.append(
                got := deck.owner.execute(contract("CLASSIFIER", payload))["result"]["data"]
            )
            if row["label"] not in (None, got["category"]):
                note(row["label"], "->", got["category"], got["confidence"], row["text"])
    return figures(rows, answers)


def run(data: Path) -> dict:
    return through_daemon(SAMPLE)


if __name__ == "__main__":
    found = through_daemon(Path(sys.argv[1]), lambda *parts: print(*parts, file=sys.stderr))
    print(json.dumps(found, indent=2))
