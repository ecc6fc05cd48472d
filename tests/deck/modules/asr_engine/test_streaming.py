"""A long recording's text arrives in order, while the rest is being transcribed."""

import io
import os
import pty
import select
import subprocess

import openai
import pytest

from deck.client import Client
from tests.support import audio
from tests.support.deck import COMMAND, eventually

RECORDING = audio.wav(audio.speech(20)[0][: 15 * audio.RATE])


@pytest.fixture(autouse=True)
def pieces_that_differ(deck, pod):
    deck.configure({"limits": {"piece_seconds": 5}, "breaker": {"failures": 100}})
    deck.grace(mode="SELF_HOSTED")
    pod.text = lambda flac: f"Piece {len(flac)}."


@pytest.fixture
def transcribe(deck, user):
    direct = openai.DefaultHttpxClient(trust_env=False)
    with openai.OpenAI(base_url=f"{deck.url}/v1", api_key=user.token, http_client=direct) as client:
        yield lambda recording=RECORDING, **fields: client.audio.transcriptions.create(
            file=("a.wav", io.BytesIO(recording)), model="gpt-4o-transcribe", **fields
        )


def from_the_third_job(pod, behaviour):
    pod.behaviour = lambda _: "ok" if len(pod.jobs) < 3 else behaviour


def test_the_deltas_add_up_to_the_text_and_so_does_a_replay(transcribe, pod):
    *deltas, done = transcribe(stream=True)
    assert [each.type for each in deltas] == ["transcript.text.delta"] * len(pod.jobs)
    assert done.type == "transcript.text.done"
    assert "".join(each.delta for each in deltas) == done.text == transcribe().text
    assert done.text.count(". Piece ") == len(pod.jobs) - 1

    replayed, again = transcribe(stream=True)
    assert replayed.delta == again.text == done.text


def test_text_comes_before_the_end_and_hanging_up_cancels_the_rest(transcribe, pod):
    from_the_third_job(pod, "stuck")
    with transcribe(stream=True) as stream:
        assert next(stream).delta.startswith("Piece")
        eventually(lambda: len(pod.jobs) == 4)
    eventually(lambda: len(pod.cancelled) == 2)


def test_a_lost_piece_ends_the_stream_with_an_error(transcribe, pod):
    pod.behaviour = lambda _: "failed" if len(pod.jobs) == 3 else "ok"
    events = []
    with pytest.raises(openai.APIError, match="s is missing"):
        events.extend(transcribe(stream=True))
    assert [each.type for each in events] == ["transcript.text.delta"] * 2


def test_what_is_refused_before_any_text_is_an_http_error(transcribe):
    for fields, cause in [
        ({"recording": b"Not a recording"}, "not audio"),
        ({"response_format": "srt"}, "`stream` needs"),
        ({"known_speaker_names": ["Ana"]}, "known speakers"),
        ({"extra_body": {"track": 2}}, "no audio track 2"),
    ]:
        with pytest.raises(openai.BadRequestError, match=cause):
            transcribe(stream=True, **fields)


def test_the_client_gets_each_part_on_the_recordings_clock(deck, user):
    parts = []
    with Client(deck.url, user.token) as client:
        whole = client.transcribe(RECORDING, on_part=parts.append).json["result"]["data"]
    assert [each for part in parts for each in part["segments"]] == whole["segments"][:-1]
    assert len(parts) > 2


def test_a_terminal_gets_pieces_as_they_come_and_a_pipe_gets_the_whole(deck, pod, tmp_path):
    (path := tmp_path / "a.wav").write_bytes(audio.wav(audio.speech(20)[0][: 16 * audio.RATE]))
    command = [*COMMAND, "transcribe", path]
    screen, terminal = pty.openpty()
    shown = bytearray()

    def lines():
        while select.select([screen], [], [], 0)[0]:
            shown.extend(os.read(screen, 65536))
        return shown.decode().splitlines()

    from_the_third_job(pod, "stuck")
    with subprocess.Popen(command, env=deck.env, stdout=terminal) as process:
        try:
            eventually(lambda: len(lines()) == 2)
        finally:
            process.kill()
    eventually(lambda: pod.cancelled)

    pod.behaviour = "ok"
    shown.clear()
    subprocess.run(command, env=deck.env, stdout=terminal, check=True)
    assert len(lines()) > 3
    assert deck.cli("transcribe", path).stdout == " ".join(lines()) + "\n"
