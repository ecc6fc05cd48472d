"""The local language model's speed, and its answers to fixed questions in Spanish and English.

A question's answer must match all its `patterns`, or be its `data`: under a schema, or as the
arguments of its `tool`.
"""

import argparse
import contextlib
import json
import re
import statistics
import sys
import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import openai

from tests.support.deck import running_deck

QUESTIONS = Path(__file__).with_name("samples") / "questions.jsonl"
TYPES = {str: "string", int: "integer", float: "number", bool: "boolean"}
ESSAYS = ("Explain at length how bread is made.", "Explica con detalle cómo se forman las nubes.")

Ask = Callable[..., Any]
"""OpenAI's `chat.completions.create`."""


def schema_of(example: dict) -> dict:
    properties = {name: {"type": TYPES[type(value)]} for name, value in example.items()}
    closed = {"required": list(example), "additionalProperties": False}
    return {"type": "object", "properties": properties} | closed


TOOLS = [
    {
        "type": "function",
        "function": {"name": name, "description": text, "parameters": schema_of(example)},
    }
    for name, text, example in (
        ("weather", "The weather now in a city", {"city": ""}),
        ("timer", "Ring after some minutes", {"minutes": 0}),
    )
]


def from_user(text: str) -> list[dict]:
    return [{"role": "user", "content": text}]


def answer(ask: Ask, question: dict) -> tuple[bool, str]:
    """Whether it is right, and what the model said."""
    ask = partial(ask, messages=from_user(question["question"]), max_tokens=60)
    if "patterns" in question:
        said = ask().choices[0].message.content or ""
        return all(re.search(f"(?is){each}", said) for each in question["patterns"]), said
    if "tool" in question:
        message = ask(tools=TOOLS).choices[0].message
        calls = [each.function for each in message.tool_calls or []]
        if [call.name for call in calls] != [question["tool"]]:
            return False, message.content or str(calls)
        said = calls[0].arguments
    else:
        schema = {"name": "data", "schema": schema_of(question["data"])}
        reply = ask(response_format={"type": "json_schema", "json_schema": schema})
        said = reply.choices[0].message.content
    with contextlib.suppress(json.JSONDecodeError):
        return json.loads(said) == question["data"], said
    return False, said


def score(ask: Ask) -> dict:
    ask = partial(ask, prompt_cache_key="questions")  # They all begin with one system message.
    right, asked = Counter[str](), Counter[str]()
    for question in map(json.loads, QUESTIONS.read_text("utf-8").splitlines()):
        is_right, said = answer(ask, question)
        groups = ("all", question["language"], question["kind"])
        asked.update(groups)
        if is_right:
            right.update(groups)
        else:
            print("wrong:", repr(question["question"]), repr(said), file=sys.stderr, flush=True)
    return {group: f"{right[group]} of {count}" for group, count in asked.items()}


def speed(ask: Ask) -> dict:
    """Writing is timed from the first token, so that it leaves out reading the prompt."""
    written = []
    for essay in ESSAYS:
        usage = {"include_usage": True}
        stream = ask(messages=from_user(essay), max_tokens=48, stream=True, stream_options=usage)
        chunks = [(time.perf_counter(), chunk) for chunk in stream]
        times = [at for at, chunk in chunks if chunk.choices and chunk.choices[0].delta.content]
        written.append((chunks[-1][1].usage.completion_tokens - 1) / (times[-1] - times[0]))
    began = time.perf_counter()
    reply = ask(messages=from_user(" ".join(ESSAYS * 16)), max_tokens=1)
    read = reply.usage.prompt_tokens / (time.perf_counter() - began)
    return {"written_per_s": round(statistics.mean(written), 1), "read_per_s": round(read)}


def measure(url: str, token: str) -> dict:
    with openai.OpenAI(base_url=f"{url}/v1", api_key=token, timeout=3600, max_retries=0) as sdk:
        ask = partial(sdk.chat.completions.create, model="auto", temperature=0)
        model = ask(messages=from_user("Hello"), max_tokens=1).model
        return {"model": model, "tokens": speed(ask), "right": score(ask)}


def run(data: Path | None = None, url: str | None = None) -> dict:
    if url:
        return measure(url, "none")
    with running_deck({}) as deck:
        return measure(deck.url, deck.add_user().token)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--url", help="another runtime's server with OpenAI's API, not DECK")
    print(json.dumps(run(**vars(parser.parse_args())), indent=2))
