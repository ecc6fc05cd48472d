"""Each shape of module, on a daemon and a real local worker that know the toy modules."""

import base64
from uuid import uuid4

import openai
import pytest

from contract.modules import MODULES
from tests.deck.modules.chat.toys import SHOUT
from tests.support.deck import contract, eventually, running_deck
from tests.support.fakes import DEFAULT_ANSWER
from tests.support.worker import WITH_TOYS


@pytest.fixture(scope="module")
def toy_deck():
    env = WITH_TOYS | {"WORKER_IDLE_UNLOAD_S": "1"}
    with running_deck({"replay": True}, env) as deck:
        yield deck


@pytest.fixture
def deck(toy_deck, api):
    toy_deck.point_at("local", api.url)
    return toy_deck


@pytest.fixture
def user(toy_deck):
    with toy_deck.add_user() as user:
        yield user


def text(module, content="hello there", options=None, **blocks):
    return contract(
        module, {"type": "text", "content": content, "options": options or {}}, **blocks
    )


def transforms(user, traced):
    steps = (step for step in user.steps(traced) if step["step_type"] == "TRANSFORM")
    return [(step["module_name"], step["provider_used"], step["status_code"]) for step in steps]


def test_a_worker_module_needs_only_its_contract_and_engine(deck, user):
    note = uuid4().hex
    reply = user.execute(text("SHOUT", options={"note": note}))
    assert reply["result"]["data"] == {"text": "HELLO THERE"}
    assert reply["metadata"]["model_id"] == "shouter"
    assert note.encode() not in deck.readable()
    assert user.execute(text("SHOUT", "..."), 400)["errors"][0]["code"] == "TOO_QUIET"


def test_bad_input_is_refused_before_any_call(deck, user):
    payload = {"type": "text", "encoding": "base64", "content": base64.b64encode(b"\xff").decode()}
    reply = user.execute(contract("SHOUT", payload), 400)
    assert (reply["errors"][0]["code"], transforms(user, reply)) == ("INVALID_TEXT", [])


def test_output_is_checked_against_the_modules_schema(deck, user, pod, monkeypatch):
    monkeypatch.setitem(MODULES, "SHOUT", SHOUT)
    deck.grace(self_hosted={"endpoint": pod.url})
    pod.results["SHOUT"] = {"text": 7}
    assert user.execute(text("SHOUT"), 502)["errors"][0]["code"] == "INVALID_OUTPUT"


def test_a_modules_sensitivity_floor_holds(deck, user, pod):
    request = text("SECRET_SHOUT", security={"data_sensitivity": "LOW"})
    assert {step["data_sensitivity"] for step in user.steps(user.execute(request))} == {"SECRET"}
    deck.grace(self_hosted={"endpoint": pod.url})
    user.execute(text("SECRET_SHOUT"), 403)
    assert not pod.calls


@pytest.mark.parametrize("module", ["ABSENT_HERE", "ABSENT_THERE"])
def test_a_missing_extra_is_named(deck, user, module):
    listed = {each["module"]: each for each in user.get("/v1/modules").json()["modules"]}
    assert not listed[module]["available"]
    assert "In your clone of DECK, run: pip install '.[toys]'" in listed[module]["reason"]
    assert "pip install '.[toys]'" in user.execute(text(module), 403)["errors"][0]["message"]


def test_pieces_are_calls_of_one_trace(deck, user):
    reply = user.execute(text("LINES", "one\ntwo"))
    assert reply["result"]["data"] == {"text": "ONE|TWO"}
    assert transforms(user, reply) == [("LINES", "local", "SUCCESS")] * 2


def test_children_log_as_themselves_and_the_reply_names_the_furthest(deck, user):
    chain = {"fallback_chain": ["DIGEST_LOCAL", "DIGEST_OPENAI"]}
    reply = user.execute(text("DIGEST", routing=chain))
    assert reply["result"]["data"] == {"text": DEFAULT_ANSWER}
    chats = [("CHAT", "openai", "SUCCESS")] * 2
    assert transforms(user, reply) == [("SHOUT", "local", "SUCCESS"), *chats]
    assert reply["status"]["deployment_used"]["tier_used"] == "EXTERNAL"
    assert reply["status"]["module_instance"] == "DIGEST_OPENAI_V1"
    assert reply["quality"]["tokens_input"] == 40
    costs = [float(step["cost_units"] or 0) for step in user.steps(reply)]
    assert reply["metadata"]["cost_units"] == pytest.approx(sum(costs)) != 0
    assert user.execute(text("DIGEST", routing=chain))["metadata"]["replayed_from"]


def test_children_keep_the_requests_handling(deck, user, api):
    reply = user.execute(text("DIGEST", security={"data_sensitivity": "HIGH"}))
    assert (reply["result"]["data"], api.calls) == ({"text": "HELLO"}, [])
    user.execute(text("DIGEST", "write to ana@example.com", context={"pii_filter": True}))
    assert api.calls[0].body["messages"][-1]["content"] == "WRITE TO [EMAIL]"


def test_children_share_one_cost_cap(deck, user, api):
    # Each call may cost $0.10 and does cost $0.07, so the cap has room for one.
    prices = {"usd_per_million_chat_tokens": {"input": 0, "output": 10_000}}
    deck.configure({"providers": {"groq": prices}})
    external = {"max_cost_per_request": 0.15, "providers_allowed": ["groq"]}
    reply = user.execute(text("DIGEST", deployment={"external": external}))
    assert (len(api.calls), reply["metadata"]["cost_units"]) == (1, 0.07)
    assert "STEP_FAILED" in [each["code"] for each in reply["warnings"]]


def test_children_share_one_deadline(deck, user, api):
    api.behaviour = "hang"
    user.execute(text("DIGEST", envelope={"ttl_ms": 500}), 504)


def test_an_answer_by_rule_is_replayed_only_while_no_model_could_do_better(deck, user, api):
    deck.grace(external={"providers_allowed": []})
    assert user.execute(text("DIGEST"))["metadata"]["model_id"] == "shouter"
    assert user.execute(text("DIGEST"))["metadata"]["replayed_from"]
    deck.grace(external={"providers_allowed": ["groq"]})
    api.behaviour = 503
    assert user.execute(text("DIGEST"))["status"]["code"] == "FALLBACK"
    api.behaviour = "ok"
    assert user.execute(text("DIGEST"))["result"]["data"] == {"text": DEFAULT_ANSWER}


@pytest.mark.slow
def test_an_idle_engine_is_unloaded_and_comes_back(deck, user):
    before = deck.log.count("Unloaded EMBEDDINGS")
    first = user.execute(text("EMBEDDINGS", "hola"))["result"]["data"]
    eventually(lambda: deck.log.count("Unloaded EMBEDDINGS") > before)
    again = user.execute(text("EMBEDDINGS", "hola", envelope={"idempotency_key": "0" * 64}))
    assert again["result"]["data"] == first
    assert deck.log.count("Loaded EMBEDDINGS") >= 2


def test_the_default_model_answers_unless_a_configured_one_is_demanded(deck, user):
    deck.home.vault.unlink()
    assert user.execute(text("CHAT", "hi"))["metadata"]["model_id"] == "parrot"
    reply = user.execute(text("CHAT", "hi", {"use_default_model": False}), 403)
    assert "no language model that the owner configured" in reply["errors"][0]["message"]


def test_the_worker_streams_and_stops_when_the_client_leaves(deck, user):
    def ask(content):
        messages = [{"role": "user", "content": content}]
        return sdk.chat.completions.create(model="auto", messages=messages, stream=True)

    with openai.OpenAI(base_url=f"{deck.url}/v1", api_key=user.token) as sdk:
        with ask("first wait") as stream:
            assert next(c for c in stream if c.choices[0].delta.content).model == "local"
        # The engine takes one job at a time, so this shows that it left the other.
        assert "".join(c.choices[0].delta.content or "" for c in ask("a b c")) == "a b c "
        with pytest.raises(openai.APIError, match="broke off"):
            list(ask("first crash"))


@pytest.mark.parametrize(("module", "texts"), [("LINES", ["ONE", "TWO"]), ("DIGEST", ["ONE\nTWO"])])
def test_the_results_of_pieces_and_child_steps_are_kept_when_asked(deck, user, module, texts):
    terms = {"deployment": {"mode": "SELF_HOSTED"}}
    assert not user.execute(text(module, "a\nb", **terms))["storage"]["intermediate_refs"]
    reply = user.execute(text(module, "one\ntwo", storage={"persist_intermediate": True}, **terms))
    refs = reply["storage"]["intermediate_refs"]
    assert [user.get("/v1/content", params={"ref": ref}).json()["text"] for ref in refs] == texts
