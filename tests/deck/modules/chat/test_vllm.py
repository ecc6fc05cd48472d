"""Chat through vLLM beside the worker, and a worker that has no chat model."""

import json
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest

from tests.deck.modules.chat.test_chat import CITY, TOOLS, ask, chat
from tests.support.deck import KEYS, running_deck
from tests.support.fake_chat import TOKENS_IN, TOKENS_OUT
from tests.support.fake_vllm import KEY, MODEL, FakeVllm
from tests.support.fakes import DEFAULT_ANSWER, Said
from tests.support.worker import running_worker
from tests.worker.client import Client, request

NO_CHAT = {"WORKER_CHAT_MODEL": "none"}
streamed_or_not = pytest.mark.parametrize("stream", [False, True])


def beside_the_worker(deck, vllm, **more):
    server = {"name": "vllm", "protocol": "openai", "endpoint": vllm.url, "key": "vllm"}
    deck.grace(self_hosted={"endpoints": [server | {"models": {"CHAT": MODEL}} | more]})


@pytest.fixture
def vllm(deck):
    with FakeVllm() as vllm:
        deck.vault.set("vllm", KEY)
        deck.configure({"breaker": {"failures": 1, "cooldown_ms": 600_000}})
        beside_the_worker(deck, vllm)
        yield vllm


@pytest.fixture
def sdk(deck, user):
    with openai.OpenAI(base_url=f"{deck.url}/v1", api_key=user.token, max_retries=0) as client:
        yield client


def used(reply):
    return reply["status"]["deployment_used"]


def at_once(user, count):
    requests = [chat() for _ in range(count)]
    with ThreadPoolExecutor(count) as pool:
        return {used(each)["provider_used"] for each in pool.map(user.execute, requests)}


@streamed_or_not
def test_it_answers_and_the_worker_is_not_asked(sdk, vllm, pod, stream):
    completion = ask(sdk, stream, temperature=0.5, seed=7, reasoning_effort="none")
    assert (completion.choices[0].message.content, completion.model) == (DEFAULT_ANSWER, MODEL)
    usage = completion.usage
    assert (usage.prompt_tokens, usage.completion_tokens) == (TOKENS_IN, TOKENS_OUT)
    (call,) = vllm.calls
    assert call.body.items() >= {"temperature": 0.5, "seed": 7, "reasoning_effort": "none"}.items()
    assert MODEL in [model.id for model in sdk.models.list()]
    assert pod.calls == []


@streamed_or_not
@pytest.mark.parametrize("choice", ["auto", {"type": "function", "function": {"name": "weather"}}])
def test_it_calls_tools(sdk, vllm, stream, choice):
    vllm.said = Said("", [("weather", {"city": "Cádiz"})])
    tools = [TOOLS[0] | {"function": TOOLS[0]["function"] | {"strict": True}}]
    (answer,) = ask(sdk, stream, tools=tools, tool_choice=choice).choices
    (call,) = answer.message.tool_calls
    assert (call.function.name, json.loads(call.function.arguments)) == vllm.said.calls[0]
    assert (answer.finish_reason, vllm.calls[0].body["tool_choice"]) == ("tool_calls", choice)


def test_it_is_given_the_schema(user, vllm):
    vllm.said = Said('{"city": "Cádiz"}')
    reply = user.execute(chat(options={"response_schema": CITY}))
    assert reply["result"]["data"]["parsed"] == {"city": "Cádiz"}
    assert vllm.calls[0].body["response_format"]["json_schema"]["schema"] == CITY


@pytest.mark.parametrize(
    ("words", "options", "cause"),
    [
        (10_000, {}, "(context_length_exceeded)"),
        (1, {"max_tokens": 9000}, "(context_length_exceeded)"),
        (1, {"tools": TOOLS}, "(no_tool_call_parser)"),
        (1, {"response_schema": {"type": "array", "uniqueItems": True}}, "HTTP 400"),
    ],
)
def test_what_it_cannot_do_falls_back_with_no_mark(user, vllm, api, words, options, cause):
    vllm.has_tool_parser, api.chat = False, "[]"
    fallback = used(user.execute(chat("word " * words, options)))
    assert fallback["fallback_reason"] == "SELF_HOSTED_UNSUPPORTED"
    assert cause in fallback["original_error"]
    assert used(user.execute(chat()))["provider_used"] == "vllm"


def test_an_aborted_answer_is_not_taken_for_a_whole_one(user, vllm):
    vllm.said = Said("Half an", fault="abort")
    assert used(user.execute(chat()))["fallback_reason"] == "SELF_HOSTED_INVALID_OUTPUT"


@pytest.mark.parametrize("fault", ["abort", "error"])
def test_a_stream_that_breaks_off_says_so(sdk, vllm, fault):
    vllm.said = Said("Half an answer", fault=fault)
    with pytest.raises(openai.APIError, match="broke off"):
        ask(sdk, stream=True)


@pytest.mark.parametrize(
    ("change", "state", "detail"),
    [
        ({}, "ok", f"serves {MODEL}"),
        ({"key": "worker"}, "warning", "check its key"),
        ({"models": {"CHAT": "qwen"}}, "warning", "does not list qwen"),
    ],
)
def test_a_wrong_key_or_model_is_named(deck, user, vllm, change, state, detail):
    beside_the_worker(deck, vllm, **change)
    checks = deck.owner.get("/v1/doctor").json()["checks"]
    (check,) = [each for each in checks if each["name"] == "vllm"]
    assert (check["state"], detail in check["detail"]) == (state, True)
    reason = used(user.execute(chat())).get("fallback_reason")
    assert reason == ("SELF_HOSTED_REFUSED" if change else None)


def test_many_requests_are_in_flight(user, vllm):
    user.execute(chat())
    vllm.delay_s = 4
    assert (at_once(user, 40), vllm.most_at_once) == ({"vllm"}, 32)


def test_waiting_unseen_in_its_queue_causes_no_fallback(deck, user, vllm):
    beside_the_worker(deck, vllm, timeout_ms=2000)
    vllm.one_at_a_time, vllm.delay_s = True, 0.3
    assert at_once(user, 14) == {"vllm"}


def test_nor_does_waiting_behind_a_stream_that_outlasts_the_timeout(deck, user, sdk, vllm):
    user.execute(chat())
    beside_the_worker(deck, vllm, timeout_ms=2000)
    vllm.one_at_a_time, vllm.piece_s, vllm.said = True, 0.2, Said("word " * 20)
    with sdk.chat.completions.create(
        model="auto", messages=[{"role": "user", "content": "Hi"}], stream=True
    ):
        assert at_once(user, 3) == {"vllm"}


def test_a_worker_with_no_chat_model_is_asked_once(deck, user, api):
    with running_worker(NO_CHAT) as worker, Client(worker) as client:
        # A DECK that knows nothing of `load` must not hold it against the worker either.
        assert client.refusal(request("CHAT", type="text", content="Hi"))[0] == "TARGET_UNSUPPORTED"

        def asked():
            return client.get("/health").json()["jobs"]["completed"] - 1

        deck.vault.set("worker", worker.key)
        deck.grace(self_hosted={"endpoint": f"{worker.url}/runsync"})
        for _ in range(5):
            fallback = used(user.execute(chat()))
            assert fallback["fallback_reason"] == "SELF_HOSTED_UNSUPPORTED"
            assert "no chat model" in fallback["original_error"]
        assert (asked(), len(api.calls)) == (1, 5)

        for narrower in (
            {"security": {"data_sensitivity": "HIGH"}},
            {"routing": {"max_fallback_level": 0}},
        ):
            assert "no chat model" in user.execute(chat(**narrower), 400)["errors"][0]["message"]
        assert (asked(), len(api.calls)) == (3, 5)

        deck.grace(self_hosted={"cold_start_ms": 1000})
        user.execute(chat())
        assert asked() == 4


@pytest.mark.slow
def test_a_local_worker_with_no_chat_model_is_left_out(api):
    settings = {"providers": {"groq": {"api_base": api.url}}, "audit": {"reviews_per_hour": 0}}
    with running_deck(settings, NO_CHAT) as deck:
        assert "has no chat model" in deck.owner.execute(chat(), 403)["errors"][0]["message"]
        deck.vault.set("groq", KEYS["groq"])
        assert deck.owner.execute(chat())["status"]["provider_used"] == "groq"
