"""From the end of a spoken question to the first audio of its answer, on the smallest models.

Questions are sent at the pace of speech, by a user who has memories to search. A relay between DECK
and the worker times each job. The baseline sends the same three jobs straight to the worker, whole
and one after another, with the answer cut to three sentences and no part of the prompt read ahead.
"""

import base64
import copy
import json
import time
from pathlib import Path
from statistics import median

import httpx

from media.text.speakable import finished_sentences, first_clause
from tests.deck.penny.support import SMALLEST, Relay, at_input_rate, calling, quiet
from tests.support.deck import contract, eventually, running_deck
from tests.support.worker import running_worker

QUESTIONS = [
    "How do bees make honey?",
    "Why is the sky blue?",
    "Tell me about the city of Rome.",
    "How can I sleep better at night?",
    "Explain how a bicycle works.",
    "Why do the seasons change?",
    "Tell me about the moon.",
    "How is bread made?",
    "Describe the life of a whale.",
    "How does a volcano form?",
    "What makes a good friend?",
]
MEMORIES = ["I live in Valencia.", "My sister keeps bees.", "I ride a bicycle to work."]
# By default, work begins this long before a pause counts as the end of speech.
HEAD_START_S = 0.352
FRAME_S = 0.02
FRAME_BYTES = len(quiet(FRAME_S))


def run(data: Path) -> dict:
    with (
        running_worker({"WORKER_CHAT_MODEL": SMALLEST}) as worker,
        Relay(worker) as relay,
        running_deck({"services": {"grace": {"self_hosted": {"endpoint": relay.url}}}}) as deck,
        httpx.Client(
            base_url=worker.url,
            headers={"Authorization": f"Bearer {worker.key}"},
            timeout=300,
            trust_env=False,
        ) as direct,
    ):
        deck.vault.set("worker", worker.key)
        turns = [_turn(deck, relay, direct, question) for question in QUESTIONS]
        rss_mb = round(deck.child("postgres").parent().memory_info().rss / 1e6)
    # The first one loads the models.
    timed = [turn for turn in turns[1:] if turn]
    return {
        "models": ["openai/whisper-tiny", SMALLEST, "en_US-ljspeech-medium"],
        "questions": len(QUESTIONS) - 1,
        "with_three_sentences": len(timed),
        "median": {name: round(median(turn[name] for turn in timed), 3) for name in timed[0]},
        "worst": {name: round(max(turn[name] for turn in timed), 3) for name in timed[0]},
        "daemon_rss_mb": rss_mb,
    }


def _turn(deck, relay, direct, question):
    payload = {"type": "text", "content": question, "options": {"format": "pcm"}}
    said = deck.owner.execute(contract("TTS_ENGINE", payload))["result"]["data"]["audio"]
    pcm = _without_trailing_silence(at_input_rate(base64.b64decode(said)))
    with deck.add_user() as user:
        for content in MEMORIES:
            user.post("/memories", json={"content": content}).raise_for_status()
        with calling(user, options={"llm": {"temperature": 0, "max_tokens": 150}}) as call:
            _settle(deck)
            relay.jobs.clear()
            times = _speak(call, pcm)
            while len(_sentences(call)) < 3 and not call.all("answer_sent"):
                _note(call, call.socket.recv(120))
            call.send("session_end")
            call.until("session_ended")
    _settle(deck)
    sentences = _sentences(call)
    if len(sentences) < 3:
        return None
    return _figures(relay, direct, times, sentences[:3])


def _sentences(call):
    """Whole ones, since the first may come in two parts."""
    return finished_sentences(" ".join(each["text"] for each in call.all("sentence")) + " And")[0]


def _without_trailing_silence(pcm):
    """The question ends at its last sample above 1% of full scale."""
    values = memoryview(pcm).cast("h")
    return pcm[: 2 * next(at for at in range(len(values) - 1, 0, -1) if abs(values[at]) > 327)]


def _settle(deck):
    eventually(lambda: not deck.sql("SELECT FROM chores"))


def _note(call, frame):
    if isinstance(frame, bytes):
        return "audio"
    call.messages.append(message := json.loads(frame))
    assert message["type"] != "error", message
    return message["type"]


def _speak(call, pcm):
    """When the question ended, and when each kind of frame last came, up to the first audio."""
    pcm = bytes(-len(pcm) % FRAME_BYTES + 10 * FRAME_BYTES) + pcm
    times, due, at = {}, time.monotonic(), 0
    while "audio" not in times:
        try:
            frame = call.socket.recv(max(due - time.monotonic(), 0))
            times[_note(call, frame)] = time.monotonic()
        except TimeoutError:
            call.socket.send(pcm[at : at + FRAME_BYTES] or quiet(FRAME_S))
            at, due = at + FRAME_BYTES, due + FRAME_S
            if at == len(pcm):
                times["silence"] = time.monotonic()
    return times


def _figures(relay, direct, times, sentences):
    """The stages and DECK's own time add up to the first audio's."""
    asr, chat, tts = relay.of("ASR_ENGINE")[-1], relay.of("CHAT")[-1], relay.of("TTS_ENGINE")[0]
    query = [j for j in relay.of("EMBEDDINGS") if j.input["payload"]["options"]["role"] == "query"]
    first_words_at, _ = _when(chat, lambda text: finished_sentences(text)[0] or first_clause(text))
    total = times["audio"] - times["silence"]
    wait = times["speech_ended"] - times["silence"]
    stages = {
        "pause_s": wait - HEAD_START_S,
        "asr_s": _seconds(asr),
        "query_embedding_s": _seconds(query[-1]),
        "llm_first_words_s": first_words_at - chat.sent_at,
        "tts_first_words_s": _seconds(tts),
        "held_for_end_of_speech_s": max(times["speech_ended"] - tts.frames[-1][0], 0),
    }
    own = total - sum(stages.values())

    whole_chat, whole_tts = copy.deepcopy(chat.input), copy.deepcopy(tts.input)
    _, tokens = _when(chat, lambda text: finished_sentences(text)[0][2:])
    whole_chat["payload"]["options"] |= {"max_tokens": tokens, "prompt_cache_key": None}
    whole_tts["payload"]["content"] = base64.b64encode("".join(sentences).encode()).decode()
    whole = {
        "whole_asr_s": _run(direct, asr.input),
        "whole_llm_s": _run(direct, whole_chat),
        "whole_tts_s": _run(direct, whole_tts),
    }
    in_series, ahead = sum(whole.values()), _seconds(relay.of("CHAT")[0])
    return stages | {
        "deck_s": own,
        "first_audio_s": total,
        "deck_share": own / total,
        "end_of_speech_s": wait,
        "read_ahead_s": ahead,
        **whole,
        "three_stages_whole_s": in_series,
        "ratio": total / in_series,
        "ratio_if_both_wait_for_end_of_speech": total / (in_series + wait),
        "ratio_if_both_read_ahead": total / (in_series - ahead),
    }


def _seconds(job):
    return job.frames[-1][0] - job.sent_at


def _run(direct, job):
    began = time.monotonic()
    reply = direct.post("/runsync", json={"input": job}).json()
    assert reply["output"]["status"]["code"] == "SUCCESS", reply
    return time.monotonic() - began


def _when(chat, is_reached):
    """When the text was known to be that far, and the parts (a token or more each) that it took."""
    text = ""
    for number, (at, part) in enumerate(chat.parts):
        text += part
        if is_reached(text):
            return at, number
    return chat.frames[-1][0], len(chat.parts)
