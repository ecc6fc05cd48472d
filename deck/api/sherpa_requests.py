"""What Sherpa's routes share: reading a request, and settling whom it is about."""

from dataclasses import dataclass
from typing import Annotated, TypeVar

from fastapi import Depends

from contract.base import M, Sensitivity, validate
from contract.boundary import check_json, parse_json
from contract.errors import BadInput
from deck.sherpa.identity import Subject, subject_of
from deck.sherpa.inputs import About
from deck.sherpa.sherpa import Sherpa
from deck.web.caller import Admitted, Caller

AUDIENCE = "deck-audience"
"""The MCP tools send this header, with the value `assistant`."""

A = TypeVar("A", bound=About)


@dataclass(frozen=True)
class Visit:
    caller: Caller

    @property
    def sherpa(self) -> Sherpa:
        sherpa: Sherpa = self.caller.http.app.state.background.upkeep.sherpa
        return sherpa

    async def read(self, model: type[M]) -> M:
        """Fields come from the query, the JSON body and the path's user_id."""
        http, body = self.caller.http, await self.caller.body()
        given = parse_json(body) if body else {}
        if not isinstance(given, dict):
            raise BadInput("The body must be a JSON object")
        named = {name: value for name, value in http.path_params.items() if name == "user_id"}
        query = {name: ",".join(http.query_params.getlist(name)) for name in http.query_params}
        fields = query | given | named
        if fields.get("user_id") == "me":
            del fields["user_id"]
        check_json(fields, max_nesting=self.caller.config.limits.json_nesting)
        return validate(model, fields)

    async def about(self, model: type[A]) -> tuple[Subject, A]:
        caller, body = self.caller, await self.read(model)
        shielded = (
            caller.http.headers.get(AUDIENCE) == "assistant"
            and caller.config.sherpa.mcp_ceiling != Sensitivity.HIGH
        )
        return await subject_of(caller.ledger.users, caller.user, body, shielded), body


async def _visit(caller: Admitted) -> Visit:
    return Visit(caller)


Visiting = Annotated[Visit, Depends(_visit)]
