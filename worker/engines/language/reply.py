"""Writing one reply: prose or JSON, then any tool calls."""

import uuid
from collections.abc import Callable, Iterator

from contract.modules.chat import (
    CallDelta,
    ChatOptions,
    Completion,
    Delta,
    FinishReason,
    Tool,
    completion_of,
)
from worker.engines.language.generation import Generation, OutOfTokens
from worker.engines.language.grammars import Grammar, call_grammar, read_call, schema_grammar
from worker.engines.language.text import Text
from worker.engines.language.vocabulary import CLOSE_CALL, OPEN_CALL, Vocabulary


def callable_tools(options: ChatOptions) -> list[Tool]:
    choice, tools = options.tool_choice, options.tools or []
    if isinstance(choice, Tool):
        return [tool for tool in tools if tool.function.name == choice.function.name]
    return [] if choice == "none" else tools


def must_call(options: ChatOptions) -> bool:
    return options.tool_choice == "required" or isinstance(options.tool_choice, Tool)


class Reply:
    def __init__(
        self,
        generation: Generation,
        vocabulary: Vocabulary,
        options: ChatOptions,
        knows_tools: bool,
        emit: Callable[[Delta], object],
    ) -> None:
        self._generation = generation
        self._vocabulary = vocabulary
        self._options = options
        self._knows_tools = knows_tools
        self._emit = emit
        self._deltas: list[Delta] = []
        schema, tools = options.response_schema, callable_tools(options)
        self._schema = None if schema is None else schema_grammar(vocabulary, schema)
        self._calls = call_grammar(vocabulary, tools) if tools else None
        self._opening = vocabulary.only(vocabulary.encode(OPEN_CALL) if tools else [])
        # A stop string would leave JSON broken.
        self._text = Text([] if self._schema else options.stop or [])

    def write(self) -> Completion:
        reason: FinishReason = "stop"
        try:
            is_calling = must_call(self._options) or self._write_text()
            self._say(self._text.rest())
            if is_calling and self._calls:
                self._write_calls(self._calls)
                reason = "tool_calls"
        except OutOfTokens:
            self._say(self._text.rest())
            reason = "length"
        return completion_of(self._deltas, reason)

    def _write_text(self) -> bool:
        """True if the model turns to a tool."""
        generation, vocabulary = self._generation, self._vocabulary
        allowed = vocabulary.prose | self._opening
        if self._schema:
            if self._calls and generation.choose(allowed) == vocabulary.open_call:
                return True
            for piece in self._follow(self._schema):
                self._say(self._text.add(piece))
            return False
        while not self._text.is_stopped:
            token = generation.choose(allowed)
            if token == vocabulary.open_call:
                return True
            generation.add(token)
            if token in vocabulary.ends:
                break
            self._say(self._text.add(vocabulary.bytes_of(token)))
        return False

    def _write_calls(self, grammar: Grammar) -> None:
        """A call goes out only when it is whole, so that no one runs half of one."""
        generation, vocabulary = self._generation, self._vocabulary
        is_single = (
            self._options.parallel_tool_calls is False
            or isinstance(self._options.tool_choice, Tool)
            or not self._knows_tools
        )
        after_call = self._opening | vocabulary.only(vocabulary.ends + vocabulary.encode("\n")[-1:])
        index = 0
        while True:
            if self._knows_tools:
                generation.add(*vocabulary.encode("\n" * (index > 0) + f"{OPEN_CALL}\n"))
            call = read_call(b"".join(self._follow(grammar)).decode())
            identity = f"call_{uuid.uuid4().hex[:24]}"
            self._send(Delta(tool_calls=[CallDelta(index=index, id=identity, **call.model_dump())]))
            if is_single:
                return
            generation.add(*vocabulary.encode(CLOSE_CALL))
            if generation.choose(after_call) in vocabulary.ends:
                return
            grammar.restart()
            index += 1

    def _follow(self, grammar: Grammar) -> Iterator[bytes]:
        while not grammar.is_complete:
            for token in grammar.forced() or [self._generation.choose(grammar.allowed())]:
                self._generation.add(token)
                if token in self._vocabulary.ends:
                    return
                grammar.accept(token)
                yield self._vocabulary.bytes_of(token)

    def _say(self, text: str) -> None:
        if text:
            self._send(Delta(text=text))

    def _send(self, delta: Delta) -> None:
        self._deltas.append(delta)
        self._emit(delta)
