"""A conversation's requests to its three models, which go through Alfred like any other."""

import asyncio
import base64
from collections.abc import Callable

import orjson

from contract.base import Encryption, Mode
from contract.languages import language_code
from contract.modules.asr_engine import ASR, Transcript
from contract.modules.base import Module, ServiceName
from contract.modules.chat import CHAT, Completion
from contract.modules.embeddings import EMBEDDINGS
from contract.modules.tts_engine import TTS, voice_language
from contract.request import Context, Dataset, SessionStart
from deck.alfred.alfred import Alfred
from deck.alfred.handling import Handling
from deck.alfred.routing.plan import Plan
from deck.alfred.routing.targets import Candidate
from deck.penny.requests import Requests, with_retries
from deck.requests import Json, build_request
from ledger.users import User
from providers.base import Report

SERVICE: ServiceName = "penny"

_MAX_TOKENS = 1024
_OWN_WORKERS = ("local", "runpod")
# Whisper often takes a few words for some other language, which no voice would speak.
_DETECTED_LANGUAGES = ("en", "es")
_INSTRUCTION = (
    "You are PENNY, a voice assistant. Your words are read aloud, so answer in a few short, plain "
    "sentences, with no lists or markup."
)


class Stages(Requests):
    def __init__(self, alfred: Alfred, user: User, start: SessionStart) -> None:
        """Raises if policy leaves one of the three models without a target."""
        super().__init__(alfred, user, start, (ASR, CHAT, TTS), SERVICE)
        self._context.system_instruction = self._context.system_instruction or _INSTRUCTION
        self._reading_ahead: asyncio.Task[object] | None = None
        self._language = self.last_language = language_code(self._context.lang or "")
        self.follow_policy()
        self.clearance = Handling(
            sensitivity=start.security.data_sensitivity,
            self_hosted_only=start.deployment.mode is Mode.SELF_HOSTED,
        )
        """The strictest content that may enter the prompt."""

    def follow_policy(self) -> None:
        """Take on a stricter policy. A laxer one has no effect, since the history is resent."""
        handling = self._plan(CHAT).handling
        self._start.security.data_sensitivity = handling.sensitivity
        if handling.self_hosted_only:
            self._start.deployment.mode = Mode.SELF_HOSTED

    def language_after(self, heard: Transcript) -> str | None:
        is_told = heard.text and heard.language in _DETECTED_LANGUAGES
        return self._language or (heard.language if is_told else self.last_language)

    def handling(self) -> Handling:
        """How Sherpa must store what is said.

        Its own calls follow the `grace` policy, which may allow providers that PENNY's does not.
        """
        handling = self._plan(CHAT).handling
        stays = (
            handling.self_hosted_only
            or handling.pii_detected
            or handling.encryption is Encryption.E2E_STRICT
            or self._context.pii_filter
            or any(map(self._sherpa_reaches_further, (CHAT, EMBEDDINGS)))
        )
        return Handling(sensitivity=handling.sensitivity, self_hosted_only=stays)

    def _sherpa_reaches_further(self, module: Module) -> bool:
        permitted = {each.target.name for each in self._plan(module).permitted}
        usual = self._usual_plan(module).candidates
        return any(each.is_external and each.target.name not in permitted for each in usual)

    async def unless_self_hosted(self, certain: asyncio.Event, *modules: Module) -> None:
        """Wait for `certain` if a provider would run these, since it charges for dropped work."""
        if not certain.is_set():
            firsts = map(self._first_choice, modules)
            if not all(first and not first.is_external for first in firsts):
                await certain.wait()

    def _first_choice(self, module: Module) -> Candidate | None:
        plan = self._usual_plan(module) if module is EMBEDDINGS else self._plan(module)
        return next(iter(self._alfred.services.health.order(plan.candidates)), None)

    def read_ahead(self, background: list[Dataset]) -> None:
        """Once, have a free worker cache the prefix that every prompt of the session has."""
        if self._reading_ahead or not self.session_id:
            return
        first = self._first_choice(CHAT)
        if first and first.target.protocol in _OWN_WORKERS and first.target.usd_per_hour == 0:
            content = orjson.dumps({"messages": [{"role": "user", "content": "Hello"}]})
            request = self._request(CHAT, content, self._context_with(background, self._language))
            request["payload"]["options"]["max_tokens"] = 1
            only = self._start.deployment.self_hosted.model_copy(
                update={"endpoint": first.target.name}
            )
            request["deployment"] = self._start.deployment.model_copy(
                update={"mode": Mode.SELF_HOSTED, "self_hosted": only}
            )
            reading = self._alfred.execute(self.user, request, service=SERVICE)
            self._reading_ahead = asyncio.create_task(reading)

    def stop_reading_ahead(self) -> None:
        """The worker keeps what it has read so far."""
        if self._reading_ahead and not self._reading_ahead.cancelling():
            self._reading_ahead.cancel()

    def _context_with(self, background: list[Dataset], language: str | None) -> Context:
        datasets = [*self._context.datasets, *background]
        return self._context.model_copy(update={"datasets": datasets, "lang": language})

    async def warm_all(self, recalls: bool, report: Report) -> None:
        await self.warm(report, *([self._usual_plan(EMBEDDINGS)] if recalls else []))

    async def write(
        self,
        messages: list[Json],
        background: list[Dataset],
        language: str | None,
        listener: Callable[[str], None],
    ) -> tuple[Completion, Json]:
        """One try, since only the caller knows what to do with an answer that broke off."""
        self.stop_reading_ahead()
        context = self._context_with(background, language)
        content = orjson.dumps({"messages": messages})
        data, step = await self._ask(CHAT, content, context, lambda delta, _: listener(delta.text))
        return Completion.model_validate(data), step

    async def speak(self, sentence: str, language: str | None) -> tuple[bytes, Json]:
        voice = voice_language(self._start.options.get("tts", {}).get("voice") or "")
        context = self._context.model_copy(update={"lang": voice or language})
        data, step = await with_retries(lambda: self._ask(TTS, sentence.encode(), context))
        return base64.b64decode(data["audio"]), step

    def _usual_plan(self, module: Module) -> Plan:
        request = build_request(
            module.name, {"type": "structured"}, sensitivity=self.clearance.sensitivity
        )
        return self._alfred.plan(self.user, request)

    def _options(self, module: Module) -> Json:
        options = super()._options(module)
        if module is CHAT:
            key = self.session_id and str(self.session_id)
            return {"max_tokens": _MAX_TOKENS} | options | {"prompt_cache_key": key}
        return options | {"format": "pcm"} if module is TTS else options
