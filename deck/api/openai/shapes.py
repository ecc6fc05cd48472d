"""The parts of OpenAI's replies that DECK gives, for the OpenAPI document."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict

from contract.modules.chat import FinishReason, ToolCall
from contract.modules.images import PictureFormat


class OpenAiError(TypedDict):
    message: str
    type: str
    param: None
    code: str


class OpenAiErrors(TypedDict):
    error: OpenAiError


class OpenAiModel(TypedDict):
    id: str
    object: Literal["model"]
    created: int
    owned_by: str


class OpenAiModels(TypedDict):
    object: Literal["list"]
    data: list[OpenAiModel]


class OpenAiUsage(TypedDict):
    prompt_tokens: int | None
    completion_tokens: NotRequired[int]
    total_tokens: int | None


class OpenAiEmbedding(TypedDict):
    object: Literal["embedding"]
    index: int
    embedding: list[float] | str


class OpenAiEmbeddings(TypedDict):
    object: Literal["list"]
    model: str
    data: list[OpenAiEmbedding]
    usage: OpenAiUsage


class OpenAiWord(TypedDict):
    word: str
    start: float
    end: float


class OpenAiSegment(TypedDict):
    id: int
    seek: int
    start: float
    end: float
    text: str
    tokens: list[int]
    temperature: float
    avg_logprob: float | None
    compression_ratio: float
    no_speech_prob: float | None


class OpenAiTranscript(TypedDict):
    """The optional fields come with `verbose_json`."""

    text: str
    model: str | None
    task: NotRequired[Literal["transcribe", "translate"]]
    language: NotRequired[str]
    duration: NotRequired[float]
    segments: NotRequired[list[OpenAiSegment]]
    words: NotRequired[list[OpenAiWord]]


class OpenAiMessage(TypedDict):
    role: Literal["assistant"]
    content: str | None
    tool_calls: NotRequired[list[ToolCall]]


class OpenAiChoice(TypedDict):
    index: int
    message: OpenAiMessage
    finish_reason: FinishReason | None


class OpenAiCompletion(TypedDict):
    id: str
    object: Literal["chat.completion"]
    created: int
    model: str | None
    choices: list[OpenAiChoice]
    usage: OpenAiUsage | None


class OpenAiImage(TypedDict):
    b64_json: NotRequired[str]
    url: NotRequired[str]
    seed: int | None


class OpenAiImages(TypedDict):
    created: int
    data: list[OpenAiImage]
    output_format: PictureFormat
    size: str
