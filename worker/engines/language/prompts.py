"""A conversation as tokens, through the model's own template."""

import json
import sys
from typing import Any

from transformers.utils import is_torch_available
from transformers.utils.chat_template_utils import render_jinja_template

from contract.errors import Unsupported
from contract.modules.chat import Message, Tool
from worker.engines.language.grammars import call_text
from worker.engines.language.recipe import Recipe
from worker.engines.language.vocabulary import CLOSE_CALL, OPEN_CALL, Vocabulary

# transformers looks for torch once. An engine that brings torch later must import it afresh.
if not is_torch_available():
    for name in [name for name in list(sys.modules) if name.partition(".")[0] == "transformers"]:
        del sys.modules[name]

Turn = dict[str, str]

_PROBE = "probe-4711"
_ASK_FOR_CALL = 'Call one of these functions, as {"name": ..., "arguments": {...}}:'


class Prompter:
    def __init__(self, recipe: Recipe, vocabulary: Vocabulary, context_tokens: int) -> None:
        self._recipe = recipe
        self._vocabulary = vocabulary
        self._context_tokens = context_tokens
        hello = {"role": "user", "content": "Hello"}
        self._takes_system = self._shows([_PROBE], [{"role": "system", "content": _PROBE}, hello])
        function = {"name": _PROBE, "description": "", "parameters": {"properties": {}}}
        self.knows_tools = vocabulary.open_call is not None and self._shows(
            [_PROBE, OPEN_CALL, '"arguments"'],
            [hello],
            [{"type": "function", "function": function}],
        )
        """Whether the model was taught to write calls as JSON between `<tool_call>` tags."""

    def tokens(self, messages: list[Message], tools: list[Tool]) -> list[int]:
        if any(each.images for each in messages):
            raise Unsupported("This worker's model sees no images")
        described = [tool.function.model_dump(exclude_none=True) for tool in tools]
        size = len(_json(described)) + sum(len(each.model_dump_json()) for each in messages)
        if size > self._context_tokens * max(self._vocabulary.longest_token, 256):
            raise self._too_long("far more")
        if tools and not self.knows_tools:
            note = "\n".join([_ASK_FOR_CALL, *map(_json, described)])
            messages, described = [*messages, Message(role="system", content=note)], []
        offered = [{"type": "function", "function": function} for function in described]
        text = self._render(self._turns(messages), self._vocabulary.guarded(offered) or None)
        tokens = self._vocabulary.encode(text)
        if len(tokens) >= self._context_tokens:
            raise self._too_long(str(len(tokens)))
        return tokens

    def _too_long(self, count: str) -> Unsupported:
        can_grow = self._context_tokens < self._recipe.context_tokens
        return Unsupported(
            f"The model's context window holds {self._context_tokens} tokens, the answer included, "
            f"and the prompt has {count}. Shorten it{' or raise WORKER_CHAT_CONTEXT' * can_grow}."
        )

    def _turns(self, messages: list[Message]) -> list[Turn]:
        """Some templates silently drop a later system message, or the calls in a reply."""
        system = "\n\n".join(self._text(each) for each in messages if each.role == "system")
        turns = [
            {
                "role": "user" if each.role == "tool" and not self.knows_tools else each.role,
                "content": self._text(each),
            }
            for each in messages
            if each.role != "system"
        ]
        if not system:
            return turns
        if self._takes_system:
            return [{"role": "system", "content": system}, *turns]
        if turns and turns[0]["role"] == "user":
            system += "\n\n" + turns.pop(0)["content"]
        return [{"role": "user", "content": system}, *turns]

    def _text(self, message: Message) -> str:
        guarded = self._vocabulary.guarded
        parts = [guarded(message.text)] if message.text else []
        for call in (message.tool_calls or []) if message.role == "assistant" else []:
            parts.append(f"{OPEN_CALL}\n{guarded(call_text(call.function))}\n{CLOSE_CALL}")
        return "\n".join(parts)

    def _render(self, turns: list[Turn], tools: list[Any] | None) -> str:
        try:
            rendered, _ = render_jinja_template(
                [turns],
                tools,
                chat_template=self._recipe.template,
                add_generation_prompt=True,
                enable_thinking=False,
                **self._recipe.named_tokens,
            )
        except Exception:  # noqa: BLE001 - a template raises what it likes, and may quote the content
            raise Unsupported(
                "The model's chat template refuses this conversation. Some need the user and "
                "the assistant to take turns."
            ) from None
        return str(rendered[0])

    def _shows(self, signs: list[str], turns: list[Turn], tools: list[Any] | None = None) -> bool:
        try:
            text = self._render(turns, tools)
        except Unsupported:
            return False
        return all(sign in text for sign in signs)


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
