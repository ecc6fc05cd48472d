"""Which tokens keep an answer within a JSON Schema, or a call within its tool's."""

import json
from typing import Any

import numpy as np
from llguidance import LLMatcher

from contract.errors import Unsupported
from contract.modules.chat import FunctionCall, Tool
from worker.engines.language.vocabulary import Allowed, Vocabulary

_STYLE = {
    # Left free to add white space, a small model may add nothing else.
    "whitespace_flexible": False,
    "item_separator": ", ",
    "key_separator": ": ",
    # A keyword that no grammar can hold is left to DECK, which checks the finished answer.
    "lenient": True,
    "coerce_one_of": True,
    # Otherwise a model that begins to write ñ as \u00f1 can only end it as a control character.
    "json_allow_general_unicode_escapes": True,
}
_NO_ARGUMENTS = {"additionalProperties": False}
# One token may hold a closing brace and a newline. Denied it, a model goes on adding properties.
_LINE_END = r'"\n"'
_BEFORE_NAME, _AFTER_NAME = '{"name": "', '", "arguments": '


def call_text(call: FunctionCall) -> str:
    return f"{_BEFORE_NAME}{call.name}{_AFTER_NAME}{call.arguments}}}"


def read_call(text: str) -> FunctionCall:
    name, _, arguments = text.removeprefix(_BEFORE_NAME).partition(_AFTER_NAME)
    return FunctionCall(name=name, arguments=arguments.removesuffix("}\n"))


class Grammar:
    def __init__(self, vocabulary: Vocabulary, rule: str, subject: str) -> None:
        self._matcher = LLMatcher(vocabulary.for_grammars, f"start: {rule}", log_level=0)
        self._vocabulary = vocabulary
        self._subject = subject
        self._check()

    @property
    def is_complete(self) -> bool:
        return self._matcher.is_stopped()

    def allowed(self) -> Allowed:
        allowed = np.frombuffer(self._matcher.compute_logit_bias(), np.uint8).astype(np.bool_)
        self._check()
        return allowed

    def forced(self) -> list[int]:
        """The tokens that must come next, such as a key's, which need no model."""
        tokens = self._matcher.compute_ff_tokens()
        return [part for token in tokens for part in self._vocabulary.as_text(token)]

    def accept(self, token: int) -> None:
        self._matcher.consume_token(token)
        self._check()

    def restart(self) -> None:
        self._matcher.reset()

    def _check(self) -> None:
        if self._matcher.is_error():  # The library's own message quotes the schema and the answer.
            raise Unsupported(
                f"The local model cannot be held to {self._subject}: it is invalid, nothing can "
                "fit it, a pattern in it looks ahead or behind, or it is too complex"
            )


def schema_grammar(vocabulary: Vocabulary, schema: dict[str, Any]) -> Grammar:
    return Grammar(vocabulary, f"{_json_rule(schema)} {_LINE_END}?", "this JSON Schema")


def call_grammar(vocabulary: Vocabulary, tools: list[Tool]) -> Grammar:
    rules = []
    for function in (tool.function for tool in tools):
        opening = json.dumps(f"{_BEFORE_NAME}{function.name}{_AFTER_NAME}")
        schema = (function.parameters or _NO_ARGUMENTS) | {"type": "object"}
        rules.append(f'{opening} {_json_rule(schema)} "}}" {_LINE_END}')
    return Grammar(vocabulary, " | ".join(rules), "a tool's schema")


def _json_rule(schema: dict[str, Any]) -> str:
    return f"%json {json.dumps(schema | {'x-guidance': _STYLE})}"
