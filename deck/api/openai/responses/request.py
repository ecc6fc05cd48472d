"""A request of the Responses API, and its meaning as CHAT's messages and options."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field

from contract.modules.chat import ReasoningEffort
from deck.api.openai.turn import JsonSchema
from deck.requests import Json


def _needs_state(value: object) -> None:
    if value:
        raise ValueError("DECK keeps no conversations: leave this out, and send the whole `input`")


Stateful = Annotated[Any, AfterValidator(_needs_state), Field(description="Refused if set.")]


class InputText(BaseModel):
    type: Literal["input_text", "output_text"]
    text: str

    def part(self) -> Json:
        return {"type": "text", "text": self.text}


class InputImage(BaseModel):
    type: Literal["input_image"]
    image_url: str
    detail: str | None = None

    def part(self) -> Json:
        return {"type": "image_url", "image_url": {"url": self.image_url, "detail": self.detail}}


def _as_parts(content: object) -> object:
    return [{"type": "input_text", "text": content}] if isinstance(content, str) else content


_Parts = list[Annotated[InputText | InputImage, Field(discriminator="type")]]
Content = Annotated[_Parts, BeforeValidator(_as_parts, json_schema_input_type=str | _Parts)]


class InputMessage(BaseModel):
    type: Literal["message"] = "message"
    role: Literal["system", "developer", "user", "assistant"]
    content: Content


class InputCall(BaseModel):
    type: Literal["function_call"]
    call_id: str
    name: str
    arguments: str


class InputCallOutput(BaseModel):
    type: Literal["function_call_output"]
    call_id: str
    output: Content


class InputReasoning(BaseModel):
    """From a conversation that began at OpenAI. It means nothing to another model."""

    type: Literal["reasoning"]


class ItemReference(BaseModel):
    type: Literal["item_reference"]
    id: str


Item = InputMessage | InputCall | InputCallOutput | InputReasoning | ItemReference


def _as_items(given: object) -> object:
    if isinstance(given, str):
        given = [{"role": "user", "content": given}]
    if not isinstance(given, list):
        return given
    return [{"type": "message"} | item if isinstance(item, dict) else item for item in given]


class FunctionChoice(BaseModel):
    type: Literal["function"]
    name: str


class FunctionTool(FunctionChoice):
    description: str | None = None
    parameters: Json | None = None
    strict: bool | None = None


class TextFormat(JsonSchema):
    type: Literal["text", "json_object", "json_schema"] = "text"
    name: str | None = None


class TextOptions(BaseModel):
    format: TextFormat | None = None


class Reasoning(BaseModel):
    effort: ReasoningEffort | None = None


class ResponsesRequest(BaseModel):
    """Fields that change no answer, such as `store` and `metadata`, are ignored."""

    input: Annotated[
        list[Annotated[Item, Field(discriminator="type")]],
        BeforeValidator(_as_items, json_schema_input_type=str | list[Item]),
    ]
    model: str | None = None
    instructions: str | None = None
    stream: bool | None = None
    max_output_tokens: int | None = None
    temperature: float | None = None
    top_p: float | None = None
    tools: list[FunctionTool] | None = None
    tool_choice: Literal["none", "auto", "required"] | FunctionChoice | None = None
    parallel_tool_calls: bool | None = None
    text: TextOptions | None = None
    reasoning: Reasoning | None = None
    prompt_cache_key: str | None = None
    context: Json | None = None
    top_logprobs: Literal[0] | None = None
    previous_response_id: Stateful = None
    conversation: Stateful = None
    prompt: Stateful = None
    background: Stateful = None

    def options(self) -> Json:
        same = {"model", "temperature", "top_p", "parallel_tool_calls", "prompt_cache_key"}
        choice = self.tool_choice
        options = self.model_dump(include=same) | {
            "max_tokens": self.max_output_tokens,
            "reasoning_effort": self.reasoning and self.reasoning.effort,
            "tools": [_nested(tool) for tool in self.tools or []],
            "tool_choice": _nested(choice) if isinstance(choice, FunctionChoice) else choice,
        }
        if self.text and self.text.format and self.text.format.type != "text":
            options |= self.text.format.options()
        return {name: value for name, value in options.items() if value not in (None, [])}

    def messages(self, earlier: dict[str, InputMessage | InputCall]) -> list[Json]:
        """`earlier` has what each item reference stands for, by its id."""
        messages: list[Json] = []
        if self.instructions:
            messages.append({"role": "system", "content": self.instructions})
        for given in self.input:
            item = earlier[given.id] if isinstance(given, ItemReference) else given
            if isinstance(item, InputMessage) and item.role == "assistant":
                _answer(messages)["content"] += _parts(item.content)
            elif isinstance(item, InputMessage):
                messages.append({"role": item.role, "content": _parts(item.content)})
            elif isinstance(item, InputCall):
                function = {"name": item.name, "arguments": item.arguments}
                _answer(messages)["tool_calls"] += [{"id": item.call_id, "function": function}]
            elif isinstance(item, InputCallOutput):
                result = {"tool_call_id": item.call_id, "content": _parts(item.output)}
                messages.append({"role": "tool"} | result)
        return messages


def _answer(messages: list[Json]) -> Json:
    """One turn's text and calls are one message, since their results must directly follow it."""
    if not messages or messages[-1]["role"] != "assistant":
        messages.append({"role": "assistant", "content": [], "tool_calls": []})
    return messages[-1]


def _parts(content: Content) -> list[Json]:
    return [each.part() for each in content]


def _nested(tool: FunctionChoice) -> Json:
    return {"type": "function", "function": tool.model_dump(exclude={"type"}, exclude_none=True)}
