"""TTS_ENGINE. A voice reads only its own language."""

import contextlib
import hashlib
import json
import logging
import re
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path

from piper import PiperConfig, PiperVoice

from contract.base import Notice
from contract.errors import BadInput, SetupError, Unsupported
from contract.languages import LANGUAGE_NAMES
from contract.modules.tts_engine import PIPER_VOICE, TtsOptions
from contract.payload import read_text
from media.audio.encoding import speech_of
from media.text.speakable import pieces, sentences
from media.text.voice_language import USUAL
from worker.engines.base import Answer, Control, Engine, Host, Task
from worker.engines.cpu_priority import SPEECH
from worker.engines.onnx_sessions import onnx_session
from worker.engines.voice.voices import HOW_TO_ADD, Voice, voices
from worker.models.store import Model

_PAUSE_S = 0.2
_MOST_PHONEMES = 700
_WORD = re.compile(r"\S{1,20}\s*")
_LONG_NUMBER = re.compile(r"\d{20}(?=\d)")
# Piper takes what stands between double brackets for phonemes.
_BRACKETS = re.compile(r"\[+")

# Piper's warnings quote the user's text.
logging.getLogger("piper").setLevel(logging.ERROR)


class Speaker(Engine[TtsOptions]):
    def __init__(self, host: Host) -> None:
        self.model = Model(Path(), "piper", version("piper-tts"))  # Each answer names its voice.
        self._threads = host.settings.threads
        self._voices = voices(host.settings.tts_model)
        self._usual = {voice.language: voice for voice in reversed(self._voices)}
        self._loaded: dict[Voice, tuple[PiperVoice, Model]] = {}
        for voice in self._usual.values():
            host.report(f"Preparing the voice {voice.name}")
            # The other languages still work, and a request in this one gets the error.
            with contextlib.suppress(SetupError):
                voice.files()
                # Loaded now, or a conversation's first answer would wait for it.
                if voice.language in USUAL:
                    self._load(voice)

    def run(self, task: Task[TtsOptions], control: Control) -> Answer:
        script = list(pieces(sentences(read_text(task.content))))
        voice = self._choose(task.options)
        piper, model = self._load(voice)
        options = task.options.model_copy(update={"language": voice.language})
        with SPEECH.taken():
            speech = speech_of(_say(piper, script, control), piper.config.sample_rate, options)
        if options.voice in (None, voice.name):
            return Answer(speech.model_dump(), model)
        message = f"The worker has no such voice, so {voice.name} spoke"
        notice = Notice(code="VOICE_SUBSTITUTED", message=message)
        return Answer(speech.model_dump(), model, [notice])

    def _choose(self, options: TtsOptions) -> Voice:
        for voice in self._voices:
            if voice.name == options.voice and options.language in (None, voice.language):
                return voice
        if PIPER_VOICE.fullmatch(options.voice or ""):
            names = ", ".join(dict.fromkeys(voice.name for voice in self._voices))
            raise Unsupported(f"This worker lacks that voice. {HOW_TO_ADD} It has {names}.")
        if options.language is None:
            raise BadInput("The worker must be given a language", code="UNSUPPORTED_LANGUAGE")
        if options.language not in self._usual:
            raise Unsupported(f"This worker has no {_name(options.language)} voice. {HOW_TO_ADD}")
        return self._usual[options.language]

    def _load(self, voice: Voice) -> tuple[PiperVoice, Model]:
        if voice not in self._loaded:
            try:
                weights, settings = voice.files()
            except SetupError as error:
                raise Unsupported(f"No {_name(voice.language)} voice is ready. {error}") from None
            session = onnx_session(weights, self._threads)
            piper = PiperVoice(session, PiperConfig.from_dict(json.loads(settings.read_bytes())))
            digest = hashlib.sha256(weights.read_bytes()).hexdigest()[:12]
            self._loaded[voice] = piper, Model(weights.parent, voice.name, digest)
        return self._loaded[voice]


def _say(piper: PiperVoice, script: list[str], control: Control) -> Iterator[bytes]:
    pause, said = bytes(2 * round(_PAUSE_S * piper.config.sample_rate)), False
    for breath in (each for piece in script for each in short_clauses(piper, piece)):
        for sentence in piper.synthesize(breath):
            control.check()
            said = True
            yield sentence.audio_int16_bytes + pause
    if not said:
        raise BadInput("The text has no words that this voice can say", code="EMPTY_INPUT")


def short_clauses(piper: PiperVoice, text: str) -> Iterator[str]:
    """eSpeak drops, in silence, the end of a long number or of a clause of many phonemes."""
    breath, phonemes = "", 0
    for word in _WORD.findall(_LONG_NUMBER.sub(r"\g<0> ", _BRACKETS.sub("[", text))):
        own = sum(map(len, piper.phonemize(word)))
        if phonemes + own > _MOST_PHONEMES:
            yield breath
            breath, phonemes = "", 0
        breath, phonemes = breath + word, phonemes + own
    yield breath


def _name(language: str | None) -> str:
    return LANGUAGE_NAMES.get(language or "", "such").title()
