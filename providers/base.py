"""What Alfred hands to a transport, and what it gets back."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, Self
from uuid import UUID

import orjson

from contract.base import Block, Notice, Tier
from contract.errors import PolicyRefusal
from contract.load import Load
from contract.modules.asr_engine import ASR, AsrOptions
from contract.modules.base import Module
from contract.modules.chat import CHAT, IMAGE_TOKENS, ChatOptions, Delta, Message, completion_of
from contract.modules.embeddings import EMBEDDINGS, EmbeddingOptions
from contract.payload import read_text
from contract.request import PayloadType

Protocol = Literal["local", "runpod", "runpod-faster-whisper", "openai", "litellm", "deck"]
Report = Callable[[str], None]
Mask = Callable[[Any], Any]
"""Gives a text, or any JSON value, with its personal identifiers masked."""


@dataclass(frozen=True)
class Target:
    """One place that can run one module."""

    name: str
    tier: Tier
    protocol: Protocol
    provider: str
    """As reported in `provider_used`: a provider, an endpoint's name, or runpod at RunPod."""
    instance: str
    """Its entry in a fallback chain, such as ASR_GROQ."""
    url: str | None = None
    """An endpoint's address, or a provider's `api_base` where the owner set one."""
    model: str | None = None
    """None where the endpoint chooses its own."""
    key: str | None = field(default=None, repr=False)
    tls_bundle: Path | None = None
    """DECK's own certificates, for an endpoint that is reached over mTLS."""
    usd_per_hour: float | None = None
    """A self-hosted endpoint's price, or a provider's for an hour of audio."""
    usd_per_million_tokens: float | None = None
    usd_per_million_chat_tokens: tuple[float, float] | None = None
    """The prices of input tokens and of output tokens."""
    usd_per_image: float | None = None
    usd_per_million_characters: float | None = None
    idle_timeout_s: float = 0
    """How long an endpoint's worker is still paid for after its last job."""
    region: str | None = None
    api_version: str | None = None
    voice: str | None = None


class Job(ABC):
    """The work of one call."""

    trace_id: UUID
    module: Module
    options: Block

    @property
    @abstractmethod
    def size(self) -> float:
        """The job's size, which sets its timeout.

        A provider gets 30 + size seconds, and a self-hosted target 60 + 10 * size.
        """

    @abstractmethod
    def payload(self) -> tuple[PayloadType, bytes]: ...

    @abstractmethod
    def masked(self, mask: Mask) -> Self:
        """The job as it may leave under `pii_filter`."""

    def delivered(self) -> Block | None:
        """The part already streamed to the caller, if any.

        Once there is one, DECK cannot fall back.
        """
        return None


@dataclass(frozen=True)
class ModuleJob(Job):
    """For any module whose content goes to a target as it is."""

    trace_id: UUID
    module: Module
    type: PayloadType
    content: bytes = field(repr=False)
    options: Block = field(repr=False)
    weight: float = 1

    @property
    def size(self) -> float:
        return self.weight

    def payload(self) -> tuple[PayloadType, bytes]:
        return self.type, self.content

    def masked(self, mask: Mask) -> Self:
        return replace(self, content=mask(read_text(self.content)).encode())


@dataclass(frozen=True)
class SpeechJob(Job):
    trace_id: UUID
    flac: bytes = field(repr=False)
    """16 kHz mono, a few minutes at most."""
    seconds: float
    options: AsrOptions = field(repr=False)
    module = ASR

    @property
    def size(self) -> float:
        return self.seconds

    def payload(self) -> tuple[PayloadType, bytes]:
        return "audio", self.flac

    def masked(self, mask: Mask) -> Self:
        raise PolicyRefusal("Audio cannot be masked")


@dataclass(frozen=True)
class VoicesJob(SpeechJob):
    """Asks DECK's worker who speaks when. Its options have a `voice_key`."""


@dataclass(frozen=True)
class EmbeddingJob(Job):
    trace_id: UUID
    texts: list[str] = field(repr=False)
    options: EmbeddingOptions
    module = EMBEDDINGS

    @property
    def size(self) -> float:
        return sum(map(len, self.texts)) / 2000

    def payload(self) -> tuple[PayloadType, bytes]:
        return "structured", orjson.dumps(self.texts)

    def masked(self, mask: Mask) -> Self:
        return replace(self, texts=mask(self.texts))


@dataclass(frozen=True)
class ChatJob(Job):
    trace_id: UUID
    messages: list[Message] = field(repr=False)
    options: ChatOptions = field(repr=False)
    listener: Callable[[Delta], None] | None = None
    """Called with each part of the answer. The last part may come only with the whole answer."""
    sent: list[Delta] = field(default_factory=list, repr=False)
    unmasked_schema: dict[str, Any] | None = field(default=None, repr=False)
    module = CHAT

    @property
    def size(self) -> float:
        characters = sum(len(message.text) for message in self.messages)
        characters += sum(len(tool.model_dump_json()) for tool in self.options.tools or [])
        characters += IMAGE_TOKENS * self.image_count
        # Grows with the prompt, which a CPU reads slowly, up to the most that a context window
        # holds.
        reading = characters / 2000 + min(characters, 30_000) / 200
        return reading + (self.options.max_tokens or 2000) / 20

    @property
    def image_count(self) -> int:
        return sum(len(message.images) for message in self.messages)

    def conversation(self) -> dict[str, Any]:
        return {"messages": [message.model_dump(exclude_none=True) for message in self.messages]}

    def payload(self) -> tuple[PayloadType, bytes]:
        return "structured", orjson.dumps(self.conversation())

    def masked(self, mask: Mask) -> Self:
        if self.image_count:
            raise PolicyRefusal("An image cannot be masked")
        messages = [message.model_copy(deep=True) for message in self.messages]
        for message in messages:
            message.content = mask(message.content)
            # Providers refuse a name such as [EMAIL], so a masked name cannot be sent.
            message.name = None
            for call in message.tool_calls or []:
                call.function.arguments = mask(call.function.arguments)
        options = self.options.model_copy(deep=True)
        options.stop, options.response_schema = mask(options.stop), mask(options.response_schema)
        for function in (tool.function for tool in options.tools or []):
            function.description = mask(function.description)
            function.parameters = mask(function.parameters)
        schema = self.options.response_schema
        return replace(self, messages=messages, options=options, unmasked_schema=schema)

    def emit(self, delta: Delta) -> None:
        if self.listener:
            self.sent.append(delta)
            self.listener(delta)

    def delivered(self) -> Block | None:
        return completion_of(self.sent, None) if self.sent else None


@dataclass(frozen=True)
class Timeouts:
    """How long one call may take."""

    run_s: float
    """The time for the work itself. It also runs while an endpoint gives no status."""
    cold_start_s: float = 0
    """Extra time, used only while the endpoint says that the job is in its queue."""
    total_s: float | None = None
    """The limit on both times together, from the request's deadline."""
    spare_s: float = 0
    """How much `total_s` may grow for time spent waiting behind DECK's other jobs."""


@dataclass(frozen=True)
class Answer:
    """Output that has passed its module's schema."""

    data: Block
    model_id: str
    model_version: str | None = None
    confidence: float | None = None
    tokens_input: int | None = None
    tokens_output: int | None = None
    cost_usd: float | None = None
    warnings: tuple[Notice, ...] = ()
    load: Load | None = None


class Transport(ABC):
    """Raises only BadInput and TargetFailure, whose messages hold no content and no key."""

    async def prepare(self, target: Target, module: str, report: Report) -> None:  # noqa: B027
        """Load what the target needs, such as a model.

        No timeout counts this time, and later calls return at once.
        """

    async def prepare_for_live(self, target: Target, module: str, report: Report) -> None:
        """Also load what only some jobs need, since live speech cannot wait for it then."""
        await self.prepare(target, module, report)

    def estimate_usd(self, target: Target, job: Job) -> float | None:
        """The most that `call` should cost, or None if that is unknown. Follows `prepare`."""
        return None

    @abstractmethod
    async def call(self, target: Target, job: Job, timeouts: Timeouts) -> Answer:
        """Submit the job exactly once. On timeout or cancellation, cancel the remote work."""

    async def close(self) -> None:  # noqa: B027
        """Release connections and processes."""
