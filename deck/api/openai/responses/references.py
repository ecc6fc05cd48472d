"""Earlier answers that a request names by id, as Vercel's AI SDK does unless told not to.

Nothing is stored for this. An item's id holds its trace's, and the ledger has the result for as
long as retention keeps it.
"""

import re
from uuid import UUID

from contract.base import Mode, Sensitivity
from contract.errors import BadInput, NotFound
from contract.modules.chat import CHAT, Completion
from deck.alfred.handling import Handling
from deck.alfred.intake import too_large
from deck.alfred.link import check_link
from deck.api.openai.responses.request import InputCall, InputMessage
from deck.config.schema import MEGABYTE
from deck.requests import Json
from deck.web.caller import Caller
from ledger.log.history import trace_steps
from ledger.store.content import Blob

_ITEM_ID = re.compile(r"(?:msg|fc)_([\da-f-]{36})(?:_\d+)?")


def message_id(trace_id: str) -> str:
    return f"msg_{trace_id}"


def call_id(trace_id: str, index: int) -> str:
    return f"fc_{trace_id}_{index}"


class EarlierAnswers:
    def __init__(self, caller: Caller) -> None:
        self._caller = caller
        self._blobs: dict[str, Blob] = {}
        self.items: dict[str, InputMessage | InputCall] = {}

    async def read(self, item_ids: list[str]) -> None:
        size = 0
        for item_id in item_ids:
            trace_id = found[1] if (found := _ITEM_ID.fullmatch(item_id)) else ""
            if trace_id not in self._blobs:
                await self._read(trace_id)
            if item_id not in self.items:
                raise _not_found()
            size += self._blobs[trace_id].size_bytes
            if size > (megabytes := self._caller.config.limits.json_mb) * MEGABYTE:
                raise too_large(megabytes, "json_mb")

    def restrict(self, request: Json) -> None:
        """Work that is built on a result is handled at least as strictly as that was."""
        security = request["security"]
        for handling in map(Handling.of, self._blobs.values()):
            asked = security.get("data_sensitivity", Sensitivity.MEDIUM)
            # A level that does not exist is left for Alfred to refuse.
            if asked in list(Sensitivity):
                security["data_sensitivity"] = handling.sensitivity.at_least(Sensitivity(asked))
            if handling.pii_detected:
                security["pii_detected"] = True
            if handling.pii_filter:
                request["context"]["pii_filter"] = True
            if handling.self_hosted_only:
                request["deployment"]["mode"] = Mode.SELF_HOSTED

    async def _read(self, trace_id: str) -> None:
        self._blobs[trace_id] = blob = await self._find(trace_id)
        check_link(Handling.of(blob))
        stored = await self._caller.ledger.content.read(self._caller.user.user_id, blob.ref)
        answer = Completion.model_validate_json(stored)
        said = {"role": "assistant", "content": answer.text}
        self.items[message_id(trace_id)] = InputMessage.model_validate(said)
        for index, call in enumerate(answer.tool_calls):
            self.items[call_id(trace_id, index)] = InputCall(
                type="function_call", call_id=call.id, **call.function.model_dump()
            )

    async def _find(self, trace_id: str) -> Blob:
        ledger, user = self._caller.ledger, self._caller.user
        try:
            steps = await trace_steps(ledger.database, user, UUID(trace_id))
            ends = (s for s in steps if (s.step_type, s.module_name) == ("COMPLETE", CHAT.name))
            ref = next((step.output_ref for step in ends), None)
            return await ledger.content.find(user.user_id, ref or "")
        except (ValueError, NotFound):
            raise _not_found() from None


def _not_found() -> BadInput:
    return BadInput(
        "An item_reference names no answer of yours, or one that has expired. Send the "
        "item itself; Vercel's AI SDK does so with the option `store: false`.",
        code="ITEM_NOT_FOUND",
    )
