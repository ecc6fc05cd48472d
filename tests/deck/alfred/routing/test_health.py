"""What `deck doctor`, `deck route` and the console say of targets is true."""

import time

import pytest

from tests.deck.console.support import Session
from tests.support import audio
from tests.support.deck import embedding, running_deck, speech

CLIP = audio.wav(audio.speech(2)[0])
PRIVATE = {"data_sensitivity": "HIGH"}


def doctor(deck):
    return {each["name"]: each for each in deck.owner.get("/v1/doctor").json()["checks"]}


def states(deck, *names):
    checks = doctor(deck)
    return [checks[name]["state"] for name in names]


def breaker(deck):
    return deck.owner.post("/v1/route", json=speech(CLIP)).json()["attempts"][0]["breaker"]


def overview(deck):
    with Session(deck.url, deck.owner.token) as session:
        return session.text("/console/overview", "targets")


def test_a_module_is_no_better_than_its_targets(deck, pod):
    names = ("ASR_ENGINE", "EMBEDDINGS", "OCR_CORE", "SIMILARITY", "HASHER")
    assert states(deck, *names) == ["ok"] * 5
    pod.stop()
    assert states(deck, *names) == ["warning", "failed", "warning", "warning", "ok"]
    assert "Falls back to groq" in doctor(deck)["ASR_ENGINE"]["detail"]
    deck.home.vault.unlink()
    assert states(deck, "ASR_ENGINE") == ["failed"]
    pod.start()
    assert states(deck, *names) == ["ok"] * 5


def test_a_provider_with_an_open_breaker_fails_its_check(deck, user, api):
    deck.grace(mode="EXTERNAL")
    deck.configure({"breaker": {"failures": 1, "cooldown_ms": 1}})
    api.behaviour = 503
    user.execute(speech(CLIP), 503)
    assert states(deck, "groq", "ASR_ENGINE") == ["failed", "failed"]
    (asr,) = (m for m in user.get("/v1/modules").json()["modules"] if m["module"] == "ASR_ENGINE")
    assert (asr["available"], "breaker is open" in asr["reason"]) == (False, True)
    api.behaviour = "ok"
    user.execute(speech(CLIP))
    assert states(deck, "groq", "ASR_ENGINE") == ["ok", "ok"]


@pytest.mark.parametrize("answer", ["another module", "a check"])
def test_a_breaker_is_open_until_the_worker_answers(deck, user, pod, answer):
    deck.configure({"breaker": {"failures": 1, "cooldown_ms": 1}})
    pod.stop()
    user.execute(speech(CLIP, security=PRIVATE), 503)
    time.sleep(0.01)
    assert (breaker(deck), "Breaker open" in overview(deck)) == ("open", True)
    pod.start()
    user.execute(embedding("hola")) if answer == "another module" else doctor(deck)
    assert breaker(deck) == "closed"
    assert not {"Failing", "Failing,", "open"} & set(overview(deck).split())


def test_one_modules_answer_does_not_excuse_anothers_broken_engine(deck, user, pod):
    deck.configure({"breaker": {"failures": 1}})
    pod.behaviour = lambda job: "failed" if job["routing"]["module"] == "ASR_ENGINE" else "ok"
    user.execute(speech(CLIP, security=PRIVATE), 502)
    user.execute(embedding("hola"))
    assert states(deck, "ASR_ENGINE", "EMBEDDINGS") == ["warning", "ok"]
    assert breaker(deck) == "open"
    assert "Answers, but not for every module" in overview(deck)


def test_a_model_that_cannot_be_downloaded_fails_its_check_before_any_request(api, tmp_path):
    api.stop()
    env = {"HF_ENDPOINT": api.origin, "WORKER_ASR_MODEL": "nobody/no-such-whisper"}
    with running_deck({}, env | {"WORKER_EMBEDDING_MODEL": str(tmp_path / "gone")}) as deck:
        checks = doctor(deck)
    assert [checks[name]["state"] for name in ("ASR_ENGINE", "EMBEDDINGS")] == ["failed"] * 2
    assert "nobody/no-such-whisper is not downloaded" in checks["ASR_ENGINE"]["detail"]
    assert checks["FACE_VECTOR"]["state"] == "ok"


def test_a_check_opens_a_dead_workers_breakers_and_its_return_closes_them(deck, user, pod):
    pod.behaviour = "failed"
    user.execute(speech(CLIP, security=PRIVATE), 502)
    own_error = doctor(deck)["worker"]["detail"]
    pod.stop()
    assert (states(deck, "worker"), breaker(deck)) == (["failed"], "open")
    pod.behaviour = "ok"
    pod.start()
    user.execute(embedding("hola"))
    assert (doctor(deck)["worker"]["detail"], breaker(deck)) == (own_error, "closed")


def test_a_refused_health_check_opens_no_breaker(deck, pod):
    pod.behaviour = 404
    assert (states(deck, "worker"), breaker(deck)) == (["failed"], "closed")


def test_a_module_that_a_remote_worker_has_never_run_is_not_called_available(deck, user):
    user.execute(embedding("hola"))
    checks = doctor(deck)
    assert checks["EMBEDDINGS"]["detail"] == "available"
    assert "not been asked" in checks["ASR_ENGINE"]["detail"]


def test_a_fallback_that_failed_outside_the_usual_plan_is_a_warning_with_its_age(deck, user, api):
    deck.configure({"breaker": {"failures": 1, "cooldown_ms": 1}})
    api.behaviour = 503
    user.execute(embedding("hola", deployment={"mode": "EXTERNAL"}), 503)
    check = doctor(deck)["openai"]
    assert (check["state"], " ago: " in check["detail"]) == ("warning", True)
