"""`deck transcribe --live`."""

import json
import signal
import subprocess

import numpy as np
import pytest

from deck.penny.listening import Cue, UtteranceDetector
from tests.deck.penny.support import clip, pcm_of, quiet
from tests.support import audio
from tests.support.deck import COMMAND, eventually
from tests.support.fakes import DEFAULT_TEXT


def test_each_sentence_has_its_own_language_and_true_times(local_deck):
    said = [audio.SENTENCES[0], audio.SPANISH[1], audio.SENTENCES[4]]
    parts = [each for one in said for each in (audio.silence(2), audio.samples(one.path))]
    edges = np.cumsum([len(each) for each in parts]).reshape(-1, 2) / audio.RATE
    piped = audio.encode(np.concatenate(parts), "wav", "pcm_s16le", 44100, piped=True)
    done = local_deck.cli("transcribe", "--live", "--json", stdin=piped)
    captions = [json.loads(line) for line in done.stdout.splitlines()]
    assert [each["language"] for each in captions] == ["en", "es", "en"]
    assert np.allclose([(each["start"], each["end"]) for each in captions], edges, atol=0.7)
    for caption, word in zip(captions, ["weather", "familia", "water"], strict=True):
        assert word in audio.words(caption["text"])


def test_captions_come_while_the_pipe_is_open_and_ctrl_c_loses_nothing(deck, pod):
    command = [*COMMAND, "transcribe", "--live", "-"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(command, env=deck.env, **pipes) as process:
        try:
            process.stdin.write(clip(0) + quiet(1))
            assert process.stdout.readline().decode() == f"{DEFAULT_TEXT}\n"
            process.stdin.write(clip(1)[:60_000])
            process.send_signal(signal.SIGINT)
            assert process.stdout.read().decode() == f"{DEFAULT_TEXT}\n"
            assert process.wait() == 0
        finally:
            process.kill()
    assert len(pod.jobs) == 2


def test_captions_keep_their_order_the_policy_and_the_ledger(deck, user, pod, api, monkeypatch):
    deck.configure({"breaker": {"failures": 100}})
    monkeypatch.setitem(deck.env, "DECK_TOKEN", user.token)
    failing = []

    def fail_the_second_sentence(job):
        if len(pod.jobs) == 2:
            failing.append(job["payload"]["content"])
        return "failed" if job["payload"]["content"] in failing else "ok"

    pod.behaviour = fail_the_second_sentence
    faint = (pcm_of(audio.samples(each.path) / 300) for each in audio.SENTENCES[:6])
    spoken = quiet(1).join(faint)
    flags = ["--live", "--format=srt", "--sensitivity=high"]
    done = deck.cli("transcribe", *flags, stdin=spoken, status=3)
    cues = [cue.split("\n", 2) for cue in done.stdout.strip().split("\n\n")]
    assert [number for number, _, _ in cues] == list("123456")
    assert [times for _, times, _ in cues] == sorted(times for _, times, _ in cues)
    assert sum("not transcribed" in text for _, _, text in cues) == 1
    assert not api.calls
    ended = "SELECT FROM sys_log WHERE user_id = %s AND step_type = 'COMPLETE'"
    eventually(lambda: len(deck.sql(ended, user.user_id)) == 5)
    assert not deck.sql("SELECT FROM blobs WHERE user_id = %s", user.user_id)


@pytest.mark.parametrize(("haste_ms", "is_split"), [(0, False), (40, True)])
def test_haste_ends_an_utterance_at_a_readers_short_pauses(haste_ms, is_split):
    detector = UtteranceDetector(800, 60, haste_ms)
    cues = [*detector.hear(pcm_of(audio.speech(30, pause_s=0.1)[0][:-48_000])), *detector.flush()]
    assert (sum(cue is Cue.ENDED for cue, _ in cues) > 1) == is_split
