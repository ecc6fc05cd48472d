"""The protocol, fallback and memory, with stand-ins for the models."""

import base64
import json
import time

import pytest
from aiohttp import web
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from deck.penny.frames import MAX_FRAME_BYTES
from tests.deck.penny.support import Call, calling, clip, open_socket, pcm_of, quiet
from tests.support.audio import faint_noise
from tests.support.deck import eventually
from tests.support.fakes import Said

QUESTION = "Where did I leave the keys?"
EXTERNAL_LLM = {"components": {"llm": {"preference": ["EXTERNAL", "SELF_HOSTED"]}}}


def a_voice(content, options):
    """Each sentence lasts 10 ms, except one about a saga, which lasts a minute."""
    seconds = 60 if b"saga" in content else 0.01
    audio = base64.b64encode(b"\1\0" * round(seconds * 24_000)).decode()
    return {"audio": audio, "format": "pcm", "duration_s": seconds, "language": "en"}


@pytest.fixture(autouse=True)
def _models(hung_up, pod, api):
    pod.text = api.text = QUESTION
    pod.results["TTS_ENGINE"] = a_voice
    pod.results["CHAT"] = {"text": "On the table. By the door.", "finish_reason": "stop"}


def payloads(pod, module):
    return [job["payload"] for job in pod.jobs if job["routing"]["module"] == module]


def prompts(pod):
    """Without those that are only read ahead."""
    chats = payloads(pod, "CHAT")
    return [each["content"]["messages"] for each in chats if each["options"]["max_tokens"] > 1]


def provider_prompts(api):
    return [call.body["messages"] for call in api.calls if call.body.get("stream")]


def providers(turn):
    return {each["component"]: each["deployment_used"]["provider_used"] for each in turn["steps"]}


def messages(user):
    kinds = "user_message_submitted,sherpa_response_generated"
    return user.get("/events", params={"event_type": kinds}).json()["events"][::-1]


def test_an_answer_that_cannot_be_spoken_comes_as_text_and_is_remembered(deck, user, pod):
    pod.results["TTS_ENGINE"] = {"audio": ""}
    with calling(user) as call:
        call.say(clip())
        assert call.until("error")["code"] == "INVALID_OUTPUT"
        turn = call.until("turn_ended")
        assert {each["duration_s"] for each in call.all("sentence")} == {0}
        assert (turn["status"], turn["text"]) == ("failed", "On the table. By the door.")
        call.finish()
    assert turn["text"] in str(messages(user)[-1]["payload"])


def test_a_turn_is_traced_and_planos_stay_apart_from_the_users_words(deck, user, pod):
    planos = {"system_instruction": "You are a butler.", "house": {"floors": 3}}
    with calling(user, planos=planos) as call:
        turn = call.ask()
        call.ask()
        call.finish()
    assert (turn["status"], turn["text"]) == ("completed", "On the table. By the door.")
    assert [each["text"] for each in call.all("sentence")[:2]] == ["On the table.", "By the door."]
    assert len(call.audio) == 4 * 480
    system, *said = prompts(pod)[-1]
    assert system["content"].startswith("You are a butler.")
    assert '"floors": 3' in system["content"]
    assert [each["content"] for each in said] == [QUESTION, turn["text"], QUESTION]
    assert [each["component"] for each in turn["steps"]] == ["asr", "llm", "tts", "tts"]
    for step in turn["steps"]:
        last = user.steps(step["trace_id"])[-1]
        assert (last["step_type"], last["parent_trace_id"]) == ("COMPLETE", call.session_id)
    assert [each["payload"]["message"] for each in messages(user)] == [QUESTION, turn["text"]] * 2
    assert not deck.sql("SELECT FROM blobs WHERE user_id = %s", user.user_id)


def test_speech_starts_early_and_an_interruption_keeps_only_what_was_heard(user, api):
    api.chat = Said("Listen well. The saga is long. Never finished at all", fault="stall", after=8)
    with calling(user, deployment=EXTERNAL_LLM) as call:
        call.say(clip())
        assert call.until("sentence")["text"] == "Listen well."
        assert call.until("sentence")["text"] == "The saga is long."
        time.sleep(0.02)  # The first one's own length.
        api.chat = "Sorry."
        cut = call.ask(clip(1))
        assert (cut["status"], cut["text"]) == ("interrupted", "Listen well.")
        eventually(lambda: api.hang_ups)
        assert call.finish()["text"] == "Sorry."
    history = [QUESTION, "Listen well.", QUESTION]
    assert [each["content"] for each in provider_prompts(api)[-1][1:]] == history
    assert [each["payload"]["message"] for each in messages(user)] == [*history, "Sorry."]


def test_a_pause_in_the_question_loses_none_of_it(deck, user, pod):
    deck.configure({"limits": {"utterance_seconds": 2}})
    pod.behaviour = lambda job: "stuck" if job["routing"]["module"] == "CHAT" else "ok"
    with calling(user) as call:
        call.say(clip() + quiet(1) + clip(1))
        for _ in range(4):
            call.until("transcript")
        whole = {"role": "user", "content": " ".join([QUESTION] * 4)}
        eventually(lambda: [whole] in (each[1:] for each in prompts(pod)))


def test_an_answer_made_in_a_pause_is_given_only_if_the_utterance_ends_there(user, pod):
    with calling(user, pause_ms=5000) as call:
        call.say(clip())
        eventually(lambda: payloads(pod, "TTS_ENGINE"))
        pod.text = "Where did I leave the keys to the shed?"
        pod.results["CHAT"] = {"text": "In the car.", "finish_reason": "stop"}
        call.say(clip(1))
        eventually(lambda: len(payloads(pod, "TTS_ENGINE")) == 2)
        asked = len(prompts(pod))
        call.send("audio_end")
        turn = call.until("turn_ended")
        call.finish()
    assert [each["type"] for each in call.messages[1:-1]] == [
        *("speech_started", "speech_ended", "transcript", "sentence", "answer_sent", "turn_ended")
    ]
    assert (turn["turn"], len(prompts(pod))) == (1, asked)
    assert prompts(pod)[-1][1:] == [{"role": "user", "content": pod.text}]
    assert [each["payload"]["message"] for each in messages(user)] == [pod.text, "In the car."]


@pytest.mark.parametrize(
    ("component", "module", "last_at_home"),
    [("asr", "ASR_ENGINE", "CHAT"), ("llm", "CHAT", "ASR_ENGINE"), ("tts", "TTS_ENGINE", "CHAT")],
)
def test_no_provider_is_paid_for_a_pause(deck, user, pod, api, component, module, last_at_home):
    deck.configure({"services": {"penny": {"external": {"tts_provider": "elevenlabs"}}}})
    deck.vault.set("elevenlabs", "xi-1")
    deployment = {"components": {component: {"preference": ["EXTERNAL"]}}}
    begun = "SELECT FROM sys_log WHERE user_id = %s AND module_name = %s"
    with calling(user, pause_ms=5000, deployment=deployment) as call:
        call.say(clip())
        eventually(lambda: payloads(pod, last_at_home))
        time.sleep(0.7)  # For a request that should not come.
        assert not deck.sql(begun, user.user_id, module)
        assert providers(call.finish())[component] != "worker"


def test_the_worker_reads_the_start_of_the_prompt_while_the_user_speaks(user, pod):
    with calling(user, planos={"house": {"floors": 3}}) as call:
        call.say(clip()[:32_000], then_quiet_s=0)
        (ahead,) = eventually(lambda: payloads(pod, "CHAT"))
        call.ask(clip()[32_000:])
        call.ask()
    _, *answered = payloads(pod, "CHAT")
    assert len(answered) == len(prompts(pod)) == 2
    assert (key := ahead["options"]["prompt_cache_key"])
    for each in answered:
        assert each["options"]["prompt_cache_key"] == key
        system, start = (job["content"]["messages"][0]["content"] for job in (each, ahead))
        assert system.startswith(start)


def test_two_users_never_share_a_cache_key_and_no_provider_gets_one(deck, user, pod, api):
    body = {"messages": [{"role": "user", "content": "Hi"}], "prompt_cache_key": "ours"}
    for caller in (user, user, deck.owner):
        caller.post("/v1/chat/completions", json=body).raise_for_status()
    first, again, other = (each["options"]["prompt_cache_key"] for each in payloads(pod, "CHAT"))
    assert first == again != other
    user.post("/v1/chat/completions", json=body | {"model": "openai"}).raise_for_status()
    assert "prompt_cache_key" not in api.calls[-1].body


def test_a_long_first_sentence_starts_with_its_first_clause(user, api):
    api.chat = "Well, they are on the table, by the door. Take them if you like, and go."
    with calling(user, deployment=EXTERNAL_LLM) as call:
        assert call.ask()["text"] == api.chat
    assert [each["text"] for each in call.all("sentence")] == [
        *("Well, they are on the table,", "by the door.", "Take them if you like, and go.")
    ]


@pytest.mark.parametrize(
    ("strict", "lax"),
    [
        ({"security": {"min_sensitivity": "HIGH"}}, {"security": {"min_sensitivity": "LOW"}}),
        (
            {"services": {"penny": {"mode": "SELF_HOSTED"}}},
            {"services": {"penny": {"mode": "SEMI"}}},
        ),
    ],
)
def test_what_was_said_under_a_stricter_policy_stays_home_after_it(deck, user, api, strict, lax):
    with calling(user, deployment=EXTERNAL_LLM) as call:
        deck.configure(strict)
        call.ask()
        deck.configure(lax)
        assert providers(call.ask())["llm"] == "worker"
    assert not api.calls


def test_each_component_falls_back_on_its_own(deck, user, pod, api):
    external = {"llm_provider": "anthropic", "tts_provider": "elevenlabs"}
    deck.configure({"services": {"penny": {"external": external}}})
    deck.vault.set("penny/anthropic", "sk-ant-1")
    deck.vault.set("elevenlabs", "xi-1")
    api.chat = "Here."
    usual = dict.fromkeys(("asr", "llm", "tts"), "worker")
    with calling(user) as call:
        for module, change in (
            ("CHAT", {"llm": "anthropic"}),
            ("TTS_ENGINE", {"tts": "elevenlabs"}),
            ("ASR_ENGINE", {"asr": "groq"}),
        ):
            pod.behaviour = lambda job, m=module: (
                "failed" if job["routing"]["module"] == m else "ok"
            )
            turn = call.ask()
            assert (turn["status"], providers(turn)) == ("completed", usual | change)


def test_a_worker_that_dies_mid_turn_is_replaced_by_providers(deck, user, pod, api):
    deck.configure({"services": {"penny": {"external": {"tts_provider": "elevenlabs"}}}})
    deck.vault.set("elevenlabs", "xi-1")
    pod.behaviour = lambda job: "stuck" if job["routing"]["module"] == "CHAT" else "ok"
    api.chat = "Here."
    with calling(user) as call:
        call.say(clip())
        eventually(lambda: prompts(pod))
        pod.stop()
        turn = call.until("turn_ended")
    assert turn["text"] == "Here."
    assert providers(turn) == {"asr": "worker", "llm": "groq", "tts": "elevenlabs"}


def test_an_answer_that_breaks_off_goes_on_from_its_last_sentence(user, api):
    answers = iter([Said("First this. Then half of", fault="error", after=4), "Then that."])
    api.chat = lambda _: next(answers, "Done.")
    with calling(user, deployment=EXTERNAL_LLM) as call:
        assert call.ask()["text"] == "First this. Then that."
    assert "you have said: First this." in provider_prompts(api)[1][0]["content"]


def test_a_turn_that_nothing_can_answer_says_why_and_the_next_one_works(deck, user, pod, api):
    deck.grace(mode="SELF_HOSTED")
    pod.behaviour = lambda job: 401 if job["routing"]["module"] == "CHAT" else "ok"
    with calling(user) as call:
        call.say(clip())
        assert call.until("error")["code"] == "TARGET_REFUSED"
        assert call.until("turn_ended")["status"] == "failed"
        pod.behaviour = "ok"
        assert call.ask()["status"] == "completed"
        call.finish()
    assert not api.calls
    assert {each["mode"] for each in messages(user)} == {"SELF_HOSTED"}


def test_silence_starts_no_turn_and_leaves_no_memory(user, pod):
    with calling(user) as call:
        call.say(quiet(3) + pcm_of(faint_noise(3, 0.02)))
        call.send("audio_end")
        call.send("session_end", finish=True)
        assert call.until("session_ended")["memory_id"] is None
    assert [each["type"] for each in call.messages] == ["session_started", "session_ended"]
    assert not [job for job in pod.jobs if job["routing"]["module"] != "EMBEDDINGS"]


def test_words_said_just_before_hanging_up_are_remembered(user, pod):
    with calling(user, pause_ms=5000) as call:
        call.say(clip()[:48_000], then_quiet_s=0)
    (memory,) = eventually(lambda: user.get("/memories").json()["memories"], 20)
    assert QUESTION in memory["content"]
    assert not prompts(pod)


def test_malformed_frames_get_named_errors_and_the_session_goes_on(user):
    with calling(user) as call:
        for frame, code in (
            ("{", "INVALID_JSON"),
            ("[1]", "UNKNOWN_MESSAGE"),
            ('{"type": ["interrupt"]}', "UNKNOWN_MESSAGE"),
            ('{"type": "interrupt", "why": 1}', "INVALID_REQUEST"),
            ('{"type": "\\u0000"}', "INVALID_TEXT"),
            ("[" * 100_000, "LIMIT_EXCEEDED"),
            ('{"type": "session_start"}', "ALREADY_STARTED"),
            (b"odd", "INVALID_AUDIO"),
            (bytes(MAX_FRAME_BYTES + 2), "FRAME_TOO_LARGE"),
        ):
            call.socket.send(frame)
            assert call.until("error")["code"] == code
        assert call.ask()["status"] == "completed"


@pytest.mark.parametrize(
    ("first", "code"),
    [
        ({"type": "interrupt"}, "NOT_STARTED"),
        ({"planos": {"lang": "klingon"}}, "UNSUPPORTED_LANGUAGE"),
        ({"options": {"llm": {"heat": 1}}}, "INVALID_REQUEST"),
        ({"deployment": {"mode": "EXTERNAL"}}, "NO_PERMITTED_TARGET"),
        ({"deployment": {"self_hosted": {"endpoint": "other"}}}, "ENDPOINT_NOT_CONFIGURED"),
        ({"deployment": {"credentials": {"groq": {"api_key": "k"}}}}, "INLINE_CREDENTIALS_REFUSED"),
    ],
)
def test_a_session_that_cannot_be_held_is_refused_at_its_start(deck, user, first, code):
    with open_socket(deck.url, user.token) as socket:
        socket.send(json.dumps({"type": "session_start"} | first))
        assert Call(socket).until("error")["code"] == code
        with pytest.raises(ConnectionClosed, match="1008"):
            socket.recv(60)


def test_the_socket_needs_a_token_room_and_a_fit_link(deck, user):
    with pytest.raises(InvalidStatus, match="401"):
        open_socket(deck.url, "wrong")
    headers = {"Authorization": f"Bearer {user.token}", "X-Forwarded-For": "192.0.2.7"}
    url = f"ws://127.0.0.1:{deck.port}/ws/voice"
    with connect(url, additional_headers=headers, proxy=None) as socket:
        deck.configure({"limits": {"conversations": 1}})
        with pytest.raises(InvalidStatus, match="429"):
            open_socket(deck.url, user.token)
        call = Call(socket)
        call.send("session_start", security={"data_sensitivity": "SECRET"})
        assert call.until("error")["code"] == "MTLS_REQUIRED"


def test_a_fact_from_a_dropped_conversation_reaches_the_next_prompt(deck, user, pod, api):
    pod.text = "My dog is called Biscuit."
    # The summary leaves the fact out.
    deck.grace(external={"llm_provider": "groq"})
    api.chat = json.dumps({"summary": "Small talk."})
    with calling(user) as call:
        call.ask()
        call.socket.socket.shutdown(2)
    (memory,) = eventually(lambda: user.get("/memories").json()["memories"])
    assert (memory["memory_type"], memory["source_session_id"]) == ("episodic", call.session_id)

    pod.text = "What is my dog called?"
    with calling(user) as call, deck.add_user() as other, calling(other) as strangers:
        call.ask()
        strangers.ask()
    own, others = prompts(pod)[-2:]
    assert "Biscuit" in own[0]["content"]
    assert "Biscuit" not in json.dumps(others)


def test_only_what_is_no_stricter_than_the_session_reaches_its_prompt(user, pod, api):
    for content, terms in (
        ("The keys are in the kitchen.", {}),
        ("The keys are in the safe.", {"sensitivity": "HIGH"}),
        ("The keys are in the cellar.", {"mode": "SELF_HOSTED"}),
    ):
        user.post("/memories", json={"content": content, **terms}).raise_for_status()
    goal = {"event_type": "user_goal_declared", "payload": {"goal_text": "Sell the yacht"}}
    user.post("/events", json=goal | {"mode": "SELF_HOSTED"}).raise_for_status()

    with calling(user, deployment=EXTERNAL_LLM) as call:
        call.ask()
        call.finish()
    assert "kitchen" in provider_prompts(api)[0][0]["content"]
    assert "engagement_level" in provider_prompts(api)[0][0]["content"]

    strict = {"deployment": {"mode": "SELF_HOSTED"}, "security": {"data_sensitivity": "HIGH"}}
    pod.text = "Are the keys in the safe or the cellar?"
    with calling(user, **strict) as call:
        call.ask()
        call.finish()
    for word in ("in the safe.", "cellar.", "yacht"):
        assert word in prompts(pod)[-1][0]["content"]
        assert word not in str([each.body for each in api.calls])
    assert (messages(user)[-1]["sensitivity"], messages(user)[-1]["mode"]) == (
        "HIGH",
        "SELF_HOSTED",
    )


def test_the_summary_goes_to_no_provider_that_the_conversation_may_not_use(deck, user, api):
    deck.grace(external={"llm_provider": "groq"})
    deck.configure({"services": {"penny": {"external": {"providers_blocked": ["groq"]}}}})
    with calling(user) as call:
        call.ask()
        call.finish()
    assert call.all("session_ended")[0]["memory_id"]
    assert not api.calls


def test_notes_stay_home_when_only_conversations_may_leave(deck, user, pod, api):
    deck.configure({"services": {"grace": {"mode": "SELF_HOSTED"}, "penny": {"mode": "SEMI"}}})
    user.post("/memories", json={"content": "The keys are in the safe."}).raise_for_status()
    for said in ("My spare keys are blue.", QUESTION):
        pod.text = said
        with calling(user, deployment=EXTERNAL_LLM) as call:
            call.ask()
            call.finish()
    system = provider_prompts(api)[-1][0]["content"]
    assert "blue" in system
    assert "safe" not in system


def test_a_workers_redirect_is_not_followed(deck, user, pod, api):
    deck.configure({"services": {"penny": {"self_hosted": {"endpoint": f"ws{api.url[4:]}"}}}})
    deck.home.vault.unlink()
    moved = {"Location": f"{pod.origin}/elsewhere"}
    api.behaviour = lambda _: web.Response(status=307, headers=moved)
    with calling(user) as call:
        call.socket.send(clip()[:48_000])
        call.send("audio_end")
        assert "follows no redirects" in call.until("error")["message"]
    assert "/elsewhere" not in [each.path for each in pod.calls]
