"""The local model through a real daemon with no deployment.yaml, and OpenAI's own SDK."""

import json
from contextlib import contextmanager
from typing import Literal

import openai
import pytest
from pydantic import BaseModel

from tests.support.deck import new_deck

SMALLEST = "HuggingFaceTB/SmolLM2-135M-Instruct"


@contextmanager
def serving(env):
    with new_deck(env) as deck:
        deck.start()
        key = deck.owner.token
        with openai.OpenAI(base_url=f"{deck.url}/v1", api_key=key, timeout=3600) as sdk:
            yield deck, sdk.with_options(max_retries=0).chat.completions


@pytest.fixture(scope="module")
def smallest():
    with serving({"WORKER_CHAT_MODEL": SMALLEST, "WORKER_THREADS": "1"}) as served:
        yield served


@pytest.fixture(scope="module")
def default():
    with serving({}) as (_, chat):
        yield chat


def asking(text, **more):
    return {"model": "auto", "messages": [{"role": "user", "content": text}], **more}


def test_it_answers_whole_and_streamed_and_leaves_no_content(smallest):
    deck, chat = smallest
    question = asking("What is the capital of France?")
    whole = chat.create(**question)
    assert whole.model == SMALLEST
    assert "Paris" in whole.choices[0].message.content

    *chunks, last = chat.create(**question, stream=True, stream_options={"include_usage": True})
    pieces = [chunk.choices[0].delta.content or "" for chunk in chunks]
    assert "".join(pieces) == whole.choices[0].message.content
    assert chunks[-1].choices[0].finish_reason == "stop"
    assert last.usage == whole.usage
    assert whole.usage.prompt_tokens > whole.usage.completion_tokens > 0
    assert b"capital of France" not in deck.readable()


def test_it_answers_in_a_schema(smallest):
    class Sky(BaseModel):
        colour: Literal["blue", "grey"]
        is_day: bool

    reply = smallest[1].parse(**asking("Describe the sky", response_format=Sky))
    assert isinstance(reply.choices[0].message.parsed, Sky)


def test_the_client_learns_that_its_prompt_is_too_long(smallest):
    with pytest.raises(openai.APIStatusError, match="context window holds 8192 tokens"):
        smallest[1].create(**asking("word " * 9000))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("question", "words"),
    [
        ("Which planet is closest to the Sun? Answer in one sentence.", ["mercury", " is "]),
        ("¿Cuál es la capital de Perú? Responde en una frase.", ["lima", " es "]),
        ("Traduce al inglés, sin añadir nada: La factura vence mañana.", ["due tomorrow"]),
    ],
)
def test_the_default_model_answers_rightly(default, question, words):
    reply = default.create(**asking(question, temperature=0, max_tokens=60))
    assert reply.model == "HuggingFaceTB/SmolLM3-3B"
    for word in words:
        assert word in reply.choices[0].message.content.lower()


@pytest.mark.slow
@pytest.mark.parametrize(
    "note",
    [
        "Extrae los datos: Íñigo Muñoz pagó ayer 245,50 euros en Sevilla.",
        "Extract the data: yesterday in Sevilla, Íñigo Muñoz paid 245.50 euros.",
    ],
)
def test_the_default_model_fills_a_schema_rightly(default, note):
    class Payment(BaseModel):
        payer: str
        euros: float
        city: str

    parsed = default.parse(**asking(note, response_format=Payment)).choices[0].message.parsed
    assert parsed == Payment(payer="Íñigo Muñoz", euros=245.5, city="Sevilla")


@pytest.mark.slow
def test_the_default_model_calls_a_tool_and_uses_its_result(default):
    city = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
    weather = {"name": "weather", "description": "The weather now in a city", "parameters": city}
    tools = [{"type": "function", "function": weather}]
    request = asking("¿Qué tiempo hace en Bilbao?", tools=tools, max_tokens=80)
    message = default.create(**request).choices[0].message
    [call] = message.tool_calls
    assert json.loads(call.function.arguments) == {"city": "Bilbao"}

    result = {"role": "tool", "tool_call_id": call.id, "content": '{"celsius": 17, "sky": "rain"}'}
    request["messages"] += [message, result]
    message = default.create(**request).choices[0].message
    assert not message.tool_calls
    assert "17" in message.content
