"""TTS_ENGINE through the daemon: on Piper, and on stand-ins where the routing is the point."""

import base64
import io
import json

import av
import jiwer
import numpy as np
import openai
import pytest
from aiohttp import web

from media.text.speakable import PIECE_BYTES
from providers.commercial.voice import DEFAULT_VOICE
from tests.support.audio import SENTENCES, SPANISH, words
from tests.support.deck import contract, speech

ENGLISH = " ".join(sentence.text for sentence in SENTENCES)
KEY = "xi-5d1c07be94"
USD_PER_CHARACTER = 0.04 / 1000


def say(text, options=None, **blocks):
    payload = {"type": "text", "content": text, "options": options or {}}
    return contract("TTS_ENGINE", payload, **blocks)


def spoken(pod):
    """The language and text of each job."""
    payloads = [job["payload"] for job in pod.jobs]
    return [(p["options"]["language"], base64.b64decode(p["content"]).decode()) for p in payloads]


def two_seconds(content, options):
    tone = 8000 * np.sin(2 * np.pi * 440 * np.arange(48_000) / 24_000)
    audio = base64.b64encode(tone.astype("<i2")).decode()
    return {"audio": audio, "format": "pcm", "duration_s": 2, "language": options["language"]}


@pytest.fixture(autouse=True)
def _speaking_pod(pod):
    pod.results["TTS_ENGINE"] = two_seconds


@pytest.fixture
def elevenlabs(deck):
    deck.grace(external={"providers_allowed": ["elevenlabs"]})
    deck.vault.set("elevenlabs", KEY)


@pytest.fixture
def create(shared_deck, user):
    url, direct = f"{shared_deck.url}/v1", openai.DefaultHttpxClient(trust_env=False)
    with openai.OpenAI(base_url=url, api_key=user.token, http_client=direct) as client:
        usual = {"model": "tts-1", "voice": "alloy", "input": "Good morning to you all."}
        yield lambda **fields: client.audio.speech.create(**usual | fields)


@pytest.mark.slow
def test_what_piper_says_is_heard_again(local_deck, user, create):
    text = " ".join(sentence.text for sentence in SENTENCES[:3])
    reply = create(input=text)
    assert reply.response.headers["x-deck-model"] == "en_US-ljspeech-medium"
    heard = user.execute(speech(reply.content, {"language": "en"}))["result"]["data"]["text"]
    # Piper never says a text the same way twice, and the listener is the smallest Whisper.
    assert jiwer.wer(" ".join(words(text)), " ".join(words(heard))) < 0.25


def test_a_language_with_no_voice_is_refused_with_the_way_to_add_one(local_deck, user):
    text = "Nous avons réservé une chambre pour deux personnes à côté de la gare, s'il vous plaît."
    (error,) = user.execute(say(text), 400)["errors"]
    assert "no French voice" in error["message"]
    assert "WORKER_TTS_MODEL" in error["message"]


def decoded(audio):
    with av.open(io.BytesIO(audio)) as container:
        frames = list(container.decode(audio=0))
        samples = np.concatenate([frame.to_ndarray()[0] for frame in frames])
        return container.format.name, samples, frames[0].sample_rate


def pitch(samples, rate):
    return np.abs(np.fft.rfft(samples)).argmax() * rate / len(samples)


@pytest.mark.parametrize(
    ("name", "container", "media_type"),
    [
        (openai.omit, "mp3", "audio/mpeg"),
        ("opus", "ogg", "audio/ogg"),
        ("aac", "aac", "audio/aac"),
        ("flac", "flac", "audio/flac"),
        ("wav", "wav", "audio/wav"),
    ],
)
def test_each_format_holds_the_speech(deck, create, name, container, media_type):
    reply = create(response_format=name, model="gpt-4o-mini-tts", voice={"id": "voice_1"})
    found, samples, rate = decoded(reply.content)
    assert (found, reply.response.headers["content-type"]) == (container, media_type)
    assert len(samples) / rate == pytest.approx(2, abs=0.1)
    assert pitch(samples, rate) == pytest.approx(440, abs=2)


@pytest.mark.parametrize("speed", [0.25, 1, 1.5, 4])
def test_pcm_is_24_khz_and_speed_keeps_the_pitch(deck, create, speed):
    samples = np.frombuffer(create(response_format="pcm", speed=speed).content, "<i2")
    assert len(samples) / 24_000 == pytest.approx(2 / speed, rel=0.06)
    assert pitch(samples, 24_000) == pytest.approx(440, abs=5)


@pytest.mark.parametrize(
    ("fields", "status", "cause"),
    [
        ({"input": ""}, 400, "empty"),
        ({"input": "... -- !"}, 400, "no words"),
        ({"input": "word " * 4001}, 413, "20,000 characters"),
        ({"speed": 5}, 400, "speed"),
        ({"voice": "../other"}, 400, "voice"),
        ({"response_format": "ogg"}, 400, "response_format"),
        ({"stream_format": "sse"}, 400, "stream_format"),
        ({"extra_body": {"language": "xx"}}, 400, "Unknown language"),
        ({"voice": "en_US-john-medium", "extra_body": {"language": "es"}}, 400, "speaks en"),
    ],
)
def test_bad_input_is_refused_before_any_call(deck, pod, create, fields, status, cause):
    with pytest.raises(openai.APIStatusError, match=cause) as refusal:
        create(**fields)
    assert (refusal.value.status_code, pod.jobs) == (status, [])


@pytest.mark.parametrize(
    ("text", "options", "lang", "language"),
    [
        ("Buenos días", {}, None, "es"),
        ("Hola", {}, None, "es"),
        ("Gracias", {}, None, "es"),
        ("TE LLAMO LUEGO", {}, None, "es"),
        ("Hello", {}, None, "en"),
        ("Send the invoice to José Núñez in Málaga.", {}, None, "en"),
        ("123", {}, "es-MX", "es"),
        ("123", {"language": "en"}, "es", "en"),
        ("123", {"voice": "es_ES-davefx-medium"}, None, "es"),
    ],
)
def test_the_language_is_given_or_told_from_the_text(
    deck, user, pod, text, options, lang, language
):
    reply = user.execute(say(text, options, context={"lang": lang}))
    assert spoken(pod) == [(language, text)]
    assert (reply["result"]["data"]["language"], reply["warnings"]) == (language, [])


def test_spanish_is_never_read_as_english_in_silence(deck, user, pod):
    parts = [SENTENCES[0].text, SPANISH[1].text, SENTENCES[1].text]
    user.execute(say(" ".join(parts)))
    assert spoken(pod) == list(zip(["en", "es", "en"], parts, strict=True))
    (warning,) = user.execute(say(" ".join(parts), {"language": "en"}))["warnings"]
    assert (warning["code"], spoken(pod)[3][0]) == ("LANGUAGE_MISMATCH", "en")


def test_a_long_text_goes_in_small_pieces_and_comes_back_whole(deck, user, pod):
    text = " ".join([ENGLISH] * 4)
    data = user.execute(say(text, {"format": "pcm"}))["result"]["data"]
    sent = [piece for _, piece in spoken(pod)]
    assert " ".join(sent) == text
    assert max(map(len, sent)) <= PIECE_BYTES
    assert len(base64.b64decode(data["audio"])) / 48_000 == data["duration_s"] == 2 * len(sent)


@pytest.mark.usefixtures("elevenlabs")
def test_a_failing_worker_falls_back_to_elevenlabs_once(user, pod, api):
    pod.behaviour, text = "failed", SPANISH[0].text
    reply = user.execute(say(text, {"format": "flac"}))
    (call,) = api.calls
    assert (call.path, call.key) == (f"/v1/text-to-speech/{DEFAULT_VOICE}", KEY)
    assert call.body == {"text": text, "model_id": "eleven_flash_v2_5", "language_code": "es"}
    _, samples, rate = decoded(base64.b64decode(reply["result"]["data"]["audio"]))
    assert len(samples) / rate == len(text) / 100
    assert (reply["status"]["code"], len(pod.jobs)) == ("FALLBACK", 1)
    assert reply["metadata"]["cost_units"] == pytest.approx(len(text) * USD_PER_CHARACTER)
    assert user.story(reply)[3:6] == ["TRANSFORM ERROR", "FALLBACK FALLBACK", "TRANSFORM SUCCESS"]


@pytest.mark.usefixtures("elevenlabs")
def test_a_change_of_voice_on_the_way_is_told(user, pod):
    pod.behaviour = lambda _: "failed" if len(pod.jobs) == 2 else "ok"
    assert [each["code"] for each in user.execute(say(ENGLISH))["warnings"]] == ["VOICE_CHANGED"]


@pytest.mark.usefixtures("elevenlabs")
def test_the_whole_text_is_priced_before_its_first_piece(user, api):
    cap = {"max_cost_per_request": 0.9 * len(ENGLISH) * USD_PER_CHARACTER}
    reply = user.execute(say(ENGLISH, deployment={"mode": "EXTERNAL", "external": cap}), 402)
    assert (reply["errors"][0]["code"], api.calls) == ("COST_CAP_EXCEEDED", [])


@pytest.mark.usefixtures("elevenlabs")
def test_text_leaves_masked_for_the_named_voice(user, api):
    text, voice = "Please call me on 612 345 678 today.", "a1B2c3D4e5F6g7H8i9J0"
    blocks = {"deployment": {"mode": "EXTERNAL"}, "context": {"pii_filter": True}}
    user.execute(say(text, {"voice": voice}, **blocks))
    (call,) = api.calls
    assert call.body["text"] == "Please call me on [PHONE] today."
    assert call.path.endswith(voice)


@pytest.mark.usefixtures("elevenlabs")
@pytest.mark.parametrize("body", [None, b"", b"odd"])
def test_a_reply_that_is_not_audio_falls_back(user, api, body):
    api.behaviour = "rubbish" if body is None else web.Response(body=body, content_type="audio/pcm")
    outside_first = {"components": {"tts": {"preference": ["EXTERNAL", "SELF_HOSTED"]}}}
    used = user.execute(say("Hello", deployment=outside_first))["status"]["deployment_used"]
    assert (used["provider_used"], used["fallback_reason"]) == ("worker", "EXTERNAL_INVALID_OUTPUT")


def test_a_speech_model_is_listed_while_a_target_may_speak(deck, user):
    assert user.get("/v1/models/tts-1").status_code == 200
    deck.grace(mode="EXTERNAL")
    assert user.get("/v1/models/tts-1").status_code == 404


def test_the_command_writes_the_audio(deck, tmp_path):
    (tmp_path / "carta.txt").write_text("Buenos días.", "utf-8")
    mp3, wav = tmp_path / "morning.mp3", tmp_path / "carta.wav"
    done = deck.cli("run", "TTS_ENGINE", "--output", mp3, stdin=b"Good morning.\n")
    assert json.loads(done.stdout) == {"format": "mp3", "duration_s": 2, "language": "en"}
    options = ("--lang", "es", "--option", "format=wav", "--output", wav)
    deck.cli("run", "TTS_ENGINE", tmp_path / "carta.txt", *options)
    assert [decoded(path.read_bytes())[0] for path in (mp3, wav)] == ["mp3", "wav"]
