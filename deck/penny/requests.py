"""A live session's requests, which go through Alfred like any other."""

import asyncio
import base64
import contextlib
import io
import wave
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar
from uuid import UUID, uuid4

from contract.base import validate
from contract.errors import DeckError, TargetFailure, TargetUnavailable
from contract.modules.asr_engine import ASR, Transcript
from contract.modules.base import Module, ServiceName
from contract.modules.tts_engine import TTS
from contract.payload import sha256_of
from contract.request import Context, Dataset, SessionStart
from contract.response import Response
from deck.alfred.alfred import Alfred
from deck.alfred.link import check_link
from deck.alfred.routing.plan import Plan
from deck.alfred.run import Listener
from deck.penny.listening import SAMPLE_RATE
from deck.requests import Json, build_request
from ledger.users import User
from providers.base import Report

T = TypeVar("T")

TRIES = 3
"""For a target that broke, as a worker does when it is killed. It may be back in a moment."""

_RETRY_PAUSE_S = 0.3


def context_of(planos: Json) -> Context:
    """The fields of a request's `context` keep their meaning. All others are background."""
    known = {name: value for name, value in planos.items() if name in Context.model_fields}
    context = validate(Context, known, "planos")
    if others := {name: value for name, value in planos.items() if name not in known}:
        context.datasets.append(Dataset(codigo="planos", tipo="context", contenido=others))
    return context


class Requests:
    def __init__(
        self,
        alfred: Alfred,
        user: User,
        start: SessionStart,
        modules: Sequence[Module],
        service: ServiceName | None,
    ) -> None:
        """Raises if policy leaves one of the modules without a target."""
        self.user = user
        self.session_id: UUID | None = None
        self._alfred = alfred
        self._start = start
        self._modules = modules
        self._service = service
        self._context = context_of(start.planos)
        for module in modules:
            plan = self._plan(module)
            check_link(plan.handling)
            if not plan.candidates:
                refusal = plan.refusal(None)
                refusal.message = f"{module.name}: {refusal.message}"
                raise refusal

    async def warm(self, report: Report, *others: Plan) -> None:
        """Load the first choices' models, so that the first words do not wait for them."""
        for plan in [*map(self._plan, self._modules), *others]:
            for first in plan.candidates[:1]:
                transport = self._alfred.services.transports[first.target.protocol]
                # The request that needs it will fall back, or give the cause.
                with contextlib.suppress(TargetFailure):
                    await transport.prepare_for_live(first.target, plan.module.name, report)

    async def transcribe(self, pcm: bytes) -> tuple[Transcript, Json]:
        file = io.BytesIO()
        with wave.open(file, "wb") as wav:
            wav.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
            wav.writeframes(pcm)
        data, step = await with_retries(lambda: self._ask(ASR, file.getvalue(), self._context))
        return Transcript.model_validate(data), step

    async def _ask(
        self, module: Module, content: bytes, context: Context, listener: Listener | None = None
    ) -> tuple[Json, Json]:
        request = self._request(module, content, context)
        reply = await self._alfred.execute(
            self.user, request, listener=listener, service=self._service
        )
        if reply.error or reply.response.result is None:
            raise reply.error or DeckError(f"{module.name} gave no result")
        return reply.response.result.data, _step(module, reply.response)

    def _plan(self, module: Module) -> Plan:
        request = self._request(module, b"", self._context)
        return self._alfred.plan(self.user, request, self._service)

    def _options(self, module: Module) -> Json:
        return self._start.options.get(module.component, {}) if module.component else {}

    def _request(self, module: Module, content: bytes, context: Context) -> Json:
        payload = {
            "type": {ASR.name: "audio", TTS.name: "text"}.get(module.name, "structured"),
            "encoding": "base64" if module is ASR else "utf-8",
            "content": (base64.b64encode(content) if module is ASR else content).decode(),
            "content_hash": sha256_of(content),
            "options": self._options(module),
        }
        request = build_request(module.name, payload, key=str(uuid4()))
        request["envelope"]["parent_trace_id"] = self.session_id
        return request | {
            "context": context,
            "deployment": self._start.deployment,
            "security": self._start.security,
            # No copy is kept of a voice, or of a prompt whose memories may later be forgotten.
            "storage": {"input_location": "client_side", "output_location": "client_side"},
        }


async def with_retries(attempt: Callable[[], Awaitable[T]]) -> T:
    for tries in range(1, TRIES):
        try:
            return await attempt()
        except DeckError as error:
            if type(error) not in (TargetFailure, TargetUnavailable):
                raise
            await asyncio.sleep(_RETRY_PAUSE_S * tries)
    return await attempt()


def _step(module: Module, response: Response) -> Json:
    used = response.status.deployment_used
    return {
        "component": module.component,
        "trace_id": response.envelope.trace_id,
        "status": response.status.code,
        "deployment_used": used and used.model_dump(),
        "cost_units": response.metadata.cost_units,
        "warnings": response.warnings,
    }
