"""CHAT: a language model's next message. Messages and tools have OpenAI's shape."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, model_validator
from pydantic.json_schema import SkipJsonSchema

from contract.base import Block, Count, Fraction, OmittedIfNone, Positive, validate
from contract.boundary import Clean
from contract.errors import BadInput
from contract.json_schema import JsonSchema
from contract.modules.base import Module, m_contract
from contract.payload import read_json, read_text
from contract.providers import fallbacks
from contract.request import PayloadType
from contract.runtime.extras import Extra

ANY_MODEL = "auto"
NO_MODEL = "none"
"""In place of a worker's model: it has none, and is not to fetch the default."""
AUTO_METHOD = "`auto` takes a provider's model only where the request puts providers first."
"""Describes the option `method`, in each module that may do without a language model."""
IMAGE_SIDE = 2048
"""A larger image is scaled down before a model sees it, as providers would do themselves."""
IMAGE_TOKENS = (IMAGE_SIDE // 16) ** 2
"""What one image is taken to cost at most. Models' smallest patches are 16 pixels wide."""

ToolName = Annotated[str, Field(pattern=r"^[a-zA-Z0-9_-]{1,64}$")]
Penalty = Annotated[float, Field(ge=-2, le=2)]
ReasoningEffort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
FinishReason = Literal["stop", "length", "tool_calls", "content_filter"]


class _Echoed(Block):
    """Clients send a reply back as they got it, with fields that mean nothing in a request."""

    model_config = ConfigDict(extra="ignore")


class FunctionCall(_Echoed):
    name: ToolName
    arguments: Clean = Field(description="JSON, as text.")


class ToolCall(_Echoed):
    id: Clean
    type: Literal["function"] = "function"
    function: FunctionCall


class TextPart(_Echoed):
    type: Literal["text"] = "text"
    text: str


class ImageUrl(_Echoed):
    url: str = Field(description="A `data:` URL in base64, or one on `security.url_hosts`.")
    detail: Literal["auto", "low", "high", "original"] | None = None


class ImagePart(_Echoed):
    type: Literal["image_url"] = "image_url"
    image_url: Annotated[
        ImageUrl, BeforeValidator(lambda given: {"url": given} if isinstance(given, str) else given)
    ]


def _joined_parts(content: object) -> object:
    """Text alone becomes one string, which every server takes."""
    if not isinstance(content, list) or not all(isinstance(part, dict) for part in content):
        return content
    if all(isinstance(part.get("text"), str) for part in content):
        return "\n".join(part["text"] for part in content)
    if any(part.get("type") not in ("text", "image_url") for part in content):
        raise ValueError("only text and images are taken; read a document with OCR_CORE first")
    return content


class Message(_Echoed):
    role: Annotated[
        Literal["system", "user", "assistant", "tool"],
        BeforeValidator(lambda role: "system" if role == "developer" else role),
    ]
    content: Annotated[
        str | list[Annotated[TextPart | ImagePart, Field(discriminator="type")]] | None,
        BeforeValidator(_joined_parts),
    ] = None
    name: str | None = None
    tool_calls: list[ToolCall] | None = None
    tool_call_id: str | None = None

    @model_validator(mode="after")
    def _complete(self) -> Self:
        self.tool_calls = self.tool_calls or None
        if self.tool_calls:
            # Some providers refuse an empty text.
            self.content = self.content or None
        elif self.content is None:
            raise ValueError("needs content")
        if self.role == "tool" and not self.tool_call_id:
            raise ValueError("needs tool_call_id")
        if self.images and self.role != "user":
            raise ValueError("only a user's message may hold an image")
        return self

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "\n".join(part.text for part in self.content if isinstance(part, TextPart))
        return self.content or ""

    @property
    def images(self) -> list[ImageUrl]:
        parts = self.content if isinstance(self.content, list) else []
        return [part.image_url for part in parts if isinstance(part, ImagePart)]


class Conversation(Block):
    messages: list[Message] = Field(min_length=1)


class Function(Block):
    name: ToolName
    description: str | None = None
    parameters: dict[str, Any] | None = None
    strict: bool | None = None


class Tool(Block):
    type: Literal["function"] = "function"
    function: Function


class ChatOptions(Block):
    model: str | None = Field(
        default=None, max_length=200, description="One of /v1/models. Otherwise policy chooses."
    )
    use_default_model: bool = Field(
        default=True, description="False: only a model that the owner has configured may answer."
    )
    max_tokens: Positive | None = Field(default=None, description="At a provider, 4096 if unset.")
    temperature: Annotated[float, Field(ge=0, le=2)] | None = None
    top_p: Fraction | None = None
    stop: Annotated[
        list[str] | None, BeforeValidator(lambda stop: [stop] if isinstance(stop, str) else stop)
    ] = None
    seed: Annotated[int, Field(ge=-(2**63), lt=2**63)] | None = None
    frequency_penalty: Penalty | None = None
    presence_penalty: Penalty | None = None
    reasoning_effort: ReasoningEffort | None = None
    tools: list[Tool] | None = Field(default=None, max_length=128)
    tool_choice: Literal["none", "auto", "required"] | Tool | None = None
    parallel_tool_calls: bool | None = None
    response_schema: JsonSchema | None = Field(
        default=None, description="The answer is JSON that fits this JSON Schema."
    )
    strict: OmittedIfNone[bool] = Field(
        default=None, description="Ask a provider to enforce `response_schema` as it writes."
    )
    prompt_cache_key: str | None = Field(
        default=None,
        description="DECK's worker may skip the start that a prompt shares with the one before it "
        "under the same key.",
    )
    has_images: SkipJsonSchema[bool] = Field(default=False, exclude=True)
    """DECK sets it from the messages, for routing."""

    @model_validator(mode="after")
    def _chooses_among_tools(self) -> Self:
        names = [tool.function.name for tool in self.tools or []]
        if isinstance(self.tool_choice, Tool) and self.tool_choice.function.name not in names:
            raise ValueError("tool_choice names a function that is not in tools")
        if not names:
            if self.tool_choice == "required":
                raise ValueError("tool_choice is `required`, but there are no tools")
            self.tools = self.tool_choice = self.parallel_tool_calls = None
        return self


class Completion(Block):
    text: Clean
    parsed: Any = Field(default=None, description="The text as JSON, under `response_schema`.")
    tool_calls: list[ToolCall] = []
    finish_reason: FinishReason | None = Field(description="Null if a stream broke off.")


class CallDelta(Block):
    """The first one of an `index` has the id and the name."""

    index: Count
    id: Clean = ""
    name: Clean = ""
    arguments: Clean = ""


class Delta(Block):
    """What a stream adds to the answer."""

    text: Clean = ""
    tool_calls: list[CallDelta] = []


def merged(deltas: Iterable[Delta]) -> Delta:
    texts: list[str] = []
    calls: dict[int, list[CallDelta]] = {}
    for delta in deltas:
        texts.append(delta.text)
        for call in delta.tool_calls:
            calls.setdefault(call.index, []).append(call)
    whole = [
        parts[0].model_copy(update={"arguments": "".join(part.arguments for part in parts)})
        for parts in calls.values()
    ]
    return Delta(text="".join(texts), tool_calls=whole)


def completion_of(deltas: Iterable[Delta], finish_reason: FinishReason | None) -> Completion:
    whole = merged(deltas)
    calls = [
        ToolCall(id=call.id, function=FunctionCall(name=call.name, arguments=call.arguments))
        for call in whole.tool_calls
    ]
    return Completion(text=whole.text, tool_calls=calls, finish_reason=finish_reason)


def read_messages(content: bytes, kind: PayloadType) -> list[Message]:
    if kind == "text":
        return [Message(role="user", content=read_text(content))]
    messages = validate(Conversation, read_json(content), "payload.content").messages
    if not any(each.tool_calls or each.images or each.text.strip() for each in messages):
        raise BadInput("Every message is empty", code="EMPTY_INPUT")
    return messages


CHAT_EXTRA = Extra("chat", ("llguidance", "transformers"))

CHAT = Module(
    contract=m_contract(
        "CHAT",
        ["text", "structured"],
        latency_ms=3000,
        chain=["CHAT_LOCAL", *fallbacks("CHAT", prefix="CHAT")],
    ),
    options=ChatOptions,
    output=Completion,
    prefix="CHAT",
    logged_options=("model",),
    engine="worker.engines.language.engine:LanguageEngine",
    work="deck.modules.chat.work:ChatWork",
    routing="deck.modules.chat.models:ChatRouting",
    extra=CHAT_EXTRA,
    model_variable="WORKER_CHAT_MODEL",
    component="llm",
)
