"""ASR_ENGINE in the worker: which model takes a job, and loading those that are seldom needed."""

import asyncio
import logging
from dataclasses import replace

from contract.errors import SetupError, Unsupported
from contract.modules.asr_engine import AsrOptions
from worker.engines.base import Answer, Control, Engine, Host, Task
from worker.engines.loading import Deferred
from worker.engines.speech.draft import Recognizer
from worker.engines.speech.engine import SpeechEngine, load_whisper
from worker.engines.speech.parakeet.network import is_parakeet
from worker.engines.speech.parakeet.recognizer import ParakeetRecognizer, suits_parakeet
from worker.engines.speech.whisper_recognizer import WhisperRecognizer
from worker.models.store import Model, Report, converted_model

log = logging.getLogger(__name__)


def _model(name: str, host: Host) -> Model:
    model = converted_model("speech", name, host.device, host.report)
    host.report(f"Loading {name}")
    return model


class Transcriber(Engine[AsrOptions]):
    def __init__(self, host: Host) -> None:
        settings, self.device, self._host = host.settings, host.device, host
        self._whispers = {
            name: self._deferred(name)
            for name in (settings.asr_fallback_model, settings.translation_model)
        }
        self.deferred = list(self._whispers.values())
        self._speech = self._first_engine(*settings.speech_models(host.device))
        self.model, self.capacity = self._speech.recognizer.model, self._speech.capacity
        if isinstance(self._speech.recognizer, ParakeetRecognizer):
            self.standby = self._whispers[settings.asr_fallback_model]

    async def answer(self, task: Task[AsrOptions], control: Control) -> Answer:
        recognizer = await self._recognizer(task.options)
        return await self._speech.transcribe(task.content, task.options, control, recognizer)

    async def close(self) -> None:
        for whisper in self._whispers.values():
            if loaded := whisper.drop():
                await asyncio.to_thread(loaded.close)
        await asyncio.to_thread(self._speech.close)

    async def _recognizer(self, options: AsrOptions) -> Recognizer:
        own, settings = self._speech.recognizer, self._host.settings
        if options.task == "translate" and not own.translates:
            translator = await self._whispers[settings.translation_model].get()
            if not translator.translates:
                raise Unsupported("WORKER_TRANSLATION_MODEL names a model that cannot translate")
            return translator
        if isinstance(own, ParakeetRecognizer) and not suits_parakeet(options):
            return await self._whispers[settings.asr_fallback_model].get()
        return own

    def _first_engine(self, name: str, *others: str) -> SpeechEngine:
        host, settings = self._host, self._host.settings
        get_whisper = self._whispers[settings.asr_fallback_model].get
        try:
            model = _model(name, host)
            return SpeechEngine(
                model, host.device, settings.threads, settings.max_audio_s, get_whisper
            )
        except SetupError as error:
            if not others:
                raise
            log.warning("%s. Trying %s", error.message, others[0])
        return self._first_engine(*others)

    def _deferred(self, name: str) -> Deferred[WhisperRecognizer]:
        host = self._host

        def load(report: Report) -> WhisperRecognizer:
            model = _model(name, replace(host, report=report))
            if is_parakeet(model.folder):
                raise SetupError(f"{name} is named where a Whisper model is needed")
            return load_whisper(model, host.device, host.settings.threads, self._speech.pool)

        return Deferred(name, load, host.settings.caller_awaits_models)
