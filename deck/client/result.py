"""The answer to a request. Its models load on first use, so that a command can do without."""

import functools
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Generic, TypeVar, cast

from deck.requests import Json

if TYPE_CHECKING:
    from contract.response import Response

Data = TypeVar("Data")


@dataclass(frozen=True)
class Result(Generic[Data]):
    module: str
    json: Json = field(repr=False)
    """The contract's response, as it came."""

    @functools.cached_property
    def data(self) -> Data:
        """The module's own output model, without any fields that only a newer daemon knows."""
        from contract.modules import module_named

        output = module_named(self.module).output
        return cast(Data, output.model_validate(self.json["result"]["data"], extra="ignore"))

    @functools.cached_property
    def response(self) -> "Response":
        from contract.response import Response

        return Response.model_validate(self.json, extra="ignore")

    @property
    def trace_id(self) -> str:
        return str(self.json["envelope"]["trace_id"])

    @property
    def is_partial(self) -> bool:
        return bool(self.json["status"]["code"] == "PARTIAL")
