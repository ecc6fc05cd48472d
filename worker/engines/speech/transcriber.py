"""ASR_ENGINE in the worker."""

import asyncio
from dataclasses import replace

from contract.errors import Unsupported
from contract.modules.asr_engine import AsrOptions
from worker.engines.base import Answer, Control, Engine, Host, Task
from worker.engines.loading import Lazy
from worker.engines.speech.engine import SpeechEngine
from worker.models.store import Model, converted_model


def _load(name: str, host: Host) -> tuple[Model, SpeechEngine]:
    model = converted_model("speech", name, host.device, host.report)
    host.report(f"Loading {name}")
    return model, SpeechEngine(model, host.device, host.settings.threads, host.settings.max_audio_s)


class Transcriber(Engine[AsrOptions]):
    def __init__(self, host: Host) -> None:
        settings, self.device = host.settings, host.device
        self.model, self._speech = _load(settings.speech_model(host.device), host)
        self.capacity = self._speech.capacity
        name = settings.translation_model
        self._translation = Lazy(name, lambda report: _load(name, replace(host, report=report)))

    async def answer(self, task: Task[AsrOptions], control: Control) -> Answer:
        engine = self._speech
        if task.options.task == "translate" and not engine.translates:
            _, engine = await self._translation.get()
            if not engine.translates:
                raise Unsupported("WORKER_TRANSLATION_MODEL names a model that cannot translate")
        return await engine.transcribe(task.content, task.options, control)

    async def close(self) -> None:
        await asyncio.to_thread(self._speech.close)
        if translation := self._translation.drop():
            await asyncio.to_thread(translation[1].close)
