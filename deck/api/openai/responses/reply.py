"""A response and its items, as OpenAI's clients read them."""

from typing import Literal

from contract.base import Record
from deck.requests import Json

Status = Literal["in_progress", "completed", "incomplete"]


class OutputText(Record):
    type: Literal["output_text"] = "output_text"
    text: str
    annotations: list[Json] = []


class OutputMessage(Record):
    type: Literal["message"] = "message"
    id: str
    status: Status
    role: Literal["assistant"] = "assistant"
    content: list[OutputText]


class OutputCall(Record):
    type: Literal["function_call"] = "function_call"
    id: str
    status: Status
    call_id: str
    name: str
    arguments: str


class ResponseUsage(Record):
    """Clients demand the details. DECK does not tell cached or reasoning tokens apart."""

    input_tokens: int
    output_tokens: int
    total_tokens: int
    input_tokens_details: dict[str, int] = {"cached_tokens": 0, "cache_write_tokens": 0}
    output_tokens_details: dict[str, int] = {"reasoning_tokens": 0}


class OpenAiResponse(Record):
    id: str
    object: Literal["response"] = "response"
    created_at: int
    model: str | None
    status: Status | Literal["failed"]
    error: dict[str, str] | None = None
    incomplete_details: dict[str, str] | None = None
    output: list[OutputMessage | OutputCall] = []
    usage: ResponseUsage | None = None
    store: Literal[False] = False
    # The rest repeats the request.
    instructions: str | None = None
    max_output_tokens: int | None = None
    temperature: float | None = None
    top_p: float | None = None
    text: Json = {"format": {"type": "text"}}
    tools: list[Json] = []
    tool_choice: str | Json = "auto"
    parallel_tool_calls: bool = True
