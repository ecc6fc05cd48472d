"""/v1/responses, through OpenAI's SDK, LangChain and Vercel's AI SDK."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import openai
import pytest
from aiohttp import web
from openai.types.responses import Response, ResponseStreamEvent
from pydantic import BaseModel, TypeAdapter

from contract.modules.embeddings import DEFAULT_EMBEDDING_MODEL
from tests.support.fake_images import drawing
from tests.support.fakes import DEFAULT_ANSWER, Said, vector_of


class City(BaseModel):
    city: str


WEATHER = {"type": "function", "name": "weather", "parameters": City.model_json_schema()}
ASKS_WEATHER = Said("One moment.", [("weather", {"city": "Cádiz"}), ("weather", {"city": "Ayr"})])


def scripted(call):
    """A model that acts on the last message."""
    *earlier, last = call.body["messages"]
    if last["role"] == "tool":
        return " ".join(each["content"] for each in [*earlier[1:], last])
    if not isinstance(last["content"], str):
        return last["content"][-1]["image_url"]["url"][:14]
    return {
        "weather": ASKS_WEATHER,
        "city": '{"city": "León"}',
        "repeat": earlier and earlier[-1]["content"],
        "break": Said(fault="drop", after=2),
    }.get(last["content"], DEFAULT_ANSWER)


@pytest.fixture
def where(deck, user, api):
    server = {"endpoint": api.url, "protocol": "openai", "name": "own"}
    models = {"CHAT": "qwen", "EMBEDDINGS": DEFAULT_EMBEDDING_MODEL}
    deck.grace(self_hosted=server | {"models": models}, external={"providers_allowed": []})
    deck.configure({"vision_models": ["qwen"]})
    api.chat = scripted
    direct = openai.DefaultHttpxClient(trust_env=False)
    return {"base_url": f"{deck.url}/v1", "api_key": user.token, "http_client": direct}


@pytest.fixture
def sdk(where):
    with openai.OpenAI(**where) as client:
        yield client


def ask(sdk, stream, **more):
    if not stream:
        return sdk.responses.parse(model="auto", **more)
    with sdk.responses.stream(model="auto", **more) as events:
        return events.get_final_response()


@pytest.mark.parametrize("stream", [False, True])
def test_text_tools_and_structured_output(sdk, api, stream):
    reply = ask(sdk, stream, input="hello", instructions="Be brief.", max_output_tokens=50)
    assert (reply.output_text, reply.status, reply.model) == (DEFAULT_ANSWER, "completed", "qwen")
    assert reply.usage.total_tokens == 27
    sent = api.calls[-1].body
    assert [each["content"] for each in sent["messages"]] == ["Be brief.", "hello"]
    assert 50 in (sent.get("max_tokens"), sent.get("max_completion_tokens"))

    choice = {"type": "function", "name": "weather"}
    output = ask(sdk, stream, input="weather", tools=[WEATHER], tool_choice=choice).output
    _, *calls = output
    assert [(each.name, json.loads(each.arguments)) for each in calls] == ASKS_WEATHER.calls
    assert api.calls[-1].body["tool_choice"]["function"] == {"name": "weather"}
    results = [
        {"type": "function_call_output", "call_id": each.call_id, "output": heat}
        for each, heat in zip(calls, ("31", "9"), strict=True)
    ]
    whole = [{"role": "user", "content": "weather"}, *output, *results]
    assert ask(sdk, stream, input=whole, tools=[WEATHER]).output_text == "One moment. 31 9"
    assert len((written_out := api.calls[-1].body["messages"])[1]["tool_calls"]) == 2
    # Version 3.0.30 of Vercel's OpenAI provider names calls by id too.
    whole[1:4] = [{"type": "item_reference", "id": each.id} for each in output]
    ask(sdk, stream, input=whole, tools=[WEATHER])
    assert api.calls[-1].body["messages"] == written_out

    assert ask(sdk, stream, input="city", text_format=City).output_parsed == City(city="León")
    assert api.calls[-1].body["response_format"]["json_schema"]["strict"] is True


def test_every_event_fits_the_sdks_types_and_adds_up_to_the_response(user, where):
    body = {"input": "weather", "tools": [WEATHER], "stream": True}
    stream = user.post("/v1/responses", json=body).text
    names, lines = zip(*re.findall(r"event: (.+)\ndata: (.+)\n\n", stream), strict=True)
    events = list(map(TypeAdapter(ResponseStreamEvent).validate_json, lines))
    assert list(names) == [each.type for each in events]
    assert [each.sequence_number for each in events] == list(range(len(events)))
    deltas = [each for each in events if each.type.endswith(".delta")]
    assert len(deltas) == 4
    for index, item in enumerate(events[-1].response.output):
        own = [
            each.delta for each in deltas if (each.item_id, each.output_index) == (item.id, index)
        ]
        assert "".join(own) == (item.content[0].text if index == 0 else item.arguments)


def test_an_answer_that_is_cut_short_or_breaks_off_says_so(sdk, user, api):
    with pytest.raises(openai.APIError, match="broke off"):
        list(sdk.responses.create(model="auto", input="break", stream=True))

    choice = {"message": {"role": "assistant", "content": "Once"}, "finish_reason": "length"}
    api.behaviour = lambda call: web.json_response({"choices": [choice]})
    reply = Response.model_validate(user.post("/v1/responses", json={"input": "hello"}).json())
    assert (reply.status, reply.incomplete_details.reason) == ("incomplete", "max_output_tokens")
    assert (reply.output_text, reply.usage) == ("Once", None)


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ({"previous_response_id": "resp_1"}, "previous_response_id.*keeps no conversations"),
        ({"background": True}, "background"),
        ({"tools": [{"type": "web_search"}]}, "tools.0.type"),
        ({"input": [{"role": "user", "content": [{"type": "input_file"}]}]}, "input_file"),
        ({"input": [{"type": "item_reference", "id": "msg_1"}]}, "store: false"),
        ({"input": []}, "messages"),
    ],
)
def test_what_deck_cannot_do_is_refused_by_name(sdk, api, more, cause):
    with pytest.raises(openai.BadRequestError, match=cause):
        sdk.responses.create(**{"model": "auto", "input": "hello"} | more)
    assert not api.calls


def test_a_referenced_answer_is_only_its_users_and_keeps_its_sensitivity(deck, user, sdk):
    high = {"x-deck-sensitivity": "HIGH"}
    (message,) = sdk.responses.create(model="auto", input="hello", extra_headers=high).output
    reference = {"type": "item_reference", "id": message.id}
    body = {"input": [reference, {"role": "user", "content": "repeat"}]}
    reply = user.post("/v1/responses", json=body)
    assert reply.json()["output"][0]["content"][0]["text"] == DEFAULT_ANSWER
    assert user.steps(reply.headers["x-deck-trace-id"])[0]["data_sensitivity"] == "HIGH"
    assert deck.owner.post("/v1/responses", json=body).json()["error"]["code"] == "item_not_found"


def test_langchain(where):
    from langchain_core.messages import HumanMessage, ToolMessage
    from langchain_openai import ChatOpenAI

    model = ChatOpenAI(**where, model="auto", use_responses_api=True)
    assert model.with_structured_output(City).invoke("city") == City(city="León")
    first, *rest = model.bind_tools([WEATHER]).stream("weather")
    asked = sum(rest, first)
    assert [(each["name"], each["args"]) for each in asked.tool_calls] == ASKS_WEATHER.calls
    results = [ToolMessage("31", tool_call_id=each["id"]) for each in asked.tool_calls]
    assert model.invoke([HumanMessage("weather"), asked, *results]).text == "One moment. 31 31"


def test_vercels_ai_sdk_with_its_defaults(where, tmp_path):
    shutil.copytree(Path(__file__).parent / "vercel", tmp_path, dirs_exist_ok=True)
    (tmp_path / "photo.png").write_bytes(drawing(32, 32))
    install = ["npm", "ci", "--ignore-scripts", "--no-audit", "--prefer-offline"]
    subprocess.run(install, cwd=tmp_path, check=True)
    env = os.environ | {
        "DECK_URL": where["base_url"],
        "DECK_TOKEN": where["api_key"],
        "EMBEDDING_MODEL": DEFAULT_EMBEDDING_MODEL,
    }
    got = json.loads(subprocess.check_output(["node", "calls.js"], cwd=tmp_path, env=env))

    answer = "One moment. 31 C in Cádiz 31 C in Ayr"
    assert got == {
        "plain": [DEFAULT_ANSWER, "stop", 27],
        "again": DEFAULT_ANSWER,
        "agent": answer,
        "streamedAgent": {
            "parts": ASKS_WEATHER.words + Said(answer).words,
            "failed": False,
            "finish": "stop",
        },
        "broken": {"parts": Said().words[:2], "failed": True, "finish": "error"},
        "object": {"city": "León"},
        "image": "data:image/png",
        "vector": pytest.approx(vector_of("hola"), abs=1e-8),
        "refused": "Every message is empty",
    }
