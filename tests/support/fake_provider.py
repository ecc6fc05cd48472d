"""Every commercial provider, in its wire format."""

import asyncio
import base64
from collections.abc import Callable
from typing import Any

import numpy as np
from aiohttp import web

from contract.languages import LANGUAGE_NAMES
from tests.support import fake_bedrock, fake_chat, fake_gemini
from tests.support.fake_images import FakeImages
from tests.support.fake_server import (
    DEFAULT_TEXT,
    Call,
    FakeServer,
    Text,
    hear,
    misbehave,
    tone,
    vector_of,
    wav_of,
    whisper_segments,
)

OWN_VOICE = "MyOwnVoice0123456789"
"""The one voice that a free account at ElevenLabs may use."""

Behaviour = str | int | web.Response


class FakeProvider(FakeServer):
    """`url` serves as any provider's `api_base`.

    `behaviour` is "ok", "hang", "rubbish", "drop", an HTTP status whose message repeats the key
    and the input, a ready reply, or a callable that picks one of those for each call.
    """

    def reset(self) -> None:
        super().reset()
        self.behaviour: Behaviour | Callable[[Call], Behaviour] = "ok"
        self.delay_s = 0.0
        self.text: Text = DEFAULT_TEXT
        self.dimensions = 384
        self.chat: fake_chat.Chat = fake_chat.DEFAULT_ANSWER
        self.is_free_account = False
        self.images = FakeImages()
        self.hang_ups: list[Call] = []
        """The stalled streams that their caller has left."""

    @property
    def url(self) -> str:
        return f"{self.origin}/v1"

    async def answer(self, call: Call, request: web.Request) -> web.StreamResponse:
        behaviour = self.behaviour(call) if callable(self.behaviour) else self.behaviour
        await asyncio.sleep(self.delay_s)
        if (fault := await misbehave(behaviour, call, request)) is not None:
            return fault
        if behaviour == "rubbish":
            return web.Response(text="<html>Please sign in</html>", content_type="text/html")
        assert behaviour == "ok", behaviour
        if ":" in call.path.rpartition("/")[2] or call.path.endswith("/interactions"):
            return await fake_gemini.reply(self, call, request)
        if "/model/" in call.path:
            return await fake_bedrock.reply(self, call, request)
        if "/openai/" in call.path and not _is_for_azure(call):
            return _refusal("401", 401)
        if call.path.endswith("/listen"):
            return self._deepgram(call)
        if call.path.endswith("/audio/transcriptions") and "voxtral" in call.body["model"]:
            return self._voxtral(call)
        if call.path.endswith(("/audio/transcriptions", "/audio/translations")):
            return self._speech(call)
        if call.path.endswith("/v1/speech-to-text"):
            return self._scribe(call)
        if call.path.startswith("/v1/text-to-speech/"):
            return self._elevenlabs_voice(call)
        if call.path.endswith("/audio/speech"):
            return _voice(call)
        if call.path.endswith("/embeddings"):
            return self._embeddings(call)
        if call.path.endswith("/responses"):
            return fake_chat.respond(fake_chat.said_to(self.chat, call), call)
        if call.path.endswith(("/chat/completions", "/v1/messages")):
            return await fake_chat.reply(self.chat, call, request, self.hang_ups)
        if (picture := self.images.reply(call, self.origin)) is not None:
            return picture
        return _refusal("unknown_url", 404)

    def _speech(self, call: Call) -> web.Response:
        fields = call.body
        said, seconds, words = hear(self.text, call.file or b"")
        verbose = fields.get("response_format") == "verbose_json"
        if fields["model"] == "gpt-transcribe":
            if verbose or "language" in fields:
                return _refusal("unsupported_value")
            languages = [{"code": code} for code in fields.get("languages[]", ["en"])]
            return web.json_response({"text": said, "languages": languages})
        if fields.get("language", "en") not in LANGUAGE_NAMES:
            return _refusal("invalid_language_format")
        reply: dict[str, Any] = {"text": said}
        if verbose:
            reply |= {"language": LANGUAGE_NAMES[fields.get("language", "en")], "duration": seconds}
            granularities = fields.get("timestamp_granularities[]", ["segment"])
            if "segment" in granularities:
                reply["segments"] = whisper_segments(said, seconds)
            if "word" in granularities:
                reply["words"] = words
        return web.json_response(reply)

    def _scribe(self, call: Call) -> web.Response:
        said, _, words = hear(self.text, call.file or b"")
        entries = []
        for word in words:
            start, end = word["start"], word["end"]
            entries.append({"text": word["word"], "type": "word", "start": start, "end": end})
            entries.append({"text": " ", "type": "spacing", "start": end, "end": end})
        asked = call.body.get("language_code", "en")
        language = {"en": "eng", "es": "spa", "fr": "fra"}.get(asked, asked)
        return web.json_response({"language_code": language, "text": said, "words": entries[:-1]})

    def _deepgram(self, call: Call) -> web.Response:
        if not call.headers["Authorization"].startswith("Token "):
            return web.json_response({"err_code": "INVALID_AUTH"}, status=401)
        said, seconds, words = hear(self.text, call.file or b"")
        for word in words:
            word |= {"word": word["word"].lower().strip(".,?"), "punctuated_word": word["word"]}
        if call.query.get("punctuate") != "true":
            said = " ".join(word["word"] for word in words)
        channel: dict[str, Any] = {"alternatives": [{"transcript": said, "words": words}]}
        if call.query.get("detect_language") == "true":
            channel["detected_language"] = "es"
        reply = {"metadata": {"duration": seconds}, "results": {"channels": [channel]}}
        return web.json_response(reply)

    def _voxtral(self, call: Call) -> web.Response:
        said, seconds, words = hear(self.text, call.file or b"")
        kind = call.body.get("timestamp_granularities")
        if kind and "language" in call.body:
            return web.json_response({"object": "error", "message": "Not compatible"}, status=400)
        timed = {"word": words, "segment": [{"word": said, "start": 0, "end": seconds}]}
        segments = [{"text": each.pop("word"), **each} for each in timed.get(kind, [])]
        usage = {"prompt_audio_seconds": round(seconds), "prompt_tokens": 4, "total_tokens": 400}
        reply = {"text": said, "language": None, "segments": segments, "usage": usage}
        return web.json_response(reply)

    def _elevenlabs_voice(self, call: Call) -> web.Response:
        if call.query.get("output_format") != "pcm_24000":
            return _refusal("invalid_output_format", 403)
        if self.is_free_account and not call.path.endswith(OWN_VOICE):
            return web.json_response({"detail": {"code": "paid_plan_required"}}, status=402)
        return web.Response(body=tone(call.body["text"]), content_type="audio/pcm")

    def _embeddings(self, call: Call) -> web.Response:
        texts = call.body["input"]
        texts = [texts] if isinstance(texts, str) else texts
        if len(texts) > 2048 or "" in texts:
            return _refusal("invalid_value")
        most_tokens = 16_384 if call.body["model"] == "mistral-embed" else 300_000
        if sum(len(text.split()) for text in texts) > most_tokens:
            return _refusal("max_tokens_per_request")
        data = []
        for index, text in enumerate(texts):
            vector: Any = vector_of(text, call.body.get("dimensions", self.dimensions))
            if call.body.get("encoding_format") == "base64":
                vector = base64.b64encode(np.array(vector, "<f4").tobytes()).decode()
            data.append({"object": "embedding", "index": index, "embedding": vector})
        tokens = sum(len(text.split()) for text in texts)
        usage = {"prompt_tokens": tokens, "total_tokens": tokens}
        return web.json_response(
            {"object": "list", "model": call.body["model"], "data": data, "usage": usage}
        )


def _is_for_azure(call: Call) -> bool:
    return "api-key" in call.headers and ("api-version" in call.query or "/v1/" in call.path)


def _voice(call: Call) -> web.Response:
    """Mistral's, or else that of a server with OpenAI's API."""
    file = wav_of(tone(call.body["input"], 16_000), 16_000)
    if "voxtral" in call.body["model"]:
        return web.json_response({"audio_data": base64.b64encode(file).decode()})
    return web.Response(body=file, content_type="audio/wav")


def _refusal(code: str, status: int = 400) -> web.Response:
    error = {"message": "Refused", "type": "invalid_request_error", "param": None, "code": code}
    return web.json_response({"error": error}, status=status)
