"""Earlier answers that a request names by id, as Vercel's AI SDK does unless told not to.

Nothing is stored for this. A message's id is its trace's, and the ledger has the result for as
long as retention keeps it.
"""

from uuid import UUID

from contract.base import Mode, Sensitivity
from contract.errors import BadInput, NotFound
from contract.modules.chat import CHAT, Completion
from deck.alfred.handling import Handling
from deck.alfred.intake import too_large
from deck.alfred.link import check_link
from deck.config.schema import MEGABYTE
from deck.requests import Json
from deck.web.caller import Caller
from ledger.log.history import trace_steps
from ledger.store.content import Blob

MESSAGE_PREFIX = "msg_"


class EarlierAnswers:
    def __init__(self, caller: Caller) -> None:
        self._caller = caller
        self._blobs: dict[str, Blob] = {}
        self.texts: dict[str, str] = {}

    async def read(self, item_ids: list[str]) -> None:
        caller, size = self._caller, 0
        for item_id in item_ids:
            if item_id not in self._blobs:
                self._blobs[item_id] = blob = await self._find(item_id)
                check_link(Handling.of(blob))
                stored = await caller.ledger.content.read(caller.user.user_id, blob.ref)
                self.texts[item_id] = Completion.model_validate_json(stored).text
            size += self._blobs[item_id].size_bytes
            if size > (megabytes := caller.config.limits.json_mb) * MEGABYTE:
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

    async def _find(self, item_id: str) -> Blob:
        ledger, user = self._caller.ledger, self._caller.user
        try:
            trace_id = UUID(item_id.removeprefix(MESSAGE_PREFIX))
            steps = await trace_steps(ledger.database, user, trace_id)
            ends = (s for s in steps if (s.step_type, s.module_name) == ("COMPLETE", CHAT.name))
            ref = next((step.output_ref for step in ends), None)
            return await ledger.content.find(user.user_id, ref or "")
        except (ValueError, NotFound):
            raise BadInput(
                "An item_reference names no answer of yours, or one that has expired. Send the "
                "message itself; Vercel's AI SDK does so with the option `store: false`.",
                code="ITEM_NOT_FOUND",
            ) from None
