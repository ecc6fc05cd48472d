"""Conversations on whisper-tiny, a 135M language model and Piper."""

import json

import httpx
import jiwer
import pytest
from websockets.exceptions import InvalidStatus

from tests.deck.penny.support import SMALLEST, Relay, calling, clip, open_socket
from tests.support.audio import SENTENCES, words
from tests.support.deck import eventually, new_deck, speech
from tests.support.worker import running_worker

pytestmark = pytest.mark.slow

SMALL = {"WORKER_CHAT_MODEL": SMALLEST, "WORKER_THREADS": "1"}
QUESTION = "Can you tell me the name of the capital of France?"
BRIEF = {"llm": {"temperature": 0, "max_tokens": 12}}


@pytest.fixture(scope="module")
def worker():
    with running_worker(SMALL) as running:
        yield running


@pytest.fixture
def relay(deck, hung_up, worker):
    """The real worker is PENNY's, by WebSocket, and no provider has a key."""
    with Relay(worker) as relay:
        deck.home.vault.unlink()
        deck.vault.set("penny/worker", worker.key)
        deck.configure({"services": {"penny": {"self_hosted": {"endpoint": relay.url}}}})
        yield relay


def on_the_worker(deck, worker):
    deck.vault.set("grace/worker", worker.key)
    deck.grace(self_hosted={"endpoint": f"{worker.url}/runsync"})


def health(worker):
    headers = {"Authorization": f"Bearer {worker.key}"}
    return httpx.get(f"{worker.url}/health", headers=headers, trust_env=False, timeout=60).json()


def test_deck_talk_speaks_the_answer_to_a_spoken_question(deck, worker, relay, tmp_path):
    on_the_worker(deck, worker)
    question, answer = SENTENCES[0].path.with_name("question.ogg"), tmp_path / "answer.wav"
    brief = [f"--option=llm.{name}={value}" for name, value in BRIEF["llm"].items()]
    done = deck.cli("talk", "--input", question, "--output", answer, "--json", *brief)
    shown = {each["type"]: each for each in map(json.loads, done.stdout.splitlines())}
    assert words(shown["transcript"]["text"]) == words(QUESTION)
    turn = shown["turn_ended"]
    assert turn["status"] == "completed"
    assert {step["deployment_used"]["endpoint_used"] for step in turn["steps"]} == {relay.url}

    heard = deck.owner.execute(speech(answer.read_bytes(), {"language": "en"}))
    heard = words(heard["result"]["data"]["text"])
    assert "Paris" in turn["text"]
    # The voice varies from run to run, and so small a listener may miss a word.
    assert jiwer.wer(" ".join(words(turn["text"])), " ".join(heard)) <= 0.5


def test_a_dropped_socket_reconnects_and_loses_nothing(relay, user):
    def drop_the_first_answer(job, frame):
        if frame.get("stream") and job in relay.answers[:1] and len(job.parts) > 2:
            relay.drop()

    with calling(user, options=BRIEF) as call:
        relay.on_frame = drop_the_first_answer
        call.say(clip())
        call.until("answer_sent")
        assert len(relay.answers) == 2
        relay.drop()
        call.say(clip(1))
        turn = call.finish()
    assert turn["status"] == "completed"
    assert words(call.all("transcript")[-1]["text"]) == words(SENTENCES[1].text)
    # A socket that died between jobs costs no attempt.
    assert "TRANSFORM ERROR" not in user.story(turn["steps"][0]["trace_id"])


def test_an_interruption_cancels_the_workers_job(worker, relay, user):
    endless = {"llm": {"temperature": 2, "top_p": 1, "seed": 1, "max_tokens": 1000}}
    with calling(user, options=endless) as call:
        call.say(clip())
        eventually(lambda: relay.answers and relay.answers[0].parts)
        call.send("interrupt")
        assert call.until("turn_ended")["status"] == "interrupted"
        eventually(lambda: not health(worker)["jobs"]["inProgress"])
    (job,) = relay.answers
    assert all("output" not in frame for _, frame in job.frames)
    assert user.story(job.input["envelope"]["trace_id"])[-1] == "CANCEL CANCELLED"


def test_the_workers_socket_needs_its_key_and_survives_rubbish(worker):
    with pytest.raises(InvalidStatus, match="401"):
        open_socket(worker.url, "wrong")
    with open_socket(worker.url, worker.key) as socket:
        for rubbish in ("{", "[]", b"\xff"):
            socket.send(rubbish)
            assert json.loads(socket.recv(60))["status"] == "FAILED"


def test_with_no_configuration_a_killed_local_worker_does_not_lose_the_turn():
    with new_deck(SMALL) as deck:
        deck.start()
        # SECRET, so that hanging up does not wait for a summary.
        secret = {"data_sensitivity": "SECRET"}
        with calling(deck.owner, options=BRIEF, security=secret) as call:
            first = deck.child("worker")
            call.say(clip())
            call.until("transcript")
            running = "SELECT FROM sys_log WHERE module_name = 'CHAT' AND status_code = 'RUNNING'"
            eventually(lambda: deck.sql(running))
            first.kill()
            turn = call.finish()
        assert turn["status"] == "completed"
        assert len(call.audio) > 24_000
        assert {step["deployment_used"]["provider_used"] for step in turn["steps"]} == {"local"}
        assert deck.child("worker").pid != first.pid
        assert call.session_id is None
        assert not deck.sql("SELECT FROM events")
