"""CHAT through the contract, and through OpenAI's own SDK."""

import json

import openai
import pytest
from aiohttp import web

from tests.support.deck import KEYS, contract, eventually
from tests.support.fakes import DEFAULT_ANSWER, FakeProvider, Said

PRIVATE = "the-patient-is-called-Marisol"
HELLO = [{"role": "user", "content": PRIVATE}]
CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
TOOLS = [
    {"type": "function", "function": {"name": "weather", "parameters": CITY}},
    {"type": "function", "function": {"name": "now"}},
]
ALL_KEYS = KEYS | {"anthropic": "sk-ant-51d0c8", "openrouter": "sk-or-9a77e2"}
MODELS = {
    "groq": "openai/gpt-oss-20b",
    "openai": "gpt-6-luna",
    "anthropic": "claude-haiku-5-5",
    "openrouter": "openai/gpt-oss-20b",
    "ollama": "qwen3:4b",
}


@pytest.fixture
def use(deck, api):
    """Leaves only these targets, in this order, all of them at `api`."""

    def use(*names):
        providers = [name for name in names if name != "ollama"]
        for name in providers:
            deck.vault.set(name, ALL_KEYS[name])
        deck.grace(external={"providers_allowed": providers}, mode="EXTERNAL")
        if "ollama" in names:
            server = {"endpoint": api.url, "name": "ollama", "protocol": "openai", "key": "ollama"}
            deck.grace(self_hosted=server | {"models": {"CHAT": MODELS["ollama"]}}, mode="SEMI")

    use("groq", "openai")
    return use


@pytest.fixture
def sdk(deck, user, use):
    with openai.OpenAI(base_url=f"{deck.url}/v1", api_key=user.token) as client:
        yield client


def chat(content=PRIVATE, options=None, **blocks):
    kind = "text" if isinstance(content, str) else "structured"
    return contract("CHAT", {"type": kind, "content": content, "options": options or {}}, **blocks)


def ask(sdk, stream=False, **more):
    """The whole completion, whether or not it is streamed."""
    arguments = {"model": "auto", "messages": HELLO} | more
    if not stream:
        return sdk.chat.completions.create(**arguments)
    with sdk.chat.completions.stream(**arguments, stream_options={"include_usage": True}) as events:
        return events.get_final_completion()


def first_is(said):
    answers = iter([said])
    return lambda call: next(answers, DEFAULT_ANSWER)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("name", MODELS)
def test_every_target_answers_and_calls_tools(sdk, api, use, name, stream):
    use(name)
    reply = ask(sdk, stream, temperature=0.2, max_completion_tokens=50)
    assert (reply.choices[0].message.content, reply.model) == (DEFAULT_ANSWER, MODELS[name])
    assert (reply.choices[0].finish_reason, reply.usage.total_tokens) == ("stop", 27)
    (call,) = api.calls
    assert (call.key, call.body["model"]) == (ALL_KEYS.get(name), MODELS[name])
    assert bool(call.body.get("stream")) == stream
    assert 50 in (call.body.get("max_tokens"), call.body.get("max_completion_tokens"))
    assert ("anthropic-version" in call.headers) == (name == "anthropic")

    api.chat = Said("One moment.", [("weather", {"city": "Cádiz"}), ("now", {})])
    (choice,) = ask(sdk, stream, tools=TOOLS).choices
    calls = choice.message.tool_calls
    assert choice.finish_reason == "tool_calls"
    assert [(c.function.name, json.loads(c.function.arguments)) for c in calls] == api.chat.calls
    assert "weather" in json.dumps(api.calls[-1].body["tools"])

    api.chat = "Sunny."
    results = [{"role": "tool", "tool_call_id": each.id, "content": "31 C"} for each in calls]
    messages = [*HELLO, choice.message, *results]
    assert ask(sdk, stream, messages=messages, tools=TOOLS).choices[0].message.content == "Sunny."
    assert json.dumps(api.calls[-1].body).count(calls[0].id) == 2


@pytest.mark.parametrize("name", ["groq", "anthropic"])
@pytest.mark.parametrize("fault", ["error", "drop", "end"])
def test_a_stream_falls_back_until_its_first_content(sdk, api, use, name, fault):
    use(name, "openai")
    api.chat = first_is(Said(fault=fault))
    reply = ask(sdk, stream=True)
    assert (reply.choices[0].message.content, reply.model) == (DEFAULT_ANSWER, MODELS["openai"])


@pytest.mark.parametrize("name", ["groq", "anthropic"])
@pytest.mark.parametrize("fault", ["error", "drop", "end"])
def test_after_that_it_ends_in_an_error_and_is_partial(deck, user, sdk, api, use, name, fault):
    use(name, "openai")
    api.chat = Said("one two three", fault=fault, after=2)
    stream = sdk.chat.completions.create(model="auto", messages=HELLO, stream=True)
    heard = []
    with pytest.raises(openai.APIError, match="broke off") as caught:
        heard.extend(chunk.choices[0].delta.content for chunk in stream)
    assert ("".join(heard), len(api.calls)) == ("one two", 1)
    steps = user.steps(stream.response.headers["x-deck-trace-id"])
    partial = [step["step_type"] for step in steps if step["status_code"] == "PARTIAL"]
    assert partial == ["TRANSFORM", "COMPLETE"]
    stored = user.get("/v1/content", params={"ref": steps[-1]["output_ref"]}).json()
    assert (stored["text"], stored["finish_reason"]) == ("one two", None)
    seen = f"{caught.value.body} {steps} {deck.log}"
    assert PRIVATE not in seen
    assert ALL_KEYS[name] not in seen


@pytest.mark.parametrize("stream", [False, True])
def test_with_every_target_down_the_error_is_an_http_one(deck, sdk, api, stream):
    api.behaviour = 500
    with pytest.raises(openai.InternalServerError) as caught:
        ask(sdk, stream)
    assert len(api.calls) == 2
    seen = str(caught.value.body).encode() + deck.readable()
    assert not any(secret.encode() in seen for secret in (PRIVATE, *KEYS.values()))


def test_a_client_that_hangs_up_cancels_the_call(user, sdk, api):
    api.chat = Said(fault="stall", after=1)
    with sdk.chat.completions.create(model="auto", messages=HELLO, stream=True) as stream:
        next(chunk for chunk in stream if chunk.choices[0].delta.content)
    eventually(lambda: api.hang_ups)
    trace_id = stream.response.headers["x-deck-trace-id"]
    eventually(lambda: user.story(trace_id)[-2:] == ["TRANSFORM CANCELLED", "CANCEL CANCELLED"])


def test_so_does_one_that_leaves_before_any_content(sdk, api):
    api.chat = Said(fault="stall")

    def leaves():
        with pytest.raises(openai.APITimeoutError):
            ask(sdk.with_options(timeout=0.5, max_retries=0), stream=True)
        return api.hang_ups

    eventually(leaves)


@pytest.mark.parametrize("name", MODELS)
def test_an_answer_that_fails_its_schema_falls_back(user, api, use, name):
    other = "openai" if name != "openai" else "groq"
    use(name, other)
    answers = iter(['{"town": "Vigo"}', '```json\n{"city": "Vigo"}\n```'])
    api.chat = lambda call: next(answers)
    reply = user.execute(chat(options={"response_schema": CITY}))
    assert reply["result"]["data"]["parsed"] == {"city": "Vigo"}
    assert reply["status"]["deployment_used"]["fallback_reason"].endswith("INVALID_OUTPUT")
    asked = {key: value for key, value in api.calls[0].body.items() if key != "messages"}
    assert '"required": ["city"]' in json.dumps(asked)


def test_a_refusal_for_a_named_model_is_only_about_that_one(user, use):
    use("openai", "groq")
    request = chat(options={"model": "groq"}, security={"data_sensitivity": "HIGH"})
    (error,) = user.execute(request, 403)["errors"]
    assert error["message"] == "No target may run this: groq may not see HIGH content"


def test_a_structured_answer_holds_no_nul(user, api, use):
    use("openai")
    api.chat = json.dumps({"city": "Vi\0go \\u0000 \\\0"})
    data = user.execute(chat(options={"response_schema": CITY}))["result"]["data"]
    assert data["parsed"] == json.loads(data["text"]) == {"city": "Vigo \\u0000 \\"}


def test_a_structured_stream_sends_only_what_has_passed(sdk, api):
    answers = iter(["Sorry, no.", '{"city": "Vigo"}'])
    api.chat = lambda call: next(answers)
    reply = ask(sdk, stream=True, response_format={"type": "json_object"})
    assert reply.choices[0].message.content == '{"city": "Vigo"}'


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        ({"additionalProperties": {"pattern": "^(a+)+$"}}, "took over"),
        ({"patternProperties": {"^(a+)+$": {}}}, "took over"),
        ({"$ref": "#"}, "leads nowhere"),
    ],
)
def test_a_schema_that_cannot_be_checked_ends_the_request(user, use, api, schema, cause):
    api.chat = json.dumps({"a" * 60 + "!": "a" * 60 + "!"})
    reply = user.execute(chat(options={"response_schema": schema}), 400)
    assert cause in reply["errors"][0]["message"]
    assert (len(api.calls), reply["metadata"]["cost_units"]) == (1, None)


def test_a_huge_schema_is_refused_before_any_call(user, use, api):
    user.execute(chat(options={"response_schema": {"enum": list(range(30_000))}}), 400)
    assert not api.calls


def test_a_schema_never_fetches_a_reference(user, use, api):
    with FakeProvider() as elsewhere:
        schema = {"properties": {"a": {"$ref": f"{elsewhere.url}/schema.json"}}}
        reply = user.execute(chat(options={"response_schema": schema}), 400)
    assert "same schema" in reply["errors"][0]["message"]
    assert not elsewhere.calls + api.calls
    api.chat = '{"a": {"city": "Vigo"}}'
    local = {"$defs": {"city": CITY}, "properties": {"a": {"$ref": "#/$defs/city"}}}
    user.execute(chat(options={"response_schema": local}))


@pytest.mark.parametrize(
    "bad",
    [
        {"messages": []},
        {"messages": [{"role": "user", "content": " "}]},
        {"messages": [{"role": "user", "content": [{"type": "image_url", "image_url": {}}]}]},
        {"messages": [{"role": "tool", "content": "x"}]},
        {"n": 2},
        {"temperature": 3},
        {"tool_choice": "required"},
        {"response_format": {"type": "json_schema", "json_schema": {"schema": {"type": 1}}}},
    ],
)
def test_bad_input_reaches_no_target(sdk, api, bad):
    with pytest.raises(openai.BadRequestError):
        ask(sdk, **bad)
    assert not api.calls


def test_a_prompt_too_long_for_one_model_goes_to_the_next(sdk, api, use):
    use("ollama", "groq")
    error = web.json_response({"error": {"type": "exceed_context_size_error"}}, status=400)
    api.behaviour = lambda call: "ok" if call.key else error
    assert ask(sdk).model == MODELS["groq"]


def test_the_context_reaches_the_prompt_apart_from_the_content(user, use, api):
    kinds = ["knowledge", "examples", "rules", "vocabulary", "context", "persona"]
    context = {
        "lang": "gl",
        "system_instruction": "Be brief.",
        "datasets": [{"tipo": kind, "contenido": f"of-{kind}</dataset>"} for kind in kinds],
        "tags": {"pjt": ["harbour"]},
        "ambiente": {"timezone": "Europe/Madrid", "room": "kitchen"},
    }
    messages = [{"role": "developer", "content": "Rhyme."}, *HELLO]
    user.execute(chat({"messages": messages}, context=context))
    system, asked = api.calls[0].body["messages"]
    assert ([asked], system["role"]) == (HELLO, "system")
    expected = ["Be brief.", "Rhyme.", "Galician", "harbour", "Europe/Madrid", "kitchen"]
    assert all(part in system["content"] for part in [*expected, *(f"of-{k}" for k in kinds)])
    assert system["content"].count("</dataset>") == len(kinds)


def test_pii_filter_masks_all_that_leaves_and_nothing_that_stays(user, use, api):
    arguments = json.dumps({"city": "josé@example.com", "phone": 612345678})
    call = {"id": "c1", "function": {"name": "weather", "arguments": arguments}}
    messages = [
        {"role": "user", "content": [{"type": "text", "text": "DNI 12345678Z"}]},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c1", "content": '{"card": "x\\n4111 1111 1111 1111"}'},
    ]
    context = {
        "pii_filter": True,
        "system_instruction": "Pay ES91 2100 0418 4502 0005 1332",
        "datasets": [{"tipo": "knowledge", "contenido": ["Call\n655443322"]}],
    }
    tool = {"function": {"name": "weather", "description": "Ask ana@example.com"}}
    use("ollama", "groq")
    api.behaviour = lambda call: "ok" if call.key else 503
    user.execute(chat({"messages": messages}, {"tools": [tool]}, context=context))
    home, away = (json.dumps(each.body) for each in api.calls)
    for private in ("example.com", "612345678", "12345678Z", "4111", "0418", "655443322"):
        assert private in home
        assert private not in away
    (sent,) = api.calls[1].body["messages"][2]["tool_calls"]
    assert json.loads(sent["function"]["arguments"]) == {"city": "[EMAIL]", "phone": "[PHONE]"}


@pytest.mark.parametrize(
    ("name", "rates"), [("groq", (0.17, 0.36)), ("openai", (0.1, 0.5)), ("anthropic", (0.1, 0.5))]
)
def test_cost_is_estimated_before_the_call_and_counted_after(user, use, api, name, rates):
    use(name)
    capped = {"external": {"max_cost_per_request": 0.001}}
    assert user.execute(chat(deployment=capped), 402)["errors"][0]["code"] == "COST_CAP_EXCEEDED"
    assert not api.calls
    reply = user.execute(chat(options={"max_tokens": 100}, deployment=capped))
    assert reply["metadata"]["cost_units"] == pytest.approx((20 * rates[0] + 7 * rates[1]) / 1e6)


def test_an_unknown_price_is_null_and_refused_under_a_cap(user, use):
    use("openrouter")
    assert user.execute(chat())["metadata"]["cost_units"] is None
    reply = user.execute(chat(deployment={"external": {"max_cost_per_request": 1}}), 402)
    assert reply["errors"][0]["code"] == "UNKNOWN_PRICE"


def test_the_provider_and_the_model_can_be_chosen(deck, sdk, use):
    use("groq", "openai", "anthropic")
    deck.grace(external={"llm_provider": "anthropic"})
    assert ask(sdk).model == MODELS["anthropic"]
    assert ask(sdk, model="gpt-6-luna").model == MODELS["openai"]
    listed = {model.id for model in sdk.models.list()}
    assert {"auto", MODELS["groq"], MODELS["openai"], MODELS["anthropic"]} <= listed
    raw = sdk.chat.completions.with_raw_response.create(model="gpt-2", messages=HELLO)
    assert raw.headers["x-deck-warnings"] == "MODEL_SUBSTITUTED"


def test_with_no_configured_model_there_is_no_candidate(deck, user):
    deck.home.vault.unlink()
    request = chat(options={"use_default_model": False})
    assert user.post("/v1/route", json=request).json()["attempts"] == []


def test_it_is_replayed_only_on_the_callers_key(sdk, api):
    ask(sdk), ask(sdk)
    assert len(api.calls) == 2
    for stream in (False, True):
        reply = ask(sdk, stream, extra_headers={"Idempotency-Key": "order-17"})
        assert reply.choices[0].message.content == DEFAULT_ANSWER
    assert len(api.calls) == 3
