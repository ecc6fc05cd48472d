"""What Sherpa's routes share: reading a request, and finding the user whom it is about."""

from dataclasses import dataclass
from typing import Annotated, TypeVar

from fastapi import Depends

from contract.base import M, Sensitivity
from deck.sherpa.identity import Subject, subject_of
from deck.sherpa.inputs import UserScope
from deck.sherpa.sherpa import Sherpa
from deck.web.caller import Admitted, Caller

AUDIENCE = "deck-audience"
"""The MCP tools send this header, with the value `assistant`."""

A = TypeVar("A", bound=UserScope)


@dataclass(frozen=True)
class SherpaCaller(Caller):
    @property
    def sherpa(self) -> Sherpa:
        return self.parts.sherpa

    async def read(self, model: type[M], body_is_json: bool = True) -> M:
        """Fields come from the query, the JSON body and the path's user_id."""
        http, given = self.http, await self.json_object() if body_is_json else {}
        named = {name: value for name, value in http.path_params.items() if name == "user_id"}
        query = {name: ",".join(http.query_params.getlist(name)) for name in http.query_params}
        fields = query | given | named
        if fields.get("user_id") == "me":
            del fields["user_id"]
        return self.checked(model, fields)

    async def about(self, model: type[A], body_is_json: bool = True) -> tuple[Subject, A]:
        body = await self.read(model, body_is_json)
        withholds_high = (
            self.http.headers.get(AUDIENCE) == "assistant"
            and self.config.sherpa.mcp_ceiling != Sensitivity.HIGH
        )
        return await subject_of(self.ledger.users, self.user, body, withholds_high), body


async def _for_sherpa(caller: Admitted) -> SherpaCaller:
    return SherpaCaller(caller.http, caller.parts, caller.user)


ForSherpa = Annotated[SherpaCaller, Depends(_for_sherpa)]
