"""How well search finds, through the API with the default model.

The ranking's settings were chosen on the first and third LoCoMo conversations, and on the questions
of every other XQuAD article. This reports the rest.
"""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import mean

import numpy as np

from tests.deck.sherpa.support import Person
from tests.support.deck import running_deck

UNANSWERABLE = 5


def read(path: Path) -> list[dict]:
    return [json.loads(line) for line in path.read_text("utf-8").split("\n") if line]


def recalls(person: Person, ids: dict, questions: list[tuple[str, set]], limit: int) -> list[float]:
    def recall(question: tuple[str, set]) -> float:
        text, evidence = question
        reply = person.search(text, limit=limit)
        assert (reply["search_mode"], reply["warnings"]) == ("hybrid", []), reply["warnings"]
        found = {ids[each["memory_id"]] for each in reply["memories"]}
        return len(found & evidence) / len(evidence)

    while person.search("ready?")["warnings"]:
        pass
    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(recall, questions))


def summary(scores: list[float]) -> dict:
    error = np.std(scores) / len(scores) ** 0.5
    return {"score": round(mean(scores), 3), "standard_error": round(error, 3), "n": len(scores)}


def locomo(deck, folder: Path) -> dict:
    turns, questions = read(folder / "turns.jsonl"), read(folder / "questions.jsonl")
    names = sorted({turn["conversation"] for turn in turns})
    scores = []
    for name in [names[1], *names[3:]]:
        with Person.of(deck) as person:
            own = [turn for turn in turns if turn["conversation"] == name]
            ids = {person.remember(f"{t['speaker']}: {t['text']}"): t["turn_id"] for t in own}
            asked = [
                (each["question"], evidence)
                for each in questions
                if each["conversation"] == name and each["category"] != UNANSWERABLE
                if (evidence := set(each["evidence"]) & set(ids.values()))
            ]
            scores += recalls(person, ids, asked, 10)
    return {"locomo_recall_at_10": summary(scores)}


def xquad(deck, folder: Path) -> dict:
    passages = read(folder / "passages_es.jsonl")
    titles = list(dict.fromkeys(each["title"] for each in passages))[1::2]
    held_out = {each["passage_id"] for each in passages if each["title"] in titles}
    figures = {}
    with Person.of(deck) as person:
        ids = {person.remember(each["text"]): each["passage_id"] for each in passages}
        for language in ("es", "en"):
            questions = read(folder / f"questions_{language}.jsonl")
            asked = [
                (q["question"], {q["passage_id"]}) for q in questions if q["passage_id"] in held_out
            ]
            figures[f"xquad_{language}_to_es_top_1"] = summary(recalls(person, ids, asked, 1))
    return figures


def run(data: Path) -> dict:
    with running_deck({"replay": True}) as deck:
        return xquad(deck, data / "xquad") | locomo(deck, data / "locomo")


if __name__ == "__main__":
    print(json.dumps(run(Path(sys.argv[1])), indent=2))
