"""Idempotency, and the rule that vectors from two models never mix."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from contract.modules.embeddings import DEFAULT_EMBEDDING_MODEL
from deck.alfred.outcome import Origin
from tests.support import audio
from tests.support.deck import embedding, speech
from tests.support.fakes import FakeRunPod, vector_of

CLIP = audio.wav(audio.speech(4)[0])
ONE_KEY = {"idempotency_key": "a" * 64}


def test_the_same_work_runs_once_and_its_replay_is_logged_at_no_cost(deck, user, api):
    deck.grace(mode="EXTERNAL")
    first, second = user.execute(speech(CLIP)), user.execute(speech(CLIP))
    assert len(api.calls) == 1
    assert second["result"] == first["result"]
    assert second["metadata"]["replayed_from"] == first["envelope"]["trace_id"]
    assert first["metadata"]["cost_units"] > 0 == second["metadata"]["cost_units"]
    assert user.story(second)[-1] == "COMPLETE SUCCESS"


@pytest.mark.parametrize(
    "different",
    [
        embedding("adiós", envelope=ONE_KEY),
        embedding("hola", {"role": "query"}, envelope=ONE_KEY),
        embedding("hola", envelope=ONE_KEY, context={"lang": "en"}),
        embedding("hola", envelope={"idempotency_key": "b" * 64}),
    ],
)
def test_a_key_alone_replays_nothing(deck, user, pod, different):
    user.execute(embedding("hola", envelope=ONE_KEY))
    user.execute(different)
    assert len(pod.jobs) == 2


def test_concurrent_twins_run_once(deck, user, pod):
    pod.delay_s = 0.5
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda _: user.execute(embedding("hola")), range(8)))
    assert len(pod.jobs) == 1
    assert all(reply["result"] == replies[0]["result"] for reply in replies)


def test_another_model_at_the_same_provider_does_not_make_work_be_paid_twice(deck, user, api):
    deck.grace(mode="EXTERNAL")
    for task in ("transcribe", "translate", "transcribe"):
        user.execute(speech(CLIP, {"task": task}))
    assert len({call.body["model"] for call in api.calls}) == len(api.calls) == 2


def test_a_failure_is_not_replayed(deck, user, pod):
    pod.behaviour = "failed"
    user.execute(embedding("hola"), 502)
    pod.behaviour = "ok"
    user.execute(embedding("hola"))


def test_a_providers_answer_is_not_replayed_to_a_request_that_forbids_providers(deck, user, pod):
    pod.behaviour = "failed"
    user.execute(speech(CLIP))
    pod.behaviour = "ok"
    reply = user.execute(speech(CLIP, deployment={"mode": "SELF_HOSTED"}))
    assert reply["status"]["deployment_used"]["tier_used"] == "SELF_HOSTED"


def test_another_model_of_the_same_size_never_stands_in(deck, user, pod, api):
    pod.stop()
    with FakeRunPod() as other:
        other.space = "another/model"
        endpoint = {"name": "b", "endpoint": other.url, "models": {"EMBEDDINGS": other.space}}
        deck.grace(self_hosted={"endpoints": [endpoint]})
        reply = user.execute(embedding("hola"), 503)
        assert "never mix" in reply["errors"][0]["message"]
        assert not other.calls
        assert not api.calls

        # Nor does one that was not declared, and turns out to run another model.
        deck.grace(self_hosted={"endpoints": [{"name": "b", "endpoint": other.url}]})
        user.execute(embedding("hola"), 502)


def test_the_same_model_elsewhere_does(deck, user, pod):
    pod.stop()
    with FakeRunPod() as other:
        deck.grace(self_hosted={"endpoints": [{"name": "b", "endpoint": other.url}]})
        data = user.execute(embedding("hola"))["result"]["data"]
    assert (data["space"], data["embeddings"]) == (DEFAULT_EMBEDDING_MODEL, [vector_of("hola")])


def test_another_model_answers_when_the_request_names_it(deck, user, pod):
    pod.stop()
    chain = ["EMBEDDINGS_LOCAL", "EMBEDDINGS_OPENAI"]
    reply = user.execute(embedding("hola", routing={"fallback_chain": chain}))
    assert reply["status"]["code"] == "FALLBACK"
    assert reply["result"]["data"]["space"] == "openai/text-embedding-3-small"


def test_a_stored_origin_keeps_its_released_keys():
    cause = {"reason": "SELF_HOSTED_TIMEOUT", "tier": "SELF_HOSTED", "error": "No answer"}
    origin = Origin.model_validate({"sources": [], "detour": cause})
    assert origin.fallback_cause.reason == "SELF_HOSTED_TIMEOUT"
    assert origin.model_dump()["detour"] == cause


def test_a_model_that_policy_rules_out_is_refused_with_the_reason(user):
    options, high = {"model": "text-embedding-3-small"}, {"data_sensitivity": "HIGH"}
    (error,) = user.execute(embedding("hola", options, security=high), 404)["errors"]
    assert "openai has it, but may not see HIGH content" in error["message"]
