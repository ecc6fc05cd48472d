"""A language model's answer, from whichever target: gathering it and checking it."""

import re

import orjson

from contract.errors import InvalidOutput
from contract.json_schema import broken_keyword
from contract.modules.chat import Completion, Delta, Tool, merged
from providers.base import ChatJob, Target
from providers.replies import invalid

_FENCED = re.compile(r"```(?:json)?(.*)```", re.DOTALL)
_NUL_ESCAPE = re.compile(r"(\\\\)|\\u0000")
_TOOL_NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")


class PartialAnswer:
    """One attempt's answer so far. Nothing is passed on before its first real content."""

    def __init__(self, target: Target, job: ChatJob) -> None:
        self.deltas: list[Delta] = []
        self._target = target
        self._job = job
        self._places: dict[int, int] = {}

    def add(self, delta: Delta) -> None:
        for call in delta.tool_calls:
            if call.index not in self._places and not _TOOL_NAME.fullmatch(call.name):
                raise invalid(self._target, "a tool call has no usable name")
            # Tool calls are renumbered from 0, because Anthropic's indexes count text blocks too.
            call.index = self._places.setdefault(call.index, len(self._places))
        if not (delta.text or delta.tool_calls):
            return
        self.deltas.append(delta)
        if self._job.sent:
            self._job.emit(delta)
        elif delta.text.strip() or delta.tool_calls:
            self._job.emit(merged(self.deltas))


def check_completion(target: Target, job: ChatJob, completion: Completion) -> Completion:
    """The completion, with `parsed` filled in."""
    options, calls = job.options, completion.tool_calls
    if completion.finish_reason is None:
        raise invalid(target, "it broke off before its end")
    if not completion.text.startswith(merged(job.sent).text):
        raise invalid(target, "it differs from what was streamed")
    if completion.finish_reason == "stop" and calls:
        completion.finish_reason = "tool_calls"
    if completion.finish_reason in ("stop", "tool_calls"):
        if not (calls or completion.text.strip()):
            raise invalid(target, "it is empty")
        if not calls and (options.tool_choice == "required" or type(options.tool_choice) is Tool):
            raise invalid(target, "it calls no tool, although tool_choice demands one")
        for call in calls:
            if call.function.name not in (tool.function.name for tool in options.tools or []):
                raise invalid(target, "it calls a tool that was not offered")
            call.function.arguments = call.function.arguments or "{}"
            _json(target, call.function.arguments, completion)
    schema = job.unmasked_schema or options.response_schema
    completion.parsed = None
    if schema is not None and not calls:
        if fenced := _FENCED.fullmatch(completion.text.strip()):
            completion.text = fenced[1].strip()
        # Parsing would turn it into the character that `Clean` has taken out of the text.
        completion.text = _NUL_ESCAPE.sub(r"\1", completion.text)
        completion.parsed = _json(target, completion.text, completion)
        if keyword := broken_keyword(schema, completion.parsed):
            raise SchemaMismatch(
                f"The answer of {target.name} fails `{keyword}` in response_schema"
            )
    return completion


class SchemaMismatch(InvalidOutput):
    """The answer is not what this caller asked for, which says nothing of the target's health."""


def _json(target: Target, text: str, completion: Completion) -> object:
    try:
        return orjson.loads(text)
    except ValueError:
        cause = "; max_tokens cut it short" if completion.finish_reason == "length" else ""
        raise SchemaMismatch(f"The answer of {target.name} is not JSON{cause}") from None
